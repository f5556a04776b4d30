//! Java's named classes of characters, in the syntax of the `regex` crate.

use crate::error::{Analyzed, unsupported};

/// The characters besides `\n` and `\r` that end a line.
pub const OTHER_LINE_ENDS: &str = r"\x{85}\x{2028}\x{2029}";
const ASCII_SPACE: &str = r"\x20\t\n\x0B\x0C\r";

/// The flags that change what a pattern matches.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub ignores_case: bool,
    pub unicode_case: bool,
    pub unicode_classes: bool,
    pub dot_matches_all: bool,
    pub multiline: bool,
    pub has_comments: bool,
}

pub fn escaped(character: char) -> String {
    format!("\\x{{{:X}}}", u32::from(character))
}

/// The members of a class for a range. Without Unicode's cases, only ASCII letters match in the other case.
pub fn range(first: char, last: char, flags: Flags) -> String {
    let mut members = format!("{}-{}", escaped(first), escaped(last));
    if flags.ignores_case {
        let letters = ('A'..='z').filter(|own| own.is_ascii_alphabetic() && (first..=last).contains(own));
        members.extend(letters.flat_map(|own| [own.to_ascii_lowercase(), own.to_ascii_uppercase()]));
    }
    members
}

/// The class for an escape such as `\d` or `\W`.
pub fn shorthand(letter: char, flags: Flags) -> Option<String> {
    let members = match (letter.to_ascii_lowercase(), flags.unicode_classes) {
        ('d', false) => "0-9",
        ('s', false) => ASCII_SPACE,
        ('w', false) => "a-zA-Z0-9_",
        ('d', true) => r"\d",
        ('s', true) => r"\s",
        ('w', true) => r"\w",
        ('h', _) => r"\x20\t\xA0\x{1680}\x{180E}\x{2000}-\x{200A}\x{202F}\x{205F}\x{3000}",
        ('v', _) => r"\n\x0B\x0C\r\x{85}\x{2028}\x{2029}",
        _ => return None,
    };
    Some(class(members, letter.is_ascii_uppercase()))
}

pub fn class(members: &str, is_negated: bool) -> String {
    format!("[{}{members}]", if is_negated { "^" } else { "" })
}

/// The members of the class `\p{name}`.
pub fn property(name: &str, flags: Flags) -> Analyzed<String> {
    let posix = match name {
        "Lower" | "Upper" if flags.ignores_case => "a-zA-Z",
        "Lower" => "a-z",
        "Upper" => "A-Z",
        "ASCII" => r"\x00-\x7F",
        "Alpha" => "a-zA-Z",
        "Digit" => "0-9",
        "Alnum" => "a-zA-Z0-9",
        "Punct" => r"\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E",
        "Graph" => r"\x21-\x7E",
        "Print" => r"\x20-\x7E",
        "Blank" => r"\x20\t",
        "Cntrl" => r"\x00-\x1F\x7F",
        "XDigit" => "0-9a-fA-F",
        "Space" => ASCII_SPACE,
        _ => "",
    };
    let short = name.strip_prefix("Is").unwrap_or(name);
    let is_category = short.len() <= 2 && short.starts_with(['L', 'M', 'N', 'P', 'S', 'Z', 'C']);
    Ok(match name {
        _ if !posix.is_empty() && !flags.unicode_classes => posix.to_owned(),
        _ if flags.ignores_case && matches!(short, "Lu" | "Ll" | "Lt") => r"\p{Lu}\p{Ll}\p{Lt}".to_owned(),
        _ if is_category => format!("\\p{{{short}}}"),
        "IsAlphabetic" | "IsLetter" | "IsPunctuation" | "IsWhite_Space" | "IsDigit" => format!("\\p{{{short}}}"),
        "IsUppercase" | "IsLowercase" if !flags.ignores_case => format!("\\p{{{short}}}"),
        _ if let Some(script) = ["Is", "sc=", "script="].iter().find_map(|prefix| name.strip_prefix(prefix))
            && script.chars().all(|own| own.is_ascii_alphabetic() || own == '_') =>
        {
            format!("\\p{{sc={script}}}")
        }
        _ => return Err(unsupported(format!("the class \\p{{{name}}}"), "name a category, as in \\p{L}, or a range")),
    })
}
