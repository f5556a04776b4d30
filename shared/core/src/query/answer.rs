//! A query whose versions are settled, and the sequence of actions that answers it.

use std::sync::Arc;

use headgate_api::Result;
use headgate_protocol::capabilities::{Capabilities, Format};
use headgate_protocol::request::Hints;
use serde::{Deserialize, Serialize};

use super::files::Files;
use super::tokens::Hold;
use super::{select, window};
use crate::cache::Snapshot;
use crate::clients::Client;
use crate::digest::Digest;
use crate::log::{LogFile, Operation};
use crate::offer::Offer;
use crate::sign::outside_roots;
use crate::table::{DataFile, Header, Totals};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub span: Span,
    pub hold: Option<Hold>,
    pub hints: Hints,
    pub capabilities: Capabilities,
    /// Those of the first page, which chose between the table's own files and copies.
    #[serde(default)]
    pub first_capabilities: Option<Capabilities>,
    #[serde(default)]
    pub client: Client,
    pub file_ids: Option<Format>,
    pub wants_refresh_token: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Span {
    Latest,
    /// The version that was the latest when an earlier request asked for that.
    Held(u64),
    TimeTravel(u64),
    Window {
        start: u64,
        end: u64,
        style: WindowStyle,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WindowStyle {
    pub change_feed: bool,
    pub historical_metadata: bool,
    pub historical_protocol: bool,
}

impl Span {
    pub fn first_version(self) -> Option<u64> {
        match self {
            Self::Latest => None,
            Self::Held(version) | Self::TimeTravel(version) | Self::Window { start: version, .. } => Some(version),
        }
    }
}

/// Where a page begins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cursor {
    /// A position in the list that has this fingerprint.
    AtFile {
        number: u32,
        fingerprint: u64,
        rows_wanted: Option<u64>,
    },
    InCommit {
        version: u64,
        skip: usize,
    },
}

#[derive(Debug, Default)]
pub struct Page {
    pub max_files: Option<usize>,
    pub cursor: Option<Cursor>,
}

impl Page {
    /// The version at which a page of a window starts, and how many of its files to skip.
    pub fn start_in_commits(&self, first: u64) -> (u64, usize) {
        match self.cursor {
            Some(Cursor::InCommit { version, skip }) => (version, skip),
            _ => (first, 0),
        }
    }
}

pub struct Answer {
    pub outline: Outline,
    pub head: [Notice; 2],
    pub files: Files,
}

/// What is known of an answer before its first byte.
pub struct Outline {
    /// For `Delta-Table-Version`.
    pub version: u64,
    /// The log file of the last version that the query covers.
    pub anchor: LogFile,
    pub format: Format,
    pub totals: Totals,
    pub next: Option<Cursor>,
}

/// A protocol or metadata line.
#[derive(Clone)]
pub enum Notice {
    Protocol { header: Arc<Header>, version: Option<u64> },
    Metadata { header: Arc<Header>, totals: Totals, version: Option<u64> },
}

impl Notice {
    /// `version` is that of a time travel. The latest snapshot is counted as it is listed, without its empty files.
    pub fn head(snapshot: &Snapshot, version: Option<u64>) -> [Self; 2] {
        let header = || Arc::clone(&snapshot.header);
        let totals = snapshot.listed_totals(version.is_some());
        [Self::Protocol { header: header(), version: None }, Self::Metadata { header: header(), totals, version }]
    }

    pub fn metadata(snapshot: &Snapshot, version: Option<u64>) -> Self {
        Self::Metadata { header: Arc::clone(&snapshot.header), totals: snapshot.totals, version }
    }
}

/// Files of one version, after the notices that this version brings.
#[derive(Clone)]
pub struct Batch {
    pub header: Arc<Header>,
    pub stamp: Option<Stamp>,
    pub notices: Vec<Notice>,
    /// A file of a snapshot has no operation.
    pub files: Vec<(Option<Operation>, DataFile)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    pub version: u64,
    pub time: i64,
}

impl Query {
    pub async fn answer(&self, offer: &Arc<Offer>, page: Page) -> Result<Answer> {
        let answer = match self.span {
            Span::Window { start, end, style } => window::answer(offer, self, start..=end, style, page).await?,
            _ => select::answer(offer, self, page).await?,
        };
        if answer.outline.totals.files_outside > 0 {
            return Err(outside_roots());
        }
        Ok(answer)
    }

    pub fn reader(&self) -> &Capabilities {
        self.first_capabilities.as_ref().unwrap_or(&self.capabilities)
    }

    pub fn held_mark(&self) -> Option<Digest> {
        self.hold.as_ref().map(|hold| hold.mark)
    }
}
