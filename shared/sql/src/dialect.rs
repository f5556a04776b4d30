//! Spark's dialect of SQL, as far as `sqlparser` must be told about it.

use sqlparser::ast::{BinaryOperator, Expr, Interval, ObjectName, TrimWhereField, UnaryOperator, Value};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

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

    fn get_next_precedence(&self, parser: &Parser<'_>) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PlusMinus)))
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            // In Spark, a comparison binds more tightly than BETWEEN does.
            Precedence::Between => GenericDialect.prec_value(Precedence::Like),
            other => GenericDialect.prec_value(other),
        }
    }

    fn parse_prefix(&self, parser: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        if let Some(out_of_steps) = parse_budget::step() {
            return Some(out_of_steps);
        }
        let opens = parser.peek_nth_token_ref(1).token == Token::LParen;
        let (op, precedence) = match parser.peek_token_ref().token {
            Token::Tilde => (UnaryOperator::BitwiseNot, Precedence::MulDivModOp),
            // The parser would take the function `exists` after NOT for the test of a subquery.
            _ if keyword_at(parser, 0) == Keyword::NOT && is_call_of_exists(parser, 1) => {
                (UnaryOperator::Not, Precedence::UnaryNot)
            }
            _ if keyword_at(parser, 0) == Keyword::INTERVAL => return parser.maybe_parse(interval).transpose(),
            _ if opens && keyword_at(parser, 0) == Keyword::TRIM => return trim(parser),
            _ if is_call_of_exists(parser, 0) => return Some(plain_call(parser)),
            _ => return None,
        };
        parser.advance_token();
        Some(parser.parse_subexpr(self.prec_value(precedence)).map(|expr| Expr::UnaryOp { op, expr: Box::new(expr) }))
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
        allow_extract_custom,
        allow_extract_single_quotes,
        supports_bang_not_operator,
        supports_comma_separated_trim,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_long_type_as_bigint,
        supports_map_literal_with_angle_brackets,
        supports_nested_comments,
        supports_numeric_prefix,
        supports_select_wildcard_except,
        supports_struct_literal,
        supports_string_literal_backslash_escape,
        supports_values_as_table_factor
    );
}

fn keyword_at(parser: &Parser<'_>, ahead: usize) -> Keyword {
    match &parser.peek_nth_token_ref(ahead).token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Tells whether the higher-order function `exists` lies ahead, and not the test of a subquery.
fn is_call_of_exists(parser: &Parser<'_>, ahead: usize) -> bool {
    let is_bracket = |position| parser.peek_nth_token_ref(position).token == Token::LParen;
    keyword_at(parser, ahead) == Keyword::EXISTS
        && is_bracket(ahead + 1)
        && (ahead + 2..).find(|position| !is_bracket(*position)).is_some_and(|first| {
            !matches!(keyword_at(parser, first), Keyword::SELECT | Keyword::WITH | Keyword::VALUES)
        })
}

/// Parses a call whose name the parser would take for a keyword.
fn plain_call(parser: &mut Parser<'_>) -> Result<Expr, ParserError> {
    let name = parser.parse_identifier()?;
    parser.parse_function(ObjectName::from(vec![name]))
}

/// Parses `TRIM(LEADING FROM s)` and the like, which name no characters. Returns `None` for another form.
fn trim(parser: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
    let (side, tokens) = match (keyword_at(parser, 2), keyword_at(parser, 3)) {
        (Keyword::FROM, _) => (TrimWhereField::Both, 3),
        (Keyword::BOTH, Keyword::FROM) => (TrimWhereField::Both, 4),
        (Keyword::LEADING, Keyword::FROM) => (TrimWhereField::Leading, 4),
        (Keyword::TRAILING, Keyword::FROM) => (TrimWhereField::Trailing, 4),
        _ => return None,
    };
    (0..tokens).for_each(|_| parser.advance_token());
    let text = parser.parse_expr().and_then(|text| parser.expect_token(&Token::RParen).map(|_| Box::new(text)));
    let trim_what = Some(Box::new(Expr::value(Value::SingleQuotedString(" ".to_owned()))));
    Some(text.map(|expr| Expr::Trim { trim_where: Some(side), trim_what, expr, trim_characters: None }))
}

/// Parses an interval. One of several units, such as `INTERVAL 1 DAY 2 HOURS`, becomes `INTERVAL '1 DAY 2 HOURS'`.
fn interval(parser: &mut Parser<'_>) -> Result<Expr, ParserError> {
    parser.expect_keyword(Keyword::INTERVAL)?;
    let first = parser.parse_interval()?;
    let mut units = Vec::from_iter(amount_and_unit(&first));
    let starts_amount =
        |token: &Token| matches!(token, Token::Number(..) | Token::SingleQuotedString(_) | Token::Minus | Token::Plus);
    while !units.is_empty() && starts_amount(&parser.peek_token_ref().token) {
        let next = parser.maybe_parse(|parser| {
            amount_and_unit(&parser.parse_interval()?).ok_or_else(|| ParserError::ParserError("no unit".to_owned()))
        })?;
        let Some(next) = next else { break };
        units.push(next);
    }
    if units.len() < 2 {
        return Ok(first);
    }
    Ok(Expr::Interval(Interval {
        value: Box::new(Expr::value(Value::SingleQuotedString(units.join(" ")))),
        leading_field: None,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    }))
}

fn amount_and_unit(interval: &Expr) -> Option<String> {
    let Expr::Interval(Interval { value, leading_field: Some(unit), last_field: None, .. }) = interval else {
        return None;
    };
    let (sign, amount) = match &**value {
        Expr::UnaryOp { op, expr } => (op.to_string(), &**expr),
        other => (String::new(), other),
    };
    let Expr::Value(amount) = amount else { return None };
    let (Value::Number(amount, _) | Value::SingleQuotedString(amount)) = &amount.value else { return None };
    Some(format!("{sign}{amount} {unit}"))
}
