//! The handle through which all of the catalog is read and changed. Its methods are in the files that name their job.

use headgate_model::AuditRecord;

use crate::store::{SkippedRecords, Store, TableNames};

/// The handle to what DynamoDB holds: shares, recipients, tokens, grants, policies, fresh audit records and jobs.
#[derive(Clone)]
pub struct Catalog {
    pub(crate) store: Store,
    /// The record that is written with each change, in the same transaction.
    pub(crate) audited_as: Option<AuditRecord>,
}

impl Catalog {
    pub fn new(client: aws_sdk_dynamodb::Client, tables: TableNames) -> Self {
        Self { store: Store::new(client, tables), audited_as: None }
    }

    /// Returns a handle through which a change takes effect only together with this audit record.
    pub fn audited_as(&self, record: AuditRecord) -> Self {
        Self { audited_as: Some(record), ..self.clone() }
    }

    /// Returns a handle whose listings and reads by name treat a record that cannot be decoded as absent, and add its
    /// error to `skipped`. A missing record can widen access, so this handle must never serve a request.
    pub fn skipping_damaged(&self, skipped: &SkippedRecords) -> Self {
        Self { store: self.store.skipping_damaged(skipped), ..self.clone() }
    }
}
