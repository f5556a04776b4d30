//! Choosing a response format for the client's sake. A client that offers both formats has a reader for each,
//! and where one of them would fail on a table or misread it, the client is sent the other format.

pub mod python;
pub mod sample;

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_api::{Call, ErrorKind, Result};
use headgate_protocol::capabilities::{Capabilities, Format};
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;
use uuid::Uuid;

use self::python::{Faults, Survey};
use crate::cache::{Listed, Listing, Scan};
use crate::data::Data;
use crate::offer::{Content, Offer};
use crate::query::Usage;
use crate::table::{DataFile, Detail, Header};

const FOOTERS_IN_FLIGHT: usize = 16;
const REMEMBERED_CHOICES: usize = 4096;

/// The Delta Sharing client that sent a request, by its `User-Agent`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Client {
    /// The official Python client. An unknown client counts as this one, which many are built on.
    #[default]
    Python,
    Spark,
    PowerBi,
}

impl Client {
    pub fn of(call: &Call) -> Self {
        match call.header("user-agent").unwrap_or_default() {
            agent if agent.starts_with("Delta-Sharing-Spark") => Self::Spark,
            agent if agent.starts_with("Delta-Sharing-PowerBI") => Self::PowerBi,
            _ => Self::Python,
        }
    }

    /// An unknown client is never refused for a fault that only the Python client is known to have.
    pub fn is_official_python(call: &Call) -> bool {
        call.header("user-agent").is_some_and(|agent| agent.starts_with("Delta-Sharing-Python"))
    }
}

/// One question for the [`FormatChooser`]. A snapshot's build and version identify its files.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    build: Uuid,
    version: u64,
    client: Client,
    usual: Format,
}

/// Chooses the format of a snapshot, and remembers the choices that took reading to make.
pub struct FormatChooser {
    remembered: Cache<Question, Format>,
}

impl FormatChooser {
    pub fn new() -> Self {
        Self { remembered: Cache::new(REMEMBERED_CHOICES) }
    }

    /// The choice rests on the whole snapshot and not on a selection, so that `/metadata` and every page agree.
    pub async fn choose(
        &self,
        offer: &Offer,
        listing: &Arc<Listing>,
        capabilities: &Capabilities,
        client: Client,
    ) -> Result<Format> {
        let snapshot = listing.snapshot();
        let usage = Usage::of(&snapshot);
        let usual = usage.choose_format(capabilities)?;
        if !usage.fits_both_formats(capabilities) {
            return Ok(usual);
        }
        let question = Question { build: snapshot.build, version: snapshot.version(), client, usual };
        if let Some(format) = self.remembered.get(&question) {
            return Ok(format);
        }
        let format = match client {
            Client::Python => for_python(offer, listing, usual).await?,
            // Power BI's delta reader keeps the files in one folder, under the last part of their paths.
            Client::PowerBi if usual == Format::Delta && repeats_a_file_name(listing).await? => Format::Parquet,
            Client::PowerBi | Client::Spark => usual,
        };
        self.remembered.insert(question, format);
        Ok(format)
    }
}

async fn for_python(offer: &Offer, listing: &Arc<Listing>, usual: Format) -> Result<Format> {
    let snapshot = listing.snapshot();
    let scan = Scan { numbers: sample::candidates(snapshot.totals.files), filter: None, detail: Detail::RowCount };
    let listed: Vec<Listed> = listing.scan(scan).try_concat().await?;
    let candidates = Vec::from_iter(listed.iter().map(|listed| &listed.file));
    Ok(survey_for_python(offer, &snapshot.header, candidates).await?.better_format(usual))
}

/// The faults of the Python client's readers, judged by the schema and by a sample of these files.
pub async fn survey_for_python(offer: &Offer, header: &Header, candidates: Vec<&DataFile>) -> Result<Faults> {
    let mut survey = Survey::new(header, candidates.iter().any(|file| !file.is_empty()));
    // A view's files, like all copies, are written by Headgate and fit their schema exactly.
    if let Content::Table { source, .. } = &offer.content {
        let data = Data { buckets: &offer.tables.buckets, roots: &source.roots };
        let sample = sample::choose(candidates.into_iter().filter(|file| source.roots.hold(file)));
        let reads = Vec::from_iter(sample.iter().map(|file| async move { (file, data.footer(&file.path).await) }));
        let mut footers = stream::iter(reads).buffered(FOOTERS_IN_FLIGHT);
        while let Some((file, footer)) = footers.next().await {
            match footer {
                Ok((_, footer)) => survey.add(file, &footer),
                // A file that is missing or damaged says nothing about the readers, and a hint may leave it out.
                Err(error) if matches!(error.kind, ErrorKind::TableUnreadable | ErrorKind::Unsupported) => {
                    tracing::warn!(%error, "a footer was left out of the choice of format");
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(survey.finish())
}

async fn repeats_a_file_name(listing: &Arc<Listing>) -> Result<bool> {
    let mut names = HashSet::new();
    let mut batches = listing.scan(Scan::starting_at(0, &listing.snapshot(), Detail::RowCount));
    while let Some(batch) = batches.try_next().await? {
        for Listed { file, .. } in batch {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            if !names.insert(XxHash3_64::oneshot(name.as_bytes())) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
