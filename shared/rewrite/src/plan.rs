//! A policy, compiled for one schema and applied to one file at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType as Arrow, Schema, SchemaRef};
use headgate_expression::Expression;
use headgate_model::{ApiError, Result};
use headgate_table::policy::PolicyPlan;
use headgate_table::prune::{Filter, Matches};
use headgate_table::{DataFile, Field, TableConfiguration, may_need_rebase};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::metadata::ParquetMetaData;

use crate::compile::CompiledPolicy;
use crate::conform::{Naming, conform};
use crate::errors::failed;
use crate::evaluate::Evaluator;
use crate::footer::shows_only_visible;
use crate::input::{RowSelection, StagedFile};
use crate::predicate::predicate_of;
use crate::read::{Columns, batch, open, open_columns, with_change_type};
use crate::types::{arrow_of, stored_field};

/// A compiled policy plan, which filters and masks the rows of source files.
pub struct FileRewriter {
    policy_plan: Arc<PolicyPlan>,
    by_partition: Option<Condition>,
    /// The conditions on rows, over their own columns alone.
    by_row: Option<Condition>,
    /// What of those conditions a file's statistics can decide.
    by_statistics: Option<Filter>,
    pub(crate) inputs: Columns,
    filter: Option<Evaluator>,
    outputs: Vec<(Field, Output)>,
    /// The positions among the inputs of the columns that the recipient sees, or from which its own are computed.
    pub(crate) shown_columns: Vec<usize>,
    pub schema: SchemaRef,
}

/// The source of an output column: an input column by its index, or a mask with the type of its result.
enum Output {
    Unmasked(usize),
    Masked(Evaluator, Arrow),
}

/// A compiled condition, with the columns that it reads.
struct Condition {
    columns: Columns,
    test: Evaluator,
}

impl Condition {
    fn new(source: &Arc<TableConfiguration>, condition: &Expression) -> Result<Self> {
        let mut test = Evaluator::new(condition);
        let columns = Columns::new(source, test.inputs.iter().filter_map(|own| source.schema.fields.get(*own)))?;
        test.inputs = (0..test.inputs.len()).collect();
        Ok(Self { columns, test })
    }
}

impl FileRewriter {
    pub fn new(policy_plan: &Arc<PolicyPlan>) -> Result<Self> {
        Self::for_columns(policy_plan, &|_| true)
    }

    /// Compiles a policy for a reader who wants only some of the columns that it shows.
    pub(crate) fn for_columns(policy_plan: &Arc<PolicyPlan>, is_wanted: &dyn Fn(&str) -> bool) -> Result<Self> {
        let source = &policy_plan.source;
        let policy = CompiledPolicy::new(policy_plan)?;
        let may_copy = policy_plan.form().may_have_copies();
        let stored = policy_plan.stored().into_iter().zip(policy_plan.stored_as());
        let (stored, stored_as): (Vec<_>, Vec<_>) =
            stored.filter(|(field, _)| may_copy && is_wanted(&field.name)).unzip();

        // Updates are matched by the values that the shown columns have before any mask, so those are read too.
        let is_shown =
            |field: &Field| may_copy && is_wanted(&field.name) && policy_plan.shown.field(&field.name).is_some();
        let masks = stored.iter().filter_map(|field| policy.masks.get(&field.name.to_lowercase()));
        let used = BTreeSet::from_iter(masks.chain(&policy.by_row).flat_map(Expression::inputs));
        let read = source
            .schema
            .fields
            .iter()
            .enumerate()
            .filter(|(position, field)| used.contains(position) || is_shown(field));
        let (positions, read): (Vec<_>, Vec<_>) = read.unzip();
        let shown_columns = (positions.iter().zip(&read).enumerate())
            .filter(|(_, (position, field))| is_shown(field) || policy.computed_inputs.contains(position))
            .map(|(index, _)| index)
            .collect();
        let inputs = Columns::new(source, read)?;
        let over_inputs = |expression: &Expression| {
            let mut evaluator = Evaluator::new(expression);
            evaluator.inputs.iter_mut().for_each(|input| *input = positions.partition_point(|own| own < input));
            evaluator
        };
        let output = |field: &&Field| {
            let name = field.name.to_lowercase();
            let output = match policy.masks.get(&name) {
                Some(mask) => Output::Masked(over_inputs(mask), arrow_of(&mask.data_type)),
                None => Output::Unmasked(inputs.schema.index_of(&name).map_err(ApiError::internal)?),
            };
            Ok((Field::clone(field), output))
        };
        let on_statistics = |condition: &Expression| {
            let column_of = |position: usize| source.schema.find(&[&source.schema.fields.get(position)?.name]);
            Filter::new(source, predicate_of(std::slice::from_ref(condition), &column_of))
        };
        Ok(Self {
            policy_plan: Arc::clone(policy_plan),
            by_partition: policy.by_partition.as_ref().map(|own| Condition::new(source, own)).transpose()?,
            by_row: policy.by_row.as_ref().map(|own| Condition::new(source, own)).transpose()?,
            by_statistics: policy.by_row.as_ref().map(on_statistics),
            filter: policy.by_row.as_ref().map(over_inputs),
            outputs: stored.iter().map(output).collect::<Result<_>>()?,
            schema: Arc::new(Schema::new(stored_as.iter().map(stored_field).collect::<Result<Vec<_>>>()?)),
            inputs,
            shown_columns,
        })
    }

    /// The positions of the file's top-level columns that [`Self::rows`] reads.
    pub(crate) fn stored_columns(&self, footer: &ParquetMetaData) -> Vec<usize> {
        self.inputs.stored_in(footer)
    }

    /// Opens a file for [`Self::rows`], and looks at no other columns.
    pub(crate) fn open_own_columns(&self, input: &StagedFile) -> Result<ArrowReaderMetadata> {
        open_columns(input, |footer| Some(self.stored_columns(footer)))
    }

    /// Reads the rows and values that the recipient may see of a file.
    pub fn rows<'a>(
        &'a self,
        input: &'a StagedFile,
        footer: &ArrowReaderMetadata,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'a>> {
        Ok(self.inputs.read(input, footer)?.map(move |rows| self.shown(input, &rows?)))
    }

    /// The rows and values that the recipient may see of a batch of its inputs.
    pub(crate) fn shown(&self, input: &StagedFile, rows: &RecordBatch) -> Result<RecordBatch> {
        let has_changes = !matches!(input.rows, RowSelection::Live(_));
        let schema = if has_changes { with_change_type(&self.schema) } else { Arc::clone(&self.schema) };
        // Rows are filtered before the masks, so that a hidden row cannot make one fail.
        let rows = match &self.filter {
            Some(filter) => filter_record_batch(rows, &matching_rows(filter, rows)?).map_err(failed)?,
            None => rows.clone(),
        };
        let columns = self.outputs.iter().zip(schema.fields()).map(|((field, output), target)| {
            let values = match output {
                Output::Unmasked(index) => {
                    Arc::clone(rows.columns().get(*index).ok_or_else(|| ApiError::internal("a column was not read"))?)
                }
                Output::Masked(mask, data_type) => mask
                    .on_columns(rows.columns(), rows.num_rows(), data_type)
                    .map_err(|error| error.within(format!("the mask of {}", field.name)))?,
            };
            conform(&values, &field.data_type, target.data_type(), Naming::Logical).map_err(failed)
        });
        let mut columns: Vec<_> = columns.collect::<Result<_>>()?;
        columns.extend(rows.columns().last().filter(|_| has_changes).cloned());
        batch(&schema, columns, rows.num_rows())
    }

    /// Reads all rows of a file before any mask, each batch with the rows that the policy shows.
    pub(crate) fn judged_rows<'a>(
        &'a self,
        input: &'a StagedFile,
    ) -> Result<impl Iterator<Item = Result<(RecordBatch, BooleanArray)>> + use<'a>> {
        let is_admitted = self.admits(&input.file)?;
        Ok(self.inputs.read(input, &open(input)?)?.map(move |rows| {
            let rows = rows?;
            let shown = match self.filter.as_ref().filter(|_| is_admitted) {
                Some(filter) => matching_rows(filter, &rows)?,
                None => BooleanArray::from(vec![is_admitted; rows.num_rows()]),
            };
            Ok((rows, shown))
        }))
    }

    pub(crate) fn hides_nothing(&self, input: &StagedFile, footer: &ArrowReaderMetadata) -> Result<bool> {
        if !(self.policy_plan.may_show_originals()
            && input.file.vector.is_none()
            && matches!(input.rows, RowSelection::Live(_))
            // A mask gives a value also where an old file lacks the column.
            && !self.policy_plan.policy.changes_values()
            && !may_need_rebase(footer.metadata())
            && shows_only_visible(footer.metadata().file_metadata(), &self.policy_plan))
        {
            return Ok(false);
        }
        let Some(Condition { columns, test }) = &self.by_row else { return Ok(true) };
        for rows in columns.read(input, footer)? {
            let rows = rows?;
            if matching_rows(test, &rows)?.true_count() < rows.num_rows() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the file's partition values let any of its rows through.
    pub fn admits(&self, file: &DataFile) -> Result<bool> {
        let Some(Condition { columns, test }) = &self.by_partition else { return Ok(true) };
        Ok(matching_rows(test, &columns.partition_row(file)?)?.true_count() == 1)
    }

    /// Whether the statistics show that the policy hides every live row of a file. They may be cut short or wrong, so they
    /// never let a file through unread.
    pub fn rules_out(&self, file: &DataFile) -> bool {
        self.by_statistics.as_ref().is_some_and(|filter| filter.judge(file) == Matches::NoRow)
    }
}

/// Evaluates a condition for each row. A row for which it is null does not match.
fn matching_rows(test: &Evaluator, rows: &RecordBatch) -> Result<BooleanArray> {
    let matches = test.on_columns(rows.columns(), rows.num_rows(), &Arrow::Boolean);
    Ok(matches.map_err(|error| error.within("the row filter or partition clause"))?.as_boolean().clone())
}
