//! Products and quotients of decimals, with Spark's scale and rounding. Arrow cuts a quotient after four more digits
//! than its dividend has, and fails where a product has over 38.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions::core::expr_fn::nullif;
use datafusion::logical_expr::{Expr, cast, lit};

use super::optimizer_barrier::exact_cast;

const MOST_DIGITS: i16 = 38;
const LEAST_SCALE: i16 = 6;

/// An operand, with the digits that Spark gives it before and after the point.
pub struct Decimal {
    value: Expr,
    whole: i16,
    scale: i16,
}

impl Decimal {
    /// `None` unless it is a decimal or a whole number.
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

    /// In a sum, a small literal must not take the digits of a `BIGINT`, which a product would lack after the point.
    pub fn narrowed(self) -> Expr {
        match self.value {
            Expr::Literal(..) => cast(self.value, fitting(self.whole, self.scale)),
            value => value,
        }
    }

    pub fn times(self, other: Self) -> Expr {
        let (whole, scale) = (self.whole + other.whole + 1, self.scale + other.scale);
        match whole + scale <= MOST_DIGITS {
            true => self.narrowed() * other.narrowed(),
            false => exact_cast(self.widened(0) * other.widened(0), fitting(whole, scale)),
        }
    }

    pub fn over(self, divisor: Self) -> Expr {
        let scale = LEAST_SCALE.max(self.scale + divisor.whole + divisor.scale + 1);
        let (whole, zero) = (self.whole + divisor.scale, cast(lit(0), wide(divisor.scale)));
        // With Arrow's four, that is one digit more than the result has, which decides its rounding.
        let dividend = self.widened(kept_scale(whole, scale) - 3);
        exact_cast(dividend / nullif(divisor.widened(0), zero), fitting(whole, scale))
    }

    fn widened(self, least_scale: i16) -> Expr {
        exact_cast(self.value, wide(self.scale.max(least_scale)))
    }
}

fn wide(scale: i16) -> DataType {
    DataType::Decimal256(76, scale.try_into().unwrap_or(i8::MAX))
}

/// Past 38 digits, those after the point give way first, down to six.
fn kept_scale(whole: i16, scale: i16) -> i16 {
    scale.min((MOST_DIGITS - whole).max(LEAST_SCALE))
}

fn fitting(whole: i16, scale: i16) -> DataType {
    let scale = kept_scale(whole, scale);
    let digits = (whole + scale).clamp(1, MOST_DIGITS);
    DataType::Decimal128(digits.try_into().unwrap_or(u8::MAX), scale.try_into().unwrap_or(i8::MAX))
}
