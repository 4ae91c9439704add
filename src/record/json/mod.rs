//! Picking values out of a line that holds one JSON object.

mod extract;
mod lookup;
mod paths;
mod syntax;
mod template;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use extract::{Extractor, Value};
pub use lookup::{Step, append_at};

use super::bad::BadRecord;
use super::field::Field;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// The line has no such path.
    #[default]
    Absent,
    Null,
    String,
    /// Python's `NaN`, `Infinity` and `-Infinity` count as numbers.
    Number,
    Boolean,
    /// An object or an array.
    Nested,
}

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

/// A key of an object, with its value as `Extractor` would give it.
pub struct Member<'a> {
    pub key: Vec<u8>,
    pub kind: Kind,
    pub text: Cow<'a, [u8]>,
}

/// The members of an object, in their order. This is for samples, and is not fast.
pub fn members(line: Field<'_>) -> Result<Vec<Member<'_>>, BadRecord> {
    Extractor::new(&[""; 0]).read(line, &mut Vec::new())?;
    let (mut members, mut at) = (Vec::new(), syntax::skip_spaces(line, 0));
    while let Ok(Some((raw_key, start))) = syntax::next_key(line, at, members.is_empty()) {
        let (kind, end) = syntax::value(line, start, 1).map_err(|fault| fault.explain(line))?;
        let text = match kind {
            Kind::String => unescaped(&line.bytes()[start + 1..end - 1]),
            Kind::Null => Cow::default(),
            _ => line.bytes()[start..end].into(),
        };
        members.push(Member { key: unescaped(&raw_key).into(), kind, text });
        at = end;
    }
    Ok(members)
}

fn unescaped(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let mut plain = Vec::new();
    syntax::unescape(text, &mut plain);
    plain.into()
}
