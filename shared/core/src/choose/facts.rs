//! Gathering the facts by which files are chosen: from the log, and from a sample of footers where the log cannot tell.

use std::sync::Arc;

use headgate_model::Result;
use headgate_protocol::Client;
use headgate_snapshot::{Snapshot, SnapshotCache};
use headgate_table::choice::{TableFacts, defects_to_look_for};
use headgate_table::policy::PolicyPlan;
use headgate_table::{Column, DataFile, Defects, FileMode, LogFindings, Totals};

use crate::clients::{SampleNeeds, Surveyor};
use crate::resolve::ResolvedTable;
use crate::window::{Window, WindowPage};

/// The gatherer of the facts about one table, for one client.
pub struct FactGatherer<'a> {
    pub snapshots: &'a Arc<SnapshotCache>,
    pub surveyor: &'a Surveyor,
    pub table: &'a ResolvedTable,
    pub client: Client,
}

impl FactGatherer<'_> {
    pub async fn of_snapshot(&self, snapshot: &Arc<Snapshot>) -> Result<TableFacts> {
        let mut facts = TableFacts::from_log(&snapshot.config, snapshot.totals, snapshot.findings);
        if let Some(needs) = self.sample_needs(&facts, snapshot.findings)? {
            let source = &self.table.content().table()?.source;
            let listing = self.snapshots.listing(source, Arc::clone(snapshot));
            self.surveyor.of_listing(&source.roots, &listing, needs).await?.add_to(&mut facts);
        }
        Ok(facts)
    }

    /// The facts of a window whose files have all been read.
    pub async fn of_whole_window(&self, window: &Window, all: &WindowPage<DataFile>) -> Result<TableFacts> {
        let roots = &self.table.content().table()?.source.roots;
        let config = &window.last.config;
        let files = Vec::from_iter(all.batches.iter().flat_map(|batch| &batch.files).map(|(_, file)| file));
        let mut findings = LogFindings::of(config, files.iter().copied());
        // Change files have no statistics, but their rows are in the table before or after.
        findings.unusual_times |=
            findings.unbounded_times && window.first.findings.with(window.last.findings).unusual_times;

        let mut facts = TableFacts::from_log(config, Totals::of(files.iter().copied(), roots), findings);
        all.batches.iter().for_each(|batch| facts.features.note_configuration(&batch.config));
        facts.features.note_configuration(&window.first.config);
        if let Some(needs) = self.sample_needs(&facts, findings)? {
            self.surveyor.of_files(roots, config, files, needs.times).await?.add_to(&mut facts);
        }
        Ok(facts)
    }

    /// The facts of a window by its two ends alone, so that every page comes out the same. What its commits may have is
    /// assumed.
    pub async fn of_window_ends(&self, window: &Window) -> Result<TableFacts> {
        let mut facts = self.of_snapshot(&window.last).await?;
        // The window may remove the last file that has a dropped column, so the files at its start are sampled too.
        let first = if self.table.terms()?.has_whole_history || facts.suspected.dropped_columns {
            TableFacts::from_log(&window.first.config, window.first.totals, window.first.findings)
        } else {
            let roots = &self.table.content().table()?.source.roots;
            let removed = window.removed_at_start().await?;
            let sample = self.surveyor.of_files(roots, &window.first.config, Vec::from_iter(&removed), false).await?;
            facts.suspected.dropped_columns = sample.has_stray_columns;
            self.of_snapshot(&window.first).await?
        };
        facts.features.note_configuration(&first.config);
        facts.totals = Totals::default();
        let has_vectors = facts.features.declares_vectors();
        let assumed = Defects {
            vectors: has_vectors,
            inline_vectors: has_vectors,
            spark_times: facts.config.schema.columns.iter().any(Column::is_stored_time),
            crossing_updates: window.style.change_feed,
            ..Defects::default()
        };
        facts.suspected = facts.suspected.with(first.suspected).with(assumed);
        Ok(facts)
    }

    fn sample_needs(&self, facts: &TableFacts, findings: LogFindings) -> Result<Option<SampleNeeds>> {
        let terms = self.table.terms()?;
        // Under a policy that hides something inside the files, the worker reads them all.
        if PolicyPlan::mode(terms.policy, &facts.config, FileMode::Selected)? != FileMode::Selected {
            return Ok(None);
        }
        Ok(SampleNeeds::of(defects_to_look_for(terms, self.client), facts, findings))
    }
}
