//! Spreading a large job over workers. It is cut into parts, which further workers take up under leases of their own. The
//! first worker takes parts too, so it never waits for one that is not running.
//!
//! A job takes up to `JobWorkers` invocations of the worker. One that is started again skips the parts that are done.

use std::marker::PhantomData;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, stream};
use headgate_catalog::{JobRequest, Wait};
use headgate_core::{Principal, ResolvedTable};
use headgate_model::{ApiError, Digest, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::copier::{Copier, CopyJob};

/// The most parts that one event names, which keeps it within Lambda's size limit.
const MOST_PARTS_PER_HELPER: usize = 4000;
const PRODUCTS_IN_FLIGHT: usize = 3;
/// The first pause between two looks at the parts that others are doing. It doubles up to the longest.
const SHORTEST_POLL: Duration = Duration::from_millis(25);
const LONGEST_POLL: Duration = Duration::from_millis(250);

/// The stored input of a piece of work that any worker can do.
pub trait Part: Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: PartKind;
    type Product: Serialize + DeserializeOwned + Send + Sync + 'static;

    fn files(&self) -> usize;

    fn work<'a>(self, job: &'a CopyJob<'a>) -> BoxFuture<'a, Result<Self::Product>>;
}

/// The type of the parts that an event names.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum PartKind {
    #[default]
    Copies,
    Footers,
}

/// The parts of a job that have been stored, each by its name and with its number of files.
pub struct Parts<P> {
    stored: Vec<(Digest, u64)>,
    part: PhantomData<P>,
}

/// The event that asks another worker for help.
#[derive(Debug, Serialize, Deserialize)]
pub struct AssistEvent {
    pub assist: Assist,
}

/// The parts that one helper is given.
#[derive(Debug, Serialize, Deserialize)]
pub struct Assist {
    pub principal: Principal,
    #[serde(default)]
    pub companions: Vec<Principal>,
    #[serde(default)]
    pub kind: PartKind,
    folder: Digest,
    #[serde(rename = "epoch")]
    generation: Uuid,
    parts: Vec<Digest>,
}

impl<P: Part> Parts<P> {
    pub fn new() -> Self {
        Self { stored: Vec::new(), part: PhantomData }
    }

    pub fn is_empty(&self) -> bool {
        self.stored.is_empty()
    }

    /// Stores a part. It is named by its content, so that a job which is started again finds the parts that are done.
    pub async fn add(&mut self, job: &CopyJob<'_>, part: P) -> Result<()> {
        let name = Digest::of(&part)?;
        job.generation.write(&format!("part-{name}"), &part).await?;
        self.stored.push((name, part.files() as u64));
        Ok(())
    }

    /// Has all parts done, and then streams their products in order.
    pub async fn finish<'a>(self, job: &'a CopyJob<'a>) -> Result<BoxStream<'a, Result<P::Product>>> {
        self.start_helpers(job).await;
        let (mut left, mut pause) = (self.stored.clone(), SHORTEST_POLL);
        while !left.is_empty() {
            // The helpers begin at the other end.
            for (name, files) in std::mem::take(&mut left).into_iter().rev() {
                let done_before = job.wait.progress.get().done;
                match try_part::<P>(job, name).await? {
                    true => job.wait.progress.set_done(done_before + files),
                    false => left.push((name, files)),
                }
            }
            if !left.is_empty() {
                tokio::time::sleep(pause).await;
                pause = LONGEST_POLL.min(2 * pause);
            }
        }
        let product = move |(name, _)| {
            async move {
                match job.generation.read(&format!("done-{name}")).await? {
                    Some(product) => Ok(product),
                    // The stored product is damaged.
                    None => work_on::<P>(job, name).await,
                }
            }
            .boxed()
        };
        Ok(stream::iter(self.stored).map(product).buffered(PRODUCTS_IN_FLIGHT).boxed())
    }

    async fn start_helpers(&self, job: &CopyJob<'_>) {
        let invoke = |share: &[(Digest, u64)]| {
            let assist = Assist {
                principal: Principal::of(job.table),
                companions: job.copier.companions.clone(),
                kind: P::KIND,
                folder: job.table.copies().folder,
                generation: job.generation.id,
                parts: share.iter().take(MOST_PARTS_PER_HELPER).map(|(name, _)| *name).collect(),
            };
            async move { job.copier.queue.invoke_worker(&AssistEvent { assist }).await }
        };
        let invocations = Vec::from_iter(helpers_shares(&self.stored, job.copier.limits.workers).map(invoke));
        // The parts of a helper that does not start are left to this worker.
        drop(futures::future::join_all(invocations).await);
    }
}

/// The parts for each helper. The first worker counts among `workers`, and keeps the last part for itself.
fn helpers_shares<T>(parts: &[T], workers: usize) -> impl Iterator<Item = &[T]> {
    let helpers = workers.saturating_sub(1);
    let for_helpers = parts.split_last().map_or(&[][..], |(_, others)| others);
    for_helpers.chunks(for_helpers.len().div_ceil(helpers.max(1)).max(1)).take(helpers)
}

/// Does a helper's parts, unless the policy has changed since they were cut.
pub async fn work_on_parts<P: Part>(copier: &Copier, table: &ResolvedTable, assist: Assist, wait: &Wait) -> Result<()> {
    if assist.folder != table.copies().folder {
        return Ok(());
    }
    let job = CopyJob { copier, table, generation: table.copies().generation(assist.generation), wait };
    // Parts that an earlier revision cut are not found. Their job cuts new ones when it is started again.
    let Some(first) = assist.parts.first() else { return Ok(()) };
    if !job.generation.has(&format!("part-{first}")).await? {
        return Ok(());
    }
    for name in assist.parts {
        if wait.is_over() {
            break;
        }
        try_part::<P>(&job, name).await?;
    }
    Ok(())
}

/// Does a part unless another worker has, and returns whether it is done. It is not while another worker has it.
async fn try_part<P: Part>(job: &CopyJob<'_>, name: Digest) -> Result<bool> {
    let result_name = format!("done-{name}");
    if job.generation.has(&result_name).await? {
        return Ok(true);
    }
    let work = async { job.generation.write(&result_name, &work_on::<P>(job, name).await?).await };
    let id = format!("part-{}", Digest::of(&(job.generation.id, name))?);
    let request = JobRequest { id, task: String::new(), inputs: None };
    match job.copier.queue.try_run(&request, &job.wait.progress, work.boxed()).await? {
        None => job.generation.has(&result_name).await,
        Some(_running_elsewhere) => Ok(false),
    }
}

async fn work_on<P: Part>(job: &CopyJob<'_>, name: Digest) -> Result<P::Product> {
    let part: Option<P> = job.generation.read(&format!("part-{name}")).await?;
    part.ok_or_else(|| ApiError::unavailable("a part of a job was deleted"))?.work(job).await
}

#[cfg(test)]
mod tests {
    use super::helpers_shares;

    #[test]
    fn a_job_takes_no_more_workers_than_it_may_or_than_it_has_parts() {
        let shares = |parts: usize, workers| {
            Vec::from_iter(helpers_shares(&Vec::from_iter(0..parts), workers).map(<[usize]>::to_vec))
        };
        assert_eq!(shares(3, 4), [[0], [1]]);
        assert_eq!(shares(4, 4), [[0], [1], [2]]);
        assert_eq!(shares(5, 4), [[0, 1], [2, 3]]);
        assert_eq!(shares(4, 2), [[0, 1, 2]]);
        assert!(shares(4, 1).is_empty() && shares(4, 0).is_empty() && shares(1, 4).is_empty());
        assert_eq!(shares(1000, 4).len(), 3);
        assert_eq!(shares(1000, 4).concat(), Vec::from_iter(0..999));
    }
}
