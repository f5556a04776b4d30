//! This module makes HTTP requests as a recipient's client does.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use headgate_model::{BearerToken, TimeRange};
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use super::fixes;
use super::report::Problem;
use crate::deployment::Deployment;

/// The timeout is longer than a request waits for the worker.
const TIMEOUT: Duration = Duration::from_secs(180);
/// The doctor passes for Spark, which reads the most from a table's own files. So its queries lead to no copy but those
/// that every client needs.
const USER_AGENT: &str = concat!("Delta-Sharing-Spark (headgate-doctor/", env!("CARGO_PKG_VERSION"), ")");

/// A `RecipientClient` calls the deployment's API with a recipient's token.
pub struct RecipientClient<'a> {
    pub deployment: &'a Deployment,
    endpoint: Url,
    token: BearerToken,
    pub http: Client,
}

/// An `HttpReply` is a response whose body has been read to its end.
pub struct HttpReply {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
    /// How far the sender's clock is ahead of this machine's.
    pub clock_ahead: Option<TimeDelta>,
}

impl<'a> RecipientClient<'a> {
    pub fn new(deployment: &'a Deployment, token: BearerToken) -> Result<Self> {
        let http = Client::builder().user_agent(USER_AGENT);
        let http = http.redirect(Policy::none()).connect_timeout(Duration::from_secs(10)).timeout(TIMEOUT).build()?;
        Ok(Self { endpoint: Url::parse(&deployment.settings.endpoint)?, deployment, token, http })
    }

    pub fn without_token(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.http.request(method, url)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.without_token(method, path).bearer_auth(self.token.expose())
    }

    /// Sends a request, and turns any reply but a success into a problem with its cause and fix.
    pub async fn expect_success(&self, request: RequestBuilder) -> Result<HttpReply, Problem> {
        let since = Utc::now();
        let reply = send(request, fixes::ENDPOINT).await?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let document = reply.json();
        let said = document["message"].as_str().or(document["error"]["message"].as_str()).unwrap_or("no message");
        let Some(request_id) = reply.header("x-request-id") else {
            let what = format!("the gateway answered {}: {said}", reply.status);
            return Err(Problem::new(what, fixes::for_gateway(reply.status)));
        };
        let cause = self.audited_cause(request_id, since).await.unwrap_or_else(|| said.to_owned());
        Err(Problem::new(format!("{}: {cause}", reply.status), fixes::for_function(reply.status, &cause, request_id)))
    }

    /// Looks up the cause of a failure in its audit record, since the reply does not tell a recipient.
    async fn audited_cause(&self, request_id: &str, since: DateTime<Utc>) -> Option<String> {
        let range = TimeRange { from: Some(since - TimeDelta::minutes(5)), to: None };
        let records = self.deployment.catalog.fresh_audit_records(range).await.ok()?;
        records.into_iter().find(|record| record.request_id == request_id)?.reason
    }
}

/// Sends a request and reads the reply. `fix` is the advice to give if nothing answers.
pub async fn send(request: RequestBuilder, fix: &str) -> Result<HttpReply, Problem> {
    // A signed URL is a secret, so it is left out of the message.
    let failed = |error: reqwest::Error| Problem::new(format!("{:#}", anyhow::Error::from(error.without_url())), fix);
    let response = request.send().await.map_err(failed)?;
    let status = response.status();
    let headers = response.headers().clone();
    let date = headers.get("date").and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
    let clock_ahead = date.map(|date| date.to_utc() - Utc::now());
    Ok(HttpReply { status, headers, clock_ahead, body: response.bytes().await.map_err(failed)?.into() })
}

impl HttpReply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Parses the body, and returns null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Parses newline-delimited JSON. Returns `None` unless every line is JSON.
pub fn lines_of(body: &[u8]) -> Option<Vec<Value>> {
    str::from_utf8(body).ok()?.lines().map(|line| serde_json::from_str(line).ok()).collect()
}
