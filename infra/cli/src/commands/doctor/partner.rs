//! Requests as a partner's client makes them.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use headgate_catalog::audit::TimeRange;
use headgate_catalog::token::BearerToken;
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use super::fixes;
use super::report::Problem;
use crate::deployment::Deployment;

/// Longer than a request waits for the worker.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Partner<'a> {
    pub deployment: &'a Deployment,
    endpoint: Url,
    token: BearerToken,
    pub http: Client,
}

pub struct Answer {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
    /// How far the sender's clock is ahead of this machine's.
    pub clock_ahead: Option<TimeDelta>,
}

impl<'a> Partner<'a> {
    pub fn new(deployment: &'a Deployment, token: BearerToken) -> Result<Self> {
        let http = Client::builder().user_agent(concat!("headgate-doctor/", env!("CARGO_PKG_VERSION")));
        let http = http.redirect(Policy::none()).connect_timeout(Duration::from_secs(10)).timeout(PATIENCE).build()?;
        Ok(Self { endpoint: Url::parse(&deployment.endpoint)?, deployment, token, http })
    }

    pub fn as_stranger(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.http.request(method, url)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.as_stranger(method, path).bearer_auth(self.token.expose())
    }

    /// Anything but a success is a problem.
    pub async fn ask(&self, request: RequestBuilder) -> std::result::Result<Answer, Problem> {
        let since = Utc::now();
        let answer = send(request, fixes::ENDPOINT).await?;
        if answer.status.is_success() {
            return Ok(answer);
        }
        let document = answer.json();
        let said = document["message"].as_str().or(document["error"]["message"].as_str()).unwrap_or("no message");
        let Some(request_id) = answer.header("x-request-id") else {
            let what = format!("the gateway answered {}: {said}", answer.status);
            return Err(Problem::new(what, fixes::for_gateway(answer.status)));
        };
        let cause = self.audited_cause(request_id, since).await.unwrap_or_else(|| said.to_owned());
        Err(Problem::new(format!("{}: {cause}", answer.status), fixes::for_function(answer.status, &cause, request_id)))
    }

    /// A recipient is not told the cause. The audit record has it.
    async fn audited_cause(&self, request_id: &str, since: DateTime<Utc>) -> Option<String> {
        let range = TimeRange { from: Some(since - TimeDelta::minutes(5)), to: None };
        let records = self.deployment.catalog.fresh_audit_records(range).await.ok()?;
        records.into_iter().find(|record| record.request_id == request_id)?.reason
    }
}

/// `fix` is for when nothing answers.
pub async fn send(request: RequestBuilder, fix: &str) -> std::result::Result<Answer, Problem> {
    // A signed URL is a secret.
    let failed = |error: reqwest::Error| Problem::new(format!("{:#}", anyhow::Error::from(error.without_url())), fix);
    let response = request.send().await.map_err(failed)?;
    let (status, headers) = (response.status(), response.headers().clone());
    let date = headers.get("date").and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
    let clock_ahead = date.map(|date| date.to_utc() - Utc::now());
    Ok(Answer { status, headers, clock_ahead, body: response.bytes().await.map_err(failed)?.into() })
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// `None` unless every line is JSON.
pub fn lines_of(body: &[u8]) -> Option<Vec<Value>> {
    str::from_utf8(body).ok()?.lines().map(|line| serde_json::from_str(line).ok()).collect()
}
