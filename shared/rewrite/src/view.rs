//! A view's query, over its sources as their policies leave them.

use std::collections::HashMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType as Arrow, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::DataFrame;
use futures::{FutureExt, TryStreamExt};
use headgate_model::{ApiError, Result};
use headgate_sql::excerpt;
use headgate_table::policy::{ResolvedView, refusal};
use headgate_table::{DataType, Field};

use crate::conform::{Naming, conform};
use crate::errors::{failed, failed_to_plan, too_large};
use crate::input::{StagedFile, StagedSource, ViewRows};
use crate::plan::FileRewriter;
use crate::read::{batch, open};
use crate::spark::{Session, aliases_in};
use crate::types::{arrow_field, arrow_type, delta_type};
use crate::write::Writer;

/// A result of the largest size is cut into this many files, which by default have 256 MiB each.
const MOST_FILES: u64 = 8;

/// Writes the view's rows into `folder`. `sources` are in the order of the view's.
pub async fn run_view(
    view: &ResolvedView,
    sources: Vec<StagedSource>,
    folder: &Path,
    most_bytes: u64,
) -> Result<ViewRows> {
    let outcome = AssertUnwindSafe(write_rows(view, sources, folder, most_bytes)).catch_unwind().boxed().await;
    outcome.unwrap_or_else(|_| Err(ApiError::internal("the engine panicked in a view")))
}

async fn write_rows(
    view: &ResolvedView,
    sources: Vec<StagedSource>,
    folder: &Path,
    most_bytes: u64,
) -> Result<ViewRows> {
    let (frame, columns) = plan(view, sources).await?;
    let schema =
        Arc::new(Schema::new(columns.iter().map(|(_, field)| arrow_field(field)).collect::<Result<Vec<_>>>()?));
    let mut results = frame.execute_stream().await.map_err(failed)?;
    for (index, field) in &columns {
        if let Some(own) = results.schema().fields().get(*index).map(|result| result.data_type())
            && may_lose_digits(own, &field.data_type)?
        {
            return Err(refusal(format!("the column {} turns out as {own}; CAST it to that type", field.name)));
        }
    }
    let mut files = Vec::new();
    let mut writer = None::<Writer>;
    let mut finished_bytes = 0;
    while let Some(rows) = results.try_next().await.map_err(failed)? {
        if rows.num_rows() == 0 {
            continue;
        }
        let stored = columns.iter().zip(schema.fields()).filter_map(|((index, field), target)| {
            Some(
                conform(rows.columns().get(*index)?, &field.data_type, target.data_type(), Naming::Logical)
                    .map_err(failed),
            )
        });
        let stored = batch(&schema, stored.collect::<Result<_>>()?, rows.num_rows())?;
        let mut current = match writer.take() {
            Some(current) => current,
            None => {
                let path = folder.join(format!("rows-{}", files.len()));
                files.push(path.clone());
                Writer::create(&path, Arc::clone(&schema))?
            }
        };
        current.write(&stored)?;
        if finished_bytes + current.bytes() > most_bytes {
            return Err(too_large(format!("its rows have more than {most_bytes} bytes")));
        }
        if current.bytes() < most_bytes / MOST_FILES {
            writer = Some(current);
        } else {
            finished_bytes += current.bytes();
            current.finish()?;
        }
    }
    writer.map(Writer::finish).transpose()?;
    Ok(ViewRows { fields: columns.into_iter().map(|(_, field)| field).collect(), files })
}

/// Whether a cast from `own` to `declared` may lose digits. The optimiser can change a decimal's precision, which is
/// allowed because a value that does not fit is then an error.
fn may_lose_digits(own: &Arrow, declared: &DataType) -> Result<bool> {
    if !own.is_numeric() && !own.is_temporal() {
        return Ok(false);
    }
    let own = delta_type(own)?;
    Ok(own.decimal().zip(declared.decimal()).map_or(own != *declared, |((_, one), (_, other))| one != other))
}

/// Plans the view's query. Also returns the view's columns, each with its position in the result.
pub async fn plan(view: &ResolvedView, sources: Vec<StagedSource>) -> Result<(DataFrame, Vec<(usize, Field)>)> {
    view.check_for_slips(&Vec::from_iter(sources.iter().map(|source| Arc::clone(&source.policy_plan.source))))?;
    let session = Session::new()?;
    let mut known: HashMap<String, Field> = HashMap::new();
    for (source, StagedSource { policy_plan, inputs }) in view.sources.iter().zip(sources) {
        known.extend(policy_plan.shown.schema.fields.iter().map(|field| (field.name.to_lowercase(), field.clone())));
        let rewriter = Arc::new(FileRewriter::new(&policy_plan)?);
        let lowered =
            rewriter.schema.fields().iter().map(|field| field.as_ref().clone().with_name(field.name().to_lowercase()));
        let schema = Arc::new(Schema::new(Vec::from_iter(lowered)));
        let rows = Arc::new(SourceRows { rewriter, inputs: inputs.into(), schema: Arc::clone(&schema) });
        session.register(
            &source.table.name,
            Arc::new(StreamingTable::try_new(schema, vec![rows]).map_err(failed_to_plan)?),
        )?;
    }
    let (frame, schema) = session.query(&view.query).await?;

    let aliases = aliases_in(&view.query);
    let results = schema.fields();
    let column = |name: &str| {
        let mut found = results.iter().enumerate().filter(|(_, result)| *result.name() == name.to_lowercase());
        let (index, result) =
            found.next().ok_or_else(|| refusal(format!("the query no longer gives the column {name}")))?;
        if found.next().is_some() {
            return Err(refusal(format!("the query gives two columns named {name}; rename one with AS")));
        }
        // Arrow has no variant of its own.
        let variant = DataType::Primitive("variant".into());
        let data_type =
            if *result.data_type() == arrow_type(&variant)? { variant } else { delta_type(result.data_type())? };
        Ok((index, Field::new(name, data_type)))
    };
    let spelled = |result: &str| {
        let spelling =
            aliases.iter().find(|alias| alias.to_lowercase() == result).or(known.get(result).map(|field| &field.name));
        spelling
            .cloned()
            .ok_or_else(|| refusal(format!("the column {} needs a name; give it one with AS", excerpt(result))))
    };
    let names = match view.view.columns.is_empty() {
        true => results.iter().map(|result| spelled(result.name())).collect::<Result<_>>()?,
        false => view.view.columns.clone(),
    };
    let columns = names.iter().map(|name| column(name)).collect::<Result<_>>()?;
    Ok((frame, columns))
}

/// The rows of one source after its policy, as a stream that DataFusion can scan.
struct SourceRows {
    rewriter: Arc<FileRewriter>,
    inputs: Arc<[StagedFile]>,
    schema: SchemaRef,
}

impl PartitionStream for SourceRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), 2);
        let sender = stream.tx();
        let rewriter = Arc::clone(&self.rewriter);
        let inputs = Arc::clone(&self.inputs);
        let schema = Arc::clone(&self.schema);
        let send_all = move || {
            for input in inputs.iter() {
                for rows in rewriter.rows(input, &open(input)?)? {
                    let rows = rows?;
                    if sender.blocking_send(Ok(batch(&schema, rows.columns().to_vec(), rows.num_rows())?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Result::Ok(())
        };
        stream.spawn_blocking(move || send_all().map_err(|error| DataFusionError::External(Box::new(error))));
        stream.build()
    }
}

impl fmt::Debug for SourceRows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} files", self.inputs.len())
    }
}
