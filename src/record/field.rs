//! A piece of text that can be read 16 bytes at a time.

use std::ops::Deref;

use wide::{u8x16, u8x32};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// How many bytes past its end a field can be read.
pub const PADDING: usize = 32;

/// Bytes with `PADDING` more of any value after them, so that a short field is searched or copied
/// in one go and the surplus dropped, with no branch on its length.
///
/// The slice holds both, so it is never shorter than `PADDING`.
#[derive(Clone, Copy)]
pub struct Field<'a>(&'a [u8]);

/// For each length up to 16, ones in that many low bytes.
const FIRST_BYTES: [u128; 17] = {
    let mut masks = [0; 17];
    let mut len = 1;
    while len <= 16 {
        masks[len] = u128::MAX >> (128 - 8 * len);
        len += 1;
    }
    masks
};

/// For each length up to 16, that many low bits.
const FIRST_BITS: [u32; 17] = {
    let (mut masks, mut len) = ([0; 17], 0);
    while len <= 16 {
        masks[len] = (1 << len) - 1;
        len += 1;
    }
    masks
};

impl<'a> Field<'a> {
    /// The first `len` of `bytes`, if enough follow them.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], len: usize) -> Option<Self> {
        bytes.get(..len.checked_add(PADDING)?).map(Self)
    }

    /// The first `len` bytes of `buffer`, which is lengthened if need be.
    #[inline]
    pub fn start_of(buffer: &'a mut Vec<u8>, len: usize) -> Self {
        if buffer.len() < len + PADDING {
            buffer.extend_from_slice(&[0; PADDING]);
        }
        Self(&buffer[..len + PADDING])
    }

    /// All that is in `buffer`, which gets the padding appended.
    #[inline]
    pub fn of_buffer(buffer: &'a mut Vec<u8>) -> Self {
        Self::start_of(buffer, buffer.len())
    }

    #[inline(always)]
    pub fn part(self, start: usize, end: usize) -> Self {
        assert!(start <= end && end <= self.len());
        // SAFETY: as just checked, this ends no later than the slice, and it keeps the padding.
        Self(unsafe { self.0.get_unchecked(start..end + PADDING) })
    }

    #[inline(always)]
    pub fn after(self, start: usize) -> Self {
        self.part(start, self.len())
    }

    #[inline(always)]
    fn padded(self) -> &'a [u8] {
        // SAFETY: every constructor makes the slice this long. Saying so saves a check a use.
        unsafe { std::hint::assert_unchecked(self.0.len() >= PADDING) };
        self.0
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.padded()[..self.len()]
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.padded().len() - PADDING
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The first `N` bytes, up to `PADDING`, with anything past the field's end.
    #[inline(always)]
    pub fn window<const N: usize>(self) -> [u8; N] {
        *self.padded().first_chunk().expect("a window is no wider than the padding")
    }

    /// The first 16 bytes, little-endian, with zeros past the field's end.
    #[inline(always)]
    pub fn head(self) -> u128 {
        u128::from_le_bytes(self.window()) & FIRST_BYTES[self.len().min(16)]
    }

    /// The `head` of each 16 bytes.
    #[inline(always)]
    pub fn heads(self) -> impl Iterator<Item = u128> {
        (0..self.len().div_ceil(16)).map(move |number| self.after(16 * number).head())
    }

    #[inline(always)]
    pub fn equals(self, other: Field<'_>) -> bool {
        if self.len() > PADDING {
            return *self == *other;
        }
        let same = u8x32::from_array(self.window()).simd_eq(u8x32::from_array(other.window()));
        (self.len() == other.len()) & (same.to_bitmask().trailing_ones() as usize >= self.len())
    }

    /// Where the first byte that `test` marks is; the length, if there is none.
    #[inline(always)]
    pub fn until(self, test: impl Fn(u8x16) -> u8x16) -> usize {
        let first =
            |window| (test(u8x16::from_array(window)).to_bitmask() | 1 << 16).trailing_zeros();
        let mut at = first(self.window()) as usize;
        let mut searched = 16;
        while searched < self.len() && at == searched {
            at += first(self.after(searched).window()) as usize;
            searched += 16;
        }
        at.min(self.len())
    }

    /// Whether `test` marks any byte.
    #[inline(always)]
    pub fn has(self, test: impl Fn(u8x16) -> u8x16) -> bool {
        match self.len() {
            len @ ..=16 => {
                test(u8x16::from_array(self.window())).to_bitmask() & FIRST_BITS[len] != 0
            }
            len => self.until(test) < len,
        }
    }

    #[inline(always)]
    pub fn until_byte(self, byte: u8) -> usize {
        self.until(|bytes| equal(bytes, byte))
    }

    #[inline(always)]
    pub fn leading_digits(self) -> usize {
        self.until(|bytes| !within(bytes, b'0', b'9'))
    }

    #[inline(always)]
    pub fn has_byte_within(self, least: u8, most: u8) -> bool {
        self.has(|bytes| within(bytes, least, most))
    }

    /// Whether it starts with a byte-order mark.
    #[inline(always)]
    pub fn is_marked(self) -> bool {
        self.window() == [BYTE_ORDER_MARK[0]] && self.starts_with(BYTE_ORDER_MARK)
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.len() {
            len @ ..=PADDING => append_some(out, &self.padded()[..PADDING], len),
            len @ ..=64 => append_some(out, &self.padded()[..2 * PADDING], len),
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    #[inline]
    pub fn trim_spaces(self) -> Self {
        let end = self.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        let start = self[..end].iter().position(|&byte| byte != b' ').unwrap_or(0);
        self.part(start, end)
    }
}

#[inline(always)]
pub fn equal(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
pub fn within(bytes: u8x16, least: u8, most: u8) -> u8x16 {
    let steps = bytes - u8x16::splat(least);
    steps.min(u8x16::splat(most - least)).simd_eq(steps)
}

/// Appends the first `len` of `bytes`. Copying a fixed size needs no call to `memcpy`.
#[inline(always)]
pub fn append_some(out: &mut Vec<u8>, bytes: &[u8], len: usize) {
    let start = out.len();
    out.extend_from_slice(bytes);
    // SAFETY: this only shortens what was just written. `truncate` would read the length again.
    unsafe { out.set_len(start + len.min(bytes.len())) };
}

/// Appends as many bytes as `write` says that it has put at the start of its room.
#[inline(always)]
pub fn append_with<const N: usize>(out: &mut Vec<u8>, write: impl FnOnce(&mut [u8; N]) -> usize) {
    let start = out.len();
    out.extend_from_slice(&[0; N]);
    let len = write(out.last_chunk_mut().expect("it has just been added"));
    out.truncate(start + len);
}

impl Default for Field<'_> {
    fn default() -> Self {
        Self(&[0; PADDING])
    }
}

impl Deref for Field<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// Text that many fields are compared with.
#[derive(Clone)]
pub struct Known {
    head: u128,
    bytes: Vec<u8>,
}

impl Known {
    pub fn new(bytes: &[u8]) -> Self {
        Self { head: Field::of_buffer(&mut bytes.to_vec()).head(), bytes: bytes.to_vec() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn is(&self, field: Field<'_>) -> bool {
        (self.head == field.head()) & (self.bytes.len() == field.len())
            && (field.len() <= 16 || self.bytes == *field)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_reads_as_its_plain_slice() {
        let text = b"0123456789012345678x\0 12345678901234567890123456789012345.7";
        let mut buffer = text.to_vec();
        let whole = Field::of_buffer(&mut buffer);
        for (start, end) in (0..=text.len()).flat_map(|end| (0..=end).map(move |at| (at, end))) {
            let (field, plain) = (whole.part(start, end), &text[start..end]);
            let mut copy = b"ab".to_vec();
            field.append_to(&mut copy);
            assert_eq!(copy[2..], *plain);
            let digits = plain.iter().take_while(|byte| byte.is_ascii_digit()).count();
            assert_eq!(field.leading_digits(), digits);
            let mut words: Vec<u8> = field.heads().flat_map(u128::to_le_bytes).collect();
            assert!(words.split_off(plain.len()).iter().all(|&byte| byte == 0) && words == plain);
            assert_eq!(Known::new(b"12345678901234567").is(field), plain == b"12345678901234567");
        }
        assert!(Field::new(&buffer, text.len() + 1).is_none());
    }
}
