//! Limits on the depth and size of parsed SQL. The parser limits brackets, but builds a chain of operators as a tree as
//! deep as the chain is long.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, SetExpr, TableFactor, Visitor};

use crate::walk::{Tree, walk};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

pub const TOO_DEEP: &str = "its brackets are nested too deep: the limit is about 50";
const MOST_BRACKETS: usize = 50;
const DEEPEST: usize = 100;
const MOST_PARTS: usize = 100;

/// A visitor that counts a tree's depth, `SELECT`s and tables, and stops at the first limit that is passed.
#[derive(Default)]
struct Nesting {
    depth: usize,
    selects: usize,
    tables: usize,
}

impl Visitor for Nesting {
    type Break = String;

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<String> {
        let operators_around = self.depth;
        self.depth += 1;
        match operators_around {
            ..=DEEPEST => ControlFlow::Continue(()),
            _ => ControlFlow::Break(format!(
                "it has more than {DEEPEST} operators inside or after each other; use IN for a list"
            )),
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<String> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        let mut parts = vec![&*query.body];
        while let Some(part) = parts.pop() {
            match part {
                SetExpr::SetOperation { left, right, .. } => parts.extend([&**left, &**right]),
                _ => self.selects += 1,
            }
        }
        within(self.selects, "SELECTs")
    }

    fn pre_visit_table_factor(&mut self, _: &TableFactor) -> ControlFlow<String> {
        self.tables += 1;
        within(self.tables, "tables in its FROM clauses")
    }
}

fn within(count: usize, what: &str) -> ControlFlow<String> {
    match count {
        ..=MOST_PARTS => ControlFlow::Continue(()),
        _ => ControlFlow::Break(format!("it has more than {MOST_PARTS} {what}")),
    }
}

/// Refuses tokens that are nested too deep, and returns the place. The parser has no limit of its own on types inside
/// types, as in `INT[][]`, or on intervals of intervals.
pub fn check_brackets(tokens: &[TokenWithSpan]) -> Result<(), Span> {
    let mut open = 0_usize;
    let mut angled = 0_usize;
    let mut intervals = 0;
    let mut before = Keyword::NoKeyword;
    let mut chained = 0;
    let mut tokens = tokens.iter().filter(|own| !matches!(own.token, Token::Whitespace(_))).peekable();
    while let Some(TokenWithSpan { token, span }) = tokens.next() {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => open += 1,
            Token::RBracket if tokens.peek().is_some_and(|next| next.token == Token::LBracket) => {
                open = open.saturating_sub(1);
                chained += 1;
            }
            Token::RBracket => {
                open = open.saturating_sub(1);
                chained = 0;
            }
            Token::RParen | Token::RBrace => open = open.saturating_sub(1),
            Token::Lt if matches!(before, Keyword::ARRAY | Keyword::MAP | Keyword::STRUCT) => angled += 1,
            Token::Gt => angled = angled.saturating_sub(1),
            Token::ShiftRight => angled = angled.saturating_sub(2),
            Token::SemiColon => {
                open = 0;
                angled = 0;
            }
            _ => {}
        }
        before = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        intervals = if before == Keyword::INTERVAL { intervals + 1 } else { 0 };
        if open + chained + angled + intervals > MOST_BRACKETS {
            return Err(*span);
        }
    }
    Ok(())
}

/// Refuses a tree that is so deep or large that walking it could overflow the stack.
pub fn check_nesting(tree: &impl Tree) -> Result<(), String> {
    walk(tree, &mut Nesting::default()).map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use sqlparser::tokenizer::Tokenizer;

    use super::*;
    use crate::dialect::SparkSql;

    #[test]
    fn fifty_brackets_of_any_kind_pass_and_one_more_does_not() {
        let passes =
            |text: String| check_brackets(&Tokenizer::new(&SparkSql, &text).tokenize_with_location().unwrap()).is_ok();
        for bracket in ["(", "[", "{", "ARRAY<", "[]", "[0]"] {
            assert!(passes(bracket.repeat(MOST_BRACKETS)) && !passes(bracket.repeat(MOST_BRACKETS + 1)), "{bracket}");
        }
        assert!(passes("f(a[0][1]) + ".repeat(200)));
    }
}
