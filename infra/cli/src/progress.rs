//! This module draws progress bars on standard error, if that is a terminal.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use headgate_admin::deployment::Deployment;
use headgate_admin::deployment::{StageProgress, TABLES_AT_ONCE};
use headgate_admin::escape::printable;
use headgate_api::TableAccess;
use headgate_catalog::Progress;
use indicatif::{ProgressBar, ProgressStyle};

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

/// The one bar, while there is work to show.
fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn show(message: String, done: u64, total: u64) {
    let style = || ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").unwrap_or(ProgressStyle::default_bar());
    let mut bar = bar();
    let bar = bar.get_or_insert_with(|| ProgressBar::new(total).with_style(style()));
    bar.set_message(message);
    bar.set_length(total);
    bar.set_position(done);
}

fn show_stage(StageProgress { stage, done, total }: StageProgress) {
    if done < total { show(stage.to_owned(), done as u64, total as u64) } else { clear_bar() }
}

/// Shows how many files of a table the worker has prepared.
pub fn show_files(access: &TableAccess, progress: Progress) {
    show(format!("Files of {}", label(access)), progress.done, progress.total);
}

pub fn clear_bar() {
    if let Some(bar) = bar().take() {
        bar.finish_and_clear();
    }
}

/// Takes the bar off the terminal while something is written there.
pub fn beside_bar<T>(write: impl FnOnce() -> T) -> T {
    match &*bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}
