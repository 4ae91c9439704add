//! Reads a table that an option names and that every task needs whole, such as that of `--geo`.
//!
//! Its cells are cut as those of any other table. But its rows start with a key of a known form,
//! and that is the evidence for its layout: the separator is the one that gives a key, and the
//! lines above the first key are the title and the header.

use std::fmt;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow};
use bstr::ByteSlice;
use bumpalo::Bump;
use encoding_rs::Encoding;

use super::delimited::is_title;
use super::detect::shows_quotes;
use super::settings::CONTROL_A;
use super::split::{Cell, Dialect};
use crate::record::field::Field;
use crate::record::header::TITLE_LINES;
use crate::record::lines::{BYTE_ORDER_MARK, count_lines, first_line};
use crate::record::place::Place;
use crate::record::row::{COMMA, SEMICOLON, SPACES, TAB};
use crate::record::show::Shown;
use crate::storage::{Blocks, Reading};
use crate::task::scan::check_block;

/// Spaces are last, since they may also stand around any of the others.
const SEPARATORS: [u8; 6] = [COMMA, TAB, SEMICOLON, b'|', CONTROL_A, SPACES];

/// A record is cut only when this much text follows its start, so a quoted cell may span blocks.
const LOOKAHEAD: usize = 16 << 10;

/// One kind of side file.
pub trait SideFile {
    type Key;

    /// The option that names the file. With `-encoding` added, it is the one that decodes it.
    const OPTION: &str;
    /// The message for a line that has no key.
    const NO_KEY: &str;

    /// None if the cells do not start as a row does.
    fn key(cells: &[&[u8]]) -> Option<Self::Key>;

    /// Whether a line with these words is a damaged row, rather than a title or a header.
    fn is_data(words: &[&[u8]]) -> bool;

    /// Whether a line that has a row's width, but no key, may be the header.
    fn may_be_header(_cells: &[&[u8]]) -> bool {
        true
    }

    fn add(&mut self, key: Self::Key, row: Row<'_>) -> Result<()>;
}

pub struct Row<'a> {
    pub cells: &'a [&'a [u8]],
    pub separator: u8,
    /// The number of its first line.
    pub line: u64,
}

#[derive(Debug)]
pub struct BadLine(String);

impl BadLine {
    fn new(number: u64, cause: impl fmt::Display, text: &[u8]) -> Self {
        Self(format!("line {number}: {cause}\n    {}", Shown(first_line(text).0)))
    }
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadLine {}

/// Adds each row of the file to `table`. The error for a line that does not fit is a `BadLine`,
/// whose message gives the line's number but not the file.
pub fn read<T: SideFile>(
    table: &mut T,
    source: impl Read + Send + 'static,
    path: &Path,
    encoding: Option<&'static Encoding>,
) -> Result<()> {
    let own_option = |error: anyhow::Error| {
        let message = format!("{error:#}").replace("read it with", "save it as UTF-8, or give");
        anyhow!(message.replace(" --encoding", &format!(" --{}-encoding", T::OPTION)))
    };
    let reading = Reading { encoding, ..Reading::default() };
    let mut blocks = Blocks::new(source, Place::top(0, path), reading);
    let mut reader = Reader { table, line: 1, dialect: None, heads: Vec::new(), bars: None };
    let (mut buffer, mut text) = (Vec::new(), Vec::new());
    while let Some((block, place)) = blocks.next(&mut buffer, |_| {}).map_err(own_option)? {
        check_block(&block, &place).map_err(own_option)?;
        text.extend_from_slice(&block);
        reader.take_records(&mut text, LOOKAHEAD)?;
    }
    reader.take_records(&mut text, 0)
}

struct Reader<'a, T> {
    table: &'a mut T,
    /// The number of the next line.
    line: u64,
    /// That of the last row. A file that was typed by hand may mix tabs and spaces.
    dialect: Option<Dialect>,
    /// The title and the header, with their line numbers. They come again where files were joined.
    heads: Vec<(u64, Vec<u8>)>,
    /// What the first row that has `|` for its separator has shown.
    bars: Option<Bars>,
}

#[derive(Clone, Copy)]
struct Bars {
    width: usize,
    is_utf8: bool,
}

/// The cells of the current record.
#[derive(Default)]
struct Record<'a> {
    cells: Vec<Cell<'a>>,
    texts: Vec<&'a [u8]>,
    /// Its length with its line end.
    len: usize,
}

impl<'a> Record<'a> {
    #[inline]
    fn split(&mut self, text: Field<'a>, dialect: Dialect, arena: &'a Bump) -> Result<()> {
        let mut rest = text;
        dialect.split(&mut rest, &mut self.cells, arena)?;
        self.len = text.len() - rest.len();
        self.texts.clear();
        self.texts.extend(self.cells.iter().map(|cell| cell.text.bytes().trim_ascii()));
        Ok(())
    }
}

impl<T: SideFile> Reader<'_, T> {
    /// Removes records from `buffer` until at most `kept` bytes are left.
    fn take_records(&mut self, buffer: &mut Vec<u8>, kept: usize) -> Result<()> {
        let (len, arena) = (buffer.len(), Bump::new());
        let (mut rest, mut record) = (Field::of_buffer(buffer), Record::default());
        while rest.len() > kept {
            let had_rows = self.dialect.is_some();
            let taken = self.take_record(rest, &mut record, &arena);
            let taken = taken.map_err(|cause| BadLine::new(self.line, cause, &rest))?;
            if !had_rows && let Some(dialect) = self.dialect {
                self.check_heads(dialect, record.cells.len())?;
            }
            rest = rest.after(taken);
        }
        let left = rest.len();
        buffer.truncate(len);
        buffer.drain(..len - left);
        Ok(())
    }

    /// Returns the length of the record or line at the start of `text`.
    #[inline]
    fn take_record<'a>(
        &mut self,
        text: Field<'a>,
        record: &mut Record<'a>,
        arena: &'a Bump,
    ) -> Result<usize> {
        let usual = self.dialect.and_then(|dialect| {
            record.split(text, dialect, arena).ok()?;
            Some((T::key(&record.texts)?, dialect))
        });
        let Some((key, dialect)) = usual.or_else(|| Self::find_dialect(text, record, arena)) else {
            return self.skip(text, record, arena);
        };
        self.dialect = Some(dialect);
        if dialect.separator == b'|' {
            self.check_bars(&text[..record.len], record.cells.len())?;
        }
        let row = Row { cells: &record.texts, separator: dialect.separator, line: self.line };
        self.table.add(key, row)?;
        let may_span_lines = record.cells.iter().any(|cell| cell.is_quoted);
        self.line += if may_span_lines { count_lines(&text[..record.len]) } else { 1 };
        Ok(record.len)
    }

    /// Leaves the cells of the dialect that it finds in `record`.
    #[cold]
    fn find_dialect<'a>(
        text: Field<'a>,
        record: &mut Record<'a>,
        arena: &'a Bump,
    ) -> Option<(T::Key, Dialect)> {
        let mut key_by = |dialect| {
            record.split(text, dialect, arena).ok()?;
            Some((T::key(&record.texts)?, dialect))
        };
        SEPARATORS.into_iter().find_map(|separator| {
            let [bare, quoted] = [false, true].map(|quotes| Dialect { separator, quotes });
            if !matches!(separator, b'|' | CONTROL_A) {
                return key_by(quoted);
            }
            // These files seldom have quoted cells, and do have names that start with a quote.
            let sample = || {
                text.part(
                    0,
                    text[..text.len().min(LOOKAHEAD)].rfind_byteset("\r\n").unwrap_or(text.len()),
                )
            };
            match key_by(bare) {
                Some(found) if !shows_quotes(separator, Path::new(""), sample()) => Some(found),
                _ => key_by(quoted),
            }
        })
    }

    /// Passes over a line that has no key, if it is blank, a comment, a title or a header.
    #[cold]
    fn skip<'a>(
        &mut self,
        text: Field<'a>,
        record: &mut Record<'a>,
        arena: &'a Bump,
    ) -> Result<usize> {
        let (line, rest) = first_line(&text);
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let words = line.split(|byte| *byte == b'"' || SEPARATORS.contains(byte));
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let has_content = words.first().is_some_and(|word| !starts_comment(word));
        if has_content && !self.heads.iter().any(|(_, head)| head == line) {
            if self.dialect.is_some() || self.heads.len() > TITLE_LINES || T::is_data(&words) {
                // If the line cannot even be cut, then that is the better message.
                self.dialect.map_or(Ok(()), |dialect| record.split(text, dialect, arena))?;
                return Err(anyhow!(T::NO_KEY));
            }
            self.heads.push((self.line, line.into()));
        }
        self.line += 1;
        Ok(text.len() - rest.len())
    }

    /// A line that fits the table is never a title. So of the lines above the first row, only one
    /// may fit, and any other is a damaged row.
    fn check_heads(&self, dialect: Dialect, width: usize) -> Result<(), BadLine> {
        let mut has_header = false;
        for (number, head) in &self.heads {
            let (mut text, arena, mut record) = (head.clone(), Bump::new(), Record::default());
            let is_cut = record.split(Field::of_buffer(&mut text), dialect, &arena).is_ok();
            let fits = is_cut && !is_title(&record.cells, width);
            if fits
                && (std::mem::replace(&mut has_header, true) || !T::may_be_header(&record.texts))
            {
                return Err(BadLine::new(*number, T::NO_KEY, head));
            }
        }
        Ok(())
    }

    /// The second byte of a GBK or Big5 character may be `|`, which then makes one more cell.
    #[inline]
    fn check_bars(&mut self, record: &[u8], width: usize) -> Result<()> {
        let first = *self.bars.get_or_insert_with(|| Bars { width, is_utf8: record.is_utf8() });
        if width == first.width || first.is_utf8 && record.is_utf8() {
            return Ok(());
        }
        Err(anyhow!(
            "the file is not UTF-8, and its rows differ in their number of `|`; save it as UTF-8, \
             or name its encoding, as in --{}-encoding gbk",
            T::OPTION
        ))
    }
}

/// A spreadsheet's `#N/A` or `#REF!` is a damaged key, and no comment.
fn starts_comment(word: &[u8]) -> bool {
    match word {
        b"#N/A" => false,
        [b'#', name @ .., b'!' | b'?'] => {
            name.is_empty() || !name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'/' | b'0'))
        }
        _ => word.starts_with(b"#"),
    }
}
