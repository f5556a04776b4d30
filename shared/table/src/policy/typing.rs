//! What decides a policy's types, and so its values, that its folded expressions do not show.
//!
//! A `CASE` or an `IF` takes its type from all its results, also from those that a recipient's values rule out. A mask's
//! own parameter may be wider than its column. Neither may go into the policy's digest, on which ids rest.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use headgate_model::Result;
use headgate_model::records::Function;
use headgate_sql::syntax::{as_call, as_text, as_truth, bare, find, fingerprint, rewrite, text};
use headgate_sql::walk::walk_mut;
use sqlparser::ast::{BinaryOperator, DataType, Expr, Ident, UnaryOperator, Value, VisitorMut};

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
    /// Adds a function's body, before a recipient's values went in, if it has a `CASE` or an `IF` whose results may widen
    /// each other. Little else of that goes in, so that a branch for one recipient seldom disturbs the others.
    pub(super) fn add_declared(&mut self, declared: &Expr) {
        let mut outline = declared.clone();
        let Ok(()) = rewrite(&mut outline, |part| Ok::<_, Infallible>(outline_of(part)));
        self.declared.extend(has_label(&outline).then(|| fingerprint(&outline)));
    }

    /// Adds the signature of a mask, unless it takes text, than which no column is wider.
    pub(super) fn add_signature(&mut self, mask: &Function) {
        let own = mask.parameters.first().filter(|own| !own.data_type.eq_ignore_ascii_case("STRING"));
        self.declared.extend(own.map(|own| format!("{} RETURNS {:?}", own.data_type, mask.returns).to_uppercase()));
    }

    /// Adds each `CASE` or `IF` that the recipient reaches and decides, and that another recipient need not reach.
    pub(super) fn add_reached(&mut self, declared: &Expr, subject: PolicySubject<'_>) -> Result<()> {
        let mut bound = declared.clone();
        if let Some(cause) = walk_mut(&mut bound, &mut Labeller { subject, enclosing: Vec::new() }) {
            return Err(refusal(cause));
        }
        find(&bound, |part| {
            self.reached.extend(label_of(part).map(str::to_owned));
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
        *expression = match results.filter(|_| !self.enclosing.is_empty() && !is_text(&left) && !is_truth(&left)) {
            Some(results) => labelled(left, &results),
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

/// Reduces a `CASE` or an `IF` that may fold to what decides its type, unless all its results evidently have one type.
fn outline_of(expression: &Expr) -> Option<Expr> {
    let (conditions, mut results) = branches_of(expression)?;
    if is_text(expression) || is_truth(expression) || !may_fold(expression) {
        return None;
    }
    // One result of text makes text of them all.
    let widest = results.iter().any(|result| is_text(result)).then(|| text(""));
    results.retain(|result| widest.is_none() || has_label(result));
    let parts = results.into_iter().chain(conditions.into_iter().filter(|part| has_label(part))).cloned().chain(widest);
    let distinct = BTreeMap::from_iter(parts.map(|part| (fingerprint(&part), part)));
    Some(labelled(Expr::Tuple(distinct.into_values().collect()), ""))
}

fn labelled(expression: Expr, label: &str) -> Expr {
    Expr::Named { expr: Box::new(expression), name: Ident::new(format!("{LABEL}{label}")) }
}

fn label_of(expression: &Expr) -> Option<&str> {
    let Expr::Named { name, .. } = expression else { return None };
    name.value.strip_prefix(LABEL)
}

fn has_label(expression: &Expr) -> bool {
    find(expression, |part| label_of(part).map(drop)).is_some()
}

/// Whether an expression is evidently text, which no other result widens.
fn is_text(expression: &Expr) -> bool {
    as_text(expression).is_some()
        || matches!(bare(expression), Expr::Cast { data_type: DataType::String(_), .. })
        || all_results_are(expression, is_text)
}

/// Whether an expression is evidently a truth value, which no other result widens.
fn is_truth(expression: &Expr) -> bool {
    use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    let is_test = matches!(
        bare(expression),
        Expr::BinaryOp { op: And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq, .. }
            | Expr::UnaryOp { op: UnaryOperator::Not, .. }
            | Expr::InList { .. }
            | Expr::Between { .. }
            | Expr::Like { .. }
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
    );
    is_test || as_truth(expression).is_some() || all_results_are(expression, is_truth)
}

/// Whether an expression is a `CASE` or an `IF` that has results of this kind, and otherwise only nulls.
fn all_results_are(expression: &Expr, is_of_kind: fn(&Expr) -> bool) -> bool {
    let Some((_, mut results)) = branches_of(bare(expression)) else { return false };
    results.retain(|result| !matches!(bare(result), Expr::Value(own) if own.value == Value::Null));
    !results.is_empty() && results.into_iter().all(is_of_kind)
}

/// The conditions and the results of a `CASE` or an `IF`.
fn branches_of(expression: &Expr) -> Option<(Vec<&Expr>, Vec<&Expr>)> {
    if let Expr::Case { operand, conditions, else_result, .. } = expression {
        let tests = operand.as_deref().into_iter().chain(conditions.iter().map(|when| &when.condition));
        let results = conditions.iter().map(|when| &when.result).chain(else_result.as_deref());
        return Some((tests.collect(), results.collect()));
    }
    let (_, arguments) = as_call(expression).filter(|(name, _)| name == "if")?;
    let (test, results) = arguments.split_first()?;
    Some((vec![test], results.to_vec()))
}

/// A text that stands for all results of a `CASE` or an `IF`.
fn results_of(expression: &Expr) -> Option<String> {
    Some(Vec::from_iter(branches_of(expression)?.1.into_iter().map(fingerprint)).join(", "))
}
