//! Made-up names for keys. A key has one name whatever the seed, so that samples can be joined.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

pub const DAY: u64 = 86_400;

/// A one-to-one shuffle of all 64-bit numbers.
pub fn scramble(number: u64) -> u64 {
    let spread = number.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let spread = (spread ^ spread >> 31).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    spread ^ spread >> 32
}

/// A one-to-one shuffle of the numbers below `limit`.
pub fn shuffle(number: u64, limit: u64) -> u64 {
    let bits = limit.ilog2() + 1;
    let mask = (1 << bits) - 1;
    let mut number = number % limit;
    // Each round is one-to-one on `0..=mask`, so repeating it leads back below `limit`.
    loop {
        for _ in 0..2 {
            number = (number + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15) & mask;
            number ^= number >> bits.div_ceil(2);
        }
        if number < limit {
            return number;
        }
    }
}

pub fn phone(key: u64) -> u64 {
    const PREFIXES: [u64; 12] = [134, 135, 136, 137, 138, 139, 150, 151, 158, 159, 182, 188];
    const EACH: u64 = 100_000_000;
    let number = shuffle(key, PREFIXES.len() as u64 * EACH);
    PREFIXES[(number / EACH) as usize] * EACH + number % EACH
}

pub fn user(key: u64) -> u64 {
    1 + shuffle(key, super::MOST_KEYS)
}

/// Syllables and an ending; lower keys give shorter words.
pub fn word(text: &mut Vec<u8>, key: u64) {
    // None can be taken for a syllable, so no two keys share a word.
    const ENDINGS: [&str; 12] =
        ["", "n", "s", "t", "", "r", "nd", "st", "nted", "lling", "ction", "ssments"];
    let mut rest = key + 1;
    let mut endings = 0;
    while rest > 0 {
        rest -= 1;
        let syllable = (rest % 100 * 37 % 100) as usize;
        text.extend([b"tbcdfghjklmnprsvwxyz"[syllable / 5], b"oaeiu"[syllable % 5]]);
        rest /= 100;
        endings = ENDINGS.len().min(endings + 5);
    }
    text.extend(ENDINGS[(scramble(key) % endings as u64) as usize].as_bytes());
}

pub fn capitalized(text: &mut Vec<u8>, key: u64) {
    let start = text.len();
    word(text, key);
    text[start].make_ascii_uppercase();
}

pub fn uuid(text: &mut Vec<u8>, key: u64) {
    let bits = u128::from(scramble(key)) << 64 | u128::from(scramble(scramble(key)));
    for digit in 0..32 {
        if matches!(digit, 8 | 12 | 16 | 20) {
            text.push(b'-');
        }
        text.push(b"0123456789abcdef"[(bits >> (4 * digit)) as usize & 15]);
    }
}

/// Eleven letters and digits.
pub fn token(text: &mut Vec<u8>, key: u64) {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let mut rest = scramble(key);
    for _ in 0..11 {
        text.push(DIGITS[(rest % 62) as usize]);
        rest /= 62;
    }
}

pub fn number(text: &mut Vec<u8>, number: u64) {
    text.extend(itoa::Buffer::new().format(number).as_bytes());
}

pub fn address(text: &mut Vec<u8>, address: u32) {
    for octet in address.to_be_bytes() {
        number(text, octet.into());
        text.push(b'.');
    }
    text.pop();
}

/// Follows `strftime` for `%Y %m %b %d %H %M %S`, several times as fast as the general routine.
pub fn time(text: &mut Vec<u8>, pattern: &str, epoch_seconds: u64) {
    let instant = Timestamp::from_second(epoch_seconds as i64).unwrap_or(Timestamp::MAX);
    let time: DateTime = Offset::UTC.to_datetime(instant);
    let pair = |number: i8| [b'0' + number as u8 / 10, b'0' + number as u8 % 10];
    let mut pattern = pattern.bytes();
    while let Some(byte) = pattern.next() {
        match (byte == b'%').then(|| pattern.next()).flatten() {
            Some(b'Y') => number(text, time.year() as u64),
            Some(b'm') => text.extend(pair(time.month())),
            Some(b'b') => {
                let start = (time.month() as usize - 1) * 3;
                text.extend(&b"JanFebMarAprMayJunJulAugSepOctNovDec"[start..start + 3]);
            }
            Some(b'd') => text.extend(pair(time.day())),
            Some(b'H') => text.extend(pair(time.hour())),
            Some(b'M') => text.extend(pair(time.minute())),
            Some(b'S') => text.extend(pair(time.second())),
            _ => text.push(byte),
        }
    }
}
