//! The types of values, and how each is written as text.

use std::fmt;

use jiff::civil::{Date, DateTime, date};
use jiff::tz::Offset;

use super::array::{Array, Values};
use super::number::{Marks, write_double, write_scaled};
use crate::record::cells::{Cell, dashed_date};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of the literal `NULL`, which fits any use.
    Null,
    Boolean,
    /// An exact decimal.
    Number,
    Double,
    /// Held as days since 1970.
    Date,
    /// A date with a time of day, held as microseconds since 1970 on its own clock.
    Time,
    /// A time that was written with an offset from UTC. See [`zoned`].
    ZonedTime,
    Text,
    /// The text of a JSON object or array.
    Json,
    /// Text from a column whose type the sample does not show. Its use decides how it is read.
    Unknown(Marks),
}

impl Type {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Unknown(_) | Self::Null)
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Double)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::ZonedTime)
    }

    /// Appends the value in `row`, which must not be missing.
    #[inline(always)]
    pub fn write(self, array: &Array<'_>, row: usize, out: &mut Vec<u8>) {
        match array.values {
            Values::Text(texts) => texts[row].append_to(out),
            Values::Scaled(numbers, scale) if self == Self::Number => {
                write_scaled(numbers[row], scale, out);
            }
            Values::Scaled(times, _) => self.write_time(times[row], out),
            Values::Wide(numbers) => numbers[row].write(out),
            Values::Double(numbers) => write_double(numbers[row], out),
            Values::Boolean(truths) => if truths[row] { "true" } else { "false" }.write(out),
        }
    }

    fn write_time(self, value: i64, out: &mut Vec<u8>) {
        let micros = match self {
            Self::Date => return out.extend_from_slice(&dashed_date(date_of(value))),
            Self::ZonedTime => unzoned(value).0,
            _ => value,
        };
        clock_of(micros).write(out);
        super::number::write_fraction(micros.rem_euclid(SECOND) as u64, 6, out);
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::Double => "double",
            Self::Date => "date",
            Self::Time | Self::ZonedTime => "time",
            Self::Text | Self::Json | Self::Unknown(_) => "text",
        })
    }
}

/// In microseconds.
pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// The days of the years 0 to 9999. Every date and time lies within them.
pub const CALENDAR: std::ops::RangeInclusive<i64> = -719_528..=2_932_896;

/// These two count from a 1 March, so that a leap day ends its year. That day lies whole cycles of
/// 400 years before any date, so no number is negative. The date library's own way, through a
/// duration, takes several times as long.
const YEARS_BEFORE_0: u32 = 10_000;
const DAYS_IN_400_YEARS: u32 = 146_097;
const DAYS_BEFORE_1970: i64 = (YEARS_BEFORE_0 / 400 * DAYS_IN_400_YEARS) as i64 + 719_468;

#[inline(always)]
pub fn days_of(date: Date) -> i64 {
    let is_early = u32::from(date.month() <= 2);
    let year = YEARS_BEFORE_0.wrapping_add_signed(date.year().into()) - is_early;
    let month = date.month() as u32 + 12 * is_early - 3;
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    i64::from(days + date.day() as u32 - 1) - DAYS_BEFORE_1970
}

/// A day past either end of the calendar gives that end.
#[inline(always)]
pub fn date_of(days: i64) -> Date {
    let days = (days.clamp(days_of(Date::MIN), *CALENDAR.end()) + DAYS_BEFORE_1970) as u32;
    let (century, rest) = ((4 * days + 3) / DAYS_IN_400_YEARS, (4 * days + 3) % DAYS_IN_400_YEARS);
    let (year, day) = (100 * century + (rest | 3) / 1461, (rest | 3) % 1461 / 4);
    let (month, day) = ((5 * day + 2) / 153, (5 * day + 2) % 153 / 5 + 1);
    let is_early = u32::from(month >= 10);
    let year = (year + is_early).wrapping_sub(YEARS_BEFORE_0);
    date(year as i16, (month + 3 - 12 * is_early) as i8, day as i8)
}

#[inline]
pub fn micros_of(clock: DateTime) -> i64 {
    let minutes = i64::from(clock.hour()) * 60 + i64::from(clock.minute());
    let seconds = minutes * 60 + i64::from(clock.second());
    days_of(clock.date()) * DAY + seconds * SECOND + i64::from(clock.subsec_nanosecond() / 1000)
}

#[inline]
pub fn clock_of(micros: i64) -> DateTime {
    let within = micros.rem_euclid(DAY);
    let (seconds, nanos) = (within / SECOND, (within % SECOND * 1000) as i32);
    let [hour, minute, second] = [seconds / 3600, seconds / 60 % 60, seconds % 60];
    date_of(micros.div_euclid(DAY)).at(hour as i8, minute as i8, second as i8, nanos)
}

const QUARTER_HOUR: i32 = 900;

/// A clock time with its offset in the low 7 bits, so that such values order by their clocks.
/// None if the offset is not in quarter hours, or the year is past 4000.
#[inline]
pub fn zoned(micros: i64, offset: Option<Offset>) -> Option<i64> {
    let code = match offset.map(Offset::seconds) {
        None => 0,
        Some(seconds) if seconds % QUARTER_HOUR == 0 => {
            Some(64 + seconds / QUARTER_HOUR).filter(|code| (1..128).contains(code))?
        }
        Some(_) => return None,
    };
    Some(micros.checked_mul(128)? | i64::from(code))
}

/// Undoes `zoned`. The offset is in seconds.
#[inline]
pub fn unzoned(value: i64) -> (i64, Option<i32>) {
    let code = (value & 127) as i32;
    (value >> 7, (code != 0).then_some((code - 64) * QUARTER_HOUR))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_counted_as_the_date_library_counts_them() {
        for days in (days_of(Date::MIN)..=*CALENDAR.end()).step_by(23).chain(-800..40_000) {
            let expected = date(1970, 1, 1) + jiff::SignedDuration::from_hours(24 * days);
            assert_eq!((date_of(days), days_of(expected)), (expected, days));
        }
        assert_eq!([i64::MIN, i64::MAX].map(date_of), [Date::MIN, Date::MAX]);
    }
}
