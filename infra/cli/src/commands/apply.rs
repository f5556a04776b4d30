//! `headgate apply` prints the plan for a configuration file and carries it out.

use std::path::PathBuf;

use anyhow::{Context, Result};
use headgate_admin::apply::{ConfigurationFile, apply};
use headgate_admin::escape::printable;
use headgate_admin::execute::ChangeOutcome;
use headgate_admin::file_report::report_files;
use headgate_admin::plan::Plan;

use crate::connect::Connector;
use crate::output::print;
use crate::render::lines_for_added;
use crate::{exports, input};

/// Show what would make the catalog match a YAML file, and do it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  headgate apply sharing.yaml --dry-run
  headgate apply sharing.yaml --prune
  headgate apply server.yaml     # the reference server's file, unchanged")]
pub struct Arguments {
    /// As `export` and `discover` write it, or the reference server's; - is standard input
    file: PathBuf,
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also remove what the file does not have
    #[arg(long)]
    prune: bool,
}

pub async fn run(connector: &Connector, arguments: Arguments) -> Result<()> {
    let file_name = || arguments.file.display().to_string();
    let file = ConfigurationFile::parse(input::read_text(&arguments.file)?).with_context(file_name)?;
    let deployment = connector.connect().await?;
    let plan = file.plan(&deployment, arguments.prune).await.with_context(file_name)?;
    describe(&plan).iter().try_for_each(|line| print(&printable(line)))?;
    let has_changes = plan.changes().next().is_some();
    let conclude = |text| if has_changes { print(text) } else { Ok(()) };
    if arguments.dry_run {
        return conclude("This was a dry run: nothing was changed.");
    }
    let mut added = Vec::new();
    let on_change = |outcome| {
        if let ChangeOutcome::AddedToShare(tables) = &outcome {
            added.extend(tables.iter().cloned());
        }
        print_activation_link(outcome)
    };
    let applied = apply(&deployment, &plan, on_change).await;
    // The tables are judged at the end, since a later change may give one a filter or a mask.
    let reported = lines_for_added(&report_files(&deployment, &added).await).iter().try_for_each(|line| print(line));
    exports::finish(&deployment, applied.and(reported).and_then(|()| conclude("Applied.")))
}

/// Returns a line for each change, and one that sums them up.
fn describe(plan: &Plan) -> Vec<String> {
    let Plan { removals, steps, skipped_removals } = plan;
    let mut lines: Vec<_> = removals.iter().map(|change| format!("- {change}")).collect();
    lines.extend(steps.iter().map(|step| match step.widens_access {
        true => format!("! {}   [widens access]", step.change),
        false => format!("+ {}", step.change),
    }));
    lines.extend(skipped_removals.iter().map(|step| match step.widens_access {
        true => format!("  {}   [only with --prune]   [would widen access]", step.change),
        false => format!("  {}   [only with --prune]", step.change),
    }));
    let count = plan.changes().count();
    let widening = steps.iter().filter(|step| step.widens_access).count();
    lines.push(match count {
        0 => "Nothing to change.".to_owned(),
        _ => format!("Changes: {count}. Widening access: {widening}. Removing: {}.", removals.len()),
    });
    lines
}

fn print_activation_link(outcome: ChangeOutcome) -> Result<()> {
    match outcome {
        ChangeOutcome::RecipientCreated { recipient, activation: Some(link) }
        | ChangeOutcome::TokenRotated { recipient, activation: Some(link) } => {
            print(&printable(&format!("Activation link for {recipient}: {}", link.url)))
        }
        _ => Ok(()),
    }
}
