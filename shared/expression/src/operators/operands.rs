//! The implicit casts that all binary operators share.

use crate::call::Call;
use crate::coercion::tightest;
use crate::error::Analyzed;
use crate::expression::Expression;
use crate::types::Type;

/// Casts two operands to one type. Two decimals keep their own, and an integer beside a decimal becomes one.
pub fn unify(call: Call) -> Analyzed<Call> {
    let (left, right) = (call.type_at(0), call.type_at(1));
    if (left.is_decimal() || right.is_decimal()) && left.is_numeric() && right.is_numeric() {
        if left.is_floating() || right.is_floating() {
            return call.cast_all(&Type::Double);
        }
        let types = Vec::from_iter(call.arguments.iter().map(as_decimal));
        return call.cast_each(&types);
    }
    let common = tightest(&left, &right).ok_or_else(|| call.misfit())?;
    call.cast_all(&common)
}

/// The decimal type of an operand. An integer literal has only as many digits as it needs.
fn as_decimal(operand: &Expression) -> Type {
    match operand.constant() {
        Some(value) if operand.is_literal() && operand.data_type.bits() > Some(8) => {
            Type::Decimal(value.integer().unsigned_abs().to_string().len() as u8, 0)
        }
        _ => operand.data_type.digits().map_or(Type::Null, |(precision, scale)| Type::Decimal(precision, scale)),
    }
}
