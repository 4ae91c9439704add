//! Reads the formats whose rows are lines with no separator: access logs and plain lines.

use anyhow::Result;
use bumpalo::Bump;

use super::array::{Array, BATCH_ROWS, Values, recycle};
use super::reader::{Format, Output, Part};
use crate::record::access_log::{AccessLog, Index};
use crate::record::field::Field;
use crate::record::index::lines_from;

/// The lines that are not blank, each with its offset.
pub fn filled_lines(text: Field<'_>) -> impl Iterator<Item = (usize, Field<'_>)> {
    lines_from(text, 0).filter(|(_, line)| !line.trim_ascii_start().is_empty())
}

pub struct LogLines<'l> {
    log: &'l AccessLog,
    wanted: Vec<usize>,
    index: Index,
    arena: Bump,
}

impl<'l> LogLines<'l> {
    pub fn new(log: &'l AccessLog, parts: Vec<Part>) -> Self {
        let place = |part| match part {
            Part::Cell(at) => at,
            _ => unreachable!("the rows of a log are written from their cells"),
        };
        Self {
            log,
            wanted: parts.into_iter().map(place).collect(),
            index: Index::default(),
            arena: Bump::new(),
        }
    }
}

impl Format for LogLines<'_> {
    fn read(&mut self, text: Field<'_>, out: &mut Output<'_, '_>) -> Result<()> {
        let Self { log, wanted, index, arena } = self;
        let mask = wanted.iter().fold(0, |mask, at| mask | 1 << at);
        let (mut offset, mut cells) = (0, [Field::default(); 64]);
        let mut columns = vec![Vec::with_capacity(BATCH_ROWS); wanted.len()];
        let mut origins = Vec::with_capacity(BATCH_ROWS);
        while offset < text.len() {
            offset += index.first_lines(
                text.after(offset),
                #[inline(always)]
                |start, line, marks| {
                    if marks.len() == 0 && line.trim_ascii_start().is_empty() {
                        return;
                    } else if let Err(bad) = log.parse_marked((line, marks), mask, &mut cells) {
                        return out.reject(offset + start, bad);
                    }
                    columns
                        .iter_mut()
                        .zip(&*wanted)
                        .for_each(|(column, &at)| column.push(cells[at % 64]));
                    origins.push((offset + start) as u32);
                },
            );
            if origins.len() < BATCH_ROWS * 3 / 4 && offset < text.len() {
                continue;
            }
            let arrays = columns.iter().map(|texts| {
                let nulls = arena.alloc_slice_fill_iter(texts.iter().map(|it| it.is_empty()));
                Array::new(Values::Text(texts), nulls)
            });
            out.send(&arrays.collect::<Vec<_>>(), &origins)?;
            columns.iter_mut().for_each(Vec::clear);
            origins.clear();
            recycle(arena);
        }
        Ok(())
    }
}

pub struct PlainLines {
    parts: usize,
}

impl PlainLines {
    pub fn new(parts: Vec<Part>) -> Self {
        Self { parts: parts.len() }
    }
}

impl Format for PlainLines {
    fn read(&mut self, text: Field<'_>, out: &mut Output<'_, '_>) -> Result<()> {
        let mut lines = filled_lines(text).map(|(offset, line)| (offset as u32, line)).peekable();
        while lines.peek().is_some() {
            let (origins, texts): (Vec<_>, Vec<_>) = lines.by_ref().take(BATCH_ROWS).unzip();
            out.send(&vec![Values::Text(&texts).into(); self.parts], &origins)?;
        }
        Ok(())
    }
}
