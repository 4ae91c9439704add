//! Finds the lines of a log, and the marks that set off their fields, 64 bytes at a time.

use crate::record::field::Field;
use crate::record::index::unmarked;
use crate::record::lines::first_line;
use crate::record::simd::{self, Kernel, Lanes, below_lowest, list_bits, list_places};

const WINDOW: usize = 8 << 10;

/// Where a line has a quote, a bracket or a backslash.
#[derive(Clone, Copy, Default)]
pub struct Marks<'a> {
    places: &'a [u32],
    /// The place of the line's start.
    start: u32,
}

impl Marks<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.places.len()
    }

    /// The offset in the line of the mark with this number.
    #[inline(always)]
    pub fn get(self, number: usize) -> usize {
        (self.places[number] - self.start) as usize
    }
}

pub struct Index {
    /// Those of the marks and of the line ends.
    places: Box<[u32; WINDOW + 64]>,
    /// For each line, the number of its end in `places`.
    ends: Box<[u32; WINDOW + 64]>,
}

impl Default for Index {
    fn default() -> Self {
        Self { places: bytemuck::zeroed_box(), ends: bytemuck::zeroed_box() }
    }
}

impl Index {
    /// Gives `take` the first few lines of `text`, each with its offset, and returns their length. A
    /// CRLF ends a line and then an empty one. A line may be given with no marks though it has some.
    #[inline(always)]
    pub fn first_lines<'a>(
        &mut self,
        text: Field<'a>,
        mut take: impl FnMut(usize, Field<'a>, Marks<'_>),
    ) -> usize {
        let count = simd::run(Fill { index: self, window: &text[..text.len().min(WINDOW)] });
        if count == 0 {
            let (line, rest) = first_line(&text);
            take(0, unmarked(text.part(0, line.len())), Marks::default());
            return text.len() - rest.len();
        }
        let (mut start, mut first) = (0, 0);
        for &last in &self.ends[..count] {
            let (places, end) = (&self.places[first..last as usize], self.places[last as usize]);
            let line = text.part(start as usize, end as usize);
            let places = if line.is_marked() { &[] } else { places };
            take(start as usize, unmarked(line), Marks { places, start });
            (start, first) = (end + 1, last as usize + 1);
        }
        start as usize
    }
}

struct Fill<'a> {
    index: &'a mut Index,
    window: &'a [u8],
}

impl Kernel for Fill<'_> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self) -> usize {
        let (places, ends) = (&mut *self.index.places, &mut *self.index.ends);
        let (mut count, mut lines) = (0, 0);
        for base in (0..self.window.len()).step_by(64) {
            let lanes: L = simd::load(self.window, base, b' ');
            let line_ends = lanes.equal_any([b'\n', b'\r']);
            let (all, before) =
                (line_ends | lanes.equal(b'"') | lanes.within(b'[', b']'), count as u32);
            list_bits::<2>(line_ends, ends, &mut lines, |rest| {
                before + (all & below_lowest(rest)).count_ones()
            });
            list_places::<L>(all, base as u32, places, &mut count);
        }
        lines
    }
}
