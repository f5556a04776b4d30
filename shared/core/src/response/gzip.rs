//! One gzip member, made of stretches that are compressed apart and so on several cores.

use std::io::Write;

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use headgate_model::{ApiError, Result};

/// The fixed bytes with which a gzip member begins.
pub const START: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

/// Compresses text into deflate blocks that end on a byte and refer to nothing before them. Returns the blocks and the
/// text's checksum.
pub fn stretch(text: &[u8]) -> Result<(Vec<u8>, Crc)> {
    let mut sum = Crc::new();
    sum.update(text);
    // On listings, levels 5 and 6 are slower and give more bytes, and 7 saves a few for half as much time again.
    let mut encoder = DeflateEncoder::new(Vec::with_capacity(text.len() / 8), Compression::new(4));
    encoder.write_all(text).and_then(|()| encoder.flush()).map_err(ApiError::internal)?;
    Ok((std::mem::take(encoder.get_mut()), sum))
}

/// The bytes that end a gzip member whose text has this checksum.
pub fn end(sum: &Crc) -> Vec<u8> {
    [&EMPTY_LAST_BLOCK[..], &sum.sum().to_le_bytes(), &sum.amount().to_le_bytes()].concat()
}
