//! Sorts tags, most significant bits first.

use super::layout::{PAYLOAD_BITS, Tag, in_order};

/// Fewer tags than this are not worth a table of counts.
const FEW: usize = 24;

/// As many buckets as the first-level cache can feed.
const MOST_BITS: u32 = 11;

/// Sorts `tags`, whose payloads ascend, using `spare` of the same length.
pub fn sort(tags: &mut [Tag], spare: &mut [Tag]) {
    if tags.len() < FEW {
        return insertion_sort(tags);
    }
    if !tags.is_sorted() {
        distribute(tags, spare, false);
    }
}

/// Sorts `tags`, leaving them in `other` if `cross`. Each level moves them to the other side.
fn distribute(tags: &mut [Tag], other: &mut [Tag], cross: bool) {
    let first = tags[0];
    let differing = tags.iter().fold(0, |bits, tag| bits | tag ^ first) >> PAYLOAD_BITS;
    if differing == 0 {
        if cross {
            other.copy_from_slice(tags);
        }
        return;
    }
    let digit = Digit::new(differing << PAYLOAD_BITS, (tags.len().ilog2() + 1).min(MOST_BITS));
    if digit.bits <= 7 {
        by_digit::<{ 1 << 7 }>(tags, other, cross, &digit);
    } else {
        by_digit::<{ 1 << MOST_BITS }>(tags, other, cross, &digit);
    }
}

#[inline(never)]
fn by_digit<const BUCKETS: usize>(tags: &mut [Tag], other: &mut [Tag], cross: bool, digit: &Digit) {
    let mut ends = [0u32; BUCKETS];
    for &tag in &*tags {
        ends[digit.of(tag) % BUCKETS] += 1;
    }
    let (mut total, mut largest) = (0, 0);
    for end in &mut ends[..1 << digit.bits] {
        largest = largest.max(*end);
        (*end, total) = (total, total + *end);
    }
    for &tag in &*tags {
        let end = &mut ends[digit.of(tag) % BUCKETS];
        other[*end as usize] = tag;
        *end += 1;
    }
    // Neighbouring small buckets are finished together: no tag moves out of its own.
    let finish = |tags: &mut [Tag], other: &mut [Tag]| {
        insertion_sort(other);
        if !cross {
            tags.copy_from_slice(other);
        }
    };
    let (mut done, mut start) = (0, 0);
    if largest as usize >= FEW {
        for &end in &ends[..1 << digit.bits] {
            let end = end as usize;
            if end - start >= FEW {
                finish(&mut tags[done..start], &mut other[done..start]);
                distribute(&mut other[start..end], &mut tags[start..end], !cross);
                done = end;
            }
            start = end;
        }
    }
    finish(&mut tags[done..], &mut other[done..]);
}

#[inline]
fn insertion_sort(tags: &mut [Tag]) {
    let Some(&(mut greatest)) = tags.first() else { return };
    for next in 1..tags.len() {
        // The first step of each insertion takes no branch, and is mostly the only one.
        let lesser;
        (lesser, greatest) = in_order(tags[next], greatest);
        tags[next] = greatest;
        let mut at = next - 1;
        while at > 0 && lesser < tags[at - 1] {
            tags[at] = tags[at - 1];
            at -= 1;
        }
        tags[at] = lesser;
    }
}

/// The highest bits in which some tags differ, packed together. Text varies in few bits of each
/// byte, so three stretches make many more buckets than one would.
struct Digit {
    /// Whether the bits come from the upper half of the tag.
    upper: bool,
    /// Each stretch is rotated into its place, then masked.
    stretches: [(u32, u64); 3],
    bits: u32,
}

impl Digit {
    fn new(differing: u128, most_bits: u32) -> Self {
        let upper = differing >> 64 != 0;
        let mut left = if upper { (differing >> 64) as u64 } else { differing as u64 };
        let mut stretches = [(0, 0); 3];
        let mut bits = 0;
        for found in 0..stretches.len() {
            if left == 0 || bits == most_bits {
                break;
            }
            let width = (left << left.leading_zeros()).leading_ones().min(most_bits - bits);
            let low = left.ilog2() + 1 - width;
            for (rotation, mask) in &mut stretches[..found] {
                (*rotation, *mask) = (*rotation + 64 - width, *mask << width);
            }
            stretches[found] = (low, (1 << width) - 1);
            left &= (1 << low) - 1;
            bits += width;
        }
        Self { upper, stretches, bits }
    }

    #[inline(always)]
    fn of(&self, tag: Tag) -> usize {
        let half = if self.upper { (tag >> 64) as u64 } else { tag as u64 };
        let [a, b, c] = self.stretches.map(|(rotation, mask)| half.rotate_right(rotation) & mask);
        (a | b | c) as usize
    }
}
