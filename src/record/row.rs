//! A line that has been cut into fields.

use super::bad::BadRecord;
use super::field::Field;

pub const TAB: u8 = b'\t';
pub const SEMICOLON: u8 = b';';
pub const COMMA: u8 = b',';
/// As a separator, a run of spaces.
pub const SPACES: u8 = b' ';
/// Stands for the separator `::`.
pub const COLONS: u8 = 0xFF;

/// Fields are tidied only when asked for, since most jobs use few of them.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) text: &'a [u8],
    pub(super) start: usize,
    /// Where each field ends in `text`. The next starts one byte later.
    pub(super) ends: &'a [u32],
    pub separator: u8,
    /// A field that starts and ends with a quote is enclosed by them.
    pub(super) enclosing_quotes: bool,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline(always)]
    pub fn field(&self, index: usize) -> Field<'a> {
        self.span(index, index)
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'a>> {
        (0..self.len()).map(|index| self.field(index))
    }

    /// Neighbouring fields as one, with the separators between them.
    #[inline(always)]
    pub fn span(&self, first: usize, last: usize) -> Field<'a> {
        let start = if first == 0 { self.start } else { self.ends[first - 1] as usize + 1 };
        let field = Field::within(self.text, start, self.ends[last] as usize);
        match (field.first(), field.last()) {
            (Some(&left), Some(&right)) if left.min(right) <= b'"' => {
                tidy(field, self.enclosing_quotes)
            }
            _ => field,
        }
    }

    #[inline(always)]
    pub fn without_trailing_blanks(mut self) -> Self {
        while let [earlier @ .., end] = self.ends {
            let last_byte = self.text.get((*end as usize).wrapping_sub(1));
            let is_text = last_byte.is_some_and(|&byte| byte > b'"' && byte != self.separator);
            if is_text || !self.field(earlier.len()).is_empty() {
                break;
            }
            self.ends = earlier;
        }
        self
    }

    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.without_trailing_blanks().ends.is_empty()
    }
}

#[inline]
fn tidy(field: Field<'_>, enclosing_quotes: bool) -> Field<'_> {
    let field = field.trim_spaces();
    match *field {
        [b'"', .., b'"'] if enclosing_quotes => field.part(1, field.len() - 1).trim_spaces(),
        _ => field,
    }
}

/// The field, unless it is empty.
#[inline(always)]
pub fn filled<'a>(column: &str, field: Field<'a>) -> Result<Field<'a>, BadRecord> {
    if field.is_empty() { Err(BadRecord::cell(column, "", b"")) } else { Ok(field) }
}
