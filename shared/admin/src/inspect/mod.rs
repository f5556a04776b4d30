//! Reading tables with the operator's own credentials: before they are registered, to see which clients can read
//! them, and to preview their rows. Nothing here stores anything.

mod inspector;
mod readability;
mod rows;

pub use inspector::{Inspection, Inspector};
pub use readability::{Readability, Verdict};
