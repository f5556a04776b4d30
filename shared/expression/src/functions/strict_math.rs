//! The functions for which Java's `StrictMath` prescribes steps that round otherwise than those of `libm`.

use std::f64::consts::{LN_2, LOG10_E};

use libm::{exp, expm1, scalbn};

/// From here on, `exp(-x)` is too small to change `exp(x)`.
const LARGE: f64 = 22.0;

/// The number with only the upper half of its bits, whose square is exact.
fn upper_half(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & !u64::from(u32::MAX))
}

/// Takes the power of two out first, and multiplies it by log10(2) in two parts.
pub fn log10(number: f64) -> f64 {
    const LOG10_2_PARTS: [f64; 2] = [f64::from_bits(0x3FD3_4413_509F_6000), f64::from_bits(0x3D59_FEF3_11F1_2B36)];
    let (fraction, exponent) = libm::frexp(number);
    let (rest, twos) = if exponent > 0 { (fraction * 2.0, exponent - 1) } else { (fraction, exponent) };
    f64::from(twos) * LOG10_2_PARTS[1] + LOG10_E * libm::log(rest) + f64::from(twos) * LOG10_2_PARTS[0]
}

/// Guesses from the exponent, refines the guess by a rational function, and takes one step of Halley's method.
pub fn cbrt(number: f64) -> f64 {
    let size = number.abs();
    if size.is_subnormal() {
        return scalbn(cbrt(scalbn(number, 54)), -18);
    }
    if !size.is_normal() {
        return number;
    }
    let guess = f64::from_bits(((size.to_bits() >> 32) / 3 + 715_094_163) << 32);
    let sum = 19.0 / 35.0 + guess * guess / size * guess;
    let refined = guess * (5.0 / 14.0 + 45.0 / 28.0 / (sum + 99.0 / 70.0 + -864.0 / 1225.0 / sum));
    let above = f64::from_bits(upper_half(refined).to_bits() + (1 << 32));
    let below = size / (above * above);
    (above + above * ((below - above) / (above + above + below))).copysign(number)
}

/// Splits the longer side in two, so that no digit of the squares is lost.
pub fn hypot(one: f64, other: f64) -> f64 {
    let (long, short) = (one.abs().max(other.abs()), one.abs().min(other.abs()));
    if !one.is_finite() || !other.is_finite() || short == 0.0 {
        return libm::hypot(one, other);
    }
    let exponent = libm::frexp(long).1;
    let (long, short) = (scalbn(long, -exponent), scalbn(short, -exponent));
    let gap = long - short;
    let square = if gap > short {
        let head = upper_half(long);
        head * head - (short * -short - (long - head) * (long + head))
    } else {
        let (head, short_head) = (upper_half(long + long), upper_half(short));
        head * short_head - (gap * -gap - (head * (short - short_head) + (long + long - head) * short))
    };
    scalbn(square.sqrt(), exponent)
}

/// Half of `exp(x)` for a large `x`, also where `exp(x)` itself overflows.
fn half_exp(size: f64) -> f64 {
    if exp(size).is_finite() { 0.5 * exp(size) } else { 0.5 * exp(0.5 * size) * exp(0.5 * size) }
}

pub fn sinh(number: f64) -> f64 {
    let rise = expm1(number.abs());
    match number.abs() {
        size if size < scalbn(1.0, -28) => size,
        ..1.0 => 0.5 * (2.0 * rise - rise * rise / (rise + 1.0)),
        ..LARGE => 0.5 * (rise + rise / (rise + 1.0)),
        size => half_exp(size),
    }
    .copysign(number)
}

pub fn cosh(number: f64) -> f64 {
    let rise = expm1(number.abs());
    match number.abs() {
        size if size < 0.5 * LN_2 => 1.0 + rise * rise / (2.0 * (1.0 + rise)),
        size @ ..LARGE => 0.5 * exp(size) + 0.5 / exp(size),
        size => half_exp(size),
    }
}

pub fn tanh(number: f64) -> f64 {
    match number.abs() {
        size @ ..1.0 => -expm1(-2.0 * size) / (expm1(-2.0 * size) + 2.0),
        LARGE.. => 1.0,
        size => 1.0 - 2.0 / (expm1(2.0 * size) + 2.0),
    }
    .copysign(number)
}
