//! Gathering the facts by which files are chosen: from the log, and from every file's footer where the log cannot tell.

use std::sync::Arc;

use futures::FutureExt;
use headgate_catalog::Wait;
use headgate_model::Result;
use headgate_protocol::Client;
use headgate_snapshot::Snapshot;
use headgate_table::choice::{TableFacts, defects_to_look_for};
use headgate_table::policy::PolicyPlan;
use headgate_table::{Column, DataFile, Defects, FileMode, LogFindings, Totals};

use crate::clients::{Depth, FooterFindings, ReadBy, Surveyor};
use crate::prepared::{JobRunner, Target, WorkRequest, obtain};
use crate::resolve::ResolvedTable;
use crate::window::{Window, WindowPage};

/// The gatherer of the facts about one table, for one client.
pub struct FactGatherer<'a> {
    pub surveyor: &'a Surveyor,
    pub runner: &'a dyn JobRunner,
    pub table: &'a ResolvedTable,
    pub client: Client,
    pub wait: &'a Wait,
}

impl FactGatherer<'_> {
    /// The facts of a snapshot, and the findings in its footers if those were needed.
    pub async fn of_snapshot(&self, snapshot: &Arc<Snapshot>) -> Result<(TableFacts, Option<Arc<FooterFindings>>)> {
        let mut facts = TableFacts::from_log(&snapshot.config, snapshot.totals, snapshot.findings);
        let Some(depth) = self.depth_needed(&facts, snapshot.findings)? else { return Ok((facts, None)) };
        let source = &self.table.content().table()?.source;
        let look = || self.surveyor.survey(source, snapshot, depth, ReadBy::Request).boxed();
        let request = || WorkRequest::prepare(self.table, Target::Survey { commit: snapshot.commit.clone(), depth });
        let findings = obtain(self.runner, self.table, self.wait, look().await?, request, |_| look()).await?;
        findings.add_to(&mut facts);
        Ok((facts, Some(findings)))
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
        if let Some(depth) = self.depth_needed(&facts, findings)? {
            match self.surveyor.reader(roots, config, depth).findings_in(files).await? {
                Some(findings) => findings.add_to(&mut facts),
                None => depth.assume_the_worst(&mut facts),
            }
        }
        Ok(facts)
    }

    /// The facts of a window by its two ends alone, so that every page comes out the same. What its commits may have is
    /// assumed.
    pub async fn of_window_ends(&self, window: &Window) -> Result<TableFacts> {
        let (mut facts, _) = self.of_snapshot(&window.last).await?;
        // The window may remove the last file that has a dropped column, so the files at its start are read too.
        let first = if self.table.terms()?.has_whole_history || facts.suspected.dropped_columns {
            TableFacts::from_log(&window.first.config, window.first.totals, window.first.findings)
        } else {
            let roots = &self.table.content().table()?.source.roots;
            let reader = self.surveyor.reader(roots, &window.first.config, Depth::Footer);
            let in_removed = match window.removed_at_start().await? {
                Some(removed) => reader.findings_in(Vec::from_iter(&removed)).await?,
                None => None,
            };
            facts.suspected.dropped_columns = in_removed.is_none_or(|findings| findings.has_stray_columns);
            self.of_snapshot(&window.first).await?.0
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

    fn depth_needed(&self, facts: &TableFacts, findings: LogFindings) -> Result<Option<Depth>> {
        let terms = self.table.terms()?;
        // Under a policy that hides something inside the files, the worker reads them all.
        if PolicyPlan::mode(terms.policy, &facts.config, FileMode::Selected)? != FileMode::Selected {
            return Ok(None);
        }
        Ok(Depth::needed(defects_to_look_for(terms, self.client), facts, findings))
    }
}
