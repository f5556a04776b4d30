//! A limit on the number of steps that the parser takes. `sqlparser` limits how deep an expression is, but not its own
//! work: after an error it reads a keyword again as a name, which doubles the work with each level.

use std::cell::Cell;

use sqlparser::ast::Expr;
use sqlparser::parser::ParserError;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Runs `parse`, and returns `None` if it uses up `steps`. The parser's dialect must call [`step`] as its
/// `parse_prefix`.
pub fn within<T>(steps: usize, parse: impl FnOnce() -> T) -> Option<T> {
    STEPS_LEFT.set(steps);
    let parsed = parse();
    (STEPS_LEFT.replace(usize::MAX) > 0).then_some(parsed)
}

pub fn step() -> Option<Result<Expr, ParserError>> {
    STEPS_LEFT.set(STEPS_LEFT.get().saturating_sub(1));
    (STEPS_LEFT.get() == 0).then_some(Err(ParserError::RecursionLimitExceeded))
}
