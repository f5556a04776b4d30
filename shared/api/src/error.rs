//! Every way a request can fail, and the one place where that becomes a status.

use headgate_catalog::CatalogError;
use headgate_protocol::Malformed;
use lambda_http::http::StatusCode;
use serde::{Deserialize, Serialize};

/// Grouped by what the caller can do. Clients retry 5xx, so a lasting fault must be 4xx.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// Get a new token.
    Unauthenticated,
    /// Missing or not granted; the recipient cannot tell which.
    NotFound,
    /// Change the request.
    InvalidRequest,
    /// Ask the provider to share the history or the change feed.
    NotShared,
    /// Ask the provider for directory access, to allow this address, or to mend a policy.
    Forbidden,
    /// Use another format or client.
    Unsupported,
    /// The provider must mend the table, or Headgate's access to it.
    TableUnreadable,
    /// Wait for the next minute.
    RateLimited,
    /// Try again.
    Unavailable,
    /// The operator must mend the deployment: a permission, a setting or a stored item.
    Misconfigured,
    /// A fault of Headgate's own.
    Internal,
}

impl ErrorKind {
    pub fn status_and_code(self) -> (StatusCode, &'static str) {
        match self {
            Self::Unauthenticated => (StatusCode::UNAUTHORIZED, "UNAUTHENTICATED"),
            Self::NotFound => (StatusCode::NOT_FOUND, "RESOURCE_DOES_NOT_EXIST"),
            Self::InvalidRequest => (StatusCode::BAD_REQUEST, "INVALID_PARAMETER_VALUE"),
            Self::NotShared => (StatusCode::BAD_REQUEST, "NOT_SHARED"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
            Self::Unsupported => (StatusCode::BAD_REQUEST, "UNSUPPORTED_TABLE_FEATURE"),
            Self::TableUnreadable => (StatusCode::BAD_REQUEST, "TABLE_UNREADABLE"),
            Self::RateLimited => (StatusCode::TOO_MANY_REQUESTS, "REQUEST_LIMIT_EXCEEDED"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "TEMPORARILY_UNAVAILABLE"),
            Self::Misconfigured => (StatusCode::FAILED_DEPENDENCY, "SERVER_MISCONFIGURED"),
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_ERROR"),
        }
    }

    /// It lies neither with the request nor with the table.
    pub fn is_servers_fault(self) -> bool {
        matches!(self, Self::Unavailable | Self::Misconfigured | Self::Internal)
    }

    pub(crate) fn is_denial(self) -> bool {
        matches!(self, Self::Unauthenticated | Self::NotFound | Self::NotShared | Self::Forbidden | Self::RateLimited)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}{}", cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default())]
pub struct ApiError {
    pub kind: ErrorKind,
    /// For the recipient.
    pub message: String,
    /// For the log and the audit record only.
    pub cause: Option<String>,
}

impl ApiError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidRequest, message)
    }

    pub fn unavailable(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Unavailable, "The server's storage did not answer. Try again.").because(cause)
    }

    pub fn misconfigured(cause: impl ToString) -> Self {
        let message = "The server needs its provider's attention. Give the request id to the provider.";
        Self::new(ErrorKind::Misconfigured, message).because(cause)
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Internal, "The server failed. Give the request id to the provider.").because(cause)
    }

    pub fn because(self, cause: impl ToString) -> Self {
        Self { cause: Some(cause.to_string()), ..self }
    }

    pub fn status(&self) -> StatusCode {
        self.kind.status_and_code().0
    }
}

impl From<Malformed> for ApiError {
    fn from(Malformed(message): Malformed) -> Self {
        Self::invalid(message)
    }
}

impl From<CatalogError> for ApiError {
    fn from(error: CatalogError) -> Self {
        match error {
            CatalogError::Unavailable(_) | CatalogError::Contended => Self::unavailable(error),
            CatalogError::Denied(_) | CatalogError::NewerFormat { .. } | CatalogError::Damaged { .. } => {
                Self::misconfigured(error)
            }
            _ => Self::internal(error),
        }
    }
}
