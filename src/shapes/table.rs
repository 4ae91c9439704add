//! A hash table for byte keys that looks up a batch at a time, so that cache misses overlap.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::RandomState;

use crate::record::field::Field;
use crate::shuffle::pages::{prefetch, reserve_huge};
use crate::task::emit::BATCH_RECORDS;

/// A slot is 0, or an entry's number plus one under these bits of its hash.
const TAG: u32 = 0xFF00_0000;
const MOST_ENTRIES: usize = !TAG as usize - BATCH_RECORDS;
const FEWEST_SLOTS: usize = 8 * BATCH_RECORDS;
/// Up to this many entries stay in cache without help.
const CACHED_ENTRIES: usize = 8 << 10;

/// More would hardly help, and places in a table's side pools are 32 bits wide.
const MOST_MEMORY: usize = 2 << 30;

const LONGEST_INLINE: usize = 15;
/// The top byte of a `Packed` that does not hold its key.
const LONG: u64 = 0xFF << 56;
const LEN_BITS: u32 = 28;

/// A short key's bytes, with its length in the last; or a long key's hash, and then `LONG`, its
/// place in `long_keys` and its length.
type Packed = [u64; 2];

/// Entries are kept apart from the slots, in order of arrival: growing moves none of them, and the
/// keys of a skewed input that are hit most lie close together.
pub struct Table<V> {
    slots: Vec<u32>,
    entries: Vec<(Packed, V)>,
    /// Each as its `heads`.
    long_keys: Vec<u128>,
    hasher: RandomState,
    probes: Box<[Probe; BATCH_RECORDS]>,
    pub memory: usize,
}

#[derive(Clone, Copy, Default)]
struct Probe {
    /// With no place, if the key is long.
    packed: Packed,
    hash: u64,
}

impl Probe {
    #[inline(always)]
    fn of(key: Field<'_>, hasher: &RandomState) -> Self {
        if key.len() <= LONGEST_INLINE {
            let head = key.head();
            let packed = [head as u64, (head >> 64) as u64 | (key.len() as u64) << 56];
            return Self { packed, hash: hash_of(packed, hasher) };
        }
        let mut state = hasher.build_hasher();
        for head in key.heads() {
            state.write_u128(head);
        }
        let hash = state.finish();
        Self { packed: [hash, LONG | key.len() as u64], hash }
    }
}

#[inline(always)]
fn hash_of([low, high]: Packed, hasher: &RandomState) -> u64 {
    if high >= LONG { low } else { hasher.hash_one(u128::from(low) | u128::from(high) << 64) }
}

#[inline(always)]
fn tag_of(hash: u64) -> u32 {
    (hash >> 32) as u32 & TAG
}

/// The place and length of a long key.
#[inline(always)]
fn long_span(packed: Packed) -> (usize, usize) {
    (((packed[1] & !LONG) >> LEN_BITS) as usize, packed[1] as usize % (1 << LEN_BITS))
}

impl<V: Default> Table<V> {
    pub fn new(memory: usize) -> Self {
        Self {
            memory: memory.min(MOST_MEMORY),
            slots: vec![0; FEWEST_SLOTS],
            entries: Vec::new(),
            long_keys: Vec::new(),
            hasher: RandomState::default(),
            probes: Box::new([Probe::default(); BATCH_RECORDS]),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether the table should be emptied before the next batch, to leave `besides` bytes free.
    pub fn is_full(&self, besides: usize) -> bool {
        let slots = self.slots.len().max(self.slots_wanted());
        let held = slots * 4 + size_of_val(&self.entries[..]) + size_of_val(&self.long_keys[..]);
        held + besides > self.memory || self.len() > MOST_ENTRIES
    }

    /// Calls `apply` with the value of each item's key, a default one if the key is new.
    #[inline(always)]
    pub fn update<'k, T>(
        &mut self,
        batch: impl Iterator<Item = (Field<'k>, T)> + Clone,
        mut apply: impl FnMut(&mut V, Field<'k>, T),
    ) {
        self.make_room();
        let is_cached = self.len() <= CACHED_ENTRIES;
        if !is_cached {
            self.look_ahead(batch.clone().map(|(key, _)| key));
        }
        for (at, (key, item)) in batch.enumerate() {
            let probe = if is_cached { Probe::of(key, &self.hasher) } else { self.probes[at] };
            let entry = match self.find(probe, key) {
                Ok(entry) => entry,
                Err(slot) => self.add(slot, probe, key),
            };
            apply(&mut self.entries[entry].1, key, item);
        }
    }

    /// Fills `probes`, and starts to fetch what they will lead to, a step at a time.
    #[inline(never)]
    fn look_ahead<'k>(&mut self, keys: impl Iterator<Item = Field<'k>>) {
        let (slots, mask) = (&self.slots[..], self.slots.len() - 1);
        let mut count = 0;
        for (probe, key) in self.probes.iter_mut().zip(keys) {
            *probe = Probe::of(key, &self.hasher);
            prefetch(slots, probe.hash as usize & mask);
            count += 1;
        }
        let likely = |&Probe { hash, .. }: &Probe| {
            let (first, second) = (slots[hash as usize & mask], slots[(hash as usize + 1) & mask]);
            let slot = std::hint::select_unpredictable(first & TAG == tag_of(hash), first, second);
            ((slot & !TAG) as usize).saturating_sub(1)
        };
        for probe in &self.probes[..count] {
            prefetch(&self.entries, likely(probe));
        }
        // Worth a pass only where long keys are common.
        if self.long_keys.len() > self.entries.len() / 4 {
            for probe in &self.probes[..count] {
                let packed = self.entries[likely(probe)].0;
                prefetch(&self.long_keys, usize::from(packed[1] >= LONG) * long_span(packed).0);
            }
        }
    }

    /// The key's entry, or else the free slot for it.
    #[inline(always)]
    fn find(&self, Probe { packed, hash }: Probe, key: Field<'_>) -> Result<usize, usize> {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        loop {
            let slot = self.slots[at];
            // Another tag, or a free slot, makes this too great.
            let entry = (slot ^ tag_of(hash)).wrapping_sub(1) as usize;
            if let Some(&(stored, _)) = self.entries.get(entry).filter(|_| slot != 0)
                && stored[0] == packed[0]
                && if packed[1] < LONG { stored[1] == packed[1] } else { self.holds(stored, key) }
            {
                return Ok(entry);
            } else if slot == 0 {
                return Err(at);
            }
            at = (at + 1) & mask;
        }
    }

    #[inline(always)]
    fn holds(&self, stored: Packed, long_key: Field<'_>) -> bool {
        let (place, len) = long_span(stored);
        stored[1] >= LONG
            && len == long_key.len()
            && long_key.heads().zip(&self.long_keys[place..]).all(|(head, kept)| head == *kept)
    }

    #[inline(always)]
    fn add(&mut self, slot: usize, Probe { mut packed, hash }: Probe, key: Field<'_>) -> usize {
        if packed[1] >= LONG {
            packed[1] |= (self.long_keys.len() as u64) << LEN_BITS;
            self.long_keys.extend(key.heads());
        }
        self.entries.push((packed, V::default()));
        self.slots[slot] = tag_of(hash) | self.entries.len() as u32;
        self.entries.len() - 1
    }

    /// A small table is kept emptier, as its misses are mispredictions rather than cache misses.
    fn slots_wanted(&self) -> usize {
        let entries = self.len() + BATCH_RECORDS;
        (entries * 8).min(8 * CACHED_ENTRIES).max(entries * 2).next_power_of_two()
    }

    #[inline(never)]
    fn make_room(&mut self) {
        reserve_huge(&mut self.entries, self.memory);
        reserve_huge(&mut self.long_keys, self.memory);
        if self.slots_wanted() <= self.slots.len() {
            return;
        }
        let mask = self.slots_wanted() - 1;
        reserve_huge(&mut self.slots, self.memory.min(8 * MOST_ENTRIES));
        self.slots.clear();
        self.slots.resize(mask + 1, 0);
        let mut number = 0;
        for entries in self.entries.chunks(BATCH_RECORDS) {
            for (probe, (packed, _)) in self.probes.iter_mut().zip(entries) {
                probe.hash = hash_of(*packed, &self.hasher);
                prefetch(&self.slots, probe.hash as usize & mask);
            }
            for probe in &self.probes[..entries.len()] {
                let mut at = probe.hash as usize & mask;
                while self.slots[at] != 0 {
                    at = (at + 1) & mask;
                }
                number += 1;
                self.slots[at] = tag_of(probe.hash) | number;
            }
        }
    }

    /// Empties the table into `take`, keeping its memory.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(&[u8], &V)) {
        const { assert!(cfg!(target_endian = "little"), "keys are kept as little-endian words") };
        for (packed, value) in &self.entries {
            let key: &[u8] = if packed[1] < LONG {
                &bytemuck::bytes_of(packed)[..(packed[1] >> 56) as usize]
            } else {
                let (place, len) = long_span(*packed);
                &bytemuck::cast_slice(&self.long_keys[place..])[..len]
            };
            take(key, value);
        }
        self.entries.clear();
        self.long_keys.clear();
        self.slots.fill(0);
    }
}
