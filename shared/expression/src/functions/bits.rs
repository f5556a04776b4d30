//! Functions on the bits of integers.

use crate::call::{BINARY, Call, Function, INT, INTEGRAL, LONG, Parameter};
use crate::error::{Analyzed, Failure};
use crate::expression::Expression;
use crate::types::Type;

const BITS_IN_BITMAP: i64 = 32_768;

pub const FUNCTIONS: &[Function] = &[
    // Spark 3.5 counts the bits of every integer as a long.
    ("bit_count", |call| {
        let counted = Parameter::Only(|own| own.is_integral() || *own == Type::Boolean, Type::Int, "an integer");
        call.of(&[counted])?
            .gives(Type::Int, |own| own.integer(0).count_ones() as usize + usize::from(own.get(0).is_true()))
    }),
    ("bit_get getbit", |call| {
        let call = call.of(&[INTEGRAL, INT])?;
        let width = i64::from(call.type_at(0).bits().unwrap_or(0));
        let call = call.requiring(1, |own| (0..width).contains(&own), &format!("one from 0 to {}", width - 1))?;
        call.tries(Type::Byte, move |own| match own.integer(1) {
            position if (0..width).contains(&position) => Ok(own.integer(0) >> position & 1),
            position => Err(Failure::invalid(format!("the integer has no bit {position}"))),
        })
    }),
    ("shiftleft", |call| shift(call, |value, _, by| value << by)),
    ("shiftright", |call| shift(call, |value, _, by| value >> by)),
    ("shiftrightunsigned", |call| {
        shift(call, |value, width, by| ((value as u64 & u64::MAX >> (64 - width)) >> by) as i64)
    }),
    ("bin", |call| call.of(&[LONG])?.gives(Type::String, |own| format!("{:b}", own.integer(0)))),
    ("bitmap_count", |call| match call.type_at(0) {
        Type::Binary => call
            .of(&[BINARY])?
            .gives(Type::Long, |own| own.bytes(0).iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()),
        _ => Err(call.misfit()),
    }),
    ("bitmap_bucket_number", |call| {
        call.of(&[LONG])?.gives(Type::Long, |own| match own.integer(0) {
            positive @ 1.. => (positive - 1) / BITS_IN_BITMAP + 1,
            other => other / BITS_IN_BITMAP,
        })
    }),
    ("bitmap_bit_position", |call| {
        call.of(&[LONG])?.gives(Type::Long, |own| match own.integer(0) {
            positive @ 1.. => (positive - 1) % BITS_IN_BITMAP,
            other => other.wrapping_neg() % BITS_IN_BITMAP,
        })
    }),
];

/// Shifts an int or a long. The distance counts modulo the width, as in Java.
fn shift(call: Call, shifted: fn(i64, i64, i64) -> i64) -> Analyzed<Expression> {
    let call = call.of(&[Parameter::Like(|own| *own == Type::Long, Type::Int), INT])?;
    match call.type_at(0) {
        Type::Long => call.gives(Type::Long, move |own| shifted(own.integer(0), 64, own.integer(1) & 63)),
        _ => call.gives(Type::Int, move |own| shifted(own.integer(0), 32, own.integer(1) & 31) as i32),
    }
}
