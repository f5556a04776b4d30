//! This module saves a recipient's profile in a file that only the operator can read.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use tempfile::NamedTempFile;

use crate::output;

/// A `ProfileFile` is opened before the activation is redeemed, so that a bad path does not use the activation up.
pub struct ProfileFile {
    path: PathBuf,
    /// The temporary file, with mode 600, that is renamed to `path`.
    draft: NamedTempFile,
}

impl ProfileFile {
    pub fn prepare(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_file() {
            bail!("cannot write {}: it is not a regular file", path.display());
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let draft = NamedTempFile::new_in(folder).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), draft })
    }

    /// Saves the profile. If that fails it is printed instead, since it cannot be issued a second time.
    pub fn write(mut self, profile: &str) -> Result<()> {
        let written = writeln!(self.draft, "{profile}")
            .and_then(|()| self.draft.persist(&self.path).map_err(|failed| failed.error));
        if let Err(error) = written {
            output::print(profile)?;
            return Err(anyhow!("cannot write {}, so the profile is printed instead: {error}", self.path.display()));
        }
        Ok(())
    }
}
