//! Runs built-in jobs on real Hadoop: a chain becomes a script of `hadoop` commands.

mod client;
mod executables;
mod heads;
mod installation;
mod log;
mod script;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::jobs::chain::Stage;
use crate::step::Input;
pub use client::{Finished, Verbosity};
pub use heads::ClusterHeads;
pub use installation::{program, streaming_jar};
pub use script::Script;

/// What the user asked for. Its input and output paths are the cluster's.
pub struct Request {
    /// Settled.
    pub stages: Vec<Stage>,
    pub input: Input,
    pub output: PathBuf,
    pub reducers: Option<u32>,
    /// Each is `name=value`.
    pub settings: Vec<OsString>,
    pub bin_dir: Option<PathBuf>,
    pub hadoop: PathBuf,
    pub jar: PathBuf,
}

/// Whether a property would change how Hadoop cuts, sorts or writes our executables' lines.
pub fn changes_protocol(property: &str) -> bool {
    let prefixes = ["stream.map.", "stream.reduce.", "stream.num.", "stream.non.zero."];
    let suffixes = ["comparator.class", "partitioner.class"];
    prefixes.iter().any(|prefix| property.starts_with(prefix))
        || suffixes.iter().any(|suffix| property.ends_with(suffix))
}

type Words = Vec<OsString>;

/// A command from words of mixed types.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$(std::ffi::OsString::from(&$word)),*] };
}
use words;
