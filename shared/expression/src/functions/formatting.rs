//! Functions that print and read numbers by a format.

use crate::call::{ANY, Call, Function, Parameter, TEXT};
use crate::error::{Analyzed, Failure, unsupported};
use crate::expression::Expression;
use crate::formats::decimal_format::DecimalFormat;
use crate::formats::number_format::NumberFormat;
use crate::formats::printf::Printf;
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    ("format_number", format_number),
    ("format_string printf", format_string),
    ("to_char to_varchar", to_char),
    ("to_number", |call| to_number(call, true)),
    ("try_to_number", |call| to_number(call, false)),
];

fn format_number(call: Call) -> Analyzed<Expression> {
    let is_format = |own: &Type| *own == Type::String || own.bits().is_some_and(|bits| bits == 32);
    let call = call.of(&[
        Parameter::Only(Type::is_numeric, Type::Double, "a number"),
        Parameter::Only(is_format, Type::Int, "an INT of digits, or a format"),
    ])?;
    let data_type = call.type_at(0);
    if call.type_at(1) == Type::String {
        let format = call.compiled(1, DecimalFormat::new)?;
        return call.tries(Type::String, move |own| Ok(format.get(own)?.format(own.get(0), &data_type)));
    }
    call.gives(Type::String, move |own| {
        (own.integer(1) >= 0).then(|| DecimalFormat::with_digits(own.integer(1)).format(own.get(0), &data_type))
    })
}

fn format_string(call: Call) -> Analyzed<Expression> {
    let call = call.of_many(&[TEXT], &ANY)?;
    let types = Vec::from_iter(call.types().into_iter().skip(1));
    let format = call.compiled(0, Printf::new)?;
    format.constant().map(|own| own.check(&types)).transpose()?;
    call.sees_nulls(Type::String, move |own| {
        let values = Vec::from_iter(own.iter().skip(1));
        (!own.get(0).is_null()).then(|| format.get(own)?.format(&values, &types)).transpose()
    })
}

fn constant_format(call: &Call) -> Analyzed<NumberFormat> {
    match call.constant(1)? {
        // A recipient's property is a null when the expression is declared.
        null if null.is_null() => NumberFormat::new("9999999999"),
        format => NumberFormat::new(format.text()),
    }
}

fn to_char(call: Call) -> Analyzed<Expression> {
    if call.type_at(0).is_datetime() {
        return Err(unsupported(format!("{} of a date or time", call.name), "write date_format"));
    }
    let call = call.of(&[Parameter::AnyDecimal, TEXT])?;
    let (format, scale) = (constant_format(&call)?, call.type_at(0).scale());
    call.gives(Type::String, move |own| format.format(own.get(0).unscaled(), scale))
}

fn to_number(call: Call, is_strict: bool) -> Analyzed<Expression> {
    let call = call.of(&[TEXT, TEXT])?;
    let format = constant_format(&call)?;
    if format.whole_digits() == 0 {
        return Err(unsupported("reading by a format that starts with its point", "put a 9 before the point"));
    }
    call.tries(format.data_type(), move |own| match format.parse(own.text(0)) {
        None if is_strict => Err(Failure::of_text(own.text(0), "does not match its format")),
        number => Ok(number),
    })
}
