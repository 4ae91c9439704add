//! The `-k` options of KeyFieldBasedPartitioner and KeyFieldBasedComparator, and the slices they name.

use std::ops::Range;

use anyhow::{Context, Result};
use memchr::{memchr, memmem};

use crate::record::show::Shown;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyFields {
    /// Never empty.
    pub separator: Vec<u8>,
    pub specs: Vec<KeySpec>,
    /// Words among the options that Hadoop passes over, such as `-rn`.
    pub ignored: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeySpec {
    pub start: Position,
    /// Field 0 is the end of the key, and byte 0 the end of the field.
    pub end: Position,
    pub numeric: bool,
    pub reverse: bool,
}

/// A byte of a field, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub field: usize,
    pub byte: usize,
}

impl KeySpec {
    const WHOLE_KEY: Self = Self {
        start: Position { field: 1, byte: 1 },
        end: Position { field: 0, byte: 0 },
        numeric: false,
        reverse: false,
    };

    /// Reads `F[.C][nr][,G[.D][nr]]`.
    fn parse(text: &str) -> Option<Self> {
        let mut spec = Self::WHOLE_KEY;
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        for (text, position) in [(start, &mut spec.start), (end, &mut spec.end)] {
            let numbers = text.trim_end_matches(['n', 'r']);
            let count = |digits: &str| usize::try_from(digits.parse::<i32>().ok()?).ok();
            position.field = match numbers.split_once('.') {
                Some((field, byte)) => {
                    position.byte = count(byte)?;
                    count(field)?
                }
                None => count(numbers)?,
            };
        }
        Some(Self { numeric: text.contains('n'), reverse: text.contains('r'), ..spec })
    }
}

impl KeyFields {
    pub fn parse(options: &str, separator: &[u8]) -> Result<Self> {
        let mut specs = Vec::new();
        let mut ignored = Vec::new();
        let mut global = KeySpec::WHOLE_KEY;
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            if let "-n" | "-r" | "-nr" = word {
                global.numeric |= word.contains('n');
                global.reverse |= word.contains('r');
            } else if let Some(text) =
                if word == "-k" { words.next() } else { word.strip_prefix("-k") }
            {
                specs.push(KeySpec::parse(text).with_context(|| {
                    format!("-k{} is not of the form -kF[.C][nr][,G[.D][nr]]", Shown(text.as_ref()))
                })?);
            } else {
                ignored.push(word.to_owned());
            }
        }
        for spec in specs.iter_mut().filter(|spec| !spec.numeric && !spec.reverse) {
            (spec.numeric, spec.reverse) = (global.numeric, global.reverse);
        }
        if specs.is_empty() && !options.is_empty() {
            specs.push(global);
        }
        Ok(Self { separator: separator.to_vec(), specs, ignored })
    }

    /// The bytes of `key` that `spec` names, or none if they are missing. The range starts at a byte
    /// of the key, but may be empty, or even end before it starts.
    #[inline]
    pub fn slice(&self, spec: &KeySpec, key: &[u8]) -> Option<Range<usize>> {
        let first = self.field(key, spec.start.field)?;
        let start = (first.start + spec.start.byte).checked_sub(1).filter(|&at| at < key.len())?;
        let last = match spec.end.field {
            0 => None,
            number if number == spec.start.field => Some(first),
            number => self.field(key, number),
        };
        let end = last.map_or(key.len(), |last| match spec.end.byte {
            0 => last.end,
            byte => last.start + byte,
        });
        Some(start..end.min(key.len()))
    }

    /// Where Hadoop takes a field to lie. It resumes its search one byte into a separator, so with
    /// a long separator the range drifts to the right, even past the key.
    #[inline]
    fn field(&self, key: &[u8], number: usize) -> Option<Range<usize>> {
        let find = |from: usize| match self.separator[..] {
            [byte] => memchr(byte, &key[from..]),
            _ => memmem::find(&key[from..], &self.separator),
        };
        let (mut searched, mut start) = (0, 0);
        for _ in 1..number {
            let length = find(searched)?;
            searched += length + 1;
            start += length + self.separator.len();
        }
        Some(start..start + find(searched).unwrap_or(key.len() - searched))
    }
}
