//! The audit record of a request.

use headgate_model::{AuditRecord, Name, Offered, Outcome, Result};

use crate::reply::Reply;
use crate::request::RequestContext;

/// Text that a caller chose is cut to this many characters in the audit trail.
const LONGEST_AUDIT_TEXT: usize = 1024;

/// Makes the record of a request and its outcome. An unauthenticated caller gets none, since it must not be able to
/// fill the audit table.
pub fn audit_record(request: &RequestContext, result: &Result<Reply>) -> Option<AuditRecord> {
    let records = request.decision.as_ref()?.audited()?;
    let cut = |text: &str| text.chars().take(LONGEST_AUDIT_TEXT).collect::<String>();
    // A name is recorded in the catalog's spelling where there is one, so that reports group by name.
    let named = |known: Option<&Name>, parameter| {
        known.map(Name::to_string).or_else(|| request.path_parameter(parameter).as_deref().map(cut))
    };
    let shared = records.table.as_ref().map(|(shared, _)| &shared.name);
    let (outcome, status, offered) = match result {
        Ok(reply) => (Outcome::Success, reply.status.as_u16(), reply.offered.clone()),
        Err(error) => {
            let outcome = if error.kind.is_denial() { Outcome::Denied } else { Outcome::Failed };
            (outcome, error.status(), Offered::default())
        }
    };
    Some(AuditRecord {
        request_id: request.id().to_owned(),
        recipient: Some(records.recipient.name.to_string()),
        recipient_id: Some(records.recipient.id),
        share: named(records.share.as_ref().map(|share| &share.name), "share"),
        schema: named(shared.map(|name| &name.schema), "schema"),
        table: named(shared.map(|name| &name.table), "table"),
        outcome,
        status: Some(status),
        reason: result.as_ref().err().map(|error| cut(&error.to_string())),
        source_ip: request.source_ip().map(str::to_owned),
        user_agent: request.header("user-agent").map(cut),
        offered,
        ..AuditRecord::of(request.endpoint().action())
    })
}
