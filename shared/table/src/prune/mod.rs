//! Pruning by hints. Both syntaxes become one predicate tree, which is judged on what is known of
//! a file's values. Whatever cannot be understood or decided keeps the file.
//!
//! SQL hints are judged for `=`, `<>`, `<`, `<=`, `>`, `>=`, `IN`, `BETWEEN`, `IS [NOT] NULL`, `AND`, `OR`, `NOT` and
//! boolean columns. JSON hints are judged for every op of the specification, where `valueType` fits the column's type.
//! Nested and mapped columns count too.
//!
//! A predicate that is malformed or cannot be decided keeps its files, and a malformed one is logged as `a hint was
//! skipped` with the reason. A SQL hint with other syntax than calls and operators, such as `CAST`, is skipped whole.
//! Time statistics and literals are widened by a millisecond, since writers and Spark cut them. A time without a zone
//! is widened by 14 hours when it is compared with one that has a zone.
//!
//! A hint that is too large to judge is skipped, and its files are all offered: one SQL hint of over 16 KiB, one nested
//! over 100 deep or with keywords beyond those that prune, or all of them if together they pass 1 MiB.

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
