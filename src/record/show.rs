//! Users' bytes, made safe to show in a message.

use std::fmt::{self, Write};

use bstr::ByteSlice;

/// Shows text with control characters and invalid UTF-8 escaped, and cut short if it is long.
pub struct Shown<'a>(pub &'a [u8]);

const MOST_BYTES: usize = 300;

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (start, end, character) in self.0.char_indices() {
            let bytes = &self.0[start..end];
            if start >= MOST_BYTES {
                return f.write_char('…');
            } else if character.is_control() || bytes.to_str().is_err() {
                write!(f, "{}", bytes.escape_ascii())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}
