//! A body as pieces that are signed, encoded and compressed apart from each other.
//!
//! To Python, a body that stops at the end of a line is a smaller table. So every piece but the last
//! stops inside a line, in case the function dies, and the next one begins with that line's end.
//!
//! The body is made of pieces of 1 to 3 MiB of text. Each is signed, encoded and compressed on a thread of its own,
//! with one more in the making than there are cores, so a slow client holds the work back. Compressed pieces end on a
//! byte and refer to nothing before them; together they are one gzip member, or a series of zstd frames. Before each piece, a guard checks the
//! bytes sent and the time left.

use flate2::Crc;
use headgate_model::{ApiError, Result};
use headgate_table::{DataFile, StatsDetail};

use super::encoding::Encoding;
use super::file_lines::FileEncoder;
use super::gzip;
use super::metadata_lines::MetadataEncoder;
use crate::actions::MetadataAction;
use crate::choose::ServedBatch;

/// The size of a piece before compression. Each compressed piece has its own copy of the session token, which is small
/// beside this size.
const PIECE_BYTES: usize = 1 << 20;
/// A piece in zstd is larger, since that copy is a greater part of it, and it takes less time.
const ZSTD_PIECE_BYTES: usize = 3 << 20;
const LINE_END: &[u8] = b"}\n";
/// The most bytes that a line's keys, ids and numbers take.
pub const LINE_FRAME_BYTES: usize = 500;

/// The encoders of one response.
pub struct Encoders {
    pub metadata: MetadataEncoder,
    pub files: FileEncoder,
    pub encoding: Encoding,
}

/// A stretch of the body, as it is sent.
pub struct Piece {
    pub bytes: Vec<u8>,
    /// The checksum of the piece's text, if the bytes are gzip.
    pub sum: Option<Crc>,
}

impl Piece {
    fn first(lines: Vec<u8>, encoding: Encoding) -> Result<Self> {
        let mut piece = Self::left_open(lines, encoding)?;
        if encoding == Encoding::Gzip {
            piece.bytes.splice(..0, gzip::START);
        }
        Ok(piece)
    }

    fn left_open(mut lines: Vec<u8>, encoding: Encoding) -> Result<Self> {
        lines.truncate(lines.len().saturating_sub(LINE_END.len()));
        Self::of(lines, encoding)
    }

    fn of(text: Vec<u8>, encoding: Encoding) -> Result<Self> {
        match encoding {
            Encoding::Gzip => gzip::stretch(&text).map(|(bytes, sum)| Self { bytes, sum: Some(sum) }),
            Encoding::Zstd if !text.is_empty() => {
                Ok(Self { bytes: zstd_frame(&text).map_err(ApiError::internal)?, sum: None })
            }
            _ => Ok(Self { bytes: text, sum: None }),
        }
    }

    /// Returns the bytes that end the body. `sum` is the checksum of the pieces before, if they are gzip.
    pub fn last(lines: &[u8], encoding: Encoding, sum: Option<Crc>) -> Result<Vec<u8>> {
        let mut piece = Self::of([LINE_END, lines].concat(), encoding)?;
        if let Some((mut whole, own)) = sum.zip(piece.sum) {
            whole.combine(&own);
            piece.bytes.extend(gzip::end(&whole));
        }
        Ok(piece.bytes)
    }
}

fn zstd_frame(text: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    compressor.compress(text)
}

impl Encoders {
    /// The first piece, which has the protocol and the metadata.
    pub fn opening(&self, metadata_actions: &[MetadataAction; 2]) -> Result<Piece> {
        let mut lines = Vec::new();
        metadata_actions.iter().try_for_each(|action| self.metadata.write(&mut lines, action))?;
        Piece::first(lines, self.encoding)
    }

    /// Counts the bytes of these actions as they would be sent.
    pub fn metadata_bytes<'a>(&self, metadata_actions: impl Iterator<Item = &'a MetadataAction>) -> Result<u64> {
        let bytes = |action| {
            let mut line = Vec::new();
            self.metadata.write(&mut line, action)?;
            Ok(Piece::of(line, self.encoding)?.bytes.len() as u64)
        };
        metadata_actions.map(bytes).sum()
    }

    /// Signs and encodes batches as one piece. The piece is empty if they have no lines.
    pub fn encode(&self, batches: &[ServedBatch], detail: StatsDetail) -> Result<Piece> {
        let files = batches.iter().flat_map(|batch| &batch.files);
        let mut lines = Vec::with_capacity(files.map(|(_, file)| self.line_bytes(file, detail)).sum());
        lines.extend_from_slice(LINE_END);
        for batch in batches {
            batch.metadata_actions.iter().try_for_each(|action| self.metadata.write(&mut lines, action))?;
            self.files.write(&mut lines, batch, detail)?;
        }
        Piece::left_open(lines, self.encoding)
    }

    /// Estimates the bytes of a file's line before compression.
    fn line_bytes(&self, file: &DataFile, detail: StatsDetail) -> usize {
        let stats = if detail == StatsDetail::Columns { file.stats_bytes * 5 / 4 } else { 0 };
        LINE_FRAME_BYTES + self.files.signer.fixed_bytes() + file.text_bytes() + stats
    }
}

/// A buffer that gathers batches into loads. A load is the batches of one piece.
#[derive(Default)]
pub struct Loader {
    load: Vec<ServedBatch>,
    bytes: usize,
}

impl Loader {
    /// Adds a batch, and returns the loads that it filled.
    pub fn add(&mut self, mut batch: ServedBatch, encoders: &Encoders, detail: StatsDetail) -> Vec<Vec<ServedBatch>> {
        let piece_bytes = if encoders.encoding == Encoding::Zstd { ZSTD_PIECE_BYTES } else { PIECE_BYTES };
        let mut full = Vec::new();
        let files = std::mem::take(&mut batch.files);
        for action in files {
            self.bytes += encoders.line_bytes(&action.1, detail);
            batch.files.push(action);
            if self.bytes >= piece_bytes {
                let metadata_actions = std::mem::take(&mut batch.metadata_actions);
                let files = std::mem::take(&mut batch.files);
                self.load.push(ServedBatch { metadata_actions, files, ..batch.clone() });
                full.push(self.rest());
            }
        }
        self.load.push(batch);
        full
    }

    /// Takes the load that has been gathered so far.
    pub fn rest(&mut self) -> Vec<ServedBatch> {
        std::mem::take(self).load
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_body_cut_after_any_piece_ends_inside_a_line() {
        for encoding in [Encoding::Identity, Encoding::Gzip, Encoding::Zstd] {
            let first = Piece::first(b"{\"a\":{}}\n".to_vec(), encoding).unwrap();
            let empty = Piece::left_open(LINE_END.to_vec(), encoding).unwrap();
            let second = Piece::left_open(b"}\n{\"b\":{}}\n".to_vec(), encoding).unwrap();
            let sum = first.sum.zip(second.sum).map(|(mut whole, second)| {
                whole.combine(&second);
                whole
            });

            let mut decoder = flate2::write::GzDecoder::new(Vec::new());
            let mut seen = Vec::new();
            for chunk in [first.bytes, empty.bytes, second.bytes, Piece::last(b"", encoding, sum).unwrap()] {
                match encoding {
                    Encoding::Gzip => decoder.write_all(&chunk).and_then(|()| decoder.flush()).unwrap(),
                    Encoding::Zstd if !chunk.is_empty() => decoder.get_mut().extend(zstd::decode_all(&*chunk).unwrap()),
                    _ => decoder.get_mut().extend(chunk),
                }
                seen.push(String::from_utf8(decoder.get_ref().clone()).unwrap());
            }
            assert_eq!(seen, ["{\"a\":{}", "{\"a\":{}", "{\"a\":{}}\n{\"b\":{}", "{\"a\":{}}\n{\"b\":{}}\n"]);
            assert!(encoding != Encoding::Gzip || decoder.finish().is_ok());
        }
    }
}
