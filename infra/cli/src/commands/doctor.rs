//! `headgate doctor` prints the result of each check of the deployment as soon as it is known.

use anyhow::{Result, bail};
use headgate_admin::doctor::{Check, CheckStatus, run_checks};
use headgate_admin::escape::{printable, printable_json};
use headgate_model::Name;
use serde_json::json;

use crate::connect::Connector;
use crate::output;
use crate::progress::Parallel;

/// Check the deployment as a partner would: each table and its copies, a download, credentials, streaming, gzip, the worker, the
/// clocks and the account's limits
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  headgate doctor\n  headgate doctor partners --json")]
pub struct Arguments {
    /// [default: every share]
    #[arg(value_name = "SHARE", value_parser = Name::new)]
    shares: Vec<Name>,
    /// Print a JSON object for each check, one to a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    parallel: Parallel,
}

pub async fn run(connector: &Connector, arguments: Arguments) -> Result<()> {
    let deployment = arguments.parallel.applied_to(connector.connect().await?);
    let counts = run_checks(&deployment, &arguments.shares, |check| print_check(check, arguments.json)).await?;
    match counts.failures {
        0 => Ok(()),
        failures => bail!("{failures} of {} checks failed", counts.checks),
    }
}

fn print_check(Check { name, status }: Check, as_json: bool) -> Result<()> {
    let (status, detail, fix) = match status {
        CheckStatus::Passed(seen) => ("ok", seen, None),
        CheckStatus::Warning(problem) => ("warning", problem.what, Some(problem.fix)),
        CheckStatus::Failed(problem) => ("failed", problem.what, Some(problem.fix)),
    };
    if as_json {
        return output::print(&printable_json(
            &json!({"check": name, "status": status, "detail": detail, "fix": fix}),
        )?);
    }
    output::print(&printable(&format!("{status:<8}{name}: {detail}")))?;
    fix.map_or(Ok(()), |fix| output::print(&printable(&format!("        Fix: {fix}"))))
}
