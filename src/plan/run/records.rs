//! Encoded rows: a buffer of them, and the lines in which they pass from step to step.

use anyhow::{Error, Result, anyhow};

use crate::record::field::{Field, PADDING};
use crate::record::lines::{BLOCK_BYTES, release_long_line};
use crate::shuffle::mapping;
use crate::table::array::{BATCH_ROWS, Batch, LONG_BYTES};
use crate::table::encoding::{Direction, Encoder, Piece};
use crate::task::packs;

/// Whether so many rows of this size are enough for a batch.
#[inline(always)]
pub fn make_a_batch(rows: usize, bytes: usize) -> bool {
    rows >= BATCH_ROWS || bytes > 2 * BLOCK_BYTES
}

/// Byte strings, one after another.
#[derive(Default)]
pub struct Records {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Records {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn bytes(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Whether they make a batch.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        make_a_batch(self.len(), self.bytes.len())
    }

    #[inline(always)]
    pub fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    #[inline(always)]
    pub fn push(&mut self, record: &[u8]) {
        self.add(|bytes| mapping::append(bytes, record));
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&[u8]> {
        match self.ends[..] {
            [] => None,
            [end] => Some(&self.bytes[..end]),
            [.., start, end] => Some(&self.bytes[start..end]),
        }
    }

    /// Nothing may be added after this until `clear` or `drop_first`.
    pub fn fields(&mut self) -> Vec<Field<'_>> {
        let len = self.bytes();
        self.bytes.resize(len + PADDING, 0);
        let (all, mut start) = (Field::start_of(&mut self.bytes, len), 0);
        self.ends.iter().map(|&end| all.part(std::mem::replace(&mut start, end), end)).collect()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        release_long_line(&mut self.bytes);
    }

    pub fn drop_first(&mut self, count: usize) {
        self.bytes.truncate(self.bytes());
        let dropped = self.ends.drain(..count).next_back().unwrap_or(0);
        self.bytes.drain(..dropped);
        self.ends.iter_mut().for_each(|end| *end -= dropped);
    }
}

#[cold]
pub fn damaged() -> Error {
    anyhow!("the input is not what this query's earlier step or mapper writes")
}

/// A length from this up takes four more bytes.
const LONG: u8 = u8::MAX;

/// What stands before a row of this length in a pack.
#[inline(always)]
fn pack_len(len: usize, pack: &mut Vec<u8>) {
    pack.push(len.min(LONG.into()) as u8);
    if len >= LONG.into() {
        pack.extend_from_slice(&(len as u32).to_le_bytes());
    }
}

/// The batch's rows as a pack holds them.
pub fn encode_rows<'e>(batch: Batch<'_>, encoder: &'e mut Encoder) -> Vec<Field<'e>> {
    encoder.encode(batch.len(), &Piece::columns(batch.columns, Direction::ASCENDING))
}

#[inline(always)]
pub fn pack_row(row: Field<'_>, pack: &mut Vec<u8>) {
    pack_len(row.len(), pack);
    row.append_to(pack);
}

/// The rows of a pack. None if it is not one.
pub fn unpack_rows(mut pack: Field<'_>) -> Option<Vec<Field<'_>>> {
    let mut rows = Vec::with_capacity(BATCH_ROWS);
    while let Some(&first) = pack.first() {
        let (start, len) = match first {
            LONG => (5, u32::from_le_bytes(*pack[1..].first_chunk()?) as usize),
            len => (1, len.into()),
        };
        pack.get(start..start + len)?;
        rows.push(pack.part(start, start + len));
        pack = pack.after(start + len);
    }
    Some(rows)
}

/// Starts a line of rows, so that the line is never blank and has no byte-order mark.
const ROWS: u8 = b'r';

/// Appends rows as lines of packs. `flush` may empty `out` at any time, even within a line.
pub fn write_lines(
    rows: &[Field<'_>],
    out: &mut Vec<u8>,
    mut flush: impl FnMut(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (mut pack, mut rows) = (Vec::with_capacity(32 * rows.len()), rows.iter().peekable());
    while rows.peek().is_some() {
        out.push(ROWS);
        while pack.len() <= BLOCK_BYTES
            && let Some(&row) = rows.next()
        {
            if row.len() <= LONG_BYTES {
                pack_row(row, &mut pack);
                continue;
            }
            pack_len(row.len(), &mut pack);
            for stretch in row.chunks(BLOCK_BYTES) {
                packs::encode(&mut pack, out);
                flush(out)?;
                stretch.clone_into(&mut pack);
            }
            break;
        }
        packs::encode(&mut pack, out);
        out.push(b'\n');
        pack.clear();
    }
    Ok(())
}

/// The rows of a line, which are kept in `pack`.
pub fn read_line<'a>(line: &[u8], pack: &'a mut Vec<u8>) -> Option<Vec<Field<'a>>> {
    packs::decode(line.strip_prefix(&[ROWS])?, pack)?;
    unpack_rows(Field::of_buffer(pack))
}
