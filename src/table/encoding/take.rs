//! Decodes values, a column at a time.

use bumpalo::Bump;

use super::{
    DIGIT_BITS, Direction, EMPTY, HIGH, NULL_FIRST, NULL_LAST, PAIR, TOP_BITS, ZERO, double_of,
    plain_len,
};
use crate::record::field::{Field, PADDING};
use crate::record::fixed::{Fixed, POWERS};
use crate::record::simd;
use crate::table::array::{Array, Numbers, Values, padded, rows_with};
use crate::table::types::Type;

/// Reads the next value of each row, and moves `rows` past it. None if the bytes are not values.
pub fn take<'a>(
    of: Type,
    direction: Direction,
    rows: &mut [Field<'a>],
    arena: &'a Bump,
) -> Option<Array<'a>> {
    let descending = direction.descending;
    Some(match of {
        Type::Boolean => {
            let (truths, nulls) = take_each(rows, arena, |rest| {
                let truth = rest[0] != ZERO;
                *rest = rest.after(1);
                Some(truth != descending)
            })?;
            Array::new(Values::Boolean(truths), nulls)
        }
        Type::Double => {
            let (numbers, nulls) = take_each(rows, arena, |rest| {
                let rank = take_long_integer(rest)? as i64;
                Some(double_of(if descending { !rank } else { rank }))
            })?;
            Array::new(Values::Double(numbers), nulls)
        }
        _ if of.is_text() => {
            let (texts, nulls) = match descending {
                true => take_each(rows, arena, |rest| take_descending(rest, arena)),
                false => take_texts(rows, arena),
            }?;
            Array::new(Values::Text(texts), nulls)
        }
        _ => {
            let numbers = take_numbers(rows, descending, arena)?;
            (of == Type::Number || matches!(numbers.values, Values::Scaled(_, 0)))
                .then_some(numbers)?
        }
    })
}

/// As `take`, for ascending columns.
pub fn take_rows<'a>(
    types: &[Type],
    rows: &mut [Field<'a>],
    arena: &'a Bump,
) -> Option<Vec<Array<'a>>> {
    types.iter().map(|&of| take(of, Direction::ASCENDING, rows, arena)).collect()
}

#[inline(never)]
fn take_numbers<'a>(
    rows: &mut [Field<'a>],
    descending: bool,
    arena: &'a Bump,
) -> Option<Array<'a>> {
    const UNUSUAL: u8 = u8::MAX;
    let mut numbers = Numbers::new(rows.len(), arena);
    let ((digits, scales), usual) = (numbers.scaled_mut(), &mut *rows);
    simd::vectorized(
        #[inline(always)]
        move || {
            for ((rest, digits), scale) in usual.iter_mut().zip(digits).zip(scales) {
                (*digits, *scale) = take_scaled(rest).unwrap_or((0, UNUSUAL));
                *digits = if descending { -*digits } else { *digits };
            }
        },
    );
    for &row in rows_with(numbers.scaled_mut().1, UNUSUAL, arena) {
        let rest = &mut rows[row as usize];
        let number = if take_null(rest)? { None } else { Some(take_number(rest)?) };
        numbers.set(row as usize, number.map(|it| if descending { -it } else { it }));
    }
    Some(numbers.finish())
}

#[inline(never)]
fn take_texts<'a>(
    rows: &mut [Field<'a>],
    arena: &'a Bump,
) -> Option<(&'a [Field<'a>], &'a [bool])> {
    let texts = arena.alloc_slice_fill_default(rows.len());
    let nulls = arena.alloc_slice_fill_default(rows.len());
    for ((rest, text), is_null) in rows.iter_mut().zip(&mut *texts).zip(&mut *nulls) {
        let len = plain_len(*rest);
        if len > 0 && rest.window::<1>()[0] < HIGH && rest.get(len) == Some(&0) {
            (*text, *rest) = (rest.part(0, len), rest.after(len + 1));
        } else if take_null(rest)? {
            *is_null = true;
        } else {
            *text = take_unusual_text(rest, arena)?;
        }
    }
    Some((texts, nulls))
}

#[inline(always)]
fn take_null(rest: &mut Field<'_>) -> Option<bool> {
    let is_null = matches!(*rest.first()?, NULL_FIRST | NULL_LAST);
    *rest = rest.after(is_null.into());
    Some(is_null)
}

#[inline(always)]
fn take_each<'a, T: Copy + Default>(
    rows: &mut [Field<'a>],
    arena: &'a Bump,
    take: impl Fn(&mut Field<'a>) -> Option<T>,
) -> Option<(&'a [T], &'a [bool])> {
    let values = arena.alloc_slice_fill_default(rows.len());
    let nulls = arena.alloc_slice_fill_default(rows.len());
    for ((rest, value), is_null) in rows.iter_mut().zip(&mut *values).zip(&mut *nulls) {
        *is_null = take_null(rest)?;
        if !*is_null {
            *value = take(rest)?;
        }
    }
    Some((values, nulls))
}

#[inline(never)]
fn take_unusual_text<'a>(rest: &mut Field<'a>, arena: &'a Bump) -> Option<Field<'a>> {
    let text = rest.after(usize::from(rest[0] == HIGH));
    let (escaped, _) = crate::record::key::cut_after_text(&text)?;
    *rest = text.after(escaped.len());
    Some(if escaped == EMPTY {
        Field::default()
    } else {
        padded(&crate::record::key::texts(escaped), arena)
    })
}

fn take_descending<'a>(rest: &mut Field<'a>, arena: &'a Bump) -> Option<Field<'a>> {
    // Inside the text, 0xFF is always followed by 0xFE.
    let mut ends = memchr::memchr_iter(0xFF, rest);
    let end = ends.find(|&at| rest.get(at + 1) == Some(&0xFF))?;
    let (mut bytes, mut len) = (rest.bytes().get(1..end)?.iter().copied(), 0);
    let room = arena.alloc_slice_fill_copy(end + PADDING, 0);
    while let Some(byte) = bytes.next() {
        room[len] = match byte {
            0xFF => bytes.next().map(|_| 0)?,
            2 => !(bytes.next()? & 3),
            byte => !byte,
        };
        len += 1;
    }
    *rest = rest.after(end + 2);
    Field::new(room, len)
}

/// Reads a short number as digits and scale. For a long or a missing one it gives none, and reads
/// nothing.
#[inline(always)]
pub fn take_scaled(rest: &mut Field<'_>) -> Option<(i64, u8)> {
    let window: [u8; 16] = rest.window();
    let sign = i64::from(window[0] >> 7) - 1;
    let mut count = u32::from(window[0] ^ ZERO ^ sign as u8);
    let (mut len, mut start, mut top) = (1 + count as usize, 1, sign);
    if count > 9 || len > rest.len() {
        return None;
    } else if count == 9 {
        (top, start, count) = (sign << DIGIT_BITS | i64::from(window[1] & 0x7F), 2, 8);
    }
    let bytes = u64::from_be_bytes(rest.after(start).window()) & !TOP_BITS;
    let quarters = bytes & 0x7F_007F_007F_007F | (bytes & 0x7F00_7F00_7F00_7F00) >> 1;
    let halves = quarters & 0x3FFF_0000_3FFF | (quarters & 0x3FFF_0000_3FFF_0000) >> 2;
    let bits = halves & 0xFFF_FFFF | (halves & 0xFFF_FFFF_0000_0000) >> 4;
    let value = (bits >> (56 - DIGIT_BITS * count)) as i64 | top << (DIGIT_BITS * count);
    let (mut digits, mut scale, mut has_more) = (value >> 1, 0, value & 1 == 1);
    while has_more {
        let pair = rest.get(len).filter(|_| scale < 18)?.wrapping_sub(PAIR);
        digits = digits
            .checked_mul(100)?
            .checked_add(i64::from(pair / 2))
            .filter(|&it| it != i64::MIN)?;
        (len, scale, has_more) = (len + 1, scale + 2, pair % 2 == 1);
    }
    *rest = rest.after(len);
    Some((digits, scale))
}

#[inline(never)]
pub fn take_number(rest: &mut Field<'_>) -> Option<Fixed> {
    let value = take_long_integer(rest)?;
    let (mut limbs, mut count, mut has_more) = ([0; 2], 0, value & 1 == 1);
    while has_more {
        let pair = rest.get(count)?.checked_sub(PAIR).filter(|&pair| pair < 200)?;
        *limbs.get_mut(count / 9)? += u64::from(pair / 2) * POWERS[16 - count % 9 * 2];
        (count, has_more) = (count + 1, pair % 2 == 1);
    }
    *rest = rest.after(count);
    Fixed::from_parts(value >> 1, limbs[0], limbs[1])
}

fn take_long_integer(rest: &mut Field<'_>) -> Option<i128> {
    let first = *rest.first()?;
    let sign = i128::from(first >> 7) - 1;
    let end = 1 + usize::from(first ^ ZERO ^ sign as u8);
    let digits = rest.get(1..end)?.iter();
    let value = digits.fold(sign, |value, digit| value << DIGIT_BITS | i128::from(digit & 0x7F));
    *rest = rest.after(end);
    Some(value)
}
