//! Gathers a mapper's records, and sorts them into a run.

use std::io;
use std::ops::Range;

use anyhow::Result;

use super::comparator;
use super::key_spec::KeyFields;
use super::layout::{self, Header, SLACK, TAG_BYTES, Tag};
use super::pages::{Pages, prefetch};
use super::radix;
use super::run::RunWriter;

/// The size of a new arena, so that a small job touches little memory.
const FIRST_BYTES: usize = 32 << 10;

/// There is a tag for every so many bytes of records. With the spare tags of the sort, an arena
/// thus takes twice its capacity.
const BYTES_PER_TAG: usize = 32;

/// How many records ahead of its use a record is fetched.
const LOOKAHEAD: usize = 16;

/// The lowest bit of a payload marks a key equal to the one before; the rest is the record's offset.
const REPEATS: Tag = 1;

pub struct Arena {
    records: Pages,
    /// The tags, then as many spare ones. Until the sort, a tag holds its record's partition.
    tags: Pages,
    len: usize,
    count: usize,
    capacity: usize,
}

impl Arena {
    pub fn small() -> io::Result<Self> {
        Self::new(FIRST_BYTES)
    }

    fn new(size: usize) -> io::Result<Self> {
        let (records, tags) = (Pages::new(size)?, Pages::new(size / BYTES_PER_TAG * 32)?);
        Ok(Self { records, tags, len: 0, count: 0, capacity: size - SLACK })
    }

    /// Grows to `size`, and tells whether it was smaller.
    pub fn grow(&mut self, size: usize) -> io::Result<bool> {
        if self.capacity + SLACK >= size {
            return Ok(false);
        }
        let mut larger = Self { len: self.len, count: self.count, ..Self::new(size)? };
        larger.records[..self.len].copy_from_slice(&self.records[..self.len]);
        larger.tags[..self.count * 16].copy_from_slice(&self.tags[..self.count * 16]);
        *self = larger;
        Ok(true)
    }

    pub fn bytes(&self) -> usize {
        self.len
    }

    /// Adds the record if there is room.
    #[inline(always)]
    pub fn push(&mut self, partition: u32, key: &[u8], value: &[u8]) -> bool {
        let header = Header::new(key.len(), value.len(), false);
        let end = self.len + header.record_len();
        if end > self.capacity || self.count >= self.capacity / BYTES_PER_TAG {
            return false;
        }
        header.write_record(&mut self.records[self.len..], key, value);
        let tag = Tag::from(partition) << 64 | (self.len << 1) as Tag;
        self.tags[self.count * 16..][..16].copy_from_slice(&tag.to_ne_bytes());
        (self.len, self.count) = (end, self.count + 1);
        true
    }

    /// Moves the records to `run`, by partition and then by key: by its bytes, or by `exact`.
    pub fn drain(&mut self, run: &mut RunWriter, exact: Option<&KeyFields>) -> Result<()> {
        let count = std::mem::take(&mut self.count);
        self.len = 0;
        let records = &*self.records;
        let (tags, spare) =
            bytemuck::cast_slice_mut(&mut self.tags)[..2 * count].split_at_mut(count);
        radix::sort(tags, spare);
        let mut rest = tags;
        while let Some(&first) = rest.first() {
            let tags;
            (tags, rest) = rest.split_at_mut(rest.partition_point(|&tag| layout::tie(tag, first)));
            let spare = &mut spare[..tags.len()];
            match exact {
                None => sort_by_bytes(records, tags, spare),
                Some(fields) => merge_sort(tags, spare, &|a, b| {
                    comparator::compare(fields, key_of(records, a), key_of(records, b)).is_gt()
                }),
            }
            run.start_partition((first >> 64) as u32);
            for (index, &tag) in tags.iter().enumerate() {
                fetch(records, tags, index + LOOKAHEAD);
                run.push_stored(&records[offset(tag)..], tag & REPEATS != 0)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn offset(tag: Tag) -> usize {
    layout::payload(tag) >> 1
}

#[inline(always)]
fn fetch(records: &[u8], tags: &[Tag], index: usize) {
    if let Some(&tag) = tags.get(index) {
        prefetch(records, offset(tag));
        prefetch(records, offset(tag) + 63);
    }
}

#[inline(always)]
fn key_range(records: &[u8], tag: Tag) -> Range<usize> {
    let header = Header::read(&records[offset(tag)..]);
    let start = offset(tag) + header.len;
    start..start + header.key_len
}

#[inline(always)]
fn key_of(records: &[u8], tag: Tag) -> &[u8] {
    &records[key_range(records, tag)]
}

/// Sorts by a tag's worth of each key, then each stretch of ties by the bytes that follow, and so
/// on. A stack stands in for recursion, since keys may be megabytes long.
fn sort_by_bytes(records: &[u8], tags: &mut [Tag], spare: &mut [Tag]) {
    let mut levels = vec![(0..tags.len(), sort_ties(records, tags, spare, 0))];
    let mut fetched = 0;
    while let Some((unseen, depth)) = levels.pop() {
        let mut start = unseen.start;
        while start + 1 < unseen.end {
            let first = tags[start];
            let ties =
                tags[start + 1..unseen.end].iter().take_while(|&&tag| layout::tie(tag, first));
            let end = start + 1 + ties.count();
            if end - start > 1 && layout::goes_on(first) {
                // Ties tend to come one after another, so the next are fetched as well.
                let ahead = (end + LOOKAHEAD).min(start + 4 * LOOKAHEAD);
                (fetched.max(start)..ahead).for_each(|index| fetch(records, tags, index));
                fetched = fetched.max(ahead);
                let deeper =
                    sort_ties(records, &mut tags[start..end], &mut spare[..end - start], depth);
                levels.extend([(end..unseen.end, depth), (start..end, deeper)]);
                break;
            }
            tags[start + 1..end].iter_mut().for_each(|tag| *tag |= REPEATS);
            start = end;
        }
    }
}

/// Sorts keys that agree up to `depth` by the first bytes in which they do not. Returns the depth
/// up to which the ties that are left agree.
fn sort_ties(records: &[u8], tags: &mut [Tag], spare: &mut [Tag], depth: usize) -> usize {
    let mut shared = &key_of(records, tags[0])[depth..];
    for (index, &tag) in tags.iter().enumerate().skip(1) {
        fetch(records, tags, index + 2 * LOOKAHEAD);
        shared = &shared[..layout::shared_len(shared, &key_of(records, tag)[depth..])];
        // Too little to be worth reading every key for.
        if shared.len() < 3 {
            shared = &[];
            break;
        }
    }
    let depth = depth + shared.len();
    for index in 0..tags.len() {
        fetch(records, tags, index + 2 * LOOKAHEAD);
        let (key, payload) = (key_range(records, tags[index]), layout::payload(tags[index]));
        tags[index] = layout::tag(&records[key.start + depth..], key.len() - depth, payload);
    }
    radix::sort(tags, spare);
    depth + TAG_BYTES
}

/// A stable sort that, unlike the standard one, never panics when `follows` is not a total order.
fn merge_sort(tags: &mut [Tag], spare: &mut [Tag], follows: &impl Fn(Tag, Tag) -> bool) {
    let middle = tags.len() / 2;
    if middle == 0 {
        return;
    }
    merge_sort(&mut tags[..middle], spare, follows);
    merge_sort(&mut tags[middle..], spare, follows);
    if !follows(tags[middle - 1], tags[middle]) {
        return;
    }
    spare[..middle].copy_from_slice(&tags[..middle]);
    let mut right = middle;
    for (taken, &left) in spare[..middle].iter().enumerate() {
        while right < tags.len() && follows(left, tags[right]) {
            tags[taken + right - middle] = tags[right];
            right += 1;
        }
        tags[taken + right - middle] = left;
    }
}
