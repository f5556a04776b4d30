//! The two ways in which an expression goes wrong: it is refused when it is analyzed, or it fails on a row.

use std::fmt::Display;

use headgate_sql::excerpt;

/// The result of analyzing. An error is a message about SQL and types, for the operator.
pub type Analyzed<T> = Result<T, String>;

/// The result of evaluating.
pub type Outcome<T> = Result<T, Failure>;

/// Why an expression has no value for a row. The text in a variant can quote the row's values.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Cast(String),
    Overflow,
    Invalid(String),
}

impl Failure {
    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::Invalid(detail.to_string())
    }

    pub(crate) fn of_text(text: &str, problem: impl Display) -> Self {
        Self::Invalid(format!("'{}' {problem}", excerpt(text)))
    }

    /// Says what happened without any value, so that it may be logged.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Cast(_) => "a value cannot be cast",
            Self::Overflow => "a calculation overflows",
            Self::Invalid(_) => "an expression fails on a value",
        }
    }

    pub fn detail(&self) -> &str {
        match self {
            Self::Cast(detail) | Self::Invalid(detail) => detail,
            Self::Overflow => "the result does not fit its type",
        }
    }
}

/// Words the refusal of something that Spark can do.
pub fn unsupported(form: impl Display, instead: impl Display) -> String {
    format!("{form} is not supported; {instead}")
}
