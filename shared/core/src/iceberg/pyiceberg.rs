//! Refusing to PyIceberg, and to no other client, a table that only PyIceberg would misread.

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

    /// Fails if copies would avoid one of the pitfalls. It is for a table that may be served from copies instead.
    pub fn prefer_copies(&self, table: &Table) -> std::result::Result<(), Misread> {
        self.explained(table)
            .find(|(pitfall, _)| pitfall.is_mended_by_copies())
            .map_or(Ok(()), |(_, reason)| Err(Misread(reason)))
    }

    /// Returns the `metadata.json` without the snapshots that the client would misread, or refuses the table.
    pub fn safe_for(&self, request: &RequestContext, table: &Table, metadata: Bytes) -> Result<Bytes> {
        let is_pyiceberg = request.client() == Client::PyIceberg;
        if !is_pyiceberg || request.header(WAIVER).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            return Ok(metadata);
        }
        self.refuse(table)?;
        let Some(shorter) = table.since_names_were_reused() else { return Ok(metadata) };
        let mut metadata = serde_json::from_slice(&metadata).map_err(ApiError::internal)?;
        shorter.put_snapshots(&mut metadata);
        Ok(metadata.to_string().into())
    }

    fn refuse(&self, table: &Table) -> Result<()> {
        let Some((pitfall, reason)) = self.explained(table).next() else { return Ok(()) };
        let remedy = match pitfall.is_mended_by_copies() {
            true => "The provider can add the table WITH COMPATIBLE COPIES.",
            false => "DuckDB reads it right.",
        };
        let message = format!(
            "PyIceberg would give wrong rows: {reason}. {remedy} To load it all the same, set the catalog's property header.{WAIVER} to true."
        );
        Err(ApiError::new(ErrorKind::Unsupported, message))
    }

    fn explained(&self, table: &Table) -> impl Iterator<Item = (Pitfall, String)> {
        self.0
            .keys()
            .filter_map(|pitfall| Some((*pitfall, table.schemas().rev().find_map(|schema| pitfall.reason(schema))?)))
    }
}
