//! Parses text in Spark's dialect of SQL, within limits on time and depth.

use sqlparser::ast::DataType;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::dialect::SparkSql;
use crate::lexer::{DoubledQuotes, join_strings, tokenize, with_keys_as_arguments};
use crate::names::separate_names;
use crate::nesting::{TOO_DEEP, check_brackets, check_nesting};
use crate::parse_budget;
use crate::walk::Tree;

/// Parses all of `text` by one rule of the grammar.
pub fn parse<T: Tree>(
    text: &str,
    rule: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>,
) -> Result<T, String> {
    let tokens = tokenize(text, DoubledQuotes::Refused).map_err(|error| explain(&error.into()))?;
    let parsed = parse_bounded(with_keys_as_arguments(join_strings(tokens)), |parser| {
        let parsed = rule(parser)?;
        parser.expect_token(&Token::EOF).map(|_| parsed)
    });
    let mut parsed = parsed?.map_err(|error| explain(&error))?;
    check_nesting(&parsed)?;
    separate_names(&mut parsed);
    Ok(parsed)
}

/// Refuses tokens that would take the parser too long or too deep.
pub fn parse_bounded<T>(tokens: Vec<TokenWithSpan>, rule: impl FnOnce(&mut Parser<'static>) -> T) -> Result<T, String> {
    check_brackets(&tokens).map_err(|_| TOO_DEEP)?;
    let steps = 16 * tokens.len() + 4096;
    let parsed = parse_budget::within(steps, || rule(&mut Parser::new(&SparkSql).with_tokens_with_locations(tokens)));
    parsed.ok_or_else(|| "it is nested too deep, or has an error inside many levels".to_owned())
}

/// Returns a type as Spark spells it. The parser itself prints a map in ClickHouse's way.
pub fn type_text(data_type: &DataType) -> String {
    match data_type {
        DataType::Map(key, value) => format!("MAP<{}, {}>", type_text(key), type_text(value)),
        other => other.to_string(),
    }
}

/// The start of some input, for an error to quote.
pub fn excerpt(input: impl ToString) -> String {
    const LONGEST: usize = 60;
    let text = input.to_string().replace('\n', " ");
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

pub fn explain(error: &ParserError) -> String {
    match error {
        ParserError::RecursionLimitExceeded => TOO_DEEP.to_owned(),
        _ => error.to_string().replace("sql parser error: Expected:", "expected").replace("sql parser error: ", ""),
    }
}
