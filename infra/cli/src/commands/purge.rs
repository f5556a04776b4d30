//! `headgate purge` deletes everything that was derived from a table, and prints how much that was.

use anyhow::Result;
use headgate_admin::config::TextForm;
use headgate_admin::purge::{Purged, purge_table};
use headgate_model::TableName;
use serde_json::json;

use crate::connect::Connector;
use crate::output;

const HELP: &str =
    "The table itself is not touched, and may have been dropped from the catalog. Whatever is still shared is made \
again when it is next needed. A partner's read that is under way may fail.

Purge a table before you drop it. Afterwards its cache is found only through its copies, and else expires within 7 days.

Example:
  headgate purge lake.sales.customers";

/// Delete a table's copies, view results, Iceberg files and cached file lists now
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    #[arg(value_name = "CATALOG.SCHEMA.TABLE", value_parser = TableName::from_text)]
    table: TableName,

    /// Print a JSON array with one row
    #[arg(long)]
    json: bool,
}

pub async fn run(connector: &Connector, Arguments { table, json }: Arguments) -> Result<()> {
    let deployment = connector.connect().await?;
    let Purged { copies, iceberg_files, listings, cached } = purge_table(&deployment, &table).await?;
    let row = json!({
        "table": table.to_string(),
        "result": "purged",
        "copies": copies,
        "iceberg_files": iceberg_files,
        "listings": listings,
        "cache_entries": cached,
    });
    output::print_rows(&[row], json)
}
