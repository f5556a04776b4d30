//! Finds SQL that has ended up inside a comment. A `--` comment runs to the end of its line. Where YAML folds lines
//! into one, it takes in the SQL of the later ones.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Whitespace};

use crate::lexer::tokens_of;
use crate::parsing::parse;

/// The words with which a line can narrow what the lines before it show.
const CONTINUING: &str = "AND OR WHERE HAVING QUALIFY JOIN INNER LEFT ON GROUP LIMIT EXCEPT INTERSECT";
/// The words that show a test where there is no sign of one.
const TESTING: &str = "NULL TRUE FALSE BETWEEN";
/// The most endings of a comment that are tried as SQL. Each try parses the whole text.
const MOST_TRIES: usize = 16;

/// Whether comments hold more of a text once it is `folded` than they do with its lines kept.
pub fn folds_into_comment(folded: &str, with_lines: &str) -> bool {
    let commented = |text| {
        let tokens = tokens_of(text).into_iter().filter(|token| line_comment(&token.token).is_some());
        tokens.map(|token| token.to_string().split_whitespace().map(str::len).sum::<usize>()).sum::<usize>()
    };
    folded.contains("--") && commented(folded) > commented(with_lines)
}

/// Whether a stored text looks as if YAML had folded SQL into a comment. The catalog does not know where a text's lines
/// were. What folding leaves is a comment at the very end, without a line break, that starts with a remark and goes on
/// with SQL that would continue the text.
pub fn ends_in_folded_comment(text: &str) -> bool {
    let Some(last) = text.contains("--").then(|| tokens_of(text).pop()).flatten() else { return false };
    let Some(comment) = line_comment(&last.token).filter(|comment| !comment.ends_with('\n')) else { return false };
    let before = text.strip_suffix(comment).unwrap_or(text);
    let remark = comment.trim();
    let endings = remark.match_indices(' ').filter_map(|(space, _)| remark.get(space + 1..));
    endings.filter(|ending| looks_like_sql(ending)).take(MOST_TRIES).any(|ending| {
        let unfolded = format!("{before}\n{ending}");
        parse(&unfolded, |parser| parser.parse_comma_separated(Parser::parse_expr)).is_ok()
            || parse(&unfolded, Parser::parse_query).is_ok()
    })
}

fn line_comment(token: &Token) -> Option<&str> {
    match token {
        Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) => Some(comment),
        _ => None,
    }
}

/// Whether the end of a comment reads as SQL. Prose such as "Europe and Asia" parses too, so a keyword in lower case
/// counts only with a test after it.
fn looks_like_sql(ending: &str) -> bool {
    let word = ending.split([' ', '(']).next().unwrap_or_default();
    let is_testing = |word: &str| TESTING.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    let has_test = || ending.contains(['=', '<', '>', '(', '\'', '"']) || ending.split(' ').any(is_testing);
    match CONTINUING.split(' ').find(|keyword| keyword.eq_ignore_ascii_case(word)) {
        Some(keyword) => keyword == word || has_test(),
        None => word.starts_with(',') && has_test(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_text_shows_that_it_was_folded() {
        for text in [
            "n > 0  -- no test orders AND r = 'EU'",
            "n > 0 -- don't show tests and r in ('EU')",
            "n > 0 -- no tests AND active",
            "n > 0 -- no tests and n between 1 and 5",
            "n > 0 -- no tests and r is true",
            "n > 0 -- no tests and r like \"E%\"",
            "n > 0 -- no tests and r is not null -- nor these",
            "year > 2020 -- recent , region = 'EU'",
            "SELECT * FROM a.b.c -- the orders WHERE region = 'EU'",
        ] {
            assert!(ends_in_folded_comment(text), "{text}");
        }
    }

    #[test]
    fn a_remark_or_a_comment_that_ends_with_its_line_does_not() {
        for text in [
            "n > 0 -- no test orders",
            "n > 0 -- Europe and Asia",
            "n > 0 -- AND r = 'EU'",
            "n > 0 -- no tests, and never those with n = 0",
            "n > 0 -- was n > 1 AND r = 'EU'\n",
            "n > 0 -- no tests\nAND r = 'EU'",
            "r = 'a -- b AND c = 1'",
            "n > 0 /* -- no tests AND r = 'EU' */",
        ] {
            assert!(!ends_in_folded_comment(text), "{text}");
        }
    }
}
