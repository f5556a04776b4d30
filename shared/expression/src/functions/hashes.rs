//! Checksums, digests, and Spark's own two hashes of typed values.

use bigdecimal::num_bigint::BigInt;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use twox_hash::XxHash64;

use crate::call::{BINARY, Call, Function, INT};
use crate::error::{Analyzed, unsupported};
use crate::expression::Expression;
use crate::types::Type;
use crate::value::Value;

const SEED: i64 = 42;

pub const FUNCTIONS: &[Function] = &[
    ("md5", |call| call.of(&[BINARY])?.gives(Type::String, |own| digest::<Md5>(own.bytes(0)))),
    ("sha sha1", |call| call.of(&[BINARY])?.gives(Type::String, |own| digest::<Sha1>(own.bytes(0)))),
    ("sha2", |call| {
        call.of(&[BINARY, INT])?.gives(Type::String, |own| match own.integer(1) {
            224 => Some(digest::<Sha224>(own.bytes(0))),
            0 | 256 => Some(digest::<Sha256>(own.bytes(0))),
            384 => Some(digest::<Sha384>(own.bytes(0))),
            512 => Some(digest::<Sha512>(own.bytes(0))),
            _ => None,
        })
    }),
    ("crc32", |call| call.of(&[BINARY])?.gives(Type::Long, |own| i64::from(crc32fast::hash(own.bytes(0))))),
    ("hash", |call| hash(call, Type::Int, |bytes, seed| murmur3(bytes, seed as u32) as i32 as i64)),
    ("xxhash64", |call| hash(call, Type::Long, |bytes, seed| XxHash64::oneshot(seed as u64, bytes) as i64)),
];

fn digest<Algorithm: Digest>(bytes: &[u8]) -> String {
    const_hex::encode(Algorithm::digest(bytes))
}

type Hasher = fn(&[u8], i64) -> i64;

fn hash(call: Call, data_type: Type, hasher: Hasher) -> Analyzed<Expression> {
    let all = Type::tuple(call.types());
    if call.count() == 0 || all.contains(&|own| matches!(own, Type::Map(..) | Type::Variant | Type::Calendar)) {
        return Err(unsupported(format!("{} of {all}", call.name), "give it values that are no maps or intervals"));
    }
    call.sees_nulls(data_type, move |own| {
        Ok(own.iter().zip(all.members()).fold(SEED, |seed, (value, of)| hash_value(value, of, seed, hasher)))
    })
}

/// Hashes a value in the bytes that Spark stores it as. Each hash is the seed of the next.
fn hash_value(value: &Value, data_type: &Type, seed: i64, hasher: Hasher) -> i64 {
    let int = |own: i64, seed| hasher(&(own as i32).to_le_bytes(), seed);
    let long = |own: i64, seed| hasher(&own.to_le_bytes(), seed);
    match data_type {
        _ if value.is_null() => seed,
        Type::Boolean => int(value.is_true().into(), seed),
        Type::Byte | Type::Short | Type::Int | Type::Date | Type::YearMonth(..) => int(value.integer(), seed),
        Type::Float => int((value.normalized().real() as f32).to_bits().into(), seed),
        Type::Double => long(value.normalized().real().to_bits() as i64, seed),
        Type::Decimal(19.., _) => hasher(&BigInt::from(value.unscaled()).to_signed_bytes_be(), seed),
        Type::String | Type::Binary => hasher(value.bytes(), seed),

        Type::Array(_) | Type::Struct(_) => {
            let members = value.list().iter().zip(data_type.members().into_iter().cycle());
            members.fold(seed, |seed, (member, of)| hash_value(member, of, seed, hasher))
        }
        _ => long(value.unscaled() as i64, seed),
    }
}

/// Spark's Murmur3 mixes each byte after the last whole word as a word of its own, so no library has it.
fn murmur3(bytes: &[u8], seed: u32) -> u32 {
    let (words, rest) = bytes.as_chunks::<4>();
    let words = words.iter().map(|word| u32::from_le_bytes(*word)).chain(rest.iter().map(|byte| *byte as i8 as u32));
    let mixed = words.fold(seed, |state, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (state ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let rounds = [(16, 0x85eb_ca6b), (13, 0xc2b2_ae35), (16, 1)];
    rounds
        .into_iter()
        .fold(mixed ^ bytes.len() as u32, |state, (shift, factor)| (state ^ state >> shift).wrapping_mul(factor))
}
