//! Puts any number of files in order within bounded memory. Sorted runs wait on the local disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::thread::JoinHandle;

use headgate_model::{ApiError, Memory, Result};

use crate::file::DataFile;
use crate::order::{Order, SortKey};
use crate::packing::{pack, unpack};

const RUN_BYTES: usize = 24 << 20;
/// A merge holds one block of each run.
const BLOCKS_PER_RUN: usize = 128;

type KeyedFile = (SortKey, DataFile);

/// An external merge sort of data files.
pub struct Sorter {
    order: Order,
    run_bytes: usize,
    files: Vec<KeyedFile>,
    held_bytes: usize,
    runs: Vec<Run>,
    writing: Option<JoinHandle<Result<Run>>>,
}

impl Sorter {
    pub fn new(order: Order) -> Self {
        let run_bytes = Memory::of_process().buffer(RUN_BYTES);
        Self { order, run_bytes, files: Vec::new(), held_bytes: 0, runs: Vec::new(), writing: None }
    }

    pub fn push(&mut self, file: DataFile) -> Result<()> {
        self.held_bytes += 2 * size_of::<KeyedFile>() + 2 * file.text_bytes() + file.stats_bytes;
        self.files.push((self.order.sort_key(&file), file));
        if self.held_bytes >= self.run_bytes {
            self.await_run()?;
            let files = std::mem::take(&mut self.files);
            self.writing = Some(std::thread::Builder::new().spawn(|| Run::on_disk(files)).map_err(temp_folder_error)?);
            self.held_bytes = 0;
        }
        Ok(())
    }

    fn await_run(&mut self) -> Result<()> {
        if let Some(writing) = self.writing.take() {
            self.runs.push(writing.join().map_err(|_| ApiError::internal("a run was not written"))??);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted> {
        self.await_run()?;
        self.files.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        self.runs.push(Run { block: self.files.into_iter(), rest: None });
        let mut sorted =
            Sorted { runs: self.runs.into_iter().map(|run| (run, None)).collect(), next: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run).map(drop))?;
        Ok(sorted)
    }
}

/// A sorted part of the files, of which one block is in memory.
struct Run {
    block: std::vec::IntoIter<KeyedFile>,
    /// The run's temporary file, and the lengths of the blocks left in it.
    rest: Option<(File, std::vec::IntoIter<usize>)>,
}

impl Run {
    fn on_disk(mut files: Vec<KeyedFile>) -> Result<Self> {
        files.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let mut disk = tempfile::tempfile().map_err(temp_folder_error)?;
        let mut lengths = Vec::new();
        for block in files.chunks(files.len().div_ceil(BLOCKS_PER_RUN).max(1)) {
            let packed = pack(&block)?;
            disk.write_all(&packed).map_err(temp_folder_error)?;
            lengths.push(packed.len());
        }
        disk.rewind().map_err(temp_folder_error)?;
        Ok(Self { block: Vec::new().into_iter(), rest: Some((disk, lengths.into_iter())) })
    }

    fn next(&mut self) -> Result<Option<KeyedFile>> {
        if self.block.len() == 0
            && let Some((disk, lengths)) = &mut self.rest
            && let Some(length) = lengths.next()
        {
            let mut packed = vec![0; length];
            disk.read_exact(&mut packed).map_err(temp_folder_error)?;
            self.block = unpack::<Vec<KeyedFile>>(&packed)?.0.into_iter();
        }
        Ok(self.block.next())
    }
}

/// The files in order. Taking one may read the disk.
pub struct Sorted {
    /// The runs, each with its next file.
    runs: Vec<(Run, Option<DataFile>)>,
    next: BinaryHeap<Reverse<(SortKey, usize)>>,
}

impl Sorted {
    /// Takes the next file of one run, and queues the file after it.
    fn advance(&mut self, index: usize) -> Result<Option<DataFile>> {
        let Some((run, first)) = self.runs.get_mut(index) else { return Ok(None) };
        let (sort_key, file) = run.next()?.unzip();
        self.next.extend(sort_key.map(|sort_key| Reverse((sort_key, index))));
        Ok(std::mem::replace(first, file))
    }
}

impl Iterator for Sorted {
    type Item = Result<DataFile>;

    fn next(&mut self) -> Option<Self::Item> {
        let Reverse((_, run)) = self.next.pop()?;
        self.advance(run).transpose()
    }
}

fn temp_folder_error(error: std::io::Error) -> ApiError {
    ApiError::internal(format!("the file list could not be sorted in the temporary folder: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_on_disk_merge_into_one_order() {
        let file = |time: i64| DataFile::new(format!("f{time}"), 1, time).with_stats(Some(format!("{{\"n\":{time}}}")));
        let mut sorter = Sorter { run_bytes: 100_000, ..Sorter::new(Order::default()) };
        (0..5000).for_each(|step| sorter.push(file(step * 1237 % 5000 - 100)).unwrap());
        assert!(sorter.runs.len() > 10);
        let sorted: Vec<_> = sorter.finish().unwrap().map(Result::unwrap).collect();
        assert_eq!(sorted, Vec::from_iter((-100..4900).map(file)));
    }
}
