//! A view's sources on the local disk, as streams of the rows that their policies leave.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;

use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use headgate_table::same_name;

use super::scalar::carried;
use crate::input::StagedSource;
use crate::plan::FileRewriter;

use crate::read::batch;

/// Scans a source. `columns` has the name of each column to read, and the name to give it.
pub fn source_rows(source: &Arc<StagedSource>, columns: &[(String, String)]) -> Result<LogicalPlanBuilder> {
    let new_name = |name: &str| columns.iter().find(|(own, _)| same_name(own, name)).map(|(_, new)| new);
    let rewriter = FileRewriter::for_columns(&source.policy_plan, &|name| new_name(name).is_some()).map_err(carried)?;
    let fields = rewriter.schema.fields().iter();
    let fields = fields.filter_map(|field| Some(field.as_ref().clone().with_name(new_name(field.name())?)));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let rows = SourceRows { rewriter: Arc::new(rewriter), source: Arc::clone(source), schema: Arc::clone(&schema) };
    let table = StreamingTable::try_new(schema, vec![Arc::new(rows)])?;
    LogicalPlanBuilder::scan("source", provider_as_source(Arc::new(table)), None)
}

/// The rows of one scan, as a stream that DataFusion can read.
#[derive(Clone)]
struct SourceRows {
    rewriter: Arc<FileRewriter>,
    source: Arc<StagedSource>,
    schema: SchemaRef,
}

impl PartitionStream for SourceRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(Arc::clone(&self.schema), 2);
        let sender = stream.tx();
        let Self { rewriter, source, schema } = self.clone();
        let send_all = move || {
            for input in &source.inputs {
                for rows in rewriter.rows(input, &rewriter.open_own_columns(input)?)? {
                    let rows = rows?;
                    if sender.blocking_send(Ok(batch(&schema, rows.columns().to_vec(), rows.num_rows())?)).is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        };
        stream.spawn_blocking(move || send_all().map_err(carried));
        stream.build()
    }
}

impl fmt::Debug for SourceRows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} files", self.source.inputs.len())
    }
}
