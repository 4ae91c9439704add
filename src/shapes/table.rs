//! A hash table for byte keys that looks up a batch at a time, so that cache misses overlap.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use crate::record::field::Field;
use crate::shuffle::pages::{prefetch, reserve_huge};
use crate::task::emit::BATCH_RECORDS;

/// A slot is 0, or an entry's number plus one under these bits of its hash.
const TAG: u32 = 0xFF00_0000;
const MOST_ENTRIES: usize = !TAG as usize - BATCH_RECORDS;
const FEWEST_SLOTS: usize = 4 * BATCH_RECORDS;
/// Up to this many entries stay in cache without help.
const CACHED_ENTRIES: usize = 8 << 10;

/// More would hardly help, and places in a table's side pools are 32 bits wide.
const MOST_MEMORY: usize = 2 << 30;

const LONGEST_INLINE: usize = 15;
/// The top byte of a `Packed` that does not hold its key.
const LONG: u64 = 0xFF << 56;

/// A short key's bytes, with its length in the last; or a long key's hash, and `LONG` over its
/// place in `long_keys`.
type Packed = [u64; 2];

/// Entries are kept apart from the slots, in order of arrival: growing moves none of them, and the
/// keys of a skewed input that are hit most lie close together.
pub struct Table<V> {
    slots: Vec<u32>,
    entries: Vec<(Packed, V)>,
    /// Each is its length in four bytes, then its bytes.
    long_keys: Vec<u8>,
    hasher: RandomState,
    probes: Box<[(Packed, u64); BATCH_RECORDS]>,
    pub memory: usize,
}

impl<V: Default> Table<V> {
    pub fn new(memory: usize) -> Self {
        Self {
            memory: memory.min(MOST_MEMORY),
            slots: vec![0; FEWEST_SLOTS],
            entries: Vec::new(),
            long_keys: Vec::new(),
            hasher: RandomState::default(),
            probes: Box::new([Default::default(); BATCH_RECORDS]),
        }
    }

    /// Whether the table should be emptied before the next batch, to leave `besides` bytes free.
    pub fn is_full(&self, besides: usize) -> bool {
        let slots = self.slots.len().max(self.slots_wanted());
        slots * 4 + size_of_val(&self.entries[..]) + self.long_keys.len() + besides > self.memory
            || self.entries.len() > MOST_ENTRIES
    }

    /// Calls `apply` with the value of each item's key, a default one if the key is new.
    #[inline(always)]
    pub fn update<'k, T>(
        &mut self,
        batch: impl Iterator<Item = (Field<'k>, T)> + Clone,
        mut apply: impl FnMut(&mut V, Field<'k>, T),
    ) {
        if self.slots_wanted() > self.slots.len() {
            self.grow();
        }
        reserve_huge(&mut self.entries, self.memory);
        reserve_huge(&mut self.long_keys, self.memory);
        let mask = self.slots.len() - 1;
        let mut count = 0;
        for (probe, (key, _)) in self.probes.iter_mut().zip(batch.clone()) {
            let packed = if key.len() <= LONGEST_INLINE {
                let head = key.head();
                [head as u64, (head >> 64) as u64 | (key.len() as u64) << 56]
            } else {
                [self.hasher.hash_one(key.bytes()), LONG]
            };
            *probe = (packed, hash_of(&self.hasher, packed));
            prefetch(&self.slots, probe.1 as usize & mask);
            count += 1;
        }
        if self.entries.len() > CACHED_ENTRIES {
            self.prefetch_entries(count);
        }
        for (at, (key, item)) in batch.enumerate() {
            let entry = self.find_or_add(self.probes[at], key);
            apply(&mut self.entries[entry].1, key, item);
        }
    }

    #[inline(always)]
    fn prefetch_entries(&self, count: usize) {
        let mask = self.slots.len() - 1;
        let likely = |hash: u64| {
            let [first, second] = [0, 1].map(|step| self.slots[(hash as usize + step) & mask]);
            let slot = if first & TAG == tag_of(hash) { first } else { second };
            ((slot & !TAG) as usize).saturating_sub(1)
        };
        self.probes[..count].iter().for_each(|&(_, hash)| prefetch(&self.entries, likely(hash)));
        if !self.long_keys.is_empty() {
            for &(_, hash) in &self.probes[..count] {
                let place = self.entries[likely(hash)].0[1].saturating_sub(LONG);
                prefetch(&self.long_keys, place as usize);
            }
        }
    }

    #[inline(always)]
    fn find_or_add(&mut self, (packed, hash): (Packed, u64), key: Field<'_>) -> usize {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        while self.slots[at] != 0 {
            if self.slots[at] & TAG == tag_of(hash) {
                let entry = (self.slots[at] & !TAG) as usize - 1;
                let stored = self.entries[entry].0;
                let is_same = match packed[1] {
                    LONG => stored[1] >= LONG && long_key(&self.long_keys, stored) == key.bytes(),
                    _ => stored[0] == packed[0] && stored[1] == packed[1],
                };
                if is_same {
                    return entry;
                }
            }
            at = (at + 1) & mask;
        }
        let mut stored = packed;
        if packed[1] == LONG {
            stored[1] |= self.long_keys.len() as u64;
            self.long_keys.extend_from_slice(&(key.len() as u32).to_le_bytes());
            key.append_to(&mut self.long_keys);
        }
        self.entries.push((stored, V::default()));
        self.slots[at] = tag_of(hash) | self.entries.len() as u32;
        self.entries.len() - 1
    }

    /// A small table is kept emptier, as its misses are mispredictions rather than cache misses.
    fn slots_wanted(&self) -> usize {
        let entries = self.entries.len() + BATCH_RECORDS;
        (entries * 8).min(8 * CACHED_ENTRIES).max(entries * 2).next_power_of_two()
    }

    #[inline(never)]
    fn grow(&mut self) {
        let mask = self.slots_wanted() - 1;
        reserve_huge(&mut self.slots, self.memory.min(8 * MOST_ENTRIES));
        self.slots.clear();
        self.slots.resize(mask + 1, 0);
        let mut number = 0;
        for entries in self.entries.chunks(BATCH_RECORDS) {
            for (probe, (packed, _)) in self.probes.iter_mut().zip(entries) {
                probe.1 = hash_of(&self.hasher, [packed[0], packed[1].min(LONG)]);
                prefetch(&self.slots, probe.1 as usize & mask);
            }
            for &(_, hash) in &self.probes[..entries.len()] {
                let mut at = hash as usize & mask;
                while self.slots[at] != 0 {
                    at = (at + 1) & mask;
                }
                number += 1;
                self.slots[at] = tag_of(hash) | number;
            }
        }
    }

    /// Empties the table into `take`, keeping its memory.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(&[u8], &V)) {
        for (packed, value) in &self.entries {
            let inline: &[u8; 16] = bytemuck::cast_ref(packed);
            match inline.get(..usize::from(inline[LONGEST_INLINE])) {
                Some(key) => take(key, value),
                None => take(long_key(&self.long_keys, *packed), value),
            }
        }
        self.entries.clear();
        self.long_keys.clear();
        self.slots.fill(0);
    }
}

#[inline(always)]
fn hash_of(hasher: &RandomState, packed: Packed) -> u64 {
    hasher.hash_one(u128::from(packed[0]) | u128::from(packed[1]) << 64)
}

#[inline(always)]
fn tag_of(hash: u64) -> u32 {
    (hash >> 32) as u32 & TAG
}

#[inline(always)]
fn long_key(long_keys: &[u8], packed: Packed) -> &[u8] {
    let stored = &long_keys[(packed[1] & !LONG) as usize..];
    let (len, bytes) = stored.split_first_chunk().expect("a length starts each long key");
    &bytes[..u32::from_le_bytes(*len) as usize]
}
