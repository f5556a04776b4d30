//! A subquery or join in a view gives the rows that SQL defines, or is refused when the view is declared.

use datafusion::arrow::datatypes::DataType::{Float64, Int64};

use super::columns::{longs, parsed};
use super::support::{TestTable, assert_refused, declare_view};

fn tables() -> [TestTable; 2] {
    let t = [
        ("id", longs(1..=5)),
        ("x", parsed(Int64, &["1", "2", "NULL", "4", "5"])),
        ("g", parsed(Int64, &["1", "1", "2", "3", "NULL"])),
        ("f", parsed(Float64, &["0.5", "0.5", "2", "3", "NULL"])),
    ];
    let u = [("y", parsed(Int64, &["1", "NULL", "4", "7"])), ("g", longs([1, 1, 2, 2]))];
    [TestTable::new("t", &t), TestTable::new("u", &u)]
}

fn query(condition: &str) -> String {
    format!("SELECT id FROM {{t}} t WHERE {condition}")
}

/// Each condition stands beside the ids that DuckDB selects with it.
const SERVED: &[(&str, &[i64])] = &[
    ("x IN (SELECT y FROM {u})", &[1, 4]),
    ("x NOT IN (SELECT y FROM {u})", &[]),
    ("id > 1 AND x NOT IN (SELECT y FROM {u} WHERE y > 0)", &[2, 5]),
    ("id = 2 OR x IN (SELECT y FROM {u})", &[1, 2, 4]),
    ("x IN (SELECT y FROM {u} u WHERE u.g >= t.g)", &[1]),
    ("id = 1 OR NOT EXISTS (SELECT 1 FROM {u} u WHERE u.y = t.x)", &[1, 2, 3, 5]),
    ("EXISTS (SELECT 1 FROM {u} u WHERE u.g = t.g LIMIT 1)", &[1, 2, 3]),
    ("EXISTS (SELECT g FROM {u} u WHERE u.g = t.g GROUP BY g HAVING count(y) = 1)", &[1, 2]),
    ("0 = (SELECT count(*) FROM {u} u WHERE u.g = t.g)", &[4, 5]),
    ("x < (SELECT max(y) + 1 FROM {u} u WHERE u.g = t.g)", &[1]),
    ("(SELECT 1 FROM {u} WHERE y = 100) IS NOT NULL", &[]),
    ("1 < (SELECT count(*) FROM {t} b WHERE b.f = t.f)", &[1, 2]),
    ("coalesce((SELECT 1 FROM {u} WHERE y = 100), 0) = 0", &[1, 2, 3, 4, 5]),
    ("(SELECT count(*) FROM {u} u WHERE u.g = t.g GROUP BY u.g) IS NOT NULL", &[1, 2, 3]),
    ("(SELECT count(*) FROM {u} u WHERE u.g = t.g HAVING count(*) > 0) IS NULL", &[4, 5]),
    ("id IN (SELECT a.id FROM {t} a JOIN {t} b ON a.g IS NOT DISTINCT FROM b.g WHERE a.x = b.x)", &[1, 2, 4, 5]),
    ("id IN (SELECT a.id FROM {t} a JOIN {u} u ON u.y = a.x JOIN {t} b ON b.g IS NOT DISTINCT FROM a.g)", &[1, 4]),
];

/// DataFusion would select other rows with these conditions.
const REFUSED: &[&str] = &[
    "id >= ALL (SELECT id FROM {t})",
    "x = ANY (SELECT x FROM {t} WHERE id = 2)",
    "EXISTS (SELECT 1 FROM {u} u WHERE u.g = t.g GROUP BY ROLLUP(y))",
    "id IN (SELECT r FROM {t} a, LATERAL (SELECT rank() OVER (ORDER BY y) AS r FROM {u} u WHERE u.g = a.g) w)",
    "id IN (SELECT g FROM {u} u RIGHT JOIN {t} a USING (g))",
    "id IN (SELECT g FROM (SELECT * FROM {t} z NATURAL LEFT JOIN {u} a) w)",
    "id = 1 OR x NOT IN (SELECT y FROM {u})",
    "3 NOT IN (SELECT y FROM {u})",
    "NOT (id = 1 OR x IN (SELECT y FROM {u}))",
    "(x IN (SELECT y FROM {u})) IS NULL",
    "x NOT IN (SELECT y FROM {u} u WHERE u.g > t.g)",
    "0 IN (SELECT count(*) FROM {u} u WHERE u.g = t.g)",
    "NOT EXISTS (SELECT max(y) FROM {u} u WHERE u.g = t.g)",
    "EXISTS (SELECT 1 FROM {u} u WHERE u.g = t.g LIMIT 1 OFFSET 2)",
    "EXISTS (SELECT 1 FROM (SELECT rank() OVER (ORDER BY y) AS r FROM {u} u WHERE u.g = t.g) w WHERE r = 1)",
    "EXISTS (SELECT 1 FROM {u} a LEFT JOIN (SELECT y FROM {u} u WHERE u.g = t.g) b ON a.y = b.y)",
];

#[test]
fn a_subquery_heeds_nulls_and_empty_groups() {
    let tables = tables();
    for (condition, ids) in SERVED {
        let view = declare_view(&query(condition), &tables.each_ref()).expect(condition);
        assert_eq!(view.read().ids(), *ids, "{condition}");
    }
}

#[test]
fn a_form_that_the_engine_gets_wrong_is_refused() {
    let tables = tables();
    for condition in REFUSED {
        assert_refused(declare_view(&query(condition), &tables.each_ref()), "is not supported; write it", condition);
    }
}
