//! Lets one task at a time hold a line that is long beside the memory limit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::Result;

use crate::record::field::{Field, PADDING};
use crate::shuffle::mapping::{LEAST_MAPPED, Mapping};
use crate::shuffle::scratch::ScratchFile;

pub struct LongLines {
    /// Every task may hold a line up to this length.
    usual: usize,
    taken: Mutex<bool>,
    freed: Condvar,
}

/// One task's right to a long line, which its threads share. It is given up on drop.
pub struct Permit<'a> {
    lines: &'a LongLines,
    held: AtomicBool,
}

impl LongLines {
    pub fn new(usual: usize) -> Self {
        Self { usual, taken: Mutex::new(false), freed: Condvar::new() }
    }

    pub fn permit(&self) -> Permit<'_> {
        Permit { lines: self, held: AtomicBool::new(false) }
    }

    /// Copies a block to a scratch file if its line is long, since a mapper may make two more copies.
    pub fn move_to_scratch(&self, text: Field<'_>) -> Result<Option<MappedBlock>> {
        if text.len() <= self.usual.max(LEAST_MAPPED) {
            return Ok(None);
        }
        let file = ScratchFile::new(&tempfile::env::temp_dir());
        let start = file.append(&[&text, &[0; PADDING]])?;
        // SAFETY: nothing else has this file, so its bytes are never released.
        Ok(Some(MappedBlock(unsafe { file.map(start, text.len() + PADDING) }?)))
    }
}

pub struct MappedBlock(Mapping);

impl MappedBlock {
    /// Frees the buffer that the block was read into, and gives its text.
    pub fn instead_of(&self, buffer: &mut Vec<u8>) -> Field<'_> {
        *buffer = Vec::new();
        Field::new(&self.0, self.0.len() - PADDING).expect("it was padded")
    }
}

impl Permit<'_> {
    /// Waits until this task may hold `len` bytes of a line.
    pub fn admit(&self, len: usize) {
        if len > self.lines.usual {
            let taken = self.lines.taken.lock().unwrap();
            let by_another = |taken: &mut bool| *taken && !self.held.load(Relaxed);
            let mut taken = self.lines.freed.wait_while(taken, by_another).unwrap();
            *taken = true;
            if !self.held.swap(true, Relaxed) {
                // Another thread of this task may be waiting too.
                self.lines.freed.notify_all();
            }
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if *self.held.get_mut() {
            *self.lines.taken.lock().unwrap_or_else(PoisonError::into_inner) = false;
            self.lines.freed.notify_all();
        }
    }
}
