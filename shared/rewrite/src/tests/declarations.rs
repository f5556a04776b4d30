//! A function, a rule or a view that cannot be served is refused when it is declared.

use super::columns::{longs, strings};
use super::support::{TestTable, assert_refused, declare_function, declare_view};

/// Each definition stands beside some words of its refusal.
const FUNCTIONS: &[(&str, &str)] = &[
    ("(r STRING) RETURN rand() < 0.5", "not deterministic"),
    ("(r STRING) RETURN uuid()", "not deterministic"),
    ("(t TIMESTAMP) RETURN t < current_timestamp", "not deterministic"),
    ("(t TIMESTAMP) RETURN is_member('a') OR t < NOW()", "not deterministic"),
    ("(r STRING) RETURN r = current_user()", "not deterministic"),
    ("(r STRING) RETURN r = current_user()", "write current_recipient('key')"),
    ("(t BIGINT) RETURN t < unix_timestamp()", "write a fixed time"),
    ("(r STRING) RETURN shuffle(array(r, 'a'))[0]", "not deterministic"),
    ("(r STRING) RETURN region = 'eu'", "region is not a parameter"),
    ("(r STRING, R INT) RETURN true", "given twice"),
    ("(r STRING) RETURN no_such(r)", "no function no_such"),
    ("(r STRING) RETURN lake.security.other(r)", "cannot be called here"),
    ("(r STRING) RETURN r IN (SELECT 'eu')", "subquery"),
    ("(r STRING) RETURN r = current_recipient(r)", "name of a property"),
    ("(r STRING) RETURN max(r) = 'a'", "is an aggregate"),
    ("(d DATE) RETURN d AND true", "is date"),
    ("(r STRING) RETURNS INT RETURN split(r, ',')", "cannot be cast to int"),
    ("(r STRING) RETURN r =", "expected"),
    ("(t TIMESTAMP, n INT) RETURN CAST(t AS BIGINT) > n", "between a time and a number"),
    ("(t TIMESTAMP, n INT) RETURN t > CAST(n AS TIMESTAMP)", "between a time and a number"),
    // Spark 3.5 reads this as `OBrien`, so the filter would show the rows that it was meant to hide.
    ("(name STRING) RETURN name <> 'O''Brien'", r"write \' for a quote"),
    // These would fail on every read.
    ("(r STRING) RETURN r RLIKE '('", "lacks a )"),
    ("(r STRING) RETURN regexp_extract(r, 'a')", "no group 1"),
    ("(t TIMESTAMP) RETURN date_format(t, 'YYYY')", "write y for the year"),
    ("(t TIMESTAMP) RETURN from_utc_timestamp(t, 'Mars')", "no time zone"),
    ("(n INT) RETURN n > 0 AND n < 'many'", "always fails"),
    ("(d DATE) RETURN monthname(d)", "date_format(d, 'MMM')"),
];

/// Each query stands beside some words of its refusal.
const VIEWS: &[(&str, &str)] = &[
    ("SELECT id FROM sales.orders", "catalog.schema.table"),
    ("SELECT missing FROM {t}", "missing"),
    ("SELECT id + 1 FROM {t}", "needs a name"),
    ("SELECT a.id, b.id FROM {t} a, {t} b", "two columns named id"),
    ("SELECT now() AS id FROM {t}", "not deterministic"),
    ("SELECT id FROM {t} TABLESAMPLE (50 PERCENT)", "not deterministic"),
    ("SELECT lake.security.own(id) AS id FROM {t}", "cannot be called here"),
];

fn table() -> TestTable {
    TestTable::new("t", &[("id", longs([1, 2])), ("region", strings(&["eu", "us"]))])
}

#[test]
fn a_function_is_checked_when_it_is_declared() {
    for (definition, words) in FUNCTIONS {
        assert_refused(declare_function(definition), words, definition);
    }
}

#[test]
fn a_rule_is_checked_against_the_schema() {
    let table = table();
    let on_text = "(v STRING) RETURN v";
    for (columns, words) in [(&["region"][..], "must give a boolean"), (&["region", "id"], "takes 1 arguments")] {
        assert_refused(table.with_filter(on_text, columns), words, &format!("the filter on {columns:?}"));
    }
    for mask in [on_text, "(v INT) RETURN v"] {
        assert_refused(table.with_mask(mask, &["id"]), "the column id is long", mask);
    }
}

#[test]
fn a_view_is_checked_when_it_is_declared() {
    for (query, words) in VIEWS {
        assert_refused(declare_view(query, &[&table()]), words, query);
    }
}
