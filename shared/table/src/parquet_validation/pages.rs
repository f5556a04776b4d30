//! Checks a column chunk's page headers, which decide what the reader allocates.

use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use flate2::read::MultiGzDecoder;
use lz4_flex::frame::FrameDecoder;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::defect::Checked;
use super::thrift;

/// The size of a page that is allowed whatever the footer says, which a careless writer may get wrong.
const HARMLESS_BYTES: u64 = 64 << 20;
const BEST_DEFLATE_RATIO: u64 = 1032;
const BEST_LZ4_RATIO: u64 = 255;
/// The encodings whose decoders index into a page without looking at its length.
const TRUSTING_ENCODINGS: [Encoding; 4] = [
    Encoding::DELTA_BINARY_PACKED,
    Encoding::DELTA_LENGTH_BYTE_ARRAY,
    Encoding::DELTA_BYTE_ARRAY,
    Encoding::BYTE_STREAM_SPLIT,
];
const BAD_HEADER: &str = "the header of one of its pages cannot be right";

/// One column of one row group.
#[derive(Debug)]
pub struct Chunk {
    /// The chunk's range of bytes in the file.
    pub bytes: Range<u64>,
    largest_page: u64,
    codec: Compression,
    /// The [`TRUSTING_ENCODINGS`] that the footer does not name for this chunk.
    ruled_out: Vec<u64>,
}

/// The fields of a Parquet page header that are checked.
#[derive(Default)]
struct PageHeader {
    uncompressed_size: u64,
    compressed_size: u64,
    dictionary_values: Option<u64>,
    encoding: u64,
    /// The length of the repetition and definition levels, which come first and are not compressed.
    level_bytes: u64,
}

impl Chunk {
    /// Returns the chunks of all row groups that have rows.
    pub fn all_in(footer: &ParquetMetaData) -> Checked<Vec<Self>> {
        Self::of_columns(
            footer,
            &Vec::from_iter(0..footer.file_metadata().schema_descr().root_schema().get_fields().len()),
        )
    }

    /// Does the same for the top-level columns at these positions, which are in order.
    pub fn of_columns(footer: &ParquetMetaData, columns: &[usize]) -> Checked<Vec<Self>> {
        let schema = footer.file_metadata().schema_descr();
        let mut chunks = Vec::new();
        for group in footer.row_groups() {
            let leaves = group.columns().iter().zip(0..schema.num_columns());
            for (column, _) in
                leaves.filter(|(_, leaf)| columns.binary_search(&schema.get_column_root_idx(*leaf)).is_ok())
            {
                let chunk = Self::of(column).filter(|chunk| group.num_rows() == 0 || !chunk.bytes.is_empty());
                chunks.extend(
                    Some(chunk.ok_or("one of its columns has no possible place")?).filter(|_| group.num_rows() > 0),
                );
            }
        }
        Ok(chunks)
    }

    pub fn of(column: &ColumnChunkMetaData) -> Option<Self> {
        let start = column.dictionary_page_offset().filter(|start| *start != 0).unwrap_or(column.data_page_offset());
        let start = u64::try_from(start).ok()?;
        let ruled_out =
            TRUSTING_ENCODINGS.into_iter().filter(|encoding| column.encodings().all(|own| own != *encoding));
        Some(Self {
            bytes: start..start + u64::try_from(column.compressed_size()).ok()?,
            largest_page: u64::try_from(column.uncompressed_size()).unwrap_or_default().max(HARMLESS_BYTES),
            codec: column.compression(),
            ruled_out: ruled_out.map(|encoding| encoding as u64).collect(),
        })
    }

    /// Checks every page header of the chunk. `source` holds the file's bytes from the offset `first` on.
    pub fn check_pages(&self, source: &mut (impl Read + Seek), first: u64) -> Checked {
        let mut at = self.bytes.start;
        while at < self.bytes.end {
            source.seek(SeekFrom::Start(at.saturating_sub(first))).map_err(|_| BAD_HEADER)?;
            let mut rest = source.take(self.bytes.end - at);
            let header = PageHeader::read(&mut rest)?;
            // Even a boolean takes a bit.
            let fits = |values| {
                values <= header.uncompressed_size.saturating_mul(8) && (values > 0 || header.uncompressed_size == 0)
            };
            if header.compressed_size > rest.limit()
                || header.uncompressed_size > self.largest_page
                || self.ruled_out.contains(&header.encoding)
                || !header.dictionary_values.is_none_or(fits)
            {
                return Err(BAD_HEADER);
            }
            at = self.bytes.end - rest.limit() + header.compressed_size;
            header.check_unpacked_length(self.codec, rest.take(header.compressed_size))?;
        }
        Ok(())
    }
}

impl PageHeader {
    fn read(source: &mut impl Read) -> Checked<Self> {
        let mut header = Self::default();
        thrift::walk(source, |path, number| {
            let Some(size) = number.map(|number| u64::try_from(number).map_err(|_| BAD_HEADER)) else { return Ok(()) };
            match path {
                [2] => header.uncompressed_size = size?,
                [3] => header.compressed_size = size?,
                [5, 2] | [8, 4] => header.encoding = size?,
                [7, 1] => header.dictionary_values = Some(size?),
                [8, 5 | 6] => header.level_bytes = header.level_bytes.saturating_add(size?),
                _ => {}
            }
            Ok(())
        })?;
        Ok(header)
    }

    /// Refuses a page that decompresses to more than its header states. The reader unpacks these codecs to their end,
    /// whatever the header says. Other faults are left for it to find.
    fn check_unpacked_length(&self, codec: Compression, mut page: impl Read) -> Checked {
        let may_harm = |best_ratio| self.compressed_size > HARMLESS_BYTES / best_ratio;
        drop(io::copy(&mut page.by_ref().take(self.level_bytes), &mut io::sink()));
        let values: Box<dyn Read> = match codec {
            Compression::GZIP(_) if may_harm(BEST_DEFLATE_RATIO) => Box::new(MultiGzDecoder::new(page)),
            Compression::LZ4 if may_harm(BEST_LZ4_RATIO) => Box::new(FrameDecoder::new(page)),
            Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(page, 4096)),
            _ => return Ok(()),
        };
        match io::copy(&mut values.take(self.uncompressed_size + 1), &mut io::sink()) {
            Ok(unpacked) if unpacked > self.uncompressed_size => Err(BAD_HEADER),
            _ => Ok(()),
        }
    }
}
