//! Rows in the order of the input. A key is a place in the input, and its value holds many rows.

use std::io::{BufWriter, Write};

use anyhow::Result;
use bumpalo::Bump;

use super::output::{Output, RowFormat};
use super::records::{damaged, encode_rows, pack_row, unpack_rows};
use super::{Sink, Target};
use crate::plan::steps::Pass;
use crate::record::field::Field;
use crate::record::key::Key;
use crate::record::lines::{BLOCK_BYTES, release_long_line};
use crate::record::place::{Anchor, Place};
use crate::table::array::{BATCH_ROWS, Batch, recycle};
use crate::table::encoding::{Encoder, take_rows};
use crate::task::{Collect, Sorted};

pub struct Passer<'p> {
    /// With none, the rows are packed for the reducer.
    format: Option<&'p RowFormat>,
    /// The place of the block, and how many of its records have been sent.
    place: Vec<u8>,
    sent: u64,
    rows: Vec<u8>,
    encoder: Encoder,
    /// How many more rows a limit could use, and the latest place of those that it has.
    wanted: u64,
    latest: Vec<u8>,
}

impl<'p> Passer<'p> {
    pub fn new(pass: &Pass, format: Option<&'p RowFormat>) -> Self {
        let (place, rows, encoder, latest) = Default::default();
        Self {
            format,
            place,
            sent: 0,
            rows,
            encoder,
            wanted: pass.limit.end().unwrap_or(u64::MAX),
            latest,
        }
    }
}

impl Sink for Passer<'_> {
    fn start_block(&mut self, pipeline: usize, place: &Place) -> bool {
        let (Anchor::Offset(offset) | Anchor::Split(offset) | Anchor::Row(offset)) = place.anchor;
        let mut file = place.file.as_os_str().as_encoded_bytes().to_vec();
        self.place.clear();
        let mut key = Key(&mut self.place);
        key.number(pipeline as u64, false)
            .number(place.input as u64, false)
            .text(Field::of_buffer(&mut file));
        key.number(offset, false).number(place.lines, false);
        self.sent = 0;
        if self.wanted > 0 && self.place > self.latest {
            self.latest.clone_from(&self.place);
        }
        self.place <= self.latest
    }

    fn take(&mut self, _side: usize, batch: Batch<'_>, out: &mut Target<'_>) -> Result<()> {
        self.wanted = self.wanted.saturating_sub(batch.len() as u64);
        match self.format {
            Some(format) => format.write(batch, &mut self.encoder, &mut self.rows)?,
            None => encode_rows(batch, &mut self.encoder)
                .into_iter()
                .for_each(|row| pack_row(row, &mut self.rows)),
        }
        self.encoder.release_long_row();
        if self.rows.len() >= BLOCK_BYTES / 4 {
            self.end_block(out.records);
        }
        Ok(())
    }

    fn end_block(&mut self, out: &mut dyn Collect) {
        if !self.rows.is_empty() {
            let mut key = self.place.clone();
            Key(&mut key).number(self.sent, false);
            out.push(0, &key, &self.rows);
            self.sent += 1;
            self.rows.clear();
            release_long_line(&mut self.rows);
        }
    }
}

/// For rows that the mapper has written.
pub fn copy(records: &mut dyn Sorted, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(BLOCK_BYTES / 4, out);
    while let Some((_, lines)) = records.next()? {
        out.write_all(lines)?;
    }
    Ok(out.flush()?)
}

pub fn reduce(pass: &Pass, records: &mut dyn Sorted, out: &mut Output<'_>) -> Result<()> {
    let (mut pack, mut arena, mut seen) = (Vec::new(), Bump::new(), 0);
    while let Some((_, value)) = records.next()? {
        if seen >= pass.limit.end().unwrap_or(u64::MAX) {
            continue;
        }
        value.clone_into(&mut pack);
        let mut rows = unpack_rows(Field::of_buffer(&mut pack)).ok_or_else(damaged)?;
        rows.retain(|_| {
            seen += 1;
            pass.limit.keeps(seen - 1)
        });
        for rows in rows.chunks_mut(BATCH_ROWS) {
            out.send(&take_rows(&pass.types, rows, &arena).ok_or_else(damaged)?, rows.len())?;
        }
        drop(rows);
        recycle(&mut arena);
    }
    Ok(())
}
