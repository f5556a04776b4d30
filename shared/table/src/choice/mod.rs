//! The choice of the files that a client gets: the table's own, copies, or neither.
//!
//! [`choose_files`] is a pure function. Requests, the worker and the operator's commands all go by its answer.

mod copy_limit;
mod decide;
mod inputs;
#[cfg(test)]
mod tests;

pub use copy_limit::CopyLimit;
pub use decide::{FileChoice, choose_files, defects_to_look_for};
pub use inputs::{PythonReading, PythonReadings, Reader, SharingTerms, TableFacts};
