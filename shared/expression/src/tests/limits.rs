//! An expression that would take endless time or memory fails, or is refused, at a stated limit.

use headgate_sql::parse;
use sqlparser::parser::Parser;

use super::replay::Table;
use crate::{Analyzed, Value, analyze};

fn value_of(sql: &str) -> Analyzed<Value> {
    let expression = analyze(&parse(sql, Parser::parse_expr)?, &mut Table::default())?;
    expression.evaluate(&[]).map_err(|failure| failure.detail().to_owned())
}

#[test]
fn a_value_has_at_most_64_mib() {
    assert_eq!(value_of("octet_length(repeat('ab', 33554432))"), Ok(67_108_864.into()));
    for sql in ["repeat('ab', 33554433)", "space(67108865)", "lpad('', 2000000000, 'a')", "array_repeat(1, 2000000000)"]
    {
        assert!(value_of(sql).unwrap_err().contains("64 MiB"), "{sql}");
    }
}

#[test]
fn a_regular_expression_backtracks_within_a_limit() {
    let nested = |length| value_of(&format!("concat(repeat('a', {length}), '!') RLIKE '^(a|aa)+(?=b)\\\\1'"));
    assert_eq!(nested(15), Ok(false.into()));
    assert!(nested(60).unwrap_err().contains("backtracks too much"));
}

#[test]
fn json_is_nested_at_most_1000_deep() {
    let length = |depth| value_of(&format!("json_array_length(repeat('[', {depth}) || repeat(']', {depth}))"));
    assert_eq!(length(1000), Ok(1.into()));
    assert_eq!(length(1001), Ok(Value::Null));
}

#[test]
fn an_operand_that_is_repeated_at_each_level_is_refused() {
    let nested = |levels| (0..levels).fold("x".to_owned(), |inner, _| format!("nullif({inner}, 2)"));
    assert_eq!(value_of(&format!("transform(array(1), x -> {})[0]", nested(10))), Ok(1.into()));
    assert!(value_of(&format!("transform(array(1), x -> {})", nested(25))).unwrap_err().contains("too large"));
}

#[test]
fn a_number_with_a_far_exponent_costs_no_time() {
    assert_eq!(value_of("TRY_CAST('1e999999999' AS DECIMAL(5,2))"), Ok(Value::Null));
    assert_eq!(value_of("round(1.5D, 2000000000)"), Ok(1.5.into()));
}
