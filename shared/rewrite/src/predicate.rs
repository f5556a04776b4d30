//! Restates the conditions of a view or a policy as a predicate on a file's statistics. What cannot be restated rules out no file.

use chrono::{DateTime, Datelike};
use headgate_expression::{Expression, MICROS_PER_DAY, Type, Value};
use headgate_table::prune::{Bounds, Comparison, Operand, Predicate, Scalar};

/// Finds the position, among the schema's primitive columns, of the column with an id.
type ColumnOf<'a> = &'a dyn Fn(usize) -> Option<usize>;

pub fn predicate_of(conditions: &[Expression], column_of: ColumnOf<'_>) -> Predicate {
    Predicate::And(conditions.iter().map(|condition| restate(condition, column_of)).collect())
}

fn restate(condition: &Expression, column_of: ColumnOf<'_>) -> Predicate {
    let column = |own: &Expression| Some(Operand::Column(column_of(own.as_input()?)?));
    let restated = match condition.as_operation() {
        Some(("AND", operands)) => Some(predicate_of(operands, column_of)),
        Some(("OR", operands)) => Some(Predicate::Or(operands.iter().map(|own| restate(own, column_of)).collect())),
        Some(("NOT", [operand])) => Some(restate(operand, column_of).negated()),
        Some(("IS NULL", [operand])) => column(operand).map(Predicate::IsNull),
        Some(("IN", [value, choices @ ..])) => choices
            .iter()
            .map(|choice| compared(value, Comparison::Equal, choice, column_of))
            .collect::<Option<_>>()
            .map(Predicate::Or),
        Some((operator, [left, right])) => comparison_named(operator).and_then(|[forwards, backwards]| {
            compared(left, forwards, right, column_of).or_else(|| compared(right, backwards, left, column_of))
        }),
        _ => compared(condition, Comparison::Equal, &Expression::literal(true, Type::Boolean), column_of),
    };
    restated.unwrap_or_else(|| Predicate::skipped("statistics do not decide it"))
}

/// The comparison of an operator, and the one with its sides exchanged.
fn comparison_named(operator: &str) -> Option<[Comparison; 2]> {
    Some(match operator {
        "=" => [Comparison::Equal; 2],
        "<" => [Comparison::Less, Comparison::Greater],
        "<=" => [Comparison::LessOrEqual, Comparison::GreaterOrEqual],
        ">" => [Comparison::Greater, Comparison::Less],
        ">=" => [Comparison::GreaterOrEqual, Comparison::LessOrEqual],
        _ => return None,
    })
}

/// Compares a column, or a cast of one that keeps its values, with a constant.
fn compared(
    value: &Expression,
    comparison: Comparison,
    constant: &Expression,
    column_of: ColumnOf<'_>,
) -> Option<Predicate> {
    let column = without_widening(value);
    let bounds = in_terms_of(&column.data_type, comparison, constant.constant()?, &constant.data_type)?;
    Some(Predicate::Compare(Operand::Column(column_of(column.as_input()?)?), comparison, Operand::Literal(bounds)))
}

fn is_exact(data_type: &Type) -> bool {
    data_type.is_integral() || data_type.is_decimal()
}

/// Looks through the casts that round nothing.
fn without_widening(value: &Expression) -> &Expression {
    let Some(("cast", [inner])) = value.as_operation() else { return value };
    let (from, to) = (&inner.data_type, &value.data_type);
    let widens = (is_exact(from) && is_exact(to) && from.scale() <= to.scale())
        || (from.is_datetime() && to.is_timestamp())
        || (from.is_floating() && *to == Type::Double);
    if widens { without_widening(inner) } else { value }
}

/// Places a constant among the values of a column's type. One that falls between two of them becomes the neighbour that
/// gives the same result, and for an equality it is bounded by both.
fn in_terms_of(column: &Type, comparison: Comparison, constant: &Value, compared_as: &Type) -> Option<Bounds> {
    let whole = |step: i128, origin: i128| {
        let below = origin + constant.unscaled().div_euclid(step);
        let above = below + i128::from(constant.unscaled() % step != 0);
        let (below, above) = match comparison {
            Comparison::Greater | Comparison::LessOrEqual => (below, below),
            Comparison::GreaterOrEqual | Comparison::Less => (above, above),
            Comparison::Equal => (below, above),
        };
        Bounds {
            wall_clock: *column == Type::TimestampNtz,
            ..Bounds::between(Scalar::Whole(below), Scalar::Whole(above))
        }
    };
    // The bounds of a date count from the year 1, and its value from 1970.
    let first_of_1970 = i128::from(DateTime::UNIX_EPOCH.num_days_from_ce());
    Some(match (column, compared_as) {
        _ if constant.is_null() => Bounds::NULL,
        _ if is_exact(column) && is_exact(compared_as) => {
            whole(10_i128.pow(compared_as.scale().checked_sub(column.scale())?.into()), 0)
        }
        (Type::Date, Type::Date) => whole(1, first_of_1970),
        (Type::Date, _) if compared_as.is_timestamp() => whole(MICROS_PER_DAY.into(), first_of_1970),
        _ if column.is_timestamp() && compared_as.is_timestamp() => whole(1, 0),
        _ if column.is_floating() && compared_as.is_floating() && !constant.real().is_nan() => {
            Bounds::exactly(Scalar::Float(constant.real()))
        }
        (Type::String, Type::String) => Bounds::exactly(Scalar::Text(constant.bytes().into())),
        (Type::Boolean, Type::Boolean) => Bounds::exactly(Scalar::Whole(constant.is_true().into())),
        _ => return None,
    })
}
