//! This module checks the account's Lambda concurrency, which is as low as 10 in a new account.

use anyhow::Result;
use headgate_catalog::describe_sdk_error;

use super::fixes;
use super::report::{Problem, Report};
use crate::deployment::Deployment;

const CHECK: &str = "concurrency";
/// Beside a job's workers, Lambda must run the request that waits for them and at least one other.
const LEAST_FOR_REQUESTS: i32 = 2;
/// Below this, a few partners who read at the same time are throttled.
const COMFORTABLE: i32 = 50;

/// Checks the account, and returns how many requests a run may make at a time. It leaves half of what a job's workers do
/// not take to the partners.
pub async fn check(deployment: &Deployment, report: &mut Report<'_>) -> Result<usize> {
    let (wanted, workers) = (deployment.tables_at_once, deployment.settings.job_workers.unwrap_or(1));
    let spare = |free: i32| usize::try_from(free.saturating_sub(workers) / 2).unwrap_or(0);
    Ok(free_concurrency(deployment, report).await?.map_or(wanted, |free| wanted.min(spare(free))).max(1))
}

/// Reports on the account's unreserved concurrency, and returns it if it is known.
async fn free_concurrency(deployment: &Deployment, report: &mut Report<'_>) -> Result<Option<i32>> {
    let limit = match deployment.lambda().get_account_settings().send().await {
        Ok(settings) => settings.account_limit,
        // The local gateway stands in for Lambda. It has no account, and takes this for a partner's request.
        Err(error) if error.raw_response().is_some_and(|reply| matches!(reply.status().as_u16(), 401 | 404)) => {
            return Ok(None);
        }
        Err(error) => return report.warn(CHECK, unread(&describe_sdk_error(&error))).map(|()| None),
    };
    let Some(limit) = limit else { return report.warn(CHECK, unread("Lambda's reply has none")).map(|()| None) };
    // No function of the stack reserves any, so they share what others have not reserved.
    let free = limit.unreserved_concurrent_executions.unwrap_or(limit.concurrent_executions);
    let workers = deployment.settings.job_workers.unwrap_or(1);
    let seen = format!(
        "the account runs {} functions at once, {free} of them unreserved, and one job takes up to {workers}",
        limit.concurrent_executions
    );
    if free < workers.saturating_add(LEAST_FOR_REQUESTS) {
        let fix = format!("Deploy with a lower JobWorkers. {}", fixes::CONCURRENCY);
        report.add(CHECK, Err(Problem::new(format!("{seen}, so a job throttles partners' requests"), fix)))
    } else if free < COMFORTABLE {
        let what = format!("{seen}; Lambda throttles any more, and a throttled request gets a 500");
        report.warn(CHECK, Problem::new(what, fixes::CONCURRENCY))
    } else {
        report.add(CHECK, Ok(seen))
    }?;
    Ok(Some(free))
}

fn unread(cause: &str) -> Problem {
    let fix = "Allow yourself lambda:GetAccountSettings, or look up Lambda's concurrent executions in Service Quotas.";
    Problem::new(format!("the account's limits were not read: {cause}"), fix)
}
