//! Merges stretches of runs through a tree of losers.
//!
//! A tag in the tree is an offset-value code: it names the first column of bytes in which its key
//! differs from the key that beat it, and holds that column. All the tags that a new record meets
//! were beaten by the record just taken, so they order as their keys do, and a prefix that two
//! keys share is compared once, not at every match.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;

use anyhow::Result;

use super::Sorted;
use super::comparator;
use super::cursor::Cursor;
use super::key_spec::KeyFields;
use super::layout::{self, COLUMN_BYTES, LAST_COLUMN, Tag};
use super::mapping::release_pages;
use super::scratch::ScratchFile;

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
    players: Players<'a>,
    /// The loser of each match, with the final at 1. A tag's payload is its cursor's index.
    losers: Vec<Tag>,
    /// The current record's tag. There is none before the first call.
    winner: Option<Tag>,
    previous: Previous,
    file: &'a ScratchFile,
    read_bytes: usize,
}

/// What is known of the key before the current one.
enum Previous {
    Different,
    Equal,
    InCursor(usize, Range<usize>),
}

struct Players<'a> {
    cursors: Vec<Cursor<'a>>,
    keys: Keys<'a>,
    /// The length of a prefix that all the keys share, after which the columns start. With none,
    /// runs may be out of byte order, so tags are blank and every match compares whole keys.
    skip: Option<usize>,
}

impl<'a> Records<'a> {
    pub(super) fn new(
        cursors: Vec<Cursor<'a>>,
        keys: Keys<'a>,
        skip: Option<usize>,
        file: &'a ScratchFile,
        read_bytes: usize,
    ) -> Self {
        let losers = vec![ENDED; cursors.len().next_power_of_two()];
        let players = Players { cursors, keys, skip };
        Self { players, losers, winner: None, previous: Previous::Different, file, read_bytes }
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
        matches!(self.players.keys, Keys::Encoded)
    }

    /// Whether the current record's sort key is the same as that of the one before it.
    #[inline(always)]
    pub fn repeats(&self) -> bool {
        let (Previous::InCursor(index, key), Some(winner)) = (&self.previous, self.winner) else {
            return matches!(self.previous, Previous::Equal);
        };
        let (cursor, column) = (&self.players.cursors[*index], layout::column(winner));
        match self.players.skip.filter(|_| column < LAST_COLUMN) {
            Some(skip) => layout::tie(cursor.code(key, skip, column, 0), winner),
            None => cursor.bytes(key) == self.stored().0,
        }
    }

    /// The current record as it is stored.
    #[inline(always)]
    pub(super) fn stored(&self) -> (&[u8], &[u8]) {
        let cursor = self.players.cursor(self.winner.unwrap_or(ENDED));
        (cursor.key(), cursor.value())
    }

    /// Moves to the next record, and tells whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        let Some(winner) = self.winner else { return self.start() };
        let index = layout::payload(winner);
        let Some(cursor) = self.players.cursors.get_mut(index) else { return Ok(false) };
        if cursor.is_drained() {
            return self.advance_drained(index);
        }
        let last = cursor.key.clone();
        if cursor.advance() {
            self.previous = Previous::Equal;
            return Ok(true);
        }
        let mut tag = match self.players.skip {
            Some(skip) => cursor.code_after(&last, skip, index),
            None => layout::blank_tag(index),
        };
        let losers = &mut self.losers[..];
        let mut node = (losers.len() + index) / 2;
        while node > 0 {
            let other = losers[node];
            (tag, losers[node]) = match layout::undecided(tag, other) {
                false => layout::in_order(tag, other),
                true => self.players.play(tag, other, layout::column(tag) * COLUMN_BYTES),
            };
            node /= 2;
        }
        (self.winner, self.previous) = (Some(tag), Previous::InCursor(index, last));
        Ok(true)
    }

    /// A refill overwrites the last key, which may be too long to copy. So the new record
    /// is compared by its whole key, and the last key is read from its run to check for a repeat.
    #[cold]
    fn advance_drained(&mut self, index: usize) -> Result<bool> {
        let cursor = &self.players.cursors[index];
        let ((run, offset, len), ending) = (cursor.key_in_run(), cursor.ending());
        let mut tag = self.refill(index)?;
        let mut node = (self.losers.len() + index) / 2;
        while node > 0 {
            (tag, self.losers[node]) = self.players.play(tag, self.losers[node], 0);
            node /= 2;
        }
        self.winner = Some(tag);
        let equal = tag != ENDED && {
            let next = self.players.cursor(tag);
            (next.key.len(), next.ending()) == (len, ending)
                && run.holds(self.file, offset, next.key())?
        };
        self.previous = if equal { Previous::Equal } else { Previous::Different };
        release_pages();
        Ok(tag != ENDED)
    }

    fn refill(&mut self, index: usize) -> Result<Tag> {
        let cursor = &mut self.players.cursors[index];
        if !cursor.fill(self.file, self.read_bytes)? {
            return Ok(ENDED);
        }
        cursor.advance();
        Ok(layout::blank_tag(index))
    }

    #[cold]
    fn start(&mut self) -> Result<bool> {
        let leaves = self.losers.len();
        let mut winners = vec![ENDED; 2 * leaves];
        for index in 0..self.players.cursors.len() {
            winners[leaves + index] = self.refill(index)?;
        }
        for node in (1..leaves).rev() {
            (winners[node], self.losers[node]) =
                self.players.play(winners[2 * node], winners[2 * node + 1], 0);
        }
        self.winner = Some(winners[1]);
        Ok(winners[1] != ENDED)
    }
}

impl<'a> Players<'a> {
    #[inline(always)]
    fn cursor(&self, tag: Tag) -> &Cursor<'a> {
        &self.cursors[layout::payload(tag)]
    }

    /// Plays a match by the keys, which agree for `known` bytes after the skip. Returns the winner's
    /// tag as it was, and the loser's new code.
    #[inline(never)]
    fn play(&self, a: Tag, b: Tag, known: usize) -> (Tag, Tag) {
        if a == ENDED || b == ENDED {
            return layout::in_order(a, b);
        }
        let (x, y) = (self.cursor(a).key(), self.cursor(b).key());
        let ranked = |order: Ordering| {
            let a_wins = order.then(layout::payload(a).cmp(&layout::payload(b))).is_lt();
            if a_wins { (a, b) } else { (b, a) }
        };
        match (self.skip, self.keys) {
            (_, Keys::Compared(fields)) => ranked(comparator::compare(fields, x, y)),
            (None, _) => ranked(x.cmp(y)),
            (Some(skip), _) => {
                let (x, y) = (&x[skip..], &y[skip..]);
                let shared = known + layout::shared_len(&x[known..], &y[known..]);
                // With no branch, since either is as likely to win.
                let rank = |key: &[u8], tag| {
                    key.get(shared).map_or(0, |&byte| 1 + u64::from(byte)) << 32
                        | layout::payload(tag) as u64
                };
                let (winner, loser) = select_unpredictable(rank(x, a) < rank(y, b), (a, b), (b, a));
                let (cursor, column) =
                    (self.cursor(loser), layout::deciding_column(shared, x.len(), y.len()));
                (winner, cursor.code(&cursor.key, skip, column, layout::payload(loser)))
            }
        }
    }
}

impl Sorted for Records<'_> {
    fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        Records::next(self)
    }
}
