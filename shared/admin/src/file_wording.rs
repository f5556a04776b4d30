//! This module words the decisions about files, so that every command says them alike.

use headgate_model::records::SharedTable;

use crate::inspect::{Bound, Caveat, ClientDecision, ClientKind, Copies, Decision};

/// Gives the sentences for each group of clients that have the same decision.
pub fn describe_decisions(shared: &SharedTable, decisions: &[ClientDecision]) -> Vec<String> {
    let mut groups: Vec<(Vec<&str>, String)> = Vec::new();
    for own in decisions {
        let (client, text) = (short_name(own.client), describe(own));
        match groups.iter_mut().find(|(_, same)| *same == text) {
            Some((clients, _)) => clients.push(client),
            None => groups.push((vec![client], text)),
        }
    }
    let name_of = |clients: &[&str]| match clients.len() == decisions.len() {
        true => "Every client".to_owned(),
        false => clients.join(", "),
    };
    let mut lines = Vec::from_iter(groups.iter().map(|(clients, text)| format!("{}: {text}", name_of(clients))));
    if decisions.iter().filter_map(|own| own.decision.copies()).any(|own| own.bound == Some(Bound::UnreadFooters)) {
        lines.push(format!("For the exact amounts, run headgate check {} --share {}.", shared.table, shared.share));
    }
    lines
}

/// Says how much is copied, such as "up to 2 files (1500 bytes)".
pub fn describe_amount(copies: &Copies) -> String {
    let Copies { files, bytes, bound, .. } = copies;
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20)];
    let rounded = units.into_iter().find(|(_, bits)| bytes >> bits > 0);
    let rounded = rounded.map(|(unit, bits)| format!(", {:.1} {unit}", *bytes as f64 / (1_u64 << bits) as f64));
    let up_to = if bound.is_some() { "up to " } else { "" };
    let noun = if *files == 1 { "file" } else { "files" };
    format!("{up_to}{files} {noun} ({bytes} bytes{})", rounded.unwrap_or_default())
}

/// Gives the sentences that explain a decision other than the table's own files, and the client's caveat.
pub fn reason_for(ClientDecision { decision, caveat, .. }: &ClientDecision) -> Option<String> {
    let reason = match decision {
        Decision::Copies(copies) => Some(format!("It gets copies, {}", why(copies))),
        decision => decision.refusal().map(str::to_owned),
    };
    let sentences = Vec::from_iter(reason.as_deref().into_iter().chain(caveat.as_ref().map(text_of)));
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn describe(ClientDecision { decision, caveat, .. }: &ClientDecision) -> String {
    let text = match decision {
        Decision::OwnFiles => "the table's own files.".to_owned(),
        Decision::Copies(copies) => format!("copies of {}, {}", describe_amount(copies), why(copies)),
        Decision::OverLimit(copies, message) => {
            format!("refused, for copies of {}. {message}", describe_amount(copies))
        }
        Decision::Refused(message) => format!("refused. {message}"),
    };
    Vec::from_iter([text.as_str()].into_iter().chain(caveat.as_ref().map(text_of))).join(" ")
}

fn why(copies: &Copies) -> String {
    let limit = " That may pass CopyLimitGiB, and is then refused unless the table is added WITH COMPATIBLE COPIES.";
    format!("since {}.{}", copies.reason, if copies.may_pass_limit { limit } else { "" })
}

fn text_of(caveat: &Caveat) -> &str {
    let (Caveat::ReadsWithCare(text) | Caveat::DoesNotRead(text)) = caveat;
    text
}

fn short_name(client: ClientKind) -> &'static str {
    match client {
        ClientKind::Parquet => "Parquet-only clients",
        ClientKind::PowerBi => "Power BI",
        ClientKind::Python => "Python client",
        ClientKind::Spark => "Spark",
        ClientKind::Iceberg => "Iceberg engines",
        ClientKind::PyIceberg => "PyIceberg",
    }
}
