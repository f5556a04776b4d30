//! Parsing the SQL that a policy or a view is stored as.

use sqlparser::ast::{BinaryOperator, Expr};
use sqlparser::parser::{Parser, ParserError};

use crate::lexer::tokens_of;
use crate::parsing::parse;
use crate::slips::{check_dates, ends_in_folded_comment};
use crate::syntax::{joined, truth};
use crate::walk::Tree;

/// Parses a function's body, a view's query or a partition's conditions, and refuses the slips that the text shows. A
/// slip is valid SQL that shows more than its author meant.
pub fn parse_policy<T: Tree>(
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

/// Parses a partition list into one condition. Commas inside one of the texts mean AND, and the texts are joined by OR.
pub fn partition_condition(partitions: &[String]) -> Result<Expr, String> {
    let alternative = |conditions: &String| {
        let conditions = parse_policy(conditions, |parser| parser.parse_comma_separated(Parser::parse_expr))?;
        Ok(joined(conditions, &BinaryOperator::And))
    };
    let alternatives: Vec<_> = partitions.iter().map(alternative).collect::<Result<_, String>>()?;
    Ok(joined(alternatives.into_iter().flatten().collect(), &BinaryOperator::Or).unwrap_or_else(|| truth(true)))
}
