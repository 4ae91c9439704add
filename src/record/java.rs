//! Bytes as the string that Java makes of them.

use std::borrow::Cow;

/// Invalid UTF-8 becomes U+FFFD as it does in Rust, save that an encoded surrogate, whole or cut
/// short, gives only one. GBK text has such bytes.
#[inline]
pub fn string(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let (mut folded, mut rest) = (Vec::with_capacity(bytes.len()), bytes);
    loop {
        let byte;
        (byte, rest) = match rest {
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, rest @ ..] | [0xED, 0xA0..=0xBF, rest @ ..] => {
                (0xFF, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return String::from_utf8_lossy(&folded).into_owned().into(),
        };
        folded.push(byte);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_surrogate_is_one_replacement() {
        assert_eq!(
            super::string(b"\xED\xA0\x80a\xED\xB0b\xE0\x80\xE4\xB8"),
            "\u{FFFD}a\u{FFFD}b\u{FFFD}\u{FFFD}\u{FFFD}"
        );
    }
}
