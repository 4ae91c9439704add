//! Short keys, dealt by their hashes into piles that are small enough for the cache.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use crate::record::field::{Field, PADDING};
use crate::shuffle::pages::{Pages, prefetch};

pub const PILES: usize = 256;
pub const LONGEST_KEY: usize = u8::MAX as usize;

/// A pile needs this much room to take one more key.
const ROOM_FOR_KEY: usize = 1 + LONGEST_KEY + PADDING;

/// The piles grow together, by this factor.
const GROWTH: usize = 4;
/// A smaller pile is rid of repeats only if it cannot grow.
const LARGE_PILE: usize = 256 << 10;

/// Each key stands after a byte for its length. The piles share one buffer, in equal parts, since
/// a large buffer gets its pages much faster.
#[derive(Default)]
pub struct Piles {
    bytes: Option<Pages>,
    room: usize,
    lens: Vec<usize>,
    hasher: RandomState,
    memory: usize,
}

impl Piles {
    pub fn new(hasher: RandomState, memory: usize) -> Self {
        Self { bytes: None, room: 0, lens: vec![0; PILES], hasher, memory }
    }

    /// Adds the keys, which must not be longer than `LONGEST_KEY`. Returns those for which it has no
    /// memory.
    #[inline(never)]
    pub fn deal<'a, 'k>(&mut self, mut keys: &'a [Field<'k>]) -> &'a [Field<'k>] {
        let hasher = self.hasher.clone();
        loop {
            let (room, bytes) = (self.room, self.bytes.as_deref_mut().unwrap_or_default());
            let lens: &mut [usize; PILES] = self.lens.first_chunk_mut().expect("it is in use");
            let full = loop {
                let Some((&key, rest)) = keys.split_first() else { return keys };
                let pile = (hash(key, &hasher) >> 32) as usize % PILES;
                if lens[pile] + ROOM_FOR_KEY > room {
                    break pile;
                }
                let end = pile * room + lens[pile];
                prefetch(bytes, end + 96);
                lens[pile] += write(key, &mut bytes[end..]);
                keys = rest;
            };
            if !self.make_room(full) {
                return keys;
            }
        }
    }

    /// Tells whether it could.
    #[cold]
    fn make_room(&mut self, pile: usize) -> bool {
        // The old buffer and the new one must fit side by side.
        let affordable = (self.memory / PILES).saturating_sub(self.room) / 64 * 64;
        let room = (GROWTH * self.room).max(1 << 10).min(affordable);
        let can_grow = room >= 2 * self.room.max(ROOM_FOR_KEY);
        if self.room >= LARGE_PILE || !can_grow {
            self.drop_repeats(pile);
            if 2 * self.lens[pile] + ROOM_FOR_KEY <= self.room {
                return true;
            }
        }
        let Some(mut larger) = can_grow.then(|| Pages::new(PILES * room).ok()).flatten() else {
            return false;
        };
        for pile in 0..PILES {
            larger[pile * room..][..self.lens[pile]].copy_from_slice(&self.pile(pile));
        }
        (self.bytes, self.room) = (Some(larger), room);
        true
    }

    fn drop_repeats(&mut self, pile: usize) {
        let (mut fewer, mut len) = (vec![0; self.room], 0);
        for key in Sieve::default().different([&*self], pile) {
            len += write(key, &mut fewer[len..]);
        }
        let bytes = self.bytes.as_deref_mut().unwrap_or_default();
        bytes[pile * self.room..][..len].copy_from_slice(&fewer[..len]);
        self.lens[pile] = len;
    }

    fn pile(&self, pile: usize) -> Field<'_> {
        let field = |bytes| Field::new(bytes, self.lens[pile]).expect("a pile has room left");
        self.bytes.as_ref().map(|bytes| field(&bytes[pile * self.room..])).unwrap_or_default()
    }
}

/// Returns how many bytes the key takes.
#[inline(always)]
fn write(key: Field<'_>, room: &mut [u8]) -> usize {
    room[0] = key.len() as u8;
    room[1..=PADDING].copy_from_slice(&key.window::<PADDING>());
    if key.len() > PADDING {
        room[1..=key.len()].copy_from_slice(&key);
    }
    1 + key.len()
}

#[inline(always)]
fn hash(key: Field<'_>, hasher: &RandomState) -> u64 {
    let mut state = hasher.build_hasher();
    // Two parts cost less than a guess at which side of 16 a length falls.
    let mut rest = key.after(key.len().min(16));
    state.write_u128(key.head() ^ (key.len() as u128) << 120);
    loop {
        state.write_u128(rest.head());
        if rest.len() <= 16 {
            return state.finish();
        }
        rest = rest.after(16);
    }
}

/// Finds the different keys of a pile.
#[derive(Default)]
pub struct Sieve {
    /// Each is the place of a key among the different ones, or `FREE`.
    slots: Vec<u32>,
    hashes: Vec<u32>,
    hasher: RandomState,
}

const FREE: u32 = u32::MAX;

impl Sieve {
    /// The keys that any of `all` has in the pile with this number, each once.
    pub fn different<'a>(
        &mut self,
        all: impl IntoIterator<Item = &'a Piles>,
        pile: usize,
    ) -> Vec<Field<'a>> {
        let mut keys = Vec::with_capacity(self.hashes.len());
        self.hashes.clear();
        for mut rest in all.into_iter().map(|piles| piles.pile(pile)) {
            while let Some(&len) = rest.first() {
                prefetch(&rest, 1024);
                let key = rest.part(1, 1 + usize::from(len));
                keys.push(key);
                self.hashes.push(hash(key, &self.hasher) as u32);
                rest = rest.after(1 + key.len());
            }
        }
        self.slots.clear();
        self.slots.resize((3 * keys.len()).next_power_of_two(), FREE);
        let count = sift(&mut keys, &self.hashes, &mut self.slots);
        keys.truncate(count);
        keys
    }
}

/// Moves the different keys to the front, and counts them. Whether a key is new cannot be predicted,
/// so that takes no branch: a key that finds a free slot is compared with itself.
#[inline(never)]
fn sift(keys: &mut [Field<'_>], hashes: &[u32], slots: &mut [u32]) -> usize {
    let (mask, mut count) = (slots.len() - 1, 0);
    for (at, &hash) in hashes.iter().enumerate() {
        prefetch(slots, *hashes.get(at + 16).unwrap_or(&0) as usize & mask);
        let (key, mut slot) = (keys[at], hash as usize & mask);
        while !key.equals(keys[at.min(slots[slot] as usize)]) {
            slot = (slot + 1) & mask;
        }
        let met = slots[slot];
        (slots[slot], keys[count]) = (met.min(count as u32), key);
        count += usize::from(met == FREE);
    }
    count
}
