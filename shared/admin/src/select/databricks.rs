//! This module adapts a query that was written for Databricks, so that it means the same on DataFusion.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::compute::{DatePart, cast, date_part};
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use headgate_sql::walk::{EachExpression, walk_mut};
use sqlparser::ast::{AccessExpr, Expr, Ident, Query, SelectItem, SetExpr, Subscript};

pub const DATE_FUNCTION: &str = "date";

/// Defines Spark SQL's functions that take the date or one part of a timestamp, in UTC.
pub fn time_functions() -> [ScalarUDF; 6] {
    let functions = [
        (DATE_FUNCTION, None),
        ("year", Some(DatePart::Year)),
        ("month", Some(DatePart::Month)),
        ("day", Some(DatePart::Day)),
        ("hour", Some(DatePart::Hour)),
        ("minute", Some(DatePart::Minute)),
    ];
    functions.map(|(name, part)| {
        let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        let result = if part.is_some() { DataType::Int32 } else { DataType::Date32 };
        let evaluate = move |arguments: &[ColumnarValue]| {
            let times = ColumnarValue::values_to_arrays(arguments)?.pop();
            let times = times.ok_or_else(|| DataFusionError::Plan("a time is missing".into()))?;
            Ok(ColumnarValue::Array(match part {
                Some(part) => date_part(&times, part)?,
                None => cast(&times, &DataType::Date32)?,
            }))
        };
        create_udf(name, vec![time], result, Volatility::Immutable, Arc::new(evaluate))
    })
}

/// Rewrites map subscripts as field accesses, and names the result columns as Databricks does.
pub fn adapt(query: &mut Query) {
    let as_fields = |expression: &mut Expr| {
        if let Some(path) = field_path(expression) {
            *expression = Expr::CompoundIdentifier(path);
        }
        ControlFlow::<()>::Continue(())
    };
    walk_mut(query, &mut EachExpression(as_fields));
    name_columns(&mut query.body);
}

/// Turns `request_params['share']` into a path of fields. On Databricks that column is a map; here it is a struct.
fn field_path(expression: &Expr) -> Option<Vec<Ident>> {
    let Expr::CompoundFieldAccess { root, access_chain } = expression else { return None };
    let mut path = match root.as_ref() {
        Expr::Identifier(name) => vec![name.clone()],
        Expr::CompoundIdentifier(path) => path.clone(),
        _ => return None,
    };
    for access in access_chain {
        path.push(match access {
            AccessExpr::Dot(Expr::Identifier(name)) => name.clone(),
            AccessExpr::Subscript(Subscript::Index { index: Expr::Value(key) }) => {
                Ident::with_quote('"', key.clone().into_string()?)
            }
            _ => return None,
        });
    }
    Some(path)
}

/// Names a selected field after itself and any other expression after its text. DataFusion would use the full path.
fn name_columns(body: &mut SetExpr) {
    let select = match body {
        SetExpr::Select(select) => select,
        SetExpr::SetOperation { left, .. } => return name_columns(left),
        _ => return,
    };
    if select.projection.iter().any(|item| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..)))
    {
        return;
    }
    let given = select.projection.iter().filter_map(|item| match item {
        SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
            Some(name.value.to_lowercase())
        }
        _ => None,
    });
    let mut taken: HashSet<_> = given.collect();
    for item in &mut select.projection {
        let SelectItem::UnnamedExpr(expression) = item else { continue };
        let field = match &*expression {
            Expr::Identifier(_) => continue,
            Expr::CompoundIdentifier(path) => path.last().map(|field| field.value.to_lowercase()),
            _ => None,
        };
        if let Some(name) =
            field.into_iter().chain([expression.to_string()]).find(|name| taken.insert(name.to_lowercase()))
        {
            *item = SelectItem::ExprWithAlias { expr: expression.clone(), alias: Ident::with_quote('"', name) };
        }
    }
}
