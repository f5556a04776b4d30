//! A small reader of text, for the formats that casts and functions parse.

use std::ops::RangeInclusive;

use unicode_general_category::{GeneralCategory, get_general_category};

/// The rest of a text that is being read.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    pub fn peek(&self) -> Option<char> {
        self.0.chars().next()
    }

    pub fn advance(&mut self) -> Option<char> {
        let mut characters = self.0.chars();
        let next = characters.next();
        self.0 = characters.as_str();
        next
    }

    /// Passes `prefix` if it comes next.
    pub fn take(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    pub fn take_ignoring_case(&mut self, prefix: &str) -> bool {
        let split = self.0.split_at_checked(prefix.len());
        split.filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| self.0 = rest).is_some()
    }

    pub fn expect(&mut self, prefix: &str) -> Option<()> {
        self.take(prefix).then_some(())
    }

    pub fn take_while(&mut self, mut test: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|own| !test(own)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Takes the text before `end`, and passes `end`.
    pub fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.0.split_once(end)?;
        self.0 = rest;
        Some(taken)
    }

    pub fn digits(&mut self) -> &'a str {
        self.take_while(|own| own.is_ascii_digit())
    }

    pub fn digits_up_to(&mut self, mut most: usize) -> &'a str {
        self.take_while(|own| own.is_ascii_digit() && most.checked_sub(1).map(|left| most = left).is_some())
    }

    /// Takes all digits, and reads them if their count is in the range.
    pub fn number(&mut self, count: RangeInclusive<usize>) -> Option<i64> {
        Some(self.digits()).filter(|digits| count.contains(&digits.len()))?.parse().ok()
    }

    /// Takes an optional sign, and returns 1 or -1.
    pub fn sign(&mut self) -> i64 {
        if self.take("-") {
            return -1;
        }
        self.take("+");
        1
    }
}

/// Trims spaces and ASCII's control characters, as Spark does before it parses text.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|own| own <= ' ' || own == '\u{7f}')
}

/// Reads the digits after a second's point as microseconds.
pub fn fraction_as_micros(digits: &str) -> i64 {
    digits.bytes().chain(std::iter::repeat(b'0')).take(6).fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
}

/// Replaces the digits of other scripts, which Java reads in some places. Each script has its ten in a row.
pub fn with_ascii_digits(text: &str) -> String {
    let is_digit = |own: &char| own.len_utf16() == 1 && get_general_category(*own) == GeneralCategory::DecimalNumber;
    let in_ascii = |own: char| match ('\0'..=own).rev().take_while(is_digit).count() {
        0 => own,
        place => char::from(b'0' + ((place - 1) % 10) as u8),
    };
    text.chars().map(in_ascii).collect()
}
