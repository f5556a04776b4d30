//! What the recorded views do not show: the forms beyond Spark 3.5, the refusals and the limits.

use super::columns::{longs, strings};
use super::support::{TestTable, assert_refused, declare_view};

fn table() -> TestTable {
    TestTable::new("t", &[("id", longs(1..=4)), ("g", strings(&["a", "a", "a", "b"]))])
}

/// Each query stands beside the ids that DuckDB selects with it.
const SERVED: &[(&str, &[i64])] = &[
    ("SELECT id FROM {t} QUALIFY row_number() OVER (PARTITION BY g ORDER BY id DESC) = 1", &[3, 4]),
    ("SELECT * EXCEPT (g) FROM {t}", &[1, 2, 3, 4]),
    (
        "SELECT id FROM {t} t WHERE EXISTS (SELECT 1 FROM {t} a JOIN {t} b ON a.id < b.id AND b.g = t.g AND b.id = t.id)",
        &[2, 3, 4],
    ),
    ("SELECT (SELECT count(*) FROM {t} u WHERE u.g > t.g) + count(*) AS id FROM {t} t GROUP BY g", &[1, 4]),
    ("SELECT id FROM {t} t WHERE EXISTS (SELECT 1 FROM {t} u WHERE u.g = t.g AND u.id > t.id LIMIT 1)", &[1, 2]),
    (
        "SELECT count(*) OVER (ORDER BY DATE '2024-01-01' + int(id * id) RANGE INTERVAL '5' DAY PRECEDING) AS id FROM {t}",
        &[1, 1, 2, 2],
    ),
    ("SELECT sum(id) AS id FROM (SELECT * FROM (SELECT id FROM {t} ORDER BY id DESC) LIMIT 2)", &[7]),
    ("SELECT * FROM (SELECT id FROM {t} ORDER BY id DESC) q LIMIT 2", &[3, 4]),
    ("WITH q AS (SELECT id FROM {t} ORDER BY id DESC) SELECT * FROM q LIMIT 2", &[3, 4]),
];

/// Each query stands beside some words of its refusal.
const REFUSED: &[(&str, &str)] = &[
    ("SELECT id FROM {t} WHERE id >= ALL (SELECT id FROM {t})", "write it with IN, EXISTS, min or max"),
    ("SELECT id FROM {t} WHERE (id IN (SELECT id FROM {t})) IS NULL", "write it with EXISTS"),
    ("SELECT r AS id FROM {t} a, LATERAL (SELECT a.id AS r) w", "write it as a join"),
    ("SELECT id FROM {t} t WHERE EXISTS (SELECT 1 FROM {t} u WHERE u.g = t.g LIMIT 1 OFFSET 2)", "or a join"),
    ("SELECT id FROM {t} t WHERE EXISTS (SELECT 1 FROM (SELECT 1 FROM {t} u WHERE u.g = t.g))", "write it as a join"),
    ("SELECT first_value(id) AS v FROM {t}", "min_by"),
    ("SELECT collect_list(g ORDER BY id) AS v FROM {t}", "sort_array"),
    ("SELECT DISTINCT ON (g) id FROM {t}", "row_number"),
    ("SELECT sum(DISTINCT id) OVER () AS v FROM {t}", "collect_set"),
    ("SELECT DATE '2024-01-02' - DATE '2024-01-01' AS v FROM {t}", "datediff"),
    ("SELECT id + CAST('x' AS INT) AS v FROM {t}", "always fails"),
    ("SELECT id FROM {t} GROUP BY g", "neither grouped nor aggregated"),
];

#[test]
fn a_view_gives_the_rows_of_sql() {
    for (query, ids) in SERVED {
        assert_eq!(declare_view(query, &[&table()]).expect(query).read().ids(), *ids, "{query}");
    }
}

#[test]
fn a_refusal_says_what_to_write_instead() {
    for (query, words) in REFUSED {
        assert_refused(declare_view(query, &[&table()]), words, query);
    }
}

#[test]
fn a_view_has_at_most_256_grouping_sets() {
    let cube = |keys: i32| {
        let keys = Vec::from_iter((0..keys).map(|own| format!("id + {own}"))).join(", ");
        declare_view(&format!("SELECT count(*) AS id FROM {{t}} WHERE id = 1 GROUP BY CUBE({keys})"), &[&table()])
    };
    assert_eq!(cube(8).unwrap().read().ids().len(), 256);
    assert_refused(cube(9), "more than 256 grouping sets", "a cube of nine");
}

#[test]
fn a_short_query_cannot_stand_for_endless_steps() {
    let doubled = |levels: usize| {
        let tables =
            (1..=levels).map(|own| format!(", w{own} AS (SELECT a.id FROM w{0} a JOIN w{0} b USING (id))", own - 1));
        declare_view(
            &format!("WITH w0 AS (SELECT id FROM {{t}}){} SELECT id FROM w{levels}", String::from_iter(tables)),
            &[&table()],
        )
    };
    assert_eq!(doubled(4).unwrap().read().ids(), [1, 2, 3, 4]);
    assert_refused(doubled(20), "more than 2000 steps", "twenty doublings");
}

#[test]
#[ignore = "it is slow, so make test runs it"]
fn the_deepest_queries_that_are_allowed_run() {
    let each = |count: usize, part: &dyn Fn(usize) -> String| String::from_iter((1..count).map(part));
    let aliases =
        |count| format!("SELECT id, id AS a0{} FROM {{t}}", each(count, &|own| format!(", -a{} AS a{own}", own - 1)));
    let windows = |count| {
        format!("SELECT id{} FROM {{t}}", each(count, &|own| format!(", lag(id, {own}) OVER (ORDER BY id) AS w{own}")))
    };
    let unions =
        format!("SELECT id FROM {{t}}{}", each(100, &|_| " UNION ALL SELECT id FROM {t} WHERE id = 0".to_owned()));
    for query in [aliases(401), windows(30), unions] {
        assert_eq!(declare_view(&query, &[&table()]).unwrap().read().ids(), [1, 2, 3, 4]);
    }
    assert_refused(declare_view(&aliases(402), &[&table()]), "too large", "402 aliases");
    assert_refused(declare_view(&windows(201), &[&table()]), "more than 2000 steps", "200 windows");
}

#[test]
fn a_filter_of_the_most_operators_runs() {
    let filter = format!("(n BIGINT) RETURN n{} = 101", " + 1".repeat(99));
    assert_eq!(table().with_filter(&filter, &["id"]).unwrap().read().ids(), [2]);
}
