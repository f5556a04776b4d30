//! A view's own conditions and columns decide which files and bytes of its sources it needs.

use datafusion::arrow::datatypes::DataType::{Date32, Decimal128};

use headgate_expression::Type;

use super::columns::{longs, parsed, strings};
use super::support::{TestTable, declare_view};
use crate::types::arrow_of;

/// Each row is a file of its own, with statistics.
fn table() -> TestTable {
    let columns = [
        ("id", longs(0..4)),
        ("region", strings(&["eu", "us", "eu", "NULL"])),
        ("day", parsed(Date32, &["2024-01-01", "2024-02-01", "2025-01-01", "NULL"])),
        ("price", parsed(Decimal128(5, 2), &["1.00", "20.50", "300.00", "NULL"])),
        ("word", strings(&["a", "7", "c", "d"])),
    ];
    TestTable::partitioned("t", &columns, &["region"])
}

#[test]
fn conditions_rule_files_out_and_never_one_with_a_matching_row() {
    const CASES: &[(&str, &[usize])] = &[
        ("SELECT id FROM {t}", &[0, 1, 2, 3]),
        ("SELECT id FROM {t} WHERE upper(region) = 'EU'", &[0, 2]),
        ("SELECT id FROM {t} WHERE region IS NULL OR id < 1", &[0, 3]),
        ("SELECT id FROM {t} WHERE id BETWEEN 1 AND 2 AND region = 'eu'", &[2]),
        ("SELECT id FROM {t} WHERE 1.5 < id", &[2, 3]),
        ("SELECT id FROM {t} WHERE id NOT IN (0, 1)", &[2, 3]),
        ("SELECT id FROM {t} WHERE price > 20.505", &[1, 2]),
        ("SELECT id FROM {t} WHERE price > 100", &[2]),
        ("SELECT id FROM {t} WHERE day >= '2025-01-01'", &[2]),
        ("SELECT id FROM {t} WHERE day > TIMESTAMP '2024-06-01 12:00:00'", &[2]),
        ("SELECT id FROM {t} WHERE word = 'c'", &[2]),
        ("SELECT id FROM {t} WHERE id % 2 = 0", &[0, 1, 2, 3]),
        ("SELECT id FROM {t} WHERE CAST(price AS INT) = 20", &[0, 1, 2, 3]),
        ("SELECT n AS id FROM (SELECT id AS n FROM {t}) WHERE n = 1", &[1]),
        (
            "WITH w AS (SELECT max(id) AS id, region FROM {t} GROUP BY region) SELECT id FROM w WHERE region = 'us'",
            &[1],
        ),
        ("SELECT max(id) AS id FROM {t} HAVING max(id) = 3", &[0, 1, 2, 3]),
        ("SELECT id FROM (SELECT id FROM {t} ORDER BY id LIMIT 2) WHERE id > 0", &[0, 1, 2, 3]),
        ("SELECT id FROM (SELECT id, rank() OVER (ORDER BY id) AS r FROM {t}) WHERE id = 2 AND r = 3", &[0, 1, 2, 3]),
        ("SELECT id FROM {t} WHERE id = 0 UNION ALL SELECT id FROM {t} WHERE id = 3", &[0, 3]),
        ("SELECT a.id FROM {t} a JOIN {t} b ON a.region = b.region WHERE a.id = 0 AND b.id = 2", &[0, 2]),
        ("SELECT a.id FROM {t} a LEFT JOIN {t} b ON a.id = b.id WHERE a.id = 0 AND b.id IS NULL", &[0, 1, 2, 3]),
    ];
    let table = table();
    for (query, files) in CASES {
        let view = declare_view(query, &[&table]).expect(query);
        assert_eq!(view.needed_files(), *files, "{query}");
        assert_eq!(view.read_pruned().ids(), view.read().ids(), "{query}");
    }
}

#[test]
fn each_type_prunes_by_each_comparison_and_loses_no_row() {
    let times = ["1969-12-31 23:59:59.9995", "2024-02-29 00:00:00", "2024-02-29 12:00:00.0005", "2030-01-01 00:00:00"];
    let moments = [
        "'2024-02-29'",
        "DATE '2024-02-29'",
        "TIMESTAMP '2024-02-29 12:00:00.0005'",
        "TIMESTAMP_NTZ '2024-02-29 06:00:00'",
    ];
    let numbers = ["0", "-1.5", "2", "2.00", "2.001", "'2'"];
    for (data_type, values, constants) in [
        (Type::Int, ["-2", "0", "2", "90"], &numbers[..]),
        (Type::Decimal(6, 2), ["-90", "-1.50", "2", "90"], &numbers[..5]),
        (Type::Date, ["1969-12-31", "2024-02-28", "2024-02-29", "2030-01-01"], &moments),
        (Type::Timestamp, times, &moments),
        (Type::TimestampNtz, times, &moments),
        (Type::String, ["a", "b", "bb", "é"], &["'b'", "'ba'"]),
    ] {
        let columns = [("id", longs(0..4)), ("part", longs(0..4)), ("v", parsed(arrow_of(&data_type), &values))];
        let table = TestTable::partitioned("t", &columns, &["part"]);
        for (constant, operator) in
            constants.iter().flat_map(|own| ["=", "<", "<=", ">", ">="].map(|operator| (own, operator)))
        {
            let query = |negation| format!("SELECT id FROM {{t}} WHERE {negation} v {operator} {constant}");
            let views = ["", "NOT"].map(|negation| declare_view(&query(negation), &[&table]).unwrap());
            assert!(views[0].needed_files().len() < 4, "{} on {data_type}", query(""));
            let mut ids = Vec::from_iter(views.iter().flat_map(|view| view.read_pruned().ids()));
            ids.sort_unstable();
            assert_eq!(ids, [0, 1, 2, 3], "{} on {data_type}", query(""));
        }
    }
}

#[test]
fn a_masked_column_rules_no_file_out() {
    let table = table().with_mask("(v STRING) RETURN 'x'", &["word"]).unwrap();
    let table = table.with_mask("(v STRING) RETURN 'x'", &["region"]).unwrap();
    let view = declare_view("SELECT id FROM {t} WHERE word = 'x' AND region = 'x'", &[&table]).unwrap();
    assert_eq!(view.read_pruned().ids(), [0, 1, 2, 3]);
}

#[test]
fn only_the_columns_of_the_view_and_the_policy_are_needed() {
    let filtered = table().with_filter("(w STRING) RETURN w <> 'a'", &["word"]).unwrap();
    for (table, query, chunks, ids) in [
        (table(), "SELECT count(*) AS id FROM {t}", 0, &[4][..]),
        (table(), "SELECT id FROM (SELECT * FROM {t}) WHERE region = 'eu'", 1, &[0, 2]),
        (table(), "SELECT id FROM {t} WHERE year(day) = 2024", 2, &[0, 1]),
        (filtered, "SELECT id FROM {t}", 2, &[1, 2, 3]),
    ] {
        let view = declare_view(query, &[&table]).unwrap();
        assert_eq!(view.needed_chunks(), chunks, "{query}");
        assert_eq!(view.read_pruned().ids(), ids, "{query}");
    }
}

#[test]
fn a_condition_does_not_fail_on_rows_that_an_earlier_one_keeps_from_it() {
    for query in [
        "SELECT id FROM {t} WHERE region = 'us' AND word > 5",
        "SELECT id FROM (SELECT id, CAST(word AS INT) AS n FROM {t} WHERE word RLIKE '^[0-9]+$') WHERE n > 5",
        "SELECT id FROM (SELECT id, region, CAST(word AS INT) AS n FROM {t}) WHERE region = 'us' AND n > 5",
        "SELECT a.id FROM {t} a JOIN {t} b ON a.id = b.id AND b.region = 'us' WHERE a.word > 5",
    ] {
        assert_eq!(declare_view(query, &[&table()]).unwrap().read_pruned().ids(), [1], "{query}");
    }
}
