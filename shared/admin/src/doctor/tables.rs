//! This module checks each shared table, and uses the first that opens to check streaming, compression and the worker.

use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use headgate_model::records::SharedTable;
use headgate_protocol::capabilities::CAPABILITIES_HEADER;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use super::client::{HttpReply, RecipientClient, lines_of, send};
use super::report::{CheckResult, Problem, Report};
use super::{credentials, fixes, gateway};

const READS_EVERYTHING: &str = "responseformat=delta;readerfeatures=deletionvectors,columnmapping,timestampntz,\
    typewidening,varianttype,variantshredding";
/// This is twice the length that STS is known to issue. Every URL of a response carries the session token.
const LONGEST_SESSION_TOKEN: usize = 2200;
const WORKER_TIMEOUT: Duration = Duration::from_secs(60);

/// `TableChecks` makes the requests by which a shared table is checked.
#[derive(Clone, Copy)]
pub struct TableChecks<'a> {
    pub client: &'a RecipientClient<'a>,
}

/// `Opened` holds what the replies for a table that opens show about the whole deployment.
pub struct Opened {
    is_buffered: bool,
    download: Option<Download>,
}

/// A `Download` has the length of a URL's session token, and how far its store's clock is ahead.
struct Download {
    token_length: usize,
    store_ahead: Option<TimeDelta>,
}

/// `OneTimeChecks` remembers which of the checks that run only once are done.
#[derive(Default)]
pub struct OneTimeChecks {
    has_checked_transport: bool,
    has_checked_url: bool,
}

impl OneTimeChecks {
    /// Makes those checks that are not done yet, as far as this table allows.
    pub async fn check(
        &mut self,
        tables: TableChecks<'_>,
        shared: &SharedTable,
        opened: Opened,
        report: &mut Report<'_>,
    ) -> Result<()> {
        if let Some(Download { token_length, store_ahead }) = opened.download
            && !std::mem::replace(&mut self.has_checked_url, true)
        {
            let length = format!("{token_length} characters");
            if token_length > LONGEST_SESSION_TOKEN {
                let fix = "Each URL carries it, so fewer files fit a response. Have partners accept gzip, or page.";
                report.warn("session token", Problem::new(length, fix))?;
            } else if token_length > 0 {
                report.add("session token", Ok(length))?;
            }
            store_ahead.map_or(Ok(()), |ahead| report.add("store's clock", gateway::clock(ahead)))?;
        }
        if std::mem::replace(&mut self.has_checked_transport, true) {
            return Ok(());
        }
        match opened.is_buffered {
            false => report.add("streaming", Ok("a reply passes the gateway in chunks".to_owned())),
            true => report.warn("streaming", Problem::new("a reply came buffered", fixes::STREAMING)),
        }?;
        for encoding in ["gzip", "zstd"] {
            report.add(encoding, tables.compression(shared, encoding).await)?;
        }
        report.add("worker", tables.worker(shared).await)
    }

    /// Warns of the checks that could not run for want of a suitable table.
    pub fn finish(self, report: &mut Report<'_>) -> Result<()> {
        let unchecked = match (self.has_checked_transport, self.has_checked_url) {
            (_, true) => return Ok(()),
            (true, false) => "no table has a file, so no download was checked",
            (false, false) => "no table opens, so downloads, streaming, gzip and the worker were not checked",
        };
        report.warn("coverage", Problem::new(unchecked, "Share a table that has rows, and run this again."))
    }
}

impl TableChecks<'_> {
    /// Checks a table. Returns `None` if it does not open.
    pub async fn check(&self, shared: &SharedTable, report: &mut Report<'_>) -> Result<Option<Opened>> {
        let label = format!("{}.{}", shared.share, shared.name);
        let (reply, lines) = match self.first_file(shared).await {
            Ok(opened) => opened,
            Err(problem) => return report.add(&format!("table {label}"), Err(problem)).map(|()| None),
        };
        let version = reply.header("delta-table-version").unwrap_or("unknown");
        report.add(&format!("table {label}"), Ok(format!("it opens at version {version}")))?;
        let url = lines.iter().find_map(|line| line["file"]["deltaSingleAction"]["add"]["path"].as_str());
        let download = match url.and_then(|url| Url::parse(url).ok()) {
            Some(url) => Some(self.check_download(&label, shared, url, report).await?),
            None => None,
        };
        // The reply names the table's location exactly when this recipient may have directory access.
        if lines.iter().any(|line| line["metaData"]["location"].is_string()) {
            self.check_directory_access(&label, shared, report).await?;
        }
        if shared.options.iceberg {
            self.check_iceberg(&label, shared, report).await?;
        }
        Ok(Some(Opened { is_buffered: reply.header("content-length").is_some(), download }))
    }

    fn post(&self, shared: &SharedTable, rest: &[&str], capabilities: &str) -> RequestBuilder {
        let schema = shared.name.schema.as_str();
        let table = shared.name.table.as_str();
        let path = [&["shares", shared.share.as_str(), "schemas", schema, "tables", table], rest].concat();
        let request = self.client.request(Method::POST, &path).header("content-type", "application/json");
        request
            .header(CAPABILITIES_HEADER, format!("{READS_EVERYTHING}{capabilities}"))
            .body(json!({"maxFiles": 1}).to_string())
    }

    async fn first_file(&self, shared: &SharedTable) -> Result<(HttpReply, Vec<Value>), Problem> {
        let reply = self.client.expect_success(self.post(shared, &["query"], "")).await?;
        let lines = lines_of(&reply.body).filter(|lines| is_whole(lines));
        Ok((reply, lines.ok_or_else(|| Problem::new("its reply did not arrive whole", fixes::STREAMING))?))
    }

    async fn check_directory_access(&self, label: &str, shared: &SharedTable, report: &mut Report<'_>) -> Result<()> {
        let name = format!("credentials {label}");
        match self.client.expect_success(self.post(shared, &["temporary-table-credentials"], "").body("{}")).await {
            Ok(reply) => {
                let deployment = self.client.deployment;
                let location = deployment.catalog.require_table(&shared.table).await?.location;
                match location.store {
                    Some(_) => credentials::check_elsewhere(deployment, &name, &location, &reply.json(), report).await,
                    None => {
                        credentials::check(deployment, &name, credentials::for_directory(&reply.json()), report).await
                    }
                }
            }
            Err(problem) => report.add(&name, Err(problem)),
        }
    }

    async fn check_iceberg(&self, label: &str, shared: &SharedTable, report: &mut Report<'_>) -> Result<()> {
        let schema = shared.name.schema.as_str();
        let table = shared.name.table.as_str();
        let path = ["iceberg", "v1", "shares", shared.share.as_str(), "namespaces", schema, "tables", table];
        let loaded = match self.client.expect_success(self.client.request(Method::GET, &path)).await {
            Ok(reply) => reply.json(),
            Err(problem) => return report.add(&format!("Iceberg {label}"), Err(problem)),
        };
        report.add(&format!("Iceberg {label}"), Ok("it loads".to_owned()))?;
        let name = format!("Iceberg credentials {label}");
        credentials::check(self.client.deployment, &name, credentials::for_iceberg(&loaded), report).await
    }

    async fn check_download(
        &self,
        label: &str,
        shared: &SharedTable,
        url: Url,
        report: &mut Report<'_>,
    ) -> Result<Download> {
        let parameter = |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
        let token = parameter("X-Amz-Security-Token").unwrap_or_default();
        let is_in_work_bucket = url.as_str().contains(&self.client.deployment.settings.work_bucket);
        let table = self.client.deployment.catalog.table(&shared.table).await?;
        let is_elsewhere = !is_in_work_bucket && table.is_some_and(|table| table.location.store.is_some());
        let reply = send(self.client.http.get(url.clone()).header("range", "bytes=0-3"), fixes::STORAGE).await;
        let store_ahead = reply.as_ref().ok().and_then(|reply| reply.clock_ahead);
        report.add(
            &format!("download {label}"),
            match signed_as_expired(&url) {
                true => Err(Problem::new("its first file is missing, or is no Parquet file", fixes::MISSING_FILE)),
                false => reply.and_then(|reply| parquet_start(&reply, is_elsewhere)),
            },
        )?;
        Ok(Download { token_length: token.len(), store_ahead })
    }

    async fn compression(&self, shared: &SharedTable, encoding: &str) -> CheckResult {
        let request = self.post(shared, &["query"], "").header("accept-encoding", encoding);
        let reply =
            self.client.expect_success(request).await.map_err(|problem| Problem::new(problem.what, fixes::GZIP))?;
        let mut text = Vec::new();
        let is_decoded = match encoding {
            "gzip" => flate2::read::GzDecoder::new(&reply.body[..]).read_to_end(&mut text).is_ok(),
            _ => zstd::stream::copy_decode(&reply.body[..], &mut text).is_ok(),
        };
        let (body, seen) = match reply.header("content-encoding") {
            Some(sent) if sent == encoding && is_decoded => (&text, "a compressed reply passes the gateway"),
            Some(_) => (&Vec::new(), ""),
            None => (&reply.body, "it is off: replies come uncompressed"),
        };
        match lines_of(body).is_some_and(|lines| is_whole(&lines)) {
            true => Ok(seen.to_owned()),
            false => Err(Problem::new("a compressed reply arrived damaged", fixes::GZIP)),
        }
    }

    async fn worker(&self, shared: &SharedTable) -> CheckResult {
        let started = Instant::now();
        let pending_id = |reply: HttpReply| reply.json()["queryStatus"]["queryId"].as_str().map(str::to_owned);
        let mut pending =
            pending_id(self.client.expect_success(self.post(shared, &["query"], ";asyncquery=true")).await?);
        if pending.is_none() {
            return Err(Problem::new("an async query was not accepted as one", fixes::STREAMING));
        }
        while let Some(id) = pending {
            if started.elapsed() > WORKER_TIMEOUT {
                return Err(Problem::new("an async query was still pending after a minute", fixes::WORKER));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
            pending =
                pending_id(self.client.expect_success(self.post(shared, &["queries", &id], ";asyncquery=true")).await?);
        }
        Ok("it ran an async query".to_owned())
    }
}

/// Whether a reply has both its protocol action and the end action that a request with `maxFiles` gets.
fn is_whole(lines: &[Value]) -> bool {
    let end = lines.last().map(|line| &line["endStreamAction"]);
    lines.first().is_some_and(|line| line["protocol"].is_object())
        && end.is_some_and(|end| end.is_object() && end["errorMessage"].is_null())
}

/// Whether a URL was signed more than a day ago, as that of a missing file is.
fn signed_as_expired(url: &Url) -> bool {
    // Azure's SAS has only its expiry, with dashes.
    let is_time = |name: &str| ["x-amz-date", "x-goog-date", "se"].contains(&name.to_lowercase().as_str());
    let time = url.query_pairs().find(|(name, _)| is_time(name)).map(|(_, time)| time.replace(['-', ':'], ""));
    time.is_some_and(|time| time < (Utc::now() - TimeDelta::days(1)).format("%Y%m%dT%H%M%SZ").to_string())
}

fn parquet_start(reply: &HttpReply, is_elsewhere: bool) -> CheckResult {
    if reply.status.is_success() {
        return match reply.body.starts_with(b"PAR1") {
            true => Ok("a signed URL gives a Parquet file".to_owned()),
            false => Err(Problem::new("its first file is not plain Parquet", "Repair the table with its writer.")),
        };
    }
    // The rest of S3's error can quote the signed request.
    let text = String::from_utf8_lossy(&reply.body);
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let cause = format!("{}: {}", element("Code").unwrap_or("no code"), element("Message").unwrap_or("no message"));
    Err(Problem::new(format!("{}: {cause}", reply.status), fixes::for_download(&cause, is_elsewhere)))
}
