//! A piece of a line that can be read 16 bytes at a time.

use std::ops::Deref;

/// Bytes that remember what follows them, so that a short field is loaded or copied in one go and
/// the surplus dropped, with no branch on its length.
#[derive(Clone, Copy, Default)]
pub struct Field<'a> {
    onward: &'a [u8],
    len: usize,
}

/// `byte` in each of 16 places.
pub const fn repeated(byte: u8) -> u128 {
    u128::from_ne_bytes([byte; 16])
}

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

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn within(text: &'a [u8], start: usize, end: usize) -> Self {
        Self { onward: &text[start..], len: end - start }
    }

    #[inline(always)]
    pub fn part(self, start: usize, end: usize) -> Self {
        Self::within(self.onward, start, end)
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.len]
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The first 16 bytes, little-endian, with anything past the field's end.
    #[inline(always)]
    pub fn window(self) -> u128 {
        match self.onward.first_chunk() {
            Some(bytes) => u128::from_le_bytes(*bytes),
            None => zero_padded(self.onward),
        }
    }

    /// The first 16 bytes, little-endian, with zeros past the field's end.
    #[inline(always)]
    pub fn head(self) -> u128 {
        self.clip(self.window())
    }

    /// Clears the bytes of `flags` that lie past the field's end.
    #[inline(always)]
    pub fn clip(self, flags: u128) -> u128 {
        flags & FIRST_BYTES[self.len.min(16)]
    }

    /// Whether any byte is less than `bound`, which is at most 128.
    #[inline(always)]
    pub fn has_byte_below(self, bound: u8) -> bool {
        if self.len > 16 {
            return self.iter().fold(u8::MAX, |least, &byte| least.min(byte)) < bound;
        }
        let window = self.window();
        self.clip(window.wrapping_sub(repeated(bound)) & !window & repeated(0x80)) != 0
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.onward.first_chunk::<32>() {
            Some(bytes) if self.len <= 32 => append_some(out, bytes, self.len),
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    pub fn trim_spaces(self) -> Self {
        let end = self.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        let start = self[..end].iter().position(|&byte| byte != b' ').unwrap_or(0);
        self.part(start, end)
    }
}

/// Appends the first `len` of `bytes`. A copy of fixed size is an instruction, not a call.
#[inline(always)]
pub fn append_some<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], len: usize) {
    let start = out.len();
    out.extend_from_slice(bytes);
    out.truncate(start + len);
}

#[inline(never)]
fn zero_padded(short: &[u8]) -> u128 {
    short.iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte))
}

impl<'a> From<&'a [u8]> for Field<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self { onward: bytes, len: bytes.len() }
    }
}

impl Deref for Field<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}
