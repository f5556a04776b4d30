//! Rewrites the text of a decimal without an exponent.

use std::borrow::Cow;

/// The largest exponent that is rewritten, which is twice the digits of the widest decimal.
const LARGEST_EXPONENT: u8 = 76;

/// Returns a number's text without its exponent. Java prints a small decimal as `1E-7`, and Spark puts that into
/// partition values. Other text stays as it is.
pub fn without_exponent(text: &str) -> Cow<'_, str> {
    let shifted = || {
        let (number, exponent) = text.split_once(['E', 'e'])?;
        let exponent = exponent.parse::<i8>().ok().filter(|exponent| exponent.unsigned_abs() <= LARGEST_EXPONENT)?;
        let (sign, digits) = number.strip_prefix('-').map_or(("", number), |digits| ("-", digits));
        let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let zeros = "0".repeat(exponent.unsigned_abs().into());
        let (digits, point) = match exponent {
            ..0 => (format!("{zeros}{integer}{fraction}"), integer.len()),
            _ => (format!("{integer}{fraction}{zeros}"), integer.len() + zeros.len()),
        };
        let (integer, fraction) = digits.split_at_checked(point).filter(|_| !integer.is_empty())?;
        Some(format!("{sign}{integer}.{fraction}").trim_end_matches('.').to_owned())
    };
    shifted().map_or(Cow::Borrowed(text), Cow::Owned)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_exponent_moves_the_point() {
        for (text, plain) in [
            ("0E-8", "0.00000000"),
            ("-1.25E-7", "-0.000000125"),
            ("1E+3", "1000"),
            ("1.25e1", "12.50"),
            ("12.5", "12.5"),
            ("E1", "E1"),
            ("1E99", "1E99"),
        ] {
            assert_eq!(super::without_exponent(text), plain);
        }
    }
}
