//! `headgate preview` prints the rows that a recipient would read.

use anyhow::Result;
use headgate_admin::access::parse_shared_table;
use headgate_admin::escape::printable;
use headgate_admin::preview::{TablePreview, preview};
use headgate_catalog::ResourcePath;
use headgate_model::Name;

use crate::connect::Connector;
use crate::output;
use crate::render::report_lines;

/// Show the rows that a recipient would read, under its restrictions, filters and masks
#[derive(clap::Args)]
#[command(
    after_help = "Standard error says which files each kind of client would get.\n\nExample:\n  headgate preview acme partners.sales.customers"
)]
pub struct Arguments {
    #[arg(value_parser = Name::new)]
    recipient: Name,
    #[arg(value_name = "SHARE.SCHEMA.TABLE", value_parser = parse_shared_table)]
    table: ResourcePath,
    /// How many rows to show
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
    /// Print a JSON array of rows
    #[arg(long)]
    json: bool,
}

pub async fn run(connector: &Connector, Arguments { recipient, table, limit, json }: Arguments) -> Result<()> {
    let deployment = connector.connect().await?;
    let TablePreview { columns, rows, files } = preview(&deployment, &recipient, &table, limit).await?;
    output::print_rows(&rows, json)?;
    if rows.is_empty() && !json {
        output::print(&printable(&format!("The columns are {}.", columns.join(", "))))?;
    }
    output::tell(&report_lines(&files).join("\n"));
    Ok(())
}
