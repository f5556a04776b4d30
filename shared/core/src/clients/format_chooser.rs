//! The choice of a snapshot's format, by the faults that a sample of its files shows.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_model::{ErrorKind, Result};
use headgate_protocol::Client;
use headgate_protocol::capabilities::{Capabilities, Format};
use headgate_snapshot::{FileListing, ListedFile, Scan};
use headgate_storage::{DataReader, Storage};
use headgate_table::{DataFile, StatsDetail, TableConfiguration, TableFeatures};
use quick_cache::sync::Cache;
use twox_hash::XxHash3_64;
use uuid::Uuid;

use super::python::{Faults, Survey};
use super::sample;
use crate::resolve::{ResolvedTable, TableContent};

const FOOTERS_IN_FLIGHT: usize = 16;
const REMEMBERED_CHOICES: usize = 4096;

/// One question for the [`FormatChooser`]. A snapshot's build and version identify its files.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    build: Uuid,
    version: u64,
    client: Client,
    usual: Format,
}

/// The step of a request that chooses the format of a snapshot. It remembers the choices that took reading to make.
pub struct FormatChooser {
    storage: Storage,
    remembered: Cache<Question, Format>,
}

impl FormatChooser {
    pub fn new(storage: Storage) -> Self {
        Self { storage, remembered: Cache::new(REMEMBERED_CHOICES) }
    }

    /// Chooses the format for a client. The choice rests on the whole snapshot and not on a selection, so that
    /// `/metadata` and every page agree.
    pub async fn choose(
        &self,
        table: &ResolvedTable,
        listing: &Arc<FileListing>,
        capabilities: &Capabilities,
        client: Client,
    ) -> Result<Format> {
        let snapshot = listing.snapshot();
        let features = TableFeatures::of(&snapshot.config, &snapshot.totals);
        let usual = features.choose_format(capabilities)?;
        if !features.fits_both_formats(capabilities) {
            return Ok(usual);
        }
        let question = Question { build: snapshot.build, version: snapshot.version(), client, usual };
        if let Some(format) = self.remembered.get(&question) {
            return Ok(format);
        }
        let format = match client {
            // Power BI's delta reader keeps the files in one folder, under the last part of their paths.
            Client::PowerBi if usual == Format::Delta && repeats_a_file_name(listing).await? => Format::Parquet,
            Client::PowerBi | Client::Spark => usual,
            // Any other client counts as the official Python one, which many are built on.
            _ => self.for_python(table, listing, usual).await?,
        };
        self.remembered.insert(question, format);
        Ok(format)
    }

    async fn for_python(&self, table: &ResolvedTable, listing: &Arc<FileListing>, usual: Format) -> Result<Format> {
        let snapshot = listing.snapshot();
        let scan =
            Scan { numbers: sample::candidates(snapshot.totals.files), filter: None, detail: StatsDetail::RowCount };
        let listed: Vec<ListedFile> = listing.scan(scan).try_concat().await?;
        let candidates = Vec::from_iter(listed.iter().map(|listed| &listed.file));
        Ok(self.survey_for_python(table, &snapshot.config, candidates).await?.better_format(usual))
    }

    /// The faults of the Python client's readers, judged by the schema and by a sample of these files.
    pub async fn survey_for_python(
        &self,
        table: &ResolvedTable,
        config: &TableConfiguration,
        candidates: Vec<&DataFile>,
    ) -> Result<Faults> {
        let mut survey = Survey::new(config, candidates.iter().any(|file| !file.is_empty()));
        // A view's files, like all copies, are written by Headgate and fit their schema exactly.
        if let Ok(TableContent { source, .. }) = table.content().table() {
            let data = DataReader { storage: &self.storage, roots: &source.roots };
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
}

async fn repeats_a_file_name(listing: &Arc<FileListing>) -> Result<bool> {
    let mut names = HashSet::new();
    let mut batches = listing.scan(Scan::starting_at(0, &listing.snapshot(), StatsDetail::RowCount));
    while let Some(batch) = batches.try_next().await? {
        for ListedFile { file, .. } in batch {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            if !names.insert(XxHash3_64::oneshot(name.as_bytes())) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
