//! The functions that SQL writes with keywords, such as `SUBSTRING(s FROM 2)`, as ordinary calls.

use headgate_sql::syntax::{TAKE_A_UNIT, text};
use sqlparser::ast::{CeilFloorKind, DateTimeField, Expr, TrimWhereField, Value};

use crate::error::Analyzed;

/// Returns the function's name and its arguments, or `None` if the expression is no such form.
pub fn as_plain_call(expression: &Expr) -> Option<(&'static str, Vec<Expr>)> {
    let all = |arguments: &[Option<&Expr>]| arguments.iter().flatten().map(|own| Expr::clone(own)).collect();
    let rounding = |value: &Expr, field: &CeilFloorKind| match field {
        CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => Some(vec![value.clone()]),
        CeilFloorKind::Scale(scale) => Some(vec![value.clone(), Expr::Value(scale.clone())]),
        CeilFloorKind::DateTimeField(_) => None,
    };
    Some(match expression {
        Expr::Extract { field, expr, .. } => ("extract", vec![text(field.to_string()), *expr.clone()]),
        Expr::Ceil { expr, field } => ("ceil", rounding(expr, field)?),
        Expr::Floor { expr, field } => ("floor", rounding(expr, field)?),
        Expr::Position { expr, r#in } => ("position", all(&[Some(expr), Some(r#in)])),
        Expr::Substring { expr, substring_from, substring_for, .. } => {
            ("substring", all(&[Some(expr), Some(substring_from.as_deref()?), substring_for.as_deref()]))
        }
        Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
            ("overlay", all(&[Some(expr), Some(overlay_what), Some(overlay_from), overlay_for.as_deref()]))
        }
        Expr::Trim { trim_where, trim_what, expr, trim_characters: None } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim",
                Some(TrimWhereField::Trailing) => "rtrim",
                _ => "trim",
            };
            (name, all(&[trim_what.as_deref(), Some(expr)]))
        }
        _ => return None,
    })
}

/// Refuses an ordinary call with an argument that Spark takes only as a keyword.
pub fn check_call(name: &str, arguments: &[&Expr]) -> Analyzed<()> {
    let is_unit = |first: &Expr| matches!(first, Expr::Value(own) if matches!(own.value, Value::Placeholder(_)));
    match arguments {
        [_, _, _] if matches!(name, "like" | "ilike") => {
            Err(format!("{name} takes 2 arguments; write LIKE with ESCAPE"))
        }
        [first, _, _] if TAKE_A_UNIT.contains(&name) && !is_unit(first) => {
            Err(format!("{name} takes a unit without quotes first, such as DAY"))
        }
        _ => Ok(()),
    }
}
