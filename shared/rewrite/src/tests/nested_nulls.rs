//! Arrow keeps values under a null struct, map or list. No filter, mask or view may see them.

use std::sync::Arc;

use datafusion::arrow::array::StructArray;
use datafusion::arrow::datatypes::{DataType, Field};

use super::columns::{longs, maps, string_lists, strings, structs};
use super::support::{TestTable, declare_view};

/// These are the name and the SQL type of each nested column.
const NESTED_COLUMNS: [(&str, &str); 3] =
    [("box", "STRUCT<word: STRING>"), ("tags", "MAP<STRING, STRING>"), ("words", "ARRAY<STRING>")];

/// Each expression reads a value inside a nested column.
const MEMBERS: &[&str] = &[
    "box.word",
    "box['word']",
    "tags['k']",
    "map_values(tags)[0]",
    "map_keys(tags)[0]",
    "words[0]",
    "element_at(words, 1)",
    "array_join(words, '')",
    "array_max(words)",
    "array_distinct(words)[0]",
];

/// Each expression gives the column `{0}` in the first row, and a null in the second.
const HIDERS: &[&str] =
    &["CASE WHEN id = 1 THEN {0} END", "CASE id WHEN 1 THEN {0} ELSE NULL END", "if(id = 1, {0}, NULL)"];

fn table() -> TestTable {
    let columns = [
        ("id", longs([1, 2])),
        ("box", structs("word", strings(&["open", "secret"]))),
        ("tags", maps("k", strings(&["open", "secret"]))),
        ("words", string_lists(&[&["open"], &["secret"]])),
    ];
    TestTable::new("t", &columns)
}

fn assert_only_the_first_row_has_values(table: &TestTable, source: &str) {
    let columns = Vec::from_iter(MEMBERS.iter().enumerate().map(|(number, member)| format!("{member} AS c{number}")));
    let query = format!("SELECT id, {} FROM {source}", columns.join(", "));
    let output = declare_view(&query, &[table]).expect(source).read();
    assert_eq!(output.ids(), [1, 2], "{source}");
    for (number, member) in MEMBERS.iter().enumerate() {
        for (id, value) in output.texts("id").iter().zip(output.texts(&format!("c{number}"))) {
            assert_eq!(value == "NULL", id == "2", "{member} of {source} is {value} in row {id}");
        }
    }
}

#[test]
fn a_required_member_of_a_null_struct_is_null_to_a_filter() {
    const CASES: &[(&str, &[i64])] =
        &[("o.id = 7", &[2]), ("o.id <> 8", &[2]), ("o.id IS NULL", &[1, 3]), ("o['id'] >= 0", &[2])];
    let required = vec![Field::new("id", DataType::Int64, false)];
    let owners = StructArray::new(required.into(), vec![longs([0, 7, 0])], Some(vec![false, true, false].into()));
    let table = TestTable::new("t", &[("id", longs(1..=3)), ("owner", Arc::new(owners))]);
    for (condition, ids) in CASES {
        let filtered = table.with_filter(&format!("(o STRUCT<id: BIGINT>) RETURN {condition}"), &["owner"]);
        assert_eq!(filtered.expect(condition).read().ids(), *ids, "{condition}");
    }
}

#[test]
fn a_view_finds_nothing_under_a_mask() {
    let mut table = table();
    for (name, sql_type) in NESTED_COLUMNS {
        let mask = format!("(v {sql_type}, id BIGINT) RETURN CASE WHEN id = 1 THEN v END");
        table = table.with_mask(&mask, &[name, "id"]).unwrap();
    }
    assert_only_the_first_row_has_values(&table, "{t}");
}

#[test]
fn a_view_finds_nothing_under_its_own_null() {
    let table = table();
    for hider in HIDERS {
        let hidden = NESTED_COLUMNS.map(|(name, _)| format!("{} AS {name}", hider.replace("{0}", name)));
        assert_only_the_first_row_has_values(&table, &format!("(SELECT id, {} FROM {{t}})", hidden.join(", ")));
    }
}
