//! Reads a line that differs from an earlier one only in its values, as most lines of a file do.
//!
//! The places of a line's quotes then tell where everything in it is. So all its parts are checked
//! side by side, while a parser must find the end of each before it can start the next.

use super::syntax::{self, byte};
use super::{Kind, Value};
use crate::record::field::{Field, PADDING};
use crate::record::number::is_digits;
use crate::record::simd::{self, Kernel, Lanes, list_places};

const LONGEST_LINE: usize = 4 << 10;

/// A place in a line: that of the quote with this number, moved by so many bytes. The line's end
/// counts as one more quote.
#[derive(Clone, Copy, Default)]
struct Spot {
    quote: u32,
    shift: i32,
}

impl Spot {
    #[inline(always)]
    fn within(self, places: &[u32]) -> usize {
        places[self.quote as usize].wrapping_add_signed(self.shift) as usize
    }
}

/// Up to 32 bytes of what stands between two values.
#[derive(Clone)]
struct Literal {
    start: Spot,
    text: [u8; PADDING],
    /// A bit for each of its bytes.
    mask: u32,
}

/// A value that has no quote in it.
#[derive(Clone)]
struct Hole {
    start: Spot,
    end: Spot,
    /// `String`, `Nested` for an array, or else `Number`.
    kind: Kind,
    /// The objects and arrays around it.
    depth: u32,
    /// The caller's number for a value that it wants.
    wanted: Option<usize>,
}

#[derive(Clone)]
pub struct Template {
    quotes: usize,
    literals: Vec<Literal>,
    /// A string needs no check, so it is here only if it is wanted.
    holes: Vec<Hole>,
    ends: [Spot; 2],
    places: Box<[u32; LONGEST_LINE + 65]>,
}

impl Template {
    /// `line` is valid, and `wanted` has the number and the value of all that is wanted of it. None
    /// if the line is not plain enough.
    pub fn of(line: Field<'_>, wanted: &[(usize, Value)], allows_arrays: bool) -> Option<Self> {
        let mut places = bytemuck::zeroed_box();
        let quotes = simd::run(Quotes { line, places: &mut places })?;
        let (mut literals, mut holes, mut ends) = (Vec::new(), Vec::<Hole>::new(), Vec::new());
        let mut values = values(line)?;
        let (mut start, mut found) = (0, 0);
        // The last literal ends where an empty value at the line's end would start.
        values.push((Value { start: line.len(), end: line.len(), ..Value::default() }, 0));
        for (value, depth) in values {
            // A literal is placed by its first quote.
            let quote = places[..quotes].partition_point(|&place| (place as usize) < start);
            let is_last = value.kind == Kind::Absent;
            if !is_last && places[quote] as usize >= value.start
                || value.kind == Kind::Nested && !allows_arrays
            {
                return None;
            }
            let spot =
                |at: usize| Spot { quote: quote as u32, shift: at as i32 - places[quote] as i32 };
            literals.extend((start..value.start).step_by(PADDING).map(|at| Literal {
                start: spot(at),
                text: line.after(at).window(),
                mask: u32::MAX >> PADDING.saturating_sub(value.start - at),
            }));
            match holes.last_mut() {
                Some(before) => before.end = spot(start),
                None => ends.push(spot(start)),
            }
            if is_last {
                ends.push(spot(value.start));
                break;
            }
            let is_it = |(_, it): &&(usize, Value)| {
                it.start == value.start && (it.end == value.end || it.kind == Kind::Null)
            };
            let wanted = wanted.iter().find(is_it).map(|(number, _)| *number);
            holes.push(Hole {
                start: spot(value.start),
                end: Spot::default(),
                kind: value.kind,
                depth,
                wanted,
            });
            (start, found) = (value.end, found + usize::from(wanted.is_some()));
        }
        holes.retain(|hole| hole.kind != Kind::String || hole.wanted.is_some());
        (found == wanted.len()).then_some(Self {
            quotes,
            literals,
            holes,
            ends: ends.try_into().ok()?,
            places,
        })
    }

    /// Gives `take` each wanted value with its number, and tells whether the line fits. If it does
    /// not, some wrong values may have been given.
    #[inline(always)]
    pub fn read(&mut self, line: Field<'_>, take: impl FnMut(usize, Value)) -> bool {
        simd::run(Read { template: self, line, take })
    }
}

/// The values of a valid line that have no quote in them, each with its depth.
fn values(line: Field<'_>) -> Option<Vec<(Value, u32)>> {
    let (mut values, mut at, mut depth) = (Vec::new(), 0, 0);
    while at < line.len() {
        let is_flat = |end| !line[at..end].contains(&b'"');
        let (kind, start, end) = match line[at] {
            b'"' => (Kind::String, at + 1, at + 1 + line.after(at + 1).until_byte(b'"')),
            b'[' if let (_, end) = syntax::value(line, at, depth).ok()?
                && is_flat(end) =>
            {
                (Kind::Nested, at, end)
            }
            mark @ (b'{' | b'[' | b'}' | b']' | b',' | b':' | b' ') => {
                depth = depth + u32::from(b"{[".contains(&mark)) - u32::from(b"}]".contains(&mark));
                at += 1;
                continue;
            }
            _ => (Kind::Number, at, syntax::value(line, at, depth).ok()?.1),
        };
        at = end + usize::from(kind == Kind::String);
        if byte(line, syntax::skip_spaces(line, at)) != b':' {
            values.push((Value { kind, is_decoded: false, start, end }, depth));
        }
    }
    Some(values)
}

/// Lists the places of a line's quotes and then its end, and counts the quotes. None if the line is
/// long, or has a backslash or a control character.
struct Quotes<'a> {
    line: Field<'a>,
    places: &'a mut [u32; LONGEST_LINE + 65],
}

impl Kernel for Quotes<'_> {
    type Output = Option<usize>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Option<usize> {
        let Self { line, places } = self;
        if line.len() > LONGEST_LINE {
            return None;
        }
        let (mut count, mut unusual, mut base) = (0, 0, 0);
        while base < line.len() {
            let (lanes, inside) = simd::load_start::<L>(line.after(base));
            unusual |= (lanes.equal(b'\\') | lanes.within(0, 31)) & inside;
            list_places::<L>(lanes.equal(b'"') & inside, base as u32, places, &mut count);
            base += 64;
        }
        places[count] = line.len() as u32;
        (unusual == 0).then_some(count)
    }
}

struct Read<'a, F> {
    template: &'a mut Template,
    line: Field<'a>,
    take: F,
}

impl<F: FnMut(usize, Value)> Kernel for Read<'_, F> {
    type Output = bool;

    #[inline(always)]
    fn run<L: Lanes>(self) -> bool {
        let Self { template: Template { quotes, literals, holes, ends, places }, line, mut take } =
            self;
        if (Quotes { line, places }).run::<L>() != Some(*quotes) {
            return false;
        }
        let places = &places[..=*quotes];
        if ends[0].within(places) != 0 || ends[1].within(places) != line.len() {
            return false;
        }
        for Literal { start, text, mask } in &*literals {
            let start = start.within(places);
            if start > line.len() || L::same(line.after(start).window(), *text) & mask != *mask {
                return false;
            }
        }
        for hole in &*holes {
            let (start, end) = (hole.start.within(places), hole.end.within(places));
            if start > end || end > line.len() {
                return false;
            }
            let text = line.part(start, end);
            let kind = match hole.kind {
                Kind::String => Kind::String,
                Kind::Number
                    if is_digits(text) & ((text.window() != *b"0") | (text.len() == 1)) =>
                {
                    Kind::Number
                }
                _ => match other_value(line, start, hole.depth) {
                    Some((kind, own_end))
                        if own_end == end
                            && (kind == Kind::Nested) == (hole.kind == Kind::Nested) =>
                    {
                        kind
                    }
                    _ => return false,
                },
            };
            if let Some(number) = hole.wanted {
                let end = if kind == Kind::Null { start } else { end };
                take(number, Value { kind, is_decoded: false, start, end });
            }
        }
        true
    }
}

#[inline(never)]
fn other_value(line: Field<'_>, start: usize, depth: u32) -> Option<(Kind, usize)> {
    syntax::value(line, start, depth).ok()
}
