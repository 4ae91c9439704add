//! The `--report` option of the commands that run the local engine.

use std::path::PathBuf;

use anyhow::Result;

use crate::report::Report;

#[derive(clap::Args, Default)]
pub struct ReportArgs {
    /// Write a page on the tasks, keys, counters and result, also after a failure
    #[arg(long, value_name = "FILE.html", help_heading = "Engine")]
    pub report: Option<PathBuf>,
}

impl ReportArgs {
    /// Gives `command` the report, if one is wanted, and writes it however the command ends.
    pub fn around<T>(&self, command: impl FnOnce(Option<&mut Report>) -> Result<T>) -> Result<T> {
        let Some(path) = &self.report else { return command(None) };
        let mut report = Report::new(path)?;
        let result = command(Some(&mut report));
        // A reader that has seen enough, as `head` has, is no failure.
        let error = result.as_ref().err().filter(|error| !super::exit::is_closed_pipe(error));
        match (report.write(error), error) {
            (Ok(()), _) => result,
            (Err(unwritten), None) => Err(unwritten),
            (Err(unwritten), Some(_)) => {
                eprintln!("mr-sim: {unwritten:#}");
                result
            }
        }
    }
}
