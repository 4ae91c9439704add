//! What `group` knows of one numeric column in one group.

use bytemuck::{Pod, Zeroable};

use crate::record::cells::Cells;
use crate::record::decimal::Decimal;
use crate::record::fixed::Fixed;
use crate::record::number::short_digits;
use crate::shapes::fold::{Partial, Sums};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Stats {
    pub sum: Fixed,
    pub min: Fixed,
    pub max: Fixed,
    /// As wide as the rest, which leaves no padding.
    count: u128,
}

impl Stats {
    #[inline(always)]
    pub fn of(number: Fixed) -> Self {
        Self { count: 1, sum: number, min: number, max: number }
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.count as u64
    }
}

impl Partial for Stats {
    #[inline(always)]
    fn merged(&self, other: &Self) -> Option<Self> {
        if self.count == 0 {
            return Some(*other);
        }
        Some(Self {
            count: self.count().checked_add(other.count())?.into(),
            sum: self.sum + other.sum,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        })
    }

    /// A single number is its own least and greatest.
    fn write(&self, cells: &mut Cells<'_>) {
        cells.add(self.count()).add(self.sum);
        if self.count > 1 {
            cells.add(self.min).add(self.max);
        }
    }

    /// A bare count is read too.
    fn read(text: &[u8]) -> Option<Self> {
        let mut cells = text.split(|&byte| byte == b'\t');
        let count = short_digits(cells.next()?)?.into();
        let mut next = |otherwise| {
            cells.next().map_or(Some(otherwise), |it| Fixed::exactly(Decimal::parse(it, false)?))
        };
        let sum = next(Fixed::default())?;
        Some(Self { count, sum, min: next(sum)?, max: next(sum)? })
    }

    /// The mapper's three kinds of total differ in size.
    #[inline(always)]
    fn unpack(bytes: &[u8]) -> Option<Self> {
        if let Some(small) = SmallStats::unpack(bytes) {
            Some(small.widened())
        } else if let Some(Sums([count])) = Sums::unpack(bytes) {
            Some(Self { count: count.into(), ..Self::default() })
        } else {
            bytemuck::try_pod_read_unaligned(bytes).ok()
        }
    }
}

/// The same for numbers that `fixed::small` reads, which most are, in a quarter of the memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SmallStats {
    count: u64,
    sum: i64,
    min: i64,
    max: i64,
}

impl SmallStats {
    #[inline(always)]
    pub fn of(number: i64) -> Self {
        Self { count: 1, sum: number, min: number, max: number }
    }

    #[inline(always)]
    fn widened(self) -> Stats {
        let Self { count, sum, min, max } = self;
        let (sum, min, max) =
            (Fixed::from_small(sum), Fixed::from_small(min), Fixed::from_small(max));
        Stats { count: count.into(), sum, min, max }
    }
}

impl Default for SmallStats {
    fn default() -> Self {
        Self { count: 0, sum: 0, min: i64::MAX, max: i64::MIN }
    }
}

impl Partial for SmallStats {
    #[inline(always)]
    fn merged(&self, other: &Self) -> Option<Self> {
        Some(Self {
            count: self.count + other.count,
            sum: self.sum.checked_add(other.sum)?,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        })
    }

    fn write(&self, cells: &mut Cells<'_>) {
        self.widened().write(cells);
    }

    /// A single number needs no least and greatest, and many groups have only one.
    #[inline(always)]
    fn pack(&self) -> &[u8] {
        &bytemuck::bytes_of(self)[..size_of::<Self>() >> u8::from(self.count == 1)]
    }

    #[inline(always)]
    fn unpack(bytes: &[u8]) -> Option<Self> {
        match bytemuck::try_pod_read_unaligned::<[i64; 2]>(bytes) {
            Ok([_, number]) => Some(Self::of(number)),
            Err(_) => bytemuck::try_pod_read_unaligned(bytes).ok(),
        }
    }

    /// As text it is a `Stats`.
    fn read(_text: &[u8]) -> Option<Self> {
        None
    }
}
