//! This module works on many tables side by side, and tells the front end how far it is.

use futures::{Stream, StreamExt, stream};

use crate::deployment::{Deployment, StageProgress};

impl Deployment {
    pub(crate) fn show_progress(&self, stage: &'static str, done: usize, total: usize) {
        (self.on_progress)(StageProgress { stage, done, total });
    }

    /// Runs the work of a stage, and gives the outcomes in order.
    pub(crate) fn in_parallel<F: Future>(&self, stage: &'static str, work: Vec<F>) -> impl Stream<Item = F::Output> {
        self.at_most(self.tables_at_once, stage, work)
    }

    /// Does the same, with at most this much of the work at a time.
    pub(crate) fn at_most<F: Future>(
        &self,
        at_once: usize,
        stage: &'static str,
        work: Vec<F>,
    ) -> impl Stream<Item = F::Output> {
        let total = work.len();
        stream::iter(work).buffered(at_once.max(1)).enumerate().map(move |(position, outcome)| {
            self.show_progress(stage, position + 1, total);
            outcome
        })
    }
}
