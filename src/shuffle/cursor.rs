//! Reads a stretch of one run, a record at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::slice;

use anyhow::Result;

use super::layout::{self, Header, SLACK, Tag};
use super::mapping::{LEAST_MAPPED, Mapping};
use super::pages::prefetch;
use super::run::{Block, Run};
use super::scratch::ScratchFile;

/// A point between two keys of a run: `within` bytes into a block, and never at its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub block: usize,
    pub within: usize,
}

impl Position {
    pub fn start_of(block: usize) -> Self {
        Self { block, within: 0 }
    }
}

pub struct Cursor<'a> {
    /// Its stretch of the run's memory, or the blocks last read from the file.
    bytes: Cow<'a, [u8]>,
    /// What `bytes` borrows, if the current record is very long.
    mapping: Option<Mapping>,
    /// The current record's key in `bytes`.
    pub key: Range<usize>,
    /// Its value, at whose end the next record starts.
    value: Range<usize>,
    /// Where the records in `bytes` end.
    limit: usize,
    /// Where `bytes` starts in the run's memory or in the file.
    base: u64,
    run: &'a Run,
    unread: Range<Position>,
}

impl<'a> Cursor<'a> {
    /// It has no record until it is filled and advanced.
    pub fn new(run: &'a Run, unread: Range<Position>) -> Self {
        Self {
            bytes: Cow::Borrowed(&[]),
            mapping: None,
            key: 0..0,
            value: 0..0,
            limit: 0,
            base: 0,
            run,
            unread,
        }
    }

    #[inline(always)]
    pub fn bytes(&self, range: &Range<usize>) -> &[u8] {
        &self.bytes[range.clone()]
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        self.bytes(&self.key)
    }

    #[inline(always)]
    pub fn value(&self) -> &[u8] {
        self.bytes(&self.value)
    }

    /// The run, and the key's offset and length there.
    pub fn key_in_run(&self) -> (&'a Run, u64, usize) {
        (self.run, self.base + self.key.start as u64, self.key.len())
    }

    /// The key's last few bytes, which tell most neighbours apart.
    pub fn ending(&self) -> u64 {
        self.key().iter().rev().take(8).fold(0, |ending, &byte| ending << 8 | u64::from(byte))
    }

    /// The code of one of its keys, whose columns start after `skip` bytes.
    #[inline(always)]
    pub fn code(&self, key: &Range<usize>, skip: usize, column: usize, payload: usize) -> Tag {
        layout::code(&self.bytes, key.start + skip..key.end, column, payload)
    }

    /// The current key's code, as beaten by the `last`.
    #[inline(always)]
    pub fn code_after(&self, last: &Range<usize>, skip: usize, payload: usize) -> Tag {
        let first = self.code(&self.key, skip, 0, payload);
        if !layout::undecided(first, self.code(last, skip, 0, 0)) {
            return first;
        }
        let (last, key) = (&self.bytes(last)[skip..], &self.key()[skip..]);
        let column = layout::deciding_column(layout::shared_len(last, key), last.len(), key.len());
        self.code(&self.key, skip, column, payload)
    }

    #[inline(always)]
    pub fn is_drained(&self) -> bool {
        self.value.end == self.limit
    }

    /// Moves to the next record, unless drained, and tells whether it is marked as a repeat.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        let at = self.value.end;
        // A merge reads more runs at once than the processor follows by itself.
        for ahead in [320, 384, 448] {
            prefetch(&self.bytes, at + ahead);
        }
        let header = Header::read(&self.bytes[at..]);
        let key = at + header.len..at + header.len + header.key_len;
        self.value = key.end..key.end + header.value_len;
        if !header.repeat {
            self.key = key;
        }
        header.repeat
    }

    /// Takes in more records, about `read_bytes` if they are in the file. Tells whether any were left.
    pub fn fill(&mut self, file: &ScratchFile, read_bytes: usize) -> Result<bool> {
        let Range { start, end } = self.unread;
        if start == end || self.mapping.is_some() {
            self.bytes = Cow::Borrowed(&[]);
            self.mapping = None;
        }
        if start == end {
            return Ok(false);
        }
        let blocks = &self.run.blocks[start.block..end.block + usize::from(end.within > 0)];
        let from = blocks[0].offset + start.within as u64;
        let follows = |pair: &&[Block]| {
            pair[0].end() == pair[1].offset && pair[1].end() - from <= read_bytes as u64
        };
        let count = match self.run.memory {
            Some(_) => blocks.len(),
            None => 1 + blocks.windows(2).take_while(follows).count(),
        };
        let last = blocks[count - 1];
        let to = if count == blocks.len() && end.within > 0 {
            self.unread.start = end;
            last.offset + end.within as u64
        } else {
            self.unread.start = Position::start_of(start.block + count);
            last.end()
        };
        let len = (to - from) as usize;
        match &self.run.memory {
            Some(memory) => self.bytes = memory.get(from as usize..to as usize + SLACK).into(),
            None if len >= LEAST_MAPPED => {
                self.bytes = Cow::Borrowed(&[]);
                // SAFETY: a run's bytes are released only with the run, which this cursor borrows.
                let mapping = self.mapping.insert(unsafe { file.map(from, len + SLACK) }?);
                // SAFETY: mapped bytes do not move. `bytes` is lent only with `self`, and lets go of
                // them before the mapping is dropped.
                self.bytes = Cow::Borrowed(unsafe {
                    slice::from_raw_parts(mapping.as_ptr(), mapping.len())
                });
            }
            None => _ = self.run.read(file, from, len, self.bytes.to_mut())?,
        }
        (self.value, self.limit, self.base) = (0..0, len, from);
        Ok(true)
    }
}
