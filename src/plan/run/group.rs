//! Aggregates by group.
//!
//! Mappers fold rows into partial states, which they send under the group's key. An aggregate that
//! needs its values in order has a slot: its values go into keys, as the group, a mark, the slot and
//! the value. So they reach the reducer sorted, after the states, and no group is held in memory.

use anyhow::Result;
use bumpalo::Bump;

use super::folder::{Folder, places};
use super::output::Output;
use super::records::{Records, damaged};
use super::sort::{sorted_pieces, take_sorted};
use super::{Sink, Target};
use crate::plan::aggregates::{Accumulator, Aggregate, Feed, save_integer};
use crate::plan::steps::Grouping;
use crate::record::field::Field;
use crate::record::key::{self, MARK};
use crate::shapes::distinct::Distinct;
use crate::shapes::fold::{Folding, Sums, received};
use crate::shapes::{Hold, is_same};
use crate::table::array::{Batch, recycle};
use crate::table::encoding::{Direction, Encoder, Piece};
use crate::table::types::Type;
use crate::task::emit::BATCH_RECORDS;
use crate::task::{Collect, Setup, Sorted};

/// The byte of the first slot. The states come before it, with no byte.
const FIRST_SLOT: u8 = 3;

/// The values that some aggregates take in order.
struct Slot {
    /// Their places in the mapper's batch.
    places: Vec<usize>,
    order: Vec<(Type, Direction)>,
    /// The numbers of those aggregates.
    users: Vec<usize>,
    /// All are `count(DISTINCT …)`, so mappers that share a process may count for themselves.
    is_counted: bool,
}

fn slots(aggregates: &[Aggregate]) -> Vec<Slot> {
    let mut slots: Vec<Slot> = Vec::new();
    for (number, aggregate) in aggregates.iter().enumerate() {
        let (Feed::Distinct(directions) | Feed::Sorted(directions)) = &aggregate.feed else {
            continue;
        };
        let places = places(aggregate);
        let order =
            aggregate.args.iter().map(|arg| arg.of).zip(directions.iter().copied()).collect();
        let known = slots.iter().position(|slot| slot.places == places && slot.order == order);
        let at = known.unwrap_or_else(|| {
            slots.push(Slot { places, order, users: Vec::new(), is_counted: true });
            slots.len() - 1
        });
        slots[at].users.push(number);
        slots[at].is_counted &= aggregate.name == "count";
    }
    slots
}

fn has_state(aggregate: &Aggregate) -> bool {
    !matches!(aggregate.feed, Feed::Distinct(_))
}

pub struct Grouper<'p> {
    grouping: &'p Grouping,
    folder: Folder<'p>,
    slots: Vec<Slot>,
    /// How often each key of a slot has come.
    repeats: Folding<Sums<1>>,
    distinct: Option<Distinct>,
    encoder: Encoder,
}

impl<'p> Grouper<'p> {
    pub fn new(grouping: &'p Grouping, setup: Setup) -> Self {
        let slots = slots(&grouping.aggregates);
        let peers = setup.peers.filter(|_| slots.iter().any(|slot| slot.is_counted));
        let share =
            setup.memory / if peers.is_some() { 4 } else { 1 + usize::from(!slots.is_empty()) };
        Self {
            grouping,
            folder: Folder::new(grouping.aggregates.iter().filter(|it| has_state(it)), share, true),
            slots,
            repeats: Folding::new(share),
            distinct: peers.map(|peers| Distinct::new(peers, 2 * share, without_value)),
            encoder: Encoder::default(),
        }
    }
}

fn without_value(key: Field<'_>) -> Field<'_> {
    key.part(0, key.until_byte(MARK) + 2)
}

impl Sink for Grouper<'_> {
    fn take(&mut self, _side: usize, batch: Batch<'_>, out: &mut Target<'_>) -> Result<()> {
        let Self { grouping, folder, slots, repeats, distinct, encoder } = self;
        let mut key = sorted_pieces(batch.columns, &grouping.keys, &[]);
        key.extend((!slots.is_empty()).then_some(Piece::Byte(MARK)));
        if out.is_watched() && !key.is_empty() {
            out.show(&encoder.encode(batch.len(), &key));
        }
        // A value in a slot shows that its group exists, so that alone needs no state.
        let last = slots.first().and_then(|slot| slot.places.last());
        let is_shown =
            folder.is_unused() && last.is_some_and(|&last| batch.columns[last].nulls.is_none());
        if grouping.keys.is_empty() {
            folder.add_to_only_group(batch)?;
        } else if !is_shown {
            folder.add_by_pieces(&key, encoder, batch, out.records)?;
        }
        for (number, slot) in slots.iter().enumerate() {
            let args: Vec<_> = slot.places.iter().map(|&place| batch.columns[place]).collect();
            let slot_byte = Piece::Byte(FIRST_SLOT + number as u8);
            let pieces = [&key, &[slot_byte][..], &sorted_pieces(&args, &slot.order, &[])].concat();
            let mut values = encoder.encode(batch.len(), &pieces);
            let mut nulls = args[args.len() - 1].nulls.unwrap_or_default().iter();
            values.retain(|_| nulls.next() != Some(&true));
            let is_long = Piece::have_long_text(&pieces);
            for values in values.chunks(BATCH_RECORDS) {
                match distinct.as_mut().filter(|_| slot.is_counted) {
                    Some(distinct) => distinct.add(values, out.records),
                    None if is_long => {
                        repeats.pass(values.iter().map(|&key| (key, Sums([1]))), out.records)
                    }
                    None => repeats.add(values.iter().map(|&key| (key, Sums([1]))), out.records),
                }
            }
        }
        encoder.release_long_row();
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Collect) {
        if self.grouping.keys.is_empty() {
            // This is sent even for no rows, since the query gives a row in any case.
            self.folder.send_only_group(&[MARK], out);
        }
        self.folder.finish(out);
        self.repeats.flush(out);
        self.distinct.iter_mut().for_each(|distinct| distinct.flush(out));
    }
}

/// Records of one kind that wait to be given to the accumulators, each with its group.
#[derive(Default)]
struct Pending {
    records: Records,
    groups: Vec<u32>,
    repeats: Vec<u64>,
}

impl Pending {
    fn clear(&mut self) {
        self.records.clear();
        self.groups.clear();
        self.repeats.clear();
    }
}

struct Reducer<'p> {
    grouping: &'p Grouping,
    accumulators: Vec<Box<dyn Accumulator>>,
    keys: Records,
    states: Pending,
    /// Each with its values, and with the counts that mappers have made of them.
    slots: Vec<(Slot, Pending, Pending)>,
    arena: Bump,
}

pub fn reduce(grouping: &Grouping, records: &mut dyn Sorted, out: &mut Output<'_>) -> Result<()> {
    let slots = slots(&grouping.aggregates)
        .into_iter()
        .map(|slot| (slot, Pending::default(), Pending::default()));
    let accumulators = grouping.aggregates.iter().map(Aggregate::accumulator).collect();
    let (keys, states, arena) = Default::default();
    let mut reducer =
        Reducer { grouping, accumulators, keys, states, slots: slots.collect(), arena };
    let mut is_full = false;
    while let Some((key, value)) = records.next()? {
        let (group, rest) =
            key.split_at(if reducer.slots.is_empty() { key.len() } else { key::group(key).len() });
        if !reducer.keys.last().is_some_and(|last| is_same(last, group)) {
            if std::mem::take(&mut is_full) || reducer.keys.is_full() {
                reducer.send(out)?;
            }
            reducer.keys.push(group);
        }
        let number = reducer.keys.len() as u32 - 1;
        let Some((slot, rest)) = rest.split_first() else {
            if reducer.states.records.is_full() {
                is_full = reducer.fold()?;
            }
            reducer.states.records.push(value);
            reducer.states.groups.push(number);
            continue;
        };
        let (at, Sums([count])) =
            (usize::from(slot.wrapping_sub(FIRST_SLOT)), received(value).ok_or_else(damaged)?);
        let (_, values, counts) = reducer.slots.get_mut(at).ok_or_else(damaged)?;
        let is_repeat = values.groups.last() == Some(&number)
            && values.records.last().is_some_and(|last| is_same(last, rest));
        if let Some(repeats) = values.repeats.last_mut().filter(|_| is_repeat) {
            *repeats += count;
            continue;
        } else if values.records.is_full() || counts.records.is_full() {
            is_full = reducer.fold()?;
        }
        let (_, values, counts) = &mut reducer.slots[at];
        if rest.is_empty() {
            counts.records.add(|state| save_integer(count as i64, state));
            counts.groups.push(number);
        } else {
            values.records.push(rest);
            values.groups.push(number);
            values.repeats.push(count);
        }
    }
    reducer.send(out)
}

impl Reducer<'_> {
    /// Gives the accumulators all that is pending, and tells whether they have grown large.
    fn fold(&mut self) -> Result<bool> {
        let Self { grouping, accumulators, keys, states, slots, arena } = self;
        let mut saved = states.records.fields();
        for (aggregate, accumulator) in grouping.aggregates.iter().zip(&mut *accumulators) {
            accumulator.grow(keys.len());
            if has_state(aggregate) {
                accumulator.merge(&states.groups, &mut saved)?;
            }
        }
        states.clear();
        for (slot, values, counts) in slots {
            let columns = take_sorted(&slot.order, &[], &mut values.records.fields(), arena)?;
            let once = vec![1; values.groups.len()];
            for &user in &slot.users {
                let repeats =
                    if has_state(&grouping.aggregates[user]) { &values.repeats } else { &once };
                accumulators[user].update_sorted(
                    &values.groups,
                    columns[columns.len() - 1],
                    repeats,
                )?;
                accumulators[user].merge(&counts.groups, &mut counts.records.fields())?;
            }
            values.clear();
            counts.clear();
        }
        recycle(arena);
        Ok(accumulators.iter().map(|it| it.bytes()).sum::<usize>() > 1 << 20)
    }

    fn send(&mut self, out: &mut Output<'_>) -> Result<()> {
        self.fold()?;
        let len = self.keys.len();
        let mut columns =
            take_sorted(&self.grouping.keys, &[], &mut self.keys.fields(), &self.arena)?;
        for accumulator in &mut self.accumulators {
            columns.push(accumulator.finish(&self.arena)?);
            accumulator.clear();
        }
        out.send(&columns, len)?;
        self.keys.clear();
        recycle(&mut self.arena);
        Ok(())
    }
}
