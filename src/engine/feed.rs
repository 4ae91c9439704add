//! Shares an in-process step's input among its mappers, in blocks of whole records.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Spool;
use super::long_lines::{LongLines, Permit};
use crate::record::field::Field;
use crate::record::lines::{BLOCK_BYTES, HEAD_LINES, first_line, release_long_line};
use crate::record::place::Place;
use crate::record::show::Shown;
use crate::storage::ranges::FileRange;
use crate::storage::{Block, Blocks, InputFile, Reading, splits};
use crate::task::Program;

/// The chunks of a spool that make one split.
const CHUNKS: usize = 16;

pub enum Split<'a> {
    /// A plain file, or a range of one. One thread reads it.
    File(&'a InputFile, Reading, Option<Range<u64>>),
    /// A Parquet or ORC file, or a range of one. The mapper reads it itself.
    RowGroups(FileRange),
    /// A pipe or a compressed file. Threads take turns to read, and parse side by side.
    Stream(&'a InputFile, Mutex<Stream>),
    /// They are dropped once read, so that the step can use their memory.
    Rows(Mutex<Option<Spool>>),
}

pub enum Stream {
    Unopened(Reading),
    Open(Box<Blocks>),
    Ended,
}

/// The splits, in input order. Files with quoted cells are cut only if the step `may_guess` where
/// their records start.
pub fn plan<'a>(
    files: &'a [InputFile],
    earlier: impl Iterator<Item = (usize, Arc<Spool>)>,
    program: &dyn Program,
    size: u64,
    may_guess: bool,
) -> Result<Vec<Split<'a>>> {
    let mut plan = Vec::new();
    for (input, spool) in earlier {
        let chunks = splits::cut(
            spool.chunk_count() as u64,
            size.div_ceil(BLOCK_BYTES as u64).min(CHUNKS as u64),
        );
        let shares =
            chunks.map(|range| spool.share(range.start as usize..range.end as usize, input));
        plan.extend(shares.map(|share| Split::Rows(Mutex::new(Some(share)))));
    }
    for file in files {
        let reading = program.reading(file.input);
        match file.splittable_len(reading) {
            Some(len) if reading.is_columnar => {
                let split = |range| FileRange { file: file.clone(), range: Some(range) };
                plan.extend(splits::cut(len, size).map(split).map(Split::RowGroups));
            }
            Some(len) if len <= size => plan.push(Split::File(file, reading, None)),
            Some(len) if may_guess || reading.quoted.is_none() => {
                let head = if size < 2 * BLOCK_BYTES as u64 { head_len(file)? } else { 0 };
                let mut start = 0;
                for range in splits::cut(len, size).filter(|range| range.end >= head.min(len)) {
                    plan.push(Split::File(file, reading, Some(start..range.end)));
                    start = range.end;
                }
            }
            _ => plan.push(Split::Stream(file, Mutex::new(Stream::Unopened(reading)))),
        }
    }
    Ok(plan)
}

/// The length of the lines that a file's first block must hold.
fn head_len(file: &InputFile) -> Result<u64> {
    let mut buffer = Vec::new();
    let block = file.blocks(None, Reading::default())?.next(&mut buffer, |_| {})?;
    let block = block.as_ref().map_or(&[][..], |(text, _)| text);
    let rest = (0..HEAD_LINES).fold(block, |rest, _| first_line(rest).1);
    Ok((block.len() - rest.len()) as u64)
}

impl Split<'_> {
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Stream(_, stream) if !matches!(stream.try_lock().as_deref(), Ok(Stream::Ended)))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::File(file, _, Some(Range { start, end })) => {
                format!("{}, bytes {start} to {end}", Shown::path(file.name()))
            }
            Self::File(file, _, None) | Self::Stream(file, _) => {
                Shown::path(file.name()).to_string()
            }
            Self::RowGroups(split) => {
                let Range { start, end } = split.bytes();
                format!("{}, bytes {start} to {end}", Shown::path(split.file.name()))
            }
            Self::Rows(..) => "the rows of the step before".into(),
        }
    }

    /// Gives blocks to `each` until it returns false. `line` follows a stream's line number, which
    /// orders the failures of the threads that share it.
    pub fn read(
        &self,
        long_lines: &LongLines,
        buffer: &mut Vec<u8>,
        line: &mut u64,
        mut each: impl FnMut(Block) -> Result<bool>,
    ) -> Result<()> {
        // The permit is for one block, so a thread never waits for a stream while it holds one.
        let mut pump = |next: &mut Next| loop {
            let permit = long_lines.permit();
            let Some((text, place)) = next(buffer, &permit)? else { return Ok(()) };
            let wants_more = match long_lines.move_to_scratch(text)? {
                Some(mapped) => each(Block::new(mapped.instead_of(buffer), &place))?,
                None => each(Block::new(text, &place))?,
            };
            release_long_line(buffer);
            if !wants_more {
                return Ok(());
            }
        };
        match self {
            Self::File(file, reading, range) => {
                let mut blocks = file.blocks(range.clone(), *reading)?;
                pump(&mut |buffer, permit| blocks.next(buffer, |len| permit.admit(len)))
            }
            Self::RowGroups(split) => Block::of_row_groups(split, each).map(drop),
            Self::Stream(file, stream) => {
                pump(&mut |buffer, permit| stream.lock().unwrap().next(file, buffer, permit, line))
            }
            Self::Rows(rows) => {
                let spool = rows.lock().unwrap().take().expect("a split is read once");
                for chunk in 0..spool.chunk_count() {
                    let permit = long_lines.permit();
                    permit.admit(spool.chunk_len(chunk));
                    let (text, place) = spool.chunk(chunk, buffer)?;
                    let place = &place.clone();
                    let wants_more = match long_lines.move_to_scratch(text)? {
                        Some(mapped) => each(Block::new(mapped.instead_of(buffer), place))?,
                        None => each(Block::new(text, place))?,
                    };
                    if !wants_more {
                        break;
                    }
                    release_long_line(buffer);
                }
                Ok(())
            }
        }
    }
}

/// Reads a block into the buffer, unless the input has ended.
type Next<'a> =
    dyn for<'b> FnMut(&'b mut Vec<u8>, &Permit) -> Result<Option<(Field<'b>, Place)>> + 'a;

impl Stream {
    /// It ends at its first error.
    fn next<'b>(
        &mut self,
        file: &InputFile,
        buffer: &'b mut Vec<u8>,
        permit: &Permit,
        line: &mut u64,
    ) -> Result<Option<(Field<'b>, Place)>> {
        let mut blocks = match std::mem::replace(self, Self::Ended) {
            Self::Unopened(reading) => Box::new(file.blocks(None, reading)?.shared()),
            Self::Open(blocks) => blocks,
            Self::Ended => return Ok(None),
        };
        *line = blocks.lines_read();
        let block = blocks.next(buffer, |len| permit.admit(len))?;
        if block.is_some() {
            *self = Self::Open(blocks);
        }
        Ok(block)
    }
}
