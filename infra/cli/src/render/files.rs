//! This module turns the decisions about a table's files into rows and lines.

use headgate_admin::escape::printable;
use headgate_admin::file_report::FileReport;
use headgate_admin::file_wording::{describe_decisions, reason_for};
use headgate_admin::inspect::{Caveat, ClientDecision, ClientKind, Decision};
use serde_json::{Value, json};

/// Builds the row of `check` for one kind of client.
pub fn decision_row(own: &ClientDecision) -> Value {
    let reads = match (&own.decision, &own.caveat) {
        (Decision::Refused(_), _) | (_, Some(Caveat::DoesNotRead(_))) => "no",
        (Decision::OverLimit(..), _) => "with compatible copies",
        (_, Some(Caveat::ReadsWithCare(_))) => "with care",
        (Decision::Copies(_), None) => "from copies",
        (Decision::OwnFiles, None) => "yes",
    };
    let copies = own.decision.copies().cloned().unwrap_or_default();
    json!({
        "client": full_name(own.client),
        "reads": reads,
        "reason": reason_for(own),
        "copied_files": copies.files,
        "copied_bytes": copies.bytes,
        "upper_bound": copies.bound.is_some(),
    })
}

/// Builds the JSON fields that a report adds to the row of a shared table.
pub fn report_columns(report: &FileReport) -> Value {
    match &report.decisions {
        _ if report.is_all_own_files() => json!({}),
        Ok(decisions) => json!({"clients": Vec::from_iter(decisions.iter().map(decision_row))}),
        Err(error) => json!({"not_judged": format!("{error:#}")}),
    }
}

/// Words a report as lines that are safe to print. A view has none.
pub fn report_lines(FileReport { shared, decisions }: &FileReport) -> Vec<String> {
    let label = format!("{}.{}", shared.share, shared.name);
    let lines = match decisions {
        Ok(decisions) if decisions.is_empty() => Vec::new(),
        Ok(decisions) => {
            let groups = describe_decisions(shared, decisions).into_iter().map(|line| format!("  {line}"));
            [format!("Files of {label}:")].into_iter().chain(groups).collect()
        }
        Err(error) => vec![
            format!("The files of {label} could not be judged: {error:#}"),
            format!("  To judge them, run headgate check {} --share {}.", shared.table, shared.share),
        ],
    };
    lines.iter().map(|line| printable(line).to_string()).collect()
}

/// Words the reports on tables that were just added. One whose own files every client gets needs no mention.
pub fn lines_for_added(reports: &[FileReport]) -> Vec<String> {
    reports.iter().filter(|report| !report.is_all_own_files()).flat_map(report_lines).collect()
}

fn full_name(client: ClientKind) -> &'static str {
    match client {
        ClientKind::Parquet => "Parquet format (Tableau, older connectors)",
        ClientKind::PowerBi => "Power BI",
        ClientKind::Python => "Python client",
        ClientKind::Spark => "Delta format with every feature (recent Spark)",
        ClientKind::Iceberg => "Iceberg (DuckDB, Spark, warehouses)",
        ClientKind::PyIceberg => "PyIceberg",
    }
}
