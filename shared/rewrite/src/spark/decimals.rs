//! This module multiplies and divides decimals with Spark's scale and rounding. Arrow cuts a quotient off four digits
//! after the scale of its dividend, and fails where a product has more than 38 digits.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions::core::expr_fn::nullif;
use datafusion::logical_expr::{Expr, cast, lit};

use super::optimizer_barrier::exact_cast;

const MAX_PRECISION: i16 = 38;
const MIN_ADJUSTED_SCALE: i16 = 6;

/// A `Decimal` is an operand, with the numbers of digits that Spark gives it before and after the point.
pub struct Decimal {
    value: Expr,
    whole: i16,
    scale: i16,
}

impl Decimal {
    /// Returns `None` unless the value is a decimal or an integer.
    pub fn of(value: &Expr, data_type: &DataType) -> Option<Self> {
        let (digits, scale) = match (value, data_type) {
            (Expr::Literal(ScalarValue::Int64(Some(number)), _), _) => {
                (i16::try_from(number.unsigned_abs().checked_ilog10().unwrap_or(0)).ok()? + 1, 0)
            }
            (_, DataType::Decimal128(digits, scale)) => ((*digits).into(), (*scale).into()),
            (_, DataType::Int8) => (3, 0),
            (_, DataType::Int16) => (5, 0),
            (_, DataType::Int32) => (10, 0),
            (_, DataType::Int64) => (20, 0),
            _ => return None,
        };
        // The literal 1e10 has a negative scale.
        Some(Self { value: value.clone(), whole: digits - scale, scale: scale.max(0) })
    }

    /// Casts a literal to the narrowest decimal that holds it. With the 20 digits of a `BIGINT`, a small literal would
    /// widen a sum, and a product of that sum would lose digits after the point.
    pub fn narrowed(self) -> Expr {
        match self.value {
            Expr::Literal(..) => cast(self.value, result_type(self.whole, self.scale)),
            value => value,
        }
    }

    pub fn multiply(self, other: Self) -> Expr {
        let whole = self.whole + other.whole + 1;
        let scale = self.scale + other.scale;
        match whole + scale <= MAX_PRECISION {
            true => self.narrowed() * other.narrowed(),
            false => exact_cast(self.widened(0) * other.widened(0), result_type(whole, scale)),
        }
    }

    /// Divides as Spark does, so that a division by zero gives a null.
    pub fn divide(self, divisor: Self) -> Expr {
        let scale = MIN_ADJUSTED_SCALE.max(self.scale + divisor.whole + divisor.scale + 1);
        let whole = self.whole + divisor.scale;
        let zero = cast(lit(0), decimal256(divisor.scale));
        // Arrow adds four digits, so the quotient has one more than the result. That digit decides the rounding.
        let dividend = self.widened(adjusted_scale(whole, scale) - 3);
        exact_cast(dividend / nullif(divisor.widened(0), zero), result_type(whole, scale))
    }

    fn widened(self, min_scale: i16) -> Expr {
        exact_cast(self.value, decimal256(self.scale.max(min_scale)))
    }
}

fn decimal256(scale: i16) -> DataType {
    DataType::Decimal256(76, scale.try_into().unwrap_or(i8::MAX))
}

/// Where a result would have more than 38 digits, Spark drops digits after the point, but keeps at least six.
fn adjusted_scale(whole: i16, scale: i16) -> i16 {
    scale.min((MAX_PRECISION - whole).max(MIN_ADJUSTED_SCALE))
}

fn result_type(whole: i16, scale: i16) -> DataType {
    let scale = adjusted_scale(whole, scale);
    let digits = (whole + scale).clamp(1, MAX_PRECISION);
    DataType::Decimal128(digits.try_into().unwrap_or(u8::MAX), scale.try_into().unwrap_or(i8::MAX))
}
