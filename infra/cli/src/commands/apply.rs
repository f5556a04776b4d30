use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use headgate_catalog::{SharingOptions, TableName};
use headgate_statements::{Change, Limits, Object, Rule};
use serde_json::Value;

use crate::config::{Configuration, Document, Plan, Step, reference};
use crate::deployment::{Deployment, Target};
use crate::output::{print, printable};
use crate::sql::{Declarations, check_start_version, execute_planned, for_operator, inspect_table, set_rule};
use crate::{brief, input};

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

pub async fn run(target: &Target, arguments: Arguments) -> Result<()> {
    let mut text = input::read_text(&arguments.file)?;
    // A block's last comment is told from a folded one by its line break, which an editor may leave out.
    if !text.ends_with('\n') {
        text.push('\n');
    }
    let in_file = |error| brief::error(&error).context(arguments.file.display().to_string());
    let document = Document::check(&text).map_err(in_file)?;
    let deployment = target.connect().await?;
    let plan = plan(&deployment, &text, &document, arguments.prune).await.map_err(in_file)?;
    let Plan { removals, steps } = plan;
    let (removals, kept) = if arguments.prune { (removals, Vec::new()) } else { (Vec::new(), removals) };

    let mut lines: Vec<_> = removals.iter().map(|change| format!("- {change}")).collect();
    lines.extend(steps.iter().map(|step| match step.widens_access {
        true => format!("! {}   [widens access]", step.change),
        false => format!("+ {}", step.change),
    }));
    lines.extend(kept.iter().map(|change| format!("  {change}   [only with --prune]")));
    let (count, widening) = (removals.len() + steps.len(), steps.iter().filter(|step| step.widens_access).count());
    lines.push(match count {
        0 => "Nothing to change.".to_owned(),
        _ => format!("Changes: {count}. Widening access: {widening}. Removing: {}.", removals.len()),
    });
    lines.iter().try_for_each(|line| print(&printable(line)))?;
    if count == 0 || arguments.dry_run {
        return if count == 0 { Ok(()) } else { print("This was a dry run: nothing was changed.") };
    }

    for (done, change) in removals.into_iter().chain(steps.into_iter().map(|step| step.change)).enumerate() {
        let stopped = format!(
            "stopped after {done} of {count} changes; apply the file again to go on. This one failed: {}",
            outline(&change)
        );
        for row in execute_planned(&deployment, &change).await.map_err(|error| brief::error(&error).context(stopped))? {
            if let (Value::String(recipient), Value::String(link)) = (&row["recipient"], &row["activation_link"]) {
                print(&printable(&format!("Activation link for {recipient}: {link}")))?;
            }
        }
    }
    print("Applied.")
}

/// The start of a change's statement, which names its object.
fn outline(change: &Change) -> String {
    const LONGEST: usize = 110;
    let statement = change.to_string().replace('\n', " ");
    statement.char_indices().nth(LONGEST).map_or(statement.clone(), |(end, _)| format!("{}...", &statement[..end]))
}

async fn plan(deployment: &Deployment, text: &str, document: &Document, prune: bool) -> Result<Plan> {
    let is_server_file = reference::is_server_file(text)?;
    let current = Configuration::current(&deployment.catalog).await?;
    let (wanted, imports) = match is_server_file {
        true => reference::read(deployment, text, &current).await?,
        false => (serde_norway::from_str::<Option<_>>(text)?.unwrap_or_default(), Vec::new()),
    };
    if wanted.tables.is_none()
        && wanted.shares.is_none()
        && wanted.recipients.is_none()
        && wanted.functions.is_none()
        && wanted.views.is_none()
    {
        bail!("it has none of the sections tables, shares and recipients, nor functions or views");
    }
    wanted.sql_texts().try_for_each(|sql| document.check_comments_in(sql))?;
    let mut plan = Plan::new(&current, &wanted, prune)?;
    if !imports.is_empty() {
        // Importing a token creates its recipient.
        plan.steps.retain(|step| !matches!(step.change, Change::CreateRecipient { .. }));
        plan.steps.splice(..0, imports);
    }
    check_tables(deployment, &mut plan.steps).await?;
    check_callers(deployment, &plan, prune).await?;
    Ok(plan)
}

/// A new or replaced function must have no slip in the rules that call it and that the plan leaves as they are.
async fn check_callers(deployment: &Deployment, plan: &Plan, prune: bool) -> Result<()> {
    let changes = || plan.steps.iter().map(|step| &step.change).chain(plan.removals.iter().filter(|_| prune));
    let stays = |caller: &TableName, own: &Rule| {
        !changes().any(|change| match change {
            Change::SetRule { table, rule } => table == caller && rule.place() == own.place(),
            Change::DropRule { table, masks } => table == caller && *masks == own.masks,
            Change::Drop(Object::Table(table)) => table == caller,
            _ => false,
        })
    };
    for change in changes() {
        if let Change::CreateFunction { function, .. } = change {
            Declarations::new(deployment).check_callers(function, stays).await?;
        }
    }
    Ok(())
}

/// What only storage can say is checked before anything is changed or removed.
async fn check_tables(deployment: &Deployment, steps: &mut [Step]) -> Result<()> {
    let mut planned = Declarations::new(deployment);
    for Step { change, .. } in steps.iter_mut() {
        match change {
            Change::CreateTable { name, location, auxiliary } => {
                planned.tables.push(inspect_table(deployment, name, location, auxiliary).await?.table);
            }
            Change::CreateFunction { function, .. } => {
                headgate_rewrite::check_function(function)
                    .map_err(for_operator)
                    .with_context(|| format!("function {}", function.name))?;
                planned.functions.push(function.clone());
            }
            _ => {}
        }
    }
    for Step { change, .. } in steps.iter() {
        match change {
            Change::AddTable { table, options, limits, .. } => {
                if let Some(start @ Some(1..)) = options.history_from {
                    check_start_version(deployment, &planned.table(table).await?, start).await?;
                }
                planned.restriction(table, limits).await.with_context(|| outline(change))?;
            }
            Change::CreateView { name, query, .. } => {
                drop(planned.view(name, query).await.with_context(|| format!("view {name}"))?)
            }
            Change::SetRule { table, rule } => {
                let applied = planned.rule(table, rule).await?;
                // A view may name the table already, so a new one is registered together with its rules.
                if let Some(new) = planned.tables.iter_mut().find(|new| new.name == *table) {
                    set_rule(&mut new.policy, rule.masks.as_deref(), Some(applied));
                }
            }
            _ => {}
        }
    }
    for Step { change, .. } in steps.iter() {
        if let Change::AddTable { table, options, limits, .. } = change
            && let Some(new) = planned.tables.iter().find(|new| new.name == *table && options.iceberg == Some(true))
            && let Some(obstacle) =
                SharingOptions::default().changed(options)?.iceberg_obstacle(*limits != Limits::default(), Some(new))
        {
            anyhow::bail!("{table} cannot be shared WITH ICEBERG: {obstacle}");
        }
    }
    let creations = steps.iter_mut().filter(|step| matches!(step.change, Change::CreateTable { .. }));
    creations.zip(planned.tables).for_each(|(step, table)| step.change = Change::RegisterTable(table));
    Ok(())
}
