//! Encodes a batch of rows, a column at a time.
//!
//! Each row gets room for the longest that it can be. So a column is one short loop, in which no
//! row waits for the length of the one before.

use std::ops::Range;

use bumpalo::Bump;

use super::{Direction, HIGH, plain_len, put, write_scaled};
use crate::record::field::{Field, PADDING};
use crate::record::simd;
use crate::shuffle::mapping::release_pages;
use crate::table::array::{Array, LONG_BYTES, Values};

/// The columns of so many rows are done together, while their bytes are in the nearest cache.
const CHUNK_ROWS: usize = 256;

/// A larger buffer is not kept for the next batch.
const KEPT_BYTES: usize = 8 * LONG_BYTES;

/// What comes next in each row.
#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Column(Array<'a>, Direction),
    Byte(u8),
    /// `PADDING` spaces, in a row that is longer than `LONG_BYTES`. It can then be read as a
    /// `Field` wherever it lies.
    PaddingIfLong,
}

impl<'a> Piece<'a> {
    pub fn columns(columns: &[Array<'a>], direction: Direction) -> Vec<Self> {
        columns.iter().map(|&column| Self::Column(column, direction)).collect()
    }

    pub fn column(&self) -> Option<Array<'a>> {
        if let Self::Column(column, _) = self { Some(*column) } else { None }
    }

    /// The same pieces, for the chosen rows.
    pub fn gather(pieces: &[Self], rows: &[u32], arena: &'a Bump) -> Vec<Self> {
        let gathered = pieces.iter().map(|&piece| match piece {
            Self::Column(column, direction) => Self::Column(column.gather(rows, arena), direction),
            _ => piece,
        });
        gathered.collect()
    }

    pub fn have_long_text(pieces: &[Self]) -> bool {
        pieces.iter().filter_map(Self::column).any(|column| column.has_long_text())
    }

    /// The most that it adds to a row, besides twice the length of a text.
    fn room(&self) -> usize {
        match self {
            Self::Column(Array { values: Values::Text(_), .. }, _) => 3,
            Self::Column(Array { values: Values::Wide(_), .. }, _) => 40,
            Self::Column(..) => 20,
            Self::Byte(_) => 1,
            Self::PaddingIfLong => PADDING,
        }
    }
}

#[derive(Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    starts: Vec<usize>,
    ends: Vec<usize>,
}

impl Encoder {
    /// The bytes of each of `len` rows.
    #[inline(never)]
    pub fn encode(&mut self, len: usize, pieces: &[Piece<'_>]) -> Vec<Field<'_>> {
        let total = self.make_room(len, pieces);
        let Self { bytes, starts, ends } = self;
        for first in (0..len).step_by(CHUNK_ROWS) {
            let rows = first..len.min(first + CHUNK_ROWS);
            for piece in pieces {
                let (starts, ends) = (&starts[rows.clone()], &mut ends[rows.clone()]);
                match *piece {
                    Piece::Column(column, direction) => {
                        Chunk { bytes, ends, column, direction, rows: rows.clone() }.write();
                    }
                    Piece::Byte(byte) => write_byte(bytes, ends, byte),
                    Piece::PaddingIfLong if total <= LONG_BYTES => {}
                    Piece::PaddingIfLong => {
                        for (_, end) in
                            starts.iter().zip(ends).filter(|(at, end)| **end - **at > LONG_BYTES)
                        {
                            bytes[*end..][..PADDING].fill(b' ');
                            *end += PADDING;
                        }
                    }
                }
            }
        }
        let all = Field::new(bytes, total).expect("it has room for the padding");
        starts.iter().zip(&*ends).map(move |(&start, &end)| all.part(start, end)).collect()
    }

    /// Frees its memory if a long row has made that large.
    pub fn release_long_row(&mut self) {
        if self.bytes.len() > KEPT_BYTES {
            self.bytes = Vec::new();
        }
    }

    /// Decides where each row starts, and returns where the last one's room ends.
    fn make_room(&mut self, len: usize, pieces: &[Piece<'_>]) -> usize {
        self.release_long_row();
        // A piece may write up to `PADDING` bytes past its own end.
        let fixed = PADDING + pieces.iter().map(Piece::room).sum::<usize>();
        self.starts.clear();
        self.starts.resize(len, fixed);
        for column in pieces.iter().filter_map(Piece::column) {
            if let Values::Text(texts) = column.values {
                self.starts.iter_mut().zip(texts).for_each(|(room, text)| *room += 2 * text.len());
            }
        }
        let mut total = 0;
        self.starts.iter_mut().for_each(|start| (*start, total) = (total, total + *start));
        self.ends.clone_from(&self.starts);
        if self.bytes.len() < total + PADDING {
            // Zeroed memory comes from the system untouched, so room that is not used costs nothing.
            self.bytes = Vec::new();
            self.bytes = vec![0; total + total / 4 + PADDING];
        }
        total
    }
}

#[inline(never)]
fn write_byte(bytes: &mut [u8], ends: &mut [usize], byte: u8) {
    for end in ends {
        bytes[*end] = byte;
        *end += 1;
    }
}

/// Some rows of a column, and where each goes on.
struct Chunk<'a> {
    bytes: &'a mut [u8],
    ends: &'a mut [usize],
    column: Array<'a>,
    direction: Direction,
    rows: Range<usize>,
}

impl Chunk<'_> {
    #[inline(never)]
    fn write(self) {
        let descending = self.direction.descending;
        let scaled = |scale| {
            #[inline(always)]
            move |digits, room: &mut [u8]| {
                write_scaled(digits, scale, descending, room.first_chunk_mut()?)
            }
        };
        simd::vectorized(
            #[inline(always)]
            move || match self.column.values {
                Values::Text(texts) if !descending => self.each(
                    texts,
                    #[inline(always)]
                    |text, room| write_plain_text(text, room),
                ),
                // A known scale spares a division.
                Values::Scaled(numbers, 0) => self.each(numbers, scaled(0)),
                Values::Scaled(numbers, 2) => self.each(numbers, scaled(2)),
                Values::Scaled(numbers, scale) => self.each(numbers, scaled(scale)),
                _ => self.write_any(),
            },
        );
    }

    /// `quick` writes a usual value and returns its length.
    #[inline(always)]
    fn each<T: Copy>(self, values: &[T], quick: impl Fn(T, &mut [u8]) -> Option<usize>) {
        let Self { bytes, ends, column, direction, rows } = self;
        let (nulls, mut spare) = (column.nulls.unwrap_or_default(), Vec::new());
        for ((row, &value), end) in rows.clone().zip(&values[rows]).zip(ends) {
            let room = &mut bytes[*end..];
            *end += if nulls.get(row) == Some(&true) {
                room[0] = direction.null();
                1
            } else if let Some(len) = quick(value, room) {
                len
            } else {
                write_any(&column, row, direction, room, &mut spare)
            };
        }
    }

    #[inline(never)]
    fn write_any(self) {
        let (Self { bytes, ends, column, direction, rows }, mut spare) = (self, Vec::new());
        for (row, end) in rows.zip(ends) {
            *end += write_any(&column, row, direction, &mut bytes[*end..], &mut spare);
        }
    }
}

#[inline(always)]
fn write_plain_text(text: Field<'_>, room: &mut [u8]) -> Option<usize> {
    if text.len() > LONG_BYTES
        || plain_len(text) < text.len()
        || text.is_empty()
        || text.window::<1>()[0] >= HIGH
    {
        return None;
    }
    room[..PADDING].copy_from_slice(&text.window::<PADDING>());
    for start in (PADDING..text.len()).step_by(PADDING) {
        room[start..][..PADDING].copy_from_slice(&text.after(start).window::<PADDING>());
    }
    room[text.len()] = 0;
    Some(text.len() + 1)
}

/// Writes any value by way of `spare`, and returns its length.
#[inline(never)]
fn write_any(
    column: &Array<'_>,
    row: usize,
    direction: Direction,
    room: &mut [u8],
    spare: &mut Vec<u8>,
) -> usize {
    spare.clear();
    if let (Values::Text(texts), false) = (column.values, column.is_null(row))
        && texts[row].len() > LONG_BYTES
    {
        return write_long_text(texts[row], direction, room, spare);
    }
    put(column, row, direction, spare);
    room[..spare.len()].copy_from_slice(spare);
    spare.len()
}

/// Encodes the text a stretch at a time, so that no other whole copy is in memory. Between two stretches it
/// leaves out the bytes that end one text and start the next.
#[cold]
fn write_long_text(
    text: Field<'_>,
    direction: Direction,
    room: &mut [u8],
    spare: &mut Vec<u8>,
) -> usize {
    let (mut len, ending) = (0usize, 1 + usize::from(direction.descending));
    for start in (0..text.len()).step_by(LONG_BYTES) {
        let stretch = text.part(start, text.len().min(start + LONG_BYTES));
        spare.clear();
        put(&Values::Text(&[stretch]).into(), 0, direction, spare);
        let has_lead = direction.descending || stretch[0] >= HIGH;
        let kept = &spare[usize::from(start > 0 && has_lead)..];
        len = len.saturating_sub(ending);
        room[len..][..kept.len()].copy_from_slice(kept);
        len += kept.len();
        release_pages();
    }
    len
}
