//! Picking values out of a line that holds one JSON object.

use jiter::{Jiter, JiterError, JsonErrorType, Peek};

use super::bad::{BadRecord, FUSED_HINT};
use super::cells::{Cell, Escaped};
use super::field::{Field, repeated};
use super::row::{COMMA, Row};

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
    keys: Vec<Vec<u8>>,
    /// The first 16 bytes of each key, to compare in one step.
    heads: Vec<u128>,
    others_are_bad: bool,
    /// Where each key's value lies in the line.
    spans: Vec<(usize, usize)>,
    text: Vec<u8>,
    ends: Vec<u32>,
}

impl Objects {
    pub fn new(keys: Vec<Vec<u8>>, others_are_bad: bool) -> Self {
        let heads = keys.iter().map(|key| Field::from(&key[..]).head()).collect();
        let spans = vec![(0, 0); keys.len()];
        Self { keys, heads, others_are_bad, spans, text: Vec::new(), ends: Vec::new() }
    }

    #[inline]
    pub fn row(&mut self, line: Field<'_>) -> Result<Row<'_>, BadRecord> {
        if self.read_flat(line).is_none() {
            self.read_any(&line)?;
        }
        self.text.extend_from_slice(&[0; 32]);
        let (text, ends) = (&self.text, &self.ends);
        Ok(Row { text, start: 0, ends, separator: COMMA, enclosing_quotes: false })
    }

    /// The usual line: no escapes, nesting, literals or exponents.
    #[inline]
    pub(super) fn read_flat(&mut self, line: Field<'_>) -> Option<()> {
        self.spans.fill((0, 0));
        let text = line.bytes();
        let past = |at: usize| at + 1 + usize::from(text.get(at + 1) == Some(&b' '));
        let mut at = 0;
        while *text.get(at)? == if at == 0 { b'{' } else { b',' } {
            at = past(at);
            let key_end = string_end(line, at)?;
            let slot = self.slot(line.part(at + 1, key_end));
            at = past((*text.get(key_end + 1)? == b':').then_some(key_end + 1)?);
            let span = if *text.get(at)? == b'"' {
                (at + 1, string_end(line, at)?)
            } else {
                (at, number_end(text, at)?)
            };
            at = span.1 + (span.0 - at);
            match slot {
                Some(slot) => self.spans[slot] = span,
                None if self.others_are_bad => return None,
                None => {}
            }
        }
        (at > 0 && text[at..] == *b"}").then_some(())?;
        self.gather(|span, out| line.part(span.0, span.1).append_to(out));
        Some(())
    }

    #[inline(never)]
    pub(super) fn read_any(&mut self, line: &[u8]) -> Result<(), BadRecord> {
        self.spans.fill((0, 0));
        let mut values = Vec::new();
        each_member(line, |key, value| {
            match self.slot(key.into()) {
                Some(slot) => {
                    self.spans[slot] = (values.len(), values.len() + value.len());
                    values.extend_from_slice(value);
                }
                None if self.others_are_bad => {
                    return Err(BadRecord::cell("a key", "is not among the columns", key)
                        .hint("name every key with --left-columns or --right-columns"));
                }
                None => {}
            }
            Ok(())
        })?;
        self.gather(|span, out| Escaped(&values[span.0..span.1]).write(out));
        Ok(())
    }

    #[inline(always)]
    fn slot(&self, key: Field<'_>) -> Option<usize> {
        let head = key.head();
        self.heads.iter().zip(&self.keys).position(|(&known_head, known)| {
            known_head == head && known.len() == key.len() && (key.len() <= 16 || *key == **known)
        })
    }

    #[inline(always)]
    fn gather(&mut self, write: impl Fn((usize, usize), &mut Vec<u8>)) {
        self.text.clear();
        self.ends.clear();
        for &span in &self.spans {
            write(span, &mut self.text);
            self.ends.push(self.text.len() as u32);
            self.text.push(COMMA);
        }
    }
}

/// The place of the quote that closes the string at `open`, if no escape or control byte is in it.
#[inline(always)]
fn string_end(line: Field<'_>, open: usize) -> Option<usize> {
    (*line.get(open)? == b'"').then_some(())?;
    let mut at = open + 1;
    while at < line.len() {
        let window = line.part(at, line.len()).window();
        let below = |bytes: u128, bound| bytes.wrapping_sub(repeated(bound)) & !bytes;
        let stops = below(window ^ repeated(b'"'), 1)
            | below(window ^ repeated(b'\\'), 1)
            | below(window, b' ');
        let plain = (stops & repeated(0x80)).trailing_zeros() as usize / 8;
        at += plain;
        if plain < 16 {
            return (*line.get(at)? == b'"').then_some(at);
        }
    }
    None
}

#[inline(always)]
fn number_end(text: &[u8], start: usize) -> Option<usize> {
    let digits_end = |from: usize| {
        let count = text.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = start + usize::from(text[start] == b'-');
    let end = digits_end(first).filter(|&end| text[first] != b'0' || end == first + 1)?;
    if text.get(end) == Some(&b'.') { digits_end(end + 1) } else { Some(end) }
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
