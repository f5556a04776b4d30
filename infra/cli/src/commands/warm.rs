//! `headgate warm` has the worker prepare tables, and prints how each one ended.

use anyhow::{Result, bail};
use futures::StreamExt;
use headgate_admin::access::parse_shared_table;
use headgate_admin::warm::{prepare_all, tables_to_prepare};
use headgate_catalog::ResourcePath;
use headgate_model::Name;

use crate::connect::Connector;
use crate::output;
use crate::progress::{clear_bar, label, show_files};

/// Have the worker prepare copies, views and Iceberg metadata now, so that no request waits for them
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  headgate warm\n  headgate warm acme partners.sales.customers")]
pub struct Arguments {
    /// [default: every recipient]
    #[arg(value_parser = Name::new)]
    recipient: Option<Name>,
    /// [default: every view, every table that has a restriction, a policy, compatible copies or Iceberg, and every table
    /// with deletion vectors or dropped columns that is shared without its whole history]
    #[arg(value_name = "SHARE.SCHEMA.TABLE", value_parser = parse_shared_table)]
    table: Option<ResourcePath>,
}

pub async fn run(connector: &Connector, arguments: Arguments) -> Result<()> {
    let deployment = connector.connect().await?;
    let tables = tables_to_prepare(&deployment, arguments.recipient.as_ref(), arguments.table.as_ref()).await?;
    let mut failures = 0;
    let mut outcomes = std::pin::pin!(prepare_all(&deployment, &tables, &show_files));
    while let Some((access, prepared)) = outcomes.next().await {
        clear_bar();
        match prepared {
            Ok(files) => output::print(&format!("{}: ready, {files} files prepared", label(access)))?,
            Err(error) => {
                failures += 1;
                output::tell(&format!("{}: {error}", label(access)));
            }
        }
    }
    if failures > 0 {
        bail!("{failures} of {} could not be prepared", tables.len());
    }
    if tables.is_empty() { output::print("Nothing that is granted needs preparing.") } else { Ok(()) }
}
