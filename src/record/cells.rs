//! Writing tab-separated rows.

use jiff::civil::{Date, DateTime};

use super::decimal::Decimal;
use super::field::{Field, append_some};

/// Something that can be written as a key, a value or a cell of a row: bytes, text or a number.
pub trait Cell {
    /// Appends its text to `out`, and leaves what is there alone.
    fn write(self, out: &mut Vec<u8>);
}

/// Appends cells to a row, with tabs between them.
pub struct Cells<'a> {
    out: &'a mut Vec<u8>,
    started: bool,
}

impl<'a> Cells<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, started: false }
    }

    #[inline(always)]
    pub fn add(&mut self, cell: impl Cell) -> &mut Self {
        if std::mem::replace(&mut self.started, true) {
            self.out.push(b'\t');
        }
        cell.write(self.out);
        self
    }
}

/// Text that may hold tabs or line ends, which are written as `\t`, `\n` and `\r`.
pub struct Escaped<'a>(pub &'a [u8]);

impl Cell for Escaped<'_> {
    fn write(self, out: &mut Vec<u8>) {
        let mut rest = self.0;
        while let Some(at) = memchr::memchr3(b'\t', b'\n', b'\r', rest) {
            out.extend_from_slice(&rest[..at]);
            out.extend(rest[at].escape_ascii());
            rest = &rest[at + 1..];
        }
        out.extend_from_slice(rest);
    }
}

/// A cell that a closure writes.
pub struct Written<F: FnOnce(&mut Vec<u8>)>(pub F);

impl<F: FnOnce(&mut Vec<u8>)> Cell for Written<F> {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        self.0(out);
    }
}

impl Cell for Field<'_> {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        self.append_to(out);
    }
}

impl Cell for &[u8] {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }
}

impl Cell for &str {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

macro_rules! integer_cells {
    ($($integer:ty),*) => {$(
        impl Cell for $integer {
            #[inline(always)]
            fn write(self, out: &mut Vec<u8>) {
                itoa::Buffer::new().format(self).write(out);
            }
        }
    )*};
}
integer_cells!(i32, u32, i64, usize, u128, i128);

/// Most numbers are short, and their lengths vary too much for `itoa`'s branches to be predicted.
impl Cell for u64 {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        const EIGHT_DIGITS: u64 = 100_000_000;
        let zeros = u64::from_le_bytes([b'0'; 8]);
        if self >= EIGHT_DIGITS {
            write_long(self / EIGHT_DIGITS, out);
            return out.extend_from_slice(&(spread(self % EIGHT_DIGITS) + zeros).to_le_bytes());
        }
        let digits = spread(self);
        let leading = (digits | 1 << 56).trailing_zeros() / 8;
        append_some(out, &((digits + zeros) >> (8 * leading)).to_le_bytes(), 8 - leading as usize);
    }
}

#[inline(never)]
fn write_long(value: u64, out: &mut Vec<u8>) {
    value.write(out);
}

/// The eight decimal digits of `value`, a byte each, with the first in the lowest.
#[inline(always)]
pub fn spread(value: u64) -> u64 {
    let quads = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((quads * 10_486) >> 20) & 0x7F_0000_007F;
    let pairs = hundreds | (quads - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0xF_000F_000F_000F;
    tens | (pairs - 10 * tens) << 8
}

impl Cell for Decimal<'_> {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        Decimal::write(&self, out);
    }
}

/// The shortest digits that read back as the same double, with no exponent.
impl Cell for f64 {
    fn write(self, out: &mut Vec<u8>) {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format(self);
        // Only outside this range may there be an exponent, or a sign before a zero.
        if !(1e-4..1e15).contains(&self.abs())
            && let Some(number) = Decimal::parse(text.as_bytes(), false)
        {
            return number.write(out);
        }
        text.strip_suffix(".0").unwrap_or(text).write(out);
    }
}

#[inline(always)]
fn two_digits(value: i8) -> [u8; 2] {
    [b'0' + value as u8 / 10, b'0' + value as u8 % 10]
}

/// `YYYYMMDD`.
#[inline]
pub fn compact_date(date: Date) -> [u8; 8] {
    let (century, year) = ((date.year() / 100) as i8, (date.year() % 100) as i8);
    let [[a, b], [c, d], [e, f], [g, h]] =
        [century, year, date.month(), date.day()].map(two_digits);
    [a, b, c, d, e, f, g, h]
}

/// `YYYY-MM-DD`.
#[inline]
pub fn dashed_date(date: Date) -> [u8; 10] {
    let [a, b, c, d, e, f, g, h] = compact_date(date);
    [a, b, c, d, b'-', e, f, b'-', g, h]
}

/// `YYYY-MM-DD hh:mm:ss`.
impl Cell for DateTime {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&dashed_date(self.date()));
        let [[a, b], [c, d], [e, f]] = [self.hour(), self.minute(), self.second()].map(two_digits);
        out.extend_from_slice(&[b' ', a, b, b':', c, d, b':', e, f]);
    }
}
