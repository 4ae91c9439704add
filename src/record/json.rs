//! Picking values out of a line that holds one JSON object.

use jiter::{Jiter, JiterError, JsonErrorType, Peek};

use super::bad::{BadRecord, FUSED_HINT};
use super::cells::{Cell, Escaped};
use super::field::{Field, Known, equal, within};
use super::row::{BEFORE_ALL, COMMA, Clutter, Row};

/// Whether `line` starts as a JSON object does.
#[inline]
pub fn is_object(line: &[u8]) -> bool {
    let [b'{', rest @ ..] = line.trim_ascii_start() else { return false };
    matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..])
}

pub const ARRAY_HINT: &str = "this is a JSON array; write one object a line, as `jq -c '.[]'` does";

/// Whether `line` starts as a JSON array of objects does.
pub fn is_array(line: &[u8]) -> bool {
    line.trim_ascii().strip_prefix(b"[").is_some_and(|rest| rest.is_empty() || is_object(rest))
}

/// Turns objects into rows with a cell for each of some keys. A missing key or `null` gives an
/// empty cell, and a nested value its JSON text.
#[derive(Clone)]
pub struct Objects {
    keys: Vec<Known>,
    others_are_bad: bool,
    /// Where each key's value lies, as in `Row`.
    befores: Vec<u32>,
    ends: Vec<u32>,
    /// The values of a line that is not flat.
    decoded: Vec<u8>,
    /// Those of the last line, which the next most likely repeats.
    leads: [Lead; REMEMBERED],
}

const REMEMBERED: usize = 32;

/// What stands before a value, such as `,"rate":"`.
#[derive(Clone, Copy)]
struct Lead {
    text: u128,
    mask: u128,
    len: u32,
    slot: Option<u8>,
    is_quoted: bool,
}

impl Lead {
    /// Matches nothing.
    const NONE: Self = Self { text: 1, mask: 0, len: 0, slot: None, is_quoted: false };
}

impl Objects {
    pub fn new(keys: Vec<Vec<u8>>, others_are_bad: bool) -> Self {
        let (befores, ends) = (vec![BEFORE_ALL; keys.len()], vec![0; keys.len()]);
        let keys = keys.iter().map(|key| Known::new(key)).collect();
        Self {
            keys,
            others_are_bad,
            befores,
            ends,
            decoded: Vec::new(),
            leads: [Lead::NONE; REMEMBERED],
        }
    }

    #[inline(always)]
    pub fn row<'a>(&'a mut self, line: Field<'a>) -> Result<Row<'a>, BadRecord> {
        let text = if self.read_flat(line).is_some() {
            line
        } else {
            self.read_any(&line)?;
            Field::of_buffer(&mut self.decoded)
        };
        Ok(Row::new(text, (&self.befores, &self.ends), COMMA, Clutter::Spaces))
    }

    /// As `row`, without the quick way.
    #[cfg(test)]
    pub fn slow_row(&mut self, line: &[u8]) -> Result<Row<'_>, BadRecord> {
        self.read_any(line)?;
        let text = Field::of_buffer(&mut self.decoded);
        Ok(Row::new(text, (&self.befores, &self.ends), COMMA, Clutter::Spaces))
    }

    /// The usual line: no escapes, nesting, literals or exponents.
    #[inline(never)]
    fn read_flat(&mut self, line: Field<'_>) -> Option<()> {
        // A bit for each key, so that only the missing ones need to be cleared.
        let mut missing = u64::MAX.checked_shr(64u32.checked_sub(self.keys.len() as u32)?)?;
        let mut rest = line;
        for member in 0.. {
            let known = self.leads[member % REMEMBERED];
            let is_expected = rest.head() & known.mask == known.text
                && member < REMEMBERED
                && (known.is_quoted || rest.get(known.len as usize) > Some(&b'"'));
            let Lead { len: lead_len, slot, is_quoted, .. } =
                if is_expected { known } else { self.learn(member, rest)? };
            let value = rest.after(lead_len as usize);
            let len = if is_quoted { string_len(value)? } else { number_len(value)? };
            if let Some(slot) = slot.map(usize::from) {
                let start = (line.len() - value.len()) as u32;
                (self.befores[slot], self.ends[slot]) = (start - 1, start + len as u32);
                missing &= !(1 << slot);
            }
            rest = value.after(len + usize::from(is_quoted));
            if *rest == *b"}" {
                break;
            }
        }
        while missing != 0 {
            let slot = missing.trailing_zeros() as usize;
            (self.befores[slot], self.ends[slot]) = (BEFORE_ALL, 0);
            missing &= missing - 1;
        }
        Some(())
    }

    /// Reads up to the value of an object's member with this number, and expects the same next time.
    #[inline(never)]
    fn learn(&mut self, member: usize, text: Field<'_>) -> Option<Lead> {
        let key = past(if member == 0 { b'{' } else { b',' }, text)?;
        let key = (*key.first()? == b'"').then(|| key.after(1))?;
        let key_len = string_len(key)?;
        let slot = self.keys.iter().position(|known| known.is(key.part(0, key_len)));
        let value = past(b':', key.after(key_len + 1))?;
        let is_quoted = *value.first()? == b'"';
        let len = text.len() - value.len() + usize::from(is_quoted);
        let mut lead =
            Lead { len: len as u32, slot: slot.map(|it| it as u8), is_quoted, ..Lead::NONE };
        if slot.is_none() && self.others_are_bad {
            return None;
        } else if len <= 16 && member < REMEMBERED {
            (lead.text, lead.mask) = (text.part(0, len).head(), u128::MAX >> (128 - 8 * len));
            self.leads[member] = lead;
        }
        Some(lead)
    }

    #[inline(never)]
    fn read_any(&mut self, line: &[u8]) -> Result<(), BadRecord> {
        self.befores.fill(BEFORE_ALL);
        self.ends.fill(0);
        self.decoded.clear();
        each_member(line, |key, value| {
            match self.keys.iter().position(|known| known.bytes() == key) {
                Some(slot) => {
                    self.befores[slot] = (self.decoded.len() as u32).wrapping_sub(1);
                    Escaped(value).write(&mut self.decoded);
                    self.ends[slot] = self.decoded.len() as u32;
                }
                None if self.others_are_bad => {
                    return Err(BadRecord::cell("a key", "is not among the columns", key)
                        .hint("name every key with --left-columns or --right-columns"));
                }
                None => {}
            }
            Ok(())
        })
    }
}

/// What follows `mark` and perhaps a space, if `text` starts with that.
#[inline(always)]
fn past(mark: u8, text: Field<'_>) -> Option<Field<'_>> {
    match *text {
        [first, b' ', ..] if first == mark => Some(text.after(2)),
        [first, ..] if first == mark => Some(text.after(1)),
        _ => None,
    }
}

/// Where the quote that ends a string is, if no escape or control byte comes before it.
#[inline(always)]
fn string_len(text: Field<'_>) -> Option<usize> {
    let len = text.until(|bytes| equal(bytes, b'"') | equal(bytes, b'\\') | within(bytes, 0, 31));
    (*text.get(len)? == b'"').then_some(len)
}

#[inline(always)]
fn number_len(text: Field<'_>) -> Option<usize> {
    let first = usize::from(*text.first()? == b'-');
    let end = match text.after(first).leading_digits() {
        0 => return None,
        2.. if text[first] == b'0' => return None,
        count => first + count,
    };
    if text.get(end) != Some(&b'.') {
        return Some(end);
    }
    Some(text.after(end + 1).leading_digits()).filter(|&count| count > 0).map(|it| end + 1 + it)
}

/// Calls `take` with each key of the object, and its value as the text of a cell.
pub fn each_member(
    line: &[u8],
    mut take: impl FnMut(&[u8], &[u8]) -> Result<(), BadRecord>,
) -> Result<(), BadRecord> {
    let mut json = Jiter::new(line).with_allow_inf_nan();
    let (mut key, mut decoded) = (Vec::new(), Vec::new());
    let mut next = json.next_object_bytes().map_err(malformed)?;
    while let Some(raw_key) = next {
        key.clear();
        unescape(raw_key, &mut key)?;
        let kind = json.peek().map_err(malformed)?;
        let start = json.current_index();
        decoded.clear();
        if kind == Peek::String {
            unescape(json.known_bytes().map_err(malformed)?, &mut decoded)?;
        } else {
            json.known_skip(kind).map_err(malformed)?;
        }
        let is_text = kind == Peek::String || kind == Peek::Null;
        take(&key, if is_text { &decoded } else { json.slice_to_current(start) })?;
        next = json.next_key_bytes().map_err(malformed)?;
    }
    json.finish().map_err(malformed)
}

/// Only a string with escapes is decoded, so that others pass in any encoding.
fn unescape(raw: &[u8], out: &mut Vec<u8>) -> Result<(), BadRecord> {
    if raw.contains(&b'\\') {
        let quoted = [b"\"", raw, b"\""].concat();
        Jiter::new(&quoted).next_str().map_err(malformed)?.write(out);
    } else {
        raw.write(out);
    }
    Ok(())
}

#[cold]
fn malformed(error: JiterError) -> BadRecord {
    use jiter::JiterErrorType::JsonError;
    let bad = BadRecord::new("not a complete JSON object").detail(&error.error_type);
    match error.error_type {
        JsonError(JsonErrorType::TrailingCharacters) => bad.hint(FUSED_HINT),
        _ => bad.hint("each line must hold one whole object"),
    }
}
