//! This module defines the single values that manifests hold as partition values and bounds.

use serde::{Deserialize, Serialize};

/// A `Datum` is one value of a primitive type. A date counts days since 1970, a timestamp counts microseconds, and a
/// decimal is its unscaled value.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Datum {
    Boolean(bool),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal(i128),
    Text(String),
    Bytes(Vec<u8>),
}

impl Datum {
    /// Gives the least string that sorts after every string with this prefix, if there is one. It serves as the upper
    /// bound where a maximum was truncated.
    pub fn above_all_starting_with(start: &str) -> Option<Self> {
        let mut characters = Vec::from_iter(start.chars());
        while let Some(last) = characters.pop() {
            if let Some(next) = (last..=char::MAX).nth(1) {
                return Some(Self::Text(characters.into_iter().chain([next]).collect()));
            }
        }
        None
    }

    /// Encodes the value in Iceberg's binary single-value serialization.
    pub(crate) fn to_bound_bytes(&self) -> Vec<u8> {
        match self {
            Self::Boolean(value) => vec![u8::from(*value)],
            Self::Int(value) => value.to_le_bytes().into(),
            Self::Long(value) => value.to_le_bytes().into(),
            Self::Float(value) => value.to_le_bytes().into(),
            Self::Double(value) => value.to_le_bytes().into(),
            Self::Decimal(value) => last_bytes(*value, bytes_for(*value)),
            Self::Text(text) => text.as_bytes().into(),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }
}

/// Counts the bytes that the value needs in two's complement, with room for the sign.
pub(crate) fn bytes_for(value: i128) -> usize {
    let unused = if value < 0 { value.leading_ones() } else { value.leading_zeros() };
    (i128::BITS - unused) as usize / 8 + 1
}

/// Gives the value's `count` least significant bytes, in big-endian order.
pub(crate) fn last_bytes(value: i128, count: usize) -> Vec<u8> {
    value.to_be_bytes().into_iter().skip(size_of::<i128>().saturating_sub(count)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_bound_is_the_shortest_that_keeps_its_sign() {
        let cases: [(i128, &[u8]); 6] =
            [(0, &[0]), (127, &[127]), (128, &[0, 128]), (-1, &[255]), (-128, &[128]), (-129, &[255, 127])];
        for (value, bytes) in cases {
            assert_eq!(Datum::Decimal(value).to_bound_bytes(), bytes, "{value}");
        }
    }

    #[test]
    fn a_cut_maximum_is_raised() {
        for (start, above) in
            [("ab", Some("ac")), ("a\u{d7ff}", Some("a\u{e000}")), ("a\u{10ffff}", Some("b")), ("", None)]
        {
            assert_eq!(Datum::above_all_starting_with(start), above.map(|text| Datum::Text(text.into())));
        }
    }
}
