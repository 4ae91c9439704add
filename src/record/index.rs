//! Finding the fields of many usual lines at once, with vector instructions.

use anyhow::Result;

use super::field::Field;
use super::lines::{BYTE_ORDER_MARK, first_line};
use super::row::{BEFORE_ALL, Clutter, Row, SPACES, TAB};
use super::simd::{self, Kernel, Lanes, list_bits, list_places};

/// Indexed at a time, so that the text and its index stay in the first-level cache.
const WINDOW: usize = 8 << 10;

/// What a usual line looks like.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// One byte, or `SPACES`.
    pub separator: u8,
    /// A line with one of these bytes, three at most, is not usual.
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
    /// `BEFORE_ALL`, then where each field ends in the window.
    bounds: Vec<u32>,
    /// For each line, the place of its last field's end in `bounds`.
    lasts: Vec<u32>,
}

impl Default for Index {
    fn default() -> Self {
        Self { bounds: vec![0; WINDOW + 65], lasts: vec![0; WINDOW + 64] }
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
            if text.after(start).window::<3>() == *BYTE_ORDER_MARK || !to.row(row) {
                to.line(offset + start, unmarked(text.part(start, end as usize)))?;
            }
            let is_pair = text.after(end as usize).window() == *b"\r\n";
            let end = end + u32::from(is_pair & (end as usize + 1 < text.len()));
            own[own.len() - 1] = end;
            (start, first) = (end as usize + 1, last as usize);
        }
        Ok(start)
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
fn unmarked(line: Field<'_>) -> Field<'_> {
    if line.starts_with(BYTE_ORDER_MARK) { line.after(BYTE_ORDER_MARK.len()) } else { line }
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
        // A loop of its own for each, which keeps the masks in registers.
        if self.dialect.separator == SPACES {
            self.scan::<L, true>()
        } else {
            self.scan::<L, false>()
        }
    }
}

impl Fill<'_> {
    #[inline(always)]
    fn scan<L: Lanes, const BY_SPACES: bool>(self) -> (usize, Clutter) {
        let Self { index, window, dialect } = self;
        let (all_bounds, lasts) = (&mut index.bounds[..], &mut index.lasts[..]);
        all_bounds[0] = BEFORE_ALL;
        let (mut fields, mut lines, mut clutter) = (1, 0, 0);
        let (mut after_return, mut after_break, mut after_space) = (Carry(0), Carry(1), Carry(0));
        let mut quotes = Quotes::default();
        let mut rare = [b'"'; 4];
        rare[..dialect.foreign.len()].copy_from_slice(dialect.foreign);
        let mut base = 0;
        while base < window.len() {
            let lanes: L = simd::load(window, base, 0xFF);
            let (feeds, returns) = (lanes.equal(b'\n'), lanes.equal(b'\r'));
            let mut ends = returns | feeds & !after_return.shift(returns);
            let mut separators = lanes.equal(dialect.separator);
            let breaks = separators | feeds | returns;
            let field_starts = after_break.shift(breaks);
            if BY_SPACES {
                clutter |= (separators | ends) & field_starts;
                separators &= !field_starts;
            } else {
                let spaces = lanes.equal(b' ');
                clutter |= (spaces | ends) & field_starts | breaks & after_space.shift(spaces);
            }
            let (mut next, rarities) = (base + 64, lanes.equal_any(rare));
            if rarities != 0 || quotes.are_pending {
                let marks = lanes.equal(b'"');
                let (inside, misplaced) = quotes.follow(marks, field_starts, breaks);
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
            list_bits::<4>(ends, lasts, &mut lines, |rest| {
                before + (bounds & below_lowest(rest)).count_ones()
            });
            list_places(bounds, base as u32, all_bounds, &mut fields);
            base = next;
        }
        (lines, if clutter == 0 { Clutter::None } else { Clutter::SpacesAndQuotes })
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
    /// One of those two matters to the next 64 bytes.
    are_pending: bool,
}

impl Quotes {
    /// The bytes within quotes, and those that show a quote not to be at the edge of a field.
    #[inline(always)]
    fn follow(&mut self, marks: u64, field_starts: u64, breaks: u64) -> (u64, u64) {
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(marks, |bits, step| bits ^ bits << step);
        let inside = parity ^ self.open;
        self.open = (inside >> 63).wrapping_neg();
        let after_close = self.after_close.shift(marks & !inside);
        self.are_pending = self.open | self.after_close.0 != 0;
        (inside, marks & inside & !field_starts | after_close & !breaks)
    }
}
