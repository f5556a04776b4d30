//! The other recipients for whom a job makes copies while it has a source file at hand.
//!
//! Warming gives each recipient's job the table's other recipients as companions. Their own jobs then find their copies,
//! and a lease keeps two from reading one file at the same time, so each source file is read once.
//!
//! Nothing depends on that: a companion whose copy is not
//! made here makes it itself, and gets its own error if there is one.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use headgate_catalog::JobRequest;
use headgate_core::{Content, Principal, ResolvedTable};
use headgate_model::{Digest, Result};
use headgate_table::FileMode;
use headgate_table::policy::PolicyPlan;
use tokio::sync::OnceCell;

use super::copier::CopyJob;
use super::file_copier::FileCopier;
use super::file_judge::SourceFile;
use crate::lineage::open_to_derive;

const OPENED_AT_ONCE: usize = 16;
const LEASE_POLL: Duration = Duration::from_millis(250);

/// The copiers of a job's companions. They are made when the first of its files has to be read.
pub struct Companions<'a> {
    job: &'a CopyJob<'a>,
    leader: &'a FileCopier<'a>,
    files: &'a [SourceFile],
    copiers: OnceCell<Vec<FileCopier<'a>>>,
}

impl<'a> Companions<'a> {
    pub fn new(job: &'a CopyJob<'a>, leader: &'a FileCopier<'a>, files: &'a [SourceFile]) -> Self {
        Self { job, leader, files, copiers: OnceCell::new() }
    }

    pub async fn copiers(&self) -> &[FileCopier<'a>] {
        self.copiers.get_or_init(|| self.open_all().boxed()).await
    }

    /// Waits until no companion's job has this file, and then does the work. Its outcome is this job's alone.
    pub async fn in_turn<'b, T: Send>(
        &self,
        source: &SourceFile,
        work: impl Fn() -> BoxFuture<'b, Result<T>> + Sync,
    ) -> Result<T> {
        let CopyJob { copier, table, wait, .. } = self.job;
        let id = format!("read-{}", Digest::of(&(table.access().relation().id(), source.file.key()))?);
        let request = JobRequest { id, task: String::new(), inputs: None };
        loop {
            let mut outcome = None;
            let run = async { outcome = Some(work().await) };
            let leased = copier.queue.try_run(&request, &wait.progress, run.map(Ok).boxed()).await;
            match (outcome, leased) {
                (Some(outcome), _) => return outcome,
                // The lease only saves work.
                (None, Err(_)) => return work().await,
                (None, Ok(_)) => tokio::time::sleep(LEASE_POLL).await,
            }
        }
    }

    async fn open_all(&self) -> Vec<FileCopier<'a>> {
        // Only this mode depends on nothing but the policy, so only in it is a companion's form known.
        let is_for_policy = |plan: &PolicyPlan| plan.form() == FileMode::Plain.into() && !plan.only_selects;
        if !self.leader.judge.plans().all(is_for_policy) {
            return Vec::new();
        }
        let resolving = Vec::from_iter(self.job.copier.companions.iter().map(|own| self.resolve(own).boxed()));
        let resolved: Vec<_> = stream::iter(resolving).buffered(OPENED_AT_ONCE).collect().await;
        let mut folders = HashSet::from([self.job.table.copies().folder]);
        let tables = resolved.into_iter().flatten().filter(|table| folders.insert(table.copies().folder));
        let opening = Vec::from_iter(tables.map(|table| self.open(table).boxed()));
        let opened: Vec<_> = stream::iter(opening).buffered(OPENED_AT_ONCE).collect().await;
        opened.into_iter().flatten().flatten().collect()
    }

    /// Checks a companion's grant, and resolves its policy.
    async fn resolve(&self, principal: &Principal) -> Result<Arc<ResolvedTable>> {
        let resolver = &self.job.copier.resolver;
        resolver.resolve(principal.access(&resolver.catalog).await?).await
    }

    /// Makes a companion's copier, if its policy has it copy the same table.
    async fn open(&self, table: Arc<ResolvedTable>) -> Result<Option<FileCopier<'a>>> {
        let Content::Restricted(content) = table.content() else { return Ok(None) };
        let fit = |own: &PolicyPlan| PolicyPlan::new(&content.policy, &own.source, own.form()).map(Arc::new);
        let plans = self.leader.judge.plans().map(fit).collect::<Result<Vec<_>>>()?;
        let is_alike = content.source.id == self.job.table.content().table()?.source.id
            && content.source.is_behind() == self.job.table.content().is_behind()
            && table.terms()?.can_sign_own_files
            && plans.iter().all(|plan| !plan.only_selects);
        if !is_alike {
            return Ok(None);
        }
        open_to_derive(&table).await?;
        let copier = self.leader.for_other(table.copies(), plans)?;
        copier.record_derivations(self.files).await.map(|()| Some(copier))
    }
}
