//! Choosing a response format for the client's sake. A client that accepts both formats has a reader for each, and
//! where one of them would fail on a table or misread it, the client is sent the other format.

mod format_chooser;
pub mod python;
pub mod sample;
mod surveyor;

pub use format_chooser::FormatChooser;
pub use surveyor::{SampleFindings, SampleNeeds, Surveyor};
