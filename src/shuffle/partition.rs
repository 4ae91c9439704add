//! Which reducer a key goes to, by Hadoop's own hashes.

use super::key_spec::KeyFields;
use crate::record::java;

/// Where the default partitioner's hash starts.
pub const DEFAULT_SEED: u32 = 1;

/// Continues Hadoop's hash over `bytes`: times 31, plus each byte taken as signed.
#[inline]
pub fn hash(seed: u32, bytes: &[u8]) -> u32 {
    const POWERS: [u32; 4] = [31 * 31 * 31, 31 * 31, 31, 1];
    let signed = |byte: u8| byte as i8 as u32;
    // Four bytes a step, since each step waits for the one before.
    let (quads, rest) = bytes.as_chunks::<4>();
    let hash = quads.iter().fold(seed, |hash, quad| {
        let terms = quad.iter().zip(POWERS).map(|(&byte, power)| signed(byte).wrapping_mul(power));
        hash.wrapping_mul(31 * POWERS[0]).wrapping_add(terms.fold(0, u32::wrapping_add))
    });
    rest.iter().fold(hash, |hash, &byte| extend(hash, signed(byte)))
}

#[inline]
fn extend(hash: u32, unit: u32) -> u32 {
    hash.wrapping_mul(31).wrapping_add(unit)
}

#[inline]
pub fn reducer_of(hash: u32, reducers: u32) -> u32 {
    (hash & 0x7fff_ffff) % reducers
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partitioner {
    /// HashPartitioner, the default.
    WholeKey,
    /// HashPartitioner on LongWritable keys, which we hold as decimal text.
    Number,
    /// KeyFieldBasedPartitioner.
    Fields(KeyFields),
}

impl Partitioner {
    #[inline]
    pub fn reducer(&self, key: &[u8], reducers: u32) -> u32 {
        match self {
            _ if reducers == 1 => 0,
            Self::WholeKey => reducer_of(hash(DEFAULT_SEED, key), reducers),
            Self::Number => {
                let number = String::from_utf8_lossy(key).parse::<i64>();
                reducer_of(number.unwrap_or(0) as u32, reducers)
            }
            Self::Fields(fields) => reducer_of(hash_fields(fields, key), reducers),
        }
    }
}

/// Hadoop makes a Java string of the key first, which mends invalid UTF-8.
fn hash_fields(fields: &KeyFields, key: &[u8]) -> u32 {
    let key = java::string(key);
    if fields.specs.is_empty() {
        return key.encode_utf16().map(u32::from).fold(0, extend);
    }
    let key = key.as_bytes();
    let slices = fields.specs.iter().filter_map(|spec| fields.slice(spec, key));
    slices.fold(0, |seed, range| hash(seed, key.get(range).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hash_is_the_plain_recurrence_at_every_length() {
        let bytes = "polygenelubricants 日本語".as_bytes();
        for length in 0..=bytes.len() {
            let plain = bytes[..length].iter().fold(1, |h, &byte| extend(h, byte as i8 as u32));
            assert_eq!(hash(1, &bytes[..length]), plain);
        }
        assert_eq!(hash(0, b"polygenelubricants"), 0x8000_0000);
    }
}
