//! The versions and forms that a job prepares. Job records hold these types as JSON, so their serialized names never change.

use chrono::NaiveDate;
use headgate_model::promises::Promise;
use headgate_model::{Digest, Result};
use headgate_table::choice::CopyLimit;
use headgate_table::{Defects, FileForm, FileMode, LogFile};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::clients::Depth;
use crate::resolve::{ResolvedTable, view_state};
use crate::versions::WindowStyle;
use crate::window::Window;

/// The versions of a restricted table or a view that a job prepares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    Snapshot(SnapshotTarget),
    Window(WindowTarget),
    /// The job copies nothing, and verifies that storage still has the source files of these versions.
    Verification(SourceVersions),
    /// The job copies nothing, and reads every file of this version of a table to this depth.
    Survey {
        commit: LogFile,
        depth: Depth,
    },
    Promises(PromisesTarget),
    /// The job copies nothing, and puts the table into the snapshot cache, at this commit or a later one.
    Cache(LogFile),
    /// The job writes a file without rows.
    EmptyFile,
}

/// The promises for which a job measures the recipient's rows of one version. It copies nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PromisesTarget {
    pub commit: LogFile,
    pub promises: Vec<Promise>,
    /// The day for which they are measured, if one of them depends on it.
    pub day: Option<NaiveDate>,
}

impl PromisesTarget {
    /// The name under which a generation holds the measurements.
    pub fn stored_name(&self) -> Result<String> {
        Ok(format!("measured-{}", Digest::of(self)?))
    }
}

/// The version of a table or view that a job prepares, and the file mode in which it does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SnapshotTarget {
    #[serde(rename = "anchor")]
    pub commit: LogFile,
    #[serde(rename = "layout")]
    pub mode: FileMode,
    /// The commits of a view's sources. A table has none.
    pub sources: Vec<LogFile>,
    /// The build of an earlier result whose file list cannot be read.
    pub broken: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Defects::is_empty")]
    pub replaces: Defects,
    #[serde(default, skip_serializing_if = "CopyLimit::is_unlimited")]
    pub limit: CopyLimit,
}

/// The versions from whose files some copies or a view's result were made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SourceVersions {
    /// One version of the table, or of each table that the view reads.
    Snapshots(Vec<LogFile>),
    Window {
        first: LogFile,
        last: LogFile,
        style: WindowStyle,
    },
}

/// The range of commits that a job prepares.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WindowTarget {
    pub first: LogFile,
    pub last: LogFile,
    pub style: WindowStyle,
    /// The file mode that the client needs, even where the policy asks for less.
    pub least: FileMode,
    /// The first version of the shared history.
    pub shared_from: u64,
    #[serde(default, skip_serializing_if = "Defects::is_empty")]
    pub replaces: Defects,
    #[serde(default, skip_serializing_if = "CopyLimit::is_unlimited")]
    pub limit: CopyLimit,
}

impl SnapshotTarget {
    pub fn of_table(table: &ResolvedTable, commit: LogFile, form: FileForm) -> Self {
        let FileForm { mode, replaces } = form;
        Self { commit, mode, sources: Vec::new(), broken: None, replaces, limit: limit_for(table, form) }
    }

    /// The target for a view at these commits of its sources. Its version is 0, since each recipient counts its own.
    pub fn of_view(view: &ResolvedTable, sources: Vec<LogFile>) -> Result<Self> {
        let commit = LogFile::of_view(0, view_state(view, &sources)?);
        Ok(Self { sources, ..Self::of_table(view, commit, FileMode::Plain.into()) })
    }

    pub fn form(&self) -> FileForm {
        FileForm { mode: self.mode, replaces: self.replaces }
    }
}

impl WindowTarget {
    pub fn new(table: &ResolvedTable, window: &Window, form: FileForm) -> Self {
        Self {
            first: window.first.commit.clone(),
            last: window.last.commit.clone(),
            style: window.style,
            least: form.mode,
            shared_from: window.shared_from,
            replaces: form.replaces,
            limit: limit_for(table, form),
        }
    }

    pub fn form(&self) -> FileForm {
        FileForm { mode: self.least, replaces: self.replaces }
    }
}

/// A form without copies gets no limit, so that all recipients who see the same share its job.
fn limit_for(table: &ResolvedTable, form: FileForm) -> CopyLimit {
    if form.may_have_copies() { table.copy_limit() } else { CopyLimit::default() }
}
