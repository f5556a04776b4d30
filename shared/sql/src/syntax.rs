//! Small readers and builders of expression trees.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt::Display;
use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Subscript, Value,
    ValueWithSpan, VisitorMut,
};

use crate::walk::{EachExpression, Tree, walk, walk_mut};

/// The parser gives each variable of a lambda a name that starts with this.
pub const LAMBDA_VARIABLE: &str = "__lambda_";

/// With three arguments, these functions take a bare unit first, as in `timestampadd(HOUR, 1, t)`.
pub const TAKE_A_UNIT: [&str; 6] = ["timestampadd", "timestampdiff", "dateadd", "datediff", "date_add", "date_diff"];

pub fn is_lambda_variable(name: &Ident) -> bool {
    name.quote_style.is_none() && name.value.starts_with(LAMBDA_VARIABLE)
}

/// The name as it was written, also if it is that of a lambda's variable.
pub fn written_name(name: &Ident) -> &str {
    let variable = name.value.strip_prefix(LAMBDA_VARIABLE).and_then(|numbered| numbered.split_once('_'));
    variable.map_or(&name.value, |(_, written)| written)
}

/// The name that Spark gives a column, a field or a map's value where it has no alias.
pub fn implied_name(expression: &Expr) -> Option<&str> {
    match bare(expression) {
        Expr::Identifier(name) => Some(written_name(name)),
        Expr::CompoundIdentifier(path) => path.last().map(written_name),
        Expr::CompoundFieldAccess { access_chain, .. } => match access_chain.last()? {
            AccessExpr::Subscript(Subscript::Index { index }) => as_text(index),
            _ => None,
        },
        _ => None,
    }
}

pub fn text(value: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(value.into()))
}

pub fn truth(value: bool) -> Expr {
    Expr::value(Value::Boolean(value))
}

pub fn column(name: &str) -> Expr {
    Expr::Identifier(Ident::with_quote('`', name.to_lowercase()))
}

pub fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(enclosed(left)), op, right: Box::new(enclosed(right)) }
}

/// Joins operands with `op` as a balanced tree, whose depth stays small. Returns `None` if there are none.
pub fn joined(mut operands: Vec<Expr>, op: &BinaryOperator) -> Option<Expr> {
    if operands.len() < 2 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len() / 2);
    Some(binary(joined(operands, op)?, op.clone(), joined(right, op)?))
}

/// Puts an expression in brackets unless it needs none, because two different trees must never print alike.
pub fn enclosed(expression: Expr) -> Expr {
    match expression {
        Expr::Value(_) | Expr::Identifier(_) | Expr::Nested(_) | Expr::Function(_) | Expr::Cast { .. } => expression,
        _ => Expr::Nested(Box::new(expression)),
    }
}

pub fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Nested(inner) => bare(inner),
        _ => expression,
    }
}

pub fn as_text(expression: &Expr) -> Option<&str> {
    let Expr::Value(value) = bare(expression) else { return None };
    match &value.value {
        Value::SingleQuotedString(text) | Value::DoubleQuotedString(text) => Some(text),
        _ => None,
    }
}

pub fn as_double_quoted(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Value(ValueWithSpan { value: Value::DoubleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

pub fn as_truth(expression: &Expr) -> Option<bool> {
    match bare(expression) {
        Expr::Value(ValueWithSpan { value: Value::Boolean(value), .. }) => Some(*value),
        _ => None,
    }
}

/// Reads a function call as its name in lower case and those of its arguments that are expressions.
pub fn as_call(expression: &Expr) -> Option<(String, Vec<&Expr>)> {
    let Expr::Function(function) = expression else { return None };
    let parts = function.name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_lowercase()));
    let arguments = match &function.args {
        FunctionArguments::List(list) => list.args.as_slice(),
        _ => &[],
    };
    let arguments = arguments.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
        _ => None,
    });
    Some((parts.collect::<Vec<_>>().join("."), arguments.collect()))
}

/// Replaces expressions in a tree, the inner ones first. What `replace` puts in is not visited again.
pub fn rewrite<E>(tree: &mut impl Tree, mut replace: impl FnMut(&Expr) -> Result<Option<Expr>, E>) -> Result<(), E> {
    let change = |expression: &mut Expr| match replace(expression) {
        Ok(replacement) => {
            replacement.into_iter().for_each(|replacement| *expression = replacement);
            ControlFlow::Continue(())
        }
        Err(error) => ControlFlow::Break(error),
    };
    walk_mut(tree, &mut EachExpression(change)).map_or(Ok(()), Err)
}

pub fn find<T>(tree: &impl Tree, mut look: impl FnMut(&Expr) -> Option<T>) -> Option<T> {
    let search = |expression: &Expr| look(expression).map_or(ControlFlow::Continue(()), ControlFlow::Break);
    walk(tree, &mut EachExpression(search))
}

/// Returns the names of the columns in an expression, in lower case.
pub fn columns_in(expression: &Expr) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    find(expression, |expression| {
        let name = match expression {
            Expr::Identifier(name) => Some(name),
            Expr::CompoundIdentifier(path) => path.first(),
            _ => None,
        };
        names.extend(name.filter(|name| !is_lambda_variable(name)).map(|name| name.value.to_lowercase()));
        None::<()>
    });
    names
}

/// Text that stands for the tree, and is never parsed. The parser's own printing of strings is ambiguous.
pub fn fingerprint<T: Tree + Clone + Display>(tree: &T) -> String {
    struct InHex;
    impl VisitorMut for InHex {
        type Break = Infallible;

        fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<Infallible> {
            if let Value::SingleQuotedString(text) | Value::DoubleQuotedString(text) = &value.value {
                value.value = Value::SingleQuotedString(const_hex::encode(text));
            }
            ControlFlow::Continue(())
        }
    }
    let mut tree = tree.clone();
    walk_mut(&mut tree, &mut InHex);
    tree.to_string()
}
