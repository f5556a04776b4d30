//! Errors about a script or a file, with at most a line's worth of any input that they quote. Libraries write many of
//! these errors, so the cut is made on the finished text.

use anyhow::{Error, anyhow};

use crate::output::printable;

/// A word or a quoted text of more characters than this is cut to half as many.
const LONGEST_QUOTE: usize = 120;
/// For input that is in no quotes and has spaces. Headgate's own sentences are shorter.
const LONGEST_CAUSE: usize = 600;

/// The error and its causes, on one line.
pub fn error(error: &Error) -> Error {
    anyhow!("{}", Vec::from_iter(error.chain().map(|cause| text(&cause.to_string()))).join(": "))
}

pub fn text(message: &str) -> String {
    let characters = Vec::from_iter(printable(&message.replace(['\n', '\t'], " ")).chars());
    let (mut rest, mut kept) = (&characters[..], Vec::new());
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(piece_length(rest));
        kept.extend(cut(piece, LONGEST_QUOTE));
        rest = after;
    }
    cut(&kept, LONGEST_CAUSE).into_iter().collect()
}

/// Input that a message quotes without quotation marks.
pub fn quote(input: impl ToString) -> String {
    cut(&Vec::from_iter(input.to_string().replace('\n', " ").chars()), LONGEST_QUOTE).into_iter().collect()
}

/// The length of the space, the quoted text or the word that comes first. It is at least 1.
fn piece_length(text: &[char]) -> usize {
    let Some(quote @ ('"' | '\'' | '`')) = text.first() else {
        let ends_word = |pair: &[char]| matches!(pair, [' ', _] | [_, ' '] | ['(', '"' | '\'' | '`']);
        return text.windows(2).position(ends_word).map_or(text.len(), |last| last + 1);
    };
    let closes = |around: &[char]| matches!(around, [before, own, after] if own == quote && *before != '\\' && !after.is_alphanumeric());
    text.windows(3).position(closes).map_or(text.len(), |before| before + 2)
}

/// Keeps both ends, since a cause may stand at either.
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
