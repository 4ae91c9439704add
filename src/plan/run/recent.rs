//! Finds the groups of rows from their columns, with no encoding of keys.
//!
//! Most queries have few groups, with short keys. This is a cache of those: a row's hash leads to
//! the group that last had it, and that guess is then checked, a column at a time.

use bumpalo::Bump;
use wide::u8x16;

use crate::record::simd;
use crate::table::array::{Array, Values, rows_with};

const MOST_COLUMNS: usize = 4;
/// Only the groups that were met first are kept, which are the frequent ones.
const GROUPS: usize = 8 << 10;
const SLOT_BITS: u32 = 16;

/// A value in 16 bytes. The last is never 0, and tells a text's length or a number's scale.
type Packed = [u64; 2];

const LONGEST_TEXT: usize = 15;
/// The last byte of a text is this plus its length. Any longer text counts as one byte too long.
const TEXT: u64 = 0x40;
/// For each of those lengths, a mask of the bytes that are kept, and then that last byte.
const TEXTS: [[[u8; 16]; 2]; LONGEST_TEXT + 2] = {
    let (mut all, mut len) = ([[[0; 16]; 2]; _], 0);
    while len < all.len() {
        let kept = (1u128 << (8 * if len < LONGEST_TEXT { len } else { LONGEST_TEXT })) - 1;
        all[len] = [kept.to_le_bytes(), ((TEXT as u128 + len as u128) << 120).to_le_bytes()];
        len += 1;
    }
    all
};
const NULL: Packed = [0, 0x80 << 56];

#[derive(Default)]
pub struct Recent {
    /// For each hash, the group that last had it, or any other.
    guesses: Vec<u16>,
    /// For each column, the value of each group.
    known: Vec<Box<[Packed; GROUPS]>>,
    /// For each column, the value of each row of the last batch.
    values: Vec<Vec<Packed>>,
    hashes: Vec<u64>,
}

impl Recent {
    pub fn suits(columns: &[Array<'_>]) -> bool {
        let can_pack = |column: &Array<'_>| !matches!(column.values, Values::Wide(_));
        columns.len() <= MOST_COLUMNS && columns.iter().all(can_pack)
    }

    /// Fills `groups`, and returns the rows for which it could not.
    pub fn find<'a>(
        &mut self,
        columns: &[Array<'_>],
        groups: &mut Vec<u32>,
        arena: &'a Bump,
    ) -> &'a [u32] {
        let Self { guesses, known, values, hashes } = self;
        if guesses.is_empty() {
            *guesses = vec![0; 1 << SLOT_BITS];
            known.resize_with(columns.len(), bytemuck::zeroed_box);
            values.resize_with(columns.len(), Vec::new);
        }
        hashes.clear();
        hashes.resize(columns[0].len(), 0);
        columns.iter().zip(&mut *values).for_each(|(column, values)| pack(column, values, hashes));
        let guesses: &[u16; 1 << SLOT_BITS] = guesses.first_chunk().expect("it has been filled");
        groups.clear();
        groups.extend(hashes.iter().map(|&hash| u32::from(guesses[slot(hash)])));
        let is_missed = arena.alloc_slice_fill_copy(groups.len(), false);
        known
            .iter()
            .zip(values)
            .for_each(|(known, values)| check(known, values, groups, is_missed));
        rows_with(is_missed, true, arena)
    }

    /// Notes the group of a row of the last batch.
    #[inline]
    pub fn remember(&mut self, row: usize, group: u32) {
        let is_too_long =
            |values: &Vec<Packed>| values[row][1] >> 56 == TEXT + LONGEST_TEXT as u64 + 1;
        if (group as usize) < GROUPS && !self.values.iter().any(is_too_long) {
            self.guesses[slot(self.hashes[row])] = group as u16;
            for (known, values) in self.known.iter_mut().zip(&self.values) {
                known[group as usize] = values[row];
            }
        }
    }
}

#[inline(always)]
fn slot(hash: u64) -> usize {
    (hash >> (64 - SLOT_BITS)) as usize
}

#[inline(never)]
fn pack(column: &Array<'_>, values: &mut Vec<Packed>, hashes: &mut [u64]) {
    let word = |bits: u64, scale: u8| [bits, u64::from(scale + 1) << 56];
    values.clear();
    match column.values {
        Values::Text(texts) => values.extend(texts.iter().map(|text| {
            let [kept, last] = TEXTS[text.len().min(LONGEST_TEXT + 1)].map(u8x16::from_array);
            bytemuck::cast::<_, Packed>(u8x16::from_array(text.window()) & kept | last)
        })),
        Values::Scaled(numbers, scale) => {
            values.extend(numbers.iter().map(|&it| word(it as u64, scale)))
        }
        Values::Double(numbers) => values.extend(numbers.iter().map(|it| word(it.to_bits(), 0))),
        Values::Boolean(truths) => values.extend(truths.iter().map(|&it| word(it.into(), 0))),
        Values::Wide(_) => unreachable!("it does not suit"),
    }
    for (value, &is_null) in values.iter_mut().zip(column.nulls.unwrap_or_default()) {
        *value = std::hint::select_unpredictable(is_null, NULL, *value);
    }
    let rows = hashes.iter_mut().zip(&*values);
    simd::vectorized(
        #[inline(always)]
        move || {
            for (hash, &[low, high]) in rows {
                let mixed = (hash.rotate_left(32) ^ low).wrapping_add(high.rotate_left(23));
                *hash = mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            }
        },
    );
}

#[inline(never)]
fn check(known: &[Packed; GROUPS], values: &[Packed], groups: &[u32], is_missed: &mut [bool]) {
    for ((value, &group), is_missed) in values.iter().zip(groups).zip(is_missed) {
        *is_missed |= known[group as usize % GROUPS] != *value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::array::padded;

    /// The rows of the second column that are missed once those of the first are known.
    fn missed(first: Array<'_>, second: Array<'_>) -> Vec<u32> {
        let (mut recent, mut groups, arena) = (Recent::default(), Vec::new(), Bump::new());
        assert_eq!(recent.find(&[first], &mut groups, &arena).len(), first.len());
        (0..first.len()).for_each(|row| recent.remember(row, row as u32));
        let missed = recent.find(&[second], &mut groups, &arena).to_vec();
        assert!((0..).zip(groups).all(|(row, group)| row == group || missed.contains(&row)));
        missed
    }

    #[test]
    fn only_the_very_same_value_is_found() {
        let arena = Bump::new();
        let texts = |texts: [&str; 4]| texts.map(|text| padded(text.as_bytes(), &arena));
        let first = texts(["", "a", "fifteen letters", "fifteen letters+"]);
        let second = texts(["", "a\0", "fifteen letters", "fifteen letters-"]);
        assert_eq!(missed(Values::Text(&first).into(), Values::Text(&second).into()), [1, 3]);
        let numbers = Values::Scaled(&[0, 15], 0);
        assert_eq!(missed(numbers.into(), Values::Scaled(&[0, 15], 1).into()), [0, 1]);
        assert_eq!(missed(numbers.into(), Array::new(numbers, &[true, false])), [0]);
    }
}
