//! Very long lines and records, read from a scratch file through the page cache.
//!
//! The memory limit allows a line two copies. A mapped copy takes memory only from when it is read
//! until the next `release_pages`, so code calls that before it makes another copy.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

/// The copies of a shorter line fit the slack of the memory limit.
pub const LEAST_MAPPED: usize = 4 << 20;

static ALL: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());
static HAS_ANY: AtomicBool = AtomicBool::new(false);

pub struct Mapping(Arc<Mmap>);

impl Mapping {
    /// # Safety
    ///
    /// These bytes of the file must not change while they are borrowed from the mapping.
    pub(super) unsafe fn new(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        // SAFETY: as the caller promises.
        let map = Arc::new(unsafe { MmapOptions::new().offset(offset).len(len).map(file) }?);
        let mut all = ALL.lock().unwrap();
        all.push(Arc::downgrade(&map));
        HAS_ANY.store(true, Relaxed);
        Ok(Self(map))
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// Appends `bytes`, which may be mapped, with no more than a little of them in memory twice.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    #[cold]
    fn in_stretches(out: &mut Vec<u8>, bytes: &[u8]) {
        out.reserve(bytes.len());
        for stretch in bytes.chunks(LEAST_MAPPED) {
            release_pages();
            out.extend_from_slice(stretch);
        }
    }
    if bytes.len() < LEAST_MAPPED { out.extend_from_slice(bytes) } else { in_stretches(out, bytes) }
}

/// Gives back the memory of every mapping. Their bytes stay the same.
#[inline]
pub fn release_pages() {
    #[cold]
    fn release_all() {
        let mut all = ALL.lock().unwrap();
        all.retain(|map| {
            // SAFETY: the mapping is shared and read-only, so its pages are read again from the file.
            map.upgrade()
                .map(|map| unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) })
                .is_some()
        });
        HAS_ANY.store(!all.is_empty(), Relaxed);
    }
    if HAS_ANY.load(Relaxed) {
        release_all();
    }
}
