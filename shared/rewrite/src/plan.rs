//! A policy, compiled for one schema and applied to one file at a time.

use std::path::Path;
use std::sync::{Arc, mpsc};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExpr;
use headgate_model::{ApiError, Result};
use headgate_sql::syntax::{columns_in, joined};
use headgate_table::policy::{PolicyPlan, refusal};
use headgate_table::{DataFile, Field, may_need_rebase};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use sqlparser::ast::{BinaryOperator, Expr};

use crate::conform::{Naming, conform};
use crate::errors::failed;
use crate::footer::shows_only_visible;
use crate::input::{RewriteOutcome, RowSelection, StagedFile};
use crate::read::{Columns, batch, open, with_change_type};
use crate::spark::Session;
use crate::types::stored_field;
use crate::write::Writer;

const BATCHES_IN_FLIGHT: usize = 4;

type Compiled = Arc<dyn PhysicalExpr>;

/// A compiled policy plan, which filters and masks the rows of source files.
pub struct FileRewriter {
    policy_plan: Arc<PolicyPlan>,
    by_partition: Option<Condition>,
    /// The conditions on rows, over their own columns alone.
    by_row: Option<Condition>,
    inputs: Columns,
    filter: Option<Compiled>,
    outputs: Vec<(Field, Output)>,
    pub schema: SchemaRef,
}

/// The source of an output column: an input column by its index, or a mask.
enum Output {
    Unmasked(usize),
    Masked(Compiled),
}

/// A compiled condition, with the columns that it reads.
struct Condition {
    columns: Columns,
    test: Compiled,
}

impl FileRewriter {
    pub fn new(policy_plan: &Arc<PolicyPlan>) -> Result<Self> {
        let session = Session::new()?;
        let all = |conditions: Vec<&Expr>| joined(conditions.into_iter().cloned().collect(), &BinaryOperator::And);
        let (by_partition, by_row) = policy_plan.conditions();
        let by_partition = all(by_partition);
        let by_row = all(by_row);
        let condition = |expression: &Expr| {
            let columns = Columns::new(
                &policy_plan.source,
                columns_in(expression).iter().filter_map(|name| policy_plan.source.field(name)),
            )?;
            Result::Ok(Condition { test: session.condition(expression, &columns.schema)?, columns })
        };
        let (read, stored) = if !policy_plan.form().may_have_copies() {
            Default::default()
        } else {
            (policy_plan.inputs(), policy_plan.stored())
        };
        let inputs = Columns::new(&policy_plan.source, read)?;
        let stored_as = if stored.is_empty() { Vec::new() } else { policy_plan.stored_as() };
        let output = |field: &&Field| {
            let name = field.name.to_lowercase();
            let (index, column) = inputs
                .schema
                .column_with_name(&name)
                .ok_or_else(|| ApiError::internal("a shown column is not read"))?;
            let mask =
                policy_plan.policy.masks.get(&name).map(|mask| session.value(mask, &inputs.schema, column.data_type()));
            Ok((Field::clone(field), mask.transpose()?.map_or(Output::Unmasked(index), Output::Masked)))
        };
        Ok(Self {
            policy_plan: Arc::clone(policy_plan),
            by_partition: by_partition.as_ref().map(condition).transpose()?,
            filter: by_row.as_ref().map(|expression| session.condition(expression, &inputs.schema)).transpose()?,
            by_row: by_row.as_ref().map(condition).transpose()?,
            outputs: stored.iter().map(output).collect::<Result<_>>()?,
            schema: Arc::new(Schema::new(stored_as.iter().map(stored_field).collect::<Result<Vec<_>>>()?)),
            inputs,
        })
    }

    /// Reads the rows and values that the recipient may see of a file.
    pub fn rows<'a>(
        &'a self,
        input: &'a StagedFile,
        footer: &ArrowReaderMetadata,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'a>> {
        let mut schema = Arc::clone(&self.schema);
        let has_changes = !matches!(input.rows, RowSelection::Live(_));
        if has_changes {
            schema = with_change_type(&schema);
        }
        Ok(self.inputs.read(input, footer)?.map(move |rows| {
            let mut rows = rows?;
            // Rows are filtered before the masks, so that a hidden row cannot make one fail.
            if let Some(filter) = &self.filter {
                rows = filter_record_batch(&rows, &matching_rows(filter, &rows)?).map_err(failed)?;
            }
            let columns = self.outputs.iter().zip(schema.fields()).map(|((field, output), target)| {
                let values = match output {
                    Output::Unmasked(index) => Arc::clone(
                        rows.columns().get(*index).ok_or_else(|| ApiError::internal("a column was not read"))?,
                    ),
                    Output::Masked(mask) => {
                        evaluate(mask, &rows).map_err(|error| error.within(format!("the mask of {}", field.name)))?
                    }
                };
                conform(&values, &field.data_type, target.data_type(), Naming::Logical).map_err(failed)
            });
            let mut columns: Vec<_> = columns.collect::<Result<_>>()?;
            columns.extend(rows.columns().last().filter(|_| has_changes).cloned());
            batch(&schema, columns, rows.num_rows())
        }))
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

    /// The positions of the recipient's columns among those of [`Self::judged_rows`].
    pub(crate) fn shown_columns(&self) -> Vec<usize> {
        let shown = self.policy_plan.shown.schema.fields.iter();
        shown.filter_map(|field| self.inputs.schema.index_of(&field.name.to_lowercase()).ok()).collect()
    }

    fn hides_nothing(&self, input: &StagedFile, footer: &ArrowReaderMetadata) -> Result<bool> {
        if !(self.policy_plan.may_show_originals()
            && input.file.vector.is_none()
            && matches!(input.rows, RowSelection::Live(_))
            // A mask gives a value also where an old file lacks the column.
            && self.policy_plan.policy.masks.is_empty()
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

    /// Writes the rows and values that the policy shows. It blocks, and the same input gives the same bytes.
    pub fn rewrite(&self, input: &StagedFile, output: &Path) -> Result<RewriteOutcome> {
        if self.hides_nothing(input, &open(input)?)? {
            return Ok(RewriteOutcome::Original);
        }
        self.copy(input, output)
    }

    /// Does the same as [`Self::rewrite`], also for a file that has nothing to hide.
    pub fn copy(&self, input: &StagedFile, output: &Path) -> Result<RewriteOutcome> {
        let footer = open(input)?;
        let (sender, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        std::thread::scope(|threads| {
            // Reading and writing take about as long as each other.
            let reader = threads.spawn(move || {
                for rows in self.rows(input, &footer)? {
                    if sender.send(rows?).is_err() {
                        break;
                    }
                }
                Result::Ok(())
            });
            let written = write_all(batches, output);
            reader.join().map_err(|_| ApiError::internal("the reader of a data file panicked"))?.and(written)
        })
    }
}

fn write_all(batches: mpsc::Receiver<RecordBatch>, output: &Path) -> Result<RewriteOutcome> {
    let mut batches = batches.into_iter().filter(|rows| rows.num_rows() > 0).peekable();
    let Some(first) = batches.peek() else { return Ok(RewriteOutcome::NoRows) };
    let mut writer = Writer::create(output, first.schema())?;
    batches.try_for_each(|rows| writer.write(&rows))?;
    Ok(RewriteOutcome::Written { rows: writer.finish()? })
}

fn evaluate(expression: &Compiled, rows: &RecordBatch) -> Result<ArrayRef> {
    expression.evaluate(rows).and_then(|values| values.into_array(rows.num_rows())).map_err(failed)
}

/// Evaluates a condition for each row. A row for which it is null does not match.
fn matching_rows(test: &Compiled, rows: &RecordBatch) -> Result<BooleanArray> {
    let matches = evaluate(test, rows).map_err(|error| error.within("the row filter or partition clause"))?;
    matches.as_boolean_opt().cloned().ok_or_else(|| refusal("a condition does not give a boolean"))
}
