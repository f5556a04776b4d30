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
    ("(r STRING) RETURN shuffle(array(r, 'a'))[0]", "not deterministic"),
    ("(r STRING) RETURN region = 'eu'", "region is not a parameter"),
    ("(r STRING, R INT) RETURN true", "given twice"),
    ("(r STRING) RETURN no_such(r)", "no function no_such"),
    ("(r STRING) RETURN lake.security.other(r)", "cannot be called here"),
    ("(r STRING) RETURN r IN (SELECT 'eu')", "subquery"),
    ("(r STRING) RETURN r = current_recipient(r)", "name of a property"),
    ("(r STRING) RETURN max(r) = 'a'", "Max"),
    ("(d DATE) RETURN d AND true", "Date32"),
    ("(r STRING) RETURNS INT RETURN split(r, ',')", "Int32"),
    ("(r STRING) RETURN r =", "expected"),
    // DataFusion would count microseconds where Spark counts seconds.
    ("(t TIMESTAMP, n INT) RETURN CAST(t AS BIGINT) > n", "between a time and a number"),
    ("(t TIMESTAMP, n INT) RETURN t > CAST(n AS TIMESTAMP)", "between a time and a number"),
    // Spark reads these escapes as `Zürich`, an emoji, `A` and `af`, and the tokenizer does not.
    (r"(city STRING) RETURN city <> 'Z\u00fcrich'", "escape"),
    (r"(city STRING) RETURN city <> '\U0001F600'", "escape"),
    (r"(city STRING) RETURN city <> '\101'", "escape"),
    (r"(city STRING) RETURN city <> '\a\f'", "escape"),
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
    // DataFusion would not count the duplicates.
    ("SELECT customer FROM {orders} EXCEPT ALL SELECT customer FROM {customers}", "EXCEPT ALL"),
    ("SELECT customer FROM {orders} INTERSECT ALL SELECT customer FROM {customers}", "INTERSECT ALL"),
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
    let orders = TestTable::new("orders", &[("customer", longs([2, 2, 3]))]);
    let customers = TestTable::new("customers", &[("Customer", longs(2..12))]);
    let tables = [table(), orders, customers];
    for (query, words) in VIEWS {
        assert_refused(declare_view(query, &tables.each_ref()), words, query);
    }
}
