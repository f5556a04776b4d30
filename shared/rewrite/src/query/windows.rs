//! Analyzes the calls of window functions.

use headgate_expression::aggregates::{Aggregate, analyze_aggregate};
use headgate_expression::operators::{case, coalesce, is_null, not};
use headgate_expression::{Analyzed, Expression, MICROS_PER_DAY, Type, Unit, Value, unsupported};
use headgate_table::same_name;
use sqlparser::ast::{
    NamedWindowExpr, NullTreatment, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::plan::{Bound, Frame, SortKey, Window, WindowFunction, inline, reference};
use super::scope::SelectScope;

/// The functions that need `OVER`. Every aggregate may have it too.
pub const WINDOW_FUNCTIONS: [&str; 11] = [
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "nth_value",
    "first_value",
    "last_value",
];

/// A window takes about this many operators of the engine, each of which handles all columns.
const WINDOW_STEPS: usize = 10;

/// A window function with its argument, and the expression that makes the call's value of the window's, which is input 0.
type Planned = (WindowFunction, Option<Expression>, Expression);

impl SelectScope<'_, '_, '_> {
    pub fn window(
        &mut self,
        name: &str,
        arguments: Vec<Expression>,
        nulls: Option<NullTreatment>,
        over: &WindowType,
    ) -> Analyzed<Expression> {
        self.planner.count_operators(WINDOW_STEPS)?;
        let specification = self.specification(over)?;
        let takes_frame = !WINDOW_FUNCTIONS.contains(&name) || name.ends_with("_value");
        let needs_order = !takes_frame || name == "nth_value";
        if (needs_order && specification.order_by.is_empty()) || (!takes_frame && specification.window_frame.is_some())
        {
            return Err(format!("the window of {name} needs ORDER BY, and no frame"));
        }
        if name == "median" && !specification.order_by.is_empty() {
            return Err("the window of median takes no ORDER BY; write percentile(x, 0.5)".to_owned());
        }
        let partition = specification.partition_by.iter().map(|own| self.analyze(own)?.as_key("PARTITION BY"));
        let partition = partition.collect::<Analyzed<_>>()?;
        let order = specification.order_by.iter().map(|own| SortKey::new(self.analyze(&own.expr)?, own.options));
        let mut order = order.collect::<Analyzed<Vec<_>>>()?;
        let frame = match &specification.window_frame {
            Some(frame) => self.frame(frame, &mut order)?,
            None if order.is_empty() => Frame { is_range: false, start: Bound::Unbounded, end: Bound::Unbounded },
            None => Frame { is_range: takes_frame, start: Bound::Unbounded, end: Bound::Current },
        };
        let (function, argument, result) = match WINDOW_FUNCTIONS.contains(&name) {
            true if takes_frame || matches!(name, "lag" | "lead") => {
                pick(name, arguments, nulls == Some(NullTreatment::IgnoreNulls))?
            }
            true => rank(name, &arguments)?,
            false => {
                let Aggregate { state, reducer, result } = analyze_aggregate(name, arguments, false)?;
                (WindowFunction::Merge(reducer), Some(state), result)
            }
        };
        let id = self.planner.new_id();
        let computed =
            argument.as_ref().map_or(Expression::input(id, result.data_type.clone()), |own| reference(id, own));
        self.windows.push(Window { id, function, argument, partition, order, frame });
        Ok(inline(&result, &[(0, computed)]).with_text_rules(result.text_rules))
    }

    fn specification(&self, over: &WindowType) -> Analyzed<WindowSpec> {
        let found = match over {
            WindowType::WindowSpec(own) => Some(own),
            WindowType::NamedWindow(name) => self.named_windows.iter().find_map(|definition| match &definition.1 {
                NamedWindowExpr::WindowSpec(own) if same_name(&definition.0.value, &name.value) => Some(own),
                _ => None,
            }),
        };
        let found = found.filter(|own| own.window_name.is_none()).cloned();
        found.ok_or_else(|| unsupported("a window that is unknown or builds on another", "write it out"))
    }

    fn frame(&mut self, frame: &WindowFrame, order: &mut [SortKey]) -> Analyzed<Frame> {
        let is_range = frame.units == WindowFrameUnits::Range;
        let end = frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        let is_whole =
            (&frame.start_bound, end) == (&WindowFrameBound::Preceding(None), &WindowFrameBound::Following(None));
        if frame.units == WindowFrameUnits::Groups || (is_range && order.is_empty() && !is_whole) {
            return Err("a frame is ROWS, or RANGE with ORDER BY".to_owned());
        }
        let key_type = if let [only] = &*order { only.value.data_type.clone() } else { Type::Null };
        let mut bound = |written: &WindowFrameBound| -> Analyzed<(Bound, f64)> {
            let (offset, sign) = match written {
                WindowFrameBound::CurrentRow => return Ok((Bound::Current, 0.0)),
                WindowFrameBound::Preceding(None) => return Ok((Bound::Unbounded, f64::NEG_INFINITY)),
                WindowFrameBound::Following(None) => return Ok((Bound::Unbounded, f64::INFINITY)),
                WindowFrameBound::Preceding(Some(offset)) => (offset, -1.0),
                WindowFrameBound::Following(Some(offset)) => (offset, 1.0),
            };
            let (value, data_type) = match is_range {
                true => distance(self.analyze(offset)?, &key_type)?,
                false => (self.count(offset, "a frame")?.into(), Type::Long),
            };
            let size = value.unscaled() as f64 + value.real();
            let bound = if sign < 0.0 { Bound::Preceding } else { Bound::Following };
            if size >= 0.0 {
                Ok((bound(value, data_type), sign * size))
            } else {
                Err("a frame's bound is negative".into())
            }
        };
        let ((start, from), (end, to)) = (bound(&frame.start_bound)?, bound(end)?);
        if from > to || from == f64::INFINITY || to == f64::NEG_INFINITY {
            return Err("a frame ends before it starts".to_owned());
        }
        // Distances in days and microseconds are those of longs.
        let is_long = |own: &Bound| matches!(own, Bound::Preceding(_, Type::Long) | Bound::Following(_, Type::Long));
        if let [only] = order
            && is_range
            && (is_long(&start) || is_long(&end))
        {
            only.value = only.value.clone().mapped("as long", Type::Long, |own| Ok(own.clone()));
        }
        Ok(Frame { is_range: is_range && !is_whole, start, end })
    }
}

/// Reads the bound of a `RANGE` as a distance between two sort keys.
fn distance(offset: Expression, key: &Type) -> Analyzed<(Value, Type)> {
    let (offset, data_type) = match (key, offset.data_type.clone()) {
        (_, own) if key.is_integral() && own.is_numeric() => (offset.cast(key)?, Type::Long),
        (_, own) if key.is_numeric() && own.is_numeric() => (offset.cast(key)?, key.clone()),
        (Type::Date, Type::Int) => (offset, Type::Long),
        (Type::Date, Type::DayTime(Unit::Day, Unit::Day)) => {
            (offset.mapped("days", Type::Long, |own| Ok((own.integer() / MICROS_PER_DAY).into())), Type::Long)
        }
        (_, Type::DayTime(..)) if key.is_timestamp() => (offset, Type::Long),
        (_, own @ Type::YearMonth(..)) if key.is_datetime() => (offset, own),
        _ => {
            let instead =
                "sort by one number, date or timestamp, and give a timestamp an interval, as in INTERVAL 30 DAYS";
            return Err(unsupported("this RANGE", instead));
        }
    };
    let value = offset.constant().filter(|own| !own.is_null()).ok_or("a frame's bound must be a constant")?;
    Ok((value.clone(), data_type))
}

fn constant_int(argument: &Expression) -> Option<i64> {
    argument.constant().filter(|own| argument.data_type == Type::Int && !own.is_null()).map(Value::integer)
}

fn rank(name: &str, arguments: &[Expression]) -> Analyzed<Planned> {
    let (function, data_type) = match (name, arguments) {
        ("row_number", []) => (WindowFunction::RowNumber, Type::Int),
        ("rank", []) => (WindowFunction::Rank, Type::Int),
        ("dense_rank", []) => (WindowFunction::DenseRank, Type::Int),
        ("percent_rank", []) => (WindowFunction::PercentRank, Type::Double),
        ("cume_dist", []) => (WindowFunction::CumulativeDistribution, Type::Double),
        ("ntile", [tiles]) if let Some(tiles @ 1..) = constant_int(tiles) => (WindowFunction::Tile(tiles), Type::Int),
        _ => return Err(format!("{name} does not take these arguments")),
    };
    Ok((function, None, Expression::input(0, data_type)))
}

/// Plans a function that picks another row's value. The value is wrapped, so that a null in it is told from no row.
fn pick(name: &str, arguments: Vec<Expression>, mut ignores_nulls: bool) -> Analyzed<Planned> {
    let misfit = || format!("{name} does not take these arguments");
    let (value, rest) = arguments.split_first().ok_or_else(misfit)?;
    let number = rest.first().map_or(Some(1), constant_int);
    let function = match (name, rest) {
        ("lag", [] | [_] | [_, _]) => WindowFunction::Lag(number.ok_or_else(misfit)?),
        ("lead", [] | [_] | [_, _]) => WindowFunction::Lag(-number.ok_or_else(misfit)?),
        ("nth_value", [_]) => WindowFunction::Nth(number.filter(|own| *own > 0).ok_or_else(misfit)?),
        ("first_value" | "last_value", [] | [_]) => {
            for flag in rest {
                ignores_nulls |=
                    flag.constant().filter(|_| flag.data_type == Type::Boolean).ok_or_else(misfit)?.is_true();
            }
            if name == "first_value" { WindowFunction::Nth(1) } else { WindowFunction::Last }
        }
        _ => return Err(misfit()),
    };
    let mut argument = value.clone().wrapped();
    if ignores_nulls && !matches!(function, WindowFunction::Lag(0)) {
        argument = case(vec![(not(is_null(value.clone()))?, argument)], None)?;
    }
    let mut picked = reference(0, &argument);
    if let [_, default] = rest {
        picked = coalesce(vec![picked, default.clone().cast(&value.data_type)?.wrapped()])?;
    }
    Ok((function, Some(argument), picked.unwrapped()))
}
