//! A table's schema: the tree that the log writes, its primitive columns, and the forms that Spark also accepts.

mod columns;
mod standard_form;
mod types;

pub use columns::{Column, Kind, Schema};
pub use standard_form::standard_schema;
pub use types::{DataType, Field, same_name};
