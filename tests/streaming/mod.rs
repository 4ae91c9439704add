//! `mr-sim streaming`.

mod arguments;
mod failures;
mod recorded;
mod robustness;
mod task_folders;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::kit::Scratch;

/// Reads `in` and writes `out`.
const JOB: &str = "-input in -output out";

/// A folder with a small input in `in/a`.
fn small() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in/a", "b\t1\na\t2\n");
    scratch
}

fn script(scratch: &Scratch, name: &str, body: &str) {
    scratch.write(name, format!("#!/bin/bash\n{body}\n"));
    fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}
