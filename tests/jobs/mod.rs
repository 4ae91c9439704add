//! The built-in jobs, under `mr-sim run`, in pipes and as tasks.

mod cases;
mod properties;
mod ways;

use std::fs;

use crate::kit::{Scratch, repo};

/// A folder with the jobs' fixtures in it.
fn with_fixtures() -> Scratch {
    let scratch = Scratch::new();
    for entry in fs::read_dir(repo("fixtures")).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            scratch.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
        }
    }
    scratch
}
