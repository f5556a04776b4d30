//! The slips that a policy's text shows by itself. A slip is SQL that is valid, but shows more than its author meant.

mod comments;
mod dates;

pub use comments::{ends_in_folded_comment, folds_into_comment};
pub use dates::check_dates;
