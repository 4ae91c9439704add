//! How records are stored, and the tags that stand for them while they are sorted and merged.
//!
//! A stored record is a header, its key and its value. The header is the two lengths as a byte
//! each, or else `LONG`, the repeat mark and the lengths as four bytes each. A record marked as a
//! repeat has the key of the one before it, and stores none.

use std::ops::Range;

/// Every buffer of records has this many spare bytes at its end, so that tags can be loaded and
/// short records copied with moves of one fixed size.
pub const SLACK: usize = 64;

pub const LONGEST_HEADER: usize = 10;

const REPEAT: u8 = 0xFE;
const LONG: u8 = 0xFF;

#[derive(Clone, Copy)]
pub struct Header {
    /// Its own length, which is where the key starts.
    pub len: usize,
    pub key_len: usize,
    pub value_len: usize,
    pub repeat: bool,
}

impl Header {
    #[inline(always)]
    pub fn new(key_len: usize, value_len: usize, repeat: bool) -> Self {
        let key_len = if repeat { 0 } else { key_len };
        let short = key_len < usize::from(REPEAT) && value_len <= usize::from(u8::MAX);
        Self { len: if short { 2 } else { LONGEST_HEADER }, key_len, value_len, repeat }
    }

    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Self {
        let &[first, second, k0, k1, k2, k3, v0, v1, v2, v3] =
            bytes.first_chunk().expect("a buffer ends in slack");
        match first {
            ..REPEAT => {
                Self { len: 2, key_len: first.into(), value_len: second.into(), repeat: false }
            }
            REPEAT => Self { len: 2, key_len: 0, value_len: second.into(), repeat: true },
            LONG => Self {
                len: LONGEST_HEADER,
                key_len: u32::from_le_bytes([k0, k1, k2, k3]) as usize,
                value_len: u32::from_le_bytes([v0, v1, v2, v3]) as usize,
                repeat: second != 0,
            },
        }
    }

    #[inline(always)]
    pub fn write(self, bytes: &mut [u8]) {
        let bytes = &mut bytes[..LONGEST_HEADER];
        if self.len == 2 {
            bytes[0] = if self.repeat { REPEAT } else { self.key_len as u8 };
            bytes[1] = self.value_len as u8;
        } else {
            bytes[..2].copy_from_slice(&[LONG, self.repeat.into()]);
            bytes[2..6].copy_from_slice(&(self.key_len as u32).to_le_bytes());
            bytes[6..].copy_from_slice(&(self.value_len as u32).to_le_bytes());
        }
    }

    #[inline(always)]
    pub fn record_len(self) -> usize {
        self.len + self.key_len + self.value_len
    }

    /// Stores the whole record.
    #[inline(always)]
    pub fn write_record(self, bytes: &mut [u8], key: &[u8], value: &[u8]) {
        self.write(bytes);
        let room = copy_short(&mut bytes[self.len..], &key[..self.key_len]);
        copy_short(room, value);
    }
}

/// Copies to the start of `room` and returns the rest of it, with no call for the short slices that
/// most keys and values are.
#[inline(always)]
pub fn copy_short<'a>(room: &'a mut [u8], from: &[u8]) -> &'a mut [u8] {
    /// Four moves, which overlap as much as they must. Few classes of length mispredict seldom.
    #[inline(always)]
    fn in_four<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        for at in [0, last.min(N), last.min(2 * N), last] {
            to[at..at + N].copy_from_slice(&from[at..at + N]);
        }
    }
    let (to, rest) = room.split_at_mut(from.len());
    match from.len() {
        0 => {}
        len @ 1..4 => (to[0], to[len / 2], to[len - 1]) = (from[0], from[len / 2], from[len - 1]),
        4..16 => in_four::<4>(to, from),
        16..=64 => in_four::<16>(to, from),
        _ => to.copy_from_slice(from),
    }
    rest
}

/// From the top: `TAG_BYTES` of a key, padded with zeros; four bits that tell how many of them are
/// the key's, or `GOES_ON`; and `PAYLOAD_BITS` that tell which record it is. So tags order as keys
/// do, save those that tie and go on, and equal keys order by payload.
pub type Tag = u128;

pub const TAG_BYTES: usize = 12;
pub const PAYLOAD_BITS: u32 = 28;
const GOES_ON: usize = TAG_BYTES + 1;

/// The tag of a key of `len` bytes at the start of `bytes`.
#[inline(always)]
pub fn tag(bytes: &[u8], len: usize, payload: usize) -> Tag {
    const MASKS: [u128; GOES_ON + 1] = {
        let mut masks = [!(u128::MAX >> (8 * TAG_BYTES)); GOES_ON + 1];
        let mut count = 0;
        while count < TAG_BYTES {
            masks[count] = !(u128::MAX >> (8 * count));
            count += 1;
        }
        masks
    };
    let count = len.min(GOES_ON);
    let front = u128::from_be_bytes(*bytes.first_chunk().expect("a buffer ends in slack"));
    front & MASKS[count] | (count << PAYLOAD_BITS | payload) as u128
}

/// In a merge, a tag gives up its first byte to tell which column of the key it holds.
pub const COLUMN_BYTES: usize = TAG_BYTES - 1;

/// Stands for all the columns from it on, and its code is a blank tag.
pub const LAST_COLUMN: usize = u8::MAX as usize;

/// The merge's tag for one column of the key at `key` in `bytes`. A later column gives a lesser code.
#[inline(always)]
pub fn code(bytes: &[u8], key: Range<usize>, column: usize, payload: usize) -> Tag {
    if column >= LAST_COLUMN {
        return blank_tag(payload);
    }
    // A header comes before every key, so there is a byte to give up.
    let start = key.start + column * COLUMN_BYTES - 1;
    let held = tag(&bytes[start..], key.end - start, payload) & Tag::MAX >> 8;
    held | ((LAST_COLUMN - column) as Tag) << (Tag::BITS - 8)
}

#[inline(always)]
pub fn column(code: Tag) -> usize {
    LAST_COLUMN - (code >> (Tag::BITS - 8)) as usize
}

/// The first column in which two keys differ or one of them ends, if they share so many bytes.
#[inline(always)]
pub fn deciding_column(shared: usize, a_len: usize, b_len: usize) -> usize {
    shared.min(a_len.min(b_len).saturating_sub(1)) / COLUMN_BYTES
}

/// A tag that ties with all others of its kind, which leaves the order to the keys themselves.
pub fn blank_tag(payload: usize) -> Tag {
    (GOES_ON << PAYLOAD_BITS | payload) as u128
}

#[inline(always)]
pub fn payload(tag: Tag) -> usize {
    tag as usize & ((1 << PAYLOAD_BITS) - 1)
}

#[inline(always)]
pub fn goes_on(tag: Tag) -> bool {
    (tag as u32 >> PAYLOAD_BITS) as usize == GOES_ON
}

#[inline(always)]
pub fn tie(a: Tag, b: Tag) -> bool {
    a ^ b < 1 << PAYLOAD_BITS
}

/// The lesser and the greater, with no branch. Which is which cannot be predicted, and in a loop the
/// compiler makes a branch of any other way to write this, which doubles the cost of a merge.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn in_order(a: Tag, b: Tag) -> (Tag, Tag) {
    let [mut a_low, mut a_high]: [u64; 2] = bytemuck::cast(a);
    let [mut b_low, mut b_high]: [u64; 2] = bytemuck::cast(b);
    // SAFETY: it only compares and moves the registers that it names.
    unsafe {
        std::arch::asm!(
            "mov {spare}, {b_high}",
            "cmp {b_low}, {a_low}",
            "sbb {spare}, {a_high}",
            "mov {spare}, {a_low}",
            "cmovb {a_low}, {b_low}",
            "cmovb {b_low}, {spare}",
            "mov {spare}, {a_high}",
            "cmovb {a_high}, {b_high}",
            "cmovb {b_high}, {spare}",
            a_low = inout(reg) a_low,
            a_high = inout(reg) a_high,
            b_low = inout(reg) b_low,
            b_high = inout(reg) b_high,
            spare = out(reg) _,
            options(pure, nomem, nostack),
        );
    }
    (bytemuck::cast([a_low, a_high]), bytemuck::cast([b_low, b_high]))
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub fn in_order(a: Tag, b: Tag) -> (Tag, Tag) {
    (a.min(b), a.max(b))
}

/// Whether two tags tie and go on. It is one test, because ties alone may be frequent and erratic.
#[inline(always)]
pub fn undecided(a: Tag, b: Tag) -> bool {
    let differing = a ^ b;
    let ends = (a as u32 >> PAYLOAD_BITS) ^ GOES_ON as u32;
    (differing >> 64) as u64 | (differing as u64) >> PAYLOAD_BITS | u64::from(ends) == 0
}

/// How many bytes `a` and `b` share at their start.
#[inline]
pub fn shared_len(a: &[u8], b: &[u8]) -> usize {
    let mut len = 0;
    for (x, y) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let differing = u64::from_le_bytes(*x) ^ u64::from_le_bytes(*y);
        if differing != 0 {
            return len + differing.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + a[len..].iter().zip(&b[len..]).take_while(|(x, y)| x == y).count()
}
