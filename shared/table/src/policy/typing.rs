//! What decides a policy's types, and so its values, that its folded expressions do not show.
//!
//! A `CASE` or an `IF` takes its type from all its results, also from those that a recipient's values rule out. A mask's
//! integer parameter may be wider than its column. Neither may go into the policy's digest, on which ids rest.

use std::ops::ControlFlow;

use headgate_model::Result;
use headgate_model::records::Function;
use headgate_sql::parse;
use headgate_sql::syntax::{as_call, as_text, as_truth, bare, find, fingerprint};
use sqlparser::ast::{BinaryOperator, DataType, Expr, Ident, VisitMut, VisitorMut};
use sqlparser::parser::Parser;

use super::bind::PolicySubject;
use super::fold::folded;
use super::refusal::refusal;

const LABEL: &str = "results ";

/// The facts that decide the types of a resolved policy's expressions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Typing {
    /// What the functions declare. It is equal for recipients whose policies have one digest.
    pub declared: Vec<String>,
    /// What this recipient's values lead to. It is empty unless they decide a `CASE` inside another condition.
    pub reached: Vec<String>,
}

impl Typing {
    /// Adds a function's body, before a recipient's values went in.
    pub(super) fn add_declared(&mut self, declared: &Expr) {
        find(declared, |part| {
            self.declared.extend(results_of(part).filter(|_| may_fold(part)));
            None::<()>
        });
    }

    /// Adds the signature of a mask, if that can differ from the type of its column.
    pub(super) fn add_signature(&mut self, mask: &Function) {
        let Some(own) = mask.parameters.first() else { return };
        // The parser takes Spark's names BYTE, SHORT and LONG for custom types.
        use DataType::{BigInt, Custom, Int, Integer, SmallInt, TinyInt};
        let declared = parse(&own.data_type, Parser::parse_data_type);
        if matches!(declared, Ok(TinyInt(_) | SmallInt(_) | Int(_) | Integer(_) | BigInt(_) | Custom(..))) {
            self.declared.push(format!("{} RETURNS {:?}", own.data_type, mask.returns));
        }
    }

    /// Adds each `CASE` or `IF` that the recipient reaches and decides, and that another recipient need not reach.
    pub(super) fn add_reached(&mut self, declared: &Expr, subject: PolicySubject<'_>) -> Result<()> {
        let mut labelled = declared.clone();
        if let ControlFlow::Break(cause) = labelled.visit(&mut Labeller { subject, enclosing: Vec::new() }) {
            return Err(refusal(cause));
        }
        find(&labelled, |part| {
            if let Expr::Named { name, .. } = part {
                self.reached.extend(name.value.strip_prefix(LABEL).map(str::to_owned));
            }
            None::<()>
        });
        Ok(())
    }
}

/// A visitor that binds and folds an expression, and labels what is left of an inner `CASE` or `IF` with its results.
struct Labeller<'a> {
    subject: PolicySubject<'a>,
    /// The conditional expressions around the one that is visited, each with its declared results if it has any.
    enclosing: Vec<Option<String>>,
}

impl VisitorMut for Labeller<'_> {
    type Break = String;

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<String> {
        if is_conditional(expression) {
            self.enclosing.push(results_of(expression));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<String> {
        let results = if is_conditional(expression) { self.enclosing.pop().flatten() } else { None };
        let left = match self.subject.bound(expression) {
            Ok(Some(left)) if left != *expression => left,
            Ok(_) => return ControlFlow::Continue(()),
            Err(cause) => return ControlFlow::Break(cause),
        };
        *expression = match results.filter(|_| !self.enclosing.is_empty() && !keeps_its_type(&left)) {
            Some(results) => Expr::Named { expr: Box::new(left), name: Ident::new(format!("{LABEL}{results}")) },
            None => left,
        };
        ControlFlow::Continue(())
    }
}

/// Whether folding can drop a part of the expression.
fn is_conditional(expression: &Expr) -> bool {
    matches!(expression, Expr::Case { .. } | Expr::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. })
        || as_call(expression).is_some_and(|(name, _)| name == "if")
}

/// Whether a recipient's values or a constant could decide any part of the expression.
fn may_fold(expression: &Expr) -> bool {
    let asks_for_recipient = |part: &Expr| !matches!(PolicySubject::Anyone.bound(part), Ok(None));
    let folds = |part: &Expr| folded(part).is_some_and(|left| left != *part);
    find(expression, |part| (asks_for_recipient(part) || folds(part)).then_some(())).is_some()
}

/// Whether a result is evidently text or a truth value, which no other result widens.
fn keeps_its_type(result: &Expr) -> bool {
    as_text(result).is_some()
        || as_truth(result).is_some()
        || matches!(bare(result), Expr::Cast { data_type: DataType::String(_), .. })
}

/// A text that stands for all results of a `CASE` or an `IF`.
fn results_of(expression: &Expr) -> Option<String> {
    let results: Vec<&Expr> = match expression {
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter().map(|when| &when.result).chain(else_result.as_deref()).collect()
        }
        _ => as_call(expression).filter(|(name, _)| name == "if")?.1.into_iter().skip(1).collect(),
    };
    Some(Vec::from_iter(results.into_iter().map(fingerprint)).join(", "))
}
