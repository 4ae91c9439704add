//! From mappers to reducers: partitioning, ordering, sorting, spilling and merging.
//!
//! Each map task sorts what fits its arena into a run. Runs stay in memory while there is room,
//! and are then merged into longer ones in the scratch file. A reducer merges its part of them all.

mod arena;
pub mod comparator;
mod cursor;
mod ends;
pub mod key_spec;
#[cfg(test)]
mod key_tests;
mod layout;
pub mod mapping;
mod merge;
pub mod pages;
pub mod partition;
mod pieces;
mod radix;
mod run;
pub mod scratch;
mod sorter;
mod spill;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use arena::Arena;
pub use ends::{Collect, Sorted, Transport};
use key_spec::KeyFields;
pub use layout::{Header, LONGEST_HEADER, copy_short};
use merge::Keys;
pub use merge::Records;
use pages::Pages;
pub use pieces::{Group, Pieces};
use run::Run;
use scratch::ScratchFile;
pub use sorter::Sorter;

/// Bytes of memory.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The records in one sorter's arena, which takes twice as much.
    pub arena: usize,
    /// All the runs in memory.
    pub runs: usize,
    /// One merge's buffers for reading the scratch file.
    pub merge: usize,
}

enum KeyOrder {
    Bytes,
    Encoded(KeyFields),
    Exact(KeyFields),
}

/// Sorts records by partition and key. Equal keys stay in the order of their tasks, then in the
/// order in which they came.
pub struct Shuffle {
    order: KeyOrder,
    limits: Limits,
    folder: PathBuf,
    file: ScratchFile,
    /// The runs of each finished task.
    tasks: Mutex<BTreeMap<usize, Vec<Run>>>,
    idle_arenas: Mutex<Vec<Arena>>,
    /// The memory of runs that have been spilled.
    spare_pages: Mutex<Vec<Pages>>,
    /// How many tasks are at work.
    sorters: AtomicUsize,
    /// The memory that all the runs take.
    resident: AtomicUsize,
    quirks: AtomicU8,
    /// Whether every run is in the order of its keys' bytes.
    ordered: AtomicBool,
}

impl Shuffle {
    /// Without a comparator, keys sort as bytes. The scratch file, if any, goes in `folder`.
    pub fn new(comparator: Option<&KeyFields>, limits: Limits, folder: &Path) -> Self {
        Self::with_order(
            comparator.cloned().map_or(KeyOrder::Bytes, KeyOrder::Encoded),
            limits,
            folder,
        )
    }

    fn with_order(order: KeyOrder, limits: Limits, folder: &Path) -> Self {
        Self {
            ordered: AtomicBool::new(!matches!(order, KeyOrder::Exact(_))),
            order,
            limits,
            folder: folder.to_owned(),
            file: ScratchFile::new(folder),
            tasks: Mutex::default(),
            idle_arenas: Mutex::default(),
            spare_pages: Mutex::default(),
            sorters: AtomicUsize::new(0),
            resident: AtomicUsize::new(0),
            quirks: AtomicU8::new(0),
        }
    }

    /// Tasks are numbered from 0, and each has one sorter.
    pub fn sorter(&self, task: usize) -> Sorter<'_> {
        Sorter::new(self, task)
    }

    /// Ends the map side. Any merging that must come before the last is done on `threads`.
    pub fn finish(mut self, threads: usize) -> Result<Shuffled> {
        self.idle_arenas = Mutex::default();
        let tasks = std::mem::take(self.tasks.get_mut().unwrap());
        let runs = self.narrow(tasks.into_values().flatten().collect(), threads)?;
        self.spare_pages = Mutex::default();
        let shuffled = Shuffled { shuffle: self, runs };
        match shuffled.shuffle.encoded() {
            Some(fields) if shuffled.shuffle.quirks.load(Relaxed) == comparator::ODD => {
                shuffled.sort_exactly(fields)
            }
            _ => Ok(shuffled),
        }
    }

    fn encoded(&self) -> Option<&KeyFields> {
        if let KeyOrder::Encoded(fields) = &self.order { Some(fields) } else { None }
    }

    fn exact(&self) -> Option<&KeyFields> {
        if let KeyOrder::Exact(fields) = &self.order { Some(fields) } else { None }
    }

    fn pieces<'a>(&'a self, runs: &'a [Run], partition: u32) -> Pieces<'a> {
        let keys = match &self.order {
            KeyOrder::Bytes => Keys::Plain,
            KeyOrder::Encoded(_) => Keys::Encoded,
            KeyOrder::Exact(fields) => Keys::Compared(fields),
        };
        Pieces::new(
            runs,
            partition,
            keys,
            self.ordered.load(Relaxed),
            &self.file,
            self.limits.merge,
        )
    }

    fn take_arena(&self) -> io::Result<Arena> {
        self.idle_arenas.lock().unwrap().pop().map_or_else(Arena::small, Ok)
    }

    fn return_arena(&self, arena: Arena) {
        self.idle_arenas.lock().unwrap().push(arena);
    }

    fn add_task(&self, task: usize, runs: Vec<Run>) {
        self.tasks.lock().unwrap().insert(task, runs);
    }
}

/// The size of a partition.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub records: u64,
    pub bytes: u64,
}

/// Every record of a job, ready to be merged.
pub struct Shuffled {
    shuffle: Shuffle,
    runs: Vec<Run>,
}

impl Shuffled {
    pub fn partition(&self, partition: u32) -> Pieces<'_> {
        self.shuffle.pieces(&self.runs, partition)
    }

    pub fn sizes(&self, partitions: u32) -> Vec<Size> {
        let mut sizes = vec![Size::default(); partitions as usize];
        for section in self.runs.iter().flat_map(|run| &run.sections) {
            let size = &mut sizes[section.partition as usize];
            size.records += section.records;
            size.bytes += section.bytes;
        }
        sizes
    }

    /// How many of `threads` may merge at once.
    pub fn threads(&self, threads: usize) -> usize {
        self.shuffle.threads_for(&self.runs, threads)
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.shuffle.file.written()
    }

    /// Sorts again by the comparator itself. Starting from the encoded order makes that quick, and
    /// makes the result independent of how the tasks happened to run.
    fn sort_exactly(&self, fields: &KeyFields) -> Result<Self> {
        let Shuffle { limits, folder, resident, .. } = &self.shuffle;
        let limits = Limits { runs: limits.runs.saturating_sub(resident.load(Relaxed)), ..*limits };
        let shuffle = Shuffle::with_order(KeyOrder::Exact(fields.clone()), limits, folder);
        let mut sorter = shuffle.sorter(0);
        for partition in partitions(&self.runs) {
            let mut records = self.partition(partition).open(0)?;
            while let Some((key, value)) = records.next()? {
                sorter.push(partition, key, value);
            }
        }
        sorter.finish()?;
        shuffle.finish(1)
    }
}

/// The partitions that have records, in order.
fn partitions(runs: &[Run]) -> BTreeSet<u32> {
    runs.iter().flat_map(|run| &run.sections).map(|section| section.partition).collect()
}
