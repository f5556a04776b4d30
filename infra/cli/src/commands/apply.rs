//! `headgate apply` prints the plan for a configuration file and carries it out.

use std::fmt;
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use headgate_admin::apply::{ConfigurationFile, apply};
use headgate_admin::deployment::Deployment;
use headgate_admin::escape::{printable, printable_json};
use headgate_admin::execute::{ActivationLink, ChangeOutcome};
use headgate_admin::file_report::report_files;
use headgate_admin::plan::Plan;
use headgate_model::Name;
use headgate_model::records::SharedTable;
use headgate_sql::quoted;
use serde_json::{Value, json};

use crate::connect::Connector;
use crate::output::{print, print_rows};
use crate::progress::Parallel;
use crate::render::{discarded_row, joined, lines_for_added, plan_document, plan_lines, report_columns};
use crate::{finish, input};

/// Show what would make the catalog match a YAML file, and do it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  headgate apply sharing.yaml --dry-run
  headgate apply sharing.yaml --prune
  headgate apply sharing.yaml --check --json
  headgate apply server.yaml     # the reference server's file, unchanged")]
pub struct Arguments {
    /// As `export` and `discover` write it, or the reference server's; - is standard input
    file: PathBuf,
    /// Show the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Like --dry-run, but exit with 3 if the catalog differs from the file
    #[arg(long)]
    check: bool,
    /// Also remove what the file does not have
    #[arg(long)]
    prune: bool,
    /// Print the plan and its outcome as one JSON object, with the keys drift, changes, kept_removals, left_suspended,
    /// applied, new_recipients, added_tables and discarded
    #[arg(long)]
    json: bool,
    /// Print new recipients' activation links also where the output is no terminal
    #[arg(long)]
    show_links: bool,
    #[command(flatten)]
    parallel: Parallel,
}

/// `Drift` ends a `--check` that has found a difference, and has printed it.
#[derive(Debug)]
pub struct Drift;

impl Drift {
    pub const EXIT_STATUS: u8 = 3;
}

impl fmt::Display for Drift {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the catalog differs from the file")
    }
}

pub async fn run(connector: &Connector, arguments: Arguments) -> Result<()> {
    let file_name = || arguments.file.display().to_string();
    let file = ConfigurationFile::parse(input::read_text(&arguments.file)?).with_context(file_name)?;
    let deployment = arguments.parallel.applied_to(connector.connect().await?);
    let plan = file.plan(&deployment, arguments.prune).await.with_context(file_name)?;
    let run = Run {
        deployment: &deployment,
        plan: &plan,
        is_dry: arguments.dry_run || arguments.check,
        // Whoever has a link can take the profile, and many people can read the log of a CI job.
        shows_links: arguments.show_links || std::io::stdout().is_terminal(),
    };
    finish::after_changes(&deployment, if arguments.json { run.as_json().await } else { run.as_text().await }).await?;
    ensure!(!(arguments.check && plan.has_drift()), Drift);
    Ok(())
}

/// A `Run` shows a plan and, unless it is dry, carries it out.
struct Run<'a> {
    deployment: &'a Deployment,
    plan: &'a Plan,
    is_dry: bool,
    shows_links: bool,
}

impl Run<'_> {
    async fn as_text(&self) -> Result<()> {
        plan_lines(self.plan).iter().try_for_each(|line| print(&printable(line)))?;
        let has_changes = self.plan.changes().next().is_some();
        let conclude = |text| if has_changes { print(text) } else { Ok(()) };
        if self.is_dry {
            return conclude("This was a dry run: nothing was changed.");
        }
        let mut added = Vec::new();
        let on_change = |outcome| {
            added.extend_from_slice(added_by(&outcome));
            discarded_by(&outcome).map_or(Ok(()), |row| print_rows(&[row], false))?;
            let Some((recipient, link)) = activation_of(&outcome) else { return Ok(()) };
            print(&printable(&match self.shows_links {
                true => format!("Activation link for {recipient}: {}", link.url),
                false => format!("DESCRIBE RECIPIENT {} shows its activation link.", quoted(recipient)),
            }))
        };
        let applied = apply(self.deployment, self.plan, on_change).await;
        // The tables are judged at the end, since a later change may give one a filter or a mask.
        let reports = report_files(self.deployment, &added).await;
        let reported = lines_for_added(&reports).iter().try_for_each(|line| print(line));
        applied.and(reported).and_then(|()| conclude("Applied."))
    }

    /// Prints one object at the end, also after a change has failed.
    async fn as_json(&self) -> Result<()> {
        let (mut done, mut added, mut activations, mut discarded) = (0, Vec::new(), Vec::new(), Vec::new());
        let on_change = |outcome| {
            done += 1;
            discarded.extend(discarded_by(&outcome));
            added.extend_from_slice(added_by(&outcome));
            activations.extend(activation_of(&outcome).map(|(recipient, link)| {
                json!({"recipient": recipient, "activation_link": self.shows_links.then_some(&link.url)})
            }));
            Ok(())
        };
        let applied = if self.is_dry { Ok(()) } else { apply(self.deployment, self.plan, on_change).await };
        let reports = report_files(self.deployment, &added).await;
        let tables = Vec::from_iter(added.iter().zip(&reports).map(|(shared, report)| {
            joined(json!({"share": shared.share, "name": shared.name.to_string()}), report_columns(report))
        }));
        let outcome =
            json!({"applied": done, "new_recipients": activations, "added_tables": tables, "discarded": discarded});
        applied.and(print(&printable_json(&joined(plan_document(self.plan), outcome))?))
    }
}

fn added_by(outcome: &ChangeOutcome) -> &[SharedTable] {
    if let ChangeOutcome::AddedToShare(tables) = outcome { tables } else { &[] }
}

fn discarded_by(outcome: &ChangeOutcome) -> Option<Value> {
    if let ChangeOutcome::TableDropped(table) = outcome { discarded_row(table) } else { None }
}

fn activation_of(outcome: &ChangeOutcome) -> Option<(&Name, &ActivationLink)> {
    match outcome {
        ChangeOutcome::RecipientCreated { recipient, activation } => Some((recipient, activation.as_ref()?)),
        _ => None,
    }
}
