//! Short keys, dealt by their hashes into piles that are small enough for the cache.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use foldhash::fast::RandomState;

use crate::record::field::{Field, PADDING};
use crate::shuffle::pages::{Pages, prefetch};

pub const PILES: usize = 256;
pub const LONGEST_KEY: usize = u8::MAX as usize;

/// A pile needs this much room to take one more key.
const ROOM_FOR_KEY: usize = 1 + LONGEST_KEY + PADDING;

const CHUNK_BYTES: usize = 8 << 10;
/// A smaller pile is rid of repeats only if it cannot grow.
const LARGE_PILE: usize = 256 << 10;

/// Each key stands after a byte for its length. The piles take chunks from one large buffer, in
/// which only the chunks that are taken cost memory.
#[derive(Default)]
pub struct Piles {
    bytes: Option<Pages>,
    chunk_bytes: usize,
    /// How many bytes of the buffer have been given out.
    taken: usize,
    /// The starts of chunks that a pile has given back.
    free: Vec<usize>,
    /// For each pile, the unused end of its last chunk.
    rooms: Vec<Range<usize>>,
    piles: Vec<Pile>,
    /// The most chunks that a pile may have.
    share: usize,
    hasher: RandomState,
}

#[derive(Clone)]
struct Pile {
    /// The keys in each chunk but the last.
    full: Vec<Range<usize>>,
    /// With so many chunks, it is rid of repeats.
    limit: usize,
}

impl Piles {
    pub fn new(hasher: RandomState, memory: usize) -> Self {
        let chunk_bytes = (memory / PILES / 4).clamp(2 * ROOM_FOR_KEY, CHUNK_BYTES);
        let share = memory / PILES / chunk_bytes;
        let pile = Pile { full: Vec::new(), limit: share.min(LARGE_PILE / chunk_bytes) };
        let (rooms, piles) = (vec![0..0; PILES], vec![pile; PILES]);
        Self { chunk_bytes, rooms, piles, share, hasher, ..Self::default() }
    }

    /// Adds the keys, which must not be longer than `LONGEST_KEY`. Returns those for which it has no
    /// memory.
    #[inline(never)]
    pub fn deal<'a, 'k>(&mut self, mut keys: &'a [Field<'k>]) -> &'a [Field<'k>] {
        let hasher = self.hasher.clone();
        loop {
            let bytes = self.bytes.as_deref_mut().unwrap_or_default();
            let rooms: &mut [_; PILES] = self.rooms.first_chunk_mut().expect("it is in use");
            let full = loop {
                let Some((&key, rest)) = keys.split_first() else { return keys };
                let pile = (hash(key, &hasher) >> 32) as usize % PILES;
                let room = &mut rooms[pile];
                if room.start + ROOM_FOR_KEY > room.end {
                    break pile;
                }
                prefetch(bytes, room.start + 96);
                room.start += write(key, &mut bytes[room.start..]);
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
        if self.bytes.is_none() && self.share > 1 {
            self.bytes = Pages::new(PILES * self.share * self.chunk_bytes).ok();
        }
        if self.bytes.is_none() {
            return false;
        } else if self.piles[pile].full.len() + 1 < self.piles[pile].limit {
            self.add_chunk(pile);
            return true;
        }
        self.drop_repeats(pile);
        let Pile { full, limit } = &mut self.piles[pile];
        let chunks = full.len() + 1;
        *limit = (4 * chunks).clamp(*limit, self.share);
        2 * chunks <= *limit
    }

    fn add_chunk(&mut self, pile: usize) {
        let last = self.last_chunk(pile);
        self.piles[pile].full.extend(last);
        let start = self.free.pop().unwrap_or(self.taken);
        self.rooms[pile] = start..start + self.chunk_bytes;
        self.taken = self.taken.max(start + self.chunk_bytes);
    }

    /// The pile ends up with no more chunks than it had.
    fn drop_repeats(&mut self, pile: usize) {
        let mut fewer = Vec::new();
        for key in Sieve::default().different([&*self], pile) {
            fewer.push(key.len() as u8);
            key.append_to(&mut fewer);
        }
        let chunks: Vec<_> = self.chunks(pile).map(|keys| keys.start).collect();
        self.free.extend(chunks);
        self.piles[pile].full.clear();
        self.rooms[pile] = 0..0;
        for key in stored(Field::of_buffer(&mut fewer)) {
            if self.rooms[pile].len() < ROOM_FOR_KEY {
                self.add_chunk(pile);
            }
            let (room, bytes) = (&mut self.rooms[pile], self.bytes.as_deref_mut());
            room.start += write(key, &mut bytes.unwrap_or_default()[room.start..]);
        }
    }

    fn last_chunk(&self, pile: usize) -> Option<Range<usize>> {
        let room = &self.rooms[pile];
        Some(room.end.checked_sub(self.chunk_bytes)?..room.start)
    }

    /// Where the pile's keys lie in the buffer.
    fn chunks(&self, pile: usize) -> impl Iterator<Item = Range<usize>> {
        self.piles
            .get(pile)
            .into_iter()
            .flat_map(move |own| own.full.iter().cloned().chain(self.last_chunk(pile)))
    }

    fn chunk(&self, keys: Range<usize>) -> Field<'_> {
        let bytes = self.bytes.as_deref().unwrap_or_default();
        Field::new(&bytes[keys.start..], keys.len()).expect("a chunk has room left")
    }
}

/// The keys of a chunk.
#[inline(always)]
fn stored(mut rest: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        prefetch(&rest, 512);
        let key = rest.part(1, 1 + usize::from(*rest.first()?));
        rest = rest.after(1 + key.len());
        Some(key)
    })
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
        let chunks = |piles: &'a Piles| piles.chunks(pile).map(|keys| piles.chunk(keys));
        let mut chunks = all.into_iter().flat_map(chunks).peekable();
        while let Some(chunk) = chunks.next() {
            let next = chunks.peek().copied().unwrap_or_default();
            (0..8).for_each(|line| prefetch(&next, 64 * line));
            for key in stored(chunk) {
                keys.push(key);
                self.hashes.push(hash(key, &self.hasher) as u32);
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
