//! The small languages that functions take as arguments: patterns for times and numbers, paths into JSON, and so on.

pub mod decimal_format;
pub mod json;
pub mod json_path;
pub mod like;
pub mod number_format;
pub mod printf;
pub mod time_parser;
pub mod time_pattern;
pub mod uri;
