//! Undoes what a job has made when it is done with it, or when SIGINT or SIGTERM ends it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once, PoisonError, RwLock};
use std::{fs, io, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

type Undo = Box<dyn Fn() + Send + Sync>;

/// Shared by whoever makes or undoes something. A signal takes it for good.
static GATE: RwLock<()> = RwLock::new(());
static PENDING: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());

/// Undoes its thing when dropped.
pub struct Guard(u64);

/// Makes a thing and notes how to undo it, with no moment between at which a signal would miss it.
/// Neither closure may use a guard itself.
pub fn guard<T, U>(make: impl FnOnce() -> Result<(T, U)>) -> Result<(T, Guard)>
where
    U: Fn() + Send + Sync + 'static,
{
    static NEXT: AtomicU64 = AtomicU64::new(0);
    static WATCHING: Once = Once::new();
    let mut watching = Ok(());
    WATCHING.call_once(|| watching = watch_signals());
    watching.context("cannot watch for signals")?;
    uninterrupted(|| {
        let (thing, undo) = make()?;
        let id = NEXT.fetch_add(1, Relaxed);
        PENDING.lock().unwrap().insert(id, Box::new(undo));
        Ok((thing, Guard(id)))
    })
}

/// Runs `work` wholly before a signal's clean-up, or never.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _open = GATE.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

impl Guard {
    /// Leaves the thing as it is.
    pub fn dismiss(self) {
        PENDING.lock().unwrap().remove(&self.0);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        uninterrupted(|| {
            let undo = PENDING.lock().unwrap().remove(&self.0);
            undo.inspect(|undo| undo());
        });
    }
}

fn watch_signals() -> io::Result<()> {
    // Catching SIGXFSZ turns a limit on file size into a write error.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            let _closed = GATE.write();
            PENDING.lock().unwrap().values().rev().for_each(|undo| undo());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

/// Removes a folder that other threads may still be adding to.
pub fn remove_folder(folder: &Path) {
    for _ in 0..100 {
        if !fs::remove_dir_all(folder)
            .is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty)
        {
            return;
        }
    }
}
