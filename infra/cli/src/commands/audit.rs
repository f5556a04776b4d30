//! `headgate audit` prints the latest audit records, and can follow new ones.

use std::time::Duration;

use anyhow::Result;
use chrono::TimeDelta;
use headgate_admin::audit::{AuditFollower, latest_records};
use headgate_admin::escape::{printable, printable_json};
use headgate_sql::parse_duration;
use serde_json::Value;

use crate::connect::Connector;
use crate::output;
use crate::output::cell;

const POLL_EVERY: Duration = Duration::from_secs(2);

/// Show the latest audit records
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  headgate audit --follow\n  headgate audit -n 200 --since '30 days' --json")]
pub struct Arguments {
    /// Go on to print new records as they come
    #[arg(short, long)]
    follow: bool,
    /// How many records to start with
    #[arg(short = 'n', long, default_value_t = 20)]
    lines: usize,
    /// How far back to look
    #[arg(long, default_value = "7 days", value_parser = parse_duration)]
    since: TimeDelta,
    /// Print each record as a JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(connector: &Connector, arguments: Arguments) -> Result<()> {
    let deployment = connector.connect().await?;
    let follower = if arguments.follow { Some(AuditFollower::start(&deployment).await?) } else { None };
    let mut records = latest_records(&deployment, arguments.since, Some(arguments.lines)).await?;
    let Some(mut follower) = follower else {
        if records.is_empty() {
            output::tell("There are no audit records in that time.");
        }
        return print_records(&records, arguments.json).map(drop);
    };
    follower.skip(&records);
    while print_records(&records, arguments.json)? {
        tokio::time::sleep(POLL_EVERY).await;
        records = follower.poll().await?;
    }
    Ok(())
}

/// Prints the records with the oldest first, and returns whether anyone is still reading.
fn print_records(newest_first: &[Value], as_json: bool) -> Result<bool> {
    for record in newest_first.iter().rev() {
        if !output::try_print(&if as_json { printable_json(record)? } else { line(record) })? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn line(record: &Value) -> String {
    let parameters = &record["request_params"];
    let response = &record["response"];
    let named = ["share", "schema", "table"].map(|part| cell(&parameters[part]));
    let table = named.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
    let subject = match &parameters["statement"] {
        Value::Null if record["service_name"] == "headgateCatalog" => {
            format!("{} {table}", cell(&parameters["recipient_name"])).trim().to_owned()
        }
        Value::Null => table,
        statement => cell(statement),
    };
    let labelled =
        |label: &str, value: &Value| if value.is_null() { String::new() } else { format!("{label} {}", cell(value)) };
    let parts = [
        format!("{:.19}Z {:<7}", cell(&record["event_time"]), cell(&response["result"])),
        cell(&record["user_identity"]["email"]),
        cell(&record["action_name"]),
        subject,
        labelled("version", &record["table_version"]),
        labelled("files", &record["files_offered"]),
        labelled("from", &record["source_ip_address"]),
        cell(&response["error_message"]),
    ];
    printable(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  "))
}
