//! Users' bytes, made safe to show in a message.

use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::path::Path;

use bstr::ByteSlice;

/// Shows text with control characters and invalid UTF-8 escaped, and cut short if it is long.
pub struct Shown<'a>(pub &'a [u8]);

const MOST_BYTES: usize = 300;

impl<'a> Shown<'a> {
    pub fn path(path: &'a Path) -> Self {
        Self(path.as_os_str().as_encoded_bytes())
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cut = self.0.char_indices().map(|(start, ..)| start).find(|&at| at >= MOST_BYTES);
        escape(&self.0[..cut.unwrap_or(self.0.len())], char::is_control, f)?;
        cut.map_or(Ok(()), |_| f.write_char('…'))
    }
}

/// As `Shown`, for a line of a log: it is never cut short, and tabs stay.
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        escape(self.0, |character| character.is_control() && character != '\t', f)
    }
}

fn escape(
    text: &[u8],
    unsafe_to_show: impl Fn(char) -> bool,
    f: &mut fmt::Formatter,
) -> fmt::Result {
    for chunk in text.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some((at, found)) = rest.match_indices(&unsafe_to_show).next() {
            write!(f, "{}{}", &rest[..at], found.as_bytes().escape_ascii())?;
            rest = &rest[at + found.len()..];
        }
        write!(f, "{rest}{}", chunk.invalid().escape_ascii())?;
    }
    Ok(())
}

/// Words on one line that is safe to show, and that bash or zsh reads back as those words.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let quote = |word: &OsStr| match word.to_str().filter(|it| !it.contains(char::is_control)) {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    };
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "-_./:,=+@%".contains(character)
}
