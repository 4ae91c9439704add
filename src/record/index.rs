//! Finding the fields of many usual lines at once, with vector instructions.

use anyhow::Result;

use super::field::Field;
use super::lines::{BYTE_ORDER_MARK, first_line};
use super::row::{BEFORE_ALL, Clutter, Row, SPACES, TAB};
use super::simd::{self, Kernel, Lanes, below_lowest, list_bits, list_places};

/// This many bytes are indexed at a time, so that they and their index stay in the L1 cache.
const WINDOW: usize = 8 << 10;

/// What a usual line looks like.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// One byte, or `SPACES`.
    pub separator: u8,
    /// A line with one of these bytes, three at most, is not usual.
    pub foreign: &'static [u8],
    /// A line with this byte is not usual either.
    pub mark: Option<u8>,
    /// A line with quotes is usual if they simply enclose fields.
    pub quotes: bool,
}

/// Takes each line either as a row or, failing that, as text.
pub trait Visitor {
    fn dialect(&self) -> Dialect;

    /// If it returns false, it must have done nothing. The line is then given to `line`.
    fn row(&mut self, row: Row<'_>) -> bool;

    /// `offset` is the line's place in the text. The line has no end and no byte-order mark.
    fn line(&mut self, offset: usize, line: Field<'_>) -> Result<()>;
}

#[derive(Clone)]
pub struct Index {
    /// `BEFORE_ALL`, then where each field ends in the window.
    bounds: Box<[u32; WINDOW + 65]>,
    /// For each line, the place of its last field's end in `bounds`.
    lasts: Box<[u32; WINDOW + 64]>,
    /// In the last window, 64 bytes seldom held more than two line ends.
    has_long_lines: bool,
}

impl Default for Index {
    fn default() -> Self {
        Self { bounds: Box::new([0; _]), lasts: Box::new([0; _]), has_long_lines: false }
    }
}

impl Index {
    /// Visits the lines of `text` from `offset` on.
    #[inline(always)]
    pub fn visit(
        &mut self,
        text: Field<'_>,
        mut offset: usize,
        to: &mut impl Visitor,
    ) -> Result<()> {
        let mut unusual_run = 1;
        while offset < text.len() {
            let (dialect, rest) = (to.dialect(), text.after(offset));
            let (lines, clutter) = self.fill(&rest[..rest.len().min(WINDOW)], dialect);
            if lines > 0 {
                let window = Window { text: rest, offset, separator: dialect.separator, clutter };
                offset += match clutter {
                    // A copy of the loop with no tidying in it.
                    Clutter::None => {
                        self.rows(Window { clutter: Clutter::None, ..window }, lines, to)
                    }
                    _ => self.rows(window, lines, to),
                }?;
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

    /// Visits the indexed lines, and returns their length.
    #[inline(always)]
    fn rows(&mut self, window: Window<'_>, lines: usize, to: &mut impl Visitor) -> Result<usize> {
        let Window { text, offset, separator, clutter } = window;
        let bounds = &mut self.bounds[..];
        let (mut start, mut first) = (0, 0);
        for &last in &self.lasts[..lines] {
            let own = &mut bounds[first..last as usize + 1];
            let [_, .., end] = *own else { unreachable!("a line has a field") };
            let row = Row::new(text, (own, &own[1..]), separator, clutter);
            if text.part(start, end as usize).is_marked() || !to.row(row) {
                to.line(offset + start, unmarked(text.part(start, end as usize)))?;
            }
            let end = end + u32::from(text.after(end as usize).window() == *b"\r\n");
            own[own.len() - 1] = end;
            (start, first) = (end as usize + 1, last as usize);
        }
        // A final CR may have been taken with an LF of the padding.
        Ok(start.min(text.len()))
    }

    /// Indexes the whole lines of `window`, up to the first that is not usual, and counts them.
    #[inline(never)]
    fn fill(&mut self, window: &[u8], dialect: Dialect) -> (usize, Clutter) {
        simd::run(Fill { index: self, window, dialect })
    }
}

#[derive(Clone, Copy)]
struct Window<'a> {
    text: Field<'a>,
    offset: usize,
    separator: u8,
    clutter: Clutter,
}

#[inline]
pub fn unmarked(line: Field<'_>) -> Field<'_> {
    if line.is_marked() { line.after(BYTE_ORDER_MARK.len()) } else { line }
}

/// Each line from `offset` on, with its own offset, less any byte-order mark.
#[inline]
pub fn lines_from(text: Field<'_>, mut offset: usize) -> impl Iterator<Item = (usize, Field<'_>)> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let (line, rest) = first_line(text.get(offset..).filter(|rest| !rest.is_empty())?);
            let start = std::mem::replace(&mut offset, text.len() - rest.len());
            Some((start, unmarked(text.part(start, start + line.len()))))
        },
    )
}

struct Fill<'a> {
    index: &'a mut Index,
    window: &'a [u8],
    dialect: Dialect,
}

impl Kernel for Fill<'_> {
    type Output = (usize, Clutter);

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        // Each number of rare bytes gets its own loop, which keeps the masks in registers.
        let or_quote = |at: usize| self.dialect.foreign.get(at).copied().unwrap_or(b'"');
        let [first, second, third] = [or_quote(0), or_quote(1), or_quote(2)];
        let mark = self.dialect.mark.unwrap_or(b'"');
        match (self.dialect.separator, self.dialect.foreign.len(), self.dialect.mark) {
            (SPACES, ..) | (_, 3.., _) => self.scan::<L, 5>([b'"', first, second, third, mark]),
            (.., Some(_)) => self.scan::<L, 4>([b'"', first, second, mark]),
            (_, 0, _) => self.scan::<L, 1>([b'"']),
            _ => self.scan::<L, 3>([b'"', first, second]),
        }
    }
}

impl Fill<'_> {
    /// `rare` are the quote, the foreign bytes and the mark.
    #[inline(always)]
    fn scan<L: Lanes, const N: usize>(self, rare: [u8; N]) -> (usize, Clutter) {
        let Self { index, window, dialect } = self;
        let (all_bounds, lasts) = (&mut *index.bounds, &mut *index.lasts);
        all_bounds[0] = BEFORE_ALL;
        let (mut fields, mut lines, mut clutter) = (1, 0, 0);
        let (mut after_break, mut after_space) = (Carry(1), Carry(0));
        let mut quotes = Quotes::default();
        let mut base = 0;
        while base < window.len() {
            let lanes: L = simd::load(window, base, 0xFF);
            let mut ends = lanes.equal_any([b'\n', b'\r']);
            let mut separators = lanes.equal(dialect.separator);
            let breaks = separators | ends;
            let field_starts = after_break.shift(breaks);
            // Only a CRLF or an empty last field puts a line end right after a break.
            if ends & field_starts != 0 {
                let returns = lanes.equal(b'\r');
                let mut after_return = Carry((base > 0 && window[base - 1] == b'\r').into());
                ends &= returns | !after_return.shift(returns);
                clutter |= ends & field_starts;
            }
            let spaces = lanes.equal(b' ');
            clutter |= spaces & field_starts;
            if N == 5 && dialect.separator == SPACES {
                separators &= !field_starts;
            } else {
                clutter |= breaks & after_space.shift(spaces);
            }
            let (mut next, rarities) = (base + 64, lanes.equal_any(rare));
            if rarities | quotes.pending != 0 {
                let marks = lanes.equal(b'"');
                let (inside, misplaced) = quotes.follow::<L>(marks, field_starts, breaks);
                let refused = if dialect.quotes { rarities & !marks } else { rarities };
                let unusual = refused | misplaced | inside & (ends | lanes.equal(TAB));
                separators &= !inside;
                clutter |= marks;
                if unusual != 0 {
                    ends &= below_lowest(unusual);
                    next = usize::MAX;
                }
            }
            let (bounds, before) = (separators | ends, fields as u32);
            let last_field = |rest| before + (bounds & below_lowest(rest)).count_ones();
            if index.has_long_lines {
                list_bits::<2>(ends, lasts, &mut lines, last_field);
            } else {
                list_bits::<4>(ends, lasts, &mut lines, last_field);
            }
            list_places::<L>(bounds, base as u32, all_bounds, &mut fields);
            base = next;
        }
        index.has_long_lines = lines * 40 < window.len();
        (lines, if clutter == 0 { Clutter::None } else { Clutter::SpacesAndQuotes })
    }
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
    /// Not 0 if one of those two matters to the next 64 bytes.
    pending: u64,
}

impl Quotes {
    /// The bytes within quotes, and those that show a quote not to be at the edge of a field.
    #[inline(always)]
    fn follow<L: Lanes>(&mut self, marks: u64, field_starts: u64, breaks: u64) -> (u64, u64) {
        let inside = L::parity(marks) ^ self.open;
        self.open = (inside >> 63).wrapping_neg();
        let after_close = self.after_close.shift(marks & !inside);
        self.pending = self.open | self.after_close.0;
        (inside, marks & inside & !field_starts | after_close & !breaks)
    }
}
