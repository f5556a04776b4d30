//! Decides whether a file's footer has anything that a recipient may not see.

use datafusion::arrow::datatypes::{DataType as Arrow, Field as ArrowField};
use headgate_table::policy::PolicyPlan;
use headgate_table::{DataType, Field};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, PARQUET_FIELD_ID_META_KEY, parquet_to_arrow_schema};
use parquet::file::metadata::{FileMetaData, KeyValue};

const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const HARMLESS: [&str; 2] = ["org.apache.spark.version", ARROW_SCHEMA_META_KEY];

/// Whether the footer shows only what the policy does. Writers can put anything into its key-value metadata, so an
/// unknown key counts as hidden.
pub fn shows_only_visible(footer: &FileMetaData, policy_plan: &PolicyPlan) -> bool {
    let is_harmless = |KeyValue { key, value }: &KeyValue| match (key.as_str(), value) {
        (SPARK_SCHEMA, Some(schema)) => Field::parse_schema(schema).is_ok_and(|fields| {
            fields
                .into_iter()
                .all(|field| policy_plan.shows_unmasked(&field.name) && field.clone().keeping(&|_| false) == field)
        }),
        (key, _) => HARMLESS.contains(&key),
    };
    let Ok(schema) = parquet_to_arrow_schema(footer.schema_descr(), footer.key_value_metadata()) else { return false };
    footer.key_value_metadata().into_iter().flatten().all(is_harmless)
        && schema.metadata().keys().all(|key| key == SPARK_SCHEMA || HARMLESS.contains(&key.as_str()))
        && schema.fields().iter().all(|stored| {
            policy_plan.shows_unmasked(stored.name()) && is_among(stored, &policy_plan.shown.schema.fields)
        })
}

fn is_among(stored: &ArrowField, fields: &[Field]) -> bool {
    fields.iter().any(|field| field.name == *stored.name() && is_covered(stored, &field.data_type))
}

fn is_covered(stored: &ArrowField, by: &DataType) -> bool {
    let has_no_metadata = stored.metadata().keys().all(|key| key == PARQUET_FIELD_ID_META_KEY);
    has_no_metadata
        && match (stored.data_type(), by) {
            (Arrow::Struct(inner), DataType::Struct { fields }) => inner.iter().all(|stored| is_among(stored, fields)),
            (Arrow::List(element), DataType::Array { element_type, .. }) => is_covered(element, element_type),
            (Arrow::Map(entry, _), DataType::Map { key_type, value_type, .. }) => {
                matches!(entry.data_type(), Arrow::Struct(parts) if parts.iter().zip([key_type, value_type]).all(|(part, by)| is_covered(part, by)))
            }
            (stored, DataType::Primitive(_)) => !stored.is_nested(),
            _ => false,
        }
}
