//! A scratch file that many threads append to and read from.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};

use super::mapping::Mapping;
use crate::record::show::Shown;

/// How much of a long record is in memory while it is compared or copied.
const PIECE: usize = 256 << 10;

/// It is made on first use and has no name, so nobody else can open it, and it goes with the
/// process however that ends.
pub struct ScratchFile {
    folder: PathBuf,
    file: OnceLock<File>,
    len: AtomicU64,
}

impl ScratchFile {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), file: OnceLock::new(), len: AtomicU64::new(0) }
    }

    /// All the bytes ever appended.
    pub fn written(&self) -> u64 {
        self.len.load(Relaxed)
    }

    /// Writes `pieces` end to end, and returns where they start.
    pub fn append(&self, pieces: &[&[u8]]) -> Result<u64> {
        let file = self.file()?;
        let start =
            self.len.fetch_add(pieces.iter().map(|piece| piece.len() as u64).sum(), Relaxed);
        let mut offset = start;
        for piece in pieces {
            file.write_all_at(piece, offset).with_context(|| self.cannot("write"))?;
            offset += piece.len() as u64;
        }
        Ok(start)
    }

    /// Appends all of `other`, and returns where it starts.
    pub fn append_file(&self, other: &Self) -> Result<u64> {
        let (file, len) = (self.file()?, other.written());
        let (start, mut buffer) = (self.len.fetch_add(len, Relaxed), vec![0; PIECE]);
        for offset in (0..len).step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min((len - offset) as usize)];
            other.read(offset, piece)?;
            file.write_all_at(piece, start + offset).with_context(|| self.cannot("write"))?;
        }
        Ok(start)
    }

    /// An empty file in the same folder.
    pub fn another(&self) -> Self {
        Self::new(&self.folder)
    }

    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file()?.read_exact_at(buffer, offset).with_context(|| self.cannot("read"))
    }

    /// Maps bytes that have been appended.
    ///
    /// # Safety
    ///
    /// They must not be released while they are borrowed from the mapping.
    pub unsafe fn map(&self, offset: u64, len: usize) -> Result<Mapping> {
        // SAFETY: no other process can open the file, and only `release` changes what it holds.
        unsafe { Mapping::new(self.file()?, offset, len) }.with_context(|| self.cannot("read"))
    }

    /// Whether it has `bytes` at `offset`. They are compared a piece at a time, to save memory.
    pub fn holds(&self, offset: u64, bytes: &[u8]) -> Result<bool> {
        let mut buffer = vec![0; bytes.len().min(PIECE)];
        for (offset, piece) in (offset..).step_by(PIECE).zip(bytes.chunks(PIECE)) {
            self.read(offset, &mut buffer[..piece.len()])?;
            if !buffer.starts_with(piece) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives back the space of bytes that will not be read again, where the file system can.
    pub fn release(&self, offset: u64, len: u64) {
        #[cfg(target_os = "linux")]
        if let Some(file) = self.file.get() {
            use rustix::fs::{FallocateFlags as Flags, fallocate};
            let _ = fallocate(file, Flags::PUNCH_HOLE | Flags::KEEP_SIZE, offset, len);
        }
        #[cfg(not(target_os = "linux"))]
        let _ = (offset, len);
    }

    fn file(&self) -> Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = tempfile::tempfile_in(&self.folder).with_context(|| self.cannot("make"))?;
        Ok(self.file.get_or_init(|| file))
    }

    fn cannot(&self, verb: &str) -> String {
        let folder = Shown::path(&self.folder);
        format!("cannot {verb} a scratch file in {folder} (--tmp or TMPDIR names another folder)")
    }
}
