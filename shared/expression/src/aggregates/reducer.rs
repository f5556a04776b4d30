//! The ways in which the states of an aggregate are merged.

use std::cmp::Ordering;

use crate::error::{Failure, Outcome};
use crate::value::Value;

/// A way to merge states of one type into one. A null stands for no rows, and is passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    /// Adds numbers, or lists of numbers member by member.
    Sum,
    /// Adds numbers, and is spoiled for good by an overflow. The state is a pair of the sum and whether it is spoiled.
    TrySum,
    /// Keeps the least or the greatest value.
    Extreme(Ordering),
    /// Keeps the pair with the least or the greatest first member, and the last of equal ones.
    ExtremeBy(Ordering),
    BitAnd,
    BitOr,
    BitXor,
    /// Joins lists.
    Concatenate,
    /// Joins lists, and drops repeated members now and then, so that the state stays small.
    Unite,
    /// Merges a count, two means, two sums of squared deviations, and the sum of the products of the deviations.
    Moments,
    /// Takes the one state of a scalar subquery, and fails on a second.
    Single,
}

impl Reducer {
    pub fn merge(self, state: &mut Value, next: Value) -> Outcome<()> {
        if next.is_null() {
            return Ok(());
        }
        *state = match self {
            _ if state.is_null() => next,
            Self::Sum => sum(state, &next)?,
            Self::TrySum => match sum(state.at(0), next.at(0)) {
                Ok(total) => Value::pair(total, state.at(1).is_true() || next.at(1).is_true()),
                Err(_) => Value::pair(state.at(0).clone(), true),
            },
            Self::Extreme(wanted) if next.compare(state) == wanted => next,
            Self::ExtremeBy(wanted) if state.at(0).compare(next.at(0)) != wanted => next,
            Self::Extreme(_) | Self::ExtremeBy(_) => return Ok(()),
            Self::BitAnd => (state.integer() & next.integer()).into(),
            Self::BitOr => (state.integer() | next.integer()).into(),
            Self::BitXor => (state.integer() ^ next.integer()).into(),
            Self::Concatenate | Self::Unite => {
                let mut members = std::mem::take(state).into_list();
                if self == Self::Unite && members.len() == members.capacity() {
                    members = without_repeats(members);
                    members.reserve(members.len());
                }
                members.extend(next.into_list());
                Value::List(members)
            }
            Self::Moments => moments(state, &next),
            Self::Single => {
                return Err(Failure::invalid("a subquery gives more than one row where one value is needed"));
            }
        };
        Ok(())
    }
}

pub fn without_repeats(mut members: Vec<Value>) -> Vec<Value> {
    members.sort_by(Value::compare_exactly);
    members.dedup();
    members
}

fn sum(one: &Value, other: &Value) -> Outcome<Value> {
    match (one, other) {
        (Value::Real(one), Value::Real(other)) => Some(Value::Real(one + other)),
        (Value::Decimal(one), Value::Decimal(other)) => one.checked_add(*other).map(Value::Decimal),
        (Value::List(one), Value::List(other)) => {
            return one.iter().zip(other).map(|(one, other)| sum(one, other)).collect();
        }
        _ => one.integer().checked_add(other.integer()).map(Value::Integer),
    }
    .ok_or(Failure::Overflow)
}

/// Adding one row takes the steps that Spark takes, so that the last digit agrees.
fn moments(state: &Value, next: &Value) -> Value {
    let read = |own: &Value| std::array::from_fn::<f64, 6, _>(|position| own.at(position).real());
    let [count, x_mean, y_mean, x_squares, y_squares, products] = read(state);
    let [added, x, y, more_x_squares, more_y_squares, more_products] = read(next);
    let total = count + added;
    let (x_step, y_step) = (x - x_mean, y - y_mean);
    let (new_x_mean, new_y_mean) = (x_mean + x_step / total * added, y_mean + y_step / total * added);
    Value::from_iter([
        total,
        new_x_mean,
        new_y_mean,
        x_squares + more_x_squares + x_step * (x_step - x_step / total * added) * added,
        y_squares + more_y_squares + y_step * (y - new_y_mean) * added,
        products + more_products + x_step * (y - new_y_mean) * added,
    ])
}
