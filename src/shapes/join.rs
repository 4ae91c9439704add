//! Join: a key is the join key, a mark, a side, then that side's cells.
//!
//! The held side sorts first, so the other streams past it however long it is.

use std::io::{BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result};

use super::{Direct, Hold, Last, Reduce, Shape, foreign};
use crate::record::cells::Cells;
use crate::record::key::{self, Key, Texts};
use crate::task::emit::Batch;
use crate::task::rows::Rows;
use crate::task::{Collect, Setup, Sorted, Tally};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Side {
    Held = b'0',
    Streamed = b'1',
}

impl Key<'_> {
    /// Ends the join key, and starts the cells of a side.
    #[inline(always)]
    pub fn side(&mut self, side: Side) -> Cells<'_> {
        self.mark().0.push(side as u8);
        Cells::new(self.0)
    }
}

/// What is particular to a join. For rows to be in the order of their bytes, `pair` must write the
/// streamed cells before the held ones, unless a key holds only one row.
pub trait Pairing: Send + Sync + 'static {
    /// The counters of streamed rows that matched, of those that did not, and of held rows that
    /// did not.
    const COUNTERS: [&str; 3];

    /// Whether to hold `cells` as well, when `earlier` is the row before it under `key`.
    fn admits(&self, _key: Texts<'_>, _earlier: &[u8], _cells: &[u8]) -> Result<bool> {
        Ok(true)
    }

    /// Writes the row of a match, or of one side with no match if that is kept.
    fn pair(
        &self,
        key: Texts<'_>,
        streamed: Option<&[u8]>,
        held: Option<&[u8]>,
        rows: &mut Rows<'_>,
    ) -> std::io::Result<()>;

    fn verify(&self, _tally: &Tally) -> Result<()> {
        Ok(())
    }
}

pub struct Join<P> {
    pub pairing: P,
    /// The rows of a key may come in any order, so the streamed cells need not be sorted.
    pub any_order: bool,
}

/// Sends streamed cells as values, which lets a run store their key once.
struct Unsorted;

impl Hold<()> for Unsorted {
    fn take(&mut self, batch: &Batch<()>, out: &mut dyn Collect) {
        for (record, ()) in batch.iter() {
            let side = record.until_byte(key::MARK) + 1;
            let is_streamed = record[side] == Side::Streamed as u8;
            let (key, cells) = record.split_at(if is_streamed { side + 1 } else { record.len() });
            out.push(0, key, cells);
        }
    }
}

impl<P: Pairing> Shape for Join<P> {
    type Value = ();

    fn holder(&self, _setup: Setup) -> Box<dyn Hold<()>> {
        if self.any_order { Box::new(Unsorted) } else { Box::new(Direct) }
    }

    fn reduce(&self, input: Reduce<'_>, rows: &mut Rows<'_>) -> Result<()> {
        let mut pairs = Pairs { pairing: &self.pairing, rows };
        let counts = merge(input.records, input.memory, self.any_order, &mut pairs)?;
        P::COUNTERS
            .into_iter()
            .zip(counts)
            .for_each(|(name, count)| input.tally.count(name, count));
        Ok(())
    }

    fn verify(&self, tally: &Tally) -> Result<()> {
        self.pairing.verify(tally)
    }
}

struct Pairs<'a, 'rows, P> {
    pairing: &'a P,
    rows: &'a mut Rows<'rows>,
}

impl<P: Pairing> Visitor for Pairs<'_, '_, P> {
    const CHECKS_HELD_ROWS: bool = true;

    fn admits(&self, key: &[u8], earlier: &[u8], cells: &[u8]) -> Result<bool> {
        self.pairing.admits(Texts(key), earlier, cells)
    }

    #[inline(always)]
    fn stream(
        &mut self,
        key: &[u8],
        cells: &[u8],
        repeats: u64,
        held: &mut HeldRows,
    ) -> Result<()> {
        let mut write = |held: Option<&[u8]>| {
            Ok((0..repeats)
                .try_for_each(|_| self.pairing.pair(Texts(key), Some(cells), held, self.rows))?)
        };
        if held.count == 0 { write(None) } else { held.each(|held| write(Some(held))) }
    }

    #[inline]
    fn end_group(&mut self, key: &[u8], is_met: bool, held: &mut HeldRows) -> Result<()> {
        if is_met {
            Ok(())
        } else {
            held.each(|held| Ok(self.pairing.pair(Texts(key), None, Some(held), self.rows)?))
        }
    }
}

/// Makes the rows of a join. Each `key` ends with its mark.
pub trait Visitor {
    /// If not, `admits` is given no `earlier` cells, which spares a copy of them.
    const CHECKS_HELD_ROWS: bool = false;

    /// See `Pairing::admits`.
    fn admits(&self, _key: &[u8], _earlier: &[u8], _cells: &[u8]) -> Result<bool> {
        Ok(true)
    }

    /// Takes so many equal rows of the streamed side.
    fn stream(&mut self, key: &[u8], cells: &[u8], repeats: u64, held: &mut HeldRows)
    -> Result<()>;

    /// `is_met` tells whether the key had any streamed row.
    fn end_group(&mut self, key: &[u8], is_met: bool, held: &mut HeldRows) -> Result<()>;
}

/// Goes through sorted records, and returns the counts of `Pairing::COUNTERS`. With `any_order`, the
/// streamed cells are values rather than parts of keys.
#[inline(always)]
pub fn merge<V: Visitor>(
    records: &mut dyn Sorted,
    memory: usize,
    any_order: bool,
    visitor: &mut V,
) -> Result<[u64; 3]> {
    let held = HeldRows { memory: memory / 2, ..HeldRows::default() };
    let mut joining = Joining { visitor, held, is_met: false, counts: [0; 3] };
    // Equal streamed rows are paired together, which keeps their results in order.
    let (mut last, mut repeats) = (Last::default(), 0);
    let (mut group_len, mut is_streaming) = (0, false);
    while let Some((key, value)) = records.next()? {
        if is_streaming && last.is(key) {
            match any_order {
                true => joining.stream(&key[..group_len], value, 1)?,
                false => repeats += 1,
            }
            continue;
        }
        let earlier = last.get().unwrap_or_default();
        joining.stream_key(earlier, group_len, std::mem::take(&mut repeats))?;
        if group_len == 0 || !key.starts_with(&earlier[..group_len]) {
            joining.end_group(&earlier[..group_len])?;
            group_len = key::group(key).len();
        }
        let (group, rest) = key.split_at(group_len);
        is_streaming = rest.first() == Some(&(Side::Streamed as u8));
        match rest.split_first() {
            _ if is_streaming => repeats = u64::from(!any_order),
            Some((&side, cells)) if side == Side::Held as u8 => {
                if joining.held.count == 0
                    || joining.visitor.admits(group, &earlier[group_len + 1..], cells)?
                {
                    joining.held.push(cells).context(NO_ROOM)?;
                }
            }
            _ => return Err(foreign(key, value)),
        }
        last.set(if is_streaming || V::CHECKS_HELD_ROWS { key } else { &key[..=group_len] });
        if is_streaming && any_order {
            joining.stream(group, value, 1)?;
        }
    }
    let earlier = last.get().unwrap_or_default();
    joining.stream_key(earlier, group_len, repeats)?;
    joining.end_group(&earlier[..group_len])?;
    Ok(joining.counts)
}

const NO_ROOM: &str = "cannot keep the rows of one join key in a scratch file";

struct Joining<'a, V> {
    visitor: &'a mut V,
    held: HeldRows,
    /// A streamed row has come under this key.
    is_met: bool,
    /// As in `Pairing::COUNTERS`.
    counts: [u64; 3],
}

impl<V: Visitor> Joining<'_, V> {
    #[inline(always)]
    fn stream_key(&mut self, key: &[u8], group_len: usize, repeats: u64) -> Result<()> {
        if repeats == 0 {
            return Ok(());
        }
        self.stream(&key[..group_len], &key[group_len + 1..], repeats)
    }

    #[inline(always)]
    fn stream(&mut self, group: &[u8], cells: &[u8], repeats: u64) -> Result<()> {
        self.is_met = true;
        self.counts[usize::from(self.held.count == 0)] += repeats;
        self.visitor.stream(group, cells, repeats, &mut self.held)
    }

    #[inline]
    fn end_group(&mut self, group: &[u8]) -> Result<()> {
        let is_met = std::mem::take(&mut self.is_met);
        self.counts[2] += if is_met { 0 } else { self.held.count };
        self.visitor.end_group(group, is_met, &mut self.held)?;
        self.held.clear();
        Ok(())
    }
}

/// The held rows of one key: in memory while they fit, and the rest in a nameless scratch file.
#[derive(Default)]
pub struct HeldRows {
    memory: usize,
    count: u64,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    overflow: Option<BufWriter<std::fs::File>>,
}

impl HeldRows {
    fn push(&mut self, cells: &[u8]) -> std::io::Result<()> {
        self.count += 1;
        let bytes = self.bytes.len() + size_of_val(&self.ends[..]) + cells.len();
        if self.overflow.is_none() && bytes > self.memory {
            self.overflow = Some(BufWriter::new(tempfile::tempfile()?));
        }
        if let Some(file) = &mut self.overflow {
            file.write_all(&cells.len().to_ne_bytes())?;
            return file.write_all(cells);
        }
        self.bytes.extend_from_slice(cells);
        self.ends.push(self.bytes.len());
        Ok(())
    }

    #[inline(always)]
    pub fn each(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut start = 0;
        for &end in &self.ends {
            take(&self.bytes[std::mem::replace(&mut start, end)..end])?;
        }
        if let Some(file) = &mut self.overflow {
            file.rewind()?;
            let (mut reader, mut len, mut cells) =
                (BufReader::new(file.get_ref()), [0; _], Vec::new());
            for _ in self.ends.len() as u64..self.count {
                reader.read_exact(&mut len)?;
                cells.resize(usize::from_ne_bytes(len), 0);
                reader.read_exact(&mut cells)?;
                take(&cells)?;
            }
        }
        Ok(())
    }

    fn clear(&mut self) {
        self.count = 0;
        self.bytes.clear();
        self.ends.clear();
        self.overflow = None;
    }
}
