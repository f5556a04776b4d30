//! This module refuses the subqueries that DataFusion gets wrong. It turns each subquery into a join, which for some
//! forms gives other rows.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::tree_node::TreeNodeRecursion::Continue;
use datafusion::common::{JoinType, Result, plan_err};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};

/// A `Position` says where an expression stands in a query, which decides whether a null may be treated as false.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The expression is one of the conditions that a `WHERE` clause joins with `AND`.
    Conjunct,
    /// The expression is inside such a condition, under nothing but `AND` and `OR`.
    UnderAndOr,
    Elsewhere,
}

#[derive(Clone, Copy, PartialEq)]
enum SubqueryKind {
    Exists,
    In,
    Scalar,
}

/// Checks every subquery in a view's logical plan.
pub fn check(plan: &LogicalPlan) -> Result<()> {
    let check_node = |node: &LogicalPlan| {
        let position = if matches!(node, LogicalPlan::Filter(_)) { Position::Conjunct } else { Position::Elsewhere };
        node.apply_expressions(|expression| {
            split_conjunction(expression).into_iter().try_for_each(|part| check_expr(part, position)).map(|()| Continue)
        })
    };
    plan.apply_with_subqueries(check_node).map(drop)
}

fn check_expr(expression: &Expr, position: Position) -> Result<()> {
    match expression {
        Expr::InSubquery(own) => {
            let is_plain = position == Position::Conjunct
                && own.subquery.outer_ref_columns.is_empty()
                && own.expr.any_column_refs();
            if position == Position::Elsewhere || (own.negated && !is_plain) {
                return plan_err!(
                    "this IN or NOT IN with a subquery is not supported; write it with EXISTS or NOT EXISTS"
                );
            }
            check_correlation(&own.subquery.subquery, SubqueryKind::In)?;
        }
        Expr::Exists(own) => check_correlation(&own.subquery.subquery, SubqueryKind::Exists)?,
        Expr::ScalarSubquery(own) => check_correlation(&own.subquery, SubqueryKind::Scalar)?,
        _ => {}
    }
    let only_combines = match expression {
        Expr::BinaryExpr(own) => matches!(own.op, Operator::And | Operator::Or),
        Expr::ScalarFunction(call) => call.name() == "exactly" && call.args.len() == 1,
        _ => false,
    };
    let inner =
        if only_combines && position != Position::Elsewhere { Position::UnderAndOr } else { Position::Elsewhere };
    expression.apply_children(|part| check_expr(part, inner).map(|()| Continue)).map(drop)
}

/// Refuses a subquery in which a column of the outer query is used below any plan node but those listed here.
fn check_correlation(subquery: &LogicalPlan, kind: SubqueryKind) -> Result<()> {
    let is_known = |node: &LogicalPlan| match node {
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Subquery(_) => true,
        LogicalPlan::Distinct(_) => kind != SubqueryKind::Scalar,
        LogicalPlan::Aggregate(own) => match own.group_expr.first() {
            None => kind == SubqueryKind::Scalar,
            Some(key) => !matches!(key, Expr::GroupingSet(_)),
        },
        LogicalPlan::Limit(own) => kind == SubqueryKind::Exists && own.skip.is_none(),
        LogicalPlan::Join(own) => own.join_type == JoinType::Inner,
        _ => false,
    };
    if subquery.exists(|node| Ok(!is_known(node) && !node.all_out_ref_exprs().is_empty()))? {
        return plan_err!("this subquery on an outer column is not supported; write it as a join");
    }
    Ok(())
}
