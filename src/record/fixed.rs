//! Exact decimal sums, and their means.

use std::ops::{Add, Neg};

use bytemuck::{Pod, Zeroable};

use super::bad::BadRecord;
use super::cells::{Cell, TenThousandths};
use super::decimal::Decimal;
use super::field::Field;
use super::number::digits;

const LIMB_PLACES: usize = 18;
const LIMB: u64 = 10u64.pow(LIMB_PLACES as u32);
/// Enough for the 17 digits of a double down to 1e-20.
const PLACES: usize = 2 * LIMB_PLACES;

/// Enough for money.
const SMALL_PLACES: usize = 4;
const SMALL_SCALE: u64 = POWERS[SMALL_PLACES];

const POWERS: [u64; LIMB_PLACES + 1] = {
    let mut powers = [1; LIMB_PLACES + 1];
    let mut at = 1;
    while at <= LIMB_PLACES {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// The sign, whole part and first `places` decimals of a number that has no more, nor an exponent.
#[inline(always)]
fn plain(field: Field<'_>, places: usize) -> Option<(bool, u64, u64)> {
    let negative = *field.first()? == b'-';
    let text = field.after(negative.into());
    let point = text.leading_digits();
    let whole = digits(text.part(0, point))?;
    let fraction = match text.get(point) {
        None => 0,
        Some(b'.') => {
            let scale = POWERS[places.checked_sub(text.len() - point - 1)?];
            digits(text.after(point + 1))? * scale
        }
        Some(_) => return None,
    };
    Some((negative, whole, fraction))
}

/// A number with few digits, in ten-thousandths.
#[inline(always)]
pub fn small(field: Field<'_>) -> Option<i64> {
    let (negative, whole, fraction) = plain(field, SMALL_PLACES)?;
    let size = (whole < POWERS[14]).then(|| (whole * SMALL_SCALE + fraction) as i64)?;
    Some(if negative { -size } else { size })
}

/// A whole number, and the 36 decimal places that lie above it. Cells are read only up to 64 bits,
/// so no number of them can overflow a sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Fixed {
    floor: i128,
    high: u64,
    low: u64,
}

impl Fixed {
    /// With `comma`, that is a decimal mark too.
    #[inline(always)]
    pub fn read(column: &str, field: Field<'_>, comma: bool) -> Result<Self, BadRecord> {
        match Self::usual(field) {
            Some(number) => Ok(number),
            None => Self::read_any(column, &field, comma),
        }
    }

    #[inline(never)]
    fn read_any(column: &str, text: &[u8], comma: bool) -> Result<Self, BadRecord> {
        let number = Decimal::read(column, text, comma)?;
        if number.places() > PLACES as i32 {
            let problem = format!("has more than {PLACES} decimal places");
            return Err(BadRecord::cell(column, &problem, text));
        }
        let number = Self::exactly(number).filter(Self::fits_64_bits);
        number.ok_or_else(|| BadRecord::cell(column, "does not fit in 64 bits", text))
    }

    #[inline(always)]
    pub(super) fn usual(field: Field<'_>) -> Option<Self> {
        let (negative, whole, high) = plain(field, LIMB_PLACES)?;
        let size = Self { floor: whole.into(), high, low: 0 };
        Some(if negative { -size } else { size })
    }

    /// Undoes the scaling of `small`.
    #[inline(always)]
    pub fn from_small(number: i64) -> Self {
        let high = number.rem_euclid(SMALL_SCALE as i64) as u64 * (LIMB / SMALL_SCALE);
        Self { floor: number.div_euclid(SMALL_SCALE as i64).into(), high, low: 0 }
    }

    pub fn exactly(number: Decimal<'_>) -> Option<Self> {
        let (mut whole, mut limbs) = (0i128, [0; 2]);
        for (place, digit) in (-number.point..).zip(number.digits().map(|digit| digit - b'0')) {
            match usize::try_from(place) {
                Err(_) => whole = whole.checked_mul(10)?.checked_add(digit.into())?,
                Ok(at) => {
                    let scale = POWERS[LIMB_PLACES - 1 - at % LIMB_PLACES];
                    *limbs.get_mut(at / LIMB_PLACES)? += u64::from(digit) * scale;
                }
            }
        }
        let floor =
            whole.checked_mul(10i128.checked_pow(number.places().min(0).unsigned_abs())?)?;
        let size = Self { floor, high: limbs[0], low: limbs[1] };
        Some(if number.negative { -size } else { size })
    }

    #[inline]
    fn size(self) -> Self {
        if self.floor < 0 { -self } else { self }
    }

    pub fn fits_64_bits(&self) -> bool {
        u64::try_from(self.size().floor).is_ok()
    }

    /// In ten-thousandths, if it is a whole number of them and not negative.
    #[inline(always)]
    fn scaled(self) -> Option<u64> {
        (self.low == 0 && self.high.is_multiple_of(LIMB / SMALL_SCALE)).then_some(())?;
        let whole = u64::try_from(self.floor).ok()?.checked_mul(SMALL_SCALE)?;
        whole.checked_add(self.high / (LIMB / SMALL_SCALE))
    }

    /// The double nearest to this number over `count`, which is not 0.
    pub(super) fn over(self, count: u64) -> f64 {
        let size = self.size();
        let mean = size.over_small(count).unwrap_or_else(|| size.over_any(count));
        if self.floor < 0 { -mean } else { mean }
    }

    /// One division rounds correctly, if both its terms are exact as doubles.
    #[inline]
    pub(super) fn over_small(self, count: u64) -> Option<f64> {
        let exact = |value: u64| (value < 1 << 53).then_some(value as f64);
        Some(exact(self.scaled()?)? / exact(count.checked_mul(SMALL_SCALE)?)?)
    }

    /// Long division, to more places than can separate any such quotient from a rounding boundary.
    pub(super) fn over_any(self, count: u64) -> f64 {
        let (floor, count) = (self.floor as u128, u128::from(count));
        let (mut text, mut remainder) = (format!("{}.", floor / count), floor % count);
        for limb in [self.high, self.low, 0, 0, 0, 0, 0, 0] {
            let dividend = remainder * u128::from(LIMB) + u128::from(limb);
            text += &format!("{:018}", (dividend / count) as u64);
            remainder = dividend % count;
        }
        text.parse().expect("digits and a point make a number")
    }
}

impl Add for Fixed {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let carried = |sum: u64| if sum >= LIMB { (sum - LIMB, 1) } else { (sum, 0) };
        let (low, carry) = carried(self.low + other.low);
        let (high, carry) = carried(self.high + other.high + carry);
        Self { floor: self.floor.wrapping_add(other.floor).wrapping_add(carry.into()), high, low }
    }
}

impl Neg for Fixed {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        let complement =
            Self { floor: !self.floor, high: LIMB - 1 - self.high, low: LIMB - 1 - self.low };
        complement + Self { floor: 0, high: 0, low: 1 }
    }
}

/// The shortest form.
impl Cell for Fixed {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        if self.floor < 0 {
            out.push(b'-');
        }
        let Self { floor, high, low } = self.size();
        match u64::try_from(floor) {
            Ok(whole) => whole.write(out),
            Err(_) => floor.write(out),
        }
        if low == 0 && high.is_multiple_of(LIMB / SMALL_SCALE) {
            return TenThousandths(high / (LIMB / SMALL_SCALE)).write(out);
        }
        // Each limb is written under a leading 1, which keeps its leading zeros and then gives way.
        let point = out.len();
        (LIMB + high).write(out);
        itoa::Buffer::new().format(LIMB + low)[1..].write(out);
        out[point] = b'.';
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// A sum over a count that is not 0, as the nearest double in its shortest form.
pub struct Mean(pub Fixed, pub u64);

impl Cell for Mean {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        let Self(sum, count) = self;
        match sum.scaled() {
            // A number of up to 15 digits is the shortest form of its own double.
            Some(scaled) if scaled < POWERS[15] && scaled.is_multiple_of(count) => {
                (scaled / count / SMALL_SCALE).write(out);
                TenThousandths(scaled / count % SMALL_SCALE).write(out);
            }
            _ => sum.over(count).write(out),
        }
    }
}
