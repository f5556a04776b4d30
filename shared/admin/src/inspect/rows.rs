//! What a recipient would read, worked out on the operator's machine with the worker's own steps.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use headgate_core::{Content, TableContent};
use headgate_model::Result;
use headgate_rewrite::{FileRewriter, RewriteOutcome, RowSelection, ViewRows};
use headgate_storage::DataReader;
use headgate_table::policy::PolicyPlan;
use headgate_table::{Field, FileMode};
use headgate_worker::{compute_view, stage};

use super::inspector::Inspector;

/// Some rows of a shared table, on the local disk.
pub struct PreviewFiles {
    pub fields: Vec<Field>,
    /// Parquet files with all those fields.
    pub files: Vec<PathBuf>,
}

impl Inspector {
    /// Writes at least `limit` rows into `folder`, or all that there are. `view_bytes` is the size limit for a view.
    pub async fn preview(&self, content: &Content, limit: u64, folder: &Path, view_bytes: u64) -> Result<PreviewFiles> {
        let Content::View(view) = content else { return self.preview_table(content.table()?, limit, folder).await };
        let mut commits = Vec::new();
        for source in &view.sources {
            commits.push(source.latest(None).await?);
        }
        let ViewRows { fields, files } = compute_view(&self.storage, view, &commits, folder, view_bytes).await?.rows;
        Ok(PreviewFiles { fields, files })
    }

    async fn preview_table(&self, table: &TableContent, limit: u64, folder: &Path) -> Result<PreviewFiles> {
        let log = &table.source.log;
        let replayed = log.replay(&table.source.latest(None).await?).await?;
        let plan = Arc::new(PolicyPlan::new(&table.policy, &Arc::new(replayed.config), FileMode::Flat)?);
        let rewriter = Arc::new(FileRewriter::new(&plan)?);
        let data = DataReader { storage: &self.storage, roots: &table.source.roots };
        let mut files = Vec::new();
        let mut found = 0;
        for file in replayed.files {
            let file = file?;
            if found >= limit {
                break;
            }
            if rewriter.admits(&file)? {
                let input =
                    stage(data, &file, &RowSelection::Live(file.vector.clone()), &folder.join("source")).await?;
                let output = folder.join(files.len().to_string());
                if let RewriteOutcome::Written { rows } = rewriter.rewrite(&input, &output)? {
                    found += rows;
                    files.push(output);
                }
            }
        }
        Ok(PreviewFiles { fields: plan.shown.schema.fields.clone(), files })
    }
}
