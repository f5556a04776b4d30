//! The decisions for Iceberg engines and for PyIceberg.

use std::collections::{BTreeSet, HashSet};
use std::pin::pin;
use std::sync::Arc;

use futures::TryStreamExt;
use headgate_iceberg::{
    ConversionFailure, DescribedFile, EntryBuilder, Field, FieldSlots, Kind, Mapping, Misread, Pitfall, Schema, Stamp,
    Stored, schema_of,
};
use headgate_model::Result;
use headgate_table::choice::{FileChoice, Reader};
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataFile, FileMode, TableConfiguration};

use super::decision::{Bound, Caveat, ClientDecision, ClientKind, Copies, Decision};
use super::table_files::TableFiles;

const STAMP: Stamp = Stamp { snapshot_id: 0, sequence: 0 };
const MAY_BE_MISREAD: &str = "Iceberg readers may misread some of its files";
const NULL_COLLECTIONS: &str =
    "It is refused if a copied row has a null list or map of structs, which it reads as empty.";

/// Gives the decision for Iceberg engines in general, and that for PyIceberg.
pub async fn decide_for_iceberg(table: &TableFiles<'_>) -> Result<[ClientDecision; 2]> {
    let choice = table.choose_without_limit(&table.facts_from_log(), Reader::Iceberg)?;
    let (config, schema) = match converted_schema(table, choice) {
        Ok(converted) => converted,
        Err(error) => {
            let refusal = Decision::refusal_from(error)?;
            return Ok(for_both([refusal.clone(), refusal], [None, None]));
        }
    };
    let limit = table.question.terms.copy_limit;
    let builder = EntryBuilder::new(&table.source.roots, &config, &schema);
    let decisions = match choice {
        FileChoice::Prepared(form) => {
            let decision = Decision::within(limit, table.judge(form).await?.copies, &form.reason());
            [decision.clone(), decision]
        }
        FileChoice::Own if table.may_read(table.files.len()) => decide_by_footers(table, &builder, &schema).await?,
        FileChoice::Own => {
            let copies = Copies::of(&table.files, MAY_BE_MISREAD, Some(Bound::UnreadFooters));
            let decision = Decision::within(limit, copies, MAY_BE_MISREAD);
            [decision.clone(), decision]
        }
    };

    let [_, for_pyiceberg] = &decisions;
    let caveats = match repeated_full_name(&schema.fields, "", &mut HashSet::new()) {
        Some(name) => {
            let reason = format!("two of its fields have the full name {name}. Leave one out with a column list.");
            [
                Some(Caveat::ReadsWithCare(format!("Java's engines refuse it, since {reason}"))),
                Some(Caveat::DoesNotRead(format!("It refuses the table, since {reason}"))),
            ]
        }
        // Only the footer of a copy tells whether it has such a row.
        None if builder.needs_footers_of_copies() && for_pyiceberg.copies().is_some() => {
            [None, Some(Caveat::ReadsWithCare(NULL_COLLECTIONS.to_owned()))]
        }
        None => [None, None],
    };
    Ok(for_both(decisions, caveats))
}

fn for_both([general, special]: [Decision; 2], [of_general, of_special]: [Option<Caveat>; 2]) -> [ClientDecision; 2] {
    [
        ClientDecision { client: ClientKind::Iceberg, decision: general, caveat: of_general },
        ClientDecision { client: ClientKind::PyIceberg, decision: special, caveat: of_special },
    ]
}

/// The configuration of the files that are converted, with ids on its fields, and its Iceberg schema.
fn converted_schema(table: &TableFiles<'_>, choice: FileChoice) -> Result<(Arc<TableConfiguration>, Schema)> {
    let policy = table.question.terms.policy;
    let of_copies = |source| PolicyPlan::new(policy, source, FileMode::Flat).map(|plan| plan.shown);
    let plan = (!policy.is_whole()).then(|| PolicyPlan::new(policy, &table.config, FileMode::Flat)).transpose()?;
    let numbered = FieldSlots::of(&table.config, plan.as_ref())?.numbered(&table.config, 0..)?;
    let config = if choice == FileChoice::Own { Arc::clone(&numbered) } else { of_copies(&numbered)? };
    let schema = schema_of(&config)?;
    Ok((config, schema))
}

/// Converts the table's own files for both audiences. PyIceberg gets its own conversion only where the general one has
/// pitfalls, all of which copies mend.
async fn decide_by_footers(
    table: &TableFiles<'_>,
    builder: &EntryBuilder<'_>,
    schema: &Schema,
) -> Result<[Decision; 2]> {
    let [mut for_all, mut for_pyiceberg] = [(); 2].map(|()| Conversion::new(schema));
    let mut inspections = pin!(table.inspect(Vec::from_iter(&table.files), true));
    while let Some((file, inspected)) = inspections.try_next().await? {
        match builder.describe_own_file(file, &inspected, STAMP) {
            Ok(described) => {
                for_all.add(file, &described);
                match described.check_for_pyiceberg(schema) {
                    Ok(()) => for_pyiceberg.add(file, &described),
                    Err(reason) => for_pyiceberg.copy(file, &reason),
                }
            }
            Err(ConversionFailure::Misread(reason)) => {
                for_all.copy(file, &reason);
                for_pyiceberg.copy(file, &reason);
            }
            Err(ConversionFailure::Other(error)) => return Err(error),
        }
    }

    let general = for_all.decision(table);
    let explained = for_all.pitfalls.iter().filter_map(|pitfall| Some((pitfall, pitfall.reason(schema)?)));
    let special = match explained.min_by_key(|(pitfall, _)| pitfall.is_mended_by_copies()) {
        Some((pitfall, reason)) if !pitfall.is_mended_by_copies() => {
            Decision::Refused(format!("PyIceberg would give wrong rows: {reason}. DuckDB reads it right."))
        }
        Some(_) => for_pyiceberg.decision(table),
        None => general.clone(),
    };
    Ok([general, special])
}

/// The count of one audience's conversion: the files that it copies, and the pitfalls of those that it keeps.
struct Conversion<'a> {
    schema: &'a Schema,
    mapping: Mapping,
    layouts: Vec<Stored>,
    pitfalls: BTreeSet<Pitfall>,
    copies: Copies,
}

impl<'a> Conversion<'a> {
    fn new(schema: &'a Schema) -> Self {
        let mapping = Mapping::new(schema);
        Self { schema, mapping, layouts: Vec::new(), pitfalls: BTreeSet::new(), copies: Copies::default() }
    }

    fn add(&mut self, file: &DataFile, described: &DescribedFile) {
        if let Some(layout) = described.layout.as_deref().filter(|layout| !self.layouts.contains(layout)) {
            if let Err(reason) = self.mapping.admit(layout) {
                // A refusal can leave some of the file's names behind. The other layouts were admitted before.
                self.mapping = Mapping::new(self.schema);
                self.layouts.retain(|layout| self.mapping.admit(layout).is_ok());
                return self.copy(file, &reason);
            }
            self.layouts.push(layout.clone());
            self.pitfalls.extend(Pitfall::in_names(layout, self.schema));
        }
        self.pitfalls.extend(&described.pitfalls);
    }

    fn copy(&mut self, file: &DataFile, Misread(reason): &Misread) {
        if self.copies.files == 0 {
            self.copies.reason.clone_from(reason);
        }
        self.copies.add(file);
    }

    fn decision(&self, table: &TableFiles<'_>) -> Decision {
        let reason = &self.copies.reason;
        // No copy can stand beside the own files of a table that is partitioned by a double.
        let is_copied_whole =
            self.copies.files > 0 && self.schema.partition_fields().any(|(field, _)| field.kind == Kind::Double);
        let copies = if is_copied_whole { Copies::of(&table.files, reason, None) } else { self.copies.clone() };
        Decision::within(table.question.terms.copy_limit, copies, reason)
    }
}

/// Iceberg's libraries index fields by their dotted paths, where a column `a.b` meets the field `b` of a struct `a`.
fn repeated_full_name(fields: &[Field], prefix: &str, seen: &mut HashSet<String>) -> Option<String> {
    fields.iter().find_map(|field| {
        let name = format!("{prefix}{}", field.name);
        match seen.insert(name.clone()) {
            true => repeated_full_name(&field.children, &format!("{name}."), seen),
            false => Some(name),
        }
    })
}
