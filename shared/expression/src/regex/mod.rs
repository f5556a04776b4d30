//! Java's regular expressions. A pattern is translated to the syntax of `fancy-regex`, which has look-around and
//! back-references, and which limits how far a match may backtrack.

mod classes;
mod pattern;
mod replacement;
mod translate;

pub use pattern::Pattern;
pub use replacement::Replacement;
