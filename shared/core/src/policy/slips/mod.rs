//! Slips: SQL that is valid, but shows more than its author meant. They are refused when they are declared, and again
//! on each request, because the catalog may hold one already and a table's columns can change.

mod comments;
mod dates;
mod expressions;
mod scope;
mod sort;
#[cfg(test)]
mod tests;

pub use comments::{ends_in_folded_comment, folds_into_comment};
pub use dates::check_dates;
pub use expressions::check;
pub use scope::Scope;
use sqlparser::ast::Visit;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{TokenWithSpan, Tokenizer};

use super::dialect::{SparkSql, parse};

/// Parses a function's body, a view's query or a partition's conditions, and refuses the slips that the text shows.
pub fn parse_policy<T: Visit>(
    text: &str,
    rule: impl FnOnce(&mut Parser<'static>) -> Result<T, ParserError>,
) -> Result<T, String> {
    check_dates(&tokens_of(text)).map_err(|(_, message)| message)?;
    if ends_in_folded_comment(text) {
        return Err("it ends in a -- comment that has SQL inside, as it does when YAML folds several lines into one; \
                    write the SQL in a | block (not |-), which keeps its lines, or write the comment as /* ... */"
            .to_owned());
    }
    parse(text, rule)
}

/// The tokens before the first one that is malformed, which the parser will report.
fn tokens_of(text: &str) -> Vec<TokenWithSpan> {
    let mut tokens = Vec::new();
    drop(Tokenizer::new(&SparkSql, text).tokenize_with_location_into_buf(&mut tokens));
    tokens
}
