//! Writes batches as rows of TSV, CSV or JSON lines, or for a Parquet file.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use bstr::ByteSlice;
use bumpalo::Bump;

use super::array::{Array, Values};
use super::cells::CellReader;
use super::csv::{self, CsvFile};
use super::delimited::write_escaped;
use super::encoding::{Direction, Encoder, Piece};
use super::number::Marks;
use super::types::Type;
use crate::record::decimal::Decimal;
use crate::record::field::{Field, equal, within};
use crate::record::json::{Extractor, Kind};
use crate::record::lines::BLOCK_BYTES;
use crate::record::show::Shown;
use crate::task::{Container, packs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Tsv,
    /// Unless `raw_cells`, text that a spreadsheet would take for a formula gets a `'` before it.
    Csv {
        raw_cells: bool,
    },
    Jsonl,
    /// Each row is a line of encoded values, which `parquet::writer` makes a file of.
    Parquet,
}

/// A column of the output.
#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    /// The cells may also be given as text. Those that are then of this type are written as such.
    pub of: Type,
}

impl Heading {
    /// Those of a row with so many cells. A shorter row lacks the first ones.
    pub fn of_row(columns: &[Self], width: usize) -> &[Self] {
        &columns[columns.len().saturating_sub(width)..]
    }
}

#[derive(Clone)]
pub struct Writer {
    format: OutputFormat,
    /// Each column's type, and what stands before its cell.
    columns: Vec<(Type, Vec<u8>)>,
    names: Vec<String>,
    /// For each column, whether its text is already a piece of a line of TSV.
    is_finished: Vec<bool>,
}

impl Writer {
    pub fn new(format: OutputFormat, headings: &[Heading]) -> Self {
        // A join may have one name on both sides, and a reader would keep only one of the values.
        let mut taken = std::collections::HashSet::new();
        let names = headings.iter().map(|heading| {
            let mut name = heading.name.clone();
            while !taken.insert(name.clone()) {
                name += "_2";
            }
            name
        });
        let names: Vec<_> = names.collect();
        let columns = headings.iter().zip(&names).enumerate().map(|(at, (heading, name))| {
            let before = match (format, at) {
                (OutputFormat::Jsonl, _) => {
                    format!("{}{}:", if at == 0 { '{' } else { ',' }, serde_json::json!(name))
                }
                (_, 0) => String::new(),
                (OutputFormat::Csv { .. }, _) => ",".into(),
                _ => "\t".into(),
            };
            (heading.of, before.into_bytes())
        });
        Self { format, columns: columns.collect(), is_finished: vec![false; names.len()], names }
    }

    /// Writes columns of text as TSV, and leaves the finished ones as they are.
    pub fn of_texts(is_finished: Vec<bool>) -> Self {
        let headings =
            (0..is_finished.len()).map(|at| Heading { name: at.to_string(), of: Type::Text });
        Self { is_finished, ..Self::new(OutputFormat::Tsv, &headings.collect::<Vec<_>>()) }
    }

    pub fn format(&self) -> OutputFormat {
        self.format
    }

    /// Its columns, with names that differ from each other.
    pub fn headings(&self) -> Vec<Heading> {
        let columns = self.names.iter().zip(&self.columns);
        columns.map(|(name, &(of, _))| Heading { name: name.clone(), of }).collect()
    }

    /// What each whole file of these rows must be written through.
    pub fn container(&self) -> Option<Arc<dyn Container>> {
        let OutputFormat::Csv { raw_cells } = self.format else { return None };
        let mut header = Vec::new();
        for (name, (_, before)) in self.names.iter().zip(&self.columns) {
            header.extend_from_slice(before);
            (if raw_cells { csv::write_text } else { csv::write_safely })(
                name.as_bytes(),
                &mut header,
            );
        }
        header.push(b'\n');
        Some(Arc::new(CsvFile { header }))
    }

    pub fn write(&self, columns: &[Array<'_>], len: usize, out: &mut Vec<u8>) -> Result<()> {
        match self.format {
            OutputFormat::Tsv => self.write_tsv(
                columns,
                len,
                out,
                #[inline(always)]
                |text, is_finished, out| {
                    write_cell(text, is_finished, out);
                    Ok(())
                },
            )?,
            OutputFormat::Csv { raw_cells } => self.write_csv(columns, len, raw_cells, out),
            OutputFormat::Parquet => return self.write_encoded(columns, len, out),
            OutputFormat::Jsonl => return self.write_json(columns, len, out),
        }
        Ok(())
    }

    /// As `write`, for rows with very long texts. `flush` empties `out`, even within a line.
    pub fn write_in_pieces(
        &self,
        columns: &[Array<'_>],
        len: usize,
        out: &mut Vec<u8>,
        flush: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        if self.format != OutputFormat::Tsv {
            return self.write(columns, len, out);
        }
        self.write_tsv(columns, len, out, |text, is_finished, out| {
            for start in (0..text.len()).step_by(BLOCK_BYTES) {
                write_cell(text.part(start, text.len().min(start + BLOCK_BYTES)), is_finished, out);
                if out.len() >= BLOCK_BYTES {
                    flush(out)?;
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn write_tsv(
        &self,
        columns: &[Array<'_>],
        len: usize,
        out: &mut Vec<u8>,
        mut write_text: impl FnMut(Field<'_>, bool, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let kinds = self.columns.iter().zip(&self.is_finished);
        let columns: Vec<_> =
            columns.iter().zip(kinds).map(|(&a, ((of, _), &b))| (a, *of, b)).collect();
        for row in 0..len {
            for (column, of, is_finished) in &columns {
                match column.values {
                    _ if column.is_null(row) => {}
                    Values::Text(texts) => write_text(texts[row], *is_finished, out)?,
                    _ => of.write(column, row, out),
                }
                out.push(b'\t');
            }
            out.last_mut().into_iter().for_each(|tab| *tab = b'\n');
        }
        Ok(())
    }

    fn write_csv(&self, columns: &[Array<'_>], len: usize, raw_cells: bool, out: &mut Vec<u8>) {
        for row in 0..len {
            let start = out.len();
            for (column, (of, _)) in columns.iter().zip(&self.columns) {
                match column.values {
                    _ if column.is_null(row) => {}
                    Values::Text(texts) if raw_cells => csv::write_text(&texts[row], out),
                    Values::Text(texts) => csv::write_safely(&texts[row], out),
                    _ => of.write(column, row, out),
                }
                out.push(b',');
            }
            // A row of nothing but commas would be skipped as blank when it is read.
            if out.len() - start == columns.len() {
                out.splice(start..start, *b"\"\"");
            }
            out.pop();
            out.push(b'\n');
        }
    }

    fn write_encoded(&self, columns: &[Array<'_>], len: usize, out: &mut Vec<u8>) -> Result<()> {
        let (arena, mut encoded) = (Bump::new(), Vec::new());
        let typed =
            columns.iter().zip(self.headings()).map(|(cells, it)| typed(*cells, &it, &arena));
        let columns = typed.collect::<Result<Vec<_>>>()?;
        let (mut encoder, pieces) =
            (Encoder::default(), Piece::columns(&columns, Direction::ASCENDING));
        for row in encoder.encode(len, &pieces) {
            row.append_to(&mut encoded);
            packs::encode(&mut encoded, out);
            out.push(b'\n');
            encoded.clear();
        }
        Ok(())
    }

    fn write_json(&self, columns: &[Array<'_>], len: usize, out: &mut Vec<u8>) -> Result<()> {
        let mut checker = Extractor::new(&[""]);
        for row in 0..len {
            for (column, (of, before)) in columns.iter().zip(&self.columns) {
                out.extend_from_slice(before);
                match column.values {
                    _ if column.is_null(row) => out.extend_from_slice(b"null"),
                    Values::Text(texts) => write_json_text(texts[row], *of, &mut checker, out)?,
                    Values::Double(numbers) if numbers[row].is_finite() => {
                        of.write(column, row, out)
                    }
                    _ if matches!(of, Type::Number | Type::Boolean) => of.write(column, row, out),
                    _ => {
                        out.push(b'"');
                        of.write(column, row, out);
                        out.push(b'"');
                    }
                }
            }
            out.extend_from_slice(b"}\n");
        }
        Ok(())
    }
}

/// Undoes `Writer::write_encoded` for one line.
pub fn decode_row(line: &[u8], row: &mut Vec<u8>) -> Option<()> {
    packs::decode(line.strip_suffix(b"\n")?, row)
}

/// The cells as values of their heading's type, since Parquet has no other way to hold them.
fn typed<'a>(cells: Array<'a>, heading: &Heading, arena: &'a Bump) -> Result<Array<'a>> {
    let (label, mut fault) = (format!("column {}", Shown(heading.name.as_bytes())), None);
    if !heading.of.is_text() {
        let reader = CellReader::cast(label, heading.of, Marks::Usual);
        let values = reader.read(cells, arena, &mut |_, bad| _ = fault.get_or_insert(bad));
        return fault.map_or(Ok(values), |bad| Err(anyhow!("{bad}")));
    }
    let texts = cells.texts();
    let is_bad = |&row: &usize| !cells.is_null(row) && !texts[row].is_utf8();
    (0..texts.len()).find(is_bad).map_or(Ok(cells), |row| {
        let hint = "name the input's encoding, as in --encoding gbk";
        Err(anyhow!(
            "Parquet needs UTF-8, unlike {} in {label}\n  hint: {hint}",
            Shown(&texts[row])
        ))
    })
}

#[inline(always)]
fn write_cell(text: Field<'_>, is_finished: bool, out: &mut Vec<u8>) {
    if is_finished { text.append_to(out) } else { write_escaped(text, out) }
}

fn write_json_text(
    text: Field<'_>,
    of: Type,
    checker: &mut Extractor,
    out: &mut Vec<u8>,
) -> Result<()> {
    if of.is_numeric()
        && !super::number::is_code(&text)
        && let Some(number) = Decimal::parse(&text, false)
    {
        number.write(out);
        return Ok(());
    }
    let is_special = |bytes| !within(bytes, b' ', b'~') | equal(bytes, b'"') | equal(bytes, b'\\');
    let mut is_nested = || {
        let mut object = [b"{\"\":", &text[..], b"}"].concat();
        checker.read(Field::of_buffer(&mut object), &mut Vec::new()).is_ok()
            && matches!(checker.get(0), value if value.kind == Kind::Nested && value.end - value.start == text.len())
    };
    if of == Type::Boolean && matches!(&*text, b"true" | b"false")
        || of == Type::Json && is_nested()
    {
        text.append_to(out);
    } else if text.has(is_special) {
        let text = str::from_utf8(&text).map_err(|_| {
            let hint = "name the input's encoding, as in --encoding gbk";
            anyhow!("JSON needs UTF-8, unlike the text {}\n  hint: {hint}", Shown(&text))
        })?;
        serde_json::to_writer(out, text)?;
    } else {
        out.push(b'"');
        text.append_to(out);
        out.push(b'"');
    }
    Ok(())
}
