//! Exact decimal sums, and their means.

use std::ops::{Add, Neg};

use super::bad::BadRecord;
use super::cells::Cell;
use super::decimal::Decimal;
use super::field::Field;
use super::number::{digits, non_digits};

const LIMB_PLACES: usize = 18;
const LIMB: u64 = 10u64.pow(LIMB_PLACES as u32);
/// Enough for the 17 digits of a double down to 1e-20.
const PLACES: usize = 2 * LIMB_PLACES;

const POWERS: [u64; LIMB_PLACES + 1] = {
    let mut powers = [1; LIMB_PLACES + 1];
    let mut at = 1;
    while at <= LIMB_PLACES {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// A whole number, and the 36 decimal places that lie above it. Cells are read only up to 64 bits,
/// so no number of them can overflow a sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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

    /// Reads what `write` wrote.
    #[inline]
    pub fn parse(field: Field<'_>) -> Option<Self> {
        Self::usual(field).or_else(|| Self::exactly(Decimal::parse(&field, false)?))
    }

    #[inline(always)]
    pub(super) fn usual(field: Field<'_>) -> Option<Self> {
        let negative = *field.first()? == b'-';
        let text = field.part(negative.into(), field.len());
        let point = (non_digits(text.window()).trailing_zeros() as usize / 8).min(text.len());
        let mut size = Self { floor: digits(text.part(0, point))?.into(), high: 0, low: 0 };
        if point < text.len() {
            let fraction = text.part(point + 1, text.len());
            let scale = POWERS.get(LIMB_PLACES.checked_sub(fraction.len())?)?;
            size.high = digits(fraction).filter(|_| text[point] == b'.')? * scale;
        }
        Some(if negative { -size } else { size })
    }

    pub(super) fn exactly(number: Decimal<'_>) -> Option<Self> {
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

    /// The double nearest to this number over `count`, which is not 0.
    pub fn over(self, count: u64) -> f64 {
        let size = self.size();
        let mean = size.over_small(count).unwrap_or_else(|| size.over_any(count));
        if self.floor < 0 { -mean } else { mean }
    }

    /// One division rounds correctly, if both its terms are exact as doubles.
    #[inline]
    pub(super) fn over_small(self, count: u64) -> Option<f64> {
        const SCALE: u64 = 10_000;
        let exact = |value: u64| (value < 1 << 53).then_some(value as f64);
        (self.low == 0 && self.high.is_multiple_of(LIMB / SCALE)).then_some(())?;
        let scaled = u64::try_from(self.floor).ok()?.checked_mul(SCALE)?;
        let scaled = scaled.checked_add(self.high / (LIMB / SCALE))?;
        Some(exact(scaled)? / exact(count.checked_mul(SCALE)?)?)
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
        if (high, low) == (0, 0) {
            return;
        }
        out.push(b'.');
        // A leading 1, which is dropped, keeps each limb's leading zeros.
        let mut limb = |padded: u64| itoa::Buffer::new().format(padded)[1..].write(out);
        match (high % POWERS[14], low) {
            (0, 0) => limb((LIMB + high) / POWERS[14]),
            _ => [high, low].into_iter().for_each(|digits| limb(LIMB + digits)),
        }
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}
