//! Cuts one record of delimited text into cells, by all the rules. `index` does usual ones faster.

use bumpalo::Bump;
use wide::u8x32;

use crate::record::bad::{BadRecord, Kind};
use crate::record::field::{Field, PADDING, equal};
use crate::record::lines::{BYTE_ORDER_MARK, is_line_end, line_end_len};
use crate::record::row::{COLONS, SPACES};
use crate::record::split::MOST_FIELDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// One byte, `SPACES` or `COLONS`.
    pub separator: u8,
    /// A cell may be in quotes, as RFC 4180 says.
    pub quotes: bool,
}

/// A cell without its quotes, or without the spaces around it.
#[derive(Clone, Copy, Default)]
pub struct Cell<'a> {
    pub text: Field<'a>,
    pub is_quoted: bool,
}

impl<'a> Cell<'a> {
    /// From all that stands between two separators, if any quotes in it are well formed.
    #[inline(always)]
    pub fn tidy(raw: Field<'a>, quotes: bool, has_doubled_quotes: bool, arena: &'a Bump) -> Self {
        match *raw {
            [b'"', .., b'"'] if quotes => {
                let mut text = raw.part(1, raw.len() - 1);
                if has_doubled_quotes && text.has(|bytes| equal(bytes, b'"')) {
                    text = undoubled(text, arena);
                }
                Self { text, is_quoted: true }
            }
            [b' ', ..] | [.., b' '] => Self { text: raw.trim_spaces(), is_quoted: false },
            _ => Self { text: raw, is_quoted: false },
        }
    }
}

/// The text with one quote for each two.
#[inline(never)]
pub fn undoubled<'a>(mut text: Field<'_>, arena: &'a Bump) -> Field<'a> {
    let (room, mut len) = (arena.alloc_slice_fill_copy(text.len() + PADDING, 0), 0);
    while !text.is_empty() {
        let window: [u8; PADDING] = text.window();
        room[len..][..PADDING].copy_from_slice(&window);
        let quotes = u8x32::from_array(window).simd_eq(u8x32::splat(b'"')).to_bitmask();
        let (plain, found) = (quotes.trailing_zeros() as usize, usize::from(quotes != 0));
        len += text.len().min(plain + found);
        text = text.after(text.len().min(plain + 2 * found));
    }
    Field::new(room, len).expect("it has room for the padding")
}

/// Whether a record has nothing in it, as the rows that spreadsheets leave at the end.
pub fn is_blank(cells: &[Cell<'_>]) -> bool {
    cells.iter().all(|cell| cell.text.is_empty() && !cell.is_quoted)
}

impl Dialect {
    /// Fills `cells` from the record that starts `text`, and moves `text` past it.
    pub fn split<'a>(
        self,
        text: &mut Field<'a>,
        cells: &mut Vec<Cell<'a>>,
        arena: &'a Bump,
    ) -> Result<(), BadRecord> {
        cells.clear();
        let mut rest = text.after(if text.is_marked() { BYTE_ORDER_MARK.len() } else { 0 });
        let mut fault = None;
        loop {
            rest = rest.after(rest.iter().take_while(|&&byte| byte == b' ').count());
            let quoted = match rest.first() {
                Some(b'"') if self.quotes => quoted_len(rest).ok_or_else(|| {
                    *text = rest.after(rest.len());
                    unclosed()
                })?,
                _ => 0,
            };
            let end = quoted + self.until_break(rest.after(quoted));
            let raw = rest.part(0, end).trim_spaces();
            let is_last = rest.get(end).is_none_or(|&byte| is_line_end(byte));
            if quoted < raw.len() && raw[..quoted].iter().any(|&byte| is_line_end(byte)) {
                fault = Some(unclosed());
            } else if cells.len() == MOST_FIELDS {
                fault.get_or_insert_with(|| {
                    BadRecord::new(format_args!("more than {MOST_FIELDS} fields"))
                });
            } else if self.separator != SPACES || !raw.is_empty() {
                // With more text after the closing quote, the quotes are text too.
                cells.push(Cell::tidy(raw, quoted > 0 && quoted == raw.len(), true, arena));
            }
            if is_last {
                *text = rest.after((end + line_end_len(&rest, end)).min(rest.len()));
                return fault.map_or(Ok(()), Err);
            }
            rest = rest.after(end + if self.separator == COLONS { 2 } else { 1 });
        }
    }

    /// Where the next separator or line end is.
    #[inline(always)]
    fn until_break(self, text: Field<'_>) -> usize {
        let separator = if self.separator == COLONS { b':' } else { self.separator };
        let mut at = 0;
        loop {
            at += text
                .after(at)
                .until(|bytes| equal(bytes, separator) | equal(bytes, b'\n') | equal(bytes, b'\r'));
            match text[at..] {
                [b':', b':', ..] => return at,
                [b':', ..] if self.separator == COLONS => at += 1,
                _ => return at,
            }
        }
    }
}

/// The length of the quoted text at the start of `text`, with both its quotes.
fn quoted_len(text: Field<'_>) -> Option<usize> {
    let mut len = 0;
    while text.get(len) == Some(&b'"') {
        len += 1 + text.after(len + 1).until_byte(b'"');
        text.get(len)?;
        len += 1;
    }
    Some(len)
}

/// It is fatal, because skipping this record would drop all the rows that the quote has taken in.
#[cold]
fn unclosed() -> BadRecord {
    let hint = "if quotes are ordinary text in this file, pass --no-quotes";
    BadRecord::new("a quote is not closed").hint(hint).of_kind(Kind::Fatal)
}
