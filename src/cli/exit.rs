//! The one place where an error becomes a message and an exit status.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use crate::task::Usage;
use crate::task::wire::FAILED;

pub fn finish(program: &str, result: anyhow::Result<ExitCode>) -> ExitCode {
    let error = match result {
        Ok(status) => return status,
        Err(error) if is_closed_pipe(&error) => return ExitCode::SUCCESS,
        Err(error) => error,
    };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // One write, since a pipe's programs fail together. If stderr is closed, the status still tells.
    let _ = io::stderr().write_all(format!("{program}: {error:#}\n").as_bytes());
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// Tells the rest of a pipe that `culprit` has failed.
pub fn mark(culprit: &str) {
    if !io::stdout().is_terminal() {
        // If this cannot be written, nobody is reading.
        let _ = io::stdout().write_all(&[FAILED, culprit.as_bytes(), b"\n"].concat());
    }
}

/// Whoever read our rows has seen enough, as with `| head`.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
