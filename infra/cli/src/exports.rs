//! This module fails a command that has ended an Iceberg export and could not end its access.

use anyhow::{Result, bail};
use headgate_admin::deployment::Deployment;

use crate::output;
use crate::render::describe_policy_failure;

/// Ends a command that made changes. `outcome` is the command's own, and its error comes first.
pub fn finish(deployment: &Deployment, outcome: Result<()>) -> Result<()> {
    let failures = deployment.take_unremoved_statements();
    for failure in &failures {
        output::tell(&describe_policy_failure("Remove these statements from", failure));
    }
    if outcome.is_ok() && !failures.is_empty() {
        bail!(
            "the change itself took effect, but the role of an Iceberg export that has ended may still read by the \
             statements above. The next change tries again to remove them, and so does the same one. If only the \
             bucket's owner may see its policy, have them remove the statements, and run `headgate iceberg forget`."
        );
    }
    outcome
}
