//! Parses a script, which is a list of statements separated by semicolons.

use sqlparser::tokenizer::{Span, Token};

use super::grammar;
use super::statement::Statement;
use super::tokens::{Parsed, Tokens};

/// A statement, with its place in the script.
pub struct LocatedStatement {
    pub value: Statement,
    pub span: Span,
    /// Where each name stands, for errors that come when the statement runs.
    pub names: Vec<(String, Span)>,
}

pub fn parse_script(text: &str) -> Parsed<Vec<LocatedStatement>> {
    let mut tokens = Tokens::new(text)?;
    let mut statements = Vec::new();
    loop {
        while tokens.take(&Token::SemiColon) {}
        if *tokens.peek() == Token::EOF {
            return Ok(statements);
        }
        let start = tokens.next_span();
        let value = grammar::statement(&mut tokens)?;
        statements.push(LocatedStatement {
            value,
            span: tokens.span_since(start),
            names: std::mem::take(&mut tokens.names),
        });
        if !matches!(tokens.peek(), Token::SemiColon | Token::EOF) {
            return tokens.expected("a semicolon");
        }
    }
}
