//! Finds where the cells of many records end, 64 bytes at a time.

use bumpalo::Bump;

use super::array::{Array, Values, rows_with};
use super::split::{Dialect, undoubled};
use crate::record::field::Field;
use crate::record::simd::{self, Kernel, Lanes, list_places};

/// So much text is indexed at a time, which keeps it and its index in the cache.
pub const WINDOW: usize = 32 << 10;

/// The end of the cell before the first.
const BEFORE_ALL: u32 = u32::MAX;

pub struct Index {
    /// `BEFORE_ALL`, then the place of each separator and line end outside quotes.
    bounds: Box<[u32; WINDOW + 65]>,
}

/// The whole lines at the start of a window, up to the first quote that is out of place.
#[derive(Clone, Copy, Default)]
pub struct Found {
    /// The place in `bounds` of the last line end.
    pub last: usize,
    /// A CRLF counts twice.
    pub line_ends: u32,
    /// A cell may have spaces around it.
    pub has_spaces: bool,
    pub has_quotes: bool,
    pub has_doubled_quotes: bool,
}

impl Index {
    pub fn new() -> Self {
        Self { bounds: bytemuck::zeroed_box() }
    }

    /// The separator must be one byte.
    #[inline(never)]
    pub fn fill(&mut self, text: &[u8], dialect: Dialect) -> (&[u32], Found) {
        let window = &text[..text.len().min(WINDOW)];
        let found = simd::run(Fill { bounds: &mut self.bounds[..], window, dialect });
        (&self.bounds[..=found.last], found)
    }
}

/// Indexed text.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub text: Field<'a>,
    pub bounds: &'a [u32],
    pub found: Found,
}

impl<'a> Window<'a> {
    /// The text of `count` cells, of which the first comes after `bounds[before]`.
    #[inline(always)]
    pub fn span(self, before: usize, count: usize) -> Field<'a> {
        let bounds = &self.bounds[before..=before + count];
        self.text.part(bounds[0].wrapping_add(1) as usize, bounds[count] as usize)
    }

    /// The cell number `at` of each row, where no cell has spaces around it. `firsts` has the place
    /// in `bounds` just before each row.
    #[inline(never)]
    pub fn column(self, firsts: &[u32], at: usize, arena: &'a Bump) -> Array<'a> {
        let (pairs, text) = (&self.bounds[at..], self.text);
        let raw = move |first: u32| {
            let &[before, end] = pairs[first as usize..].first_chunk().expect("the row has it");
            text.part(before.wrapping_add(1) as usize, end as usize)
        };
        let (mut may_be_missing, mut any_quote) = (false, 0);
        let mut noted = |text: Field<'a>| {
            may_be_missing |= text.is_empty() | (text.window() == *b"\\");
            text
        };
        let texts = match self.found.has_quotes {
            false => arena.alloc_slice_fill_with(firsts.len(), |row| noted(raw(firsts[row]))),
            true => arena.alloc_slice_fill_with(firsts.len(), |row| {
                let raw = raw(firsts[row]);
                // The index has checked that such a cell ends with a quote too.
                let quote = usize::from(raw.window() == *b"\"");
                any_quote |= quote;
                noted(raw.part(quote, raw.len() - quote))
            }),
        };
        if self.found.has_doubled_quotes && any_quote != 0 {
            let has_quote = simd::run(FindQuotes { texts, arena });
            for &row in rows_with(has_quote, true, arena) {
                texts[row as usize] = undoubled(texts[row as usize], arena);
            }
        }
        if !may_be_missing {
            return Values::Text(texts).into();
        }
        // Hive's mark is text if it is in quotes, and then a quote follows it.
        let is_null = |text: &Field<'_>| {
            let [first, second, next] = text.window();
            let is_mark = ([first, second] == *b"\\N") & (text.len() == 2);
            text.is_empty() | is_mark & !(self.found.has_quotes & (next == b'"'))
        };
        Array::new(Values::Text(texts), arena.alloc_slice_fill_iter(texts.iter().map(is_null)))
    }
}

/// Tells for each text whether it has a quote.
struct FindQuotes<'a, 't> {
    texts: &'t [Field<'a>],
    arena: &'a Bump,
}

impl<'a> Kernel for FindQuotes<'a, '_> {
    type Output = &'a [bool];

    #[inline(always)]
    fn run<L: Lanes>(self) -> &'a [bool] {
        let found = self.arena.alloc_slice_fill_copy(self.texts.len(), false);
        for (found, &(mut rest)) in found.iter_mut().zip(self.texts) {
            loop {
                let (lanes, inside) = simd::load_start::<L>(rest);
                *found |= lanes.equal(b'"') & inside != 0;
                if rest.len() <= 64 {
                    break;
                }
                rest = rest.after(64);
            }
        }
        found
    }
}

struct Fill<'a> {
    bounds: &'a mut [u32],
    window: &'a [u8],
    dialect: Dialect,
}

impl Kernel for Fill<'_> {
    type Output = Found;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Found {
        let Self { bounds, window, dialect } = self;
        bounds[0] = BEFORE_ALL;
        let (mut count, mut line_ends) = (1, 0);
        let (mut outer_spaces, mut all_quotes, mut doubled) = (0, 0, 0);
        // Each is the bit that the last 64 bytes pass on, or all ones while a quote is open.
        let (mut was_break, mut was_space, mut was_close, mut open) = (1, 0, 0, 0u64);
        let mut base = 0;
        while base < window.len() {
            let lanes: L = simd::load(window, base, 0xFF);
            let mut ends = lanes.equal_any([b'\n', b'\r']);
            let mut breaks = ends | lanes.equal(dialect.separator);
            let (mut next, quotes) =
                (base + 64, if dialect.quotes { lanes.equal(b'"') } else { 0 });
            // Once there are quotes, a branch on whether these bytes have any could not be predicted.
            if quotes | all_quotes != 0 {
                let inside = L::parity(quotes) ^ open;
                let (opens, closes) = (quotes & inside, quotes & !inside);
                let after_close = closes << 1 | was_close;
                breaks &= !inside;
                let misplaced = opens & !(breaks << 1 | was_break | after_close)
                    | after_close & !(breaks | quotes);
                if misplaced != 0 {
                    breaks &= !misplaced & (misplaced - 1);
                    next = usize::MAX;
                }
                ends &= breaks;
                (open, was_close) = ((inside >> 63).wrapping_neg(), closes >> 63);
                (all_quotes, doubled) = (all_quotes | quotes, doubled | opens & after_close);
            }
            let spaces = lanes.equal(b' ');
            outer_spaces |= spaces & (breaks << 1 | was_break) | breaks & (spaces << 1 | was_space);
            (was_break, was_space) = (breaks >> 63, spaces >> 63);
            line_ends += ends.count_ones();
            list_places::<L>(breaks, base as u32, bounds, &mut count);
            base = next;
        }
        let is_end = |&bound: &u32| matches!(window.get(bound as usize), Some(b'\n' | b'\r'));
        Found {
            last: bounds[..count].iter().rposition(is_end).unwrap_or(0),
            line_ends,
            has_spaces: outer_spaces != 0,
            has_quotes: all_quotes != 0,
            has_doubled_quotes: doubled != 0,
        }
    }
}
