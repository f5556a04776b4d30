//! The metadata of a large table that is not in the cache yet. The gateway would not wait for the cache to be built, so
//! the request only counts the files, and leaves the cache to the worker.
//!
//! That is done only where nothing in the files' statistics or footers could change the schema, the protocol or the
//! format that the client is told. The counts include files without rows, and are those of the table's own files.

use std::sync::Arc;

use headgate_model::Result;
use headgate_protocol::Client;
use headgate_protocol::capabilities::Format;
use headgate_table::choice::{FileChoice, PythonReading, PythonReadings, Reader, TableFacts, choose_files};
use headgate_table::policy::PolicyPlan;
use headgate_table::{Defects, FileForm, FileMode, LogFindings, TableConfiguration, TableFeatures, Totals};

use super::types::TableMetadata;
use crate::actions::MetadataAction;
use crate::choose::SharingClient;
use crate::prepared::{Target, WorkRequest};
use crate::resolve::{Content, ResolvedTable};
use crate::state::AppState;

/// The metadata of the latest version. It is `None` if the table is small or cached, or if it takes the cache to tell.
pub async fn first_metadata(
    state: &AppState,
    table: &ResolvedTable,
    client: SharingClient<'_>,
) -> Result<Option<TableMetadata>> {
    let Content::Whole(whole) = table.content() else { return Ok(None) };
    let source = &whole.table().source;
    // For any other client that takes both formats, the files' footers choose between them.
    let has_settled_format = client.client == Client::Spark || client.capabilities.formats.len() == 1;
    // The files of a delayed or held version may have been vacuumed, which only the cache tells.
    if !has_settled_format || source.is_behind() || !state.snapshots.lacks_large_table(source).await {
        return Ok(None);
    }
    let commit = state.snapshots.latest_version(source).await?;
    // A build tries again if the log is cleaned up under it, and names the cause if it fails for good.
    let Ok((config, totals)) = source.log.count_files(commit.version).await else { return Ok(None) };
    let mut facts = TableFacts::from_log(&Arc::new(config), totals, LogFindings::default());
    let at_best = shown(table, &facts, client);
    facts.suspected = facts.suspected.with(Defects { dropped_columns: true, spark_times: true, ..Defects::default() });
    let readings = [PythonReading::RightFromCopies; 2];
    facts.python = PythonReadings { alone: readings, beside_copies: readings };
    let (Ok((best, usual)), Ok((config, format))) = (at_best, shown(table, &facts, client)) else { return Ok(None) };
    let is_same_log = source.log.commits_after(&commit, Some(commit.version)).await?.is_some();
    if !(is_same_log && usual == format && reads_alike(&best, &config)) {
        return Ok(None);
    }
    if state.jobs.submit(&WorkRequest::prepare(table, Target::Cache(commit.clone()))?.job).await.is_err() {
        return Ok(None);
    }
    // The worst case shows the fewest properties.
    let actions = [
        MetadataAction::Protocol { config: Arc::clone(&config), version: None },
        MetadataAction::Metadata { config, totals, version: None },
    ];
    Ok(Some(TableMetadata { version: commit.version, format, actions }))
}

/// The configuration and the format that the client gets of a table with these facts.
fn shown(
    table: &ResolvedTable,
    facts: &TableFacts,
    SharingClient { client, capabilities }: SharingClient<'_>,
) -> Result<(Arc<TableConfiguration>, Format)> {
    let terms = table.terms()?;
    let form = match choose_files(facts, terms, Reader::DeltaSharing { client, capabilities })? {
        FileChoice::Own => FileForm::from(FileMode::Selected),
        FileChoice::Prepared(form) => form,
    };
    let config = PolicyPlan::new(terms.policy, &facts.config, form)?.shown;
    let keeps_vectors = form.mode == FileMode::Selected && !form.replaces.vectors;
    let totals = if keeps_vectors { facts.totals } else { Totals::default() };
    TableFeatures::of(&config, &totals).choose_format(capabilities).map(|format| (config, format))
}

/// Whether a client that was told of one configuration accepts a response with the other. Spark compares the schemas as
/// text.
fn reads_alike(one: &TableConfiguration, other: &TableConfiguration) -> bool {
    one.protocol == other.protocol
        && one.metadata.schema_string == other.metadata.schema_string
        && one.metadata.partition_columns == other.metadata.partition_columns
}
