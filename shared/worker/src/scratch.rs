//! Folders on the local disk. Lambda keeps the disk of a worker that it has ended for the next one.

use headgate_model::Result;
use headgate_storage::temp_folder_error;
use tempfile::TempDir;

const PREFIX: &str = "headgate-scratch-";
/// The prefix of the folders to which DataFusion spills.
const SPILL_PREFIX: &str = ".tmp";

/// A new folder, which is deleted when it is dropped.
pub fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix(PREFIX).map_err(temp_folder_error)
}

/// Deletes the folders of earlier workers. Call it only on Lambda, where no other process has the same temporary folder.
pub fn clear_leftovers() {
    for entry in std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if [PREFIX, SPILL_PREFIX].iter().any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix)) {
            drop(std::fs::remove_dir_all(entry.path()));
        }
    }
}
