//! The functions for which Java's `StrictMath` prescribes steps that round otherwise than those of `libm`.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG10_E};

use libm::{exp, expm1, scalbn};

/// From here on, `exp(-x)` is too small to change `exp(x)`.
const LARGE: f64 = 22.0;

/// The logarithm of 2, as a part whose multiples are exact and the remainder.
const LN_2_PARTS: [f64; 2] = [f64::from_bits(0x3FE6_2E42_FEE0_0000), f64::from_bits(0x3DEA_39EF_3579_3C76)];
/// These are close to 2/3, 2/5, 2/7 and so on.
const LOG_COEFFICIENTS: [f64; 7] = [
    f64::from_bits(0x3FE5_5555_5555_5593),
    f64::from_bits(0x3FD9_9999_9997_FA04),
    f64::from_bits(0x3FD2_4924_9422_9359),
    f64::from_bits(0x3FCC_71C5_1D8E_78AF),
    f64::from_bits(0x3FC7_4664_96CB_03DE),
    f64::from_bits(0x3FC3_9A09_D078_C69F),
    f64::from_bits(0x3FC2_F112_DF3E_5244),
];

/// The number with only the upper half of its bits, whose square is exact.
fn upper_half(number: f64) -> f64 {
    f64::from_bits(number.to_bits() & !u64::from(u32::MAX))
}

/// Takes the power of two out, and approximates the logarithm of the rest, `1 + f`, by a polynomial in `f / (2 + f)`.
pub fn log(number: f64) -> f64 {
    if !(number.is_finite() && number > 0.0) {
        return libm::log(number);
    }
    let (fraction, exponent) = libm::frexp(number);
    let upper_bits = fraction.to_bits() >> 32 & 0xF_FFFF;
    // The rest lies between the square roots of a half and of two.
    let (rest, twos) = if upper_bits < 0x6_A09C { (fraction * 2.0, exponent - 1) } else { (fraction, exponent) };
    let (f, [high, low]) = (rest - 1.0, LN_2_PARTS.map(|part| f64::from(twos) * part));
    if (upper_bits + 2) & 0xF_FFFF < 3 {
        return high - ((f * f * (0.5 - 1.0 / 3.0 * f) - low) - f);
    }
    let s = f / (2.0 + f);
    let (square, fourth) = (s * s, s * s * (s * s));
    let [c1, c2, c3, c4, c5, c6, c7] = LOG_COEFFICIENTS;
    let tail =
        square * (c1 + fourth * (c3 + fourth * (c5 + fourth * c7))) + fourth * (c2 + fourth * (c4 + fourth * c6));
    let half_square = 0.5 * f * f;
    match upper_bits {
        0x6_147A..=0x6_B851 => high - ((half_square - (s * (half_square + tail) + low)) - f),
        _ => high - ((s * (f - tail) - low) - f),
    }
}

/// Does as [`log`] does for `1 + x`, and adds back what was rounded away in that sum.
pub fn log1p(number: f64) -> f64 {
    if !number.is_finite() || number <= -1.0 || number.abs() < scalbn(1.0, -29) {
        return if number.abs() < 1.0 { number - number * number * 0.5 } else { libm::log1p(number) };
    }
    let sum = 1.0 + number;
    let (fraction, exponent) = libm::frexp(sum);
    let upper_bits = fraction.to_bits() >> 32 & 0xF_FFFF;
    let (rest, twos) = if upper_bits < 0x6_A09E { (fraction * 2.0, exponent - 1) } else { (fraction, exponent) };
    let (f, lost) = match twos {
        0 => (number, 0.0),
        53.. => (rest - 1.0, 0.0),
        _ => (rest - 1.0, if exponent > 1 { 1.0 - (sum - number) } else { number - (sum - 1.0) } / sum),
    };
    let [high, low] = LN_2_PARTS.map(|part| f64::from(twos) * part);
    let half_square = 0.5 * f * f;
    if twos != 0 && !(1..=0xF_FFFC).contains(&upper_bits) {
        return high - ((half_square * (1.0 - 2.0 / 3.0 * f) - (low + lost)) - f);
    }
    let s = f / (2.0 + f);
    let tail = LOG_COEFFICIENTS.iter().rev().fold(0.0, |inner, coefficient| s * s * (coefficient + inner));
    high - ((half_square - (s * (half_square + tail) + (low + lost))) - f)
}

/// For a point far above or below the negative axis, Java takes a right angle from pi, which rounds up.
pub fn atan2(y: f64, x: f64) -> f64 {
    let upper_bits = |own: f64| (own.abs().to_bits() >> 32) as i64;
    match x < 0.0 && y.is_finite() && (upper_bits(y) - upper_bits(x)) >> 20 > 60 {
        true => FRAC_PI_2.next_up().copysign(y),
        false => libm::atan2(y, x),
    }
}

/// Takes the power of two out first, and multiplies it by log10(2) in two parts.
pub fn log10(number: f64) -> f64 {
    const LOG10_2_PARTS: [f64; 2] = [f64::from_bits(0x3FD3_4413_509F_6000), f64::from_bits(0x3D59_FEF3_11F1_2B36)];
    let (fraction, exponent) = libm::frexp(number);
    let (rest, twos) = if exponent > 0 { (fraction * 2.0, exponent - 1) } else { (fraction, exponent) };
    f64::from(twos) * LOG10_2_PARTS[1] + LOG10_E * log(rest) + f64::from(twos) * LOG10_2_PARTS[0]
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
