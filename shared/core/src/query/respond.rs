//! From a query to a reply that is ready to stream.

use std::sync::Arc;

use headgate_api::{ApiError, Binding, Call, Reply, Result};
use headgate_protocol::capabilities::{CAPABILITIES_HEADER, FILE_ID_HEADER};
use headgate_protocol::limits::check_page_size;
use headgate_protocol::lines::EndStream;

use super::answer::{Answer, Page, Query};
use super::budget;
use super::encode::NoticeEncoder;
use super::file_lines::FileEncoder;
use super::gzip::accepts_gzip;
use super::misreading::refuse_if_misread;
use super::pieces::Encoders;
use super::stream::Body;
use super::tokens::{self, NextPage};
use crate::Tables;
use crate::clients::Client;
use crate::offer::Offer;
use crate::sign::Signer;

pub struct Paging {
    binding: Binding,
    max_files: Option<usize>,
    resumes: Option<NextPage>,
}

impl Paging {
    pub async fn new(tables: &Tables, binding: Binding, max_files: Option<u64>, token: Option<&str>) -> Result<Self> {
        if max_files == Some(0) {
            return Err(ApiError::invalid("maxFiles must be at least 1."));
        }
        let max_files = max_files.map(|files| check_page_size("maxFiles", files)).transpose()?;
        let resumes = match token.filter(|token| !token.is_empty()) {
            Some(token) => Some(NextPage::open(tables, &binding, token).await?),
            None => None,
        };
        Ok(Self { binding, max_files: max_files.map(|files| files.try_into().unwrap_or(usize::MAX)), resumes })
    }

    pub fn is_first_page(&self) -> bool {
        self.resumes.is_none()
    }
}

pub async fn respond(offer: &Arc<Offer>, call: &Call, mut query: Query, paging: Paging) -> Result<Reply> {
    let (tables, access) = (offer.tables, &offer.access);
    // Python fails on an end action, so it is sent only to a client that has shown it expects one.
    let expects_end = query.capabilities.end_stream_action
        || query.wants_refresh_token
        || paging.max_files.is_some()
        || !paging.is_first_page();
    let cursor = paging.resumes.map(|next| next.resume(&mut query)).transpose()?;
    let page = Page { max_files: paging.max_files, cursor };
    let deadline = tables.limits.deadline(call);
    let (answer, signer) = futures::join!(query.answer(offer, page), Signer::new(offer));
    let (answer, signer) = (answer?, signer?);
    refuse_if_misread(offer, call, &query, &answer).await?;
    let Answer { outline, head, files } = answer;

    let end = EndStream {
        refresh_token: tokens::seal_refresh(offer, &query, &outline).await?,
        next_page_token: NextPage::seal(tables, &paging.binding, &query, &outline).await?,
        min_url_expiration_timestamp: (outline.totals.files > 0).then_some(signer.expires_at),
        ..EndStream::default()
    };
    let gzip = tables.limits.gzip && call.header("accept-encoding").is_some_and(accepts_gzip);
    let is_spark = Client::of(call) == Client::Spark;
    let encoders = Arc::new(Encoders {
        notices: NoticeEncoder::new(tables, access, outline.format).await?,
        files: FileEncoder { format: outline.format, ids: query.file_ids.unwrap_or(outline.format), signer },
        gzip,
    });
    let head = encoders.head(&head)?;
    let room = tables.limits.bytes.saturating_sub(head.bytes.len() as u64);
    let detail = budget::settle(&encoders, &files, &outline.totals, room).await?;
    let batches = files.into_batches(detail).await?;
    if deadline <= tokio::time::Instant::now() {
        return Err(ApiError::unavailable("the time for the response ran out before its first byte"));
    }
    let body = Body {
        encoders,
        detail,
        end: expects_end.then_some(end),
        heeds_error_action: is_spark && query.capabilities.end_stream_action,
        most_bytes: tables.limits.bytes,
        deadline,
        request_id: call.id().to_owned(),
    };

    let totals = outline.totals;
    let mut reply = Reply::streamed_lines(body.into_chunks(head, batches))
        .with_version(outline.version)
        .offering(totals.files, totals.rows(), totals.bytes)
        .with_header(CAPABILITIES_HEADER, &query.capabilities.response_header(outline.format))
        .with_header("vary", "accept-encoding");
    if gzip {
        reply = reply.with_header("content-encoding", "gzip");
    }
    Ok(echo_file_ids(reply, &query))
}

pub fn echo_file_ids(reply: Reply, query: &Query) -> Reply {
    match query.file_ids {
        Some(scheme) => reply.with_header(FILE_ID_HEADER, scheme.name()),
        None => reply,
    }
}
