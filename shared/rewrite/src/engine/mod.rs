//! Runs a planned view on DataFusion, which joins, groups and sorts within a limit on memory. It is given no SQL and
//! none of its own scalar or aggregate functions, so it decides no value and no type.

mod lower;
mod reducer;
mod scalar;
mod session;
mod source;
mod window;

pub use lower::{Lowering, column_name};
pub use session::session;
