//! Plans a view's query with Spark's rules for names and types. The result is a tree of relational operators over
//! analyzed expressions, in which each subquery has become a join.

mod calls;
mod from;
mod grouping;
mod names;
mod ordering;
mod plan;
mod planner;
mod pushdown;
mod scope;
mod select;
mod set_operations;
mod subqueries;
mod windows;

pub use plan::{Bound, Frame, Id, Join, JoinKind, Plan, Scan, SortKey, Window, WindowFunction};
pub use planner::{Planner, SourceColumns};
pub use pushdown::push_conditions_down;
#[cfg(test)]
pub use windows::WINDOW_FUNCTIONS;
