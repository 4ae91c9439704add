//! Merges stretches of runs through a tree of losers.

use std::cmp::Ordering;
use std::ops::Range;

use anyhow::Result;

use super::comparator;
use super::cursor::Cursor;
use super::key_spec::KeyFields;
use super::layout::{self, Tag};
use super::scratch::ScratchFile;
use crate::task::Sorted;

/// The tag of a cursor with no more records.
const ENDED: Tag = Tag::MAX;

/// What the stored keys are, and how they compare.
#[derive(Clone, Copy)]
pub enum Keys<'a> {
    /// The records' own, in the order of their bytes.
    Plain,
    /// Made by the comparator, in the order of their bytes. The whole record is in the value.
    Encoded,
    /// The records' own, in the comparator's order.
    Compared(&'a KeyFields),
}

/// Records in order. Those with equal keys come in the order of their runs.
pub struct Records<'a> {
    cursors: Vec<Cursor<'a>>,
    /// The loser of each match, with the final at 1. A tag's payload is its cursor's index.
    losers: Vec<Tag>,
    /// The current record's tag. There is none before the first call.
    winner: Option<Tag>,
    previous: Previous,

    /// The length of a prefix that all the keys share, which the tags leave out.
    skip: usize,
    keys: Keys<'a>,
    file: &'a ScratchFile,
    read_bytes: usize,
}

/// What is known of the key before the current one.
enum Previous {
    Different,
    Equal,
    InCursor(Tag, Range<usize>),
}

impl<'a> Records<'a> {
    pub(super) fn new(
        cursors: Vec<Cursor<'a>>,
        keys: Keys<'a>,
        skip: usize,
        file: &'a ScratchFile,
        read_bytes: usize,
    ) -> Self {
        let losers = vec![ENDED; cursors.len().next_power_of_two()];
        let previous = Previous::Different;
        Self { cursors, losers, winner: None, previous, skip, keys, file, read_bytes }
    }

    /// The next key and value.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        Ok(if self.advance()? { Some(self.current()) } else { None })
    }

    #[inline(always)]
    pub fn current(&self) -> (&[u8], &[u8]) {
        let (key, value) = self.stored();
        if self.is_encoded() { comparator::unpack(value) } else { (key, value) }
    }

    /// Whether keys that differ may have one sort key.
    #[inline(always)]
    pub fn is_encoded(&self) -> bool {
        matches!(self.keys, Keys::Encoded)
    }

    /// Whether the current record's sort key is the same as that of the one before it.
    #[inline(always)]
    pub fn repeats(&self) -> bool {
        match (&self.previous, self.winner) {
            (Previous::Equal, _) => true,
            (Previous::InCursor(tag, key), Some(winner)) => {
                layout::tie(*tag, winner)
                    && (!layout::goes_on(winner) || self.cursor(*tag).bytes(key) == self.stored().0)
            }

            _ => false,
        }
    }

    /// The current record as it is stored.
    #[inline(always)]
    pub(super) fn stored(&self) -> (&[u8], &[u8]) {
        let cursor = self.cursor(self.winner.unwrap_or(ENDED));
        (cursor.key(), cursor.value())
    }

    /// Moves to the next record, and tells whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        let Some(winner) = self.winner else { return self.start() };
        let index = layout::payload(winner);
        let Some(cursor) = self.cursors.get_mut(index) else { return Ok(false) };
        if cursor.is_drained() {
            return self.advance_drained(winner);
        }
        let key = cursor.key.clone();
        if cursor.advance() {
            self.previous = Previous::Equal;
            return Ok(true);
        }
        self.previous = Previous::InCursor(winner, key);
        self.winner = Some(self.replay(index, self.tag(index)));
        Ok(true)
    }

    /// The refill reads over the last key. That may be too long to copy, so it is compared where
    /// its run holds it.
    #[cold]
    fn advance_drained(&mut self, last: Tag) -> Result<bool> {
        let index = layout::payload(last);
        let (run, offset, len) = self.cursors[index].key_in_run();
        let tag = self.refill(index)?;
        let winner = self.replay(index, tag);
        self.winner = Some(winner);
        let equal = layout::tie(last, winner)
            && (!layout::goes_on(winner)
                || len == self.stored().0.len()
                    && run.holds(self.file, offset, self.stored().0)?);
        self.previous = if equal { Previous::Equal } else { Previous::Different };
        Ok(winner != ENDED)
    }

    #[inline(always)]
    fn cursor(&self, tag: Tag) -> &Cursor<'a> {
        &self.cursors[layout::payload(tag)]
    }

    #[inline(always)]
    fn tag(&self, index: usize) -> Tag {
        match self.keys {
            Keys::Compared(_) => layout::blank_tag(index),
            _ => self.cursors[index].tag(self.skip, index),
        }
    }

    #[cold]
    fn refill(&mut self, index: usize) -> Result<Tag> {
        if !self.cursors[index].fill(self.file, self.read_bytes)? {
            return Ok(ENDED);
        }
        self.cursors[index].advance();
        Ok(self.tag(index))
    }

    #[cold]
    fn start(&mut self) -> Result<bool> {
        let leaves = self.losers.len();
        let mut winners = vec![ENDED; 2 * leaves];
        for index in 0..self.cursors.len() {
            winners[leaves + index] = self.refill(index)?;
        }
        for node in (1..leaves).rev() {
            (winners[node], self.losers[node]) =
                self.play(winners[2 * node], winners[2 * node + 1]);
        }
        self.winner = Some(winners[1]);
        Ok(winners[1] != ENDED)
    }

    /// Plays a cursor's new tag up the tree, and returns the winner.
    #[inline(always)]
    fn replay(&mut self, index: usize, mut tag: Tag) -> Tag {
        let losers = &mut self.losers[..];
        let mut node = (losers.len() + index) / 2;
        while node > 0 {
            let other = losers[node];
            if layout::undecided(tag, other) {
                return self.replay_by_keys(node, tag);
            }
            (tag, losers[node]) = layout::in_order(tag, other);
            node /= 2;
        }
        tag
    }

    /// Apart from `replay`, since a call in that loop would make the compiler branch at each match.
    #[inline(never)]
    fn replay_by_keys(&mut self, mut node: usize, mut tag: Tag) -> Tag {
        while node > 0 {
            (tag, self.losers[node]) = self.play(tag, self.losers[node]);
            node /= 2;
        }
        tag
    }

    /// The winner and the loser.
    #[inline(always)]
    fn play(&self, a: Tag, b: Tag) -> (Tag, Tag) {
        let (first, second) = layout::in_order(a, b);
        if layout::undecided(a, b) && self.compare_keys(first, second).is_gt() {
            return (second, first);
        }
        (first, second)
    }

    #[inline(always)]
    fn compare_keys(&self, a: Tag, b: Tag) -> Ordering {
        let (a, b) = (self.cursor(a).key(), self.cursor(b).key());
        let depth = self.skip + layout::TAG_BYTES;
        match self.keys {
            Keys::Compared(fields) => comparator::compare(fields, a, b),
            _ => a[depth..].cmp(&b[depth..]),
        }
    }
}

impl Sorted for Records<'_> {
    fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        Records::next(self)
    }
}
