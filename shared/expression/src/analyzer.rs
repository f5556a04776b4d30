//! Turns a syntax tree into an [`Expression`]: it resolves names, gives each part its type and adds the implicit casts.

use std::collections::BTreeSet;

use headgate_sql::excerpt;
use headgate_sql::syntax::{as_call, implied_name, is_lambda_variable, text, written_name};
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    Subscript, UnaryOperator, ValueWithSpan,
};

use crate::call::{Call, INTEGRAL};
use crate::cast::CastMode;
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::functions::{self, Lambdas};
use crate::literals;
use crate::operators::{self, Arithmetic, Comparison, arithmetic, bitwise, compare, not};
use crate::special_forms::{as_plain_call, check_call};
use crate::text_rules::TextRules;
use crate::types::Type;

/// What the names in an expression stand for.
pub trait Scope {
    /// Resolves the start of a dotted name to a column, and says how many of its parts that took.
    fn column(&mut self, path: &[Ident]) -> Analyzed<(Expression, usize)>;

    /// Analyzes a part that means something only in this scope, such as an aggregate or a subquery. Returns `None` for
    /// any other part.
    fn own_form(&mut self, expression: &Expr) -> Analyzed<Option<Expression>>;
}

pub fn analyze(expression: &Expr, scope: &mut dyn Scope) -> Analyzed<Expression> {
    Analyzer { scope, variables: Vec::new() }.expression(expression)
}

struct Analyzer<'a> {
    scope: &'a mut dyn Scope,
    /// The variables of the lambdas around the part that is being analyzed.
    variables: Vec<(String, Expression)>,
}

impl Analyzer<'_> {
    fn expression(&mut self, written: &Expr) -> Analyzed<Expression> {
        let analyzed = match (self.scope.own_form(written)?, written) {
            (Some(own), _) => own,
            (_, Expr::Nested(inner)) => self.expression(inner)?,
            (_, Expr::BinaryOp { left, op, right }) => binary(op, self.expression(left)?, self.expression(right)?)?,
            (_, Expr::Function(function)) => self.function(written, function)?,
            _ if let Some(predicate) = self.predicate(written)? => predicate,
            _ => self.value(written)?,
        };
        if analyzed.is_too_large() {
            return Err(
                "it is too large once its aliases, BETWEEN, nullif and CASE are written out; nest fewer of them"
                    .to_owned(),
            );
        }
        Ok(analyzed)
    }

    fn all<'e>(&mut self, written: impl IntoIterator<Item = &'e Expr>) -> Analyzed<Vec<Expression>> {
        written.into_iter().map(|own| self.expression(own)).collect()
    }

    fn value(&mut self, written: &Expr) -> Analyzed<Expression> {
        match written {
            Expr::Identifier(name) => self.name(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(path) => self.name(path),
            Expr::CompoundFieldAccess { root, access_chain } => {
                access_chain.iter().try_fold(self.expression(root)?, |parent, access| match access {
                    AccessExpr::Subscript(Subscript::Index { index }) => {
                        operators::subscript(parent, self.expression(index)?)
                    }
                    _ => Err(unsupported(excerpt(written), "write slice(array, start, length)")),
                })
            }
            Expr::Value(value) => literals::literal(&value.value),
            Expr::TypedString(literal) => literals::typed_literal(literal),
            Expr::Interval(interval) => literals::interval(interval),
            Expr::UnaryOp { op, expr } => self.unary(op, expr),
            Expr::Cast { kind, expr, data_type, array: false, format: None } if *kind != CastKind::SafeCast => {
                let (value, to) = (self.expression(expr)?, Type::of_sql(data_type)?);
                literals::check_special_time(&value, &to)?;
                let mode = if *kind == CastKind::TryCast { CastMode::Try } else { CastMode::Strict };
                Ok(value.cast_in(mode, &to)?.computed())
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                let operand = operand.as_deref().map(|own| self.expression(own)).transpose()?;
                let mut branches = Vec::new();
                for when in conditions {
                    let mut test = self.expression(&when.condition)?;
                    if let Some(operand) = &operand {
                        test = compare(Comparison::Equal, operand.clone(), test)?;
                    }
                    branches.push((test, self.expression(&when.result)?));
                }
                operators::case(branches, else_result.as_deref().map(|own| self.expression(own)).transpose()?)
            }
            Expr::Tuple(values) => self.row(values),
            Expr::Struct { values, fields } if fields.is_empty() => self.row(values),
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => {
                Err(unsupported("a subquery in this place", "write a view with a join"))
            }
            Expr::JsonAccess { .. } => Err(unsupported(excerpt(written), "write get_json_object(json, '$.key')")),
            Expr::Collate { .. } => {
                Err(unsupported("COLLATE", "write lower(x), or decode(CAST(x AS BINARY), 'UTF-8') to go by the bytes"))
            }
            Expr::AnyOp { .. } | Expr::AllOp { .. } => {
                Err(unsupported("a comparison with ANY or ALL", "write it with IN, EXISTS, min or max"))
            }
            _ => match as_plain_call(written) {
                Some((name, arguments)) => functions::call(name, self.all(&arguments)?),
                None => Err(unsupported(excerpt(written), "write it with Spark 3.5's operators and functions")),
            },
        }
    }

    fn predicate(&mut self, written: &Expr) -> Analyzed<Option<Expression>> {
        let is = |value: Expression, truth: bool| {
            compare(Comparison::NotDistinct, value, Expression::literal(truth, Type::Boolean))
        };
        let (test, is_negated) = match written {
            Expr::IsNull(own) | Expr::IsUnknown(own) => (operators::is_null(self.expression(own)?), false),
            Expr::IsNotNull(own) | Expr::IsNotUnknown(own) => (operators::is_null(self.expression(own)?), true),
            Expr::IsTrue(own) | Expr::IsNotTrue(own) => {
                (is(self.expression(own)?, true)?, matches!(written, Expr::IsNotTrue(_)))
            }
            Expr::IsFalse(own) | Expr::IsNotFalse(own) => {
                (is(self.expression(own)?, false)?, matches!(written, Expr::IsNotFalse(_)))
            }
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => (
                compare(Comparison::NotDistinct, self.expression(left)?, self.expression(right)?)?,
                matches!(written, Expr::IsDistinctFrom(..)),
            ),
            Expr::InList { expr, list, negated } => {
                (operators::is_in(self.expression(expr)?, self.all(list)?)?, *negated)
            }
            Expr::Between { expr, negated, low, high } => {
                let value = self.expression(expr)?;
                let above = compare(Comparison::GreaterOrEqual, value.clone(), self.expression(low)?)?;
                let below = compare(Comparison::LessOrEqual, value, self.expression(high)?)?;
                (operators::and(vec![above, below])?, *negated)
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                (functions::call("rlike", self.all([&**expr, pattern])?)?, *negated)
            }
            Expr::Like { negated, any, expr, pattern, escape_char }
            | Expr::ILike { negated, any, expr, pattern, escape_char } => {
                let name = if matches!(written, Expr::Like { .. }) { "like" } else { "ilike" };
                let escape = escape_char.as_ref().map(|own| literals::literal(&own.value)).transpose()?;
                let (patterns, needs_all) = like_patterns(pattern, *any);
                let value = self.expression(expr)?;
                let tests = self.all(patterns)?.into_iter().map(|pattern| {
                    let arguments = [value.clone(), pattern].into_iter().chain(escape.clone());
                    functions::call(name, arguments.collect()).and_then(if *negated { not } else { Ok })
                });
                let tests = tests.collect::<Analyzed<_>>()?;
                (if needs_all { operators::and(tests)? } else { operators::or(tests)? }, false)
            }
            _ => return Ok(None),
        };
        (if is_negated { not(test) } else { Ok(test) }).map(Some)
    }

    fn unary(&mut self, operator: &UnaryOperator, operand: &Expr) -> Analyzed<Expression> {
        match (operator, operand) {
            (UnaryOperator::Minus, Expr::Value(ValueWithSpan { value: ast::Value::Number(digits, is_long), .. })) => {
                literals::literal(&ast::Value::Number(format!("-{digits}"), *is_long))
            }
            (UnaryOperator::Minus, _) => functions::call("negative", vec![self.expression(operand)?]),
            (UnaryOperator::Plus, _) => functions::call("positive", vec![self.expression(operand)?]),
            (UnaryOperator::Not | UnaryOperator::BangNot, _) => not(self.expression(operand)?),
            (UnaryOperator::BitwiseNot, _) => {
                let call = Call::new("~", [self.expression(operand)?]).of(&[INTEGRAL])?;
                let data_type = call.type_at(0);
                call.gives(data_type, |own| !own.integer(0))
            }
            _ => Err(format!("Spark has no operator {operator}")),
        }
    }

    fn name(&mut self, path: &[Ident]) -> Analyzed<Expression> {
        let first = path.first().filter(|first| is_lambda_variable(first));
        let (root, taken) = match first.and_then(|first| self.variables.iter().find(|(own, _)| *own == first.value)) {
            Some((_, variable)) => (variable.clone(), 1),
            None => self.scope.column(path)?,
        };
        path.iter().skip(taken).try_fold(root, |parent, field| {
            operators::subscript(parent, Expression::literal(field.value.as_str(), Type::String))
        })
    }

    /// Analyzes `struct(a, b AS c)` or `(a, b)`. A field is named after its column, or else after its position.
    fn row(&mut self, values: &[Expr]) -> Analyzed<Expression> {
        let mut arguments = Vec::new();
        for (value, position) in values.iter().zip(1..) {
            let (name, value) = match value {
                Expr::Named { expr, name } => (name.value.clone(), &**expr),
                _ => (implied_name(value).map_or(format!("col{position}"), str::to_owned), value),
            };
            arguments.extend(self.all([&text(name), value])?);
        }
        functions::call("named_struct", arguments)
    }

    fn function(&mut self, written: &Expr, function: &Function) -> Analyzed<Expression> {
        let (name, arguments) = as_call(written).unwrap_or_default();
        functions::check_name(&name)?;
        let is_plain = |own: &FunctionArg| matches!(own, FunctionArg::Unnamed(FunctionArgExpr::Expr(_)));
        let has_plain_arguments = matches!(&function.args, FunctionArguments::List(list)
            if list.duplicate_treatment.is_none() && list.clauses.is_empty() && list.args.iter().all(is_plain));
        if function.filter.is_some() || function.over.is_some() || function.null_treatment.is_some() {
            return Err(format!("{name} takes no FILTER, OVER or IGNORE NULLS"));
        }
        if !has_plain_arguments || !function.within_group.is_empty() {
            return Err(unsupported(excerpt(written), "list its arguments by position"));
        }
        check_call(&name, &arguments)?;
        let (lambdas, values): (Vec<_>, Vec<_>) = arguments.into_iter().partition(|own| matches!(own, Expr::Lambda(_)));
        let values = self.all(values)?;
        if lambdas.is_empty() {
            return functions::call(&name, values);
        }
        let collation = values.iter().find_map(|own| own.text_rules.any_collation()).map(str::to_owned);
        let text_rules = TextRules { collation, ..TextRules::default() };
        let mut body = |position: usize, types: &[Type]| {
            let Some(Expr::Lambda(lambda)) = lambdas.get(position) else {
                return Err(format!("{name} needs a lambda"));
            };
            let names = BTreeSet::from_iter(lambda.params.iter().map(|own| written_name(&own.name).to_lowercase()));
            if names.len() < lambda.params.len() {
                return Err(format!("the lambda of {name} has two variables of one name"));
            }
            let outer = self.variables.len();
            for (index, data_type) in types.iter().enumerate() {
                let name = lambda.params.get(index).map(|own| own.name.value.clone()).unwrap_or_default();
                let has_text = data_type.contains(&|own| *own == Type::String);
                let rules = if has_text { text_rules.clone() } else { TextRules::default() };
                self.variables
                    .push((name, Expression::variable(outer + index, data_type.clone()).with_text_rules(rules)));
            }
            let body = self.expression(&lambda.body);
            self.variables.truncate(outer);
            body
        };
        let arity = |own: &&Expr| if let Expr::Lambda(lambda) = own { lambda.params.len() } else { 0 };
        functions::call_with_lambdas(
            &name,
            values,
            Lambdas { arities: lambdas.iter().map(arity).collect(), body: &mut body },
        )
    }
}

fn binary(operator: &BinaryOperator, left: Expression, right: Expression) -> Analyzed<Expression> {
    match operator {
        BinaryOperator::And => operators::and(vec![left, right]),
        BinaryOperator::Or => operators::or(vec![left, right]),
        BinaryOperator::Plus => arithmetic(Arithmetic::Add, left, right),
        BinaryOperator::Minus => arithmetic(Arithmetic::Subtract, left, right),
        BinaryOperator::Multiply => arithmetic(Arithmetic::Multiply, left, right),
        BinaryOperator::Divide => arithmetic(Arithmetic::Divide, left, right),
        BinaryOperator::MyIntegerDivide => arithmetic(Arithmetic::Quotient, left, right),
        BinaryOperator::Modulo => arithmetic(Arithmetic::Remainder, left, right),
        BinaryOperator::StringConcat => functions::call("concat", vec![left, right]),
        BinaryOperator::Eq => compare(Comparison::Equal, left, right),
        BinaryOperator::NotEq => not(compare(Comparison::Equal, left, right)?),
        BinaryOperator::Spaceship => compare(Comparison::NotDistinct, left, right),
        BinaryOperator::Lt => compare(Comparison::Less, left, right),
        BinaryOperator::LtEq => compare(Comparison::LessOrEqual, left, right),
        BinaryOperator::Gt => compare(Comparison::Greater, left, right),
        BinaryOperator::GtEq => compare(Comparison::GreaterOrEqual, left, right),
        BinaryOperator::BitwiseAnd => bitwise(Call::new("&", [left, right]), |one, other| one & other),
        BinaryOperator::BitwiseOr => bitwise(Call::new("|", [left, right]), |one, other| one | other),
        BinaryOperator::BitwiseXor => bitwise(Call::new("^", [left, right]), |one, other| one ^ other),
        _ => Err(format!("Spark has no operator {operator}")),
    }
}

/// Lists the patterns of a `LIKE`, and says whether all must match. The parser takes `ALL (...)` for a call.
fn like_patterns(pattern: &Expr, is_any: bool) -> (Vec<&Expr>, bool) {
    match (pattern, as_call(pattern)) {
        (Expr::Tuple(patterns), _) if is_any => (patterns.iter().collect(), false),
        (_, Some((name, patterns))) if name == "all" || name == "some" => (patterns, name == "all"),
        _ => (vec![pattern], false),
    }
}
