//! This module keeps the statements of Iceberg exports in the policies of their buckets.

mod document;
mod statements;
mod update;

pub(crate) use document::PolicyEdit;
pub use statements::{BucketPolicies, bucket_policies};
pub(crate) use statements::{check_principal, folder_export_id, resource_path, sid_of};
pub use update::PolicyFailure;
pub(crate) use update::{bucket_named, read_policy, update_policy};
