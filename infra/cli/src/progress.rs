//! This module draws a progress bar while the worker prepares a table.

use anyhow::Result;
use headgate_admin::escape::printable;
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
