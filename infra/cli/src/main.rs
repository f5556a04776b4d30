//! The `headgate` command. It works on DynamoDB directly, under the operator's IAM identity.

mod brief;
mod commands;
mod config;
mod deployment;
mod input;
mod output;
mod select;
mod sql;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{apply, audit, check, doctor, export, iceberg, preview, profile, share, usage, warm};
use crate::deployment::Target;

/// Share live Delta Lake tables on S3 with partners.
#[derive(Parser)]
#[command(name = "headgate", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  headgate share s3://lake/sales/orders --with acme
  headgate sql \"REVOKE SELECT ON SHARE partners FROM RECIPIENT acme\"
  headgate apply sharing.yaml --dry-run
  headgate audit --follow";

#[derive(Subcommand)]
enum Command {
    Share(share::Arguments),
    Sql(commands::sql::Arguments),
    Profile(profile::Arguments),
    Preview(preview::Arguments),
    Warm(warm::Arguments),
    Check(check::Arguments),
    Doctor(doctor::Arguments),
    #[command(subcommand, after_help = "Example:\n  headgate iceberg location acme partners.sales.orders")]
    Iceberg(iceberg::Arguments),
    Apply(apply::Arguments),
    Export(export::Export),
    Discover(export::Discover),
    Audit(audit::Arguments),
    Usage(usage::Arguments),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(headgate completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { target, command } = Arguments::parse();
    let outcome = match command {
        Command::Share(arguments) => share::run(&target, arguments).await,
        Command::Sql(arguments) => commands::sql::run(&target, arguments).await,
        Command::Profile(arguments) => profile::run(&target, arguments).await,
        Command::Preview(arguments) => preview::run(&target, arguments).await,
        Command::Warm(arguments) => warm::run(&target, arguments).await,
        Command::Check(arguments) => check::run(&target, arguments).await,
        Command::Doctor(arguments) => doctor::run(&target, arguments).await,
        Command::Iceberg(arguments) => iceberg::run(&target, arguments).await,
        Command::Apply(arguments) => apply::run(&target, arguments).await,
        Command::Export(arguments) => export::export(&target, arguments).await,
        Command::Discover(arguments) => export::discover(&target, arguments).await,
        Command::Audit(arguments) => audit::run(&target, arguments).await,
        Command::Usage(arguments) => usage::run(&target, arguments).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "headgate", &mut script);
            output::print(&String::from_utf8_lossy(&script))
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::tell(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
