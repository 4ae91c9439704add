//! Whole numbers, read eight digits at a time.

use super::bad::BadRecord;
use super::decimal::{Decimal, has_thousands_separators};
use super::field::{Field, within};

/// Whether the field is one or more digits.
#[inline(always)]
pub fn is_digits(field: Field<'_>) -> bool {
    !field.is_empty() && !field.has(|bytes| !within(bytes, b'0', b'9'))
}

const fn repeated(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The value of the first `count` (1 to 8) little-endian bytes of `word`, if all are digits.
#[inline(always)]
pub fn eight_digits(word: u64, count: usize) -> Option<u64> {
    let (values, others) = digit_values(word, count as u64);
    (others == 0).then(|| digits_value(values))
}

/// The first `count` bytes of `word` as digits from 0 to 9, with zeros before them to fill it. The
/// second word has the top bit of each byte that is no digit.
#[inline(always)]
pub fn digit_values(word: u64, count: u64) -> (u64, u64) {
    let values = (word ^ repeated(b'0')) << (count.wrapping_mul(8).wrapping_neg() % 64);
    (values, (values.wrapping_add(repeated(0x76)) | values) & repeated(0x80))
}

/// The number that eight such digits make.
#[inline(always)]
pub fn digits_value(values: u64) -> u64 {
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    quads.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The value of a field that is all digits and fits.
#[inline(always)]
pub fn digits(field: Field<'_>) -> Option<u64> {
    match field.len() {
        1..=8 => eight_digits(u64::from_le_bytes(field.window()), field.len()),
        _ => many_digits(field),
    }
}

#[inline]
fn many_digits(field: Field<'_>) -> Option<u64> {
    let lead = field.len().checked_sub(1)? % 8 + 1;
    let first = eight_digits(u64::from_le_bytes(field.window()), lead)?;
    field[lead..].as_chunks().0.iter().try_fold(first, |value, &word| {
        value.checked_mul(100_000_000)?.checked_add(eight_digits(u64::from_le_bytes(word), 8)?)
    })
}

/// A count or size, also as a spreadsheet writes it (`12.0`, `1.2E+03`) where that is certain.
#[inline(always)]
pub fn whole(column: &str, field: Field<'_>) -> Result<u64, BadRecord> {
    match digits(field) {
        Some(value) => Ok(value),
        None => spelled_whole(&field).map_err(|problem| BadRecord::cell(column, problem, &field)),
    }
}

/// Spreadsheets turn to exponents from here up, and drop digits when they do.
const ROUNDED_FROM: u64 = 100_000_000_000;

#[cold]
fn spelled_whole(text: &[u8]) -> Result<u64, &'static str> {
    if has_thousands_separators(text) {
        return Err("has thousands separators");
    }
    let number = Decimal::parse(text, true).ok_or("is not a whole number")?;
    let value = number.whole()?;
    let has_exponent = text.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'));
    if has_exponent && value >= ROUNDED_FROM && number.ends_before_point() {
        return Err("has lost digits to exponent notation");
    }
    Ok(value)
}

/// As `digits`, for bytes that have no field around them.
#[inline(always)]
pub fn short_digits(text: &[u8]) -> Option<u64> {
    text.first()?;
    text.iter().try_fold(0u64, |value, byte| {
        value.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
    })
}

/// The value of the digits after the last tab.
#[inline(always)]
pub fn last_cell(cells: &[u8]) -> Option<u64> {
    let word = cells.last_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
    // Digits have this bit, and a tab has not.
    match (!word & repeated(0x10)).leading_zeros() as usize / 8 {
        count @ 1..8 => eight_digits(word >> (64 - 8 * count), count),
        _ => short_digits(cells.rsplit(|&byte| byte == b'\t').next()?),
    }
}
