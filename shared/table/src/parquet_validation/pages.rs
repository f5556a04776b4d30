//! The pages of a column, whose headers decide what the reader allocates.

use std::io;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use flate2::read::MultiGzDecoder;
use lz4_flex::frame::FrameDecoder;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::defect::Checked;
use super::thrift;

/// So much is allowed whatever the footer says, which a careless writer may get wrong.
const HARMLESS_BYTES: u64 = 64 << 20;
const BEST_DEFLATE_RATIO: u64 = 1032;
const BEST_LZ4_RATIO: u64 = 255;
/// Their decoders index into a page without looking at its length.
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
    /// In the file.
    pub bytes: Range<u64>,
    largest_page: u64,
    codec: Compression,
    /// Those of the trusting encodings that the footer does not name.
    ruled_out: Vec<u64>,
}

#[derive(Default)]
struct Header {
    plain: u64,
    packed: u64,
    dictionary_values: Option<u64>,
    encoding: u64,
    /// They come first, and are not compressed.
    levels: u64,
}

impl Chunk {
    /// Those of the groups that have rows.
    pub fn all_in(footer: &ParquetMetaData) -> Checked<Vec<Self>> {
        let mut chunks = Vec::new();
        for group in footer.row_groups() {
            for column in group.columns() {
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

    /// `source` holds the file's bytes from `first` on.
    pub fn check_pages(&self, source: &mut (impl Read + Seek), first: u64) -> Checked {
        let mut at = self.bytes.start;
        while at < self.bytes.end {
            source.seek(SeekFrom::Start(at.saturating_sub(first))).map_err(|_| BAD_HEADER)?;
            let mut rest = source.take(self.bytes.end - at);
            let header = Header::read(&mut rest)?;
            // Even a boolean takes a bit.
            let fits = |values| values <= header.plain.saturating_mul(8) && (values > 0 || header.plain == 0);
            if header.packed > rest.limit()
                || header.plain > self.largest_page
                || self.ruled_out.contains(&header.encoding)
                || !header.dictionary_values.is_none_or(fits)
            {
                return Err(BAD_HEADER);
            }
            at = self.bytes.end - rest.limit() + header.packed;
            header.check_unpacked_length(self.codec, rest.take(header.packed))?;
        }
        Ok(())
    }
}

impl Header {
    fn read(source: &mut impl Read) -> Checked<Self> {
        let mut header = Self::default();
        thrift::walk(source, |path, number| {
            let Some(size) = number.map(|number| u64::try_from(number).map_err(|_| BAD_HEADER)) else { return Ok(()) };
            match path {
                [2] => header.plain = size?,
                [3] => header.packed = size?,
                [5, 2] | [8, 4] => header.encoding = size?,
                [7, 1] => header.dictionary_values = Some(size?),
                [8, 5 | 6] => header.levels = header.levels.saturating_add(size?),
                _ => {}
            }
            Ok(())
        })?;
        Ok(header)
    }

    /// The reader unpacks these codecs to their end, whatever the header says. Other faults are left for it to find.
    fn check_unpacked_length(&self, codec: Compression, mut page: impl Read) -> Checked {
        let may_harm = |best_ratio| self.packed > HARMLESS_BYTES / best_ratio;
        drop(io::copy(&mut page.by_ref().take(self.levels), &mut io::sink()));
        let values: Box<dyn Read> = match codec {
            Compression::GZIP(_) if may_harm(BEST_DEFLATE_RATIO) => Box::new(MultiGzDecoder::new(page)),
            Compression::LZ4 if may_harm(BEST_LZ4_RATIO) => Box::new(FrameDecoder::new(page)),
            Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(page, 4096)),
            _ => return Ok(()),
        };
        match io::copy(&mut values.take(self.plain + 1), &mut io::sink()) {
            Ok(unpacked) if unpacked > self.plain => Err(BAD_HEADER),
            _ => Ok(()),
        }
    }
}
