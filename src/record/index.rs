//! Finding the fields of many usual lines at once, with vector instructions.

use anyhow::Result;

use super::field::Field;
use super::lines::{BYTE_ORDER_MARK, first_line, line_end_len};
use super::row::{Row, SPACES, TAB};
use super::simd::{self, Kernel, Lanes, list_bits};

/// Indexed at a time, so that the text and its index stay in the first-level cache.
const WINDOW: usize = 8 << 10;

/// What a usual line looks like.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// One byte, or `SPACES`.
    pub separator: u8,
    /// A line with one of these bytes is not usual.
    pub foreign: &'static [u8],
    /// A line with quotes is usual if they simply enclose fields.
    pub quotes: bool,
}

/// Takes each line either as a row or, failing that, as text.
pub trait Visitor {
    fn dialect(&self) -> Dialect;

    /// Returns false, having done nothing, to be given the line as text.
    fn row(&mut self, row: Row<'_>) -> bool;

    /// `offset` is the line's place in the text. The line has no end and no byte-order mark.
    fn line(&mut self, offset: usize, line: Field<'_>) -> Result<()>;
}

#[derive(Clone)]
pub struct Index {
    /// Where each field ends in the window.
    ends: Vec<u32>,
    /// For each line, the place of its last field in `ends`.
    lasts: Vec<u32>,
}

impl Default for Index {
    fn default() -> Self {
        Self { ends: vec![0; WINDOW + 64], lasts: vec![0; WINDOW + 64] }
    }
}

impl Index {
    /// Visits the lines of `text` from `offset` on.
    #[inline(always)]
    pub fn visit(&mut self, text: &[u8], mut offset: usize, to: &mut impl Visitor) -> Result<()> {
        let mut unusual_run = 1;
        while offset < text.len() {
            let (dialect, text_on) = (to.dialect(), &text[offset..]);
            let lines = self.fill(&text_on[..text_on.len().min(WINDOW)], dialect);
            let (mut start, mut first) = (0, 0);
            for &last in &self.lasts[..lines] {
                let end = self.ends[last as usize] as usize;
                let row = Row {
                    text: text_on,
                    start,
                    ends: &self.ends[first..last as usize + 1],
                    separator: dialect.separator,
                    enclosing_quotes: true,
                };
                if text_on[start..].starts_with(BYTE_ORDER_MARK) || !to.row(row) {
                    to.line(offset + start, unmarked(text_on, start, end))?;
                }
                (start, first) = (end + line_end_len(text_on, end), last as usize + 1);
            }
            offset += start;
            if lines > 0 {
                unusual_run = 1;
                continue;
            }
            // Where no line is usual, as in JSON, look again less and less often.
            let mut unusual = lines_from(text, offset);
            for (offset, line) in unusual.by_ref().take(unusual_run) {
                to.line(offset, line)?;
            }
            offset = unusual.next().map_or(text.len(), |(offset, _)| offset);
            unusual_run = (unusual_run * 2).min(256);
        }
        Ok(())
    }

    /// Indexes the whole lines of `window`, up to the first that is not usual, and counts them.
    #[inline(never)]
    fn fill(&mut self, window: &[u8], dialect: Dialect) -> usize {
        simd::run(Fill { index: self, window, dialect })
    }
}

/// The line from `start` to `end`, less any byte-order mark.
#[inline]
fn unmarked(text: &[u8], start: usize, end: usize) -> Field<'_> {
    let mark =
        if text[start..end].starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    Field::within(text, start + mark, end)
}

/// Each line from `offset` on, with its own offset, less any byte-order mark.
pub fn lines_from(text: &[u8], mut offset: usize) -> impl Iterator<Item = (usize, Field<'_>)> {
    std::iter::from_fn(move || {
        let (line, rest) = first_line(text.get(offset..).filter(|rest| !rest.is_empty())?);
        let start = std::mem::replace(&mut offset, text.len() - rest.len());
        Some((start, unmarked(text, start, start + line.len())))
    })
}

struct Fill<'a> {
    index: &'a mut Index,
    window: &'a [u8],
    dialect: Dialect,
}

impl Kernel for Fill<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self) -> usize {
        let Self { index, window, dialect } = self;
        let (field_ends, lasts) = (&mut index.ends[..], &mut index.lasts[..]);
        let (mut fields, mut lines) = (0, 0);
        let (mut after_return, mut after_break) = (Carry(0), Carry(1));
        let mut quotes = Quotes::default();
        for base in (0..window.len()).step_by(64) {
            let lanes: L = simd::load(window, base, 0xFF);
            let (feeds, returns) = (lanes.equal(b'\n'), lanes.equal(b'\r'));
            let mut ends = returns | feeds & !after_return.shift(returns);
            let mut separators = lanes.equal(dialect.separator);
            let breaks = separators | feeds | returns;
            let field_starts = after_break.shift(breaks);
            let mut unusual = 0;
            for &byte in dialect.foreign {
                unusual |= lanes.equal(byte);
            }
            let marks = lanes.equal(b'"');
            if marks | quotes.open | quotes.after_close.0 != 0 {
                let (inside, misplaced) = quotes.follow(marks, field_starts, breaks);
                separators &= !inside;
                unusual |= misplaced | inside & (ends | lanes.equal(TAB));
                unusual |= if dialect.quotes { 0 } else { marks };
            }
            if dialect.separator == SPACES {
                separators &= !field_starts;
            }
            if unusual != 0 {
                ends &= below_lowest(unusual);
            }
            let (bounds, before) = (separators | ends, fields as u32);
            list_bits::<4>(ends, lasts, &mut lines, |rest| {
                before + (bounds & below_lowest(rest)).count_ones()
            });
            list_bits::<8>(bounds, field_ends, &mut fields, |rest| {
                base as u32 + rest.trailing_zeros()
            });
            if unusual != 0 {
                break;
            }
        }
        lines
    }
}

#[inline(always)]
fn below_lowest(mask: u64) -> u64 {
    !mask & mask.wrapping_sub(1)
}

/// The bit that one mask passes to the next.
#[derive(Default)]
pub(super) struct Carry(pub u64);

impl Carry {
    /// Marks each byte that follows a marked one.
    #[inline(always)]
    pub fn shift(&mut self, mask: u64) -> u64 {
        mask << 1 | std::mem::replace(&mut self.0, mask >> 63)
    }
}

#[derive(Default)]
struct Quotes {
    /// All ones while a quote is open.
    open: u64,
    after_close: Carry,
}

impl Quotes {
    /// The bytes within quotes, and those that show a quote not to be at the edge of a field.
    #[inline(always)]
    fn follow(&mut self, marks: u64, field_starts: u64, breaks: u64) -> (u64, u64) {
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(marks, |bits, step| bits ^ bits << step);
        let inside = parity ^ self.open;
        self.open = (inside >> 63).wrapping_neg();
        let after_close = self.after_close.shift(marks & !inside);
        (inside, marks & inside & !field_starts | after_close & !breaks)
    }
}
