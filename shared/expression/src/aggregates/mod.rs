//! Aggregate functions. Each is three steps: an expression makes a state of each row, a reducer merges the states of a
//! group, and another expression makes the result of the merged state. The query engine then needs to know only
//! reducers.

mod aggregate;
mod list;
mod reducer;
mod statistics;
mod sums;

pub use aggregate::Aggregate;
pub use list::{aggregate_function_names, analyze_aggregate};
pub use reducer::Reducer;
