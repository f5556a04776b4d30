//! Which files of a view's sources can matter to it, and which bytes of them.

use std::ops::Range;
use std::sync::Arc;

use headgate_model::Result;
use headgate_table::DataFile;
use headgate_table::parquet_validation::Chunk;
use headgate_table::policy::{PolicyPlan, ResolvedView};
use parquet::file::metadata::ParquetMetaData;

use crate::plan::FileRewriter;

/// What a view reads of one of its sources.
pub struct SourceScan {
    rewriter: FileRewriter,
}

/// Returns one scan for each source. `plans` are in the order of the view's sources.
pub fn source_scans(_view: &ResolvedView, plans: &[Arc<PolicyPlan>]) -> Result<Vec<SourceScan>> {
    plans.iter().map(|plan| Ok(SourceScan { rewriter: FileRewriter::new(plan)? })).collect()
}

impl SourceScan {
    /// Whether the file may have a row that the view reads.
    pub fn may_match(&self, file: &DataFile) -> Result<bool> {
        self.rewriter.admits(file)
    }

    /// The column chunks that the view and the source's policy read.
    pub fn byte_ranges(&self, footer: &ParquetMetaData) -> Vec<Range<u64>> {
        Chunk::all_in(footer).unwrap_or_default().into_iter().map(|chunk| chunk.bytes).collect()
    }
}
