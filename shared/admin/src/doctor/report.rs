//! This module hands each check's result to the caller as soon as it is known, and counts the results.

use anyhow::Result;

/// A `Problem` says what is wrong, and what to do about it.
pub struct Problem {
    pub what: String,
    pub fix: String,
}

impl Problem {
    pub(super) fn new(what: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { what: what.into(), fix: fix.into() }
    }
}

/// A `Check` is one finished check of the deployment.
pub struct Check {
    pub name: String,
    pub status: CheckStatus,
}

/// A `CheckStatus` says how a check ended.
pub enum CheckStatus {
    /// The check passed, and the text says what was seen.
    Passed(String),
    /// The subject works but not as it should, or it could not be checked.
    Warning(Problem),
    Failed(Problem),
}

/// A `CheckCounts` says how many checks ran and how many of them failed.
#[derive(Clone, Copy, Default)]
pub struct CheckCounts {
    pub checks: usize,
    pub failures: usize,
}

/// A `CheckResult` is what a check saw if all is well, or else its problem.
pub type CheckResult = Result<String, Problem>;

/// A `Report` passes each check on to the caller's callback.
pub struct Report<'a> {
    on_check: &'a mut (dyn FnMut(Check) -> Result<()> + Send),
    pub counts: CheckCounts,
}

impl<'a> Report<'a> {
    pub fn new(on_check: &'a mut (dyn FnMut(Check) -> Result<()> + Send)) -> Self {
        Self { on_check, counts: CheckCounts::default() }
    }

    /// Reports a check that passed or failed.
    pub fn add(&mut self, name: &str, result: CheckResult) -> Result<()> {
        self.deliver(name, result.map_or_else(CheckStatus::Failed, CheckStatus::Passed))
    }

    /// Reports a problem that does not count as a failure.
    pub fn warn(&mut self, name: &str, problem: Problem) -> Result<()> {
        self.deliver(name, CheckStatus::Warning(problem))
    }

    pub fn deliver(&mut self, name: &str, status: CheckStatus) -> Result<()> {
        self.counts.checks += 1;
        self.counts.failures += usize::from(matches!(status, CheckStatus::Failed(_)));
        (self.on_check)(Check { name: name.to_owned(), status })
    }
}
