//! Puts any number of files in order within bounded memory. Sorted runs wait in one file on the local disk.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::thread::JoinHandle;

use headgate_model::{ApiError, Memory, Result};

use crate::file::DataFile;
use crate::order::{Order, SortKey};
use crate::packing::{pack, unpack};

const RUN_BYTES: usize = 24 << 20;
/// A merge holds one block of each run.
const BLOCKS_PER_RUN: usize = 256;
/// This many bytes are written uncompressed, which is about as much as the system keeps of a file in spare memory.
const PLAIN_BYTES: usize = 2400 << 20;

type KeyedFile = (SortKey, DataFile);

/// An external merge sort of data files.
pub struct Sorter {
    order: Order,
    run_bytes: usize,
    plain_bytes: u64,
    files: Vec<KeyedFile>,
    held_bytes: usize,
    /// The thread that writes the latest run.
    writing: Option<JoinHandle<Result<Spill>>>,
}

impl Sorter {
    pub fn new(order: Order) -> Self {
        let memory = Memory::of_process();
        let (run_bytes, plain_bytes) = (memory.buffer(RUN_BYTES), memory.working_set(PLAIN_BYTES) as u64);
        Self { order, run_bytes, plain_bytes, files: Vec::new(), held_bytes: 0, writing: None }
    }

    pub fn push(&mut self, file: DataFile) -> Result<()> {
        self.held_bytes += 2 * size_of::<KeyedFile>() + 2 * file.text_bytes() + file.stats_bytes;
        self.files.push((self.order.sort_key(&file), file));
        if self.held_bytes >= self.run_bytes {
            let spill = self.await_spill()?.map_or_else(|| Spill::new(self.plain_bytes), Ok)?;
            let files = std::mem::take(&mut self.files);
            let write = move || spill.with_run(files);
            self.writing = Some(std::thread::Builder::new().spawn(write).map_err(temp_folder_error)?);
            self.held_bytes = 0;
        }
        Ok(())
    }

    fn await_spill(&mut self) -> Result<Option<Spill>> {
        let join = |writing: JoinHandle<_>| writing.join().map_err(|_| ApiError::internal("a run was not written"))?;
        self.writing.take().map(join).transpose()
    }

    pub fn finish(mut self) -> Result<Sorted> {
        let mut spill = self.await_spill()?;
        self.files.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let mut runs = spill.as_mut().map(|spill| std::mem::take(&mut spill.runs)).unwrap_or_default();
        runs.push(Run { block: self.files.into_iter(), ..Run::default() });
        let mut sorted = Sorted { spill, runs, next: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run).map(drop))?;
        Ok(sorted)
    }
}

/// The temporary file, and the runs in it.
struct Spill {
    disk: File,
    length: u64,
    /// The blocks that begin at this offset or later are compressed.
    plain_bytes: u64,
    runs: Vec<Run>,
}

/// A sorted part of the files, of which one block is in memory.
#[derive(Default)]
struct Run {
    /// The run's next file, while its key is in the merge's queue.
    first: Option<DataFile>,
    block: std::vec::IntoIter<KeyedFile>,
    /// The places of the blocks that are left on the disk.
    rest: std::vec::IntoIter<Range<u64>>,
}

impl Spill {
    fn new(plain_bytes: u64) -> Result<Self> {
        Ok(Self { disk: tempfile::tempfile().map_err(temp_folder_error)?, length: 0, plain_bytes, runs: Vec::new() })
    }

    fn with_run(mut self, mut files: Vec<KeyedFile>) -> Result<Self> {
        files.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let (mut places, mut bytes) = (Vec::new(), Vec::new());
        for block in files.chunks(files.len().div_ceil(BLOCKS_PER_RUN).max(1)) {
            bytes.clear();
            bytes = match self.length < self.plain_bytes {
                true => postcard::to_extend(block, bytes).map_err(ApiError::internal)?,
                false => pack(&block)?.into(),
            };
            self.disk.write_all(&bytes).map_err(temp_folder_error)?;
            places.push(self.length..self.length + bytes.len() as u64);
            self.length += bytes.len() as u64;
        }
        self.runs.push(Run { rest: places.into_iter(), ..Run::default() });
        Ok(self)
    }

    fn read(&self, place: Range<u64>) -> Result<Vec<KeyedFile>> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.disk.read_exact_at(&mut bytes, place.start).map_err(temp_folder_error)?;
        match place.start < self.plain_bytes {
            true => postcard::from_bytes(&bytes).map_err(ApiError::internal),
            false => unpack(&bytes).map(|(files, _)| files),
        }
    }
}

/// The files in order. Taking one may read the disk.
pub struct Sorted {
    spill: Option<Spill>,
    runs: Vec<Run>,
    next: BinaryHeap<Reverse<(SortKey, usize)>>,
}

impl Sorted {
    /// Takes the next file of one run, and queues the file after it.
    fn advance(&mut self, index: usize) -> Result<Option<DataFile>> {
        let Some(run) = self.runs.get_mut(index) else { return Ok(None) };
        if run.block.len() == 0
            && let Some((spill, place)) = self.spill.as_ref().zip(run.rest.next())
        {
            run.block = spill.read(place)?.into_iter();
        }
        let (sort_key, file) = run.block.next().unzip();
        self.next.extend(sort_key.map(|sort_key| Reverse((sort_key, index))));
        Ok(std::mem::replace(&mut run.first, file))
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
    fn plain_and_compressed_runs_on_disk_merge_into_one_order() {
        let file = |time: i64| DataFile::new(format!("f{time}"), 1, time).with_stats(Some(format!("{{\"n\":{time}}}")));
        let mut sorter = Sorter { run_bytes: 100_000, plain_bytes: 200_000, ..Sorter::new(Order::default()) };
        (0..5000).for_each(|step| sorter.push(file(step * 1237 % 5000 - 100)).unwrap());
        let sorted = sorter.finish().unwrap();
        assert!(sorted.runs.len() > 10 && sorted.spill.as_ref().unwrap().length > 300_000);
        let sorted: Vec<_> = sorted.map(Result::unwrap).collect();
        assert_eq!(sorted, Vec::from_iter((-100..4900).map(file)));
    }
}
