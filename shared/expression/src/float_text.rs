//! Prints floats and doubles as Java 17 does. Its digits identify the number, but are not always the fewest that do:
//! the float 2^31 is `2.14748365E9`. A mask or a hash of such text must come out as in Spark.

use bigdecimal::num_bigint::BigUint;
use bigdecimal::{Pow, ToPrimitive};

/// The significant digits of a finite number's magnitude. Its value is `0.digits` times ten to the power of `point`.
pub struct Digits {
    pub digits: String,
    pub point: i64,
}

impl Digits {
    pub fn of_double(number: f64) -> Self {
        let bits = number.abs().to_bits();
        Self::of_parts(bits & ((1 << 52) - 1), (bits >> 52) as i64, 52, 1075)
    }

    fn of_float(number: f32) -> Self {
        let bits = u64::from(number.abs().to_bits());
        Self::of_parts(bits & ((1 << 23) - 1), (bits >> 23) as i64, 23, 150)
    }

    fn of_parts(fraction: u64, biased_exponent: i64, width: u32, bias: i64) -> Self {
        let mantissa = if biased_exponent == 0 { fraction } else { fraction | 1 << width };
        let exponent = biased_exponent.max(1) - bias;
        if mantissa == 0 {
            return Self { digits: "0".to_owned(), point: 1 };
        }
        let is_whole = exponent + i64::from(mantissa.trailing_zeros()) >= 0;
        if is_whole && exponent + i64::from(mantissa.ilog2()) <= 62 {
            Self::of_whole(mantissa, exponent)
        } else {
            Self::generate(mantissa, exponent)
        }
    }

    /// A whole number that fits a long is printed in full, but for the digits below a quarter of its last bit.
    fn of_whole(mantissa: u64, exponent: i64) -> Self {
        let whole = if exponent >= 0 { mantissa << exponent } else { mantissa >> -exponent };
        let noise = if exponent > 2 { 10_u64.pow((1_u64 << (exponent - 2)).ilog10()) } else { 1 };
        let text = ((whole + noise / 2) / noise * noise).to_string();
        Self { point: text.len() as i64, digits: text.trim_end_matches('0').to_owned() }
    }

    /// Steele and White's method, with one margin on both sides, which is halved for a power of two.
    fn generate(mantissa: u64, exponent: i64) -> Self {
        let magnitude = exponent + i64::from(mantissa.ilog2());
        let leading = mantissa as f64 / (1_u64 << mantissa.ilog2()) as f64;
        // This estimate of the decimal exponent is right, or one too high.
        let estimate = (leading - 1.5) * 0.289_529_654 + 0.176_091_259 + magnitude as f64 * std::f64::consts::LOG10_2;
        let mut power = estimate.floor() as i64;

        let power_of = |base: u8, exponent: i64| BigUint::from(base).pow(exponent.max(0).unsigned_abs());
        let unit = power_of(2, exponent) * power_of(10, -power);
        let mut rest = &unit * mantissa * 4_u8;
        let mut margin = if mantissa.is_power_of_two() { unit } else { unit * 2_u8 };
        let mut scale = power_of(2, -exponent) * power_of(10, power) * 4_u8;
        let common = [&rest, &margin, &scale].iter().filter_map(|own| own.trailing_zeros()).min().unwrap_or(0);
        (rest, margin, scale) = (rest >> common, margin >> common, scale >> common);
        let ten_scales = &scale * 10_u8;
        // Java computes in an int or a long where the numbers fit one, and there its tests differ a little.
        let word = [32_u64, 64].into_iter().find(|bits| rest.bits().max(ten_scales.bits()) < *bits);

        let mut digits = Vec::<u8>::new();
        let mut is_first = true;
        let (is_low, is_high) = loop {
            let digit = (&rest / &scale).to_u8().unwrap_or(0);
            rest = (rest % &scale) * 10_u8;
            margin *= 10_u8;
            let reach = &rest + &margin;
            let mut ends = match word {
                Some(bits) if margin.bits() >= bits => (true, true),
                Some(bits) => (rest < margin, reach > ten_scales && reach.bits() < bits),
                None => (rest < margin, reach >= ten_scales),
            };
            if is_first && digit == 0 && !ends.1 {
                power -= 1;
            } else {
                digits.push(digit);
            }
            // The form with an exponent has at least two digits.
            if std::mem::take(&mut is_first) && !(-3..8).contains(&power) {
                ends = (false, false);
            }
            if ends.0 || ends.1 {
                break ends;
            }
        };
        let mut number = digits.iter().fold(0_u128, |number, digit| number * 10 + u128::from(*digit));
        let twice = rest * 2_u8;
        if is_high && (!is_low || twice > ten_scales || (twice == ten_scales && number % 2 == 1)) {
            number += 1;
        }
        let text = number.to_string();
        Self { point: power + 1 + text.len() as i64 - digits.len() as i64, digits: text.trim_end_matches('0').into() }
    }
}

pub fn float_text(number: f64, is_float: bool) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    if !number.is_finite() {
        return if number.is_nan() { "NaN".to_owned() } else { format!("{sign}Infinity") };
    }
    let Digits { digits, point } = if is_float { Digits::of_float(number as f32) } else { Digits::of_double(number) };
    let split = |count: usize| {
        let padded = format!("{digits:0<width$}", width = count + 1);
        let (whole, fraction) = padded.split_at(count);
        format!("{sign}{whole}.{fraction}")
    };
    match point {
        1..=7 => split(point as usize),
        -2..=0 => format!("{sign}0.{}{digits}", "0".repeat(-point as usize)),
        _ => format!("{}E{}", split(1), point - 1),
    }
}
