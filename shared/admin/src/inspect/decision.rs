//! The kinds of client, and what the server decides for each of them.

use headgate_model::{ApiError, ErrorKind, Result};
use headgate_table::DataFile;
use headgate_table::choice::CopyLimit;

/// A kind of client that stands for all those which get the same files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientKind {
    /// A client that offers only parquet format.
    Parquet,
    PowerBi,
    Python,
    /// A recent Spark connector, which reads every table feature.
    Spark,
    /// Any Iceberg engine but PyIceberg.
    Iceberg,
    PyIceberg,
}

/// The decision for one kind of client, at the table's latest version.
#[derive(Clone)]
pub struct ClientDecision {
    pub client: ClientKind,
    pub decision: Decision,
    pub caveat: Option<Caveat>,
}

/// The files that the server gives a client.
#[derive(Clone, PartialEq)]
pub enum Decision {
    /// No file is copied.
    OwnFiles,
    /// Some or all files are replaced by copies.
    Copies(Copies),
    /// The client is refused with this message, only because these copies would pass the limit.
    OverLimit(Copies, String),
    /// The client is refused with this message, whatever the limit.
    Refused(String),
}

/// The source files that are copied for a client.
#[derive(Clone, Default, PartialEq)]
pub struct Copies {
    pub files: u64,
    pub bytes: u64,
    /// A clause that says why they are copied.
    pub reason: String,
    /// Why fewer may be copied, if the counts are an upper bound.
    pub bound: Option<Bound>,
    /// Whether the upper bound is past the limit, so that the client may be refused.
    pub may_pass_limit: bool,
}

/// The reason that the counts of copies are only an upper bound.
#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    /// Which files are copied depends on the recipient, or on the rows in them.
    Policy,
    /// There are too many footers for a quick report.
    UnreadFooters,
}

/// A fault of the client's own, which it has on the files that the server gives it. The text is for the operator.
#[derive(Clone, PartialEq)]
pub enum Caveat {
    /// The fault can be avoided, or only some clients of this kind have it.
    ReadsWithCare(String),
    DoesNotRead(String),
}

impl ClientKind {
    /// The kinds that can ask for a table, by whether it is shared `WITH ICEBERG`.
    pub fn all(with_iceberg: bool) -> Vec<Self> {
        let all = [Self::Parquet, Self::PowerBi, Self::Python, Self::Spark, Self::Iceberg, Self::PyIceberg];
        all.into_iter().filter(|client| with_iceberg || !client.reads_iceberg()).collect()
    }

    pub fn reads_iceberg(self) -> bool {
        matches!(self, Self::Iceberg | Self::PyIceberg)
    }
}

impl Decision {
    /// Holds copies to the limit, as the worker does. `reason` is the worker's own, which its refusal quotes.
    pub(super) fn within(limit: CopyLimit, copies: Copies, reason: &str) -> Self {
        match limit.check(copies.bytes, reason) {
            _ if copies.files == 0 => Self::OwnFiles,
            Ok(()) => Self::Copies(copies),
            Err(_) if copies.bound.is_some() => Self::Copies(Copies { may_pass_limit: true, ..copies }),
            Err(refusal) => Self::OverLimit(copies, refusal.message),
        }
    }

    /// Takes the error of one of the server's steps for a refusal, if it concerns the client and not the table.
    pub(super) fn refusal_from(error: ApiError) -> Result<Self> {
        if error.kind == ErrorKind::Unsupported { Ok(Self::Refused(error.message)) } else { Err(error) }
    }

    /// The copies that are made, or that would be made without the limit.
    pub fn copies(&self) -> Option<&Copies> {
        match self {
            Self::Copies(copies) | Self::OverLimit(copies, _) => Some(copies),
            Self::OwnFiles | Self::Refused(_) => None,
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        match self {
            Self::OverLimit(_, message) | Self::Refused(message) => Some(message),
            Self::OwnFiles | Self::Copies(_) => None,
        }
    }
}

impl Copies {
    pub(super) fn of<'a>(files: impl IntoIterator<Item = &'a DataFile>, reason: &str, bound: Option<Bound>) -> Self {
        let mut copies = Self { reason: reason.to_owned(), bound, ..Self::default() };
        files.into_iter().for_each(|file| copies.add(file));
        copies
    }

    pub(super) fn add(&mut self, file: &DataFile) {
        self.files += 1;
        self.bytes = self.bytes.saturating_add(file.size);
    }
}
