//! Sums that let a request be refused, sized and audited without reading its file list.

use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::file::DataFile;
use crate::roots::Roots;

/// The counts and sizes of a list of files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub files: u64,
    pub bytes: u64,
    counted_rows: u64,
    files_uncounted: u64,
    pub files_with_vectors: u64,
    pub bytes_with_vectors: u64,
    pub files_with_inline_vectors: u64,
    pub files_outside: u64,
    /// The files of a prepared listing that were not in storage when they were to be judged.
    pub files_missing: u64,
    pub text_bytes: u64,
    pub stats_bytes: u64,
    /// A hash of everything that orders the files. If two lists agree in it, each file has the same position in both.
    pub fingerprint: u64,
}

impl Totals {
    pub fn of<'a>(files: impl IntoIterator<Item = &'a DataFile>, roots: &Roots) -> Self {
        let mut totals = Self::default();
        files.into_iter().for_each(|file| totals.add(file, roots));
        totals
    }

    pub fn add(&mut self, file: &DataFile, roots: &Roots) {
        self.apply(file, roots, u64::wrapping_add);
    }

    pub fn subtract(&mut self, file: &DataFile, roots: &Roots) {
        self.apply(file, roots, u64::wrapping_sub);
    }

    /// Adds a file to the counts of files and bytes alone.
    pub fn add_size(&mut self, file: &DataFile) {
        self.apply_size(file, u64::wrapping_add);
    }

    fn apply_size(&mut self, file: &DataFile, step: fn(u64, u64) -> u64) {
        self.files = step(self.files, 1);
        self.bytes = step(self.bytes, file.size);
        self.files_with_vectors = step(self.files_with_vectors, file.vector.is_some().into());
        self.bytes_with_vectors = step(self.bytes_with_vectors, if file.vector.is_some() { file.size } else { 0 });
        let is_inline = file.vector.as_ref().is_some_and(|vector| vector.is_inline());
        self.files_with_inline_vectors = step(self.files_with_inline_vectors, is_inline.into());
    }

    fn apply(&mut self, file: &DataFile, roots: &Roots, step: fn(u64, u64) -> u64) {
        self.apply_size(file, step);
        self.counted_rows = step(self.counted_rows, file.live_rows().unwrap_or(0));
        self.files_uncounted = step(self.files_uncounted, file.live_rows().is_none().into());
        self.files_outside = step(self.files_outside, (!roots.hold(file)).into());
        self.files_missing = step(self.files_missing, file.is_missing.into());
        self.text_bytes = step(self.text_bytes, file.text_bytes() as u64);
        self.stats_bytes = step(self.stats_bytes, file.stats_bytes as u64);
        self.fingerprint = step(self.fingerprint, fingerprint(file));
    }

    /// The totals of these files without `part`, which must be some of them.
    pub fn without(self, part: &Self) -> Self {
        Self {
            files: self.files.wrapping_sub(part.files),
            bytes: self.bytes.wrapping_sub(part.bytes),
            counted_rows: self.counted_rows.wrapping_sub(part.counted_rows),
            files_uncounted: self.files_uncounted.wrapping_sub(part.files_uncounted),
            files_with_vectors: self.files_with_vectors.wrapping_sub(part.files_with_vectors),
            bytes_with_vectors: self.bytes_with_vectors.wrapping_sub(part.bytes_with_vectors),
            files_with_inline_vectors: self.files_with_inline_vectors.wrapping_sub(part.files_with_inline_vectors),
            files_outside: self.files_outside.wrapping_sub(part.files_outside),
            files_missing: self.files_missing.wrapping_sub(part.files_missing),
            text_bytes: self.text_bytes.wrapping_sub(part.text_bytes),
            stats_bytes: self.stats_bytes.wrapping_sub(part.stats_bytes),
            fingerprint: self.fingerprint.wrapping_sub(part.fingerprint),
        }
    }

    pub fn rows(&self) -> Option<u64> {
        (self.files_uncounted == 0).then_some(self.counted_rows)
    }
}

fn fingerprint(file: &DataFile) -> u64 {
    let mut hash = XxHash64::with_seed(file.time.cast_unsigned());
    hash.write(file.key().bytes());
    file.partition_values().for_each(|(_, value)| hash.write(value.as_bytes()));
    hash.finish()
}
