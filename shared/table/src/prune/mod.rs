//! Pruning by hints. Both syntaxes become one predicate tree, which is judged on what is known of
//! a file's values. Whatever cannot be understood or decided keeps the file.

mod bounds;
mod facts;
mod filter;
mod json;
mod predicate;
mod sql;
mod sql_text;
mod stats;
#[cfg(test)]
mod tests;
mod text;

pub use bounds::{Bounds, Scalar};
pub use facts::FileFacts;
pub use filter::{Filter, Ranges};
pub use predicate::{Comparison, Matches, Operand, Predicate};
pub use text::parse as parse_value;
