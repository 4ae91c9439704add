//! MapReduce jobs that speak Hadoop Streaming's protocol, and an engine that runs them.

#[doc(hidden)]
pub mod cli;
mod engine;
#[cfg(test)]
mod fuzz;
mod generate;
mod geo;
mod hadoop;
mod record;
mod shuffle;
mod step;
mod task;
