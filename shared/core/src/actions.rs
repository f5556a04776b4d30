//! The actions of a response, before they are encoded in either format.

use std::sync::Arc;

use headgate_snapshot::{Operation, Snapshot};
use headgate_table::{TableConfiguration, Totals};
use serde::{Deserialize, Serialize};

/// A `protocol` or a `metaData` action.
#[derive(Clone)]
pub enum MetadataAction {
    Protocol { config: Arc<TableConfiguration>, version: Option<u64> },
    Metadata { config: Arc<TableConfiguration>, totals: Totals, version: Option<u64> },
}

impl MetadataAction {
    /// The two actions with which a snapshot's response begins. `version` is that of a time travel. The latest snapshot
    /// is counted as it is listed, without its empty files.
    pub fn opening(snapshot: &Snapshot, version: Option<u64>) -> [Self; 2] {
        let totals = snapshot.listed_totals(version.is_some());
        [
            Self::Protocol { config: Arc::clone(&snapshot.config), version: None },
            Self::Metadata { config: Arc::clone(&snapshot.config), totals, version },
        ]
    }
}

/// The version of a commit, and its time in milliseconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CommitStamp {
    pub version: u64,
    pub time: i64,
}

/// Files of one version, after the metadata actions that this version brings. `F` is the type of a file.
#[derive(Clone)]
pub struct Batch<F> {
    pub config: Arc<TableConfiguration>,
    pub stamp: Option<CommitStamp>,
    pub metadata_actions: Vec<MetadataAction>,
    /// The files, each with its operation. A file of a snapshot has no operation.
    pub files: Vec<(Option<Operation>, F)>,
}
