//! Batches of rows, held column by column.
//!
//! An array only borrows: from the block of input, or from an arena that is emptied before the
//! next batch. So it is free to copy, and nothing is allocated for a row.

use std::ops::Range;

use bumpalo::Bump;
use bytemuck::NoUninit;

use super::types::Type;
use crate::record::field::{Field, PADDING};
use crate::record::fixed::{Fixed, POWERS};
use crate::record::simd::{self, Kernel, Lanes, list_places};
use crate::shuffle::mapping::release_pages;

/// A batch has about this many rows, so that its arrays stay in the cache.
pub const BATCH_ROWS: usize = 1024;

/// A key or a cell that is longer than this is not copied where that can be avoided, since the
/// memory limit allows a line only two copies.
pub const LONG_BYTES: usize = 1 << 20;

/// A row number for `gather` that gives a missing value.
pub const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub columns: &'a [Array<'a>],
    /// For each row, where it starts in its block of input. Messages find the line by this.
    pub origins: &'a [u32],
}

/// One column of a batch. A missing value still has a place in `values`, with no meaning.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub values: Values<'a>,
    /// Which values are missing. It may be left out if none is.
    pub nulls: Option<&'a [bool]>,
}

#[derive(Clone, Copy)]
pub enum Values<'a> {
    Boolean(&'a [bool]),
    /// Whole numbers over a power of ten, which is at most 18. For dates and times it is 0.
    Scaled(&'a [i64], u8),
    /// Numbers of which some are too long for `Scaled`.
    Wide(&'a [Fixed]),
    Double(&'a [f64]),
    Text(&'a [Field<'a>]),
}

impl<'a> Batch<'a> {
    pub fn len(&self) -> usize {
        self.origins.len()
    }

    /// The chosen rows, in the order given.
    pub fn gather<'b>(&self, rows: &[u32], arena: &'b Bump) -> Batch<'b>
    where
        'a: 'b,
    {
        let columns = self.columns.iter().map(|column| column.gather(rows, arena));
        Batch {
            columns: arena.alloc_slice_fill_iter(columns),
            origins: pick(self.origins, rows, arena),
        }
    }
}

/// The values in `rows`. A row past their end gives a default.
#[inline(never)]
pub fn pick<'a, T: Copy + Default>(values: &[T], rows: &[u32], arena: &'a Bump) -> &'a [T] {
    if !are_below(rows, values.len()) {
        let picked = rows.iter().map(|&row| values.get(row as usize).copied().unwrap_or_default());
        return arena.alloc_slice_fill_iter(picked);
    }
    // SAFETY: as just checked, every row is below the length.
    let value = move |at: usize| unsafe { *values.get_unchecked(rows[at] as usize) };
    arena.alloc_slice_fill_with(rows.len(), value)
}

/// Whether every row is less than `len`.
pub fn are_below(rows: &[u32], len: usize) -> bool {
    let most = simd::vectorized(
        #[inline(always)]
        || rows.iter().fold(0, |most, &row| row.max(most)),
    );
    rows.is_empty() || (most as usize) < len
}

/// The numbers of the rows whose flag is `wanted`.
pub fn rows_with<'a, T: NoUninit>(flags: &[T], wanted: T, arena: &'a Bump) -> &'a [u32] {
    struct List<'a>(&'a [u8], u8, &'a mut [u32]);

    impl Kernel for List<'_> {
        type Output = usize;

        #[inline(always)]
        fn run<L: Lanes>(self) -> usize {
            let (Self(flags, wanted, rows), mut count) = (self, 0);
            for start in (0..flags.len()).step_by(64) {
                let mask = simd::load::<L>(flags, start, !wanted).equal(wanted);
                list_places::<L>(mask, start as u32, rows, &mut count);
            }
            count
        }
    }
    const { assert!(size_of::<T>() == 1) };
    let rows = arena.alloc_slice_fill_copy(flags.len() + 64, 0);
    let count = simd::run(List(bytemuck::cast_slice(flags), bytemuck::cast(wanted), rows));
    &rows[..count]
}

/// The numbers of the rows that `is_kept` accepts.
#[inline(always)]
pub fn rows_where(len: usize, arena: &Bump, is_kept: impl FnMut(usize) -> bool) -> &[u32] {
    rows_with(arena.alloc_slice_fill_with(len, is_kept), true, arena)
}

impl<'a> From<Values<'a>> for Array<'a> {
    fn from(values: Values<'a>) -> Self {
        Self { values, nulls: None }
    }
}

impl<'a> Array<'a> {
    /// Leaves `nulls` out if none is set, so that later loops need not look at them.
    pub fn new(values: Values<'a>, nulls: &'a [bool]) -> Self {
        Self { values, nulls: nulls.iter().fold(false, |any, &it| any | it).then_some(nulls) }
    }

    /// Only missing values.
    pub fn missing(of: Type, len: usize, arena: &'a Bump) -> Self {
        let values = match of {
            Type::Boolean => Values::Boolean(arena.alloc_slice_fill_default(len)),
            Type::Double => Values::Double(arena.alloc_slice_fill_default(len)),
            _ if of.is_text() => Values::Text(arena.alloc_slice_fill_default(len)),
            _ => Values::Scaled(arena.alloc_slice_fill_default(len), 0),
        };
        Self { values, nulls: Some(arena.alloc_slice_fill_copy(len, true)) }
    }

    /// Texts that `write` appends, one for each row. It returns false for a missing value.
    #[inline(always)]
    pub fn of_texts(
        len: usize,
        arena: &'a Bump,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> bool,
    ) -> Self {
        let mut bytes = Vec::with_capacity(16 * len);
        let nulls = arena.alloc_slice_fill_default(len);
        let ends = arena.alloc_slice_fill_with(len, |row| {
            nulls[row] = !write(row, &mut bytes);
            bytes.len()
        });
        release_pages();
        let (all, mut start) = (padded(&bytes, arena), 0);
        let texts = ends.iter().map(|&end| all.part(std::mem::replace(&mut start, end), end));
        Self::new(Values::Text(arena.alloc_slice_fill_iter(texts)), nulls)
    }

    pub fn len(&self) -> usize {
        match self.values {
            Values::Boolean(values) => values.len(),
            Values::Scaled(values, _) => values.len(),
            Values::Wide(values) => values.len(),
            Values::Double(values) => values.len(),
            Values::Text(values) => values.len(),
        }
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls[row])
    }

    /// `nulls`, even if none is set. A loop over this needs no branch.
    pub fn missing_rows(&self, arena: &'a Bump) -> &'a [bool] {
        self.nulls.unwrap_or_else(|| arena.alloc_slice_fill_copy(self.len(), false))
    }

    /// Whether it has a text that is worth not copying. See `LONG_BYTES`.
    pub fn has_long_text(&self) -> bool {
        let Values::Text(texts) = self.values else { return false };
        texts.iter().fold(0, |bits, text| bits | text.len()) >= LONG_BYTES
    }

    /// The plan's types promise what an array holds, so these do not fail.
    pub fn texts(&self) -> &'a [Field<'a>] {
        let Values::Text(texts) = self.values else { unreachable!("the type is text") };
        texts
    }

    pub fn truths(&self) -> &'a [bool] {
        let Values::Boolean(truths) = self.values else { unreachable!("the type is boolean") };
        truths
    }

    pub fn doubles(&self) -> &'a [f64] {
        let Values::Double(doubles) = self.values else { unreachable!("the type is double") };
        doubles
    }

    pub fn times(&self) -> &'a [i64] {
        self.integers()
    }

    pub fn integers(&self) -> &'a [i64] {
        let Values::Scaled(numbers, 0) = self.values else { unreachable!("they are whole") };
        numbers
    }

    /// A number in its general form.
    #[inline]
    pub fn number(&self, row: usize) -> Fixed {
        match self.values {
            Values::Scaled(numbers, scale) => Fixed::from_scaled(numbers[row], scale),
            Values::Wide(numbers) => numbers[row],
            _ => unreachable!("the type is number"),
        }
    }

    /// Its numbers over `10^scale`, if they all fit that.
    pub fn scaled_to(&self, scale: u8, arena: &'a Bump) -> Option<&'a [i64]> {
        let Values::Scaled(numbers, own) = self.values else { return None };
        let factor = *POWERS.get(usize::from(scale.checked_sub(own)?))? as i64;
        if factor == 1 {
            return Some(numbers);
        }
        let mut fits = true;
        let scaled = arena.alloc_slice_fill_iter(numbers.iter().map(|number| {
            let (product, overflows) = number.overflowing_mul(factor);
            fits &= !overflows;
            product
        }));
        fits.then_some(scaled)
    }

    /// The values as they are written in a row of output.
    pub fn to_texts(self, of: Type, arena: &'a Bump) -> Self {
        if let Values::Text(_) = self.values {
            return self;
        }
        Self::of_texts(self.len(), arena, |row, out| {
            (!self.is_null(row)).then(|| of.write(&self, row, out)).is_some()
        })
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let values = match self.values {
            Values::Boolean(values) => Values::Boolean(&values[rows.clone()]),
            Values::Scaled(values, scale) => Values::Scaled(&values[rows.clone()], scale),
            Values::Wide(values) => Values::Wide(&values[rows.clone()]),
            Values::Double(values) => Values::Double(&values[rows.clone()]),
            Values::Text(values) => Values::Text(&values[rows.clone()]),
        };
        Self { values, nulls: self.nulls.map(|nulls| &nulls[rows]) }
    }

    /// The chosen rows, in the order given. `NO_ROW` gives a missing value.
    pub fn gather<'b>(&self, rows: &[u32], arena: &'b Bump) -> Array<'b>
    where
        'a: 'b,
    {
        let values = match self.values {
            Values::Boolean(values) => Values::Boolean(pick(values, rows, arena)),
            Values::Scaled(values, scale) => Values::Scaled(pick(values, rows, arena), scale),
            Values::Wide(values) => Values::Wide(pick(values, rows, arena)),
            Values::Double(values) => Values::Double(pick(values, rows, arena)),
            Values::Text(values) => Values::Text(pick(values, rows, arena)),
        };
        if self.nulls.is_none() && are_below(rows, NO_ROW as usize) {
            return values.into();
        }
        let own = self.missing_rows(arena);
        let nulls = rows.iter().map(|&row| *own.get(row as usize).unwrap_or(&true));
        Array::new(values, arena.alloc_slice_fill_iter(nulls))
    }
}

/// A copy of `bytes` in the arena.
pub fn padded<'a>(bytes: &[u8], arena: &'a Bump) -> Field<'a> {
    let room = arena.alloc_slice_fill_copy(bytes.len() + PADDING, 0);
    room[..bytes.len()].copy_from_slice(bytes);
    Field::new(room, bytes.len()).expect("it has room for the padding")
}

/// Empties an arena, and frees it if a long line has made it large.
pub fn recycle(arena: &mut Bump) {
    if arena.allocated_bytes() > 8 << 20 { *arena = Bump::new() } else { arena.reset() }
}

/// Gathers numbers of any scale into one array. A row that is not set is 0.
pub struct Numbers<'a> {
    digits: &'a mut [i64],
    scales: &'a mut [u8],
    wide: Vec<(usize, Fixed)>,
    nulls: &'a mut [bool],
    arena: &'a Bump,
}

impl<'a> Numbers<'a> {
    pub fn new(len: usize, arena: &'a Bump) -> Self {
        Self {
            digits: arena.alloc_slice_fill_copy(len, 0),
            scales: arena.alloc_slice_fill_copy(len, 0),
            wide: Vec::new(),
            nulls: arena.alloc_slice_fill_copy(len, false),
            arena,
        }
    }

    /// The digits and the scale of each row, for a loop that fills them all.
    pub fn scaled_mut(&mut self) -> (&mut [i64], &mut [u8]) {
        (self.digits, self.scales)
    }

    /// Makes just these rows missing.
    pub fn set_nulls(&mut self, nulls: &[bool]) {
        self.nulls.copy_from_slice(nulls);
        for ((digits, scale), &is_null) in self.digits.iter_mut().zip(&mut *self.scales).zip(nulls)
        {
            (*digits, *scale) = (*digits * i64::from(!is_null), *scale * u8::from(!is_null));
        }
    }

    #[inline(always)]
    pub fn set_scaled(&mut self, row: usize, digits: i64, scale: u8) {
        (self.digits[row], self.scales[row]) = (digits, scale);
    }

    pub fn set(&mut self, row: usize, number: Option<Fixed>) {
        self.set_scaled(row, 0, 0);
        let Some(number) = number else { return self.nulls[row] = true };
        match number.to_scaled() {
            Some((digits, scale)) => self.set_scaled(row, digits, scale),
            None => self.wide.push((row, number)),
        }
    }

    pub fn finish(self) -> Array<'a> {
        let Self { digits, scales, wide, nulls, arena } = self;
        let (least, most) =
            scales.iter().fold((u8::MAX, 0), |(least, most), &it| (least.min(it), most.max(it)));
        if wide.is_empty() {
            if least >= most {
                return Array::new(Values::Scaled(digits, most), nulls);
            }
            let mut fits = true;
            let scaled = digits.iter().zip(&*scales).map(|(digits, &scale)| {
                let factor = POWERS[usize::from(most - scale)] as i64;
                let (product, overflows) = digits.overflowing_mul(factor);
                fits &= !overflows;
                product
            });
            let scaled = arena.alloc_slice_fill_iter(scaled);
            if fits {
                return Array::new(Values::Scaled(scaled, most), nulls);
            }
        }
        let all = digits.iter().zip(&*scales).map(|(&it, &scale)| Fixed::from_scaled(it, scale));
        let all = arena.alloc_slice_fill_iter(all);
        wide.into_iter().for_each(|(row, number)| all[row] = number);
        Array::new(Values::Wide(all), nulls)
    }
}
