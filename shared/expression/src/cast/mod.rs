//! Casts: which ones exist, and what they make of a value.

mod convert;
mod from_text;
mod mode;
mod rules;
mod to_text;

pub use convert::convert;
pub use mode::CastMode;
pub use rules::check_cast;
pub use to_text::to_text;
