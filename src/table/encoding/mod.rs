//! Values as bytes, for sort keys and for rows that pass from step to step.
//!
//! The bytes sort as the values do, equal values have equal bytes, and each value shows where it
//! ends. `key::MARK` never occurs in them.

mod encoder;
mod take;

use wide::u8x32;

use super::array::{Array, Values};
use crate::record::field::{Field, PADDING, append_with};
use crate::record::fixed::{Fixed, LIMB, POWERS};
use crate::record::key::Key;
pub use encoder::{Encoder, Piece};
pub use take::{take, take_number, take_rows, take_scaled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

impl Direction {
    pub const ASCENDING: Self = Self { descending: false, nulls_first: false };
    /// The order of the table jobs' keys, in which a missing value is as an empty text.
    pub const NULLS_FIRST: Self = Self { descending: false, nulls_first: true };

    fn null(self) -> u8 {
        if self.nulls_first { NULL_FIRST } else { NULL_LAST }
    }
}

const NULL_FIRST: u8 = 0;
const NULL_LAST: u8 = 0xFF;
/// Goes before a text that starts with this byte or with `NULL_LAST`.
const HIGH: u8 = 0xFE;
/// Sorts after `NULL_FIRST` and before any other text.
const EMPTY: &[u8] = b"\x02/\0";
/// An integer starts with this byte, plus the number of its digits. A negative one counts down.
const ZERO: u8 = 0x80;
/// A digit has 7 bits, under a set top bit.
const DIGIT_BITS: u32 = 7;
const TOP_BITS: u64 = 0x8080_8080_8080_8080;
/// The least byte of a fraction.
const PAIR: u8 = 3;

/// Appends the value in `row`. For a whole batch, `Encoder` is faster.
#[inline(always)]
pub fn put(array: &Array<'_>, row: usize, direction: Direction, out: &mut Vec<u8>) {
    let descending = direction.descending;
    if array.is_null(row) {
        return out.push(direction.null());
    }
    match array.values {
        Values::Text(texts) => put_text(texts[row], descending, out),
        Values::Scaled(numbers, scale) => {
            let mut is_short = false;
            append_with(out, |room| {
                let len = write_scaled(numbers[row], scale, descending, room);
                len.inspect(|_| is_short = true).unwrap_or(0)
            });
            if !is_short {
                put_number(if descending { -array.number(row) } else { array.number(row) }, out);
            }
        }
        Values::Wide(numbers) => {
            put_number(if descending { -numbers[row] } else { numbers[row] }, out);
        }
        Values::Double(numbers) => {
            let rank = double_rank(numbers[row]);
            put_long_integer(if descending { !rank } else { rank }.into(), out);
        }
        Values::Boolean(truths) => out.push(ZERO + u8::from(truths[row] != descending)),
    }
}

/// Appends one row of `columns`, ascending.
#[inline(always)]
pub fn put_row(columns: &[Array<'_>], row: usize, out: &mut Vec<u8>) {
    for column in columns {
        put(column, row, Direction::ASCENDING, out);
    }
}

/// So many missing values.
pub fn nulls(count: usize) -> Vec<u8> {
    vec![NULL_FIRST; count]
}

#[inline(always)]
fn put_text(text: Field<'_>, descending: bool, out: &mut Vec<u8>) {
    match text.first() {
        _ if descending => _ = Key(out).raw("t").text_descending(&text),
        Some(..HIGH) => _ = Key(out).text(text),
        Some(_) => _ = Key(out).raw(&[HIGH][..]).text(text),
        None => out.extend_from_slice(EMPTY),
    }
}

/// The length of the start of `text` that has no byte which a key escapes or ends a text with.
#[inline(always)]
fn plain_len(text: Field<'_>) -> usize {
    let mut len = 0;
    loop {
        let bytes = u8x32::from_array(text.after(len).window());
        let special = bytes.min(u8x32::splat(2)).simd_eq(bytes).to_bitmask();
        len += special.trailing_zeros() as usize;
        if special != 0 || len >= text.len() {
            return len.min(text.len());
        }
    }
}

/// An integer that orders as the double does. Both zeros are one, and NaN is the greatest.
#[inline(always)]
pub fn double_rank(number: f64) -> i64 {
    let bits = if number.is_nan() { f64::NAN.abs() } else { number + 0.0 }.to_bits() as i64;
    bits ^ (bits >> 63 & i64::MAX)
}

/// Undoes `double_rank`.
fn double_of(rank: i64) -> f64 {
    f64::from_bits((rank ^ (rank >> 63 & i64::MAX)) as u64)
}

/// A number is twice its floor, plus 1 if a fraction follows. Returns the length, or none if the
/// number is too great for this way.
#[inline(always)]
fn write_scaled(
    digits: i64,
    scale: u8,
    descending: bool,
    room: &mut [u8; PADDING],
) -> Option<usize> {
    if digits.unsigned_abs() >= 1 << 61 {
        return None;
    }
    let digits = if descending { -digits } else { digits };
    let (floor, fraction) = match POWERS[usize::from(scale)] as i64 {
        1 => (digits, 0),
        unit => (digits.div_euclid(unit), digits.rem_euclid(unit) as u64),
    };
    let value = 2 * floor + i64::from(fraction != 0);
    let sign = value >> 63;
    let mut count = (70 - (value ^ sign).leading_zeros()) / DIGIT_BITS;
    let (mut start, mut len) = (1, 1 + count as usize);
    room[0] = ZERO ^ count as u8 ^ sign as u8;
    if count > 8 {
        (room[1], start, count) = ((value >> 56) as u8 | 0x80, 2, 8);
    }
    // Spreads 56 bits over 8 bytes, with no branch on their number.
    let bits = (value as u64) << (56 - DIGIT_BITS * count);
    let halves = bits & 0xFFF_FFFF | (bits & 0xFF_FFFF_F000_0000) << 4;
    let quarters = halves & 0x3FFF_0000_3FFF | (halves & 0xFFF_C000_0FFF_C000) << 2;
    let bytes = quarters & 0x7F_007F_007F_007F | (quarters & 0x3F80_3F80_3F80_3F80) << 1;
    room[start..][..8].copy_from_slice(&(bytes | TOP_BITS).to_be_bytes());
    if scale <= 2 {
        room[len] = PAIR + 2 * (fraction * POWERS[2 - usize::from(scale)]) as u8;
        return Some(len + usize::from(fraction != 0));
    }
    each_pair(fraction * POWERS[18 - usize::from(scale)], 0, |pair| {
        (room[len], len) = (pair, len + 1);
    });
    Some(len)
}

#[inline(never)]
pub fn put_number(number: Fixed, out: &mut Vec<u8>) {
    let (floor, high, low) = number.parts();
    put_long_integer(2 * floor + i128::from(high | low != 0), out);
    each_pair(high, low, |pair| out.push(pair));
}

fn put_long_integer(value: i128, out: &mut Vec<u8>) {
    let sign = value >> 127;
    let count = (128 - (value ^ sign).leading_zeros()).div_ceil(DIGIT_BITS);
    out.push(ZERO ^ count as u8 ^ sign as u8);
    out.extend((0..count).rev().map(|at| (value >> (DIGIT_BITS * at)) as u8 | 0x80));
}

/// A byte for each two decimal places, which also tells whether more follow.
#[inline(always)]
fn each_pair(mut high: u64, mut low: u64, mut take: impl FnMut(u8)) {
    const FIRST: u64 = LIMB / 100;
    while high | low != 0 {
        let pair = (high / FIRST) as u8;
        (high, low) = (high % FIRST * 100 + low / FIRST, low % FIRST * 100);
        take(PAIR + 2 * pair + u8::from(high | low != 0));
    }
}
