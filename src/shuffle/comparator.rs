//! The order of Hadoop's KeyFieldBasedComparator: as bytes that sort alike, and as a comparison.

use std::cmp::Ordering;
use std::ops::Range;

use super::key_spec::KeyFields;
use super::layout::shared_len;

/// Kinds of number seen by `encode`. Hadoop holds that `01 < 1` and `1a > 1`, but that `1.0` equals
/// them all, so bytes can stand for either kind but not for both in one job.
pub type Quirks = u8;
const PADDED_OR_TAILED: Quirks = 1;
const ZERO_FRACTION: Quirks = 2;
/// The encoded keys may not be in the comparator's order.
pub const ODD: Quirks = PADDED_OR_TAILED | ZERO_FRACTION;

const MISSING: [u8; 2] = [0, 0];
const BACKWARDS: [u8; 2] = [0, 1];
const FRACTION: u8 = 0xFF;
const MOST_DIGITS: usize = 120;

/// Appends the key to sort by.
pub fn encode(fields: &KeyFields, key: &[u8], out: &mut Vec<u8>) -> Quirks {
    let mut quirks = 0;
    for spec in &fields.specs {
        let start = out.len();
        let slice = fields.slice(spec, key);
        match slice.clone() {
            None => out.extend(MISSING),
            Some(range) if spec.numeric => quirks |= encode_number(number(key, range), out),
            Some(Range { start, end }) if end < start => {
                out.extend(BACKWARDS.into_iter().chain((!(start - end) as u32).to_be_bytes()));
            }
            Some(range) => encode_text(&key[range], out),
        }
        if spec.reverse {
            invert(&mut out[start..]);
        }
        if slice.is_none() {
            break;
        }
    }
    if fields.specs.is_empty() {
        out.extend_from_slice(key);
    }
    quirks
}

/// Appends a whole record, as the value that goes with its encoded key.
#[inline]
pub fn pack(key: &[u8], value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(key.len() as u32).to_le_bytes());
    out.extend_from_slice(key);
    out.extend_from_slice(value);
}

#[inline]
pub fn unpack(packed: &[u8]) -> (&[u8], &[u8]) {
    let (key_len, record) = packed.split_first_chunk().expect("a packed record has a length");
    record.split_at(u32::from_le_bytes(*key_len) as usize)
}

/// A number's text, and the byte at which its slice starts, which Hadoop reads even if the slice is
/// empty: as a sign, and in place of a text that is used up.
type Number<'a> = (&'a [u8], u8);

fn number(key: &[u8], slice: Range<usize>) -> Number<'_> {
    let first = key[slice.start];
    (&key[slice.start..slice.end.max(slice.start + usize::from(first == b'-'))], first)
}

/// A slice that ends before it starts has a negative length, and Hadoop orders those by it.
fn text(key: &[u8], slice: Range<usize>) -> (&[u8], isize) {
    let len = slice.end as isize - slice.start as isize;
    (key.get(slice).unwrap_or_default(), len)
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The text ends with 1, and its bytes up to 2 are escaped with 2.
fn encode_text(text: &[u8], out: &mut Vec<u8>) {
    if text.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > 2 {
        out.extend_from_slice(text);
    } else {
        for &byte in text {
            out.extend((byte <= 2).then_some(2));
            out.push(byte);
        }
    }
    out.push(1);
}

/// The count of whole digits and those digits; then a fraction, or else the one byte by which Hadoop
/// tells equal numbers apart.
fn encode_number((text, first): Number<'_>, out: &mut Vec<u8>) -> Quirks {
    let minus = text.starts_with(b"-");
    let (whole, tail) = split_digits(skip_zeros(&text[usize::from(minus)..]));
    let (fraction, rest) = tail.strip_prefix(b".").map_or((&[][..], tail), split_digits);
    let fraction =
        &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |at| at + 1)];
    let negative = minus && !(whole.is_empty() && fraction.is_empty());
    let usual_mark = if negative { b'-' } else { whole.first().copied().unwrap_or(b'0') };
    let (mark, quirks) = if tail.starts_with(b".") || minus != negative {
        let quirks = if fraction.is_empty() { ZERO_FRACTION } else { 0 };
        (usual_mark, if rest.is_empty() { quirks } else { ODD })
    } else {
        match *tail.first().unwrap_or(&first) {
            b'.' | 0x7F => (usual_mark, ODD),
            mark => (mark, if mark == usual_mark { 0 } else { PADDED_OR_TAILED }),
        }
    };
    let start = out.len();
    out.push(0x80 + whole.len().min(MOST_DIGITS) as u8);
    out.extend(whole.chunks(2).map(|pair| pair[0] << 4 | pair[pair.len() - 1] & 0xF));
    if fraction.is_empty() {
        out.push(mark ^ 0x80);
    } else {
        out.push(FRACTION);
        out.extend_from_slice(fraction);
        out.push(0);
    }
    if negative {
        invert(&mut out[start..]);
    }
    if whole.len() > MOST_DIGITS { ODD } else { quirks }
}

/// Hadoop's own answer, which is not a total order. Only two missing slices differ: Hadoop has the
/// left one less whichever it is, and here they tie.
pub fn compare(fields: &KeyFields, a: &[u8], b: &[u8]) -> Ordering {
    for spec in &fields.specs {
        let order = match (fields.slice(spec, a), fields.slice(spec, b)) {
            (None, None) => return Ordering::Equal,
            (Some(x), Some(y)) if spec.numeric => compare_numbers(number(a, x), number(b, y)),
            (x, y) => x.map(|range| text(a, range)).cmp(&y.map(|range| text(b, range))),
        };
        if order.is_ne() {
            return if spec.reverse { order.reverse() } else { order };
        }
    }
    if fields.specs.is_empty() { a.cmp(b) } else { Ordering::Equal }
}

fn compare_numbers((a, a_first): Number<'_>, (b, b_first): Number<'_>) -> Ordering {
    match (a.strip_prefix(b"-"), b.strip_prefix(b"-")) {
        (None, None) => compare_unsigned(a, b, (a_first, b_first)),
        (Some(a), Some(b)) => compare_unsigned(a, b, (b'-', b'-')).reverse(),
        (Some(a), None) if is_nonzero(a) || is_nonzero(b) => Ordering::Less,
        (None, Some(b)) if is_nonzero(a) || is_nonzero(b) => Ordering::Greater,
        _ => Ordering::Equal,
    }
}

/// `firsts` are the bytes at which the slices began, which stand in for a side that is used up.
fn compare_unsigned(a: &[u8], b: &[u8], firsts: (u8, u8)) -> Ordering {
    let ((a_whole, a), (b_whole, b)) = (split_digits(skip_zeros(a)), split_digits(skip_zeros(b)));
    (a_whole.len(), a_whole).cmp(&(b_whole.len(), b_whole)).then_with(|| {
        let next = |rest: &[u8], first: u8| *rest.first().unwrap_or(&first);
        let (x, y) = (next(a, firsts.0), next(b, firsts.1));
        match (a.strip_prefix(b"."), b.strip_prefix(b".")) {
            (None, None) if x != b'.' && y != b'.' => (x as i8).cmp(&(y as i8)),
            // An empty slice at a point makes a point of the other side's next byte too.
            (None, None) => {
                compare_fractions(a.get(1..).unwrap_or_default(), b.get(1..).unwrap_or_default())
            }
            (a, b) => compare_fractions(a.unwrap_or_default(), b.unwrap_or_default()),
        }
    })
}

fn compare_fractions(a: &[u8], b: &[u8]) -> Ordering {
    let shared = shared_len(a, b);
    let digit = |byte: &u8| byte.is_ascii_digit().then_some(*byte);
    match (&a[shared..], &b[shared..]) {
        ([x, ..], [y, ..]) => digit(x).cmp(&digit(y)),
        (a, b) => has_leading_value(a).cmp(&has_leading_value(b)),
    }
}

fn is_nonzero(text: &[u8]) -> bool {
    let text = skip_zeros(text);
    has_leading_value(text.strip_prefix(b".").unwrap_or(text))
}

/// Whether a digit other than 0 follows the leading zeros.
fn has_leading_value(text: &[u8]) -> bool {
    skip_zeros(text).first().is_some_and(u8::is_ascii_digit)
}

fn skip_zeros(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| byte == b'0').count()..]
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
