//! Slips: SQL that is valid, but shows more than its author meant. They are refused when they are declared, and again
//! on each request, because the catalog may hold one already and a table's columns can change.

mod expressions;
mod scope;
#[cfg(test)]
mod tests;
mod type_family;

pub use expressions::check;
pub use scope::Scope;
