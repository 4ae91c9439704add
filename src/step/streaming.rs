//! The work of a Streaming job: its commands, and how records reach and leave them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use crate::shuffle::key_spec::KeyFields;
use crate::shuffle::partition::Partitioner;

#[derive(Clone, Debug)]
pub struct Streaming {
    pub input_format: InputFormat,
    pub split_sizes: SplitSizes,
    pub mapper: Mapper,
    pub combiner: Option<Reducer>,
    pub reducer: Reducer,
    pub map_pipes: Pipes,
    /// Those of the combiner too.
    pub reduce_pipes: Pipes,
    pub partitioner: Partitioner,
    /// Without one, keys sort as bytes.
    pub comparator: Option<KeyFields>,
    /// Goes between key and value in a part.
    pub output_separator: Vec<u8>,
    /// The variables of `-cmdenv`.
    pub environment: Vec<(OsString, OsString)>,
    /// Every property that is set, under its current name and with `${…}` expanded.
    pub properties: BTreeMap<String, String>,
    /// How long a command may go without reading, writing or reporting.
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// Keys are byte offsets, and values are lines, or records ended by `delimiter`.
    Text { delimiter: Option<Vec<u8>> },
    /// Lines, cut into key and value at the first `separator`.
    KeyValue { separator: u8 },
    /// As `Text`, with this many lines for each map task.
    Lines(u64),
    /// As `Text`, with files pooled into map tasks of about this many bytes.
    Combined(u64),
}

/// The terms of Hadoop's formula for the size of a split.
#[derive(Clone, Copy, Debug)]
pub struct SplitSizes {
    pub maps: u64,
    pub least: u64,
    pub block: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mapper {
    /// The program, then its arguments.
    Command(Vec<OsString>),
    Identity,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reducer {
    /// The program, then its arguments.
    Command(Vec<OsString>),
    Identity,
}

/// How a command reads and prints records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipes {
    pub input: Feed,
    /// With none, the whole line is the key, and there is no value.
    pub output: Option<Cut>,
}

/// What a command reads of each record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Feed {
    Key,
    Value,
    Both { separator: Vec<u8> },
}

/// A printed line's key is what comes before its `fields`th separator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    pub separator: Vec<u8>,
    pub fields: usize,
}
