//! The files of a view's sources that can matter to it.

use std::sync::Arc;

use headgate_core::ViewContent;
use headgate_model::Result;
use headgate_rewrite::{SourceScan, source_scans};
use headgate_snapshot::SourceTable;
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, FileMode, LogFile, Sorted};

/// One source of a view, at one version.
pub struct PrunedSource<'a> {
    pub table: &'a SourceTable,
    pub plan: Arc<PolicyPlan>,
    pub scan: SourceScan,
    files: Sorted,
}

impl PrunedSource<'_> {
    /// Takes the next file that neither the source's policy nor the view's `WHERE` rules out.
    pub fn next_file(&mut self) -> Result<Option<DataFile>> {
        while let Some(file) = self.files.next().transpose()? {
            if self.scan.may_match(&file)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}

/// Reads the logs of the view's sources at these commits.
pub async fn pruned_sources<'a>(content: &'a ViewContent, commits: &[LogFile]) -> Result<Vec<PrunedSource<'a>>> {
    let mut plans = Vec::new();
    let mut lists = Vec::new();
    for ((resolved, table), commit) in content.view.sources.iter().zip(&content.sources).zip(commits) {
        let replayed = table.log.replay(commit).await?;
        plans.push(Arc::new(PolicyPlan::new(&resolved.policy, &Arc::new(replayed.config), FileMode::Flat)?));
        lists.push(replayed.files);
    }
    let scans = source_scans(&content.view, &plans)?;
    let parts = content.sources.iter().zip(plans).zip(scans).zip(lists);
    Ok(parts.map(|(((table, plan), scan), files)| PrunedSource { table, plan, scan, files }).collect())
}
