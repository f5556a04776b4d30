//! What goes into a rewrite and what comes out of it. All files are on the local disk.

use std::path::PathBuf;
use std::sync::Arc;

use headgate_model::KmsKey;
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, Field};
use roaring::RoaringTreemap;

/// A source file on the local disk, and the rows of it that are to be read.
pub struct StagedFile {
    pub path: PathBuf,
    pub file: DataFile,
    pub rows: RowSelection<RoaringTreemap>,
    /// The key that the file has in storage, and that whatever is made from it must have.
    pub kms_key: Option<KmsKey>,
}

/// The rows of a file that are to be read. `D` is a set of deleted rows.
///
/// The names of the variants and their fields are hashed into the names of copies, and so into file ids.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum RowSelection<D> {
    Live(D),
    /// The rows of a change file, each with its `_change_type`.
    Recorded,
    /// The rows that a commit inserted or deleted. A side is `None` if the file is not in the table at that version.
    Changed {
        before: Option<D>,
        after: Option<D>,
    },
    /// The rows of a change file, where the update images at these positions become deletes and inserts.
    Retyped(D),
}

impl<D> RowSelection<D> {
    /// Whether the rows are those of a change file.
    pub fn is_of_change_file(&self) -> bool {
        matches!(self, Self::Recorded | Self::Retyped(_))
    }
}

/// What a rewrite made of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RewriteOutcome {
    NoRows,
    /// The file has nothing to hide.
    Original,
    Written {
        rows: u64,
    },
}

/// A view's source, with its files on the local disk.
pub struct StagedSource {
    pub policy_plan: Arc<PolicyPlan>,
    pub inputs: Vec<StagedFile>,
}

impl StagedSource {
    /// The source as it is needed to plan a view.
    pub(crate) fn without_files(policy_plan: &Arc<PolicyPlan>) -> Self {
        Self { policy_plan: Arc::clone(policy_plan), inputs: Vec::new() }
    }
}

/// A view's result, as Parquet files on the local disk.
pub struct ViewRows {
    pub fields: Vec<Field>,
    pub files: Vec<PathBuf>,
}
