//! These tests check that hints leave out the files that cannot match, and only those.

use std::sync::Arc;

use headgate_protocol::delta::present_values;
use headgate_protocol::request::Hints;
use serde_json::{Value, from_value, json};

use crate::configuration::TableConfiguration;
use crate::file::DataFile;
use crate::prune::{Filter, Matches};

/// A test table has files that are named by one letter each.
struct TestTable {
    config: Arc<TableConfiguration>,
    files: Vec<DataFile>,
}

impl TestTable {
    fn new(fields: &[Value], partition_columns: &[&str], column_mapping: &str, files: Vec<DataFile>) -> Self {
        let protocol = json!({"minReaderVersion": 2, "minWriterVersion": 5});
        let metadata = json!({
            "id": "test",
            "format": {"provider": "parquet"},
            "schemaString": struct_of(fields).to_string(),
            "partitionColumns": partition_columns,
            "configuration": {"delta.columnMapping.mode": column_mapping},
        });
        let config = TableConfiguration::new(from_value(protocol).unwrap(), from_value(metadata).unwrap()).unwrap();
        Self { config: Arc::new(config), files }
    }

    fn filter(&self, hints: &Hints) -> Filter {
        hints.check_limits().unwrap();
        Filter::of(hints, &self.config).unwrap()
    }

    /// Returns the names of the files that the hints keep.
    fn kept(&self, hints: &Hints) -> String {
        let filter = self.filter(hints);
        self.files.iter().filter(|file| filter.judge(file) != Matches::NoRow).map(|file| &*file.path).collect()
    }
}

fn field(name: &str, data_type: impl Into<Value>) -> Value {
    json!({"name": name, "type": data_type.into(), "nullable": true, "metadata": {}})
}

fn mapped_field(name: &str, data_type: impl Into<Value>, physical_name: &str) -> Value {
    let mut field = field(name, data_type);
    field["metadata"] = json!({"delta.columnMapping.physicalName": physical_name});
    field
}

fn struct_of(fields: &[Value]) -> Value {
    json!({"type": "struct", "fields": fields})
}

fn file(name: &str, partition_values: Value) -> DataFile {
    DataFile::new(name.to_owned(), 1, 1).with_partition_values(present_values(partition_values).unwrap())
}

fn stats(min: &Value, max: &Value, nulls: &Value) -> Option<String> {
    Some(json!({"numRecords": 10, "minValues": min, "maxValues": max, "nullCount": nulls}).to_string())
}

fn sql_hints(hints: Value) -> Hints {
    Hints { predicate_hints: hints, ..Hints::default() }
}

fn sql_hint(text: &str) -> Hints {
    sql_hints(json!([text]))
}

/// Clients send the tree as text inside the request's JSON.
fn json_hint(tree: &Value) -> Hints {
    raw_json_hint(tree.to_string())
}

fn raw_json_hint(hint: impl Into<Value>) -> Hints {
    Hints { json_predicate_hints: hint.into(), ..Hints::default() }
}

fn column(name: &str, value_type: &str) -> Value {
    json!({"op": "column", "name": name, "valueType": value_type})
}

fn literal(value: &str, value_type: &str) -> Value {
    json!({"op": "literal", "value": value, "valueType": value_type})
}

fn op(name: &str, children: &[Value]) -> Value {
    json!({"op": name, "children": children})
}

fn compare(name: &str, comparison: &str, value: &str, value_type: &str) -> Value {
    op(comparison, &[column(name, value_type), literal(value, value_type)])
}

fn in_emea() -> Value {
    compare("region", "equal", "EMEA", "string")
}

fn is_seven() -> Value {
    compare("id", "equal", "7", "long")
}

fn orders() -> TestTable {
    let fields = [
        field("id", "long"),
        field("cap", "long"),
        field("seen", "timestamp"),
        field("address", struct_of(&[field("city", "string")])),
        field("region", "string"),
        field("day", "date"),
    ];
    let files = [
        ("a", Some("EMEA"), "2024-01-01", [1, 4], "Oslo", 0, "2024-01-01T10:00:00.123Z"),
        ("b", Some("APAC"), "2024-01-02", [5, 10], "Tokyo", 3, "2024-01-02T10:00:00.000Z"),
        ("c", None, "2024-01-03", [11, 11], "Lima", 0, "2024-01-03T10:00:00.000Z"),
    ];
    let files = files.map(|(name, region, day, ids, city, null_cities, seen)| {
        let [min, max] = ids.map(|id| json!({"id": id, "cap": 4, "address": {"city": city}, "seen": seen}));
        let nulls = json!({"id": 0, "cap": 0, "seen": 0, "address": {"city": null_cities}});
        file(name, json!({"region": region, "day": day})).with_stats(stats(&min, &max, &nulls))
    });
    TestTable::new(&fields, &["day", "region"], "none", files.into())
}

/// Returns a table of one file, `a`, whose ids go from 1 to 3.
fn three_ids() -> TestTable {
    let stats = stats(&json!({"id": 1}), &json!({"id": 3}), &json!({"id": 0}));
    TestTable::new(&[field("id", "long")], &[], "none", vec![file("a", json!({})).with_stats(stats)])
}

#[test]
fn both_syntaxes_keep_the_same_files() {
    let table = orders();
    let is_eleven = || compare("id", "equal", "11", "long");
    let region_is_null = || op("isNull", &[column("region", "string")]);
    let not_understood = || op("isNull", &[literal("1", "int")]);
    for (sql, tree, expected) in [
        ("region = 'EMEA'", in_emea(), "a"),
        ("`REGION` <> 'EMEA'", op("not", &[in_emea()]), "b"),
        ("region IS NULL", region_is_null(), "c"),
        ("region IS NOT NULL", op("not", &[region_is_null()]), "ab"),
        ("day >= DATE '2024-01-02'", compare("day", "greaterThanOrEqual", "2024-01-02", "date"), "bc"),
        ("day < '2024-01-02'", compare("day", "lessThan", "2024-01-02", "date"), "a"),
        ("id = 7", is_seven(), "b"),
        ("NOT (id = 7)", op("not", &[is_seven()]), "abc"),
        ("id != 11", op("not", &[is_eleven()]), "ab"),
        ("id <= 5L", compare("id", "lessThanOrEqual", "5", "int"), "ab"),
        ("id < -5L", compare("id", "lessThan", "-5", "long"), ""),
        ("10 < id", op("lessThan", &[literal("10", "long"), column("id", "long")]), "c"),
        ("id > 11", compare("id", "greaterThan", "11", "long"), ""),
        ("id IN (7, 11)", op("or", &[is_seven(), is_eleven()]), "bc"),
        ("id = 7 AND region = 'EMEA'", op("and", &[is_seven(), in_emea()]), ""),
        ("id = 7 OR region = 'EMEA'", op("or", &[is_seven(), in_emea()]), "ab"),
        ("id > cap", op("greaterThan", &[column("id", "long"), column("cap", "long")]), "bc"),
        ("address.city = 'Lima'", compare("address.city", "equal", "Lima", "string"), "c"),
        ("address.city IS NULL", op("isNull", &[column("address.city", "string")]), "b"),
        ("id = 7 AND f(id)", op("and", &[is_seven(), not_understood()]), "b"),
        ("id = 7 OR f(id)", op("or", &[is_seven(), not_understood()]), "abc"),
        ("NOT (id = 7 AND f(id))", op("not", &[op("and", &[is_seven(), op("like", &[])])]), "abc"),
    ] {
        assert_eq!(table.kept(&sql_hint(sql)), expected, "{sql}");
        assert_eq!(table.kept(&json_hint(&tree)), expected, "{tree}");
    }
}

#[test]
fn times_cut_to_milliseconds_by_the_writer_or_the_client_keep_their_file() {
    let table = orders();
    for (comparison, time, expected) in [
        ("equal", "2024-01-01T10:00:00.123999Z", "a"),
        ("greaterThan", "2024-01-01T10:00:00.123Z", "abc"),
        ("lessThan", "2024-01-01T10:00:00.123Z", "a"),
        ("equal", "2024-01-01T10:00:00.130Z", ""),
    ] {
        let tree = compare("seen", comparison, time, "timestamp");
        assert_eq!(table.kept(&json_hint(&tree)), expected, "{tree}");
    }
}

#[test]
fn timestamp_partitions_are_understood_with_and_without_a_zone() {
    let files = vec![
        file("a", json!({"at": "2024-01-01 10:00:00"})),
        file("b", json!({"at": "2024-01-01T10:00:00.000000Z"})),
        file("c", json!({"at": "2024-01-05 10:00:00.5"})),
    ];
    let table = TestTable::new(&[field("id", "long"), field("at", "timestamp")], &["at"], "none", files);
    // A time without a zone is sent as UTC, so every reader takes it for the same instant.
    for (time, expected) in [
        ("2024-01-01T10:00:00Z", "ab"),
        ("2024-01-01T23:00:00Z", ""),
        ("2024-01-05T10:00:00Z", ""),
        ("2024-01-05T10:00:00.5Z", "c"),
    ] {
        assert_eq!(table.kept(&json_hint(&compare("at", "equal", time, "timestamp"))), expected, "{time}");
    }
}

#[test]
fn hints_name_mapped_columns_by_their_logical_names() {
    // The first two columns have swapped names, so a look-up by physical name would prune the wrong file.
    let fields = [
        mapped_field("x", "long", "y"),
        mapped_field("y", "long", "x"),
        mapped_field("region", "string", "col-3"),
        mapped_field("address", struct_of(&[mapped_field("zip code", "long", "col-5")]), "col-4"),
    ];
    let files = [("a", "EMEA", 1, 2), ("b", "APAC", 2, 1)].map(|(name, region, x, y)| {
        let values = json!({"y": x, "x": y, "col-4": {"col-5": x}});
        file(name, json!({"col-3": region})).with_stats(stats(&values, &values, &json!({})))
    });
    let table = TestTable::new(&fields, &["region"], "name", files.into());
    for (hints, expected) in [
        (sql_hint("x = 1"), "a"),
        (json_hint(&compare("x", "equal", "1", "long")), "a"),
        (sql_hint("region = 'EMEA'"), "a"),
        (json_hint(&in_emea()), "a"),
        (sql_hint("address.`zip code` = 2"), "b"),
        (json_hint(&compare("address.zip code", "equal", "2", "long")), "b"),
        (sql_hint("`col-3` = 'EMEA'"), "ab"),
    ] {
        assert_eq!(table.kept(&hints), expected, "{hints:?}");
    }
}

#[test]
fn a_hint_that_cannot_be_used_keeps_every_file_and_has_a_reason_for_the_log() {
    let table = orders();
    for hints in [
        json_hint(&compare("id", "equal", "7", "integer")),
        json_hint(&compare("id", "=", "7", "long")),
        json_hint(&json!([is_seven()])),
        json_hint(&compare("id", "lessThan", "2", "string")),
        json_hint(&compare("day", "equal", "2024-01-01T00:00:00Z", "timestamp")),
        json_hint(&compare("id", "equal", "seven", "long")),
        json_hint(&compare("missing", "equal", "7", "long")),
        json_hint(&op("equal", &[column("id", "long")])),
        json_hint(&op("or", &[])),
        raw_json_hint("{not json"),
        raw_json_hint(7),
        raw_json_hint(r#"{"op":"not","children":["#.repeat(1000)),
        sql_hint("id ="),
        sql_hint("id = 7; id"),
        sql_hints(json!([7])),
        sql_hints(json!({})),
        sql_hint(&"(".repeat(1000)),
        sql_hint("region = 1"),
    ] {
        assert_eq!(table.kept(&hints), "abc", "{hints:?}");
        let filter = table.filter(&hints);
        assert!(filter.predicate.first_skipped().is_some_and(|reason| !reason.is_empty()), "{hints:?}");
    }
}

#[test]
fn a_hint_that_would_make_the_parser_go_back_at_every_level_is_skipped() {
    let table = three_ids();
    for part in ["INTERVAL ", "CAST(", "NOT (", "NOT - ", "ARRAY<", "(SELECT 1 FROM "] {
        assert_eq!(table.kept(&sql_hints(json!([part.repeat(40), part.repeat(900)]))), "a", "{part}");
    }
}

fn nested_sql(depth: usize) -> Hints {
    sql_hint(&format!("{}id > 0{}", "(".repeat(depth), ")".repeat(depth)))
}

/// With an odd number of negations, every row matches.
fn nested_json(depth: usize) -> Hints {
    let innermost = op("or", &[op("isNull", &[column("id", "long")])]);
    let negations = depth - 3;
    raw_json_hint(format!("{}{innermost}{}", r#"{"op":"not","children":["#.repeat(negations), "]}".repeat(negations)))
}

fn many_hints(count: usize) -> Hints {
    sql_hints(json!(vec!["id > 0"; count]))
}

#[test]
fn hints_at_a_limit_are_judged_and_those_past_it_are_refused() {
    let table = three_ids();
    for (at_limit, past_limit, words) in [
        (nested_sql(1000), nested_sql(1001), "limit is 1000"),
        (nested_json(1000), nested_json(1001), "limit is 1000"),
        (many_hints(20_000), many_hints(20_001), "limit is 20000"),
    ] {
        assert_eq!(table.kept(&at_limit), "a", "{words}");
        let message = past_limit.check_limits().unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
