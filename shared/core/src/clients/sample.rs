//! The few files whose footers stand for a snapshot's, where no leak or copy depends on them. Files differ by their
//! writer and by the schema of their time, so the sample has the oldest and the newest of each writer's files, and
//! others from all over the list.

use std::collections::{BTreeMap, BTreeSet};

use headgate_table::DataFile;
use roaring::RoaringBitmap;

const SAMPLE_FILES: usize = 32;
/// The number of runs of neighbouring files that the sample is drawn from. It takes runs since the cache holds
/// neighbours together.
const STRETCHES: u64 = 8;
const STRETCH_FILES: u64 = 1024;

/// Whether the sample of this many files is all of them.
pub fn is_every_file(files: u64) -> bool {
    files <= SAMPLE_FILES as u64
}

/// The positions of the files that the sample is drawn from. They include both ends of the list.
pub fn candidates(files: u64) -> RoaringBitmap {
    let position = |number: u64| u32::try_from(number.min(files)).unwrap_or(u32::MAX);
    let mut positions = RoaringBitmap::new();
    for stretch in 0..STRETCHES {
        let start = files.saturating_sub(STRETCH_FILES) * stretch / (STRETCHES - 1);
        positions.insert_range(position(start)..position(start + STRETCH_FILES));
    }
    positions
}

/// The sample of these candidates, which is all of them if they are few. The same list gives the same sample.
pub fn choose<'a>(candidates: impl Iterator<Item = &'a DataFile>) -> Vec<&'a DataFile> {
    let mut files = Vec::from_iter(candidates);
    files.sort_by_key(|file| file.time);
    if is_every_file(files.len() as u64) {
        return files;
    }
    files.retain(|file| !file.is_empty());
    let mut first_and_last = BTreeMap::new();
    for (index, file) in files.iter().enumerate() {
        first_and_last.entry(writer_of(file)).or_insert([index; 2])[1] = index;
    }
    let last = files.len().saturating_sub(1);
    let spread = (0..SAMPLE_FILES).map(|step| step * last / (SAMPLE_FILES - 1));
    let mut chosen = BTreeSet::new();
    for index in [0, last].into_iter().chain(first_and_last.into_values().flatten()).take(SAMPLE_FILES).chain(spread) {
        chosen.insert(index);
    }
    chosen.into_iter().filter_map(|index| files.get(index).copied()).collect()
}

/// A key for the program that wrote a file, since each names its files in its own way. The key is the file's name
/// without its numbers and ids, and whether there are statistics, which a converted file often lacks.
fn writer_of(file: &DataFile) -> (String, bool) {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    (name.chars().filter(|character| !character.is_ascii_hexdigit()).collect(), file.stats_bytes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample_of(files: &[DataFile]) -> Vec<i64> {
        let positions = candidates(files.len() as u64);
        choose(positions.iter().map(|position| &files[position as usize])).iter().map(|file| file.time).collect()
    }

    fn files(count: i64) -> Vec<DataFile> {
        (0..count).map(|time| DataFile::new(format!("day={time}/part-{time:x}.parquet"), 1, time)).collect()
    }

    #[test]
    fn a_short_list_is_sampled_whole_and_a_longer_one_from_end_to_end() {
        for count in [0, 1, 31, 32] {
            assert_eq!(sample_of(&files(count)), Vec::from_iter(0..count));
        }
        for count in [33, 8192, 8193, 100_000] {
            let sample = sample_of(&files(count));
            assert_eq!((sample.len(), sample[0], sample[31]), (32, 0, count - 1));
        }
    }

    #[test]
    fn every_file_is_a_candidate_up_to_the_length_of_the_stretches() {
        assert_eq!([0, 1, 1024, 1025, 8192, 8193].map(|files| candidates(files).len()), [0, 1, 1024, 1025, 8192, 8192]);
    }

    #[test]
    fn one_file_of_another_writer_is_found_among_thousands() {
        let mut files = files(8000);
        files[4321].path = "day=1/export.parquet".into();
        assert!(sample_of(&files).contains(&4321));
    }
}
