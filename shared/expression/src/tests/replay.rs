//! Every expression has the type and the values that Spark gave it, or is refused.

use std::collections::BTreeSet;

use headgate_sql::parse;
use serde_json::{Value as Json, json};
use sqlparser::ast::{Expr, Ident};
use sqlparser::parser::Parser;

use super::recording::{RecordedColumn, Tally, columns, encode, fresh_cases, lines};
use crate::operators::{padded_column, without_dead_branches};
use crate::{Analyzed, Expression, Scope, analyze, scalar_function_names, unsupported};

const RECORDED: &str = include_str!("../../recorded/expressions.jsonl");

/// Spark 3.5 cannot parse these. They mean what they do with `CAST` or with brackets.
const LENIENT: [&str; 4] = ["k::string", "k IS NULL IS NULL", "k IS NULL = true", "k IN (5) = true"];

/// The columns that the cases read.
#[derive(Default)]
pub struct Table(Vec<RecordedColumn>);

impl Scope for Table {
    fn column(&mut self, path: &[Ident]) -> Analyzed<(Expression, usize)> {
        let position = self.0.iter().position(|own| own.name.eq_ignore_ascii_case(&path[0].value));
        let position = position.ok_or_else(|| format!("there is no column {}", path[0]))?;
        let column = &self.0[position];
        Ok((padded_column(Expression::input(position, column.data_type.clone()), column.text_rules()), 1))
    }

    fn own_form(&mut self, _: &Expr) -> Analyzed<Option<Expression>> {
        Ok(None)
    }
}

impl Table {
    fn values_of(&self, expression: &Expression) -> Vec<Json> {
        let value =
            |row: usize| match expression.evaluate(&Vec::from_iter(self.0.iter().map(|own| own.values[row].clone()))) {
                Ok(value) => encode(&value, &expression.data_type),
                Err(_) => json!({"error": true}),
            };
        (0..self.0[0].values.len()).map(value).collect()
    }

    /// Says how an expression differs from Spark's answer, if it does.
    fn difference(&self, expression: &Expression, case: &Json, expected: &[Json]) -> Option<String> {
        if case["refused"] == true {
            let is_right = expression.check_constants().is_err() || LENIENT.iter().any(|own| case["sql"] == *own);
            return (!is_right).then(|| "is accepted, and Spark refuses it".to_owned());
        }
        if case["type"] != expression.data_type.to_string() {
            return Some(format!("is {}, and in Spark {}", expression.data_type, case["type"]));
        }
        // Without its dead branches, an expression may have a value where one of them fails.
        let pruned = self.values_of(&without_dead_branches(expression));
        let rows = self.values_of(expression).into_iter().zip(pruned).zip(expected).enumerate();
        let mut rows = rows.filter(|(_, ((whole, pruned), expected))| {
            whole != *expected || (pruned != *expected && !expected.is_object())
        });
        rows.next().map(|(row, ((whole, _), expected))| format!("gives {whole} in row {row}, and in Spark {expected}"))
    }
}

fn replay(text: &str) -> Tally {
    let mut table = Table::default();
    let mut tally = Tally::default();
    for case in lines(text) {
        let Some(sql) = case["sql"].as_str() else {
            table = Table(columns(&case));
            continue;
        };
        let expected =
            case["values"].as_array().cloned().unwrap_or(vec![case["value"].clone(); table.0[0].values.len()]);
        let fails_in_spark = case["refused"] == true || expected.iter().any(Json::is_object);
        let parsed = parse(sql, Parser::parse_expr).map_err(|error| unsupported("this syntax", error));
        match parsed.and_then(|parsed| analyze(&parsed, &mut table)) {
            Ok(expression) => match table.difference(&expression, &case, &expected) {
                Some(difference) => tally.different.push(format!("{sql} {difference}")),
                None => tally.equal += 1,
            },
            Err(refusal) if case["refused"] != true && refusal.contains("is not supported") => {
                tally.unsupported.push(format!("{sql}: {refusal}"));
            }
            // What would fail on a row may be refused beforehand.
            Err(_) if fails_in_spark => tally.equal += 1,
            Err(refusal) => tally.different.push(format!("{sql} is refused without a remedy: {refusal}")),
        }
    }
    tally
}

#[test]
fn recorded_expressions_equal_sparks() {
    replay(RECORDED).assert_equal(8);
}

#[test]
#[ignore = "make test-spark makes its cases"]
fn random_expressions_equal_sparks() {
    replay(&fresh_cases()).assert_equal(5);
}

#[test]
fn each_function_has_recorded_values() {
    let answered = lines(RECORDED).filter(|case| case["type"].is_string());
    let recorded = BTreeSet::from_iter(answered.map(|case| case["function"].as_str().unwrap().to_owned()));
    let names = scalar_function_names().into_iter().flat_map(|(_, names)| names);
    assert_eq!(Vec::from_iter(names.filter(|name| !recorded.contains(*name))), [""; 0]);
}
