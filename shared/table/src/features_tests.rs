//! These tests check which format a client gets for a table's features, and what it is told when none fits.

use headgate_model::{ErrorKind, Result};
use headgate_protocol::capabilities::{Capabilities, Format};
use serde_json::{Value, from_value, json};

use crate::configuration::TableConfiguration;
use crate::features::TableFeatures;

const BOTH_FORMATS_AND_ALL_FEATURES: &str = "responseformat=delta,parquet;\
    readerfeatures=deletionvectors,columnmapping,timestampntz,typewidening,varianttype,variantshredding";

/// Returns the features of a table that has one column.
fn table(protocol: Value, column: Value, configuration: Value) -> TableFeatures {
    let metadata = json!({
        "id": "test",
        "format": {"provider": "parquet"},
        "schemaString": json!({"type": "struct", "fields": [column]}).to_string(),
        "partitionColumns": [],
        "configuration": configuration,
    });
    let mut features = TableFeatures::default();
    features.note_configuration(
        &TableConfiguration::new(from_value(protocol).unwrap(), from_value(metadata).unwrap()).unwrap(),
    );
    features
}

fn protocol(features: &[&str]) -> Value {
    json!({"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features})
}

fn column(data_type: &str, metadata: Value) -> Value {
    json!({"name": "value", "type": data_type, "nullable": true, "metadata": metadata})
}

fn plain_table() -> TableFeatures {
    table(json!({"minReaderVersion": 1, "minWriterVersion": 2}), column("long", json!({})), json!({}))
}

/// One file has a deletion vector, whether or not the table's property allows new ones.
fn with_deletion_vector(enabled: &str) -> TableFeatures {
    let configuration = json!({"delta.enableDeletionVectors": enabled});
    let mut features = table(protocol(&["deletionVectors"]), column("long", json!({})), configuration);
    features.note_vectors(1);
    features
}

fn with_column_mapping(mode: &str) -> TableFeatures {
    let mapped = column("long", json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}));
    table(json!({"minReaderVersion": 2, "minWriterVersion": 5}), mapped, json!({"delta.columnMapping.mode": mode}))
}

fn with_widened_column(feature: &str) -> TableFeatures {
    let widened = column("long", json!({"delta.typeChanges": [{"fromType": "integer", "toType": "long"}]}));
    table(protocol(&[feature]), widened, json!({}))
}

fn with_variant_column(features: &[&str]) -> TableFeatures {
    table(protocol(features), column("variant", json!({})), json!({}))
}

fn format_for(table: &TableFeatures, capabilities: &str) -> Result<Format> {
    table.choose_format(&Capabilities::parse(capabilities).unwrap())
}

#[track_caller]
fn assert_refused(table: &TableFeatures, capabilities: &str, words: &str) {
    let error = format_for(table, capabilities).expect_err(words);
    assert_eq!(error.kind, ErrorKind::Unsupported, "{capabilities}");
    assert!(error.message.contains(words), "{capabilities}: {words} is not in {}", error.message);
}

#[test]
fn the_reply_names_the_one_format_that_was_chosen() {
    for (capabilities, expected) in [
        ("", "responseformat=parquet"),
        ("responseformat=parquet", "responseformat=parquet"),
        ("responseformat=delta", "responseformat=delta"),
        ("responseformat=delta,parquet;readerfeatures=deletionvectors", "responseformat=parquet"),
        ("ResponseFormat=DELTA; unknown=1; readerFeatures=DeletionVectors", "responseformat=delta"),
        ("responseformat=orc,delta", "responseformat=delta"),
    ] {
        let client = Capabilities::parse(capabilities).unwrap();
        let format = plain_table().choose_format(&client).unwrap();
        assert_eq!(client.response_header(format), expected, "{capabilities}");
    }
}

#[test]
fn only_a_client_that_lists_a_used_feature_is_served_and_the_others_are_told_what_to_send() {
    for (table, feature) in [
        (with_deletion_vector("true"), "deletionVectors"),
        (with_deletion_vector("false"), "deletionVectors"),
        (with_column_mapping("name"), "columnMapping"),
        (with_column_mapping("id"), "columnMapping"),
        (with_widened_column("typeWidening"), "typeWidening"),
        (with_widened_column("typeWidening-preview"), "typeWidening"),
        (with_variant_column(&["variantType"]), "variantType"),
        (with_variant_column(&["variantType-preview"]), "variantType"),
        (with_variant_column(&["variantType", "variantShredding"]), "variantType"),
    ] {
        let advice = format!("responseformat=delta;readerfeatures={}", feature.to_lowercase());
        for capabilities in ["", "responseformat=parquet", "responseformat=delta", "responseformat=parquet,delta"] {
            assert_refused(&table, capabilities, feature);
            assert_refused(&table, capabilities, &advice);
        }
        assert_eq!(format_for(&table, BOTH_FORMATS_AND_ALL_FEATURES).unwrap(), Format::Delta, "{feature}");
    }
}

#[test]
fn a_shredded_variant_needs_a_client_that_reads_shredded_variants() {
    let table = with_variant_column(&["variantType", "variantShredding"]);
    assert_refused(&table, "responseformat=delta;readerfeatures=varianttype", "uses variantShredding");
}
