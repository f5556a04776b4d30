//! The other recipients for whom a job makes copies while it has a source file at hand.
//!
//! Warming gives each recipient's job the table's other recipients as companions. Their own jobs then find their copies,
//! and a lease keeps two from reading one file at the same time, so each source file is read once.
//!
//! Nothing depends on that: a companion whose copy is not made here makes it itself, and gets its own error if there
//! is one.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use headgate_catalog::JobRequest;
use headgate_core::{Content, CopyIndex, Principal, ResolvedTable};
use headgate_model::{Digest, Result};
use headgate_table::FileMode;
use headgate_table::policy::PolicyPlan;

use super::copier::CopyJob;
use super::file_judge::{FileJudge, SourceFile};
use crate::lineage::open_to_derive;

const OPENED_AT_ONCE: usize = 16;
const LEASE_POLL: Duration = Duration::from_millis(250);

/// Where one companion's copies lie, and the plans that they are made under.
pub struct Companion {
    pub index: CopyIndex,
    pub plans: Vec<Arc<PolicyPlan>>,
}

/// The companions of a job, whose own files `leader` judges.
pub struct Companions<'a> {
    pub job: &'a CopyJob<'a>,
    pub leader: &'a FileJudge<'a>,
}

impl Companions<'_> {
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

    /// Those that may be served, and that copy the same table.
    pub async fn open_all(&self) -> Vec<Companion> {
        // Only this mode depends on nothing but the policy, so only in it is a companion's form known.
        let is_for_policy = |plan: &PolicyPlan| plan.form() == FileMode::Plain.into() && !plan.only_selects;
        if !self.leader.plans().all(is_for_policy) {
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

    /// Opens a companion's folder, if its policy has it copy the same table.
    async fn open(&self, table: Arc<ResolvedTable>) -> Result<Option<Companion>> {
        let Content::Restricted(content) = table.content() else { return Ok(None) };
        let fit = |own: &PolicyPlan| PolicyPlan::new(&content.policy, &own.source, own.form()).map(Arc::new);
        let plans = self.leader.plans().map(fit).collect::<Result<Vec<_>>>()?;
        let is_alike = content.source.id == self.job.table.content().table()?.source.id
            && content.source.is_behind() == self.job.table.content().is_behind()
            && table.terms()?.can_sign_own_files
            && plans.iter().all(|plan| !plan.only_selects);
        if !is_alike {
            return Ok(None);
        }
        open_to_derive(&table).await?;
        Ok(Some(Companion { index: table.copies().clone(), plans }))
    }
}
