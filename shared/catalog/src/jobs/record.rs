//! A job's record, and the rules by which it changes.

use chrono::{DateTime, TimeDelta, Utc};
use headgate_model::{ApiError, Digest};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::lease::Lease;

/// The time for which a job's record is kept.
const KEPT_FOR: TimeDelta = TimeDelta::hours(24);
/// The time for which a job's lease holds unless it is renewed.
const LEASE: TimeDelta = TimeDelta::seconds(45);
/// The number of starts after which a job without a result is abandoned.
const MOST_STARTS: u32 = 5;
/// The time for which a permanent failure is the answer to every request with the same inputs.
const FAILURE_REMEMBERED_FOR: TimeDelta = TimeDelta::minutes(5);

/// A job as its requester describes it.
#[derive(Clone, Debug)]
pub struct JobRequest {
    /// The job's id. Requests with the same id share one job.
    pub id: String,
    /// The work to do, as JSON that only the worker reads.
    pub task: String,
    /// A hash of all that the outcome depends on. Only a job that has one remembers a permanent failure.
    pub inputs: Option<Digest>,
}

/// The state of a job: pending under a lease, or ended in one of three ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum JobState {
    Pending {
        #[serde(flatten)]
        lease: Lease,
        /// The number of times that a worker was started for the job.
        starts: u32,
    },
    Done,
    Failed {
        /// The [`ApiError`] as JSON.
        error: String,
    },
    /// Every start ended without a result.
    Abandoned,
}

/// The stored record of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub task: String,
    #[serde(flatten)]
    pub state: JobState,
    #[serde(default)]
    pub progress: Progress,
    #[serde(default)]
    inputs: Option<Digest>,
    /// The time until which the job's failure is remembered.
    #[serde(default)]
    retry_after: Option<DateTime<Utc>>,
    /// Whether a change in storage can end the failure, which the error's JSON does not say. A job that waits for this one
    /// fails with the same error, and must not remember it as permanent.
    #[serde(default)]
    mendable_in_storage: bool,
    /// The time at which DynamoDB's TTL deletes the record, in Unix seconds.
    expires_at: i64,
}

/// A job's progress, in files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

impl Job {
    /// A job that has never been started, so that its lease is free to take.
    pub(super) fn new(request: &JobRequest) -> Self {
        Self {
            id: request.id.clone(),
            task: request.task.clone(),
            state: JobState::Pending { lease: Lease { holder: None, until: DateTime::UNIX_EPOCH }, starts: 0 },
            progress: Progress::default(),
            inputs: request.inputs,
            retry_after: None,
            mendable_in_storage: false,
            expires_at: (Utc::now() + KEPT_FOR).timestamp(),
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.state, JobState::Pending { .. })
    }

    pub fn age(&self) -> TimeDelta {
        KEPT_FOR - TimeDelta::seconds(self.expires_at - Utc::now().timestamp())
    }

    /// The error with which the job ended, if it failed.
    pub fn failure(&self) -> Option<ApiError> {
        let JobState::Failed { error } = &self.state else { return None };
        let error: ApiError = serde_json::from_str(error).unwrap_or_else(ApiError::internal);
        Some(if self.mendable_in_storage { error.mendable_in_storage() } else { error })
    }

    /// Whether the record has not expired. DynamoDB keeps items readable for days past their TTL.
    pub(super) fn is_live(&self) -> bool {
        self.expires_at > Utc::now().timestamp()
    }

    pub(super) fn remembers_failure(&self) -> bool {
        self.retry_after.is_some()
    }

    /// Whether this is a remembered failure that no longer answers the request.
    pub(super) fn is_outdated_for(&self, request: &JobRequest) -> bool {
        self.retry_after.is_some_and(|time| time <= Utc::now() || self.inputs != request.inputs)
    }

    /// Returns the job with its lease taken, or `None` if the lease is not free. A requester takes the lease without a
    /// `holder`, for the worker that it is about to invoke, and a worker may take over such a lease.
    pub(super) fn leased(&self, holder: Option<Uuid>) -> Option<Self> {
        let JobState::Pending { lease, starts } = self.state else { return None };
        let starts = match (lease.holder, holder) {
            (None, Some(_)) => starts.max(1),
            _ if lease.has_lapsed() => starts + 1,
            _ => return None,
        };
        let state = match starts {
            ..=MOST_STARTS => JobState::Pending { lease: Lease::new(holder, LEASE), starts },
            _ => JobState::Abandoned,
        };
        Some(Self { state, ..self.clone() })
    }

    /// Returns the job with a longer lease, or `None` if the holder has lost it.
    pub(super) fn renewed(self, holder: Uuid, progress: Progress) -> Option<Self> {
        let JobState::Pending { lease, starts } = self.state else { return None };
        let state = JobState::Pending { lease: Lease::new(Some(holder), LEASE), starts };
        lease.is_open_to(holder).then_some(Self { state, progress, ..self })
    }

    /// Returns the job with a lease that no worker holds, or `None` if the holder has lost it. Its starts and its age
    /// count anew, since it is not stuck.
    pub(super) fn postponed(self, holder: Uuid) -> Option<Self> {
        let JobState::Pending { lease, .. } = self.state else { return None };
        let state = JobState::Pending { lease: Lease::new(None, LEASE), starts: 0 };
        lease.is_open_to(holder).then_some(Self { state, expires_at: (Utc::now() + KEPT_FOR).timestamp(), ..self })
    }

    /// Returns the job with its outcome, or `None` if the holder has lost the lease.
    pub(super) fn finished(self, holder: Uuid, progress: Progress, failure: Option<&ApiError>) -> Option<Self> {
        let JobState::Pending { lease, .. } = self.state else { return None };
        let state = match failure {
            None => JobState::Done,
            Some(error) => JobState::Failed { error: serde_json::to_string(error).unwrap_or_default() },
        };
        let is_remembered = self.inputs.is_some() && failure.is_some_and(ApiError::is_permanent);
        let retry_after = is_remembered.then(|| Utc::now() + FAILURE_REMEMBERED_FOR);
        let mendable_in_storage = failure.is_some_and(|error| !error.is_permanent() && !error.kind.is_servers_fault());
        lease.is_open_to(holder).then_some(Self { state, progress, retry_after, mendable_in_storage, ..self })
    }

    /// Whether both records ask for the same inputs. A job that has ended can be created anew under its id, for others.
    pub(super) fn has_inputs_of(&self, other: &Self) -> bool {
        self.inputs == other.inputs
    }

    /// Returns the job as an expired record, so that it can be created anew, or `None` while a worker has it.
    pub(super) fn forgotten(self) -> Option<Self> {
        let is_running = matches!(self.state, JobState::Pending { lease: Lease { holder: Some(_), .. }, .. });
        // The time is not further back, because DynamoDB deletes nothing whose time is years past.
        (!is_running).then(|| Self { expires_at: Utc::now().timestamp() - 60, ..self })
    }
}

#[cfg(test)]
mod tests {
    use headgate_model::ErrorKind;

    use super::*;

    const FIRST: Uuid = Uuid::from_u128(1);
    const SECOND: Uuid = Uuid::from_u128(2);

    fn request(inputs: u8) -> JobRequest {
        JobRequest { id: "a".into(), task: "{}".into(), inputs: Some(Digest::of(&inputs).unwrap()) }
    }

    fn lapsed(mut job: Job) -> Job {
        let JobState::Pending { lease, .. } = &mut job.state else { panic!("the job has ended") };
        lease.until = DateTime::UNIX_EPOCH;
        job
    }

    fn failed(request: &JobRequest, error: &ApiError) -> Job {
        Job::new(request).leased(Some(FIRST)).unwrap().finished(FIRST, Progress::default(), Some(error)).unwrap()
    }

    #[test]
    fn a_live_lease_goes_to_one_worker() {
        let submitted = Job::new(&request(1)).leased(None).unwrap();
        assert!(submitted.leased(None).is_none());
        let running = submitted.leased(Some(FIRST)).unwrap();
        assert!(running.leased(Some(SECOND)).is_none() && running.leased(None).is_none());
        assert!(running.forgotten().is_none());
    }

    #[test]
    fn a_worker_that_was_replaced_can_neither_renew_nor_end_the_job() {
        let job = lapsed(Job::new(&request(1)).leased(Some(FIRST)).unwrap()).leased(Some(SECOND)).unwrap();
        for (holder, is_allowed) in [(FIRST, false), (SECOND, true)] {
            assert_eq!(job.clone().renewed(holder, Progress::default()).is_some(), is_allowed);
            assert_eq!(job.clone().finished(holder, Progress::default(), None).is_some(), is_allowed);
        }
    }

    #[test]
    fn a_job_is_abandoned_after_its_last_start() {
        let mut job = Job::new(&request(1));
        for _ in 0..MOST_STARTS {
            job = lapsed(job.leased(None).unwrap());
        }
        assert_eq!(job.leased(None).unwrap().state, JobState::Abandoned);
    }

    #[test]
    fn a_job_that_is_postponed_each_time_is_never_abandoned() {
        let mut job = Job::new(&request(1));
        for _ in 0..2 * MOST_STARTS {
            let waiting = job.leased(None).unwrap().leased(Some(FIRST)).unwrap().postponed(FIRST).unwrap();
            assert!(waiting.is_pending() && waiting.leased(None).is_none());
            job = lapsed(waiting);
        }
    }

    #[test]
    fn a_permanent_failure_stands_until_its_inputs_change_or_its_time_is_up() {
        let mut job = failed(&request(1), &ApiError::new(ErrorKind::Forbidden, "a cast fails"));
        assert!(job.remembers_failure() && !job.is_outdated_for(&request(1)));
        assert_eq!(job.failure().unwrap().message, "a cast fails");
        assert!(job.is_outdated_for(&request(2)));
        job.retry_after = job.retry_after.map(|time| time - FAILURE_REMEMBERED_FOR);
        assert!(job.is_outdated_for(&request(1)));
    }

    #[test]
    fn a_refusal_by_storage_stays_transient_for_a_job_that_waits() {
        let refusal = ApiError::new(ErrorKind::TableUnreadable, "access is denied").mendable_in_storage();
        let job = failed(&request(1), &refusal);
        assert!(!job.remembers_failure());
        assert!(!failed(&request(2), &job.failure().unwrap()).remembers_failure());
    }

    #[test]
    fn no_other_failure_is_remembered() {
        assert!(!failed(&request(1), &ApiError::unavailable("throttled")).remembers_failure());
        let without_inputs = JobRequest { inputs: None, ..request(1) };
        assert!(!failed(&without_inputs, &ApiError::invalid("a wrong version")).remembers_failure());
    }
}
