//! This module shortens error messages, so that they quote at most a line's worth of a script or a file.
//!
//! Libraries write many of these messages, so the cut is made on the finished text.

use anyhow::{Error, anyhow};
use headgate_sql::Change;

use crate::escape::printable;

/// A word or a quoted text of more characters than this is cut to half as many.
const LONGEST_QUOTE: usize = 120;
/// A whole message is cut at this length, which catches input that has spaces and no quotes. Headgate's own sentences
/// are shorter.
const LONGEST_CAUSE: usize = 600;

/// Joins an error and its causes into one line, and shortens each of them.
pub fn error(error: &Error) -> Error {
    anyhow!("{}", Vec::from_iter(error.chain().map(|cause| text(&cause.to_string()))).join(": "))
}

/// Puts a message on one line, escapes its invisible characters and shortens what it quotes.
pub fn text(message: &str) -> String {
    let characters = Vec::from_iter(printable(&message.replace(['\n', '\t'], " ")).chars());
    let mut rest = &characters[..];
    let mut kept = Vec::new();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(piece_length(rest));
        kept.extend(cut(piece, LONGEST_QUOTE));
        rest = after;
    }
    cut(&kept, LONGEST_CAUSE).into_iter().collect()
}

/// Shortens input that a message will quote without quotation marks.
pub fn quote(input: impl ToString) -> String {
    cut(&Vec::from_iter(input.to_string().replace('\n', " ").chars()), LONGEST_QUOTE).into_iter().collect()
}

/// Returns the start of a change's statement, which names its object.
pub(crate) fn outline(change: &Change) -> String {
    const LONGEST: usize = 110;
    let statement = change.to_string().replace('\n', " ");
    statement.char_indices().nth(LONGEST).map_or(statement.clone(), |(end, _)| format!("{}...", &statement[..end]))
}

/// Returns the length of the space, the quoted text or the word that comes first. It is at least 1.
fn piece_length(text: &[char]) -> usize {
    let Some(quote @ ('"' | '\'' | '`')) = text.first() else {
        let ends_word = |pair: &[char]| matches!(pair, [' ', _] | [_, ' '] | ['(', '"' | '\'' | '`']);
        return text.windows(2).position(ends_word).map_or(text.len(), |last| last + 1);
    };
    let closes = |around: &[char]| matches!(around, [before, own, after] if own == quote && *before != '\\' && !after.is_alphanumeric());
    text.windows(3).position(closes).map_or(text.len(), |before| before + 2)
}

/// Cuts the middle out of a long text. Both ends stay, since the cause of an error may stand at either.
fn cut(text: &[char], longest: usize) -> Vec<char> {
    if text.len() <= longest {
        return text.to_vec();
    }
    [&text[..longest / 4], &['.'; 3], &text[text.len() - longest / 4..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_input_stays_and_more_is_cut() {
        for (quote, filling) in [("", "é"), ("\"", "a "), ("'", "a "), ("`", "a ")] {
            let message = |length: usize| {
                let inside = String::from_iter(filling.chars().cycle().take(length - 2 * quote.len()));
                format!("Spark's name {quote}{inside}{quote} is wrong")
            };
            assert_eq!(text(&message(LONGEST_QUOTE)), message(LONGEST_QUOTE));
            for length in [LONGEST_QUOTE + 1, 100_000] {
                let short = text(&message(length));
                assert!(short.chars().count() < 100 && short.ends_with(" is wrong"), "{short}");
            }
        }
    }

    #[test]
    fn many_short_words_and_lines_are_cut_too() {
        let longest = "a ".repeat(LONGEST_CAUSE / 2);
        assert_eq!(text(&longest), longest);
        assert!(text(&(longest + "a")).len() < LONGEST_CAUSE);
        assert!(text(&"a\n".repeat(10_000)).len() < LONGEST_CAUSE);
    }
}
