//! A handler's reply, and its buffered and streamed forms on the way to the gateway.

use std::convert::Infallible;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream;
use futures::stream::{BoxStream, StreamExt};
use headgate_model::{ApiError, Offered, Result};
use headgate_protocol::capabilities::VERSION_HEADER;
use headgate_protocol::json::write_line;
use http_body::Frame;
use http_body_util::StreamBody;
use lambda_http::http::{HeaderMap, HeaderValue, StatusCode};
use lambda_http::{Body, IntoResponse, Response};
use serde::Serialize;

const JSON: &str = "application/json; charset=utf-8";
const NDJSON: &str = "application/x-ndjson; charset=utf-8";

/// A body that is produced only as it is sent, after the audit record is written. It cannot fail:
/// the runtime would write an error into the body as text, so a producer reports its own.
pub type Chunks = BoxStream<'static, Bytes>;

type Frames = StreamBody<BoxStream<'static, std::result::Result<Frame<Bytes>, Infallible>>>;

/// A handler's answer, and what the audit record is to say of it.
pub struct Reply {
    pub(crate) status: StatusCode,
    headers: HeaderMap,
    body: Chunks,
    /// The version, files, rows and bytes that the audit record reports.
    pub(crate) offered: Offered,
    /// Whether the handler has already written the audit record.
    pub(crate) is_audited: bool,
}

impl Reply {
    fn new(content_type: &str, body: Chunks) -> Self {
        Self { status: StatusCode::OK, headers: HeaderMap::new(), body, offered: Offered::default(), is_audited: false }
            .with_header("content-type", content_type)
            .with_header("cache-control", "no-store")
            .with_header("x-content-type-options", "nosniff")
    }

    /// Makes a reply whose whole body is in memory.
    pub(crate) fn whole(content_type: &str, body: Vec<u8>) -> Self {
        Self::new(content_type, stream::iter([Bytes::from(body)]).boxed())
    }

    pub fn empty() -> Self {
        Self::whole(JSON, Vec::new())
    }

    pub fn json(document: &impl Serialize) -> Result<Self> {
        let mut line = Vec::new();
        write_line(&mut line, document).map_err(ApiError::internal)?;
        Ok(Self::whole(JSON, line))
    }

    /// Makes a reply of newline-delimited JSON that is already in memory.
    pub fn lines(lines: Vec<u8>) -> Self {
        Self::whole(NDJSON, lines)
    }

    pub fn streamed_lines(chunks: Chunks) -> Self {
        Self::new(NDJSON, chunks)
    }

    pub(crate) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Notes the table's version for the audit record, and sends no version header.
    pub fn with_audited_version(mut self, version: Option<u64>) -> Self {
        self.offered.version = version;
        self
    }

    pub(crate) fn already_audited(self) -> Self {
        Self { is_audited: true, ..self }
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(name, value);
        }
        self
    }

    /// Sends the table's version in a header, and notes it for the audit record.
    pub fn with_version(mut self, version: u64) -> Self {
        self.offered.version = Some(version);
        self.with_header(VERSION_HEADER, &version.to_string())
    }

    /// Notes for the audit record how much data the reply gives access to.
    pub fn offering(mut self, files: u64, rows: Option<u64>, bytes: u64) -> Self {
        self.offered = Offered { files: Some(files), rows, bytes: Some(bytes), ..self.offered };
        self
    }

    pub(crate) async fn into_buffered(self) -> Buffered {
        let bytes = self.body.collect::<Vec<_>>().await.concat();
        let body = String::from_utf8(bytes).map_or_else(|binary| Body::Binary(binary.into_bytes()), Body::Text);
        Buffered(response(self.status, self.headers, body))
    }

    pub(crate) fn into_streamed(self) -> Response<Frames> {
        let frames = self.body.map(|chunk| Ok(Frame::data(chunk))).boxed();
        response(self.status, self.headers, StreamBody::new(frames))
    }
}

/// A response whose body `lambda_http` leaves as it is. The library would encode a plain response as base64 unless it
/// recognises the content type as text, and a REST API passes base64 on undecoded.
pub(crate) struct Buffered(Response<Body>);

impl IntoResponse for Buffered {
    fn into_response(self) -> BoxFuture<'static, Response<Body>> {
        Box::pin(std::future::ready(self.0))
    }
}

pub(crate) fn status_of(error: &ApiError) -> StatusCode {
    StatusCode::from_u16(error.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn response<B>(status: StatusCode, headers: HeaderMap, body: B) -> Response<B> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}
