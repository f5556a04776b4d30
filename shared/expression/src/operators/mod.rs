//! SQL's operators, each with Spark's implicit casts.

mod access;
mod arithmetic;
mod comparison;
mod logic;
mod operands;
mod temporal;

pub use access::{padded_column, subscript};
pub(crate) use arithmetic::{Arithmetic, arithmetic, bitwise, negate};
pub use comparison::{Comparison, comparable, compare, is_in};
pub use logic::{
    and, branches, case, coalesce, condition, conjuncts, is_null, not, or, true_on_failure, without_dead_branches,
};
pub(crate) use temporal::add_days;
