//! Parses a SQL hint, within limits on time and stack that a recipient cannot exceed.

use std::any::TypeId;

use headgate_sql::parse_budget;
use sqlparser::ast::Expr;
use sqlparser::dialect::{DatabricksDialect, Dialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::predicate::DEEPEST;

/// The most bytes of one hint. The parser builds a chain of operators as a tree as deep as the chain is long.
const LONGEST_HINT: usize = 16 << 10;
/// The keywords of a hint. Any other word is a name, which keeps a hint out of the parser's rules for queries and
/// nested types.
const KEYWORDS: [Keyword; 13] = [
    Keyword::AND,
    Keyword::BETWEEN,
    Keyword::DATE,
    Keyword::FALSE,
    Keyword::IN,
    Keyword::IS,
    Keyword::LIKE,
    Keyword::NOT,
    Keyword::NULL,
    Keyword::OR,
    Keyword::TIMESTAMP,
    Keyword::TIMESTAMP_NTZ,
    Keyword::TRUE,
];

/// The dialect of hints: the names of Databricks SQL, with a limit on the parser's steps.
#[derive(Debug)]
struct HintSql;

impl Dialect for HintSql {
    fn dialect(&self) -> TypeId {
        DatabricksDialect.dialect()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        DatabricksDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        DatabricksDialect.is_identifier_part(c)
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn supports_numeric_prefix(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn parse_prefix(&self, _: &mut Parser<'_>) -> Option<Result<Expr, ParserError>> {
        parse_budget::step()
    }
}

/// The reason that is logged in place of the parser's message, which quotes the hint's literals.
const MALFORMED: &str = "a SQL hint is malformed";

pub fn parse(hint: &serde_json::Value) -> Result<Expr, String> {
    // What a backslash means in a string depends on the client's settings.
    let sql = hint.as_str().filter(|sql| sql.len() <= LONGEST_HINT && !sql.contains('\\'));
    let sql = sql.ok_or("a SQL hint is not text, is too long or has a backslash")?;
    let mut tokens = Tokenizer::new(&HintSql, sql).tokenize_with_location().map_err(|_| MALFORMED)?;
    for token in &mut tokens {
        if let Token::Word(word) = &mut token.token
            && !KEYWORDS.contains(&word.keyword)
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    let parsed = parse_budget::within(2 * tokens.len() + 16, || {
        let mut parser = Parser::new(&HintSql).with_recursion_limit(DEEPEST + 2).with_tokens_with_locations(tokens);
        let expression = parser.parse_expr()?;
        parser.expect_token(&Token::EOF).map(|_| expression)
    });
    parsed.ok_or("a SQL hint is malformed inside many levels")?.map_err(|_| MALFORMED.to_owned())
}
