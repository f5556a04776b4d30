//! The checks of a footer: its length, its schema tree and its counts.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use headgate_model::Memory;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};

use super::defect::Defect;
use super::pages::Chunk;
use super::thrift;

const LARGEST_FOOTER: usize = 256 << 20;
const DEEPEST_COLUMN: usize = 128;
/// The path of Thrift field ids from the footer's root to an element of the schema.
const SCHEMA_ELEMENT: &[i64] = &[2];
const ROW_GROUPS: i64 = 4;
const CHILDREN: &[i64] = &[2, 5];

/// Returns the footer's length, including the length and magic number that end the file. `tail` is the end of the file.
pub fn footer_length(tail: &[u8], file_size: u64) -> Result<usize, Defect> {
    let end = tail.last_chunk().and_then(|end| FooterTail::try_new(end).ok()).ok_or("it does not end as Parquet")?;
    let length = end.metadata_length() + FOOTER_SIZE;
    if length as u64 > file_size {
        return Err("its footer has no possible length".into());
    }
    let largest = Memory::of_process().working_set(LARGEST_FOOTER);
    if length > largest {
        return Err(Defect::PastLimit(format!("a Parquet file's footer has more than {largest} bytes")));
    }
    Ok(length)
}

/// Checks and decodes a footer. `tail` is the end of the file, and holds at least the footer.
pub fn decode_footer(tail: &[u8], file_size: u64) -> Result<ParquetMetaData, Defect> {
    let start = tail.len().checked_sub(footer_length(tail, file_size)?);
    let encoded = start.and_then(|start| tail.get(start..tail.len() - FOOTER_SIZE)).ok_or("its footer is cut short")?;
    check_tree(encoded)?;
    let footer = ParquetMetaDataReader::decode_metadata(encoded).ok().or_else(|| decode_without_groups(encoded));
    let footer = footer.ok_or("its footer cannot be decoded")?;

    // Some readers go by the file's count and some by those of its groups.
    let mut rows = footer.row_groups().iter().map(|group| group.num_rows());
    let in_groups = rows.try_fold(0_i64, |sum, rows| sum.checked_add(rows).filter(|_| rows >= 0));
    if in_groups != Some(footer.file_metadata().num_rows()) {
        return Err("its counts of rows differ".into());
    }
    if Chunk::all_in(&footer)?.iter().any(|chunk| chunk.bytes.end > file_size) {
        return Err("one of its columns lies outside it".into());
    }
    Ok(footer)
}

/// Decodes a footer that has no row groups. fastparquet does not say what an empty list is a list of, which the reader
/// insists on.
fn decode_without_groups(encoded: &[u8]) -> Option<ParquetMetaData> {
    const OF_STRUCTS: u8 = 12;
    let mut repaired = encoded.to_vec();
    *repaired.get_mut(thrift::untyped_list(encoded, ROW_GROUPS)?)? = OF_STRUCTS;
    ParquetMetaDataReader::decode_metadata(&repaired).ok()
}

/// Checks the footer and the page headers of a file on disk, and returns the footer. `columns` picks the top-level
/// columns whose pages are checked, or gives `None` for all.
pub fn check_file(
    file: &File,
    columns: impl FnOnce(&ParquetMetaData) -> Option<Vec<usize>>,
) -> Result<ParquetMetaData, Defect> {
    let size = file.metadata().map_err(Defect::Disk)?.len();
    let read = |Range { start, end }: Range<u64>| {
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start).map(|()| bytes).map_err(Defect::Disk)
    };
    let length = footer_length(&read(size.saturating_sub(FOOTER_SIZE as u64)..size)?, size)?;
    let footer = decode_footer(&read(size - length as u64..size)?, size)?;
    let mut source = BufReader::with_capacity(1024, file);
    let chunks = columns(&footer).map_or_else(|| Chunk::all_in(&footer), |own| Chunk::of_columns(&footer, &own))?;
    chunks.iter().try_for_each(|chunk| chunk.check_pages(&mut source, 0))?;
    Ok(footer)
}

/// Checks the structure and the depth of the schema. The schema is a tree in the form of a list, where each element
/// says how many children follow it.
fn check_tree(mut encoded: &[u8]) -> Result<(), Defect> {
    const NO_TREE: &str = "its schema is no tree";
    let mut depth = 0;
    let mut children = 0;
    let mut awaited = Vec::<i64>::new();
    thrift::walk(&mut encoded, |path, number| {
        match (path, number) {
            (CHILDREN, Some(count)) => children = count,
            (SCHEMA_ELEMENT, None) => {
                if children < 0 {
                    return Err(NO_TREE);
                }
                depth = depth.max(awaited.len() + 1);
                awaited.last_mut().into_iter().for_each(|siblings| *siblings -= 1);
                awaited.push(std::mem::take(&mut children));
                while awaited.pop_if(|left| *left == 0).is_some() {}
            }
            _ => {}
        }
        Ok(())
    })?;
    if !awaited.is_empty() {
        return Err(NO_TREE.into());
    }
    if depth > DEEPEST_COLUMN {
        return Err(Defect::PastLimit(format!("a Parquet file's schema has more than {DEEPEST_COLUMN} levels")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::parser::parse_message_type;

    use super::*;

    #[test]
    fn a_schema_past_the_limit_on_levels_is_not_called_damaged() {
        let decode = |levels: usize| {
            let groups = levels - 2;
            let text = format!(
                "message m {{ {} optional int32 n; {} }}",
                "optional group g {".repeat(groups),
                "}".repeat(groups)
            );
            let schema = Arc::new(parse_message_type(&text).unwrap());
            let file = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap().into_inner().unwrap();
            decode_footer(&file, file.len() as u64)
        };
        assert!(decode(DEEPEST_COLUMN).is_ok());
        assert!(matches!(decode(DEEPEST_COLUMN + 1), Err(Defect::PastLimit(limit)) if limit.contains("128 levels")));
    }

    #[test]
    fn a_footer_past_the_limit_on_bytes_is_not_called_damaged() {
        let stating = |length: usize| [((length - FOOTER_SIZE) as u32).to_le_bytes(), *b"PAR1"].concat();
        assert_eq!(footer_length(&stating(LARGEST_FOOTER), 1 << 30).unwrap(), LARGEST_FOOTER);
        assert!(matches!(footer_length(&stating(LARGEST_FOOTER + 1), 1 << 30), Err(Defect::PastLimit(_))));
        assert!(matches!(footer_length(&stating(LARGEST_FOOTER + 1), 1 << 20), Err(Defect::Damaged(_))));
    }
}
