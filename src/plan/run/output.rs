//! What a reducer does with the rows of its shape.

use std::io::Write;

use anyhow::Result;

use super::hash_join::Sides;
use super::pipeline::Operators;
use super::records::{encode_rows, write_lines};
use crate::plan::steps::Operator;
use crate::record::lines::release_long_line;
use crate::shuffle::mapping::release_pages;
use crate::table::array::{Array, Batch};
use crate::table::encoding::Encoder;
use crate::table::writer::Writer;
use crate::task::Tally;

const WRITE_BYTES: usize = 64 << 10;

pub enum RowFormat {
    /// For the user.
    Text(Writer),
    /// For a later step.
    Encoded,
}

impl RowFormat {
    /// Appends whole lines.
    pub fn write(&self, batch: Batch<'_>, encoder: &mut Encoder, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Text(writer) => writer.write(batch.columns, batch.len(), out),
            Self::Encoded => write_lines(&encode_rows(batch, encoder), out, |_| Ok(())),
        }
    }

    /// As `write`, for rows with very long texts. It empties `buffer` into `out` as it goes.
    fn write_in_pieces(
        &self,
        batch: Batch<'_>,
        buffer: &mut Vec<u8>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut flush = |buffer: &mut Vec<u8>| Ok(out.write_all(&std::mem::take(buffer))?);
        match self {
            Self::Text(writer) => {
                writer.write_in_pieces(batch.columns, batch.len(), buffer, &mut flush)
            }
            Self::Encoded => {
                write_lines(&encode_rows(batch, &mut Encoder::default()), buffer, &mut flush)
            }
        }?;
        // Whoever shares `out` may take turns only between lines.
        flush(buffer)
    }
}

pub struct Output<'a> {
    operators: Operators<'a>,
    sides: &'a Sides,
    format: &'a RowFormat,
    encoder: Encoder,
    buffer: Vec<u8>,
    out: &'a mut dyn Write,
    rows: u64,
}

impl<'a> Output<'a> {
    pub fn new(
        operators: &'a [Operator],
        sides: &'a Sides,
        format: &'a RowFormat,
        out: &'a mut dyn Write,
    ) -> Self {
        Self {
            operators: Operators::new(operators),
            sides,
            format,
            encoder: Encoder::default(),
            buffer: Vec::new(),
            out,
            rows: 0,
        }
    }

    pub fn send(&mut self, columns: &[Array<'_>], len: usize) -> Result<()> {
        let Self { operators, sides, format, encoder, buffer, out, rows } = self;
        operators.push_rows(columns, len, sides, &mut |batch| {
            *rows += batch.len() as u64;
            if batch.columns.iter().any(Array::has_long_text) {
                release_pages();
                return format.write_in_pieces(batch, buffer, *out);
            }
            format.write(batch, encoder, buffer)?;
            if buffer.len() >= WRITE_BYTES {
                out.write_all(buffer)?;
                buffer.clear();
                release_long_line(buffer);
            }
            Ok(())
        })
    }

    pub fn finish(self, tally: &mut Tally) -> Result<()> {
        tally.add_rows(self.rows);
        Ok(self.out.write_all(&self.buffer)?)
    }
}
