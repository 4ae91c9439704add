//! Folds rows into a state of each aggregate for each key, within a bounded table.

use anyhow::Result;
use bumpalo::Bump;

use super::backoff::Backoff;
use super::recent::Recent;
use crate::plan::aggregates::{Accumulator, Aggregate};
use crate::record::field::Field;
use crate::shapes::key_table::KeyTable;
use crate::shuffle::mapping::release_pages;
use crate::table::array::{Array, Batch, LONG_BYTES, recycle};
use crate::table::encoding::{Encoder, Piece};
use crate::task::emit::BATCH_RECORDS;
use crate::task::{Collect, Transport};

pub fn places(aggregate: &Aggregate) -> Vec<usize> {
    aggregate.args.iter().map(|arg| arg.as_column().expect("the arguments are columns")).collect()
}

pub fn args<'a>(aggregate: &Aggregate, columns: &[Array<'a>]) -> Vec<Array<'a>> {
    places(aggregate).into_iter().map(|place| columns[place]).collect()
}

type States<'p> = Vec<(&'p Aggregate, Box<dyn Accumulator>)>;

pub struct Folder<'p> {
    /// Without those that have the state of an earlier one.
    aggregates: States<'p>,
    /// The place there of each aggregate's state.
    places: Vec<usize>,
    /// The number of each key's group, plus 1.
    table: KeyTable<u32>,
    recent: Recent,
    backoff: Backoff,
    /// The group of each row of the batch.
    groups: Vec<u32>,
    /// How many more rows go straight to the sort. None if they never may.
    to_pass: Option<usize>,
    arena: Bump,
}

impl<'p> Folder<'p> {
    pub fn new(all: impl Iterator<Item = &'p Aggregate>, memory: usize, may_pass: bool) -> Self {
        let (mut aggregates, mut places) = (States::new(), Vec::new());
        for aggregate in all {
            let shared = aggregates.iter().position(|(other, _)| aggregate.has_state_of(other));
            places.push(shared.unwrap_or(aggregates.len()));
            aggregates.extend(shared.is_none().then(|| (aggregate, aggregate.accumulator())));
        }
        let (recent, backoff, groups, arena) = Default::default();
        let (table, to_pass) = (KeyTable::new(memory), may_pass.then_some(0));
        Self { aggregates, places, table, recent, backoff, groups, to_pass, arena }
    }

    pub fn is_unused(&self) -> bool {
        self.aggregates.is_empty()
    }

    pub fn add(
        &mut self,
        keys: &[Field<'_>],
        batch: Batch<'_>,
        out: &mut dyn Collect,
    ) -> Result<()> {
        self.groups.clear();
        // The table would hold a long key once more.
        if self.to_pass == Some(0) && keys.iter().fold(0, |all, key| all + key.len()) > LONG_BYTES {
            self.drain(out);
            self.to_pass = Some(1);
        }
        let Some(left @ 1..) = &mut self.to_pass else {
            find_groups(&mut self.table, keys, &mut self.groups);
            return self.fold(batch, out);
        };
        *left = left.saturating_sub(keys.len());
        self.groups.extend(0..keys.len() as u32);
        self.update(keys.len(), batch)?;
        let mut state = Vec::new();
        (0..).zip(keys).for_each(|(group, key)| {
            send(&self.aggregates, &self.places, key, group, &mut state, out)
        });
        self.aggregates.iter_mut().for_each(|(_, states)| states.clear());
        Ok(())
    }

    /// As `add`, but it encodes only the keys that it has not met lately.
    pub fn add_by_pieces(
        &mut self,
        key: &[Piece<'_>],
        encoder: &mut Encoder,
        batch: Batch<'_>,
        out: &mut dyn Collect,
    ) -> Result<()> {
        let columns: Vec<_> = key.iter().filter_map(Piece::column).collect();
        if self.to_pass > Some(0) || !Recent::suits(&columns) || !self.backoff.allows() {
            return self.add(&encoder.encode(batch.len(), key), batch, out);
        }
        recycle(&mut self.arena);
        let missed = self.recent.find(&columns, &mut self.groups, &self.arena);
        self.backoff.record(missed.len() < batch.len() / 3);
        if !missed.is_empty() {
            let pieces = Piece::gather(key, missed, &self.arena);
            if Piece::have_long_text(&pieces) {
                return self.add(&encoder.encode(batch.len(), key), batch, out);
            }
            let mut groups = Vec::with_capacity(missed.len());
            find_groups(&mut self.table, &encoder.encode(missed.len(), &pieces), &mut groups);
            for (&row, group) in missed.iter().zip(groups) {
                self.groups[row as usize] = group;
                self.recent.remember(row as usize, group);
            }
        }
        self.fold(batch, out)
    }

    /// Folds a batch whose groups have been found.
    fn fold(&mut self, batch: Batch<'_>, out: &mut dyn Collect) -> Result<()> {
        self.update(self.table.len(), batch)?;
        // With nothing to merge, our own sort is quicker than the table.
        let is_sparse = self.to_pass.is_some()
            && self.table.is_sparse()
            && out.transport() == Transport::Memory;
        if is_sparse {
            self.to_pass = Some(32 * self.table.len());
        }
        if is_sparse || self.table.is_full(self.aggregates.iter().map(|(_, it)| it.bytes()).sum()) {
            self.drain(out);
        }
        Ok(())
    }

    fn drain(&mut self, out: &mut dyn Collect) {
        release_pages();
        let mut state = Vec::new();
        self.table.drain(|key, number| {
            send(&self.aggregates, &self.places, key, number - 1, &mut state, out)
        });
        self.aggregates.iter_mut().for_each(|(_, states)| states.clear());
        self.recent = Recent::default();
    }

    /// Folds the batch into the one group of a query with no keys.
    pub fn add_to_only_group(&mut self, batch: Batch<'_>) -> Result<()> {
        self.groups.resize(batch.len(), 0);
        self.update(1, batch)
    }

    pub fn send_only_group(&mut self, key: &[u8], out: &mut dyn Collect) {
        self.aggregates.iter_mut().for_each(|(_, states)| states.grow(1));
        send(&self.aggregates, &self.places, key, 0, &mut Vec::new(), out);
    }

    fn update(&mut self, groups: usize, batch: Batch<'_>) -> Result<()> {
        self.aggregates.iter_mut().try_for_each(|(aggregate, states)| {
            states.grow(groups);
            states.update(&self.groups, &args(aggregate, batch.columns))
        })
    }

    pub fn finish(&mut self, out: &mut dyn Collect) {
        let mut state = Vec::new();
        self.table.dissolve(|key, number| {
            send(&self.aggregates, &self.places, key, number - 1, &mut state, out)
        });
    }
}

/// Appends the group of each key. A new key gets the next number.
fn find_groups(table: &mut KeyTable<u32>, keys: &[Field<'_>], groups: &mut Vec<u32>) {
    let mut count = table.len() as u32;
    for keys in keys.chunks(BATCH_RECORDS) {
        table.update(keys.iter().map(|&key| (key, ())), |number, _, ()| {
            if *number == 0 {
                count += 1;
                *number = count;
            }
            groups.push(*number - 1);
        });
    }
}

#[inline(always)]
fn send(
    aggregates: &States<'_>,
    places: &[usize],
    key: &[u8],
    group: u32,
    state: &mut Vec<u8>,
    out: &mut dyn Collect,
) {
    state.clear();
    places.iter().for_each(|&place| aggregates[place].1.save(group as usize, state));
    out.push(0, key, state);
}
