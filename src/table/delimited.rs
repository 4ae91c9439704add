//! Reads CSV, TSV and other delimited text.
//!
//! Most windows of a block hold only rows of the right width, and their cells are taken from the
//! index a column at a time. A window with anything else is split record by record.

use std::cell::OnceCell;
use std::ops::Range;

use anyhow::Result;
use bumpalo::Bump;

use super::array::{Array, BATCH_ROWS, Values, recycle};
use super::cells::is_value;
use super::index::{Found, Index, WINDOW, Window};
use super::layout::{Header, Layout};
use super::reader::{Format, Output, Part};
use super::split::{Cell, Dialect, is_blank};
use super::types::Type;
use crate::record::bad::{BadRecord, JOINED_LINES_HINT, Kind};
use crate::record::cells::{Cell as _, Escaped};
use crate::record::field::{Field, PADDING};
use crate::record::header::TITLE_LINES;
use crate::record::lines::is_line_end;
use crate::record::row::{COLONS, SPACES, TAB};
use crate::record::show::Shown;

pub struct Delimited<'l> {
    rules: Rules<'l>,
    index: Index,
    /// For each row of a window, the place in the index just before its first cell.
    firsts: Vec<u32>,
    arena: Bump,
}

struct Rules<'l> {
    layout: &'l Layout,
    dialect: Dialect,
    parts: Vec<Part>,
    /// The cells of a header that may come again further down, as when files were joined.
    repeated: &'l [Vec<u8>],
    /// The first bytes of that header without and with quotes, each with the mask that keeps them.
    header_starts: [(u64, u64); 2],
}

impl<'l> Delimited<'l> {
    pub fn new(layout: &'l Layout, dialect: Dialect, parts: Vec<Part>) -> Self {
        // With one column, a row is too likely to equal the header by chance.
        let repeated = match &layout.header {
            Header::Cells(cells) if cells.len() > 1 => &cells[..],
            _ => &[],
        };
        let header_starts = [&b""[..], b"\""].map(|quote| {
            let Some(name) = repeated.first() else { return (1, 0) };
            let name = name.split(|&byte| byte == b'"').next().unwrap_or_default();
            let start = [quote, name].concat().into_iter().take(8).rev();
            start.fold((0, 0), |(word, mask), byte| (word << 8 | u64::from(byte), mask << 8 | 0xFF))
        });
        let rules = Rules { layout, dialect, parts, repeated, header_starts };
        Self { rules, index: Index::new(), firsts: Vec::new(), arena: Bump::new() }
    }
}

impl Format for Delimited<'_> {
    fn read(&mut self, text: Field<'_>, out: &mut Output<'_, '_>) -> Result<()> {
        let Self { rules, index, firsts, arena } = self;
        let mut offset = if out.is_at_top() { rules.skip_top(text, arena, out)? } else { 0 };
        while offset < text.len() {
            let rest = text.after(offset);
            let mut slow_len = WINDOW;
            if !matches!(rules.dialect.separator, SPACES | COLONS) {
                let (bounds, found) = index.fill(&rest, rules.dialect);
                let window = Window { text: rest, bounds, found };
                if found.last > 0 && rules.list_rows(window, firsts, arena) {
                    for firsts in firsts.chunks(BATCH_ROWS) {
                        rules.send_indexed(window, firsts, offset, arena, out)?;
                        recycle(arena);
                    }
                    offset += bounds[found.last] as usize + 1;
                    continue;
                }
                slow_len = if found.last > 0 { bounds[found.last] as usize } else { 4 << 10 };
            }
            let end = text.len().min(offset + slow_len.max(1));
            while offset < end {
                offset = rules.send_split(text, offset..end, arena, out)?;
                recycle(arena);
            }
        }
        Ok(())
    }
}

impl Rules<'_> {
    /// Fills `firsts`, and tells whether every line is a row or is empty.
    #[inline(never)]
    fn list_rows(&self, window: Window<'_>, firsts: &mut Vec<u32>, arena: &Bump) -> bool {
        let (Window { text, bounds, found }, width) = (window, self.layout.width);
        let [(bare, bare_mask), (quoted, quoted_mask)] = self.header_starts;
        let (separator, mut at, mut line_ends) = (self.dialect.separator, 0, 0);
        firsts.clear();
        while at < found.last {
            let start =
                u64::from_le_bytes(text.after(bounds[at].wrapping_add(1) as usize).window());
            line_ends += 1;
            if is_line_end(start as u8) {
                at += 1;
                continue;
            }
            let is_odd = (start as u8 == separator)
                | (start as u8 == b' ')
                | (start as u16 == 0xBBEF)
                | (start & bare_mask == bare)
                | (start & quoted_mask == quoted);
            if !bounds.get(at + width).is_some_and(|&end| is_line_end(text[end as usize]))
                || is_odd && !self.is_row(window, at, arena)
            {
                return false;
            }
            firsts.push(at as u32);
            at += width;
        }
        // A line end among a row's separators would be missing from this count.
        line_ends == found.line_ends
    }

    #[inline(never)]
    fn is_row(&self, window: Window<'_>, first: usize, arena: &Bump) -> bool {
        let line = window.span(first, self.layout.width);
        let cell = |at| Cell::tidy(window.span(first + at, 1), self.dialect.quotes, true, arena);
        !line.is_marked()
            && !line.iter().all(|&byte| byte == self.dialect.separator || byte == b' ')
            && !is_header(self.repeated, (0..self.layout.width).map(cell))
    }

    fn send_indexed(
        &self,
        window: Window<'_>,
        firsts: &[u32],
        offset: usize,
        arena: &Bump,
        out: &mut Output<'_, '_>,
    ) -> Result<()> {
        let Found { has_spaces, has_doubled_quotes, .. } = window.found;
        let (quotes, tabbed) = (self.dialect.quotes, OnceCell::new());
        let with_tabs = || self.with_tabs(window, firsts, arena);
        let raw = |row: usize, at: usize| window.span(firsts[row] as usize + at, 1);
        let tidy = |row, at| Cell::tidy(raw(row, at), quotes, has_doubled_quotes, arena);
        let starts = firsts.iter().map(|&first| window.bounds[first as usize].wrapping_add(1));
        let columns = self.parts.iter().map(|&part| match part {
            Part::Cell(at) if has_spaces => column(firsts.len(), arena, |row| tidy(row, at)),
            Part::Cell(at) => window.column(firsts, at, arena),
            Part::Run(first, count) => match *tabbed.get_or_init(with_tabs) {
                Some(text) => {
                    let run =
                        |&row: &u32| Window { text, ..window }.span(row as usize + first, count);
                    Values::Text(arena.alloc_slice_fill_iter(firsts.iter().map(run))).into()
                }
                None => joined(firsts.len(), first..first + count, arena, tidy),
            },
            Part::Line => unreachable!("only JSON is kept as lines"),
        });
        let origins = arena.alloc_slice_fill_iter(starts.map(|start| start + offset as u32));
        out.send(arena.alloc_slice_fill_iter(columns), origins)
    }

    /// The window with tabs for its separators, if nothing else about its lines would change.
    fn with_tabs<'a>(
        &self,
        window: Window<'a>,
        firsts: &[u32],
        arena: &'a Bump,
    ) -> Option<Field<'a>> {
        let separator = self.dialect.separator;
        let len = window.bounds[*firsts.last()? as usize + self.layout.width] as usize;
        let text = window.text.part(0, len);
        let needs_tidying = window.found.has_spaces || window.found.has_quotes;
        if needs_tidying || separator != TAB && memchr::memchr(TAB, &text).is_some() {
            return None;
        } else if separator == TAB {
            return Some(text);
        }
        let room = arena.alloc_slice_fill_copy(len + PADDING, 0);
        for (to, &byte) in room.iter_mut().zip(&*text) {
            *to = if byte == separator { TAB } else { byte };
        }
        Field::new(room, len)
    }

    /// Sends a batch of the records that start within `range`, and returns where the next starts.
    fn send_split<'a>(
        &self,
        text: Field<'a>,
        range: Range<usize>,
        arena: &'a Bump,
        out: &mut Output<'_, '_>,
    ) -> Result<usize> {
        let (mut rest, width) = (text.after(range.start), self.layout.width);
        let (mut record, mut cells, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        while let offset = text.len() - rest.len()
            && offset < range.end
            && origins.len() < BATCH_ROWS
        {
            match self.dialect.split(&mut rest, &mut record, arena) {
                Err(bad) => out.reject(offset, bad),
                Ok(()) if is_blank(&record) => {}
                Ok(()) if record.len() != width => out.reject(offset, self.wrong_width(&record)),
                Ok(()) if is_header(self.repeated, record.iter().copied()) => {
                    out.skip_header(offset)
                }
                Ok(()) => {
                    cells.extend_from_slice(&record);
                    origins.push(offset as u32);
                }
            }
        }
        let columns = self.parts.iter().map(|&part| match part {
            Part::Cell(at) => column(origins.len(), arena, |row| cells[row * width + at]),
            Part::Run(first, count) => {
                joined(origins.len(), first..first + count, arena, |row, at| {
                    cells[row * width + at]
                })
            }
            Part::Line => unreachable!("only JSON is kept as lines"),
        });
        out.send(arena.alloc_slice_fill_iter(columns), &origins)?;
        Ok(text.len() - rest.len())
    }

    #[cold]
    fn wrong_width(&self, record: &[Cell<'_>]) -> BadRecord {
        let (width, bad) = (self.layout.width, BadRecord::width(record.len(), self.layout.width));
        if !self.dialect.quotes && record.iter().any(|cell| cell.text.starts_with(b"\"")) {
            bad.hint("if quotes enclose cells in this file, pass --quotes")
        } else if record.len() + 1 == 2 * width && !is_blank(&record[width..]) {
            bad.hint(JOINED_LINES_HINT)
        } else if record.len() == 1 || width == 1 {
            bad.hint("if the separator is another one, name it with --separator")
        } else {
            bad
        }
    }

    /// Skips a file's title and header, and returns the offset of its rows.
    fn skip_top(&self, text: Field<'_>, arena: &Bump, out: &mut Output<'_, '_>) -> Result<usize> {
        let (mut rest, mut lines) = (text, Vec::new());
        while !rest.is_empty() && lines.len() <= TITLE_LINES {
            let (offset, mut cells) = (text.len() - rest.len(), Vec::new());
            if self.dialect.split(&mut rest, &mut cells, arena).is_err() {
                break;
            } else if is_blank(&cells) {
                continue;
            }
            let is_header = match &self.layout.header {
                Header::None => false,
                Header::FirstRow => cells.len() == self.layout.width,
                Header::Cells(names) => is_header(names, cells.iter().copied()),
            };
            let is_title = is_title(&cells, self.layout.width);
            lines.push((offset, cells));
            if is_header {
                lines.iter().for_each(|(offset, _)| out.skip_header(*offset));
                return Ok(text.len() - rest.len());
            } else if !is_title {
                break;
            }
        }
        let first =
            lines.iter().find(|(_, cells)| cells.len() == self.layout.width).or(lines.first());
        if let Some((offset, bad)) =
            first.and_then(|(at, cells)| Some((*at, self.other_header(cells)?)))
        {
            out.reject(offset, bad.of_kind(Kind::Fatal));
            out.send(&[], &[])?;
        }
        Ok(0)
    }

    /// Objects to a file's first row if it looks like a header that the table does not have.
    fn other_header(&self, cells: &[Cell<'_>]) -> Option<BadRecord> {
        let typed = |of: Type| of.is_numeric() || of.is_temporal();
        let columns = self.layout.columns.iter().zip(cells);
        let mut under_typed = columns.filter(|(column, _)| typed(column.of)).map(|(_, it)| it.text);
        let Header::Cells(names) = &self.layout.header else {
            let is_word =
                |text: Field<'_>| !is_value(&text) && !self.layout.could_be_missing(&text);
            let is_header = under_typed.clone().next().is_some() && under_typed.all(is_word);
            return (is_header && cells.len() == self.layout.width).then(|| {
                BadRecord::new("this row looks like a header, but the table's first file has none")
                    .hint("--header-row A,B,C skips rows with those cells")
            });
        };
        let is_name = |cell: &Cell<'_>| {
            !cell.text.is_empty()
                && !is_value(&cell.text)
                && names.iter().any(|it| **it == *cell.text)
        };
        let is_row = cells.len() == self.layout.width
            && !cells.iter().any(is_name)
            && cells.iter().any(|cell| is_value(&cell.text));
        (!is_row).then(|| {
            BadRecord::new("this file's header is not that of the first file")
                .detail(Shown(&bstr::join(", ", names)))
                .hint("the files of a table must have the same columns, order and separator")
        })
    }
}

fn is_header<'a>(names: &[Vec<u8>], cells: impl ExactSizeIterator<Item = Cell<'a>>) -> bool {
    names.len() == cells.len() && names.iter().zip(cells).all(|(name, cell)| **name == *cell.text)
}

/// Whether a line above a header is no row. A spreadsheet pads a title with empty cells.
pub fn is_title(cells: &[Cell<'_>], width: usize) -> bool {
    cells.len() != width || width > 1 && is_blank(&cells[1..])
}

#[inline(always)]
fn column<'a>(len: usize, arena: &'a Bump, cell: impl Fn(usize) -> Cell<'a>) -> Array<'a> {
    let nulls = arena.alloc_slice_fill_default(len);
    let texts = arena.alloc_slice_fill_with(len, |row| {
        let Cell { text, is_quoted } = cell(row);
        nulls[row] = text.is_empty() || !is_quoted && *text == *b"\\N";
        text
    });
    Array::new(Values::Text(texts), nulls)
}

/// Some of each row's cells, as tab-separated output.
fn joined<'a>(
    len: usize,
    places: Range<usize>,
    arena: &'a Bump,
    cell: impl Fn(usize, usize) -> Cell<'a>,
) -> Array<'a> {
    Array::of_texts(len, arena, |row, out| {
        for at in places.clone() {
            write_escaped(cell(row, at).text, out);
            out.push(TAB);
        }
        out.pop();
        true
    })
}

/// Appends text with `\t`, `\n` or `\r` in place of each tab or line end.
#[inline(always)]
pub fn write_escaped(text: Field<'_>, out: &mut Vec<u8>) {
    if text.has_byte_within(b'\t', b'\r') { Escaped(&text).write(out) } else { text.append_to(out) }
}
