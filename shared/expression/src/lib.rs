//! Spark SQL's expressions: their types, casts, operators and functions, evaluated one row at a time.
//!
//! The meaning is that of Spark 3.5 on Java 17, in UTC and with ANSI mode off, except that a failing cast or an overflow
//! is an error. What cannot have that meaning is refused when it is analyzed. The tests replay answers that were
//! recorded from Spark itself.

pub mod aggregates;
mod analyzer;
mod call;
mod cast;
mod coercion;
mod cursor;
mod decimal;
mod error;
mod expression;
mod float_text;
mod formats;
mod functions;
mod literals;
pub mod operators;

mod regex;
mod special_forms;
#[cfg(test)]
mod tests;
mod text_rules;
mod time;
mod types;
mod value;

#[cfg(test)]
extern crate self as headgate_expression;

pub use analyzer::{Scope, analyze};
pub use coercion::{common_type, common_type_without_text};
pub use error::{Analyzed, Failure, Outcome, unsupported};
pub use expression::Expression;
pub use functions::scalar_function_names;
pub use text_rules::TextRules;
pub use time::MICROS_PER_DAY;
pub use types::{Type, Unit};
pub use value::Value;
