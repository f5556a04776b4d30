//! Async queries. The worker does the slow part, reading the log and making copies, and records
//! whether the query can be answered; a poll then pages through the cached version.
//!
//! An async query keeps the version that it was submitted at, except for a view, where a poll gets the latest. The same
//! request with the same `idempotencyKey` (or `idempotency_key`) gets the same `queryId`. A streaming window is
//! answered at once unless it has such a key. A failed query is an HTTP error on the poll, because the Scala client
//! reads a `failed` status as pending. A poll that finds the worker's 45-second lease lapsed starts the job again, up
//! to five starts in all.
//!
//! For an async query the worker checks the grant, reads the version into the cache, makes any copies and records
//! whether the query can be answered. Polls then page through the cache.

use std::sync::Arc;

use headgate_api::{Reply, RequestContext, TokenBinding, TokenKind};
use headgate_catalog::{Job, JobRequest, JobState};
use headgate_model::{ApiError, ErrorKind, Result};
use headgate_protocol::capabilities::CAPABILITIES_HEADER;
use headgate_protocol::lines::Line;
use headgate_protocol::request::{QueryRequest, parse_body};

use super::parameters::capabilities_of;
use super::respond::{Paging, echo_file_ids, respond};
use crate::prepared::{Principal, Task, Work};
use crate::query::Query;
use crate::resolve::{Content, ResolvedTable};
use crate::response::write_action;
use crate::state::AppState;
use crate::versions::{ResolvedVersions, VersionPin};

/// DynamoDB's limit on an item, less the rest of the record.
const LARGEST_TASK: usize = 350_000;

/// Starts a query's job, and answers with its id. The same `submission` leads to the same job.
pub async fn submit(
    state: &AppState,
    table: &ResolvedTable,
    submission: &TokenBinding,
    mut query: Query,
) -> Result<Reply> {
    let mut version = query.versions.first_version();
    if version.is_none() {
        let latest = state.latest.of(table).await?;
        version = Some(latest.version);
        // A view's version cannot be computed again later, so a poll gets the one that is then the latest.
        if !matches!(table.content(), Content::View(_)) {
            query.pin_to(ResolvedVersions::Pinned(latest.version), VersionPin::from_now(&latest)?);
        }
    }
    let task = Task { principal: Principal::of(table), work: Work::Query(query) }.to_text()?;
    if task.len() > LARGEST_TASK {
        return Err(ApiError::invalid(
            "The hints are too long for an async query. Send fewer, or leave out asyncquery.",
        ));
    }
    let signer = state.api.token_signer().await?;
    let id = signer.derive(TokenKind::Query, submission);
    let job = state.jobs.submit(&JobRequest { id, task, inputs: None }).await?.ok_or_else(no_such_query)?;
    pending(&signer.sign(TokenKind::Query, &table.binding()?, &job.id)?, &query_of(&job)?, version)
}

pub async fn query_status(state: &'static AppState, request: Arc<RequestContext>) -> Result<Reply> {
    let wait = state.wait_for(&request);
    let table = state.resolver.resolve(request.table()?).await?;
    let body: QueryRequest = parse_body(request.body())?;
    let query_id = request.path_parameter("queryId").unwrap_or_default();
    let signer = state.api.token_signer().await?;
    let id: String = signer.verify(TokenKind::Query, &table.binding()?, &query_id).map_err(|_| no_such_query())?;
    let job = state.jobs.poll(&id).await?.ok_or_else(no_such_query)?;
    let mut query = query_of(&job)?;
    if query.pin.as_ref().is_some_and(VersionPin::has_ended) {
        return Err(no_such_query());
    }
    if job.is_pending() {
        return pending(&query_id, &query, None);
    }
    // The Scala client reads a "failed" status line as still pending, so a failure is an HTTP error.
    if let Some(error) = job.failure() {
        return Err(error);
    }
    if job.state == JobState::Abandoned {
        return Err(ApiError::internal("the query was started several times and never finished"));
    }
    query.capabilities.end_stream_action = capabilities_of(&request)?.end_stream_action;
    let paging = Paging::new(state.api, table.binding()?.and(&id)?, body.max_files, body.page_token.as_deref()).await?;
    respond(state, &request, &table, query, paging, &wait).await
}

fn no_such_query() -> ApiError {
    ApiError::new(ErrorKind::NotFound, "There is no such query on this table, or it has expired. Submit it again.")
}

fn pending(query_id: &str, query: &Query, latest: Option<u64>) -> Result<Reply> {
    let mut line = Vec::new();
    write_action(&mut line, &Line::QueryStatus { query_id, status: "pending" })?;
    let reply = Reply::lines(line).with_header(CAPABILITIES_HEADER, "asyncquery=true");
    // The Scala client needs a version on every reply.
    Ok(echo_file_ids(reply.with_version(query.versions.first_version().or(latest).unwrap_or_default()), query))
}

fn query_of(job: &Job) -> Result<Query> {
    match Task::of(job)?.work {
        Work::Query(query) => Ok(query),
        _ => Err(no_such_query()),
    }
}
