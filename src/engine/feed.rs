//! Shares an in-process step's input among its mappers, in blocks of whole lines.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::sync::Mutex;

use anyhow::{Context, Result};

use super::inputs::cannot_read;
use super::{InputFile, Spool, splits};
use crate::record::field::Field;
use crate::record::lines::{BLOCK_BYTES, BlockReader, HEAD_LINES, count_lines, first_line};
use crate::record::place::{Anchor, Block, Place};
use crate::record::show::Shown;

/// The chunks of a spool that make one split.
const CHUNKS: usize = 16;

pub enum Split<'a> {
    /// A plain file, or a range of one. One thread reads it.
    File(&'a InputFile, Option<Range<u64>>),
    /// A pipe or a compressed file. Threads take turns to read, and parse side by side.
    Stream(&'a InputFile, Mutex<Stream>),
    Rows(&'a Spool, Range<usize>),
}

pub enum Stream {
    Unopened,
    Open(BlockReader<Box<dyn Read + Send>>, Place),
    Ended,
}

/// The splits, in input order.
pub fn plan<'a>(
    files: &'a [InputFile],
    earlier: Option<&'a Spool>,
    size: u64,
) -> Result<Vec<Split<'a>>> {
    let mut plan = Vec::new();
    if let Some(spool) = earlier {
        let chunks = splits::cut(
            spool.chunk_count() as u64,
            size.div_ceil(BLOCK_BYTES as u64).min(CHUNKS as u64),
        );
        plan.extend(
            chunks.map(|range| Split::Rows(spool, range.start as usize..range.end as usize)),
        );
    }
    for file in files {
        match file.len.filter(|_| file.codec.is_none()) {
            None => plan.push(Split::Stream(file, Mutex::new(Stream::Unopened))),
            Some(len) if len <= size => plan.push(Split::File(file, None)),
            Some(len) => {
                let head = if size < 2 * BLOCK_BYTES as u64 { head_len(file)? } else { 0 };
                let mut start = 0;
                for range in splits::cut(len, size).filter(|range| range.end >= head.min(len)) {
                    plan.push(Split::File(file, Some(start..range.end)));
                    start = range.end;
                }
            }
        }
    }
    Ok(plan)
}

/// The length of the lines that a file's first block must hold.
fn head_len(file: &InputFile) -> Result<u64> {
    let mut buffer = Vec::new();
    let block = BlockReader::new(file.open()?)
        .read(&mut buffer)
        .with_context(|| cannot_read(&file.path))?;
    let rest = (0..HEAD_LINES).fold(block, |rest, _| first_line(rest).1);
    Ok((block.len() - rest.len()) as u64)
}

impl Split<'_> {
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Stream(_, stream) if !matches!(stream.try_lock().as_deref(), Ok(Stream::Ended)))
    }

    pub fn describe(&self) -> String {
        match self {
            Self::File(file, Some(Range { start, end })) => {
                format!("{}, bytes {start} to {end}", Shown::path(file.name()))
            }
            Self::File(file, None) | Self::Stream(file, _) => Shown::path(file.name()).to_string(),
            Self::Rows(..) => "the rows of the step before".into(),
        }
    }

    /// Gives blocks to `each` until it returns false. `line` follows a stream's line number, which
    /// orders the failures of the threads that share it.
    pub fn read(
        &self,
        buffer: &mut Vec<u8>,
        line: &mut u64,
        mut each: impl FnMut(Block) -> Result<bool>,
    ) -> Result<()> {
        match self {
            Self::File(file, range) => {
                let (source, mut offset) = open_range(file, range.clone())?;
                let (mut reader, mut place) =
                    (BlockReader::new(source), Place::top(file.input, file.name()));
                loop {
                    place.anchor = Anchor::Offset(offset);
                    let text =
                        reader.read_padded(buffer).with_context(|| cannot_read_at(&place))?;
                    offset += text.len() as u64;
                    if text.is_empty() || !each(Block { text, place: &place })? {
                        return Ok(());
                    }
                }
            }
            Self::Stream(file, stream) => loop {
                let block = stream.lock().unwrap().next(file, buffer, line)?;
                let Some((text, place)) = block else { return Ok(()) };
                if !each(Block { text, place: &place })? {
                    return Ok(());
                }
            },
            Self::Rows(spool, chunks) => {
                for chunk in chunks.clone() {
                    let (text, place) = spool.chunk(chunk, buffer)?;
                    if !each(Block { text, place })? {
                        break;
                    }
                }
                Ok(())
            }
        }
    }
}

/// The lines of a split, and the offset of the first.
fn open_range(input: &InputFile, range: Option<Range<u64>>) -> Result<(Box<dyn Read + Send>, u64)> {
    let Some(range) = range else { return Ok((input.open()?, 0)) };
    let file = File::open(&input.path).with_context(|| cannot_read(&input.path))?;
    let lines = splits::whole_lines(&file, range).with_context(|| cannot_read(&input.path))?;
    Ok((splits::read(file, lines.clone()), lines.start))
}

fn cannot_read_at(place: &Place) -> String {
    format!("cannot read {place}")
}

impl Stream {
    /// It ends at its first error.
    fn next<'b>(
        &mut self,
        file: &InputFile,
        buffer: &'b mut Vec<u8>,
        line: &mut u64,
    ) -> Result<Option<(Field<'b>, Place)>> {
        let (mut reader, place) = match std::mem::replace(self, Self::Ended) {
            Self::Unopened => (BlockReader::new(file.open()?), Place::top(file.input, file.name())),
            Self::Open(reader, place) => (reader, place),
            Self::Ended => return Ok(None),
        };
        *line = place.lines;
        let text = reader.read_padded(buffer).with_context(|| cannot_read_at(&place))?;
        if text.is_empty() {
            return Ok(None);
        }
        *self =
            Self::Open(reader, Place { lines: place.lines + count_lines(&text), ..place.clone() });
        Ok(Some((text, place)))
    }
}
