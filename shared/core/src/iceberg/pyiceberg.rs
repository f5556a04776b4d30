//! The guards for PyIceberg. Where it alone would misread a table, it gets copies, or else a refusal.
//!
//! PyIceberg is known by its `User-Agent`, in any version. It gets a folder of its own, with a copy of each of these
//! files:
//!
//! - The file lacks a partition column, which PyIceberg would take as null in a filter unless it is selected.
//! - The file asks for Arrow's view types, as after a `MERGE`, `DELETE` or `OPTIMIZE` by `deltalake`, on which it
//!   raises an error.
//! - The file has other names for the fields of a struct in a map's key or in a collection of collections, which it
//!   would read as null.
//! - The file holds a `long` column as `int`, with nulls or `int`'s least or greatest value, so that a filter with a
//!   value past `int` would keep other rows.
//!
//! It is refused while a snapshot has a file with a null list or map of structs, which it would read as empty, or a
//! footer that cannot tell such a null from an empty one, as DuckDB writes them. Copies have footers that can tell.
//!
//! PyIceberg filters an older snapshot by today's columns. So once a name has passed to another column, by a swap or a
//! drop and an add, it is not shown the snapshots from before.

use std::collections::BTreeMap;

use bytes::Bytes;
use headgate_api::RequestContext;
use headgate_iceberg::{Misread, Pitfall, Stored, Table};
use headgate_model::{ApiError, ErrorKind, Result};
use headgate_protocol::Client;
use serde::{Deserialize, Serialize};

/// The HTTP header that waives the refusal. It is for a program that takes only the catalog from PyIceberg, or for a
/// release without the fault.
const WAIVER: &str = "X-Headgate-Allow-Misreads";

/// The pitfalls that a table has for PyIceberg, each with the sequence number of the last snapshot that has it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pitfalls(BTreeMap<Pitfall, i64>);

impl Pitfalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the pitfalls of the table's newest snapshot, and forgets those of the snapshots that the table has dropped.
    pub fn update(&mut self, table: &Table, layouts: &[Stored], in_files: impl Iterator<Item = Pitfall>) {
        let Some((first, last)) = table.snapshots.first().zip(table.snapshots.last()) else { return };
        let in_names =
            table.schemas().flat_map(|schema| layouts.iter().flat_map(|file| Pitfall::in_names(file, schema)));
        self.0.extend(in_files.chain(in_names).map(|pitfall| (pitfall, last.stamp.sequence)));
        self.0.retain(|_, seen| *seen >= first.stamp.sequence);
    }

    /// Fails with the first pitfall that copies of the files do not have.
    pub fn prefer_copies(&self, table: &Table) -> std::result::Result<(), Misread> {
        self.explained(table)
            .find(|(pitfall, _)| pitfall.is_mended_by_copies())
            .map_or(Ok(()), |(_, reason)| Err(Misread(reason)))
    }

    /// Whether PyIceberg would read the table right from copies, and does not as it is.
    pub fn call_for_copies(&self, table: &Table) -> bool {
        self.prefer_copies(table).is_err() && self.explained(table).all(|(pitfall, _)| pitfall.is_mended_by_copies())
    }

    /// Returns the `metadata.json` without the snapshots that the client would misread, or refuses the table.
    pub fn safe_for(&self, request: &RequestContext, table: &Table, metadata: Bytes) -> Result<Bytes> {
        if !is_guarded(request) {
            return Ok(metadata);
        }
        self.refuse(table)?;
        let Some(shorter) = table.since_names_were_reused() else { return Ok(metadata) };
        let mut metadata = serde_json::from_slice(&metadata).map_err(ApiError::internal)?;
        shorter.put_snapshots(&mut metadata);
        Ok(metadata.to_string().into())
    }

    fn refuse(&self, table: &Table) -> Result<()> {
        let worst = self.explained(table).min_by_key(|(pitfall, _)| pitfall.is_mended_by_copies());
        let Some((_, reason)) = worst else { return Ok(()) };
        let message = format!("PyIceberg would give wrong rows: {reason}. DuckDB reads it right.");
        Err(with_waiver(ApiError::new(ErrorKind::Unsupported, message)))
    }

    fn explained(&self, table: &Table) -> impl Iterator<Item = (Pitfall, String)> {
        self.0
            .keys()
            .filter_map(|pitfall| Some((*pitfall, table.schemas().rev().find_map(|schema| pitfall.reason(schema))?)))
    }
}

/// Whether the request is from PyIceberg, of whichever version, and does not waive the guards.
pub fn is_guarded(request: &RequestContext) -> bool {
    let is_waived = request.header(WAIVER).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    request.client() == Client::PyIceberg && !is_waived
}

/// Adds to a refusal of PyIceberg how a program can waive it.
pub fn with_waiver(mut error: ApiError) -> ApiError {
    if error.kind == ErrorKind::Unsupported {
        error.message += &format!(" To load it all the same, set the catalog's property header.{WAIVER} to true.");
    }
    error
}
