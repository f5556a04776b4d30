use anyhow::{Context, Result};
use headgate_catalog::TableName;
use headgate_core::iceberg::{Readability, Verdict};
use serde_json::json;

use crate::config::Written;
use crate::deployment::Target;
use crate::output;

/// Say which kinds of client can read a table, and why not
#[derive(clap::Args)]
#[command(after_help = "It reads the footer of every data file.\n\nExample:\n  headgate check lake.sales.orders")]
pub struct Arguments {
    #[arg(value_name = "CATALOG.SCHEMA.TABLE", value_parser = Written::<TableName>::parse)]
    table: TableName,

    /// Print a JSON array of rows
    #[arg(long)]
    json: bool,
}

pub async fn run(target: &Target, Arguments { table, json }: Arguments) -> Result<()> {
    let deployment = target.connect().await?;
    let registered = deployment.catalog.require_table(&table).await?;
    let found =
        deployment.inspector.readability(&registered).await.with_context(|| format!("no client can read {table}"))?;
    let row = |Readability { client, verdict }| {
        let (reads, reason) = match verdict {
            Verdict::AsItIs => ("yes", None),
            Verdict::WithCare(reason) => ("with care", Some(reason)),
            Verdict::WithCopies(reason) => ("with compatible copies", Some(reason)),
            Verdict::Never(reason) => ("no", Some(reason)),
        };
        json!({"client": client, "reads": reads, "reason": reason})
    };
    output::print_rows(&found.into_iter().map(row).collect(), json)
}
