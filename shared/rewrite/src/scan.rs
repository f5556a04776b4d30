//! Which files of a view's sources can matter to it, and which bytes of them.

use std::ops::Range;
use std::sync::Arc;

use headgate_expression::Expression;
use headgate_model::Result;
use headgate_table::parquet_validation::Chunk;
use headgate_table::policy::{PolicyPlan, ResolvedView};
use headgate_table::prune::{Filter, Matches};
use headgate_table::{DataFile, Field, same_name};
use parquet::file::metadata::ParquetMetaData;

use crate::errors::failed;
use crate::plan::FileRewriter;
use crate::predicate::predicate_of;
use crate::query::Scan;
use crate::read::Columns;
use crate::stack::on_large_stack;
use crate::values::values_of;
use crate::view::PlannedView;

/// What a view reads of one of its sources.
pub struct SourceScan {
    rewriter: FileRewriter,
    /// The partition columns that the policy shows as they are.
    partition_columns: Columns,
    /// The conditions of each place in the query that reads the source.
    readings: Vec<Reading>,
}

/// The conditions that one place in a query puts on a source's rows.
struct Reading {
    /// Those that need only partition values, which are their inputs.
    on_partitions: Vec<Expression>,
    on_statistics: Filter,
}

/// Returns one scan for each source. `plans` are in the order of the view's sources.
pub fn source_scans(view: &ResolvedView, plans: &[Arc<PolicyPlan>]) -> Result<Vec<SourceScan>> {
    let scans = on_large_stack(|| PlannedView::new(view, plans)?.scans(plans))?;
    let of_source =
        |(source, plan)| SourceScan::new(plan, &Vec::from_iter(scans.iter().filter(|scan| scan.source == source)));
    plans.iter().enumerate().map(of_source).collect()
}

impl SourceScan {
    fn new(plan: &Arc<PolicyPlan>, scans: &[&Scan]) -> Result<Self> {
        let is_read = |name: &str| scans.iter().flat_map(|scan| &scan.columns).any(|(_, own)| same_name(own, name));
        let shown = plan.source.schema.fields.iter().filter(|field| plan.shows_unmasked(&field.name));
        let partitions = Vec::from_iter(shown.filter(|field| plan.source.is_partition_column(&field.name)));
        Ok(Self {
            rewriter: FileRewriter::for_columns(plan, &is_read)?,
            readings: scans.iter().map(|scan| Reading::new(plan, &partitions, scan)).collect(),
            partition_columns: Columns::new(&plan.source, partitions)?,
        })
    }

    /// Whether the file may have a row that the view reads.
    pub fn may_match(&self, file: &DataFile) -> Result<bool> {
        if !self.rewriter.admits(file)? {
            return Ok(false);
        }
        let row = self.partition_columns.partition_row(file)?;
        let values =
            row.columns().iter().map(|column| Ok(values_of(column).map_err(failed)?.pop().unwrap_or_default()));
        let values = values.collect::<Result<Vec<_>>>()?;
        Ok(self.readings.iter().any(|reading| {
            reading
                .on_partitions
                .iter()
                .all(|condition| condition.evaluate(&values).ok().is_none_or(|own| own.is_true()))
                && reading.on_statistics.judge(file) != Matches::NoRow
        }))
    }

    /// The column chunks that the view and the source's policy read.
    pub fn byte_ranges(&self, footer: &ParquetMetaData) -> Vec<Range<u64>> {
        let chunks = Chunk::of_columns(footer, &self.rewriter.stored_columns(footer)).unwrap_or_default();
        chunks.into_iter().map(|chunk| chunk.bytes).collect()
    }
}

impl Reading {
    fn new(plan: &PolicyPlan, partitions: &[&Field], scan: &Scan) -> Self {
        // The values of a masked column are not those that the file's statistics describe.
        let name_of =
            |id| scan.columns.iter().find(|(own, name)| *own == id && plan.shows_unmasked(name)).map(|(_, name)| name);
        let position_of =
            |id| partitions.iter().position(|field| name_of(id).is_some_and(|name| same_name(name, &field.name)));
        let decided = scan.conditions.iter().filter(|own| own.inputs().into_iter().all(|id| position_of(id).is_some()));
        let by_position =
            |part: &Expression| Some(Expression::input(position_of(part.as_input()?)?, part.data_type.clone()));
        let on_statistics = predicate_of(&scan.conditions, &|id| plan.source.schema.find(&[name_of(id)?]));
        Self {
            on_partitions: decided.map(|condition| condition.replacing(&mut |part| by_position(part))).collect(),
            on_statistics: Filter::new(&plan.source, on_statistics),
        }
    }
}
