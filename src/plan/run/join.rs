//! A join through the shuffle. The right side's rows of a key are held, and the left's stream past.

use anyhow::Result;
use bumpalo::Bump;

use super::matches::{Candidate, Matches};
use super::output::Output;
use super::pipeline::{explained, keep};
use super::records::{Records, damaged, make_a_batch};
use super::{Sink, Target};
use crate::plan::eval::{Context, Failures};
use crate::plan::steps::Joining;
use crate::record::key::MARK;
use crate::shapes::join::{self, HeldRows, Side, Visitor};
use crate::shuffle::mapping;
use crate::table::array::{Array, Batch, recycle, rows_with};
use crate::table::encoding::{Direction, Encoder, Piece, nulls, take_rows};
use crate::task::{Sorted, Tally};

const COUNTERS: [&str; 3] =
    ["left rows with a match", "left rows with no match", "right rows with no match"];

pub struct Joiner<'p> {
    joining: &'p Joining,
    encoder: Encoder,
}

impl<'p> Joiner<'p> {
    pub fn new(joining: &'p Joining) -> Self {
        Self { joining, encoder: Encoder::default() }
    }

    /// With `are_alone`, each row has a missing key.
    fn send(&mut self, side: usize, batch: Batch<'_>, are_alone: bool, out: &mut Target<'_>) {
        let role = [Side::Streamed, Side::Held][side] as u8;
        let mut pieces = Piece::columns(batch.columns, Direction::NULLS_FIRST);
        // A missing key equals nothing, so each side has a group of its own for it.
        let ending = are_alone.then_some(role).into_iter().chain([MARK, role]).map(Piece::Byte);
        pieces.splice(self.joining.keys.len()..self.joining.keys.len(), ending);
        let records = self.encoder.encode(batch.len(), &pieces);
        out.show(&records);
        if side == 1 || self.joining.is_ordered {
            out.send_keys(&records);
        } else {
            // Cells that need no sorting are a value, which lets a run store their key once.
            for record in records {
                let (key, cells) = record.split_at(record.until_byte(MARK) + 2);
                out.records.push(0, key, cells);
            }
        }
        self.encoder.release_long_row();
    }
}

impl Sink for Joiner<'_> {
    fn take(&mut self, side: usize, batch: Batch<'_>, out: &mut Target<'_>) -> Result<()> {
        let (arena, failures) = Default::default();
        let cx = Context::new(&arena, batch.len(), &failures);
        let Some(is_alone) = cx.nulls(&batch.columns[..self.joining.keys.len()]) else {
            self.send(side, batch, false, out);
            return Ok(());
        };
        for are_alone in [false, true].into_iter().take(1 + usize::from(self.joining.keeps[side])) {
            self.send(
                side,
                batch.gather(rows_with(is_alone, are_alone, &arena), &arena),
                are_alone,
                out,
            );
        }
        Ok(())
    }
}

pub fn reduce(
    joining: &Joining,
    memory: usize,
    records: &mut dyn Sorted,
    out: &mut Output<'_>,
    tally: &mut Tally,
) -> Result<()> {
    let blanks = joining.others.each_ref().map(|types| nulls(types.len()));
    let mut pairs = Pairs {
        joining,
        blanks,
        pending: Pending::default(),
        matches: Matches::new(joining.keeps[1]),
        arena: Bump::new(),
        out,
    };
    let counts = join::merge(records, memory, !joining.is_ordered, &mut pairs)?;
    if joining.condition.is_none() {
        COUNTERS.into_iter().zip(counts).for_each(|(name, count)| tally.count(name, count));
    }
    pairs.send()
}

struct Pairs<'a, 'out> {
    joining: &'a Joining,
    /// Each side's other cells, all missing.
    blanks: [Vec<u8>; 2],
    pending: Pending,
    matches: Matches,
    arena: Bump,
    out: &'a mut Output<'out>,
}

/// The joined rows of the next batch.
#[derive(Default)]
struct Pending {
    candidates: Vec<Candidate>,
    /// The left's other cells of each row.
    lefts: Records,
    /// The right's other cells, and the key. Neighbouring rows share them, to decode them once.
    rights: Records,
    /// Each row's place in `rights`.
    places: Vec<u32>,
    /// The last of `rights` is that of this candidate, under the current key.
    last: Option<Candidate>,
    /// The size of the rows, with shared cells counted each time.
    bytes: usize,
}

impl Pending {
    #[inline(always)]
    fn add(&mut self, candidate: Candidate, key: &[u8], left: &[u8], right: &[u8]) {
        self.lefts.push(left);
        if self.last.replace(candidate) != Some(candidate) {
            self.rights.add(|row| {
                mapping::append(row, right);
                mapping::append(row, key);
            });
        }
        self.places.push(self.rights.len() as u32 - 1);
        self.candidates.push(candidate);
        self.bytes += left.len() + right.len() + key.len();
    }

    fn clear(&mut self) {
        self.candidates.clear();
        self.lefts.clear();
        self.rights.clear();
        self.places.clear();
        (self.last, self.bytes) = (None, 0);
    }
}

impl Visitor for Pairs<'_, '_> {
    #[inline(always)]
    fn stream(
        &mut self,
        key: &[u8],
        cells: &[u8],
        repeats: u64,
        held: &mut HeldRows,
    ) -> Result<()> {
        // Equal rows are paired together to keep the results in order, unless each must be followed
        // to its end to see whether it has a match.
        let has_condition = self.joining.condition.is_some();
        let (rounds, copies) = if has_condition { (repeats, 1) } else { (1, repeats) };
        for _ in 0..rounds {
            let mut number = 0;
            held.each(
                #[inline(always)]
                |right| {
                    for _ in 0..copies {
                        self.add(Candidate::Pair(number), key, Some(cells), Some(right))?;
                    }
                    number += 1;
                    Ok(())
                },
            )?;
            if self.joining.keeps[0] && (number == 0 || has_condition) {
                (0..copies)
                    .try_for_each(|_| self.add(Candidate::LeftAlone, key, Some(cells), None))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn end_group(&mut self, key: &[u8], is_met: bool, held: &mut HeldRows) -> Result<()> {
        if self.joining.keeps[1] && (!is_met || self.joining.condition.is_some()) {
            let mut numbers = 0..;
            held.each(|right| {
                self.add(Candidate::RightAlone(numbers.next().unwrap_or(0)), key, None, Some(right))
            })?;
        }
        self.pending.last = None;
        Ok(())
    }
}

impl Pairs<'_, '_> {
    #[inline(always)]
    fn add(
        &mut self,
        candidate: Candidate,
        key: &[u8],
        left: Option<&[u8]>,
        right: Option<&[u8]>,
    ) -> Result<()> {
        let Self { pending, blanks, .. } = self;
        pending.add(candidate, key, left.unwrap_or(&blanks[0]), right.unwrap_or(&blanks[1]));
        if make_a_batch(pending.places.len(), pending.bytes) { self.send() } else { Ok(()) }
    }

    #[inline(never)]
    fn send(&mut self) -> Result<()> {
        let Self { joining, pending, matches, arena, out, .. } = self;
        let Pending { candidates, lefts, rights, places, .. } = pending;
        let (len, failures, mut rights) = (places.len(), Failures::default(), rights.fields());
        let mut take_right = |types| -> Result<Vec<_>> {
            let shared = take_rows(types, &mut rights, arena).ok_or_else(damaged)?;
            Ok(shared.iter().map(|column| column.gather(places, arena)).collect())
        };
        let left = take_rows(&joining.others[0], &mut lefts.fields(), arena).ok_or_else(damaged)?;
        let (others, keys) = ([left, take_right(&joining.others[1])?], take_right(&joining.keys)?);
        let mut columns = Vec::new();
        for (side, others) in others.into_iter().enumerate() {
            let is_absent = |row: usize| {
                matches!(
                    (candidates[row], side),
                    (Candidate::RightAlone(_), 0) | (Candidate::LeftAlone, 1)
                )
            };
            columns.extend(keys.iter().map(|&key| match joining.keeps[1 - side] {
                true => Array::new(
                    key.values,
                    arena.alloc_slice_fill_with(len, |row| key.is_null(row) | is_absent(row)),
                ),
                false => key,
            }));
            columns.extend(others);
        }
        if let Some(condition) = &joining.condition {
            let (cx, origins, mut faults) =
                (Context::new(arena, len, &failures), vec![0; len], Vec::new());
            let holds = cx
                .only(|row| matches!(candidates[row], Candidate::Pair(_)))
                .holds(condition, &columns);
            let is_kept = matches.decide(candidates, holds);
            let kept = keep(
                Batch { columns: &columns, origins: &origins },
                Some(&is_kept),
                &cx,
                &mut faults,
            );
            faults.first().map_or(Ok(()), |(_, bad)| Err(explained(bad)))?;
            out.send(kept.columns, kept.len())?;
        } else {
            out.send(&columns, len)?;
        }
        pending.clear();
        recycle(arena);
        Ok(())
    }
}
