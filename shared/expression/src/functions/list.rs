//! The list of scalar functions, and the way from a name to its function.

use headgate_sql::{excerpt, nearest};

use super::higher_order::Lambdas;
use super::{
    arrays, bits, conditional, dates, encodings, formatting, hashes, higher_order, json, maps, math, patterns, refused,
    rounding, searching, strings, time_fields, timestamps, urls,
};
use crate::call::{Call, Function};
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;

/// Each family's title in the manual, and its functions.
const FAMILIES: [(&str, &[&[Function]]); 8] = [
    ("Conditions and casts", &[conditional::FUNCTIONS]),
    ("Numbers", &[math::FUNCTIONS, rounding::FUNCTIONS, bits::FUNCTIONS]),
    ("Text", &[strings::FUNCTIONS, searching::FUNCTIONS, formatting::FUNCTIONS]),
    ("Patterns", &[patterns::FUNCTIONS]),
    ("Hashes and encodings", &[hashes::FUNCTIONS, encodings::FUNCTIONS]),
    ("JSON and URLs", &[json::FUNCTIONS, urls::FUNCTIONS]),
    ("Dates and times", &[dates::FUNCTIONS, timestamps::FUNCTIONS, time_fields::FUNCTIONS]),
    ("Arrays, maps and structs", &[arrays::FUNCTIONS, maps::FUNCTIONS]),
];

/// These functions compare no text, or do so through an operator, so they may be given text with a collation. The hashes
/// `hash` and `xxhash64` are not among them, since equal text must hash alike.
const BLIND_TO_COLLATIONS: &str = "coalesce if ifnull nvl nvl2 nullif isnull isnotnull equal_null string date timestamp \
    int bigint smallint tinyint double float boolean binary decimal ascii base64 unbase64 bit_length octet_length length \
    char_length character_length len concat concat_ws elt format_string printf lcase lower ucase upper left right lpad \
    rpad mask overlay repeat reverse substr substring encode hex md5 sha sha1 sha2 crc32 to_date to_timestamp to_number \
    try_to_number array array_size size cardinality array_join slice get named_struct to_json";

/// Lists the names of the scalar functions under the title of each family.
pub fn scalar_function_names() -> Vec<(&'static str, Vec<&'static str>)> {
    let names = |(names, _): &Function| names.split_whitespace();
    let plain = FAMILIES.map(|(title, lists)| (title, lists.iter().copied().flatten().flat_map(names).collect()));
    let with_lambdas = higher_order::FUNCTIONS.iter().flat_map(|(names, _)| names.split_whitespace());
    plain.into_iter().chain([("With a lambda", with_lambdas.collect())]).collect()
}

fn find<'a, T: Copy + 'a>(
    functions: impl IntoIterator<Item = &'a (&'static str, T)>,
    name: &str,
) -> Option<(&'static str, T)> {
    functions.into_iter().find_map(|(names, own)| Some((names.split_whitespace().find(|own| *own == name)?, *own)))
}

fn plain_functions() -> impl Iterator<Item = &'static Function> {
    FAMILIES.into_iter().flat_map(|(_, lists)| lists).copied().flatten()
}

/// Refuses a name that is not that of a scalar function, and says what to write instead.
pub fn check_name(name: &str) -> Analyzed<()> {
    if find(plain_functions(), name).is_some() || find(higher_order::FUNCTIONS, name).is_some() {
        return Ok(());
    }
    refused::check(name)?;
    let known = scalar_function_names().into_iter().flat_map(|(_, names)| names).map(str::to_owned);
    // A name that differs by more than a slip of the hand is another function.
    let similar = nearest(name, known).filter(|own| strsim::damerau_levenshtein(name, own) <= 2);
    let instead = match similar {
        Some(similar) => format!("did you mean {similar}?"),
        None => "write it with those that the manual lists under Expressions".to_owned(),
    };
    Err(unsupported(format!("there is no function {} here, so the call", excerpt(name)), instead))
}

pub fn call(name: &str, arguments: Vec<Expression>) -> Analyzed<Expression> {
    let (name, analyze) = find(plain_functions(), name)
        .ok_or_else(|| unsupported(format!("{name} without a lambda"), "write one, as in x -> x"))?;
    if !BLIND_TO_COLLATIONS.split_whitespace().any(|own| own == name) {
        arguments.iter().try_for_each(|argument| argument.text_rules.require_bytewise(name))?;
    }
    analyze(Call::new(name, arguments)).map(Expression::computed)
}

pub fn call_with_lambdas(name: &str, arguments: Vec<Expression>, lambdas: Lambdas<'_>) -> Analyzed<Expression> {
    if name == "array_sort" {
        return Err(unsupported("array_sort with a lambda", "sort an array of structs whose first field is the key"));
    }
    let (name, analyze) = find(higher_order::FUNCTIONS, name).ok_or_else(|| format!("{name} takes no lambda"))?;
    analyze(arrays::not_bare_null(Call::new(name, arguments))?, lambdas)
}
