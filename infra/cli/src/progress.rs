//! This module draws progress bars on standard error, if that is a terminal.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use headgate_admin::deployment::Deployment;
use headgate_admin::escape::printable;
use headgate_admin::parallel::{StageProgress, TABLES_AT_ONCE};
use headgate_api::TableAccess;
use headgate_catalog::Progress;
use indicatif::{ProgressBar, ProgressStyle};

/// A `FileProgress` is a bar that counts prepared files. It is cleared when it is dropped.
pub struct FileProgress(ProgressBar);

impl FileProgress {
    pub fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} files")?;
        Ok(Self(ProgressBar::new(0).with_style(style)))
    }

    pub fn show(&self, access: &TableAccess, progress: Progress) {
        self.0.set_message(label(access));
        self.0.set_length(progress.total);
        self.0.set_position(progress.done);
    }
}

impl Drop for FileProgress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Names a shared table and its recipient.
pub fn label(access: &TableAccess) -> String {
    printable(&format!("{}.{} for {}", access.shared().share, access.shared().name, access.recipient().name))
}

/// The option of the commands that work on many tables.
#[derive(clap::Args)]
pub struct Parallel {
    /// Work on this many tables at a time
    #[arg(long, value_name = "TABLES", default_value_t = NonZeroUsize::MIN.saturating_add(TABLES_AT_ONCE - 1))]
    parallel: NonZeroUsize,
}

impl Parallel {
    /// Makes a deployment's operations work as the option says, and show how far they are.
    pub fn applied_to(&self, mut deployment: Deployment) -> Deployment {
        deployment.tables_at_once = self.parallel.get();
        deployment.on_progress = Box::new(show_stage);
        deployment
    }
}

/// The bar of the stage that is running.
fn stage_bar() -> MutexGuard<'static, Option<ProgressBar>> {
    static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn show_stage(StageProgress { stage, done, total }: StageProgress) {
    if done >= total {
        return clear_stage();
    }
    let style = || ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").unwrap_or(ProgressStyle::default_bar());
    stage_bar()
        .get_or_insert_with(|| ProgressBar::new(total as u64).with_style(style()).with_message(stage))
        .set_position(done as u64);
}

pub fn clear_stage() {
    if let Some(bar) = stage_bar().take() {
        bar.finish_and_clear();
    }
}

/// Takes the stage's bar off the terminal while something is written there.
pub fn beside_bar<T>(write: impl FnOnce() -> T) -> T {
    match &*stage_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}
