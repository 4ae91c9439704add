//! What `group` knows of one numeric column in one group.

use crate::record::cells::Cells;
use crate::record::field::Field;
use crate::record::fixed::Fixed;
use crate::record::number::short_digits;
use crate::shapes::fold::Partial;

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub count: u64,
    pub sum: Fixed,
    pub min: Fixed,
    pub max: Fixed,
}

impl Stats {
    #[inline(always)]
    pub fn of(number: Fixed) -> Self {
        Self { count: 1, sum: number, min: number, max: number }
    }
}

impl Partial for Stats {
    #[inline(always)]
    fn merged(&self, other: &Self) -> Option<Self> {
        if self.count == 0 {
            return Some(*other);
        }
        Some(Self {
            count: self.count.checked_add(other.count)?,
            sum: self.sum + other.sum,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        })
    }

    /// A single number is its own least and greatest.
    #[inline]
    fn write(&self, cells: &mut Cells<'_>) {
        cells.add(self.count).add(self.sum);
        if self.count > 1 {
            cells.add(self.min).add(self.max);
        }
    }

    /// A bare count is read too.
    #[inline]
    fn read(text: &[u8]) -> Option<Self> {
        let mut cells = text.split(|&byte| byte == b'\t');
        let count = short_digits(cells.next()?)?;
        let mut next =
            |otherwise| cells.next().map_or(Some(otherwise), |it| Fixed::parse(Field::from(it)));
        let sum = next(Fixed::default())?;
        Some(Self { count, sum, min: next(sum)?, max: next(sum)? })
    }
}
