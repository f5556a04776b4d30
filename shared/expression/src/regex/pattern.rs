//! A compiled pattern, which finds matches where Java finds them.

use std::ops::Range;

use fancy_regex::{Regex, RegexBuilder};
use headgate_sql::excerpt;

use super::translate::translate;
use crate::error::{Analyzed, Failure, Outcome, unsupported};
use crate::value::Value;

/// The most times that one search may go back and try another way.
const MOST_BACKTRACKING: usize = 1_000_000;

/// A regular expression of Java's.
pub struct Pattern {
    regex: Regex,
    /// The one character that the pattern matches, if it is that simple, as most separators are.
    separator: Option<char>,
    pub(super) groups: Vec<Option<String>>,
}

/// One match: the place of the whole, and then of each group that took part in it.
pub struct Match<'a> {
    text: &'a str,
    places: Vec<Option<Range<usize>>>,
}

impl<'a> Match<'a> {
    pub fn place(&self) -> Range<usize> {
        self.places.first().cloned().flatten().unwrap_or_default()
    }

    /// A group's text, which is empty if the group took no part.
    pub fn group(&self, number: usize) -> &'a str {
        self.places.get(number).cloned().flatten().and_then(|place| self.text.get(place)).unwrap_or_default()
    }
}

impl Pattern {
    pub fn new(pattern: &str) -> Analyzed<Self> {
        let within = |cause| format!("the regular expression '{}': {cause}", excerpt(pattern));
        let translation = translate(pattern).map_err(within)?;
        let regex = RegexBuilder::new(&translation.text).backtrack_limit(MOST_BACKTRACKING).build().map_err(|_| {
            within(unsupported(
                "its form",
                "give a look-behind a fixed length, repeat no anchor, and keep counts small",
            ))
        })?;
        let escaped = pattern.strip_prefix('\\').and_then(|own| own.parse().ok()).filter(char::is_ascii_punctuation);
        let separator = escaped.or(pattern.parse().ok().filter(|own| !".$^|".contains(*own)));
        Ok(Self { regex, separator, groups: translation.groups })
    }

    pub fn check_group(&self, number: i64) -> Analyzed<usize> {
        let found = usize::try_from(number).ok().filter(|own| *own <= self.groups.len());
        found.ok_or_else(|| format!("the regular expression has no group {number}; its whole match is group 0"))
    }

    pub fn is_match(&self, text: &str) -> Outcome<bool> {
        self.regex.is_match(text).map_err(gave_up)
    }

    /// Finds all matches. Unlike other engines, Java finds an empty match right after another match.
    pub fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Outcome<Match<'a>>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let captures = match self.regex.captures_from_pos(text, next.take()?) {
                Ok(captures) => captures?,
                Err(error) => return Some(Err(gave_up(error))),
            };
            let found = Match { text, places: captures.iter().map(|group| group.map(|own| own.range())).collect() };
            let Range { start, end } = found.place();
            next =
                if start < end { Some(end) } else { text.get(end..)?.chars().next().map(|own| end + own.len_utf8()) };
            Some(Ok(found))
        })
    }

    /// Splits text into at most `limit` parts, or into all if that is not positive.
    pub fn split(&self, text: &str, limit: i64) -> Outcome<Vec<Value>> {
        if let Some(separator) = self.separator {
            return Ok(text
                .splitn(if limit > 0 { limit as usize } else { usize::MAX }, separator)
                .map(Value::from)
                .collect());
        }
        let mut parts = Vec::new();
        let mut start = 0;
        for found in self.matches(text) {
            let place = found?.place();
            if parts.len() as i64 + 1 == limit {
                break;
            }
            if place.end > 0 {
                parts.push(text.get(start..place.start).into());
                start = place.end;
            }
        }
        parts.push(text.get(start..).into());
        Ok(parts)
    }
}

fn gave_up(_: fancy_regex::Error) -> Failure {
    Failure::invalid("a regular expression backtracks too much; avoid a repetition inside a repetition")
}
