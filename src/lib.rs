//! MapReduce jobs that speak Hadoop Streaming's protocol, and an engine that runs them.

mod check;
mod cli;
mod engine;
#[cfg(test)]
mod fuzz;
mod generate;
mod geo;
mod hadoop;
mod jobs;
mod record;
mod report;
mod shapes;
mod shuffle;
mod step;
mod submit;
mod task;

use std::process::ExitCode;

use cli::half::Half;
pub use jobs::Job;

/// For this package's own executables.
#[doc(hidden)]
pub mod built_in {
    pub use crate::jobs::{
        AD_CTR, AD_PV, AD_PV_SORT, AGE_SCORE, ALL, CLICK_JOIN, CLICK_TOP, FLOW, FLOW_PROVINCE,
        FLOW_SORT, GROUP, JOIN, LOG_CLEAN, LOG_COUNT, LOG_TOP, MOVIE_TOP, ORDER, TOP, WORDCOUNT,
    };
}

/// The whole `main` of the executable `NAME_map`.
pub fn mapper(job: &Job) -> ExitCode {
    Half::Map.main(job)
}

/// The whole `main` of the executable `NAME_reduce`.
pub fn reducer(job: &Job) -> ExitCode {
    Half::Reduce.main(job)
}

/// The whole `main` of an executable with `mr-sim`'s commands, such as `run` and `submit`, for
/// these jobs. `name` is what its messages call it.
pub fn main(name: &str, jobs: &[&Job]) -> ExitCode {
    cli::main(name, jobs)
}
