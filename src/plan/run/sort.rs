//! Sorted rows, or the best N of each group. A key is the group, a mark, and then the whole row.

use anyhow::Result;
use bumpalo::Bump;

use super::output::Output;
use super::pruner::Pruner;
use super::records::{Records, damaged};
use super::{Sink, Target};
use crate::plan::node::Limit;
use crate::plan::steps::Sorting;
use crate::record::field::{Field, PADDING};
use crate::record::key::{self, MARK};
use crate::shapes::best::LastGroup;
use crate::table::array::{Array, Batch, LONG_BYTES, recycle};
use crate::table::encoding::{Direction, Encoder, Piece, take};
use crate::table::types::Type;
use crate::task::{Collect, Setup, Sorted};

/// The first columns, each in its direction, with a mark after each of `marks` columns.
pub fn sorted_pieces<'a>(
    columns: &[Array<'a>],
    order: &[(Type, Direction)],
    marks: &[usize],
) -> Vec<Piece<'a>> {
    let columns = columns.iter().zip(order);
    let mut pieces: Vec<_> =
        columns.map(|(&it, &(_, direction))| Piece::Column(it, direction)).collect();
    marks.iter().rev().for_each(|&at| pieces.insert(at, Piece::Byte(MARK)));
    pieces
}

/// Decodes keys that were made of `sorted_pieces`.
pub fn take_sorted<'a>(
    order: &[(Type, Direction)],
    marks: &[usize],
    rows: &mut [Field<'a>],
    arena: &'a Bump,
) -> Result<Vec<Array<'a>>> {
    let columns = order.iter().enumerate().map(|(at, &(of, direction))| {
        let skipped = marks.iter().filter(|&&mark| mark == at).count();
        if skipped > 0 {
            rows.iter_mut().for_each(|row| *row = row.after(skipped.min(row.len())));
        }
        take(of, direction, rows, arena).ok_or_else(damaged)
    });
    columns.collect()
}

pub struct Sorter<'p> {
    sorting: &'p Sorting,
    pruner: Option<Pruner>,
    encoder: Encoder,
}

impl<'p> Sorter<'p> {
    pub fn new(sorting: &'p Sorting, setup: Setup) -> Self {
        Self {
            sorting,
            pruner: Pruner::new(sorting.limit.end(), setup),
            encoder: Encoder::default(),
        }
    }
}

/// With no mark, each key is a group of its own, so the rows can be reduced side by side.
fn marks(sorting: &Sorting) -> Vec<usize> {
    let has_mark = sorting.limit != Limit::default() || sorting.groups > 0;
    Vec::from_iter(has_mark.then_some(sorting.groups))
}

impl Sink for Sorter<'_> {
    fn take(&mut self, _side: usize, batch: Batch<'_>, out: &mut Target<'_>) -> Result<()> {
        let mut pieces = sorted_pieces(batch.columns, &self.sorting.columns, &marks(self.sorting));
        pieces.push(Piece::PaddingIfLong);
        match self.pruner.as_mut().filter(|_| !Piece::have_long_text(&pieces)) {
            Some(pruner) => pruner.take(batch.len(), &pieces, self.sorting.groups, out),
            None => out.send_keys(&self.encoder.encode(batch.len(), &pieces)),
        }
        self.encoder.release_long_row();
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Collect) {
        self.pruner.iter_mut().for_each(|pruner| pruner.flush(out));
    }
}

pub fn reduce(sorting: &Sorting, records: &mut dyn Sorted, out: &mut Output<'_>) -> Result<()> {
    let (mut rows, mut arena, mut last, mut seen) =
        (Records::default(), Bump::new(), LastGroup::default(), 0);
    let marks = marks(sorting);
    let mut send = |rows: Vec<Field<'_>>| {
        let columns = take_sorted(&sorting.columns, &marks, arena.alloc_slice_copy(&rows), &arena)?;
        out.send(&columns, rows.len())?;
        recycle(&mut arena);
        anyhow::Ok(())
    };
    while let Some((key, _)) = records.next()? {
        if !marks.is_empty() {
            if last.changes_to(key::group(key))? {
                seen = 0;
            }
            seen += 1;
            if !sorting.limit.keeps(seen - 1) {
                continue;
            }
        }
        let is_padded = key.len() > LONG_BYTES;
        if !is_padded {
            rows.push(key);
        }
        if is_padded || rows.is_full() {
            send(rows.fields())?;
            rows.clear();
        }
        if is_padded {
            send(Vec::from_iter(Field::new(key, key.len() - PADDING)))?;
        }
    }
    send(rows.fields())
}
