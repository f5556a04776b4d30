//! Packs values into compressed, checksummed bytes, and unpacks them.

use bytes::Bytes;
use headgate_model::{ApiError, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The uncompressed length that any frame may claim. A damaged frame can claim any length, so past this one a frame may
/// claim only `BEST_RATIO` times its own.
const HARMLESS_PLAIN: usize = 32 << 20;
const BEST_RATIO: usize = 256;
const LARGEST_PLAIN: usize = 1 << 30;
/// The magic number of a frame that zstd skips.
const SKIPPABLE: u32 = 0x184d_2a50;

pub fn pack(value: &impl Serialize) -> Result<Bytes> {
    let plain = postcard::to_stdvec(value).map_err(ApiError::internal)?;
    let mut compressor = zstd::bulk::Compressor::new(1).map_err(ApiError::internal)?;
    compressor.include_checksum(true).map_err(ApiError::internal)?;
    let mut packed = compressor.compress(&plain).map_err(ApiError::internal)?;
    if plain.len() > longest_plain(&packed) {
        let padding = u32::try_from(plain.len() / BEST_RATIO).map_err(ApiError::internal)?;
        packed.extend([SKIPPABLE, padding].map(u32::to_le_bytes).concat());
        packed.resize(packed.len() + padding as usize, 0);
    }
    // The compressor's buffer has room for all of the plain bytes, and caches weigh by length.
    Ok(Bytes::copy_from_slice(&packed))
}

fn longest_plain(packed: &[u8]) -> usize {
    packed.len().saturating_mul(BEST_RATIO).clamp(HARMLESS_PLAIN, LARGEST_PLAIN)
}

/// Returns the value, and its length before compression.
pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<(T, usize)> {
    let length = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let length =
        length.and_then(|length| usize::try_from(length).ok()).filter(|length| *length <= longest_plain(packed));
    let length = length.ok_or_else(|| ApiError::internal("packed bytes state no possible length"))?;
    let plain = zstd::bulk::decompress(packed, length).map_err(ApiError::internal)?;
    Ok((postcard::from_bytes(&plain).map_err(ApiError::internal)?, length))
}

#[test]
fn a_long_value_that_packs_very_well_opens_and_the_same_without_padding_does_not() {
    let value = "x".repeat(HARMLESS_PLAIN);
    assert!(unpack::<String>(&pack(&value).unwrap()).unwrap().0 == value);
    let bomb = zstd::bulk::compress(&postcard::to_stdvec(&value).unwrap(), 1).unwrap();
    assert!(unpack::<String>(&bomb).is_err());
}
