//! Shares numbered tasks among threads, so that the failure reported is always the earliest.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use anyhow::{Error, Result};

/// The error of a task that gave up because another failed. Any other is reported before it.
#[derive(Debug)]
pub struct Stopped;

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stopped, because another task failed")
    }
}

impl std::error::Error for Stopped {}

/// A place in the order of the work: a task, and a step within it.
pub type Turn = (usize, u64);

/// Hands out tasks in order, and none after one that has failed.
pub struct Queue {
    next: AtomicUsize,
    /// The first task that is not wanted.
    end: AtomicUsize,
    failure: Mutex<Option<((bool, Turn), Error)>>,
}

impl Queue {
    pub fn new(tasks: usize) -> Self {
        Self { next: AtomicUsize::new(0), end: AtomicUsize::new(tasks), failure: Mutex::new(None) }
    }

    pub fn claim(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Relaxed)).filter(|&task| self.wants(task))
    }

    /// Whether more work on the task could still change the outcome.
    pub fn wants(&self, task: usize) -> bool {
        task < self.end.load(Relaxed)
    }

    pub fn fail(&self, turn: Turn, error: Error) {
        self.end.fetch_min(turn.0, Relaxed);
        let rank = (error.is::<Stopped>(), turn);
        let mut failure = self.failure.lock().unwrap();
        if failure.as_ref().is_none_or(|(earlier, _)| rank < *earlier) {
            *failure = Some((rank, error));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failure.lock().unwrap().is_some()
    }

    pub fn finish(self) -> Result<()> {
        self.failure.into_inner().unwrap().map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// Runs `work` on this thread and on up to `threads - 1` more, giving each its number.
pub fn side_by_side(threads: usize, work: impl Fn(usize) + Sync) {
    let work = &work;
    thread::scope(|scope| {
        // If the system has no more threads to give, those that started do all the work.
        for worker in 1..threads {
            if thread::Builder::new().spawn_scoped(scope, move || work(worker)).is_err() {
                break;
            }
        }
        work(0);
    });
}

pub fn each(threads: usize, tasks: usize, work: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
    let queue = Queue::new(tasks);
    side_by_side(threads.min(tasks), |_| {
        while let Some(task) = queue.claim() {
            if let Err(error) = work(task) {
                queue.fail((task, 0), error);
            }
        }
    });
    queue.finish()
}
