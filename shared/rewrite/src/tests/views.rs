//! A view's types, aggregates and windows give Spark's rows, or are refused when the view is declared.

use datafusion::arrow::datatypes::DataType::{Date32, Decimal128, Float64, Int32};

use super::columns::{parsed, strings, timestamps};
use super::support::{TestTable, assert_refused, declare_view};

fn table() -> TestTable {
    let columns = [
        ("id", parsed(Int32, &["1", "2", "3", "4"])),
        ("g", strings(&["a", "a", "a", "b"])),
        ("price", parsed(Decimal128(5, 2), &["10.25", "0.10", "NULL", "2.50"])),
        ("x", parsed(Float64, &["-2.5", "NaN", "0.5", "NULL"])),
        ("d", parsed(Date32, &["2024-01-01", "2024-01-20", "2024-03-01", "NULL"])),
        ("t", timestamps(&["2024-01-01 12:00:00"; 4])),
    ];
    TestTable::new("t", &columns)
}

/// Each query stands beside the values that Spark 3.5 gives for its column `v`, sorted as text.
const SERVED: &[(&str, &str)] = &[
    ("SELECT CASE WHEN id > 1 THEN 0 ELSE price END AS v FROM {t}", "0.00 0.00 0.00 10.25"),
    ("SELECT sum(CASE WHEN id = 2 THEN 0.0 ELSE price END) AS v FROM {t}", "12.75"),
    (
        "SELECT CASE WHEN id = 1 THEN 1 ELSE x END AS v FROM {t} GROUP BY CASE WHEN id = 1 THEN 1 ELSE x END",
        "0.5 1.0 NULL NaN",
    ),
    ("SELECT 0.5 AS v UNION ALL SELECT price FROM {t} WHERE id = 1", "0.50 10.25"),
    ("SELECT id AS v FROM {t} WHERE id = 1 UNION SELECT 5000000000", "1 5000000000"),
    ("SELECT NULL AS v UNION ALL SELECT d FROM {t} WHERE id = 1", "2024-01-01 NULL"),
    ("SELECT avg(id) FILTER (WHERE id < 3) AS v FROM {t} GROUP BY g", "1.5 NULL"),
    ("SELECT sum(price) AS v, count(DISTINCT id) AS n FROM {t} GROUP BY g", "10.35 2.50"),
    ("SELECT sum(v) AS v FROM (SELECT price AS v FROM {t} UNION ALL SELECT NULL UNION ALL SELECT 1.00) q", "13.85"),
    ("SELECT (SELECT count(*) FROM {t} b WHERE b.d = a.t) AS v FROM {t} a", "0 0 0 0"),
    ("SELECT avg(price) AS v FROM {t} GROUP BY g", "2.500000 5.175000"),
    ("SELECT avg(id) OVER (ORDER BY id ROWS 1 PRECEDING) AS v FROM {t}", "1.0 1.5 2.5 3.5"),
    ("SELECT min(x) AS v FROM {t} GROUP BY g HAVING isnan(max(x)) OR g = 'b'", "-2.5 NULL"),
    ("SELECT max(x) FILTER (WHERE id <> 2) AS v FROM {t} GROUP BY g", "0.5 NULL"),
    ("SELECT count(*) OVER (ORDER BY to_timestamp(d) RANGE INTERVAL '30' DAY PRECEDING) AS v FROM {t}", "1 1 1 2"),
    ("SELECT last_value(price) IGNORE NULLS OVER (ORDER BY id) AS v FROM {t}", "0.10 0.10 10.25 2.50"),
    ("SELECT * FROM (SELECT id AS v FROM {t} ORDER BY id DESC LIMIT 2) q", "3 4"),
];

/// Each query stands beside some words of its refusal.
const REFUSED: &[(&str, &str)] = &[
    ("SELECT id AS v FROM {t} UNION ALL SELECT price FROM {t}", "CAST it to one type"),
    ("SELECT NULL AS v UNION SELECT d FROM {t} UNION SELECT t FROM {t}", "CAST it to one type"),
    ("SELECT coalesce(v, 0) AS v FROM (SELECT NULL AS v UNION ALL SELECT price FROM {t}) q", "CAST it to one type"),
    ("SELECT coalesce(v, 0) AS v FROM (SELECT 0.0 AS v UNION ALL SELECT price FROM {t}) q", "CAST it to one type"),
    ("SELECT * FROM (SELECT id FROM {t} ORDER BY id DESC) q LIMIT 2", "beside the LIMIT"),
    ("WITH q AS (SELECT id FROM {t} ORDER BY id DESC) SELECT * FROM q LIMIT 2", "beside the LIMIT"),
    ("SELECT count(*) OVER (ORDER BY d RANGE BETWEEN 30 PRECEDING AND CURRENT ROW) AS v FROM {t}", "needs an interval"),
    ("SELECT last_value(price, true) OVER (ORDER BY id) AS v FROM {t}", "IGNORE NULLS"),
    ("SELECT size(collect_list(DISTINCT g)) AS v, count(*) AS n FROM {t}", "takes no DISTINCT"),
    ("SELECT try_sum(DISTINCT id) AS v FROM {t}", "takes no DISTINCT"),
];

#[test]
fn a_view_gives_sparks_values() {
    let table = table();
    for (query, expected) in SERVED {
        let mut values = declare_view(query, &[&table]).expect(query).read().texts("v");
        values.sort();
        assert_eq!(values.join(" "), *expected, "{query}");
    }
}

#[test]
fn a_view_that_would_give_other_values_is_refused() {
    let table = table();
    for (query, words) in REFUSED {
        assert_refused(declare_view(query, &[&table]), words, query);
    }
}
