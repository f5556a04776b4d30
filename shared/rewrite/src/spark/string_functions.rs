//! This module implements the string functions of Spark that DataFusion and `datafusion_spark` lack or get wrong.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListBuilder, StringArray, StringBuilder};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::FormatOptions;
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use regex::{Captures, Regex};

use super::optimizer_barrier::Exactly;

/// A `StringFunction` is a scalar function whose arguments are all cast to strings before it is called.
#[derive(Debug)]
struct StringFunction {
    name: &'static str,
    arguments: std::ops::RangeInclusive<usize>,
    call: fn(&[StringArray]) -> Result<ArrayRef>,
}

const STRING: StringFunction = StringFunction { name: "spark_string", arguments: 1..=1, call: string };
const WITHOUT_ZONE: StringFunction = StringFunction { name: "without_zone", arguments: 1..=1, call: strip_time_zone };
const ALL: [StringFunction; 6] = [
    STRING,
    StringFunction { name: "split", arguments: 2..=3, call: split },
    StringFunction { name: "regexp_like", arguments: 2..=2, call: regexp_like },
    StringFunction { name: "regexp_replace", arguments: 3..=3, call: regexp_replace },
    StringFunction { name: "regexp_extract", arguments: 2..=3, call: regexp_extract },
    StringFunction { name: "mask", arguments: 1..=5, call: mask },
];

/// Adds these functions and `exactly` to a session, in place of any that have the same names.
pub fn register(registry: &mut dyn FunctionRegistry) -> Result<()> {
    registry.register_udf(Arc::new(Exactly.into()))?;
    ALL.into_iter().try_for_each(|function| registry.register_udf(Arc::new(function.into())).map(drop))
}

/// Casts a value to a string in Spark's format.
pub fn spark_string(value: Expr) -> Expr {
    ScalarUDF::from(STRING).call(vec![value])
}

/// Removes the time zone from the end of a string that holds a time.
pub fn without_zone(text: Expr) -> Expr {
    ScalarUDF::from(WITHOUT_ZONE).call(vec![text])
}

impl ScalarUDFImpl for StringFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        if !self.arguments.contains(&arguments.len()) {
            return plan_err!("{} does not take {} arguments", self.name, arguments.len());
        }
        Ok(match self.name {
            "split" => DataType::new_list(DataType::Utf8, true),
            "regexp_like" => DataType::Boolean,
            _ => DataType::Utf8,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = call.args.into_iter().map(|value| as_text(&value.into_array(call.number_rows)?));
        (self.call)(&texts.collect::<Result<Vec<_>>>()?).map(ColumnarValue::Array)
    }
}

impl PartialEq for StringFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for StringFunction {}

impl Hash for StringFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Casts values to strings. As in Spark, a timestamp has no zone, and its fraction has no trailing zeros.
fn as_text(values: &ArrayRef) -> Result<StringArray> {
    const TIME: Option<&str> = Some("%Y-%m-%d %H:%M:%S%.6f");
    let format_options = FormatOptions::new().with_timestamp_format(TIME).with_timestamp_tz_format(TIME);
    let texts = cast_with_options(values, &DataType::Utf8, &CastOptions { safe: false, format_options })?;
    let texts = texts.as_string_opt::<i32>().ok_or_else(|| exec_datafusion_err!("a cast to text gave no text"))?;
    Ok(match values.data_type() {
        DataType::Timestamp(..) => {
            texts.iter().map(|time| Some(time?.trim_end_matches('0').trim_end_matches('.'))).collect()
        }
        _ => texts.clone(),
    })
}

/// A `Row` gives the arguments of a call in one row of a batch.
struct Row<'a> {
    arguments: &'a [StringArray],
    index: usize,
}

impl<'a> Row<'a> {
    fn all(arguments: &'a [StringArray]) -> impl Iterator<Item = Self> {
        (0..arguments.first().map_or(0, Array::len)).map(move |index| Self { arguments, index })
    }

    /// Returns an argument, `None` if it is null, or `default` if the call has no such argument.
    fn text(&self, position: usize, default: &'a str) -> Option<&'a str> {
        self.arguments
            .get(position)
            .map_or(Some(default), |texts| texts.is_valid(self.index).then(|| texts.value(self.index)))
    }

    /// Returns three arguments, or `None` if one is null. `default` stands for a third that the call leaves out.
    fn first_three(&self, default: &'a str) -> Option<(&'a str, &'a str, &'a str)> {
        Some((self.text(0, "")?, self.text(1, "")?, self.text(2, default)?))
    }
}

/// Compiles a pattern unless it is the one in `last`. A pattern is nearly always the same in every row.
fn cached_regex<'a>(last: &'a mut Option<(String, Regex)>, pattern: &str) -> Result<&'a Regex> {
    let own = match last.take().filter(|(own, _)| own == pattern) {
        Some(own) => own,
        None => {
            let regex = with_posix_classes(pattern).and_then(|pattern| Regex::new(&pattern));
            (pattern.to_owned(), regex.map_err(|error| exec_datafusion_err!("{error}"))?)
        }
    };
    Ok(&last.insert(own).1)
}

/// Translates Java's named classes to POSIX's. Java's `\p{Punct}` includes `+` and `$`, whereas Rust's is the Unicode
/// class, which does not.
fn with_posix_classes(pattern: &str) -> Result<String, regex::Error> {
    static ESCAPE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"\\(?:([pP])\{(Alnum|Alpha|Blank|Cntrl|Digit|Graph|Lower|Print|Punct|Space|Upper|XDigit)\}|.)")
    });
    let translate = |escape: &Captures<'_>| match escape.get(1).zip(escape.get(2)) {
        Some((letter, class)) => {
            format!("[[:{}{}:]]", if letter.as_str() == "P" { "^" } else { "" }, class.as_str().to_lowercase())
        }
        None => escape.get_match().as_str().to_owned(),
    };
    Ok(ESCAPE.as_ref().map_err(Clone::clone)?.replace_all(pattern, translate).into_owned())
}

/// Removes a time zone that follows the time of day. Any other suffix stays, so that the cast refuses it.
fn strip_time_zone(arguments: &[StringArray]) -> Result<ArrayRef> {
    let cut = Row::all(arguments).map(|row| {
        let text = row.text(0, "")?;
        let zone = text.find(':').and_then(|colon| {
            let rest = text.get(colon..)?;
            let end = rest.find(|own: char| !own.is_ascii_digit() && !matches!(own, ':' | '.'))?;
            let suffix = rest.get(end..)?.trim();
            let is_zone =
                suffix.starts_with(['+', '-']) || suffix.contains('/') || ["Z", "UTC", "GMT"].contains(&suffix);
            is_zone.then_some(colon + end)
        });
        text.get(..zone.unwrap_or(text.len()))
    });
    Ok(Arc::new(cut.collect::<StringArray>()))
}

fn parse_integer(text: &str) -> Result<i64> {
    text.parse().or_else(|_| exec_err!("{text:?} is not a whole number"))
}

fn string(arguments: &[StringArray]) -> Result<ArrayRef> {
    Ok(Arc::new(arguments.first().ok_or_else(|| exec_datafusion_err!("a cast has no value"))?.clone()))
}

fn split(arguments: &[StringArray]) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringBuilder::new());
    let mut last = None;
    for row in Row::all(arguments) {
        let Some((text, pattern, limit)) = row.first_three("0") else {
            lists.append_null();
            continue;
        };
        let limit = usize::try_from(parse_integer(limit)?).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let mut start = 0;
        // An empty match at the start or the end of the text does not split it.
        let cuts = cached_regex(&mut last, pattern)?
            .find_iter(text)
            .filter(|cut| !cut.is_empty() || (1..text.len()).contains(&cut.start()));
        for cut in cuts.take(limit - 1) {
            lists.values().append_option(text.get(start..cut.start()));
            start = cut.end();
        }
        lists.values().append_option(text.get(start..));
        lists.append(true);
    }
    Ok(Arc::new(lists.finish()))
}

/// This replaces DataFusion's `regexp_like`, which the optimizer turns into a `LIKE` that misreads a backslash.
fn regexp_like(arguments: &[StringArray]) -> Result<ArrayRef> {
    let mut last = None;
    let matched = Row::all(arguments).map(|row| {
        let Some((text, pattern, _)) = row.first_three("") else { return Ok(None) };
        Ok(Some(cached_regex(&mut last, pattern)?.is_match(text)))
    });
    Ok(Arc::new(matched.collect::<Result<BooleanArray>>()?))
}

fn regexp_replace(arguments: &[StringArray]) -> Result<ArrayRef> {
    let mut last = None;
    let replaced = Row::all(arguments).map(|row| {
        let Some((text, pattern, replacement)) = row.first_three("") else { return Ok(None) };
        Ok(Some(cached_regex(&mut last, pattern)?.replace_all(text, translate_replacement(replacement))))
    });
    Ok(Arc::new(replaced.collect::<Result<StringArray>>()?))
}

/// Translates a replacement from Java's syntax to Rust's. In Java, `$1x` is the first group followed by an x, and a
/// backslash makes the next character a literal.
fn translate_replacement(replacement: &str) -> String {
    let mut characters = replacement.chars().peekable();
    let mut translated = String::new();
    while let Some(character) = characters.next() {
        match character {
            '$' if let Some(digit) = characters.next_if(char::is_ascii_digit) => {
                translated.extend(['$', '{', digit, '}'])
            }
            '\\' if characters.next_if_eq(&'$').is_some() => translated.push_str("$$"),
            '\\' => translated.extend(characters.next()),
            _ => translated.push(character),
        }
    }
    translated
}

fn regexp_extract(arguments: &[StringArray]) -> Result<ArrayRef> {
    let mut last = None;
    let found = Row::all(arguments).map(|row| {
        let Some((text, pattern, group)) = row.first_three("1") else { return Ok(None) };
        let regex = cached_regex(&mut last, pattern)?;
        let Some(group) = usize::try_from(parse_integer(group)?).ok().filter(|group| *group < regex.captures_len())
        else {
            return exec_err!("the pattern {pattern:?} has no group {group}");
        };
        Ok(Some(regex.captures(text).and_then(|groups| groups.get(group)).map_or("", |found| found.as_str())))
    });
    Ok(Arc::new(found.collect::<Result<StringArray>>()?))
}

/// Replaces capitals, small letters, digits and other characters. A null as a replacement keeps that class as it is.
fn mask(arguments: &[StringArray]) -> Result<ArrayRef> {
    let masked = Row::all(arguments).map(|row| {
        let replaced = |own: char| {
            let with = match own {
                _ if own.is_uppercase() => row.text(1, "X"),
                _ if own.is_lowercase() => row.text(2, "x"),
                _ if own.is_numeric() => row.text(3, "n"),
                _ => row.text(4, ""),
            };
            with.and_then(|with| with.chars().next()).unwrap_or(own)
        };
        Some(row.text(0, "")?.chars().map(replaced).collect::<String>())
    });
    Ok(Arc::new(masked.collect::<StringArray>()))
}
