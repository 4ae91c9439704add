//! Dates and times as people write them.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;
use wide::u8x16;

use super::bad::BadRecord;
use super::cells::compact_date;
use super::field::Field;
use super::number::digit_values;

/// A date, with as much as was written after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub date: Date,
    pub time: Option<Time>,
    pub offset: Option<Offset>,
}

impl Stamp {
    #[inline]
    pub fn clock(self) -> DateTime {
        self.date.to_datetime(self.time.unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoDate {
    Unreadable,
    /// It has the form of a date, but there is no such date, as with `20171332`.
    Impossible,
    /// Day and month could be either way round.
    Ambiguous,
}

/// Reads dates in the usual forms, and first in that of `--date-format`.
#[derive(Clone, Debug, Default)]
pub struct Dates {
    pub format: Option<String>,
}

impl Dates {
    #[inline(always)]
    pub fn read(&self, column: &str, text: &[u8]) -> Result<Stamp, BadRecord> {
        // Taking the stamp apart keeps it in registers. A whole one would be copied through memory.
        let Stamp { date, time, offset } = match usual(text) {
            Some(stamp) if self.format.is_none() => stamp,
            _ => self.read_any(column, text)?,
        };
        Ok(Stamp { date, time, offset })
    }

    /// The bytes of `YYYYMMDD`, as a little-endian word so that they stay in a register. Most dates
    /// are written so already, and then need only a check.
    #[inline(always)]
    pub fn read_compact(&self, column: &str, text: Field<'_>) -> Result<u64, BadRecord> {
        // 29 February takes the long way, so that the year does not matter here.
        const DAYS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let word = u64::from_le_bytes(text.window());
        let (digits, others) = digit_values(word, 8);
        let [.., month, _, day] = digits.wrapping_mul(10 << 8 | 1).to_le_bytes();
        if self.format.is_none()
            && text.len() == 8
            && others == 0
            && DAYS.get(usize::from(month)).is_some_and(|&days| day.wrapping_sub(1) < days)
        {
            return Ok(word);
        }
        Ok(u64::from_le_bytes(compact_date(self.read(column, &text)?.date)))
    }

    /// Reads digits by `--date-format`. None if they are in another form, such as an epoch time.
    #[inline(always)]
    pub fn read_digits(&self, column: &str, digits: &[u8]) -> Result<Option<Stamp>, BadRecord> {
        match &self.format {
            None => Ok(None),
            Some(format) => match formatted(format, digits) {
                // A damaged date, such as hour 25, must not pass for an epoch time.
                None if digit_count(format) == Some(digits.len()) => {
                    self.read_any(column, digits).map(Some)
                }
                stamp => Ok(stamp),
            },
        }
    }

    #[inline(never)]
    fn read_any(&self, column: &str, text: &[u8]) -> Result<Stamp, BadRecord> {
        if let Some(stamp) = self.format.as_deref().and_then(|format| formatted(format, text)) {
            return Ok(stamp);
        }
        parse(text).map_err(|why| match why {
            NoDate::Ambiguous | NoDate::Unreadable if self.format.is_some() => {
                BadRecord::cell(column, "does not fit --date-format", text)
            }
            NoDate::Ambiguous => BadRecord::cell(column, "is ambiguous", text)
                .hint("say which part is the day with --date-format, such as %d/%m/%Y or %m/%d/%Y"),
            NoDate::Unreadable => BadRecord::cell(column, "is not a date", text),
            NoDate::Impossible => BadRecord::cell(column, "is not on the calendar or clock", text),
        })
    }
}

/// A format of only a date may be followed by a time of day.
pub fn formatted(format: &str, text: &[u8]) -> Option<Stamp> {
    let (parts, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
    let date = parts.to_date().ok().filter(|date| date.year() >= 1000)?;
    match parts.hour() {
        None => Cursor(&text[length..]).rest_of_stamp(date).ok(),
        Some(_) if length < text.len() => None,
        Some(_) => Some(Stamp { date, time: Some(parts.to_time().ok()?), offset: parts.offset() }),
    }
}

/// How many digits a date in `format` has, if it has nothing else.
fn digit_count(format: &str) -> Option<usize> {
    let example = jiff::civil::date(2017, 12, 28).at(21, 45, 56, 0);
    let text = jiff::fmt::strtime::format(format, example).ok()?;
    text.bytes().all(|byte| byte.is_ascii_digit()).then_some(text.len())
}

/// The few forms that fill most logs, checked against a pattern with no branch for each byte.
#[inline(always)]
pub(super) fn usual(text: &[u8]) -> Option<Stamp> {
    if let Some(text) = const { Pattern::new(b"########") }.fitting(text) {
        Some(Stamp { date: date_at(text, 0, pair(text, 4), 6)?, time: None, offset: None })
    } else if let Some(text) = const { Pattern::new(b"####-##-##?##:##:##") }.fitting(text) {
        let date = date_at(text, 0, pair(text, 5), 8).filter(|_| b" T".contains(&text[10]))?;
        Some(Stamp { date, time: Some(time_at(text, 11)?), offset: None })
    } else if let Some(text) = const { Pattern::new(b"####-##-##") }.fitting(text) {
        Some(Stamp { date: date_at(text, 0, pair(text, 5), 8)?, time: None, offset: None })
    } else if let Some(text) = const { Pattern::new(b"####-##-##T##:##:##Z") }.fitting(text) {
        let date = date_at(text, 0, pair(text, 5), 8)?;
        Some(Stamp { date, time: Some(time_at(text, 11)?), offset: Some(Offset::UTC) })
    } else if let Some(text) = const { Pattern::new(b"##/???/####:##:##:## +####") }.fitting(text) {
        let name = [text[3], text[4], text[5]];
        let (known, month) = SHORT_MONTHS[month_slot(name)];
        let date = date_at(text, 7, month, 0).filter(|_| known == name)?;
        let offset = offset(1, pair(text, 22).into(), pair(text, 24).into()).ok()?;
        Some(Stamp { date, time: Some(time_at(text, 12)?), offset: Some(offset) })
    } else {
        None
    }
}

#[inline(always)]
fn pair(text: &[u8], at: usize) -> i8 {
    (((u16::from_le_bytes([text[at], text[at + 1]]) & 0xF0F).wrapping_mul(10 << 8 | 1)) >> 8) as i8
}

#[inline(always)]
fn date_at(text: &[u8], year: usize, month: i8, day: usize) -> Option<Date> {
    let year = i16::from(pair(text, year)) * 100 + i16::from(pair(text, year + 2));
    Date::new(year, month, pair(text, day)).ok()
}

#[inline(always)]
fn time_at(text: &[u8], at: usize) -> Option<Time> {
    Time::new(pair(text, at), pair(text, at + 3), pair(text, at + 6), 0).ok()
}

/// What each of `N` bytes, at most 32, may be: for the first 16 and for the last 16.
struct Pattern<const N: usize> {
    least: [[u8; 16]; 2],
    spread: [[u8; 16]; 2],
}

impl<const N: usize> Pattern<N> {
    /// `#` is any digit and `?` any byte.
    const fn new(pattern: &[u8; N]) -> Self {
        let (mut least, mut spread, mut lane) = ([[0; 16]; 2], [[0; 16]; 2], 0);
        while lane < 32 {
            let (half, at) = (lane / 16, lane % 16);
            if at < N {
                (least[half][at], spread[half][at]) =
                    match pattern[half * N.saturating_sub(16) + at] {
                        b'#' => (b'0', 9),
                        b'?' => (0, u8::MAX),
                        byte => (byte, 0),
                    };
            }
            lane += 1;
        }
        Self { least, spread }
    }

    #[inline(always)]
    fn fitting(self, text: &[u8]) -> Option<&[u8; N]> {
        let text: &[u8; N] = text.try_into().ok()?;
        let mut excess = u8x16::ZERO;
        for half in 0..2 {
            let mut lanes = [0; 16];
            lanes[..N.min(16)].copy_from_slice(&text[half * N.saturating_sub(16)..][..N.min(16)]);
            let steps = u8x16::from_array(lanes) - u8x16::from_array(self.least[half]);
            excess |= steps.saturating_sub(u8x16::from_array(self.spread[half]));
        }
        (excess == u8x16::ZERO).then_some(text)
    }
}

/// The sum of its last two letters tells a month's short name from the others.
const fn month_slot(name: [u8; 3]) -> usize {
    (name[1] as usize + name[2] as usize) % 32
}

const SHORT_MONTHS: [([u8; 3], i8); 32] = {
    let (mut slots, mut month) = ([([0; 3], 0); 32], 0);
    while let Some(name) = MONTHS[month].as_bytes().first_chunk() {
        assert!(slots[month_slot(*name)].1 == 0);
        month += 1;
        slots[month_slot(*name)] = (*name, month as i8);
        if month == MONTHS.len() {
            break;
        }
    }
    slots
};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// 年, 月 and 日, in UTF-8 and in GBK.
const YEAR_SIGNS: [&[u8]; 2] = ["年".as_bytes(), b"\xC4\xEA"];
const MONTH_SIGNS: [&[u8]; 2] = ["月".as_bytes(), b"\xD4\xC2"];
const DAY_SIGNS: [&[u8]; 2] = ["日".as_bytes(), b"\xC8\xD5"];

/// Reads any of the forms that need no `--date-format`.
pub fn parse(text: &[u8]) -> Result<Stamp, NoDate> {
    let mut cursor = Cursor(text);
    let run = cursor.digit_run();
    let is_compact = matches!(run, 12 | 14) && matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..]);
    let (year, month, day) = match run {
        _ if run == 8 || is_compact => (cursor.digits(4)?, cursor.digits(2)?, cursor.digits(2)?),
        4 => cursor.year_first()?,
        1 | 2 => cursor.day_first()?,
        0 => cursor.month_first()?,
        _ => return Err(NoDate::Unreadable),
    };
    let date = Date::new(year as i16, month as i8, day as i8).or(Err(NoDate::Impossible))?;
    cursor.rest_of_stamp(date)
}

#[inline(always)]
fn offset(sign: i32, hours: i32, minutes: i32) -> Result<Offset, NoDate> {
    if hours >= 24 || minutes >= 60 {
        return Err(NoDate::Impossible);
    }
    Offset::from_seconds(sign * (hours * 60 + minutes) * 60).or(Err(NoDate::Impossible))
}

/// The text that is still to be read.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn year_first(&mut self) -> Result<(i32, i32, i32), NoDate> {
        let year = self.digits(4)?;
        if self.sign(YEAR_SIGNS) {
            let month = self.one_or_two_digits()?;
            self.sign(MONTH_SIGNS).then_some(()).ok_or(NoDate::Unreadable)?;
            let day = self.one_or_two_digits()?;
            self.sign(DAY_SIGNS);
            return Ok((year, month, day));
        }
        let mark = self.need(b"-/.")?;
        let month = self.one_or_two_digits()?;
        self.need(&[mark])?;
        Ok((year, month, self.one_or_two_digits()?))
    }

    fn day_first(&mut self) -> Result<(i32, i32, i32), NoDate> {
        let day = self.one_or_two_digits()?;
        let mark = self.need(b"-/. ")?;
        self.spaces();
        if self.digit_run() > 0 {
            self.one_or_two_digits()?;
            self.need(&[mark])?;
            let has_year = mark != b' ' && matches!(self.digit_run(), 2 | 4);
            return Err(if has_year { NoDate::Ambiguous } else { NoDate::Unreadable });
        }
        let month = self.month_name()?;
        self.need(&[mark])?;
        self.spaces();
        Ok((self.digits(4)?, month, day))
    }

    fn month_first(&mut self) -> Result<(i32, i32, i32), NoDate> {
        let month = self.month_name()?;
        self.spaces();
        let day = self.one_or_two_digits()?;
        self.take(b",");
        self.spaces();
        Ok((self.digits(4)?, month, day))
    }

    fn rest_of_stamp(&mut self, date: Date) -> Result<Stamp, NoDate> {
        if self.0.is_empty() {
            return Ok(Stamp { date, time: None, offset: None });
        }
        self.take(b"T:,");
        self.spaces();
        let time = Some(self.time()?);
        let offset = if self.0.is_empty() { None } else { Some(self.zone()?) };
        if self.0.is_empty() { Ok(Stamp { date, time, offset }) } else { Err(NoDate::Unreadable) }
    }

    fn time(&mut self) -> Result<Time, NoDate> {
        let run = self.digit_run();
        let (mut hour, minute, has_seconds) = if run == 4 || run == 6 {
            (self.digits(2)?, self.digits(2)?, run == 6)
        } else {
            let hour = self.one_or_two_digits()?;
            self.need(b":")?;
            (hour, self.one_or_two_digits()?, self.take(b":").is_some())
        };
        let second = if has_seconds { self.one_or_two_digits()? } else { 0 };
        let mut nanoseconds = 0;
        if has_seconds && self.take(b".,").is_some() {
            let places = self.digit_run().clamp(1, 9);
            nanoseconds = self.digits(places)? * 10i32.pow(9 - places as u32);
        }
        self.spaces();
        if let Some(half) = [b"am", b"pm"].iter().position(|half| self.word(*half)) {
            if !(1..=12).contains(&hour) {
                return Err(NoDate::Impossible);
            }
            hour = hour % 12 + 12 * half as i32;
            self.spaces();
        }
        Time::new(hour as i8, minute as i8, second as i8, nanoseconds).or(Err(NoDate::Impossible))
    }

    fn zone(&mut self) -> Result<Offset, NoDate> {
        if (self.word(b"Z") || self.word(b"UTC") || self.word(b"GMT")) && self.0.is_empty() {
            return Ok(Offset::UTC);
        }
        let sign = if self.need(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.digits(self.digit_run().clamp(1, 2))?;
        let has_minutes = self.take(b":").is_some() || !self.0.is_empty();
        offset(sign, hours, if has_minutes { self.digits(2)? } else { 0 })
    }

    fn month_name(&mut self) -> Result<i32, NoDate> {
        let is_next = |name: &&str| self.word(name.as_bytes()) || self.word(&name.as_bytes()[..3]);
        MONTHS.iter().position(is_next).map(|index| index as i32 + 1).ok_or(NoDate::Unreadable)
    }

    fn digit_run(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    fn digits(&mut self, count: usize) -> Result<i32, NoDate> {
        let digits = self.0.split_off(..count).ok_or(NoDate::Unreadable)?;
        digits.iter().try_fold(0, |value, digit| match digit {
            b'0'..=b'9' => Ok(value * 10 + i32::from(digit - b'0')),
            _ => Err(NoDate::Unreadable),
        })
    }

    fn one_or_two_digits(&mut self) -> Result<i32, NoDate> {
        match self.digit_run() {
            count @ (1 | 2) => self.digits(count),
            _ => Err(NoDate::Unreadable),
        }
    }

    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let byte = *self.0.first().filter(|byte| any_of.contains(byte))?;
        self.0 = &self.0[1..];
        Some(byte)
    }

    fn need(&mut self, any_of: &[u8]) -> Result<u8, NoDate> {
        self.take(any_of).ok_or(NoDate::Unreadable)
    }

    fn spaces(&mut self) {
        while self.take(b" ").is_some() {}
    }

    /// Passes `word`, in any case, if it is next.
    fn word(&mut self, word: &[u8]) -> bool {
        let is_next = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        is_next && self.0.split_off(..word.len()).is_some()
    }

    fn sign(&mut self, encodings: [&[u8]; 2]) -> bool {
        encodings.iter().any(|sign| self.word(sign))
    }
}
