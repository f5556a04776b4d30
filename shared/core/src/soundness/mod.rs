//! What the Parquet reader takes on trust. A damaged count or length would make it allocate without bound,
//! overflow its stack, or end early without an error.

mod pages;
mod thrift;

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use deltalake::parquet::file::FOOTER_SIZE;
use deltalake::parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

pub use self::pages::Chunk;

const LARGEST_FOOTER: u64 = 256 << 20;
const DEEPEST_COLUMN: usize = 128;
/// The ids of fields, from the footer's root.
const SCHEMA_ELEMENT: &[i64] = &[2];
const ROW_GROUPS: i64 = 4;
const CHILDREN: &[i64] = &[2, 5];

/// The error says what is wrong with the file.
pub type Checked<T = ()> = Result<T, &'static str>;

/// With the bytes that end the file, of which `tail` are the last.
pub fn footer_length(tail: &[u8], file_size: u64) -> Checked<usize> {
    let end = tail.last_chunk().and_then(|end| FooterTail::try_new(end).ok()).ok_or("it does not end as Parquet")?;
    let length = end.metadata_length() + FOOTER_SIZE;
    (length as u64 <= file_size.min(LARGEST_FOOTER)).then_some(length).ok_or("its footer has no possible length")
}

/// `tail` holds at least the footer.
pub fn decode_footer(tail: &[u8], file_size: u64) -> Checked<ParquetMetaData> {
    let start = tail.len().checked_sub(footer_length(tail, file_size)?);
    let encoded = start.and_then(|start| tail.get(start..tail.len() - FOOTER_SIZE)).ok_or("its footer is cut short")?;
    check_tree(encoded)?;
    let footer = ParquetMetaDataReader::decode_metadata(encoded).ok().or_else(|| decode_without_groups(encoded));
    let footer = footer.ok_or("its footer cannot be decoded")?;

    // Some readers go by the file's count and some by those of its groups.
    let mut rows = footer.row_groups().iter().map(|group| group.num_rows());
    let in_groups = rows.try_fold(0_i64, |sum, rows| sum.checked_add(rows).filter(|_| rows >= 0));
    if in_groups != Some(footer.file_metadata().num_rows()) {
        return Err("its counts of rows differ");
    }
    if Chunk::all_in(&footer)?.iter().any(|chunk| chunk.bytes.end > file_size) {
        return Err("one of its columns lies outside it");
    }
    Ok(footer)
}

/// fastparquet does not say what an empty list is a list of, which the reader insists on.
fn decode_without_groups(encoded: &[u8]) -> Option<ParquetMetaData> {
    const OF_STRUCTS: u8 = 12;
    let mut mended = encoded.to_vec();
    *mended.get_mut(thrift::untyped_list(encoded, ROW_GROUPS)?)? = OF_STRUCTS;
    ParquetMetaDataReader::decode_metadata(&mended).ok()
}

/// The footer of a file on disk, once that and the header of every page have passed.
pub fn check_file(file: &File) -> Checked<ParquetMetaData> {
    const UNREAD: &str = "it could not be read from the disk";
    let size = file.metadata().map_err(|_| UNREAD)?.len();
    let read = |Range { start, end }: Range<u64>| {
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start).map(|()| bytes).map_err(|_| UNREAD)
    };
    let length = footer_length(&read(size.saturating_sub(FOOTER_SIZE as u64)..size)?, size)?;
    let footer = decode_footer(&read(size - length as u64..size)?, size)?;
    let mut source = BufReader::with_capacity(1024, file);
    Chunk::all_in(&footer)?.iter().try_for_each(|chunk| chunk.check_pages(&mut source, 0))?;
    Ok(footer)
}

/// The schema is a tree in the form of a list, where each element says how many children follow it.
fn check_tree(mut encoded: &[u8]) -> Checked {
    const NO_TREE: &str = "its schema is no tree, or is nested too deep";
    let (mut children, mut awaited) = (0, Vec::<i64>::new());
    thrift::walk(&mut encoded, |path, number| {
        match (path, number) {
            (CHILDREN, Some(count)) => children = count,
            (SCHEMA_ELEMENT, None) => {
                if children < 0 || awaited.len() >= DEEPEST_COLUMN {
                    return Err(NO_TREE);
                }
                awaited.last_mut().into_iter().for_each(|siblings| *siblings -= 1);
                awaited.push(std::mem::take(&mut children));
                while awaited.pop_if(|left| *left == 0).is_some() {}
            }
            _ => {}
        }
        Ok(())
    })?;
    awaited.is_empty().then_some(()).ok_or(NO_TREE)
}
