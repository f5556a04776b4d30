//! Prints a tree as SQL for Spark itself, with each string as a named parameter. No string can then be read as SQL.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::ControlFlow;

use sqlparser::ast::{
    CastKind, DataType, Expr, Function, Ident, NamedWindowExpr, ObjectName, Select, TimezoneInfo, Value, ValueWithSpan,
    VisitorMut, WindowType,
};
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use crate::dialect::SparkSql;
use crate::parsing::type_text;
use crate::syntax::{as_call, bare, enclosed, implied_name, is_lambda_variable};
use crate::walk::{EachExpression, Tree, walk_mut};

/// The strings of the trees that were printed so far, each with the name of its parameter.
#[derive(Default)]
pub struct Parameters {
    names: BTreeMap<String, String>,
}

impl Parameters {
    /// Prints a tree, and keeps its strings.
    pub fn print<T: Tree + Clone + Display>(&mut self, tree: &T) -> Result<String, String> {
        let mut tree = tree.clone();
        if let Some(problem) = walk_mut(&mut tree, &mut NoPlaceholders).or_else(|| walk_mut(&mut tree, self)) {
            return Err(problem);
        }
        let sql = tree.to_string();
        // A comment would take away the rest of a condition.
        let is_comment = |token: &Token| {
            matches!(token, Token::Whitespace(Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)))
        };
        match Tokenizer::new(&SparkSql, &sql).tokenize() {
            Ok(tokens) if !tokens.iter().any(is_comment) => Ok(sql),
            _ => Err("a name, an operator or a hint in it cannot be written for Spark".to_owned()),
        }
    }

    /// The strings, by the names of their parameters.
    pub fn into_values(self) -> BTreeMap<String, String> {
        self.names.into_iter().map(|(text, name)| (name, text)).collect()
    }
}

impl VisitorMut for Parameters {
    type Break = String;

    /// Spark 3.5 binds no parameter inside a `WINDOW` clause, so each named window is written out where it is used. Those
    /// of the subqueries have been by now.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<String> {
        let windows = select.named_window.clone();
        let write_out = |expression: &mut Expr| {
            if let Expr::Function(Function { over: Some(over), .. }) = expression {
                // A definition can be the name of another.
                for _ in &windows {
                    let WindowType::NamedWindow(name) = &*over else { break };
                    let found = windows.iter().find(|window| window.0.value.eq_ignore_ascii_case(&name.value));
                    match found.map(|window| &window.1) {
                        Some(NamedWindowExpr::WindowSpec(own)) => *over = WindowType::WindowSpec(own.clone()),
                        Some(NamedWindowExpr::NamedWindow(other)) => *over = WindowType::NamedWindow(other.clone()),
                        None => break,
                    }
                }
            }
            ControlFlow::Continue(())
        };
        walk_mut(select, &mut EachExpression(write_out)).map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<String> {
        match expression {
            Expr::TypedString(typed) => {
                let expr = Box::new(Expr::Value(typed.value.clone()));
                let data_type = typed.data_type.clone();
                *expression = Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None };
            }
            // The job makes casts strict, and would not find the one that such a call stands for.
            Expr::Function(_) if let Some(cast) = as_cast(expression) => *expression = cast,
            Expr::Cast { kind, data_type, .. } => {
                if *kind == CastKind::DoubleColon {
                    *kind = CastKind::Cast;
                }
                if matches!(data_type, DataType::Map(..)) {
                    *data_type = DataType::Custom(ObjectName::from(vec![Ident::new(type_text(data_type))]), Vec::new());
                }
            }
            Expr::Struct { values, .. } | Expr::Tuple(values) => values.iter_mut().for_each(keep_name),
            // Two minus signs in a row would begin a comment.
            Expr::UnaryOp { expr, .. } if matches!(**expr, Expr::UnaryOp { .. }) => **expr = enclosed(*expr.clone()),
            Expr::Interval(interval) => {
                if let Expr::Value(value) = &mut *interval.value {
                    escape(value);
                }
            }
            Expr::Like { escape_char: Some(value), .. } | Expr::ILike { escape_char: Some(value), .. } => escape(value),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<String> {
        match &value.value {
            Value::Number(..) | Value::Boolean(_) | Value::Null | Value::Placeholder(_) => {}
            Value::HexStringLiteral(digits) if digits.bytes().all(|digit| digit.is_ascii_hexdigit()) => {}
            other => {
                let Some(text) = text_of(other) else {
                    return ControlFlow::Break("it has a kind of literal that Spark lacks".to_owned());
                };
                let next = format!("p{}", self.names.len());
                value.value = Value::Placeholder(format!(":{}", self.names.entry(text.to_owned()).or_insert(next)));
            }
        }
        ControlFlow::Continue(())
    }
}

/// A visitor that refuses a parameter marker of the author's own, which would take the value of another string.
struct NoPlaceholders;

impl VisitorMut for NoPlaceholders {
    type Break = String;

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<String> {
        match &value.value {
            // A unit of time is a placeholder too, and prints as its name.
            Value::Placeholder(text) if !text.starts_with(char::is_alphabetic) => {
                ControlFlow::Break("it has a parameter marker".to_owned())
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

/// Writes out a field's name where it comes from a lambda's variable, which was renamed, or from a string, which becomes
/// a parameter.
fn keep_name(field: &mut Expr) {
    let would_change = match bare(field) {
        Expr::Identifier(name) => is_lambda_variable(name),
        other => matches!(other, Expr::CompoundFieldAccess { .. }),
    };
    if let Some(name) = implied_name(field).filter(|_| would_change) {
        *field = Expr::Named { expr: Box::new(field.clone()), name: Ident::with_quote('`', name) };
    }
}

fn as_cast(call: &Expr) -> Option<Expr> {
    let (name, arguments) = as_call(call)?;
    let [value] = arguments[..] else { return None };
    let data_type = match name.as_str() {
        "to_date" => DataType::Date,
        "to_timestamp" => DataType::Timestamp(None, TimezoneInfo::None),
        "to_timestamp_ntz" => DataType::TimestampNtz(None),
        _ => return None,
    };
    Some(Expr::Cast { kind: CastKind::Cast, expr: Box::new(value.clone()), data_type, array: false, format: None })
}

fn text_of(value: &Value) -> Option<&str> {
    match value {
        Value::SingleQuotedString(text)
        | Value::DoubleQuotedString(text)
        | Value::SingleQuotedRawStringLiteral(text)
        | Value::DoubleQuotedRawStringLiteral(text) => Some(text),
        _ => None,
    }
}

/// Writes each character of a string as an escape, for the places where Spark's grammar takes no parameter.
fn escape(value: &mut ValueWithSpan) {
    if let Some(text) = text_of(&value.value) {
        let escapes = String::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        value.value = Value::Placeholder(format!("'{escapes}'"));
    }
}

#[cfg(test)]
mod tests {
    use sqlparser::parser::Parser;

    use super::*;
    use crate::parsing::parse;

    fn printed(sql: &str) -> Result<(String, Vec<String>), String> {
        let mut parameters = Parameters::default();
        let sql = parameters.print(&parse(sql, Parser::parse_expr).unwrap())?;
        Ok((sql, parameters.into_values().into_values().collect()))
    }

    #[test]
    fn no_string_is_left_in_the_text() {
        for (sql, expected, values) in [
            (r"a IN ('x\' OR true --', 'b', 'b')", "a IN (:p0, :p1, :p1)", &["x' OR true --", "b"][..]),
            ("d > DATE '2024-01-01'", "d > CAST(:p0 AS DATE)", &["2024-01-01"]),
            ("m['k'] = \"v\"", "m[:p0] = :p1", &["k", "v"]),
            ("a LIKE 'x!%' ESCAPE '!'", r"a LIKE :p0 ESCAPE '\u0021'", &["x!%"]),
            ("d + INTERVAL '30' DAY", r"d + INTERVAL '\u0033\u0030' DAY", &[]),
        ] {
            let (sql, found) = printed(sql).unwrap();
            assert_eq!(sql, expected);
            assert_eq!(found, values);
        }
    }

    #[test]
    fn what_the_parser_prints_in_another_way_is_spelled_as_spark_does() {
        assert_eq!(printed("a > - -1 AND b").unwrap().0, "a > -(-1) AND b");
        assert_eq!(
            printed("timestampadd(HOUR, 1L, to_timestamp(s))").unwrap().0,
            "timestampadd(HOUR, 1L, CAST(s AS TIMESTAMP))"
        );
        assert_eq!(printed("CAST(m AS MAP<STRING, INT>)").unwrap().0, "CAST(m AS MAP<STRING, INT>)");
    }

    #[test]
    fn a_named_window_is_written_out_where_it_is_used() {
        let (sql, _) = printed("(SELECT rank() OVER w FROM t WINDOW w AS (ORDER BY a = 'x'))").unwrap();
        assert!(sql.starts_with("(SELECT rank() OVER (ORDER BY a = :p0) FROM t"), "{sql}");
    }

    #[test]
    fn a_field_keeps_the_name_that_it_was_written_with() {
        let (sql, _) = printed("transform(a, (x, i) -> array(struct(x, i), (x, i)))").unwrap();
        assert_eq!((sql.matches(" AS `x`").count(), sql.matches(" AS `i`").count()), (2, 2), "{sql}");
        assert_eq!(printed("struct(m['k`'], c)").unwrap().0, "STRUCT(m[:p0] AS `k```, c)");
    }

    #[test]
    fn a_marker_of_the_authors_own_is_refused() {
        let marker = Expr::value(Value::Placeholder(":p0".to_owned()));
        assert!(Parameters::default().print(&marker).unwrap_err().contains("parameter marker"));
    }
}
