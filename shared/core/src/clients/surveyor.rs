//! What a sample of a table's files shows that its log does not.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use headgate_model::{ErrorKind, Result};
use headgate_snapshot::{FileListing, ListedFile, Scan};
use headgate_storage::{DataReader, Storage};
use headgate_table::choice::{PythonReadings, TableFacts};
use headgate_table::{
    DataFile, Defects, InspectedFile, LogFindings, Roots, StatsDetail, TableConfiguration, has_stray_columns,
};
use quick_cache::sync::Cache;
use uuid::Uuid;

use super::python::{Faults, Survey};
use super::sample;

const FOOTERS_IN_FLIGHT: usize = 16;
const REMEMBERED_SAMPLES: usize = 1024;
/// The most bytes of sampled files whose pages are searched for times. The others are judged by their footers.
const MOST_SEARCHED_BYTES: u64 = 1 << 30;

/// The findings in a sample of files.
#[derive(Default)]
pub struct SampleFindings {
    pub has_stray_columns: bool,
    pub has_spark_times: bool,
    /// The faults of the Python client's readers on the files that were given, which may include copies.
    pub python: Faults,
    /// The same faults where copies stand beside those files.
    pub python_beside_copies: Faults,
}

/// What a caller wants of a sample, beyond the columns that the files have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SampleNeeds {
    /// Whether the files' times are searched.
    pub times: bool,
    /// Whether the sample must be of this very version. Columns that were dropped show in that of any earlier version
    /// with the same metadata.
    pub is_current: bool,
}

/// The reader of samples. It remembers the findings for each snapshot, which a build and a version identify.
pub struct Surveyor {
    storage: Storage,
    remembered: Cache<(Uuid, Option<u64>, bool), Remembered>,
}

/// The version that was sampled, and the findings.
type Remembered = (u64, Arc<SampleFindings>);

impl SampleNeeds {
    /// What is needed to tell whether files with these findings have the relevant defects. It is `None` if the log tells.
    pub fn of(relevant: Defects, facts: &TableFacts, findings: LogFindings) -> Option<Self> {
        let times = relevant.spark_times && findings.unbounded_times && !findings.unusual_times;
        let is_current = times || relevant.python_faults;
        (is_current || (relevant.dropped_columns && !facts.suspected.dropped_columns))
            .then_some(Self { times, is_current })
    }
}

impl SampleFindings {
    pub fn add_to(&self, facts: &mut TableFacts) {
        facts.suspected.dropped_columns |= self.has_stray_columns;
        facts.suspected.spark_times |= self.has_spark_times;
        facts.python =
            PythonReadings { alone: self.python.readings(), beside_copies: self.python_beside_copies.readings() };
    }
}

impl Surveyor {
    pub fn new(storage: Storage) -> Self {
        Self { storage, remembered: Cache::new(REMEMBERED_SAMPLES) }
    }

    /// Samples a snapshot. `roots` are the table's own locations.
    pub async fn of_listing(
        &self,
        roots: &Roots,
        listing: &Arc<FileListing>,
        needs: SampleNeeds,
    ) -> Result<Arc<SampleFindings>> {
        let snapshot = listing.snapshot();
        let version = snapshot.version();
        let mut key = (snapshot.build, needs.is_current.then_some(version), needs.times);
        // A later version may have lost the files that have a dropped column.
        if self.remembered.get(&key).is_some_and(|(sampled, _)| sampled > version) {
            key.1 = Some(version);
        }
        if let Some((_, findings)) = self.remembered.get(&key) {
            return Ok(findings);
        }
        let detail = if needs.times { StatsDetail::Columns } else { StatsDetail::RowCount };
        let scan = Scan { numbers: sample::candidates(snapshot.totals.files), filter: None, detail };
        let listed: Vec<ListedFile> = listing.scan(scan).try_concat().await?;
        let candidates = Vec::from_iter(listed.iter().map(|listed| &listed.file));
        let findings = Arc::new(self.of_files(roots, &snapshot.config, candidates, needs.times).await?);
        // The sample is of this very version, so it also answers the choice of the format, which follows.
        for key in [key, (snapshot.build, Some(snapshot.version()), false)] {
            self.remembered.insert(key, (version, Arc::clone(&findings)));
        }
        Ok(findings)
    }

    /// Samples these files. Those outside `roots` are copies, which fit their schema exactly and are not read.
    pub async fn of_files(
        &self,
        roots: &Roots,
        config: &TableConfiguration,
        candidates: Vec<&DataFile>,
        searches_times: bool,
    ) -> Result<SampleFindings> {
        let mut survey = Survey::new(config, candidates.iter().any(|file| !file.is_empty()));
        let (own, copies): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|file| roots.hold(file));
        if !copies.is_empty() {
            survey.add_copies();
        }
        let data = DataReader { storage: &self.storage, roots };
        let mut sampled_bytes = 0_u64;
        let reads = Vec::from_iter(sample::choose(own.into_iter()).into_iter().map(|file| {
            let searches_times = searches_times && sampled_bytes < MOST_SEARCHED_BYTES;
            sampled_bytes = sampled_bytes.saturating_add(file.size);
            async move { (file, data.inspect(config, file, searches_times).await) }
        }));

        let mut findings = SampleFindings::default();
        let mut inspections = stream::iter(reads).buffered(FOOTERS_IN_FLIGHT);
        while let Some((file, inspected)) = inspections.next().await {
            match inspected {
                Ok(InspectedFile { footer, has_spark_time, .. }) => {
                    survey.add(file, &footer);
                    findings.has_stray_columns |= has_stray_columns(config, &footer);
                    findings.has_spark_times |= has_spark_time;
                }
                // A file that is missing or damaged says nothing about the others, and a hint may leave it out.
                Err(error) if matches!(error.kind, ErrorKind::TableUnreadable | ErrorKind::Unsupported) => {
                    tracing::info!(%error, "a footer was left out of the sample");
                }
                Err(error) => return Err(error),
            }
        }
        findings.python = survey.clone().finish();
        survey.add_copies();
        findings.python_beside_copies = survey.finish();
        Ok(findings)
    }
}
