//! Functions between bytes and text.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bigdecimal::num_bigint::BigUint;

use crate::call::{BINARY, Call, Function, INT, LONG, TEXT, TEXT_OR_BINARY};
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::expression::Expression;
use crate::literals::unhex;
use crate::operators::{Comparison, case, compare};
use crate::types::Type;
use crate::value::Value;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// MIME's lines have 76 characters, which hold this many bytes.
const BYTES_PER_LINE: usize = 57;

pub const FUNCTIONS: &[Function] = &[
    ("base64", |call| {
        call.of(&[BINARY])?.gives(Type::String, |own| {
            Vec::from_iter(own.bytes(0).chunks(BYTES_PER_LINE).map(|line| BASE64.encode(line))).join("\r\n")
        })
    }),
    ("unbase64", |call| call.of(&[TEXT])?.tries(Type::Binary, |own| unbase64(own.text(0)))),
    ("hex", |call| {
        let is_number = call.type_at(0).is_numeric() || call.type_at(0) == Type::Null;
        let parameter = if is_number { LONG } else { TEXT_OR_BINARY };
        call.of(&[parameter])?.gives(Type::String, |own| match own.get(0) {
            Value::Integer(number) => format!("{number:X}"),
            other => const_hex::encode_upper(other.bytes()),
        })
    }),
    ("unhex", |call| call.of(&[TEXT])?.gives(Type::Binary, |own| unhex(own.text(0)))),
    ("conv", |call| {
        call.of(&[TEXT, INT, INT])?.tries(Type::String, |own| conv(own.text(0), own.integer(1), own.integer(2)))
    }),
    ("encode", |call| in_utf8(call.of(&[TEXT, TEXT])?)?.gives(Type::Binary, |own| own.bytes(0).to_vec())),
    ("decode", decode),
];

/// Java passes over characters that are not Base64, but takes padding only if it is whole and at the end.
fn unbase64(text: &str) -> Outcome<Vec<u8>> {
    let digits =
        |text: &str| String::from_iter(text.chars().filter(|own| own.is_ascii_alphanumeric() || "+/".contains(*own)));
    let (data, padding) = text.split_at(text.find('=').unwrap_or(text.len()));
    let data = digits(data);
    let is_padded_right = match data.len() % 4 {
        _ if padding.is_empty() => true,
        2 => padding.starts_with("=="),
        rest => rest == 3,
    };
    let bytes = BASE64.decode(data).ok().filter(|_| is_padded_right && digits(padding).is_empty());
    bytes.ok_or_else(|| Failure::of_text(text, "is not Base64"))
}

/// Converts the digits at the start of a text, by way of 64 bits. A negative base asks for a result with a sign.
fn conv(text: &str, from: i64, to: i64) -> Outcome<Option<String>> {
    let text = text.trim_matches(' ');
    if text.is_empty() || ![from, to.abs()].iter().all(|base| (2..=36).contains(base)) {
        return Ok(None);
    }
    let is_negative = text.starts_with('-');
    let mut digits = text.chars().skip(is_negative.into()).map_while(|own| own.to_digit(from as u32));
    let number = digits.try_fold(0_u64, |sum, digit| sum.checked_mul(from as u64)?.checked_add(digit.into()));
    let number = number.ok_or(Failure::Overflow)?;
    let has_top_bit = number.cast_signed() < 0;
    let (sign, number) = match (to < 0, is_negative, has_top_bit) {
        (true, _, true) => ("-", number.wrapping_neg()),
        (true, true, false) => ("-", number),
        (false, true, true) => ("", u64::MAX),
        (false, true, false) => ("", number.wrapping_neg()),
        _ => ("", number),
    };
    Ok(Some(format!("{sign}{}", BigUint::from(number).to_str_radix(to.unsigned_abs() as u32).to_uppercase())))
}

fn in_utf8(call: Call) -> Analyzed<Call> {
    match call.constant(1) {
        Ok(name) if name.is_null() || ["utf-8", "utf8"].contains(&name.text().to_lowercase().as_str()) => Ok(call),
        _ => Err(unsupported(format!("{} with this character set", call.name), "write 'UTF-8'")),
    }
}

/// With more than two arguments, `decode` is a `CASE` in which a null equals a null.
fn decode(call: Call) -> Analyzed<Expression> {
    let [value, choices @ ..] = &call.arguments[..] else { return Err(call.misfit()) };
    if choices.len() < 2 {
        return in_utf8(call.of(&[BINARY, TEXT])?)?
            .gives(Type::String, |own| String::from_utf8_lossy(own.bytes(0)).into_owned());
    }
    let (pairs, default) = choices.as_chunks::<2>();
    let branches = pairs
        .iter()
        .map(|[search, result]| Ok((compare(Comparison::NotDistinct, value.clone(), search.clone())?, result.clone())));
    let default = default.first().cloned().unwrap_or(Expression::null(Type::String));
    case(branches.collect::<Analyzed<_>>()?, Some(default))
}
