//! Every view has the columns and the rows that Spark gave it, or is refused.

use headgate_expression::aggregates::aggregate_function_names;
use headgate_table::Field;
use serde_json::{Value as Json, json};

use super::recording::{Tally, columns, encode, fresh_cases, lines};
use super::support::{TestTable, TestView, declare_view};
use crate::query::WINDOW_FUNCTIONS;
use crate::types::{arrow_of, spark_type};
use crate::values::array_of;

const RECORDED: &str = include_str!("../../recorded/views.jsonl");

/// Spark 3.5 lacks these forms, whose meaning is plain. The tests in `views.rs` hold them to DuckDB's rows.
const LENIENT: [&str; 5] = [
    "AND b.y = t.x)",
    "u.g = t.g) + count(*)",
    "* EXCEPT (",
    "u.g = t.g LIMIT 1)",
    "ORDER BY day RANGE BETWEEN INTERVAL 1 DAY",
];

fn table(recorded: &Json) -> TestTable {
    let columns = columns(recorded);
    let arrays = columns
        .iter()
        .map(|own| (own.name.as_str(), array_of(&Vec::from_iter(&own.values), &arrow_of(&own.data_type)).unwrap()));
    let table = TestTable::new(recorded["table"].as_str().unwrap(), &Vec::from_iter(arrays));
    let padded = columns.iter().filter(|own| own.text_rules().padding.is_some());
    padded.fold(table, |table, own| table.with_metadata(&own.name, Field::DECLARED_TEXT_TYPE, json!(own.declared)))
}

/// Says how a view differs from Spark's answer, if it does.
fn difference(view: &TestView, case: &Json) -> Option<String> {
    if case["refused"] == true {
        let query = case["query"].as_str()?;
        return (!LENIENT.iter().any(|form| query.contains(form)))
            .then(|| "is accepted, and Spark refuses it".to_owned());
    }
    let types = Vec::from_iter(view.fields.iter().map(|field| spark_type(&field.data_type).unwrap()));
    let columns =
        json!(Vec::from_iter(view.fields.iter().zip(&types).map(|(field, own)| [field.name.clone(), own.to_string()])));
    // Delta stores a bare null as a string.
    let columns = columns.to_string();
    if columns != case["columns"].to_string().replace("void", "string") {
        return Some(format!("has {columns}, and in Spark {}", case["columns"]));
    }
    let rows = match view.try_read() {
        Ok(output) => output.rows(),
        Err(cause) => return (case["error"] != true).then(|| format!("fails: {cause}")),
    };
    let mut rows =
        Vec::from_iter(rows.iter().map(|row| Json::from_iter(row.iter().zip(&types).map(|(own, of)| encode(own, of)))));
    let mut expected = case["rows"].as_array().cloned();
    expected.iter_mut().chain([&mut rows]).for_each(|rows| rows.sort_by_key(Json::to_string));
    (expected.as_ref() != Some(&rows)).then(|| format!("gives {}, and in Spark {}", json!(rows), json!(expected)))
}

/// Replays the cases whose function is chosen.
fn replay(text: &str, is_chosen: fn(&str) -> bool) -> Tally {
    let tables = Vec::from_iter(lines(text).filter(|line| line["table"].is_string()).map(|line| table(&line)));
    let mut tally = Tally::default();
    for case in lines(text).filter(|case| case["function"].as_str().is_some_and(is_chosen)) {
        let Some(query) = case["query"].as_str() else { continue };
        match declare_view(query, &Vec::from_iter(&tables)).map(|view| difference(&view, &case)) {
            Ok(Some(difference)) => tally.different.push(format!("{query} {difference}")),
            Ok(None) => tally.equal += 1,
            Err(_) if case["rows"].is_null() => tally.equal += 1,
            Err(refusal) if refusal.contains("is not supported") => {
                tally.unsupported.push(format!("{query}: {refusal}"))
            }
            Err(refusal) => tally.different.push(format!("{query} is refused without a remedy: {refusal}")),
        }
    }
    tally
}

#[test]
fn recorded_aggregates_equal_sparks() {
    replay(RECORDED, |function| aggregate_function_names().any(|own| own == function)).assert_equal(3);
}

#[test]
fn recorded_windows_and_grouping_equal_sparks() {
    replay(RECORDED, |function| WINDOW_FUNCTIONS.contains(&function) || function == "grouping").assert_equal(3);
}

#[test]
#[ignore = "it is slow, so make test runs it"]
fn all_recorded_views_equal_sparks() {
    replay(RECORDED, |_| true).assert_equal(3);
}

#[test]
#[ignore = "make test-spark makes its cases"]
fn random_views_equal_sparks() {
    replay(&fresh_cases(), |_| true).assert_equal(0);
}

#[test]
fn each_aggregate_and_window_function_has_recorded_rows() {
    let answered =
        Vec::from_iter(lines(RECORDED).filter(|case| case["rows"].is_array()).map(|case| case["function"].clone()));
    let names = aggregate_function_names().chain(WINDOW_FUNCTIONS).chain(["grouping"]);
    assert_eq!(Vec::from_iter(names.filter(|name| !answered.contains(&json!(name)))), [""; 0]);
}
