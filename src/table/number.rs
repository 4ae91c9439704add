//! Numbers in cells, with the decimal and thousands marks that people use.

use std::borrow::Cow;

use crate::record::cells::{Cell, spread};
use crate::record::decimal::Decimal;
use crate::record::field::{Field, append_with};
use crate::record::fixed::POWERS;
use crate::record::number::{digit_values, digits, digits_value};
use crate::record::simd;

/// What a point and a comma mean in the numbers of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marks {
    /// Nothing shows it, so a point is the decimal mark, and `1,250` is refused.
    Usual,
    /// Nothing shows it, and the file has semicolons. Each cell must be clear by itself.
    Either,
    /// As in `1,250.5`.
    Point,
    /// As in `1.250,5`.
    Comma,
}

impl Marks {
    fn decimal(self) -> u8 {
        if self == Self::Comma { b',' } else { b'.' }
    }
}

/// The number that a cell holds under each decimal mark, in the form that `Decimal` reads.
pub struct Readings<'a> {
    pub point: Option<Cow<'a, [u8]>>,
    pub comma: Option<Cow<'a, [u8]>>,
}

impl<'a> Readings<'a> {
    pub fn of(text: &'a [u8]) -> Self {
        Self { point: plain(text, b'.', b','), comma: plain(text, b',', b'.') }
    }

    pub fn is_number(&self) -> bool {
        self.point.is_some() || self.comma.is_some()
    }

    /// The error says what is wrong with the cell.
    pub fn choose(self, marks: Marks) -> Result<Cow<'a, [u8]>, Misfit> {
        match (marks, self.point, self.comma) {
            (_, None, None) => Err(Misfit::NotANumber),
            (Marks::Point, Some(number), _) | (Marks::Comma, _, Some(number)) => Ok(number),
            (Marks::Usual, Some(number @ Cow::Borrowed(_)), _) => Ok(number),
            (_, Some(point), Some(comma)) if point == comma => Ok(point),
            (_, Some(_), Some(_)) => Err(Misfit::Ambiguous),
            (Marks::Usual | Marks::Either, Some(number), None) => Ok(number),
            (Marks::Either, None, Some(number)) => Ok(number),
            _ => Err(Misfit::OtherMark),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    NotANumber,
    /// As `1,250` is.
    Ambiguous,
    OtherMark,
}

/// `text` with a point for `decimal` and with no thousands marks, if that makes a number.
fn plain(text: &[u8], decimal: u8, thousands: u8) -> Option<Cow<'_, [u8]>> {
    let text = text.trim_ascii();
    let is_plain = decimal == b'.' || !text.iter().any(|byte| b".,".contains(byte));
    if is_plain && Decimal::parse(text, false).is_some() {
        return Some(text.into());
    }
    let count = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = usize::from(matches!(text.first()?, b'-' | b'+'));
    let lead = count(&text[sign..]);
    let (start, mut rest) = text.split_at(sign + lead);
    let marks: [&[u8]; 5] = [&[thousands], b" ", b"'", "\u{A0}".as_bytes(), "\u{202F}".as_bytes()];
    let mark = marks.into_iter().find(|mark| rest.starts_with(mark));
    if mark.is_none() && rest.first() != Some(&decimal) || is_address(text) {
        return None;
    }
    let mut number = start.to_vec();
    if let Some(mark) = mark.filter(|_| (1..=3).contains(&lead) && text[sign] != b'0') {
        while let Some(group) = rest.strip_prefix(mark).filter(|group| count(group) == 3) {
            number.extend_from_slice(&group[..3]);
            rest = &group[3..];
        }
    }
    if let Some(fraction) = rest.strip_prefix(&[decimal]) {
        number.push(b'.');
        number.extend_from_slice(fraction);
    } else if !rest.is_empty() {
        return None;
    }
    Decimal::parse(&number, false).is_some().then(|| number.into())
}

/// `192.168.100.200` is no number.
fn is_address(text: &[u8]) -> bool {
    text.len() >= 13
        && std::str::from_utf8(text).is_ok_and(|it| it.parse::<std::net::Ipv4Addr>().is_ok())
}

/// Whether a number is written as only a code would be, such as `007` or `+8613800138000`.
pub fn is_code(number: &[u8]) -> bool {
    match number {
        [b'0', b'0'..=b'9', ..] => true,
        [b'+', digits @ ..] => digits.len() >= 8 && digits.iter().all(u8::is_ascii_digit),
        digits => digits.len() > 37 && digits.iter().all(u8::is_ascii_digit),
    }
}

/// Stands in place of the scale for a number that `short` cannot read.
pub const NOT_SHORT: u8 = u8::MAX;

/// Fills `digits` and `scales` with what `short` makes of each text, several texts at a time.
#[inline(never)]
pub fn read_short(texts: &[Field<'_>], marks: Marks, digits: &mut [i64], scales: &mut [u8]) {
    for ((text, word), len) in texts.iter().zip(&mut *digits).zip(&mut *scales) {
        (*word, *len) = (i64::from_le_bytes(text.window()), text.len().min(9) as u8);
    }
    simd::vectorized(
        #[inline(always)]
        move || {
            for (digits, scale) in digits.iter_mut().zip(scales) {
                (*digits, *scale) = short(*digits as u64, (*scale).into(), marks);
            }
        },
    );
}

/// As `simple`, for the first `len` bytes of `word`, if they are no more than 8. It has no branch,
/// so that it compiles to vector instructions.
#[inline(always)]
fn short(word: u64, len: u64, marks: Marks) -> (i64, u8) {
    let mark = u64::from(marks.decimal());
    let sign = u64::from(word & 0xFF == u64::from(b'-'));
    let (word, count) = (word >> (8 * sign), len.wrapping_sub(sign));
    let (first, second) = (word & 0xFF, word >> 8 & 0xFF);
    let (values, others) = digit_values(word, count);
    // A 1 in the byte of the mark, if there is one.
    let at_mark = others >> 7;
    let is_mark = values & at_mark.wrapping_mul(0xFF) == at_mark.wrapping_mul(mark ^ 0x30);
    let places = at_mark.wrapping_mul(0x0706_0504_0302_0100) >> 56;
    let is_simple = (len <= 8)
        & (count.wrapping_sub(1) < 8)
        & (others & others.wrapping_sub(1) == 0)
        & is_mark
        & (first != mark)
        & ((first != u64::from(b'0')) | (count == 1) | (second == mark))
        & ((others == 0) | (places != 0))
        & ((marks != Marks::Either) | (places != 3));
    // The digits before the mark move up onto it.
    let before = at_mark.saturating_sub(1);
    let size =
        digits_value((values & before) << 8 | values & !(before | at_mark.wrapping_mul(0xFF)));
    (
        ((size ^ sign.wrapping_neg()) as i64).wrapping_add(sign as i64),
        if is_simple { places as u8 } else { NOT_SHORT },
    )
}

/// The digits and scale of a number that needs no thought, which most are.
#[inline(always)]
pub fn simple(field: Field<'_>, marks: Marks) -> Option<(i64, u8)> {
    if field.len() <= 8 {
        let number = short(u64::from_le_bytes(field.window()), field.len() as u64, marks);
        return Some(number).filter(|&(_, scale)| scale != NOT_SHORT);
    }
    let negative = field[0] == b'-';
    let text = field.after(negative.into());
    let signed = |size: u64| if negative { -(size as i64) } else { size as i64 };
    if text.len() > 18 || text[0] == b'0' && text[1].is_ascii_digit() {
        return None;
    } else if let Some(size) = digits(text) {
        return Some((signed(size), 0));
    }
    let point = text.leading_digits();
    let places = text.len() - point - 1;
    if text[point] != marks.decimal() || places == 0 || marks == Marks::Either && places == 3 {
        return None;
    }
    let size = digits(text.part(0, point))? * POWERS[places] + digits(text.after(point + 1))?;
    Some((signed(size), places as u8))
}

/// Appends `digits / 10^scale` in its shortest form.
#[inline(always)]
pub fn write_scaled(digits: i64, scale: u8, out: &mut Vec<u8>) {
    if digits < 0 {
        out.push(b'-');
    }
    let size = digits.unsigned_abs();
    if scale == 0 {
        return size.write(out);
    } else if size < POWERS[8] && scale < 8 {
        return write_short(size, scale.into(), out);
    }
    let unit = POWERS[usize::from(scale)];
    (size / unit).write(out);
    write_fraction(size % unit, scale, out);
}

/// Means and rounded numbers often have few places. Those are the slowest for ryu, and need no
/// search: with up to 15 digits, no other decimal gives the same double.
#[inline(always)]
pub fn write_double(number: f64, out: &mut Vec<u8>) {
    let digits = (number * 1e4 + 0.5_f64.copysign(number)) as i64;
    if digits.unsigned_abs() < POWERS[15] && digits as f64 / 1e4 == number {
        write_scaled(digits, 4, out);
    } else if number.is_nan() {
        "nan".write(out);
    } else {
        number.write(out);
    }
}

/// As `write_scaled`, for up to 8 digits and 1 to 7 places, with no branch on the zeros.
#[inline(always)]
fn write_short(size: u64, places: u32, out: &mut Vec<u8>) {
    let (digits, whole) = (spread(size), 8 - places);
    let leading = (digits | 1 << (8 * (whole - 1))).trailing_zeros() / 8;
    let kept = places.saturating_sub(digits.leading_zeros() / 8) as usize;
    let (text, point) = (digits + u64::from_le_bytes([b'0'; 8]), (whole - leading) as usize % 8);
    append_with::<16>(out, |room| {
        room[..8].copy_from_slice(&(text >> (8 * leading)).to_le_bytes());
        room[point..][..8]
            .copy_from_slice(&(text >> (8 * whole) << 8 | u64::from(b'.')).to_le_bytes());
        point + kept + usize::from(kept > 0)
    });
}

/// Appends a point and `places` digits without the zeros at their end, or nothing for 0.
#[inline]
pub fn write_fraction(fraction: u64, places: u8, out: &mut Vec<u8>) {
    if fraction != 0 {
        // A leading 1 keeps the zeros after the point, and then gives way to the point.
        let point = out.len();
        (POWERS[usize::from(places)] + fraction).write(out);
        out[point] = b'.';
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}
