//! Async queries. The worker does the slow part, reading the log and making copies, and records
//! whether the query can be answered; a poll then pages through the cached version.

use std::sync::Arc;

use headgate_api::{ApiError, Binding, Call, ErrorKind, Purpose, Reply, Result};
use headgate_catalog::jobs::{Job, JobState};
use headgate_protocol::capabilities::CAPABILITIES_HEADER;
use headgate_protocol::lines::Line;
use headgate_protocol::request::{QueryRequest, parse_body};

use super::answer::{Query, Span};
use super::respond::{Paging, echo_file_ids, respond};
use super::tokens::Hold;
use super::{capabilities, encode};
use crate::Tables;
use crate::jobs::{Task, Work};
use crate::offer::Offer;

/// DynamoDB's limit on an item, less the rest of the record.
const LARGEST_TASK: usize = 350_000;

/// The same `submission` leads to the same job.
pub async fn submit(offer: &Offer, submission: &Binding, mut query: Query) -> Result<Reply> {
    let (tables, mut version) = (offer.tables, query.span.first_version());
    if version.is_none() {
        let latest = offer.latest().await?;
        version = Some(latest.version);
        // A view's version cannot be computed again later, so a poll gets the one that is then the latest.
        if offer.table().is_ok() {
            query.hold(Span::Held(latest.version), Hold::from_now(&latest)?);
        }
    }
    let task = offer.task(Work::Query(query))?;
    if task.len() > LARGEST_TASK {
        return Err(ApiError::invalid(
            "The hints are too long for an async query. Send fewer, or leave out asyncquery.",
        ));
    }
    let sealer = tables.service.sealer().await?;
    let id = sealer.derive(Purpose::Query, submission);
    let job = tables.jobs.lease_and_start(&id, Some(task)).await?.ok_or_else(no_such_query)?;
    pending(&sealer.seal(Purpose::Query, &offer.binding()?, &id)?, &query_of(&job)?, version)
}

pub async fn query_status(tables: &'static Tables, call: Arc<Call>) -> Result<Reply> {
    let offer = Offer::to_caller(tables, &call).await?;
    let request: QueryRequest = parse_body(call.body())?;
    let query_id = call.path_parameter("queryId").unwrap_or_default();
    let id: String = tables
        .service
        .sealer()
        .await?
        .open(Purpose::Query, &offer.binding()?, &query_id)
        .map_err(|_| no_such_query())?;
    let job = tables.jobs.lease_and_start(&id, None).await?.ok_or_else(no_such_query)?;
    let mut query = query_of(&job)?;
    if query.hold.as_ref().is_some_and(Hold::has_ended) {
        return Err(no_such_query());
    }
    // The Scala client reads a "failed" status line as still pending, so a failure is an HTTP error.
    match job.state {
        JobState::Pending { .. } => pending(&query_id, &query, None),
        JobState::Failed { error } => Err(serde_json::from_str(&error).map_err(ApiError::internal)?),
        JobState::Abandoned => Err(ApiError::internal("the query was started several times and never finished")),
        JobState::Done => {
            query.capabilities.end_stream_action = capabilities(&call)?.end_stream_action;
            let binding = offer.binding()?.and(&id)?;
            let paging = Paging::new(tables, binding, request.max_files, request.page_token.as_deref()).await?;
            respond(&offer, &call, query, paging).await
        }
    }
}

fn no_such_query() -> ApiError {
    ApiError::new(ErrorKind::NotFound, "There is no such query on this table, or it has expired. Submit it again.")
}

fn pending(query_id: &str, query: &Query, latest: Option<u64>) -> Result<Reply> {
    let mut line = Vec::new();
    encode::write(&mut line, &Line::QueryStatus { query_id, status: "pending" })?;
    let reply = Reply::lines(line).with_header(CAPABILITIES_HEADER, "asyncquery=true");
    // The Scala client needs a version on every reply.
    Ok(echo_file_ids(reply.with_version(query.span.first_version().or(latest).unwrap_or_default()), query))
}

fn query_of(job: &Job) -> Result<Query> {
    match Task::of(job)?.work {
        Work::Query(query) => Ok(query),
        _ => Err(no_such_query()),
    }
}
