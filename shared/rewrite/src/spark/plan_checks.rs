//! Steps of a view's plan that DataFusion would take with other types than Spark. Those are refused.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::tree_node::TreeNodeRecursion::Continue;
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, Union, Window, WindowFrameBound as Bound, WindowFrameUnits,
};

pub fn check(plan: &LogicalPlan) -> Result<()> {
    match plan {
        // Nothing is computed from a union under these, so a NULL or a shorter decimal may come first.
        LogicalPlan::Union(union) => check_union(union, false)?,
        LogicalPlan::Distinct(_) | LogicalPlan::Limit(_) | LogicalPlan::Sort(_) => {}
        _ => return check_below(plan),
    }
    plan.inputs().into_iter().try_for_each(check)
}

fn check_below(plan: &LogicalPlan) -> Result<()> {
    let check_step = |step: &LogicalPlan| {
        match step {
            LogicalPlan::Union(union) => check_union(union, true)?,
            LogicalPlan::Window(window) => check_frames(window)?,
            _ => {}
        }
        Ok(Continue)
    };
    plan.apply_with_subqueries(check_step).map(drop)
}

/// What reads a union is planned for the types of its first branch.
fn check_union(union: &Union, is_read: bool) -> Result<()> {
    let goes_with = |first: &DataType, other: &DataType| match (first, other) {
        (_, DataType::Null) => true,
        (DataType::Decimal128(_, one), DataType::Decimal128(_, other)) => !is_read || one == other,
        _ if first.is_integer() => other.is_integer(),
        _ => DFSchema::datatype_is_logically_equal(first, other),
    };
    for (position, column) in union.schema.fields().iter().enumerate() {
        let mut types = Vec::new();
        collect_types(union, position, &mut types);
        if let Some(first) = types.iter().find(|own| is_read || !own.is_null())
            && let Some(other) = types.iter().find(|other| !goes_with(first, other))
        {
            let name = column.name();
            return plan_err!("the column {name} of a UNION is both {first} and {other}; CAST it to one type");
        }
    }
    Ok(())
}

/// Through the unions that a union consists of.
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

/// Beside a date, DataFusion takes a bare number for months, and Spark for days.
fn check_frames(window: &Window) -> Result<()> {
    let is_number = |bound: &Bound| match bound {
        Bound::Preceding(ScalarValue::Utf8(Some(text))) | Bound::Following(ScalarValue::Utf8(Some(text))) => {
            text.parse::<f64>().is_ok()
        }
        _ => false,
    };
    let counts_months = |part: &Expr| {
        let Expr::WindowFunction(call) = part else { return Ok(false) };
        let (frame, Some(key)) = (&call.params.window_frame, call.params.order_by.first()) else { return Ok(false) };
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
