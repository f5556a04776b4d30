//! This module holds the checks of the API that need no table.

use anyhow::Result;
use chrono::TimeDelta;
use reqwest::{Method, StatusCode};

use super::client::{RecipientClient, send};
use super::fixes;
use super::report::{CheckResult, Problem, Report};

/// Clocks may differ by this much, which is well inside the quarter of an hour that S3 allows.
const WIDEST_CLOCK_GAP: TimeDelta = TimeDelta::minutes(2);

/// Checks a listing, two refusals and the clock. Returns false if the API cannot be used at all.
pub async fn check(client: &RecipientClient<'_>, report: &mut Report<'_>) -> Result<bool> {
    let listing = client.expect_success(client.request(Method::GET, &["shares"])).await;
    let clock_ahead = listing.as_ref().ok().and_then(|reply| reply.clock_ahead);
    let is_usable = listing.is_ok();
    report.add("API", listing.map(|_| "it accepts a new token".to_owned()))?;
    if !is_usable {
        return Ok(false);
    }
    report.add("refusals", refusals(client).await)?;
    if let Some(ahead) = clock_ahead {
        report.add("gateway's clock", clock(ahead))?;
    }
    Ok(true)
}

async fn refusals(client: &RecipientClient<'_>) -> CheckResult {
    let cases = [
        ("a request without a token", client.without_token(Method::GET, &["shares"]), StatusCode::UNAUTHORIZED),
        ("an unknown path", client.request(Method::GET, &["no", "such", "path"]), StatusCode::NOT_FOUND),
    ];
    for (case, request, expected) in cases {
        let reply = send(request, fixes::ENDPOINT).await?;
        if reply.status != expected || !reply.json()["errorCode"].is_string() {
            let what = format!("{case} got {}, and not {expected} with the protocol's errorCode", reply.status);
            return Err(Problem::new(what, "Remove any cache or proxy that answers in the API's place."));
        }
    }
    Ok("a request without a token gets 401, and an unknown path 404".to_owned())
}

/// Judges how far another clock is ahead of this machine's.
pub fn clock(ahead: TimeDelta) -> CheckResult {
    let seen = format!("{} seconds from this machine's", ahead.num_seconds().abs());
    if ahead.abs() <= WIDEST_CLOCK_GAP { Ok(seen) } else { Err(Problem::new(seen, fixes::CLOCK)) }
}
