//! Records to lines and back, on their way to a command, a part or the shuffle.

use std::io::Write;

use anyhow::Result;
use memchr::{memchr, memchr_iter, memmem};

use crate::record::lines::{BLOCK_BYTES, count_lines, lines};
use crate::step::streaming::{Cut, Feed};

/// What a text reducer reads for the value of a record that has none.
const NO_VALUE: &[u8] = b"(null)";

pub trait Emit {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()>;

    /// Takes whole lines that a command printed.
    #[inline]
    fn emit_printed(&mut self, text: &[u8], cut: Option<&Cut>) -> Result<()> {
        cut_lines(text, cut, |key, value| self.emit(key, value))
    }
}

impl<F: FnMut(&[u8], &[u8]) -> Result<()>> Emit for F {
    #[inline]
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self(key, value)
    }
}

#[inline]
fn cut_lines(
    text: &[u8],
    cut: Option<&Cut>,
    mut emit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let Some(Cut { separator, fields }) = cut else {
        return each_line(text, |line| emit(line, NO_VALUE));
    };
    let finder = memmem::Finder::new(separator);
    each_line(text, |line| {
        let end = match separator[..] {
            [byte] => memchr_iter(byte, line).nth(fields - 1),
            _ => finder.find_iter(line).nth(fields - 1),
        };
        match end {
            Some(end) => emit(&line[..end], &line[end + separator.len()..]),
            None => emit(line, b""),
        }
    })
}

#[inline]
fn each_line(text: &[u8], mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    if memchr(b'\r', text).is_some() {
        return lines(text).try_for_each(visit);
    }
    let mut start = 0;
    for end in memchr_iter(b'\n', text) {
        visit(&text[start..end])?;
        start = end + 1;
    }
    Ok(())
}

/// Writes records as lines, a block at a time. Nothing is written on drop.
pub struct Lines<'a, W> {
    out: W,
    layout: &'a Feed,
    buffer: Vec<u8>,
    count: u64,
}

impl<'a, W: Write> Lines<'a, W> {
    pub fn new(out: W, layout: &'a Feed) -> Self {
        Self { out, layout, buffer: Vec::new(), count: 0 }
    }

    /// Writes each of some whole lines as it is, but for its line end.
    pub fn copy(&mut self, text: &[u8]) -> Result<()> {
        self.count += count_lines(text);
        if memchr(b'\r', text).is_none() {
            self.drain()?;
            return Ok(self.out.write_all(text)?);
        }
        for line in lines(text) {
            self.buffer.extend_from_slice(line);
            self.buffer.push(b'\n');
        }
        self.drain()
    }

    fn drain(&mut self) -> Result<()> {
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Returns the number of records.
    pub fn finish(mut self) -> Result<u64> {
        self.drain()?;
        Ok(self.count)
    }
}

impl<W: Write> Emit for Lines<'_, W> {
    #[inline]
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self.layout {
            Feed::Key => self.buffer.extend_from_slice(key),
            Feed::Value => self.buffer.extend_from_slice(value),
            Feed::Both { separator } => {
                self.buffer.extend_from_slice(key);
                match separator[..] {
                    [byte] => self.buffer.push(byte),
                    _ => self.buffer.extend_from_slice(separator),
                }
                self.buffer.extend_from_slice(value);
            }
        }
        self.buffer.push(b'\n');
        self.count += 1;
        if self.buffer.len() >= BLOCK_BYTES { self.drain() } else { Ok(()) }
    }

    fn emit_printed(&mut self, text: &[u8], cut: Option<&Cut>) -> Result<()> {
        match (cut, self.layout) {
            (None, Feed::Key) => self.copy(text),
            _ => cut_lines(text, cut, |key, value| self.emit(key, value)),
        }
    }
}

/// Gives each record to two takers.
pub struct Both<'a, A, B>(pub &'a mut A, pub &'a mut B);

impl<A: Emit, B: Emit> Emit for Both<'_, A, B> {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.0.emit(key, value).and_then(|()| self.1.emit(key, value))
    }
}
