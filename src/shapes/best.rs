//! The best N rows of each group: a key is the group, a mark, a rank, then the row.

use std::cmp::Ordering;

use anyhow::Result;

use super::key_table::KeyTable;
use super::{Hold, Last, Rebuild, Reduce, Shape, foreign};
use crate::record::field::Field;
use crate::record::key::{self, Key};
use crate::shuffle::pages::{prefetch, reserve_huge};
use crate::shuffle::scratch::ScratchFile;
use crate::task::emit::{BATCH_RECORDS, Batch, Emit};
use crate::task::rows::Rows;
use crate::task::{Collect, Setup, Transport};

pub struct Best<R: Rebuild> {
    pub count: u32,
    pub row: R,
}

/// The length of a key's group, with its mark.
#[derive(Clone, Copy)]
pub struct GroupLen(u32);

impl Emit<'_, GroupLen> {
    /// Adds a candidate. The first closure writes its group, the second its rank and row.
    #[inline(always)]
    pub fn candidate(&mut self, group: impl FnOnce(&mut Key<'_>), rest: impl FnOnce(&mut Key<'_>)) {
        group(&mut self.key());
        self.key().mark();
        let group_len = GroupLen(self.key_len());
        rest(&mut self.key());
        self.end(group_len);
    }
}

impl<R: Rebuild> Shape for Best<R> {
    type Value = GroupLen;

    fn holder(&self, setup: Setup) -> Box<dyn Hold<GroupLen>> {
        Box::new(Pruning::new(self.count, setup))
    }

    fn reduce(&self, input: Reduce<'_>, rows: &mut Rows<'_>) -> Result<()> {
        let (mut last, mut written) = (LastGroup::default(), 0);
        while let Some((key, value)) = input.records.next()? {
            let (group, rest) = key::cut_at_mark(key).ok_or_else(|| foreign(key, value))?;
            if last.changes_to(group)? {
                written = 0;
            }
            if written < self.count {
                key::cut_at_mark(rest)
                    .and_then(|(_rank, row)| (self.row)(group, row, &mut rows.cells()))
                    .ok_or_else(|| foreign(key, value))?;
                rows.end()?;
                written += 1;
            }
        }
        Ok(())
    }
}

/// The group of the last record. A very long one is kept in a scratch file, since the record and
/// its row already take the memory that a long line is allowed.
#[derive(Default)]
pub struct LastGroup {
    short: Last,
    /// With its length.
    long: Option<(ScratchFile, usize)>,
}

impl LastGroup {
    const LONG: usize = 1 << 20;

    /// Whether `group` is another than the last. It then becomes the last.
    #[inline(always)]
    pub fn changes_to(&mut self, group: &[u8]) -> Result<bool> {
        if group.len() > Self::LONG {
            return self.changes_to_long(group);
        } else if self.short.is(group) {
            return Ok(false);
        }
        self.short.set(group);
        self.long = None;
        Ok(true)
    }

    #[cold]
    fn changes_to_long(&mut self, group: &[u8]) -> Result<bool> {
        if let Some((file, len)) = &self.long
            && *len == group.len()
            && file.holds(0, group)?
        {
            return Ok(false);
        }
        let file = ScratchFile::new(&tempfile::env::temp_dir());
        file.append(&[group])?;
        *self = Self { short: Last::default(), long: Some((file, group.len())) };
        Ok(true)
    }
}

/// Sends on only the candidates that may be among the best N of their group.
pub struct Pruning {
    groups: KeyTable<Group>,
    pool: Pool,
    /// Candidates since the last flush.
    taken: usize,
    /// How many more go straight to the sort.
    to_pass: usize,
}

/// When this many groups have come with under three candidates each, sorting them all is quicker.
const SPARSE_GROUPS: usize = 128 << 10;

/// A group counts as old once this many rows have been kept after its own.
const RECENT_ROWS: usize = 2 << 10;

/// A group's stretch of `Pool::kept`. Once it is full, it is a heap with the worst row first.
#[derive(Default)]
struct Group {
    start: u32,
    len: u32,
    /// The worst row's prefix, here so that most candidates lose without a look at the pool.
    worst: u64,
}

/// The rank and row of a candidate, in `Pool::bytes`.
#[derive(Clone, Copy, Default)]
struct Kept {
    prefix: u64,
    start: u32,
    len: u32,
}

#[derive(Default)]
struct Pool {
    count: u32,
    kept: Vec<Kept>,
    bytes: Vec<u8>,
    /// Candidates since the last flush whose group was old.
    revisits: usize,
    /// The room in `kept` that the large groups will take when they next grow.
    promised: usize,
}

impl Pruning {
    pub fn new(count: u32, setup: Setup) -> Self {
        let pool = Pool { count, ..Pool::default() };
        Self { groups: KeyTable::new(setup.memory), pool, taken: 0, to_pass: 0 }
    }

    /// Takes up to `BATCH_RECORDS` keys, each with the length of its group.
    #[inline(always)]
    pub fn add<'k>(
        &mut self,
        keys: impl Iterator<Item = (Field<'k>, usize)> + Clone,
        out: &mut dyn Collect,
    ) {
        if self.to_pass > 0 {
            self.to_pass = self.to_pass.saturating_sub(BATCH_RECORDS);
            return keys.for_each(|(key, _)| out.push(0, &key, b""));
        }
        let candidates = keys.map(|(key, len)| (key.part(0, len), key.after(len)));
        reserve_huge(&mut self.pool.kept, self.groups.memory);
        reserve_huge(&mut self.pool.bytes, self.groups.memory);
        self.groups.update(candidates, |group, _, candidate| self.pool.offer(group, candidate));
        let pooled =
            (self.pool.kept.len() + self.pool.promised) * size_of::<Kept>() + self.pool.bytes.len();
        self.taken += BATCH_RECORDS;
        let groups = self.groups.len();
        if groups > SPARSE_GROUPS && self.taken < 3 * groups && out.transport() == Transport::Memory
        {
            self.to_pass = 16 * self.taken;
        }
        // Where a group's rows come together, old groups would only push new ones out of the cache.
        let is_clustered = self.pool.kept.len() > 8 * RECENT_ROWS
            && self.taken > 2 * groups
            && self.pool.revisits < self.taken / 64;
        if self.to_pass > 0 || is_clustered || self.groups.is_full(pooled) {
            self.flush(out);
        }
    }
}

impl Hold<GroupLen> for Pruning {
    fn take(&mut self, batch: &Batch<GroupLen>, out: &mut dyn Collect) {
        if batch.is_bulky() {
            return batch.iter().for_each(|(key, _)| out.push(0, &key, b""));
        }
        self.add(batch.iter().map(|(key, &GroupLen(len))| (key, len as usize)), out);
    }

    fn flush(&mut self, out: &mut dyn Collect) {
        let mut key = Vec::new();
        self.groups.drain(|name, group| {
            key.clear();
            key.extend_from_slice(name);
            let rows = &self.pool.kept[group.start as usize..][..group.len as usize];
            rows.iter().for_each(|kept| kept.fetch(&self.pool.bytes));
            for kept in rows {
                key.truncate(name.len());
                key.extend_from_slice(kept.text(&self.pool.bytes));
                out.push(0, &key, b"");
            }
        });
        (self.taken, self.pool.revisits, self.pool.promised) = (0, 0, 0);
        self.pool.kept.clear();
        self.pool.bytes.clear();
    }
}

impl Pool {
    #[inline(always)]
    fn offer(&mut self, group: &mut Group, candidate: Field<'_>) {
        let prefix = (candidate.head() as u64).swap_bytes();
        let is_old = group.start as usize + RECENT_ROWS < self.kept.len();
        self.revisits += usize::from(is_old & (group.len > 0));
        if group.len < self.count {
            self.add(group, prefix, candidate);
        } else if prefix <= group.worst {
            self.challenge(group, prefix, candidate);
        }
    }

    #[inline]
    fn add(&mut self, group: &mut Group, prefix: u64, candidate: Field<'_>) {
        let (start, len) = (group.start as usize, group.len as usize);
        // Room grows fourfold, so that a large N costs only the groups that use it.
        if len == 0 || len >= 4 && len.is_power_of_two() && len.ilog2() % 2 == 0 {
            group.start = self.kept.len() as u32;
            self.kept.extend_from_within(start..start + len);
            let room = (4 * len.max(1)).min(self.count as usize);
            self.kept.resize(group.start as usize + room, Kept::default());
            // Memory is checked only between batches, and one large step could pass the limit.
            if len >= BATCH_RECORDS {
                self.promised -= room;
            }
            if room >= BATCH_RECORDS && room < self.count as usize {
                self.promised += (4 * room).min(self.count as usize);
            }
        }
        self.kept[group.start as usize + len] = self.store(prefix, candidate);
        group.len += 1;
        if group.len == self.count {
            let heap = &mut self.kept[group.start as usize..][..=len];
            (0..heap.len() / 2).rev().for_each(|at| sift_down(heap, at, &self.bytes));
            group.worst = heap[0].prefix;
        }
    }

    #[inline]
    fn challenge(&mut self, group: &mut Group, prefix: u64, candidate: Field<'_>) {
        let worst = self.kept[group.start as usize];
        if prefix == worst.prefix && candidate.bytes() >= worst.text(&self.bytes) {
            return;
        }
        let len = candidate.len() as u32;
        self.kept[group.start as usize] = if room_for(len) <= room_for(worst.len) {
            let room = self.bytes[worst.start as usize..].as_chunks_mut().0;
            candidate.heads().zip(room).for_each(|(head, room)| *room = head.to_le_bytes());
            Kept { prefix, start: worst.start, len }
        } else {
            self.store(prefix, candidate)
        };
        let heap = &mut self.kept[group.start as usize..][..group.len as usize];
        sift_down(heap, 0, &self.bytes);
        group.worst = heap[0].prefix;
    }

    #[inline(always)]
    fn store(&mut self, prefix: u64, candidate: Field<'_>) -> Kept {
        let kept = Kept { prefix, start: self.bytes.len() as u32, len: candidate.len() as u32 };
        candidate.append_to(&mut self.bytes);
        self.bytes.extend_from_slice(&[0; 16]);
        self.bytes.truncate((kept.start + room_for(kept.len)) as usize);
        kept
    }
}

/// Rounded up, so that a row usually fits where the one that it beats was.
#[inline(always)]
fn room_for(len: u32) -> u32 {
    len.next_multiple_of(16)
}

impl Kept {
    #[inline(always)]
    fn text(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start as usize..][..self.len as usize]
    }

    #[inline(always)]
    fn fetch(self, bytes: &[u8]) {
        prefetch(bytes, self.start as usize);
        prefetch(bytes, (self.start + self.len) as usize);
    }

    #[inline(always)]
    fn is_worse(self, other: Self, bytes: &[u8]) -> bool {
        match self.prefix.cmp(&other.prefix) {
            Ordering::Equal => self.text(bytes) > other.text(bytes),
            order => order.is_gt(),
        }
    }
}

#[inline]
fn sift_down(heap: &mut [Kept], mut at: usize, bytes: &[u8]) {
    while let Some(&left) = heap.get(2 * at + 1) {
        let right_is_worse = heap.get(2 * at + 2).is_some_and(|right| right.is_worse(left, bytes));
        let child = 2 * at + 1 + usize::from(right_is_worse);
        if !heap[child].is_worse(heap[at], bytes) {
            return;
        }
        heap.swap(at, child);
        at = child;
    }
}
