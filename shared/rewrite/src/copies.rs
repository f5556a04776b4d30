//! Writing the copies of one file under one or more policies, from a single reading of it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use datafusion::arrow::array::RecordBatch;
use headgate_model::{ApiError, Memory, Result};

use crate::input::{RewriteOutcome, StagedFile};
use crate::plan::FileRewriter;
use crate::read::open;
use crate::write::Writer;

const BATCHES_IN_FLIGHT: usize = 4;
/// A file of fewer bytes is read and written on one thread.
const SMALL_FILE: u64 = 1 << 20;
/// The most bytes of row groups that all copies of a file hold in memory together.
const BUFFERED_BYTES: usize = 768 << 20;

/// One copy that is to be made of a file.
pub struct WantedCopy {
    pub rewriter: Arc<FileRewriter>,
    /// Whether a file that has nothing to hide may stand for its copy.
    pub may_stay: bool,
    pub output: PathBuf,
}

/// A copy in the making.
struct Making<'a> {
    output: &'a Path,
    writer: Option<Writer>,
    /// The copy's outcome, once that is known.
    end: Option<Result<RewriteOutcome>>,
}

/// One batch of a file as each policy shows it, with the index of that policy's copy.
type Shown = Vec<(usize, Result<RecordBatch>)>;

impl FileRewriter {
    /// Writes the rows and values that the policy shows, unless the file has nothing to hide. It blocks, and the same
    /// input gives the same bytes.
    pub fn rewrite(self: &Arc<Self>, input: &StagedFile, output: &Path) -> Result<RewriteOutcome> {
        let wanted = WantedCopy { rewriter: Arc::clone(self), may_stay: true, output: output.to_owned() };
        write_copies(input, &[wanted], u64::MAX)?.pop().unwrap_or_else(|| Err(not_made()))
    }
}

/// Makes each copy, and returns its outcome. The first decides what is read, and its failure ends the work. Another
/// fails alone: if its policy does, if it reads other columns, or if all together would take more than `room` bytes.
pub fn write_copies(input: &StagedFile, wanted: &[WantedCopy], room: u64) -> Result<Vec<Result<RewriteOutcome>>> {
    let Some(first) = wanted.first() else { return Ok(Vec::new()) };
    let footer = open(input)?;
    let begin = |WantedCopy { rewriter, may_stay, .. }: &WantedCopy| match *may_stay {
        _ if !rewriter.inputs.reads_like(&first.rewriter.inputs) => Some(Err(not_made())),
        true => {
            rewriter.hides_nothing(input, &footer).map(|stays| stays.then_some(RewriteOutcome::Original)).transpose()
        }
        false => None,
    };
    let mut copies =
        Vec::from_iter(wanted.iter().map(|own| Making { output: &own.output, writer: None, end: begin(own) }));
    let open = Vec::from_iter(
        copies
            .iter()
            .zip(wanted)
            .enumerate()
            .filter(|(_, (copy, _))| copy.end.is_none())
            .map(|(index, (_, own))| (index, own)),
    );
    let read = || {
        let show = |rows: RecordBatch| {
            Shown::from_iter(open.iter().map(|(index, own)| (*index, own.rewriter.shown(input, &rows))))
        };
        Result::Ok(first.rewriter.inputs.read(input, &footer)?.map(move |rows| rows.map(show)))
    };
    if !open.is_empty() && input.file.size < SMALL_FILE {
        write_all(read()?, &mut copies, room)?;
    } else if !open.is_empty() {
        let (sender, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        std::thread::scope(|threads| {
            // Reading and writing take about as long as each other.
            let reader =
                threads.spawn(move || read().map(|mut all| drop(all.try_for_each(|shown| sender.send(shown)))));
            let written = write_all(batches.into_iter(), &mut copies, room);
            reader.join().map_err(|_| ApiError::internal("the reader of a data file panicked"))?.and(written)
        })?;
    }
    Ok(copies.into_iter().map(Making::finish).collect())
}

fn write_all(batches: impl Iterator<Item = Result<Shown>>, copies: &mut [Making<'_>], room: u64) -> Result<()> {
    for shown in batches {
        for (index, rows) in shown? {
            let Some(copy) = copies.get_mut(index).filter(|copy| copy.end.is_none()) else { continue };
            match rows.and_then(|rows| copy.write(&rows)) {
                Err(error) if index == 0 => return Err(error),
                Err(error) => copy.give_up(error),
                Ok(()) => {}
            }
        }
        if copies.len() > 1 {
            keep_within_bounds(copies, room)?;
        }
    }
    Ok(())
}

/// Ends the largest row group where memory is short, and gives up the largest further copy where the disk is.
fn keep_within_bounds(copies: &mut [Making<'_>], room: u64) -> Result<()> {
    let writers = Vec::from_iter(copies.iter_mut().filter_map(|copy| copy.writer.as_mut()));
    let bytes: u64 = writers.iter().map(|writer| writer.bytes()).sum();
    if writers.iter().map(|writer| writer.buffered_bytes()).sum::<usize>()
        > Memory::of_process().working_set(BUFFERED_BYTES)
    {
        writers.into_iter().max_by_key(|writer| writer.buffered_bytes()).map_or(Ok(()), Writer::end_row_group)?;
    }
    if bytes > room
        && let Some(largest) = copies.iter_mut().skip(1).max_by_key(|copy| copy.writer.as_ref().map(Writer::bytes))
    {
        largest.give_up(not_made());
    }
    Ok(())
}

impl Making<'_> {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        match &mut self.writer {
            _ if rows.num_rows() == 0 => Ok(()),
            Some(writer) => writer.write(rows),
            None => self.writer.insert(Writer::create(self.output, rows.schema())?).write(rows),
        }
    }

    fn give_up(&mut self, error: ApiError) {
        if self.writer.take().is_some() {
            // The folder is deleted with whatever is left in it.
            drop(std::fs::remove_file(self.output));
        }
        self.end = Some(Err(error));
    }

    fn finish(self) -> Result<RewriteOutcome> {
        match (self.end, self.writer) {
            (Some(end), _) => end,
            (None, None) => Ok(RewriteOutcome::NoRows),
            (None, Some(writer)) => Ok(RewriteOutcome::Written { rows: writer.finish()? }),
        }
    }
}

fn not_made() -> ApiError {
    ApiError::internal("a copy was not made together with the others")
}
