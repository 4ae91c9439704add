//! Window functions. A row's key is its partition, a mark, its order, a mark and its other columns.
//!
//! An aggregate may cover rows that come later: the whole partition, or the rows that tie with this
//! one. The mappers fold those into partial states, under keys that sort just before the rows. So
//! the reducer knows each result in time, and never holds a partition in memory.

use anyhow::Result;
use bumpalo::Bump;

use super::folder::{Folder, args};
use super::output::Output;
use super::pruner::Pruner;
use super::records::{Records, damaged};
use super::sort::{sorted_pieces, take_sorted};
use super::{Sink, Target};
use crate::plan::aggregates::{Accumulator, Aggregate};
use crate::plan::eval::{Context, Failures};
use crate::plan::node::{Frame, WindowFunction};
use crate::plan::steps::Windowing;
use crate::record::field::Field;
use crate::record::key::{self, MARK};
use crate::record::lines::BLOCK_BYTES;
use crate::shapes::best::LastGroup;
use crate::table::array::{Array, BATCH_ROWS, Batch, NO_ROW, Values, recycle};
use crate::table::encoding::{Encoder, Piece};
use crate::task::{Collect, Setup, Sorted};

/// The frames whose states come from the mappers.
const FOLDED: [Frame; 2] = [Frame::Whole, Frame::Range];

/// Ends a row's key, so that it is longer than the keys of states even if it has no other columns.
const ROW: u8 = b'r';

fn aggregates(windowing: &Windowing, frame: Frame) -> impl Iterator<Item = &Aggregate> {
    windowing.functions.iter().filter_map(move |function| match function {
        WindowFunction::Aggregate(aggregate, own) if *own == frame => Some(aggregate),
        _ => None,
    })
}

pub struct Partitioner<'p> {
    windowing: &'p Windowing,
    folders: [Folder<'p>; 2],
    pruner: Option<Pruner>,
    encoder: Encoder,
}

impl<'p> Partitioner<'p> {
    pub fn new(windowing: &'p Windowing, setup: Setup) -> Self {
        let folders =
            FOLDED.map(|frame| Folder::new(aggregates(windowing, frame), setup.memory / 2, false));
        Self {
            windowing,
            folders,
            pruner: Pruner::new(windowing.best, setup),
            encoder: Encoder::default(),
        }
    }
}

impl Sink for Partitioner<'_> {
    fn take(&mut self, _side: usize, batch: Batch<'_>, out: &mut Target<'_>) -> Result<()> {
        let Windowing { columns: all, partition, order, .. } = self.windowing;
        let mut pieces = sorted_pieces(batch.columns, all, &[*partition, partition + order]);
        pieces.push(Piece::Byte(ROW));
        if let Some(pruner) = self.pruner.as_mut().filter(|_| !Piece::have_long_text(&pieces)) {
            pruner.take(batch.len(), &pieces, *partition, out);
            return Ok(());
        }
        let mut keys = self.encoder.encode(batch.len(), &pieces);
        out.show(&keys);
        out.send_keys(&keys);
        for (marks, folder) in
            self.folders.iter_mut().enumerate().rev().filter(|(_, it)| !it.is_unused())
        {
            for key in &mut keys {
                let end = (0..=marks).fold(0, |end, _| end + key.after(end).until_byte(MARK) + 1);
                *key = key.part(0, end);
            }
            folder.add(&keys, batch, out.records)?;
        }
        self.encoder.release_long_row();
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Collect) {
        self.folders.iter_mut().for_each(|folder| folder.finish(out));
        self.pruner.iter_mut().for_each(|pruner| pruner.flush(out));
    }
}

/// Where a row stands in its partition.
#[derive(Clone, Copy, Default)]
struct Position {
    number: i64,
    rank: i64,
    dense_rank: i64,
}

/// Partial states, each with the number of the buffered row that it comes before.
#[derive(Default)]
struct States {
    records: Records,
    rows: Vec<usize>,
}

/// An aggregate, with its state at the last row that was sent.
type Running = (Box<dyn Accumulator>, Vec<u8>);

struct Reducer<'p> {
    windowing: &'p Windowing,
    /// The first `done` have been sent, and are kept for `lag`. The last ones wait for `lead`.
    rows: Records,
    positions: Vec<Position>,
    done: usize,
    /// How many rows `lag` looks back.
    back: usize,
    states: [States; 2],
    /// One for each function that is an aggregate.
    accumulators: Vec<Option<Running>>,
    arena: Bump,
}

pub fn reduce(windowing: &Windowing, records: &mut dyn Sorted, out: &mut Output<'_>) -> Result<()> {
    let offsets = windowing.functions.iter().map(|function| match function {
        WindowFunction::Shift { offset, .. } => *offset,
        _ => 0,
    });
    let (back, ahead) = offsets.fold((0, 0), |(back, ahead), it| ((-it).max(back), it.max(ahead)));
    let (back, ahead) = (back as usize, ahead as usize);
    let accumulators = windowing.functions.iter().map(|function| match function {
        WindowFunction::Aggregate(aggregate, _) => Some((aggregate.accumulator(), Vec::new())),
        _ => None,
    });
    let (rows, positions, states, arena) = Default::default();
    let accumulators = accumulators.collect();
    let mut reducer =
        Reducer { windowing, rows, positions, done: 0, back, states, accumulators, arena };
    let (mut last_partition, mut last_order) = (LastGroup::default(), LastGroup::default());
    let (mut position, mut kept_bytes) = (Position::default(), 0);
    // Peers are the rows that tie in the order.
    let needs_peers = windowing.functions.iter().any(|function| {
        use WindowFunction::{Aggregate, RowNumber, Shift};
        !matches!(function, RowNumber | Shift { .. } | Aggregate(_, Frame::Rows))
    });
    while let Some((key, value)) = records.next()? {
        let (partition, rest) = key::cut_at_mark(key).ok_or_else(damaged)?;
        let order_len = if needs_peers { key::group(rest).len() } else { 0 };
        if order_len == rest.len() {
            let states = &mut reducer.states[usize::from(!rest.is_empty())];
            states.records.push(value);
            states.rows.push(reducer.rows.len());
            continue;
        }
        position.number += 1;
        let has_new_order = needs_peers && last_order.changes_to(&rest[..order_len])?;
        if last_partition.changes_to(partition)? {
            position = Position { number: 1, rank: 1, dense_rank: 1 };
        } else if has_new_order {
            (position.rank, position.dense_rank) = (position.number, position.dense_rank + 1);
        }
        reducer.rows.push(key);
        reducer.positions.push(position);
        let ready = reducer.rows.len().saturating_sub(reducer.done + ahead);
        if ready >= BATCH_ROWS || ready > 0 && reducer.rows.bytes() > 2 * (kept_bytes + BLOCK_BYTES)
        {
            reducer.send(reducer.done + ready, out)?;
            kept_bytes = reducer.rows.bytes();
        }
    }
    reducer.send(reducer.rows.len(), out)
}

impl Reducer<'_> {
    /// Sends the rows up to `end`.
    fn send(&mut self, end: usize, out: &mut Output<'_>) -> Result<()> {
        let Self { windowing, rows, positions, done, back, states, accumulators, arena, .. } = self;
        let (range, marks) =
            (*done..end, [windowing.partition, windowing.partition + windowing.order]);
        let all = take_sorted(&windowing.columns, &marks, &mut rows.fields(), arena)?;
        let (own, failures) = (&positions[range.clone()], Failures::default());
        let mut columns: Vec<_> = all.iter().map(|column| column.slice(range.clone())).collect();
        let counts = states.each_ref().map(|states| states.rows.partition_point(|&row| row < end));
        let mut saved =
            states.each_mut().map(|States { records, rows }| (records.fields(), &*rows));
        for (function, accumulator) in windowing.functions.iter().zip(accumulators) {
            let of_position = |pick: fn(&Position) -> i64| {
                Values::Scaled(arena.alloc_slice_fill_iter(own.iter().map(pick)), 0).into()
            };
            let result = match (function, accumulator) {
                (WindowFunction::Aggregate(aggregate, frame), Some((accumulator, carried))) => {
                    let groups = Groups::new(own, *frame);
                    groups.start(&mut **accumulator, carried)?;
                    match FOLDED.iter().position(|it| it == frame) {
                        None => accumulator.update(&groups.of_rows, &args(aggregate, &columns))?,
                        Some(at) => {
                            let rows = saved[at].1[..counts[at]].iter();
                            let of_states: Vec<_> =
                                rows.map(|row| groups.of_rows[row - range.start]).collect();
                            accumulator.merge(&of_states, &mut saved[at].0)?;
                        }
                    }
                    groups.finish(&mut **accumulator, carried, arena)?
                }
                (WindowFunction::Shift { value, offset, default }, _) => {
                    let cx = Context::new(arena, own.len(), &failures);
                    let sources = range.clone().map(|row| {
                        let other = row.wrapping_add_signed(*offset as isize);
                        let is_near = positions
                            .get(other)
                            .is_some_and(|it| it.number == positions[row].number + offset);
                        std::hint::select_unpredictable(is_near, other as u32, NO_ROW)
                    });
                    let sources: Vec<_> = sources.collect();
                    let shifted = cx.eval(value, &all).gather(&sources, arena);
                    let choices: Vec<_> =
                        sources.iter().map(|&row| u32::from(row == NO_ROW)).collect();
                    cx.interleave(&[shifted, cx.eval(default, &columns)], &choices)
                }
                (WindowFunction::Rank, _) => of_position(|it| it.rank),
                (WindowFunction::DenseRank, _) => of_position(|it| it.dense_rank),
                _ => of_position(|it| it.number),
            };
            columns.push(result);
        }
        out.send(&columns, own.len())?;
        let dropped = end.saturating_sub(*back);
        rows.drop_first(dropped);
        positions.drain(..dropped);
        for (states, count) in states.iter_mut().zip(counts) {
            states.records.drop_first(count);
            states.rows.drain(..count);
            states.rows.iter_mut().for_each(|row| *row -= dropped);
        }
        *done = end - dropped;
        recycle(arena);
        Ok(())
    }
}

/// The runs of rows that share one result of an aggregate. Group 0 goes on from the batch before.
struct Groups {
    of_rows: Vec<u32>,
    /// Whether each group also covers the group before it.
    is_running: Vec<bool>,
}

impl Groups {
    fn new(positions: &[Position], frame: Frame) -> Self {
        let mut is_running = vec![false];
        let of_rows = positions.iter().map(|position| {
            let is_first = match frame {
                Frame::Whole => position.number == 1,
                Frame::Range => position.number == position.rank,
                Frame::Rows => true,
            };
            is_running.extend(is_first.then_some(position.number > 1));
            is_running.len() as u32 - 1
        });
        Self { of_rows: of_rows.collect(), is_running }
    }

    fn start(&self, accumulator: &mut dyn Accumulator, carried: &mut Vec<u8>) -> Result<()> {
        accumulator.clear();
        accumulator.grow(self.is_running.len());
        if carried.is_empty() {
            Ok(())
        } else {
            accumulator.merge(&[0], &mut [Field::of_buffer(carried)])
        }
    }

    /// The result of each row.
    fn finish<'a>(
        &self,
        accumulator: &mut dyn Accumulator,
        carried: &mut Vec<u8>,
        arena: &'a Bump,
    ) -> Result<Array<'a>> {
        for group in (1..self.is_running.len()).filter(|&group| self.is_running[group]) {
            carried.clear();
            accumulator.save(group - 1, carried);
            accumulator.merge(&[group as u32], &mut [Field::of_buffer(carried)])?;
        }
        carried.clear();
        accumulator.save(self.is_running.len() - 1, carried);
        Ok(accumulator.finish(arena)?.gather(&self.of_rows, arena))
    }
}
