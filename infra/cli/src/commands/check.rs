//! `headgate check` prints which kinds of client can read a table.

use anyhow::Result;
use headgate_admin::compatibility::check_compatibility;
use headgate_admin::config::TextForm;
use headgate_admin::inspect::{Readability, Verdict};
use headgate_model::TableName;
use serde_json::json;

use crate::connect::Connector;
use crate::output;

/// Say which kinds of client can read a table, and why not
#[derive(clap::Args)]
#[command(after_help = "It reads the footer of every data file.\n\nExample:\n  headgate check lake.sales.orders")]
pub struct Arguments {
    #[arg(value_name = "CATALOG.SCHEMA.TABLE", value_parser = TableName::from_text)]
    table: TableName,

    /// Print a JSON array of rows
    #[arg(long)]
    json: bool,
}

pub async fn run(connector: &Connector, Arguments { table, json }: Arguments) -> Result<()> {
    let deployment = connector.connect().await?;
    let found = check_compatibility(&deployment, &table).await?;
    let row = |Readability { client, verdict }| {
        let (reads, reason) = match verdict {
            Verdict::AsItIs => ("yes", None),
            Verdict::WithCare(reason) => ("with care", Some(reason)),
            Verdict::WithCopies(reason) => ("with compatible copies", Some(reason)),
            Verdict::Never(reason) => ("no", Some(reason)),
        };
        json!({"client": client, "reads": reads, "reason": reason})
    };
    output::print_rows(&Vec::from_iter(found.into_iter().map(row)), json)
}
