//! Background jobs: async queries and rewrites, which the other functions start, and what commits and schedules set off.

use chrono::{TimeDelta, Utc};
use headgate_api::{ApiError, Error, Result, Service, serve_jobs, setting};
use headgate_audit::{RECORDS_PER_COMMIT, Trail};
use headgate_core::copies::collect_copies;
use headgate_core::jobs::{JobEvent, run_job};
use headgate_core::memory::MEMORY;
use headgate_core::warm::{ObjectCreated, after_commit};
use headgate_core::{Tables, scratch};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
enum Event {
    Job(JobEvent),
    Commit { detail: ObjectCreated },
    CollectCopies { collect_copies_older_than_seconds: u32 },
    RollAudit { roll_audit_older_than_seconds: u32 },
}

fn main() -> std::result::Result<(), Error> {
    scratch::clear_leftovers();
    serve_jobs(|service| Tables::new(service, Some(&headgate_rewrite::Engine)), run)
}

async fn run(tables: &'static Tables, event: Event) -> Result<()> {
    match event {
        Event::Job(job) => run_job(tables, job).await,
        Event::Commit { detail } => after_commit(tables, detail).await,
        Event::CollectCopies { collect_copies_older_than_seconds: age } => {
            collect_copies(tables, TimeDelta::seconds(age.into())).await
        }
        Event::RollAudit { roll_audit_older_than_seconds: age } => {
            roll_audit(tables.service, TimeDelta::seconds(age.into())).await
        }
    }
}

async fn roll_audit(service: &Service, age: TimeDelta) -> Result<()> {
    let bucket = setting("HEADGATE_AUDIT_BUCKET")?;
    let trail = Trail::new(service.catalog.clone(), &service.aws, &bucket).map_err(ApiError::internal)?;
    trail.roll(Utc::now() - age, MEMORY.working_set(RECORDS_PER_COMMIT)).await.map_err(ApiError::internal)?;
    match setting("HEADGATE_AUDIT_RETENTION_DAYS")?.parse::<u16>().map_err(ApiError::internal)? {
        0 => Ok(()),
        days => {
            trail.expire((Utc::now() - TimeDelta::days(days.into())).date_naive()).await.map_err(ApiError::internal)
        }
    }
}
