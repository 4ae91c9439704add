//! A map task's end of the shuffle.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Error, Result};

use super::Collect;
use super::Shuffle;
use super::arena::Arena;
use super::comparator::{self, Quirks};
use super::key_spec::KeyFields;
use super::layout::LONGEST_HEADER;
use super::merge::Records;
use super::run::{Run, RunWriter};

/// Takes one task's records, and makes runs of them.
pub struct Sorter<'a> {
    shuffle: &'a Shuffle,
    task: usize,
    /// None until the first record.
    arena: Option<Arena>,
    encoder: Option<Encoder<'a>>,
    /// Oldest first, which puts those in the scratch file before those in memory.
    runs: Vec<Run>,
    error: Option<Error>,
}

impl Collect for Sorter<'_> {
    #[inline]
    fn push(&mut self, reducer: u32, key: &[u8], value: &[u8]) {
        let (key, value) = match &mut self.encoder {
            Some(encoder) => encoder.encode(key, value),
            None => (key, value),
        };
        if !self.arena.as_mut().is_some_and(|arena| arena.push(reducer, key, value))
            && self.error.is_none()
        {
            let (arena, runs) = (&mut self.arena, &mut self.runs);
            self.error = push_with_room(self.shuffle, arena, runs, reducer, key, value).err();
        }
    }
}

/// Grows or empties the arena for the record. One that is longer still becomes a run by itself.
#[cold]
fn push_with_room(
    shuffle: &Shuffle,
    arena: &mut Option<Arena>,
    runs: &mut Vec<Run>,
    reducer: u32,
    key: &[u8],
    value: &[u8],
) -> Result<()> {
    let arena = match arena {
        Some(arena) => arena,
        None => arena.insert(shuffle.take_arena()?),
    };
    if arena.push(reducer, key, value)
        || arena.grow(shuffle.limits.arena)? && arena.push(reducer, key, value)
    {
        return Ok(());
    }
    seal(shuffle, arena, runs)?;
    if shuffle.exceeds_share(runs, shuffle.limits.arena) {
        shuffle.spill(runs)?;
    }
    if arena.push(reducer, key, value) {
        return Ok(());
    }
    let len = LONGEST_HEADER + key.len() + value.len();
    let spill = shuffle.exceeds_share(runs, len);
    if spill {
        shuffle.spill(runs)?;
    }
    let mut run = shuffle.run_writer(if spill { 0 } else { len })?;
    run.start_partition(reducer);
    run.push(key, value, false)?;
    shuffle.keep(run.finish(spill)?, runs)
}

fn seal(shuffle: &Shuffle, arena: &mut Arena, runs: &mut Vec<Run>) -> Result<()> {
    if arena.bytes() == 0 {
        return Ok(());
    }
    let mut run = shuffle.run_writer(arena.bytes())?;
    arena.drain(&mut run, shuffle.exact())?;
    shuffle.keep(run.finish(false)?, runs)
}

impl<'a> Sorter<'a> {
    pub(super) fn new(shuffle: &'a Shuffle, task: usize) -> Self {
        shuffle.sorters.fetch_add(1, Relaxed);
        let encoder = Encoder::new(shuffle);
        Self { shuffle, task, arena: None, encoder, runs: Vec::new(), error: None }
    }

    /// Fails if a record could not be kept, after which the sorter is of no use.
    pub fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Hands the records to the shuffle.
    pub fn finish(mut self) -> Result<()> {
        let runs = self.take_runs()?;
        self.shuffle.add_task(self.task, runs);
        Ok(())
    }

    /// Hands over instead what `combine` makes of each partition that has records.
    pub fn finish_combined(
        mut self,
        mut combine: impl FnMut(u32, &mut Records, &mut Combined) -> Result<()>,
    ) -> Result<()> {
        let shuffle = self.shuffle;
        let runs = shuffle.narrow(self.take_runs()?, 1)?;
        let mut out = Combined {
            run: shuffle.run_writer(shuffle.limits.arena)?,
            encoder: Encoder::new(shuffle),
            last_key: Vec::new(),
            ordered: true,
            error: None,
        };
        for partition in super::partitions(&runs) {
            out.run.start_partition(partition);
            out.last_key.clear();
            let mut records = shuffle.pieces(&runs, partition).open(0)?;
            let result = combine(partition, &mut records, &mut out);
            out.error.take().map_or(result, Err)?;
        }
        shuffle.discard(runs);
        shuffle.ordered.fetch_and(out.ordered, Relaxed);
        let mut combined = Vec::new();
        shuffle.keep(out.run.finish(false)?, &mut combined)?;
        shuffle.add_task(self.task, combined);
        Ok(())
    }

    fn take_runs(&mut self) -> Result<Vec<Run>> {
        self.check()?;
        if let Some(mut arena) = self.arena.take() {
            seal(self.shuffle, &mut arena, &mut self.runs)?;
            self.shuffle.return_arena(arena);
        }
        Ok(std::mem::take(&mut self.runs))
    }
}

impl Drop for Sorter<'_> {
    fn drop(&mut self) {
        self.shuffle.sorters.fetch_sub(1, Relaxed);
    }
}

/// Takes a combiner's records. As on Hadoop they keep their partition and their order, sorted or not.
pub struct Combined<'a> {
    run: RunWriter<'a>,
    encoder: Option<Encoder<'a>>,
    last_key: Vec<u8>,
    ordered: bool,
    error: Option<Error>,
}

impl Collect for Combined<'_> {
    fn push(&mut self, _reducer: u32, key: &[u8], value: &[u8]) {
        let (key, value) = match &mut self.encoder {
            Some(encoder) => encoder.encode(key, value),
            None => (key, value),
        };
        self.ordered &= *self.last_key <= *key;
        key.clone_into(&mut self.last_key);
        if self.error.is_none() {
            self.error = self.run.push(key, value, false).err();
        }
    }
}

/// Gives each record a key whose bytes sort as the comparator would.
struct Encoder<'a> {
    shuffle: &'a Shuffle,
    fields: &'a KeyFields,
    record: Vec<u8>,
    quirks: Quirks,
}

impl<'a> Encoder<'a> {
    fn new(shuffle: &'a Shuffle) -> Option<Self> {
        Some(Self { shuffle, fields: shuffle.encoded()?, record: Vec::new(), quirks: 0 })
    }

    fn encode(&mut self, key: &[u8], value: &[u8]) -> (&[u8], &[u8]) {
        self.record.clear();
        let quirks = comparator::encode(self.fields, key, &mut self.record);
        if quirks & !self.quirks != 0 {
            self.quirks |= quirks;
            self.shuffle.quirks.fetch_or(quirks, Relaxed);
        }
        let key_len = self.record.len();
        comparator::pack(key, value, &mut self.record);
        self.record.split_at(key_len)
    }
}
