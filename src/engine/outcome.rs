//! What a step did: while it runs, and when it has ended, well or not.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;

use super::Spool;
use crate::task::Tally;

pub struct Outcome {
    /// Holds the rows if the step had no output folder.
    pub result: Result<Option<Spool>>,
    pub tally: Tally,
    /// In the order in which they started.
    pub tasks: Vec<TaskRecord>,
    /// Each reducer's input. It is empty if the map side failed.
    pub reducer_records: Vec<u64>,
    /// After unpacking.
    pub bytes_in: u64,
    pub rows_out: u64,
    /// What the shuffle wrote to scratch.
    pub bytes_spilled: u64,
    pub elapsed: Duration,
}

#[derive(Clone, Debug)]
pub struct TaskRecord {
    pub kind: TaskKind,
    pub number: usize,
    /// What a map task read, safe to show.
    pub input: String,
    /// Since the step began.
    pub start: Duration,
    pub end: Duration,
    /// Those that it read.
    pub records: u64,
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    Map,
    Reduce,
}

/// How far a step has come, for another thread to show.
#[derive(Default)]
pub struct Progress {
    reducing: AtomicBool,
    done: AtomicU64,
    /// Zero if it is not known.
    total: AtomicU64,
    bytes_in: AtomicU64,
}

impl Progress {
    /// Counts bytes of input, after unpacking.
    pub fn read(&self, bytes: u64) {
        self.bytes_in.fetch_add(bytes, Relaxed);
        self.advance(bytes);
    }

    /// The stage, the bytes that it has done, and those that it has in all if that is known.
    pub fn now(&self) -> (TaskKind, u64, Option<u64>) {
        let kind = if self.reducing.load(Relaxed) { TaskKind::Reduce } else { TaskKind::Map };
        (kind, self.done.load(Relaxed), Some(self.total.load(Relaxed)).filter(|&total| total > 0))
    }

    pub(super) fn begin(&self, kind: TaskKind, total: Option<u64>) {
        self.reducing.store(kind == TaskKind::Reduce, Relaxed);
        self.done.store(0, Relaxed);
        self.total.store(total.unwrap_or(0), Relaxed);
    }

    pub(super) fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Relaxed);
    }

    pub(super) fn take_bytes_in(&self) -> u64 {
        self.bytes_in.swap(0, Relaxed)
    }
}
