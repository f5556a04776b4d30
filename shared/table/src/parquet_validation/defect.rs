//! What can be wrong with a Parquet file.

use headgate_model::ApiError;

use crate::errors::past_limit;

/// The result of a check, whose error says what is wrong with the file.
pub type Checked<T = ()> = Result<T, &'static str>;

/// Why a Parquet file is not read.
#[derive(Debug)]
pub enum Defect {
    Damaged(&'static str),
    /// The file may be sound, but it is past this limit of Headgate's.
    PastLimit(String),
    /// The local copy of the file could not be read.
    Disk(std::io::Error),
}

impl From<&'static str> for Defect {
    fn from(cause: &'static str) -> Self {
        Self::Damaged(cause)
    }
}

impl Defect {
    /// Converts the defect to a request's error. `damaged` makes the error for a file that is itself at fault.
    pub fn into_error(self, damaged: impl FnOnce(&'static str) -> ApiError) -> ApiError {
        match self {
            Self::Damaged(cause) => damaged(cause),
            Self::PastLimit(limit) => past_limit(&limit),
            Self::Disk(error) => ApiError::internal(error),
        }
    }
}
