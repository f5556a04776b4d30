//! Parses text in Spark's dialect of SQL, within limits on time and depth.

use sqlparser::ast::{BinaryOperator, DataType, Expr, Visit};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};

use super::nesting::{TOO_DEEP, check_brackets, check_nesting};
use crate::parse_budget;

/// Spark's dialect of SQL. `sqlparser`'s own dialects for Spark lack backslash escapes, so they would end a string
/// where Spark does not.
#[derive(Debug)]
pub struct SparkSql;

macro_rules! supported {
    ($($feature:ident),*) => {
        $(fn $feature(&self) -> bool {
            true
        })*
    };
}

impl Dialect for SparkSql {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        // The range is that of combining accents.
        c.is_alphanumeric() || matches!(c, '_' | '\u{300}'..='\u{36f}')
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn parse_prefix(&self, _: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        parse_budget::step()
    }

    fn parse_infix(&self, parser: &mut Parser<'_>, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        // The parser would take all that follows for the right side, an `AND` or `OR` too.
        if parser.parse_keywords(&[Keyword::IS, Keyword::DISTINCT, Keyword::FROM]) {
            return Some(
                parser.parse_subexpr(precedence).map(|right| Expr::IsDistinctFrom(left.clone().into(), right.into())),
            );
        }
        if parser.parse_keywords(&[Keyword::IS, Keyword::NOT, Keyword::DISTINCT, Keyword::FROM]) {
            return Some(
                parser
                    .parse_subexpr(precedence)
                    .map(|right| Expr::IsNotDistinctFrom(left.clone().into(), right.into())),
            );
        }
        let divided = |right| Expr::BinaryOp {
            left: Box::new(left.clone()),
            op: BinaryOperator::MyIntegerDivide,
            right: Box::new(right),
        };
        parser.parse_keyword(Keyword::DIV).then(|| parser.parse_subexpr(precedence).map(divided))
    }

    supported!(
        ignores_wildcard_escapes,
        supports_bang_not_operator,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_long_type_as_bigint,
        supports_map_literal_with_angle_brackets,
        supports_nested_comments,
        supports_numeric_prefix,
        supports_select_wildcard_except,
        supports_struct_literal,
        supports_string_literal_backslash_escape
    );
}

/// Parses all of `text` by one rule of the grammar.
pub fn parse<T: Visit>(
    text: &str,
    rule: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>,
) -> Result<T, String> {
    check_escapes(text).map_err(|(_, message)| message)?;
    let tokens = Tokenizer::new(&SparkSql, text).tokenize_with_location().map_err(|error| explain(&error.into()))?;
    let parsed = parse_bounded(tokens, |parser| {
        let parsed = rule(parser)?;
        parser.expect_token(&Token::EOF).map(|_| parsed)
    });
    let parsed = parsed?.map_err(|error| explain(&error))?;
    check_nesting(&parsed).map(|()| parsed)
}

/// Refuses tokens that would take the parser too long or too deep.
pub fn parse_bounded<T>(tokens: Vec<TokenWithSpan>, rule: impl FnOnce(&mut Parser<'static>) -> T) -> Result<T, String> {
    check_brackets(&tokens).map_err(|_| TOO_DEEP)?;
    let steps = 16 * tokens.len() + 4096;
    let parsed = parse_budget::within(steps, || rule(&mut Parser::new(&SparkSql).with_tokens_with_locations(tokens)));
    parsed.ok_or_else(|| "it is nested too deep, or has an error inside many levels".to_owned())
}

/// Refuses the escapes that Spark reads in another way than the tokenizer does.
pub fn check_escapes(text: &str) -> Result<(), (Span, String)> {
    if !text.contains('\\') {
        return Ok(());
    }
    for token in Tokenizer::new(&SparkSql, text).with_unescape(false).tokenize_with_location().unwrap_or_default() {
        let (Token::SingleQuotedString(written) | Token::DoubleQuotedString(written)) = &token.token else { continue };
        let mut rest = written.as_bytes();
        while let Some((byte, after)) = rest.split_first() {
            rest = if *byte == b'\\' { after.get(1..).unwrap_or_default() } else { after };
            let is_hex =
                |digits| rest.get(..digits).is_some_and(|digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit));
            let differs = match after {
                [b'a' | b'f', ..] | [b'0' | b'1', b'0'..=b'7', b'0'..=b'7', ..] => true,
                [b'u', ..] => is_hex(4),
                [b'U', ..] => is_hex(8),
                _ => false,
            };
            if *byte == b'\\' && differs {
                let message = "the escapes \\a, \\f, \\u, \\U and octal ones are not supported; write the character \
                               itself, or \\\\ for a backslash";
                return Err((token.span, message.to_owned()));
            }
        }
    }
    Ok(())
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

/// The tokens before the first one that is malformed, which the parser will report.
pub fn tokens_of(text: &str) -> Vec<TokenWithSpan> {
    let mut tokens = Vec::new();
    drop(Tokenizer::new(&SparkSql, text).tokenize_with_location_into_buf(&mut tokens));
    tokens
}
