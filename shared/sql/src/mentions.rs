//! Tells from SQL's text alone whether it may read a column.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use crate::lexer::tokens_of;

/// Whether the SQL has the column's name, or reads columns without naming them. It errs towards yes.
pub fn may_read_column(sql: &str, column: &str) -> bool {
    let tokens = tokens_of(sql).into_iter().map(|token| token.token);
    let tokens = Vec::from_iter(tokens.filter(|token| !matches!(token, Token::Whitespace(_))));
    let is_word = |token: &Token, name: &str| matches!(token, Token::Word(word) if word.value.to_lowercase() == name.to_lowercase());
    let mut before = [&Token::EOF; 2];
    tokens.iter().any(|token| {
        let reads = match (before, token) {
            (_, Token::Word(word)) => word.keyword == Keyword::NATURAL || is_word(token, column),
            ([function, Token::LParen], Token::Mul) => !is_word(function, "count"),
            ([_, Token::Comma | Token::Period], Token::Mul) => true,
            ([_, word], Token::Mul) => ["select", "distinct", "all"].iter().any(|name| is_word(word, name)),
            _ => false,
        };
        before = [before[1], token];
        reads
    })
}

#[test]
fn a_name_a_wildcard_or_a_natural_join_may_read_a_column() {
    let reading = ["t.`NAME` FROM t", "* FROM t", "DISTINCT * FROM t", "a, t.* FROM t", "hash(*) FROM t"];
    for rest in reading.into_iter().chain(["a FROM t NATURAL JOIN u", "a FROM t JOIN u USING (name)"]) {
        assert!(may_read_column(&format!("SELECT {rest}"), "Name"), "{rest}");
    }
    assert!(!may_read_column("SELECT count(*), a * 2, surname, 'name' FROM t", "Name"));
}
