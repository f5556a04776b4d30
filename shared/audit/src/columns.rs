//! The audit table's columns. They are named as in Databricks' `system.access.audit`.

use std::sync::{Arc, LazyLock};

use chrono::NaiveDate;
use deltalake::arrow::array::{ArrayRef, Date32Array, RecordBatch, new_null_array};
use deltalake::arrow::compute::cast;
use deltalake::arrow::datatypes::{DataType, Date32Type, Field, Schema, SchemaRef, TimeUnit};
use deltalake::arrow::json::ReaderBuilder;
use deltalake::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use deltalake::parquet::file::reader::ChunkReader;
use headgate_model::{AuditRecord, Outcome};
use serde_json::{Value, json};

use crate::error::Result;

/// The column that identifies a record.
pub const ID: &str = "event_id";
/// The partition column.
pub const DAY: &str = "event_date";

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let field = |name: &str, data_type| Field::new(name, data_type, true);
    let text = |name: &str| field(name, DataType::Utf8);
    let group = |name: &str, fields: Vec<Field>| field(name, DataType::Struct(fields.into()));
    Arc::new(Schema::new(vec![
        field("event_time", DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
        field(DAY, DataType::Date32),
        text("service_name"),
        text("action_name"),
        group("user_identity", vec![text("email"), text("recipient_id")]),
        group("request_params", ["share", "schema", "table", "recipient_name", "statement"].map(text).into()),
        group("response", vec![text("result"), field("status_code", DataType::Int32), text("error_message")]),
        text("source_ip_address"),
        text("user_agent"),
        text("request_id"),
        field("table_version", DataType::Int64),
        field("files_offered", DataType::Int64),
        field("rows_offered", DataType::Int64),
        field("bytes_offered", DataType::Int64),
        text(ID),
    ]))
});

/// Returns the Arrow schema of the audit table.
pub fn schema() -> SchemaRef {
    Arc::clone(&SCHEMA)
}

fn row(record: &AuditRecord) -> Value {
    // A Delta log can state any size. One that does not fit the column becomes null, so that it does not stop the
    // roll-up.
    let long = |count: Option<u64>| count.and_then(|count| i64::try_from(count).ok());
    json!({
        "event_time": record.time.timestamp_micros(),
        DAY: Date32Type::from_naive_date(record.time.date_naive()),
        "service_name": if record.operator.is_some() { "headgateCatalog" } else { "deltaSharingDataService" },
        "action_name": record.action,
        "user_identity": {"email": record.operator.as_ref().or(record.recipient.as_ref()), "recipient_id": record.recipient_id},
        "request_params": {
            "share": record.share,
            "schema": record.schema,
            "table": record.table,
            "recipient_name": record.recipient,
            "statement": record.statement,
        },
        "response": {
            "result": match record.outcome {
                Outcome::Success => "SUCCESS",
                Outcome::Denied => "DENIED",
                Outcome::Failed => "FAILED",
            },
            "status_code": record.status,
            "error_message": record.reason,
        },
        "source_ip_address": record.source_ip,
        "user_agent": record.user_agent,
        "request_id": record.request_id,
        "table_version": long(record.offered.version),
        "files_offered": long(record.offered.files),
        "rows_offered": long(record.offered.rows),
        "bytes_offered": long(record.offered.bytes),
        ID: record.id,
    })
}

pub fn batch_of<'a>(records: impl IntoIterator<Item = &'a AuditRecord>) -> Result<RecordBatch> {
    let mut decoder = ReaderBuilder::new(schema()).build_decoder()?;
    for record in records {
        decoder.serialize(&[row(record)])?;
    }
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema())))
}

/// Reads one Parquet file of the table into the full schema. A file lacks the partition column, and any column that was
/// added after it was written.
pub fn batches_in(file: impl ChunkReader + 'static, day: NaiveDate) -> Result<Vec<RecordBatch>> {
    let complete = |batch: RecordBatch| {
        let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
            Some(column) => cast(column, field.data_type()),
            None if field.name() == DAY => {
                Ok(Arc::new(Date32Array::from_value(Date32Type::from_naive_date(day), batch.num_rows())) as ArrayRef)
            }
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        };
        RecordBatch::try_new(schema(), SCHEMA.fields().iter().map(column).collect::<std::result::Result<_, _>>()?)
    };
    ParquetRecordBatchReaderBuilder::try_new(file)?.build()?.map(|batch| Ok(complete(batch?)?)).collect()
}
