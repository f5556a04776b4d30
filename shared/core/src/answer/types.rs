//! The answer to one page of a query.

use headgate_protocol::capabilities::Format;
use headgate_table::{LogFile, Totals};

use super::files::Files;
use crate::actions::MetadataAction;
use crate::paging::Cursor;

/// The actions that answer one page of a query. Its files are settled, but not yet signed.
pub struct Answer {
    pub outline: Outline,
    /// The protocol and the metadata with which the response begins.
    pub opening: [MetadataAction; 2],
    pub files: Files,
}

/// The facts about an answer that are known before its first byte.
pub struct Outline {
    /// The value of `Delta-Table-Version`.
    pub version: u64,
    /// The log file of the last version that the query covers.
    pub commit: LogFile,
    pub format: Format,
    pub totals: Totals,
    /// Where the next page begins, if there is one.
    pub next: Option<Cursor>,
}

/// What `/metadata` tells a client.
pub struct TableMetadata {
    pub version: u64,
    pub format: Format,
    pub actions: [MetadataAction; 2],
}
