//! Cutting one line into fields, by all the rules. `index` does the usual lines faster.

use memchr::{memchr, memchr_iter, memmem};

use super::bad::BadRecord;
use super::field::Field;
use super::row::{COLONS, Row, SPACES, TAB};

/// A line with more fields is refused.
pub const MOST_FIELDS: usize = 100_000;

/// Holds the fields of the last line that it was given.
#[derive(Clone, Default)]
pub struct Splitter {
    text: Vec<u8>,
    ends: Vec<u32>,
}

/// What a split met besides fields.
#[derive(Default)]
struct Seen {
    bare_tab: bool,
}

impl Splitter {
    /// Quotes count where they enclose a whole field. A tab within a field becomes `\t`.
    pub fn split(&mut self, line: &[u8], separator: u8) -> Result<Row<'_>, BadRecord> {
        self.cut(line, separator, true)?;
        Ok(self.row(separator))
    }

    /// Cuts at tabs, and takes quotes as text.
    pub fn split_verbatim(&mut self, line: &[u8]) -> Result<Row<'_>, BadRecord> {
        self.cut(line, TAB, false)?;
        Ok(self.row(TAB))
    }

    /// Whether every tab of `line` is within quotes when it is cut at `separator`.
    pub fn quotes_every_tab(&mut self, line: &[u8], separator: u8) -> bool {
        self.cut(line, separator, true).is_ok_and(|seen| !seen.bare_tab)
    }

    fn row(&self, separator: u8) -> Row<'_> {
        Row { text: &self.text, start: 0, ends: &self.ends, separator, enclosing_quotes: false }
    }

    fn cut(&mut self, line: &[u8], separator: u8, quotes: bool) -> Result<Seen, BadRecord> {
        self.text.clear();
        self.ends.clear();
        let mut seen = Seen::default();
        let has_tabs = separator != TAB && memchr(TAB, line).is_some();
        let width = if separator == COLONS { 2 } else { 1 };
        let mut rest = Field::from(line);
        loop {
            let indent = leading_spaces(&rest);
            rest.part(0, indent).append_to(&mut self.text);
            rest = rest.part(indent, rest.len());
            let quoted = match rest.first() {
                Some(b'"') if quotes => enclosed(&rest, separator)?,
                _ => None,
            };
            let end = if let Some((inside, end)) = quoted {
                self.append_escaped(inside, true);
                end
            } else {
                let field = rest.part(0, find(separator, &rest).unwrap_or(rest.len()));
                if has_tabs {
                    seen.bare_tab |= field.contains(&TAB);
                    self.append_escaped(&field, false);
                } else {
                    field.append_to(&mut self.text);
                }
                field.len()
            };
            self.ends.push(self.text.len() as u32);
            self.text.push(separator);
            if end == rest.len() {
                // Lets the last fields be read 16 bytes at a time.
                self.text.extend_from_slice(&[0; 32]);
                return Ok(seen);
            } else if self.ends.len() == MOST_FIELDS {
                return Err(BadRecord::new(format_args!("more than {MOST_FIELDS} fields")));
            }
            rest = rest.part(end + width, rest.len());
        }
    }

    fn append_escaped(&mut self, mut text: &[u8], doubled_quotes: bool) {
        let quote = if doubled_quotes { b'"' } else { TAB };
        while let Some(at) = memchr::memchr2(TAB, quote, text) {
            self.text.extend_from_slice(&text[..at]);
            let (written, length): (&[u8], _) =
                if text[at] == TAB { (b"\\t", 1) } else { (b"\"", 2) };
            self.text.extend_from_slice(written);
            text = &text[at + length..];
        }
        self.text.extend_from_slice(text);
    }
}

/// Where `separator` first occurs in `text`.
#[inline]
pub fn find(separator: u8, text: &[u8]) -> Option<usize> {
    match separator {
        COLONS if text.len() < 256 => text.windows(2).position(|pair| pair == b"::"),
        COLONS => memmem::find(text, b"::"),
        _ => memchr(separator, text),
    }
}

fn leading_spaces(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte == b' ').count()
}

/// If the quote that starts `text` encloses a whole field: its inside, and where the field ends.
fn enclosed(text: &[u8], separator: u8) -> Result<Option<(&[u8], usize)>, BadRecord> {
    let mut quotes = memchr_iter(b'"', text).skip(1);
    while let Some(close) = quotes.next() {
        if text.get(close + 1) == Some(&b'"') {
            quotes.next();
            continue;
        }
        let padding = if separator == SPACES { 0 } else { leading_spaces(&text[close + 1..]) };
        let end = close + 1 + padding;
        let is_whole = match text[end..] {
            [] => true,
            [b':', b':', ..] if separator == COLONS => true,
            [next, ..] => next == separator && separator != COLONS,
        };
        return Ok(is_whole.then(|| (&text[1..close], end)));
    }
    Err(BadRecord::new("a quote is not closed").hint(
        "a quoted field cannot span lines, since a split could cut it; \
         replace the line breaks inside it",
    ))
}
