//! Comparisons follow a column's `CHAR` padding and its collation, or are refused.

use headgate_table::Field;
use serde_json::json;

use super::columns::{longs, string_lists, strings, structs};
use super::support::{TestTable, assert_refused, declare_view};

fn table(values: &[&str], partition_columns: &[&str]) -> TestTable {
    TestTable::partitioned("t", &[("id", longs((1..).take(values.len()))), ("c", strings(values))], partition_columns)
}

fn collated(name: &str, partition_columns: &[&str]) -> TestTable {
    table(&["public", "PRIVATE", "private", "ΟΔΟΣ"], partition_columns).with_metadata(
        "c",
        Field::COLLATIONS,
        json!({"c": name}),
    )
}

fn filtered(table: &TestTable, condition: &str) -> Result<Vec<i64>, String> {
    let table = table.with_property("hidden", "US").with_filter(&format!("(v STRING) RETURN {condition}"), &["c"])?;
    Ok(table.read().ids())
}

#[test]
fn a_char_column_is_padded_also_through_a_parameter() {
    let conditions = [
        "v <> 'US'",
        "v NOT IN ('US', 'FR')",
        "v <> current_recipient('hidden')",
        "nullif(v, 'US') IS NOT NULL",
        "v < 'US'",
    ];
    for partition_columns in [&[][..], &["c"]] {
        // Some writers do not pad.
        let table = table(&["DE  ", "US  ", "US"], partition_columns).with_metadata(
            "c",
            Field::DECLARED_TEXT_TYPE,
            json!("char(4)"),
        );
        for condition in conditions {
            assert_eq!(filtered(&table, condition), Ok(vec![1]), "{condition}");
        }
        assert_refused(filtered(&table, "'US' NOT IN (v)"), "write it with = and OR", "a constant before IN");
    }
}

#[test]
fn a_varchar_column_is_not_padded() {
    let table = table(&["US  ", "US"], &[]).with_metadata("c", Field::DECLARED_TEXT_TYPE, json!("varchar(4)"));
    assert_eq!(filtered(&table, "v <> 'US'"), Ok(vec![1]));
}

#[test]
fn a_comparison_of_a_char_in_a_struct_or_an_array_is_refused() {
    let columns = [
        ("id", longs([1, 2])),
        ("s", structs("c", strings(&["DE  ", "US  "]))),
        ("a", string_lists(&[&["DE  "], &["US  "]])),
    ];
    let table = TestTable::new("t", &columns)
        .with_metadata("s", Field::DECLARED_TEXT_TYPE, json!("struct<c:char(4)>"))
        .with_metadata("a", Field::DECLARED_TEXT_TYPE, json!("array<char(4)>"));
    let on_struct = |condition| table.with_filter(&format!("(s STRUCT<c: STRING>) RETURN {condition}"), &["s"]);
    // Spark compares such a field without padding the constant, and so would show the rows of 'US'.
    for condition in ["s.c <> 'US'", "s.c NOT IN ('US', 'FR')"] {
        assert_refused(on_struct(condition), "write rtrim(x)", condition);
    }
    assert_eq!(on_struct("rtrim(s.c) <> 'US'").unwrap().read().ids(), [1]);
    for condition in ["a[0] <> 'US'", "NOT array_contains(a, 'US')", "forall(a, x -> x <> 'US')"] {
        assert_refused(table.with_filter(&format!("(a ARRAY<STRING>) RETURN {condition}"), &["a"]), "CHAR", condition);
    }
}

#[test]
fn a_comparison_ignores_case_where_the_column_does() {
    const CASES: &[(&str, &[i64])] = &[
        ("v <> 'private'", &[1, 4]),
        ("v NOT IN ('Private', 'οδος')", &[1]),
        ("upper(v) <> 'private'", &[1, 4]),
        ("CASE v WHEN 'PUBLIC' THEN true END", &[1]),
        ("v > 'PRIVATE'", &[1, 4]),
        ("decode(CAST(v AS BINARY), 'UTF-8') <> 'private'", &[1, 2, 4]),
    ];
    for partition_columns in [&[][..], &["c"]] {
        for (condition, ids) in CASES {
            assert_eq!(
                filtered(&collated("spark.UTF8_LCASE", partition_columns), condition).unwrap(),
                *ids,
                "{condition}"
            );
        }
    }
    assert_eq!(filtered(&collated("spark.UTF8_BINARY", &[]), "v NOT LIKE 'priv%'"), Ok(vec![1, 2, 4]));
}

#[test]
fn what_would_go_by_the_bytes_of_collated_text_is_refused() {
    let table = collated("spark.UTF8_LCASE", &[]);
    for condition in ["v NOT LIKE 'priv%'", "NOT contains(v, 'priv')", "instr(lower(v), 'p') = 0", "hash(v) > 0"] {
        assert_refused(filtered(&table, condition), "compares by UTF8_LCASE", condition);
    }
    for query in [
        "SELECT DISTINCT c FROM {t}",
        "SELECT c, count(*) AS n FROM {t} GROUP BY c",
        "SELECT max(c) AS c FROM {t}",
        "SELECT count(DISTINCT c) AS n FROM {t}",
        "SELECT id FROM {t} ORDER BY c LIMIT 1",
        "SELECT 'private' AS c EXCEPT SELECT c FROM {t}",
        "SELECT id FROM {t} WHERE 'private' IN (SELECT c FROM {t})",
        "SELECT id FROM (SELECT id, lag(c) OVER (ORDER BY id) AS c FROM {t}) WHERE c LIKE 'p%'",
    ] {
        assert_refused(declare_view(query, &[&table]), "compares by UTF8_LCASE", query);
    }
    assert_refused(
        filtered(&collated("icu.de_CI.75.1", &[]), "v <> 'private'"),
        "compares by DE_CI",
        "another collation",
    );
}

#[test]
fn a_view_joins_and_passes_on_collated_text() {
    let query = "SELECT a.id, a.c FROM (SELECT * FROM {t}) a JOIN {t} b ON a.c = b.c WHERE b.id = 3";
    assert_eq!(declare_view(query, &[&collated("spark.UTF8_LCASE", &[])]).unwrap().read().ids(), [2, 3]);
}
