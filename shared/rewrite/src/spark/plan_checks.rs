//! This module refuses the unions and window frames that DataFusion would compute with other types than Spark.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::tree_node::TreeNodeRecursion::Continue;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, Union, Window, WindowFrameBound as Bound, WindowFrameUnits,
};

/// Checks every union and window in a view's logical plan.
pub fn check(plan: &LogicalPlan) -> Result<()> {
    match plan {
        // So far nothing computes with the union's values, so its first branch may be a NULL or a shorter decimal.
        LogicalPlan::Union(union) => check_union(union, false)?,
        LogicalPlan::Distinct(_) | LogicalPlan::Limit(_) | LogicalPlan::Sort(_) => {}
        _ => return check_subtree(plan),
    }
    plan.inputs().into_iter().try_for_each(check)
}

fn check_subtree(plan: &LogicalPlan) -> Result<()> {
    let check_node = |node: &LogicalPlan| {
        match node {
            LogicalPlan::Union(union) => check_union(union, true)?,
            LogicalPlan::Window(window) => check_frames(window)?,
            _ => {}
        }
        Ok(Continue)
    };
    plan.apply_with_subqueries(check_node).map(drop)
}

/// Refuses branches whose types differ too much. DataFusion plans whatever computes with a union's values for the types
/// of its first branch.
fn check_union(union: &Union, is_computed_with: bool) -> Result<()> {
    let is_compatible = |first: &DataType, other: &DataType| match (first, other) {
        (_, DataType::Null) => true,
        (DataType::Decimal128(_, one), DataType::Decimal128(_, other)) => !is_computed_with || one == other,
        _ if first.is_integer() => other.is_integer(),
        _ => DFSchema::datatype_is_logically_equal(first, other),
    };
    for (position, column) in union.schema.fields().iter().enumerate() {
        let mut types = Vec::new();
        collect_types(union, position, &mut types);
        if let Some(first) = types.iter().find(|own| is_computed_with || !own.is_null())
            && let Some(other) = types.iter().find(|other| !is_compatible(first, other))
        {
            let name = column.name();
            return plan_err!("the column {name} of a UNION is both {first} and {other}; CAST it to one type");
        }
    }
    Ok(())
}

/// Collects the type of one column from every branch, including the branches of nested unions.
fn collect_types(union: &Union, position: usize, types: &mut Vec<DataType>) {
    for mut branch in union.inputs.iter().map(AsRef::as_ref) {
        while let LogicalPlan::Distinct(_) | LogicalPlan::Limit(_) | LogicalPlan::Sort(_) = branch
            && let [input] = branch.inputs()[..]
        {
            branch = input;
        }
        match branch {
            LogicalPlan::Union(inner) => collect_types(inner, position, types),
            _ => types.extend(branch.schema().fields().get(position).map(|field| field.data_type().clone())),
        }
    }
}

/// Refuses a `RANGE` frame of a bare number over dates or times. DataFusion counts months there, and Spark days.
fn check_frames(window: &Window) -> Result<()> {
    let is_number = |bound: &Bound| match bound {
        Bound::Preceding(ScalarValue::Utf8(Some(text))) | Bound::Following(ScalarValue::Utf8(Some(text))) => {
            text.parse::<f64>().is_ok()
        }
        _ => false,
    };
    let counts_months = |part: &Expr| {
        let Expr::WindowFunction(call) = part else { return Ok(false) };
        let Some(key) = call.params.order_by.first() else { return Ok(false) };
        let frame = &call.params.window_frame;
        Ok(frame.units == WindowFrameUnits::Range
            && (is_number(&frame.start_bound) || is_number(&frame.end_bound))
            && key.expr.get_type(window.input.schema())?.is_temporal())
    };
    for expression in &window.window_expr {
        if expression.exists(counts_months)? {
            return plan_err!("a RANGE over dates or times needs an interval, such as INTERVAL '30' DAY PRECEDING");
        }
    }
    Ok(())
}
