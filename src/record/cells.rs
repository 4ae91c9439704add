//! Writing tab-separated rows.

use jiff::civil::{Date, DateTime};

use super::decimal::Decimal;
use super::field::Field;

/// Something that can be written as a cell of a row.
pub trait Cell {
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
integer_cells!(i8, u64, i64, u128, i128);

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
        match Decimal::parse(text.as_bytes(), false) {
            Some(number) if text.contains('e') || text.ends_with(".0") => number.write(out),
            _ => text.write(out),
        }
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
impl Cell for Date {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        let [a, b, c, d, e, f, g, h] = compact_date(self);
        out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    }
}

/// `YYYY-MM-DD hh:mm:ss`.
impl Cell for DateTime {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        self.date().write(out);
        let [[a, b], [c, d], [e, f]] = [self.hour(), self.minute(), self.second()].map(two_digits);
        out.extend_from_slice(&[b' ', a, b, b':', c, d, b':', e, f]);
    }
}
