//! The decision for each kind of Delta Sharing client.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use headgate_core::clients::{Depth, FooterFindings, python};
use headgate_model::Result;
use headgate_protocol::Client;
use headgate_protocol::capabilities::Capabilities;
use headgate_table::choice::{FileChoice, Reader, TableFacts, choose_files, defects_to_look_for};
use headgate_table::policy::PolicyPlan;
use headgate_table::{FileForm, FileMode, Kind, TableFeatures, check_binary_partition_values};

use super::decision::{ClientDecision, ClientKind, Decision};
use super::python_client::python_caveat;
use super::table_files::{JudgedFiles, TableFiles};

/// The capabilities with which Power BI's connector asks which format to read.
const POWER_BI: &str = "responseformat=parquet,delta;readerfeatures=deletionvectors,columnmapping";

/// The judge of one table for Delta Sharing clients. It remembers what several of them need to be read.
pub struct SharingClients<'a> {
    table: &'a TableFiles<'a>,
    findings: HashMap<Depth, FooterFindings>,
    judged: HashMap<FileForm, JudgedFiles<'a>>,
}

impl<'a> SharingClients<'a> {
    pub fn new(table: &'a TableFiles<'a>) -> Self {
        Self { table, findings: HashMap::new(), judged: HashMap::new() }
    }

    pub async fn decide(&mut self, kind: ClientKind) -> Result<ClientDecision> {
        let table = self.table;
        let terms = table.question.terms;
        let (client, capabilities) = match kind {
            ClientKind::PowerBi => (Client::PowerBi, Capabilities::parse(POWER_BI)?),
            ClientKind::Python => (Client::Python, Capabilities::parse(python::CAPABILITIES)?),
            ClientKind::Spark => (Client::Spark, TableFeatures::full_capabilities()),
            _ => (Client::Unknown, Capabilities::parse("")?),
        };
        let reader = Reader::DeltaSharing { client, capabilities: &capabilities };
        let refused =
            |error| Ok(ClientDecision { client: kind, decision: Decision::refusal_from(error)?, caveat: None });

        let facts = self.facts_for(client).await?;
        let form = match table.choose_without_limit(&facts, reader) {
            Ok(FileChoice::Own) => FileMode::Selected.into(),
            Ok(FileChoice::Prepared(form)) => form,
            Err(error) => return refused(error),
        };
        let judged = match self.judged.entry(form) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(table.judge(form).await?),
        };
        if let Err(error) = check_partition_values(judged) {
            return refused(error);
        }
        let decision = match choose_files(&facts, terms, reader) {
            Ok(_) => Decision::within(terms.copy_limit, judged.copies.clone(), &judged.plan.form().reason()),
            Err(refusal) => Decision::OverLimit(judged.copies.clone(), refusal.message),
        };
        let caveat = match kind {
            ClientKind::Python => python_caveat(table, judged, &capabilities).await?,
            _ => None,
        };
        Ok(ClientDecision { client: kind, decision, caveat })
    }

    /// The facts as a request gathers them: from the log, and from the footers where the log cannot tell.
    async fn facts_for(&mut self, client: Client) -> Result<TableFacts> {
        let table = self.table;
        let terms = table.question.terms;
        let mut facts = table.facts_from_log();
        let only_selects = PolicyPlan::mode(terms.policy, &table.config, FileMode::Selected)? == FileMode::Selected;
        let depth = Depth::needed(defects_to_look_for(terms, client), &facts, table.findings);
        let Some(depth) = depth.filter(|_| only_selects) else { return Ok(facts) };
        let findings = match self.findings.entry(depth) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(table.footer_findings(depth).await?),
        };
        findings.add_to(&mut facts);
        Ok(facts)
    }
}

/// Refuses the binary partition values that a reply cannot spell.
fn check_partition_values(judged: &JudgedFiles<'_>) -> Result<()> {
    let PolicyPlan { source, shown, .. } = &*judged.plan;
    if !shown.schema.partition_kinds.contains(&Kind::Binary) {
        return Ok(());
    }
    judged.admitted.iter().try_for_each(|file| check_binary_partition_values(source, file))
}
