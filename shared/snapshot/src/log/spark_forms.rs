//! Actions that Spark reads and the kernel refuses, put into the form that the kernel reads.

use std::sync::Arc;

use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::schema::{DataType, MapType, SchemaRef, StructField, StructType};
use delta_kernel::{DeltaResult, EngineData};
use deltalake::arrow::array::RecordBatch;
use deltalake::arrow::json::{ArrayWriter, ReaderBuilder};
use headgate_protocol::delta::Metadata;
use headgate_table::{Field, standard_schema};
use serde_json::{Value, json};

const METADATA: &str = "metaData";
/// The fields that the kernel requires, and that Spark gives a default.
const OPTIONAL: [&str; 9] = [
    "add.dataChange",
    "add.modificationTime",
    "metaData.configuration",
    "metaData.format",
    "metaData.format.options",
    "metaData.format.provider",
    "metaData.partitionColumns",
    "metaData.schemaString",
    "remove.dataChange",
];
/// The column that stands in for an empty schema, because the kernel lists no files of a table without columns.
const STAND_IN_COLUMN: &str = "(the table has no columns)";

/// Returns the schema with which to read a commit, so that an action may leave the optional fields out.
pub fn with_optional_fields(schema: &SchemaRef) -> DeltaResult<SchemaRef> {
    relaxed(schema, "").map(Arc::new)
}

fn relaxed(fields: &StructType, parent: &str) -> DeltaResult<StructType> {
    let relax = |field: &StructField| {
        let path = format!("{parent}{}", field.name);
        let is_optional = OPTIONAL.contains(&path.as_str());
        let data_type = match &field.data_type {
            DataType::Struct(inner) => relaxed(inner, &format!("{path}."))?.into(),
            DataType::Map(map) if is_optional => {
                MapType::new(map.key_type.clone(), map.value_type.clone(), true).into()
            }
            other => other.clone(),
        };
        Ok(StructField { data_type, nullable: field.nullable || is_optional, ..field.clone() })
    };
    StructType::try_new(fields.fields().map(relax).collect::<DeltaResult<Vec<_>>>()?)
}

/// Returns the same actions, with each `metaData` among them in its standard form.
pub fn with_standard_metadata(actions: Box<dyn EngineData>) -> DeltaResult<Box<dyn EngineData>> {
    let actions = ArrowEngineData::try_from_engine_data(actions)?;
    let batch = actions.record_batch();
    let Ok(index) = batch.schema().index_of(METADATA) else { return Ok(actions) };
    if batch.column(index).null_count() == batch.num_rows() {
        return Ok(actions);
    }
    let column = batch.project(&[index])?;
    let mut writer = ArrayWriter::new(Vec::new());
    writer.write(&column)?;
    writer.finish()?;
    let mut rows: Vec<Value> = serde_json::from_slice(&writer.into_inner())?;
    for action in rows.iter_mut().filter_map(|row| row.get_mut(METADATA)) {
        standardise(action);
    }
    let mut decoder = ReaderBuilder::new(column.schema()).build_decoder()?;
    decoder.serialize(&rows)?;
    let mut columns = batch.columns().to_vec();
    columns.splice(index..=index, decoder.flush()?.iter().flat_map(RecordBatch::columns).cloned());
    Ok(Box::new(ArrowEngineData::new(RecordBatch::try_new(batch.schema(), columns)?)))
}

fn standardise(action: &mut Value) {
    let mode = action.pointer("/configuration/delta.columnMapping.mode").and_then(Value::as_str);
    let maps_columns = mode.is_some_and(|mode| !mode.eq_ignore_ascii_case("none"));
    let Value::Object(action) = action else { return };
    let written = action.get("schemaString").and_then(Value::as_str).filter(|text| has_columns(text));
    let schema = match written {
        Some(text) => standard_schema(text.to_owned(), maps_columns),
        None => {
            action.remove("partitionColumns");
            stand_in_schema(maps_columns)
        }
    };
    action.insert("schemaString".to_owned(), schema.into());
    action.entry("partitionColumns").or_insert(json!([]));
    if let Value::Object(format) = action.entry("format").or_insert(json!({})) {
        format.entry("provider").or_insert("parquet".into());
    }
}

/// Whether a schema has any column. A malformed one counts as having some, so that the kernel goes on to refuse it.
fn has_columns(schema: &str) -> bool {
    !schema.is_empty() && !Field::parse_schema(schema).is_ok_and(|fields| fields.is_empty())
}

fn stand_in_schema(maps_columns: bool) -> String {
    let metadata = if maps_columns { json!({Field::ID: 1, Field::PHYSICAL_NAME: STAND_IN_COLUMN}) } else { json!({}) };
    let column = json!({"name": STAND_IN_COLUMN, "type": "string", "nullable": true, "metadata": metadata});
    json!({"type": "struct", "fields": [column]}).to_string()
}

/// Removes the stand-in column from the kernel's metadata, which leaves what the log means.
pub fn without_stand_in(mut metadata: Metadata) -> Metadata {
    if metadata.schema_string == stand_in_schema(metadata.maps_columns()) {
        metadata.schema_string = json!({"type": "struct", "fields": []}).to_string();
    }
    metadata
}
