//! These tests check that SQL which would show more than was meant is refused, with the cause and the right spelling.

use headgate_model::records::Function;
use headgate_model::{AppliedFunction, ColumnRef, Name, Parameter, Restriction, TableName, TablePolicy};
use headgate_sql::parse_policy;
use serde_json::{from_value, json};
use sqlparser::parser::Parser;

use crate::configuration::TableConfiguration;
use crate::policy::slips::{Scope, check};
use crate::policy::{PolicySubject, ResolvedPolicy, body_of};

const UNQUOTED: [&str; 2] = ["without quotes", "write '2024-01-01'"];
const COMPARED: [&str; 2] = ["compares a date or time with a number", "DATE '2024-01-31'"];
const QUOTED: [&str; 2] = ["in double quotes is text", "write `REGION`"];
const CAST: [&str; 2] = ["between a time and a number", "the type of its column"];

/// Each row has a mistaken condition, the words of its refusal, and what was meant.
const MISTAKES: [(&str, [&str; 2], &str); 4] = [
    ("day >= 2024-01-01", UNQUOTED, "day >= '2024-01-01'"),
    ("code >= 2024/1/1", UNQUOTED, "code >= 20240101 - 1"),
    ("day BETWEEN 20240101 AND 20300101", COMPARED, "day BETWEEN '2024-01-01' AND DATE '2030-01-01'"),
    (r#""REGION" <> 'US'"#, QUOTED, r#"`REGION` <> "US""#),
];

fn orders() -> TableConfiguration {
    let columns = [("id", "long"), ("region", "string"), ("day", "date"), ("code", "long")];
    let fields = columns.map(|(name, data_type)| json!({"name": name, "type": data_type}));
    let protocol = json!({"minReaderVersion": 1, "minWriterVersion": 2});
    let metadata = json!({
        "id": "test",
        "format": {"provider": "parquet"},
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": ["region", "day", "code"],
    });
    TableConfiguration::new(from_value(protocol).unwrap(), from_value(metadata).unwrap()).unwrap()
}

/// Returns `a.b.<name>`.
fn full_name(name: &str) -> TableName {
    let part = |text| Name::new(text).unwrap();
    TableName { catalog: part("a"), schema: part("b"), table: part(name) }
}

fn function(parameters: &[(&str, &str)], body: &str) -> Function {
    let parameters = parameters.iter().map(|&(name, kind)| Parameter { name: name.into(), data_type: kind.into() });
    Function { name: full_name("rule"), parameters: parameters.collect(), returns: None, body: body.into() }
}

/// Returns the cause that the operator is told.
fn check_policy(policy: &TablePolicy, restriction: &Restriction, functions: &[Function]) -> Result<(), String> {
    ResolvedPolicy::resolve(policy, restriction, functions, PolicySubject::Anyone)
        .and_then(|resolved| resolved.check_for_slips(&orders()))
        .map_err(|error| error.cause.unwrap())
}

fn check_partitions(partitions: &[&str]) -> Result<(), String> {
    let partitions = partitions.iter().map(|&text| text.to_owned()).collect();
    check_policy(&TablePolicy::default(), &Restriction { partitions, ..Restriction::default() }, &[])
}

fn check_row_filter(function: Function, column: &str) -> Result<(), String> {
    let columns = vec![ColumnRef { name: column.into(), physical: column.into() }];
    let row_filter = Some(AppliedFunction { function: function.name.clone(), columns });
    check_policy(&TablePolicy { row_filter, masks: Vec::new() }, &Restriction::default(), &[function])
}

fn check_function(body: &str) -> Result<(), String> {
    let parameters = [("id", "BIGINT"), ("region", "STRING"), ("day", "DATE"), ("code", "BIGINT")];
    body_of(&function(&parameters, body)).map(drop)
}

fn check_view(clauses: &str) -> Result<(), String> {
    let query = parse_policy(&format!("SELECT id FROM a.b.orders {clauses}"), Parser::parse_query)?;
    check(&query, Scope::of_sources([(&full_name("orders"), &orders().schema.fields[..])].into_iter()))
}

/// Returns each place where a condition can stand, with the outcome of checking it there.
fn check_everywhere(condition: &str) -> [(&'static str, Result<(), String>); 8] {
    [
        ("a partition", check_partitions(&[condition])),
        ("a second partition", check_partitions(&["region = 'EU'", condition])),
        ("a function", check_function(condition)),
        ("a branch", check_function(&format!("CASE WHEN is_member('all') OR {condition} THEN id END"))),
        ("WHERE", check_view(&format!("WHERE {condition}"))),
        ("HAVING", check_view(&format!("GROUP BY id, region, day, code HAVING {condition}"))),
        ("a join", check_view(&format!("JOIN (SELECT 1 AS one) ON id = one OR {condition}"))),
        ("a subquery", check_view(&format!("WHERE id IN (SELECT id FROM a.b.orders WHERE {condition})"))),
    ]
}

fn is_refused_with(outcome: &Result<(), String>, words: [&str; 2]) -> bool {
    outcome.as_ref().is_err_and(|message| words.iter().all(|word| message.contains(word)))
}

#[test]
fn a_mistake_is_refused_wherever_a_condition_can_stand() {
    for (mistake, words, _) in MISTAKES {
        for (place, outcome) in check_everywhere(mistake) {
            assert!(is_refused_with(&outcome, words), "{mistake} in {place}: {outcome:?}");
        }
    }
}

#[test]
fn the_right_spelling_passes_wherever_a_condition_can_stand() {
    for (_, _, meant) in MISTAKES {
        for (place, outcome) in check_everywhere(meant) {
            assert_eq!(outcome, Ok(()), "{meant} in {place}");
        }
    }
}

#[test]
fn a_mistake_that_only_the_table_shows_is_refused_in_a_row_filter() {
    for (parameter_type, body, column, words) in [
        ("STRING", "v >= 20240101", "day", COMPARED),
        ("STRING", "v >= DATE '2024-01-01'", "code", COMPARED),
        ("INT", "v >= 20240101", "day", CAST),
        ("STRING", r#""REGION" <> 'US'"#, "region", QUOTED),
    ] {
        let outcome = check_row_filter(function(&[("v", parameter_type)], body), column);
        assert!(is_refused_with(&outcome, words), "{body} on {column}: {outcome:?}");

        let sound = function(&[("v", "STRING")], "v = 'EU' OR v LIKE '2026%'");
        assert_eq!(check_row_filter(sound, column), Ok(()), "{column}");
    }
}
