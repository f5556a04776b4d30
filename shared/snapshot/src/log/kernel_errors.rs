//! Classifying a failure of the Delta kernel: a damaged table, an unsupported one, or a fault of Headgate's own.

use delta_kernel::Error;
use headgate_model::{ApiError, ErrorKind};
use headgate_table::{schema_too_deep, unreadable};

/// Converts the kernel's error into one for the recipient. The kernel's message can quote the log, so the recipient
/// gets only a feature's name from it, and the cause has only the error's kind.
pub fn explain(error: Error) -> ApiError {
    let unsupported =
        |what: &str| ApiError::new(ErrorKind::Unsupported, format!("The table cannot be shared: {what}."));
    let text = error.to_string();
    let variant: String = format!("{error:?}").chars().take_while(char::is_ascii_alphanumeric).collect();
    let cause = format!("the Delta kernel failed with an error of the kind {variant}");
    let explained = match error {
        Error::Backtraced { source, .. } => return explain(*source),
        Error::InternalError(_)
        | Error::JoinFailure(_)
        | Error::IOError(_)
        | Error::EngineDataType(_)
        | Error::InvalidExpressionEvaluation(_)
        | Error::InvalidSelectionVector(_)
        | Error::InvalidTableLocation(_)
        | Error::Cancelled => return ApiError::internal(cause).quoting(text),
        Error::Unsupported(feature) => unsupported(&feature),
        Error::MaxCatalogVersion(_) => unsupported("it is catalog-managed, so its log in storage may lack commits"),
        Error::MissingMetadata => unreadable("its Delta log has no metadata"),
        Error::MissingProtocol => unreadable("its Delta log has no protocol"),
        Error::MissingMetadataAndProtocol => unreadable("its Delta log has no protocol and no metadata"),
        Error::InvalidProtocol(_) => unreadable("its Delta log has an invalid protocol"),
        Error::FileNotFound(_) => unreadable("a file of its Delta log is missing"),
        Error::Schema(cause) if cause.starts_with("Table schema is too deeply nested") => schema_too_deep(),
        _ if let Some((_, rest)) = text.split_once("Unsupported Delta table type: '") => {
            let name: String = rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
            unsupported(&format!("it has a column of type {name}, which is not supported"))
        }
        _ if text.contains(r#"non-nullable StructArray field "schemaString""#) => {
            unsupported("its checkpoint has a metaData without a schema, which a newer checkpoint would replace")
        }
        _ if text.contains("contiguous") || text.contains("Gap") => {
            unreadable("versions are missing from its Delta log")
        }
        _ => unreadable("its Delta log is damaged"),
    };
    explained.because(cause).quoting(text)
}

#[test]
fn a_fault_of_the_kernel_is_not_called_damage() {
    let own = [Error::internal_error("a bug"), Error::join_failure("a panic"), std::io::Error::other("a disk").into()];
    for error in own {
        assert_eq!(explain(error).kind, ErrorKind::Internal);
    }
    assert_eq!(explain(Error::invalid_checkpoint("no parts")).kind, ErrorKind::TableUnreadable);
}
