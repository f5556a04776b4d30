//! Putting columns in place of parameters, and a recipient's values in place of the calls that ask
//! for them. Values go into the tree, never into text, so no property can be read as SQL.

use std::collections::BTreeMap;

use headgate_model::AppliedFunction;
use headgate_model::records::Function;
use headgate_sql::syntax::{as_call, as_text, binary, column, enclosed, find, is_lambda_variable, rewrite, text};
use headgate_sql::walk::Tree;
use headgate_sql::{excerpt, parse, parse_policy};
use sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, Ident, Value};
use sqlparser::parser::Parser;

use super::fold::folded;
use super::slips;
use super::slips::Scope;
use crate::schema::same_name;

const GROUPS: &str = "groups";

/// The recipient whose properties are put into a policy's expressions.
#[derive(Clone, Copy)]
pub enum PolicySubject<'a> {
    Recipient(&'a BTreeMap<String, String>),
    /// No recipient in particular, for the check at declaration. Each value is a null of its type, so that no branch
    /// falls away.
    Anyone,
}

impl PolicySubject<'_> {
    pub fn bind(self, tree: &mut impl Tree) -> Result<(), String> {
        rewrite(tree, |expression| self.bound(expression))?;
        // A property that is missing counts only where the answer depends on it.
        match find(tree, |expression| property_asked_for(expression).ok().flatten()) {
            Some(key) => Err(format!("the recipient has no property {key:?}")),
            None => Ok(()),
        }
    }

    /// Binds and folds an expression whose parts are bound already. Returns `None` if it stays as it is.
    pub(super) fn bound(self, expression: &Expr) -> Result<Option<Expr>, String> {
        Ok(match (self.value_of(expression)?, self) {
            (None, Self::Recipient(_)) => folded(expression),
            (value, _) => value,
        })
    }

    /// Binds without folding. A `CASE` takes its type from all its branches, so none may fall away.
    pub fn bind_keeping_branches(self, tree: &mut (impl Tree + Clone)) -> Result<(), String> {
        self.bind(&mut tree.clone())?;
        rewrite(tree, |expression| match self.value_of(expression)? {
            // Any property that is still missing is in a branch that is never taken.
            None => Self::Anyone.value_of(expression),
            value => Ok(value),
        })
    }

    fn value_of(self, expression: &Expr) -> Result<Option<Expr>, String> {
        let null = |data_type| cast(Expr::value(Value::Null), data_type);
        if let Some(key) = property_asked_for(expression)? {
            return Ok(match self {
                Self::Recipient(properties) => properties.get(&key).map(text),
                Self::Anyone => Some(null(DataType::String(None))),
            });
        }
        let Some((name, arguments)) = as_call(expression) else { return Ok(None) };
        if !["is_account_group_member", "is_member"].contains(&name.as_str()) {
            return Ok(None);
        }
        let [group] = arguments[..] else { return Err(format!("{name} takes one argument, the name of a group")) };
        let Self::Recipient(properties) = self else {
            return Ok(Some(enclosed(binary(group.clone(), BinaryOperator::Eq, null(DataType::String(None))))));
        };
        let groups = properties.get(GROUPS).into_iter().flat_map(|groups| groups.split(',')).map(str::trim);
        let list = Vec::from_iter(groups.filter(|group| !group.is_empty()).map(text));
        let group = enclosed(group.clone());
        let member = match list.is_empty() {
            true => binary(group.clone(), BinaryOperator::NotEq, group),
            false => Expr::InList { expr: Box::new(group), list, negated: false },
        };
        Ok(Some(folded(&member).unwrap_or_else(|| enclosed(member))))
    }
}

fn property_asked_for(expression: &Expr) -> Result<Option<String>, String> {
    let Some((name, arguments)) = as_call(expression) else { return Ok(None) };
    match (name.as_str(), &arguments[..]) {
        ("current_user_region", []) => Ok(Some("region".to_owned())),
        ("current_recipient", [key]) if let Some(key) = as_text(key) => Ok(Some(key.to_owned())),
        ("current_recipient", _) => Err("current_recipient takes the name of a property, in quotes".to_owned()),
        ("current_user_region", _) => Err("current_user_region takes no argument".to_owned()),
        _ => Ok(None),
    }
}

fn cast(expression: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: Box::new(expression), data_type, array: false, format: None }
}

/// Parses a function's body, and refuses the slips that show without a table. A slip is valid SQL that shows more than
/// its author meant.
pub fn body_of(function: &Function) -> Result<Expr, String> {
    let body = parse_policy(&function.body, Parser::parse_expr)?;
    slips::check(&body, Scope::of_parameters(&function.parameters)).map(|()| body)
}

/// Parses a share's `WHERE` clause, or the expression of a computed column.
pub fn share_expression(text: &str) -> Result<Expr, String> {
    let expression = parse_policy(text, Parser::parse_expr)?;
    refuse_subquery(&expression, excerpt(text)).map(|()| expression)
}

fn refuse_subquery(expression: &Expr, name: impl std::fmt::Display) -> Result<(), String> {
    let is_subquery = |part: &Expr| matches!(part, Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. });
    match find(expression, |part| is_subquery(part).then_some(())) {
        Some(()) => Err(format!(
            "{name} has a subquery; a filter or mask sees one row. Use a view, or put what it looks up into a \
             recipient's property"
        )),
        None => Ok(()),
    }
}

/// Writes `struct(v)` as `struct(v AS v)`, so that the field keeps the parameter's name when a column takes its place.
fn name_fields(body: &mut Expr) -> Result<(), String> {
    rewrite(body, |expression| {
        let Expr::Struct { values, fields } = expression else { return Ok(None) };
        let named = values.iter().map(|value| match value {
            Expr::Identifier(name) if !is_lambda_variable(name) => {
                Expr::Named { expr: Box::new(value.clone()), name: name.clone() }
            }
            _ => value.clone(),
        });
        Ok(Some(Expr::Struct { values: named.collect(), fields: fields.clone() }))
    })
}

pub fn function_of<'a>(applied: &AppliedFunction, functions: &'a [Function]) -> Result<&'a Function, String> {
    let found = functions.iter().find(|function| function.name == applied.function);
    found.ok_or_else(|| format!("the function {} does not exist", applied.function))
}

/// Pairs columns with the struct, array and map types that a function declares for them, to which [`call`] casts nothing.
pub fn nested_types(applied: &AppliedFunction, functions: &[Function], is_mask: bool) -> Vec<(String, String)> {
    let Ok(function) = function_of(applied, functions) else { return Vec::new() };
    let arguments = applied.columns.iter().zip(function.parameters.iter().map(|parameter| &parameter.data_type));
    let result = applied.columns.first().zip(function.returns.as_ref()).filter(|_| is_mask);
    let nested = arguments.chain(result).filter(|(_, declared)| declared.contains('<'));
    nested.map(|(column, declared)| (column.name.clone(), declared.clone())).collect()
}

/// Returns the function's body in terms of the columns that it is applied to. A mask's own column is not cast, so that
/// a mask which comes down to that column is seen to be none.
pub fn call(applied: &AppliedFunction, functions: &[Function], is_mask: bool) -> Result<Expr, String> {
    let name = &applied.function;
    let function = function_of(applied, functions)?;
    let wanted = function.parameters.len();
    let given = applied.columns.len();
    if wanted != given {
        return Err(format!("the function {name} takes {wanted} arguments, and is given {given}"));
    }
    let argument = |name: &Ident| {
        let mut pairs = function.parameters.iter().zip(&applied.columns).enumerate();
        let found = pairs.find(|(_, (parameter, _))| same_name(&parameter.name, &name.value));
        found.ok_or_else(|| {
            format!(
                "{} is not a parameter of {}; name one, with nothing before it",
                excerpt(&name.value),
                function.name
            )
        })
    };
    let mut body = body_of(function).map_err(|cause| format!("the function {name}: {cause}"))?;
    refuse_subquery(&body, name)?;
    name_fields(&mut body)?;
    rewrite(&mut body, |expression| match expression {
        Expr::Identifier(name) if is_lambda_variable(name) => Ok::<_, String>(None),
        Expr::CompoundIdentifier(path) if path.first().is_some_and(is_lambda_variable) => Ok(None),
        Expr::Identifier(name) => {
            let (position, (parameter, given)) = argument(name)?;
            Ok(Some(match parse(&parameter.data_type, Parser::parse_data_type) {
                Ok(data_type) if !((is_mask && position == 0) || parameter.data_type.contains('<')) => {
                    cast(column(&given.name), data_type)
                }
                _ => column(&given.name),
            }))
        }
        Expr::CompoundIdentifier(path) if let Some((name, fields)) = path.split_first() => {
            let (_, (_, given)) = argument(name)?;
            let first = Ident::with_quote('`', given.name.to_lowercase());
            Ok(Some(Expr::CompoundIdentifier([&[first], fields].concat())))
        }
        _ => Ok(None),
    })?;
    // A cast that changes nothing would hide from the folding what the body comes down to.
    let plain = if is_mask { function.parameters.first().map_or("", |first| &first.data_type) } else { "BOOLEAN" };
    match function.returns.as_ref().filter(|returns| !returns.eq_ignore_ascii_case(plain) && !returns.contains('<')) {
        Some(returns) => Ok(cast(body, parse(returns, Parser::parse_data_type)?)),
        None => Ok(body),
    }
}
