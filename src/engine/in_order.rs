//! Lets several threads write the pieces of one stream, in order.
//!
//! The earliest unfinished piece writes straight through. Later ones fill a buffer, and wait their
//! turn if it gets full. One that ends early leaves its buffer for whoever finishes the piece before.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::schedule::Stopped;
use crate::shuffle::pages::Pages;

pub struct InOrder<'a> {
    out: Mutex<&'a mut (dyn Write + Send)>,
    state: Mutex<State>,
    changed: Condvar,
    buffer_bytes: usize,
}

struct State {
    /// The piece whose turn it is.
    head: usize,
    /// The earliest piece that will never be finished.
    failed: usize,
    finished: BTreeMap<usize, Buffer>,
    idle: Vec<Pages>,
    /// How many more buffers may be made.
    allowance: usize,
}

#[derive(Default)]
struct Buffer {
    pages: Option<Pages>,
    len: usize,
}

impl<'a> InOrder<'a> {
    pub fn new(out: &'a mut (dyn Write + Send), buffers: usize, buffer_bytes: usize) -> Self {
        let state = State {
            head: 0,
            failed: usize::MAX,
            finished: BTreeMap::new(),
            idle: Vec::new(),
            allowance: buffers,
        };
        Self {
            out: Mutex::new(out),
            state: Mutex::new(state),
            changed: Condvar::new(),
            buffer_bytes,
        }
    }

    /// Pieces must be started in order, from 0.
    pub fn piece(&self, number: usize) -> Piece<'_, 'a> {
        Piece { order: self, number, buffer: Buffer::default(), finished: false }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn empty(&self, buffer: Buffer) -> io::Result<()> {
        if let Some(pages) = buffer.pages {
            self.out.lock().unwrap().write_all(&pages[..buffer.len])?;
            self.state().idle.push(pages);
            self.changed.notify_all();
        }
        Ok(())
    }
}

/// Dropping it unfinished fails all later pieces.
pub struct Piece<'a, 'b> {
    order: &'a InOrder<'b>,
    number: usize,
    buffer: Buffer,
    finished: bool,
}

impl Piece<'_, '_> {
    pub fn finish(mut self) -> io::Result<()> {
        let mut state = self.order.state();
        state.finished.insert(self.number, std::mem::take(&mut self.buffer));
        let mut next = self.number;
        while state.head == next
            && let Some(buffer) = state.finished.remove(&next)
        {
            drop(state);
            self.order.empty(buffer)?;
            state = self.order.state();
            next += 1;
            state.head = next;
            self.order.changed.notify_all();
        }
        self.finished = true;
        Ok(())
    }

    /// Waits until there is room for `len` more bytes, or else it is this piece's turn.
    fn has_room(&mut self, len: usize) -> io::Result<bool> {
        let mut state = self.order.state();
        loop {
            if state.failed < self.number {
                return Err(io::Error::other(Stopped));
            } else if state.head == self.number {
                return Ok(false);
            } else if self.buffer.len + len <= self.order.buffer_bytes {
                self.buffer.pages = self.buffer.pages.take().or_else(|| state.idle.pop());
                if self.buffer.pages.is_none() && state.allowance > 0 {
                    state.allowance -= 1;
                    self.buffer.pages = Some(Pages::new(self.order.buffer_bytes)?);
                }
                if self.buffer.pages.is_some() {
                    return Ok(true);
                }
            }
            state = self.order.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Write for Piece<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.has_room(bytes.len())?
            && let Buffer { pages: Some(pages), len } = &mut self.buffer
        {
            pages[*len..][..bytes.len()].copy_from_slice(bytes);
            *len += bytes.len();
        } else {
            self.order.empty(std::mem::take(&mut self.buffer))?;
            self.order.out.lock().unwrap().write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Piece<'_, '_> {
    fn drop(&mut self) {
        if !self.finished {
            let mut state = self.order.state();
            state.failed = state.failed.min(self.number);
            self.order.changed.notify_all();
        }
    }
}
