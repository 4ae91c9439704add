//! One file of a step's input.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::codec::Codec;
use super::format::Text;
use super::replay::Replays;
use super::{Blocks, FileSystem, Kind, Local, ReadAt, Reading, Status, cannot_read, local, splits};
use crate::record::place::{Anchor, Place};

#[derive(Clone, Debug)]
pub struct InputFile {
    /// Which of the step's paths named it, from 0.
    pub input: usize,
    pub path: PathBuf,
    /// With none, it is a pipe or the like, which can be read only once and in order.
    pub len: Option<u64>,
    pub codec: Option<Codec>,
    /// What the file was when it was listed.
    pub status: Status,
    file_system: Arc<dyn FileSystem>,
    /// The file that it stands in for.
    original: Option<PathBuf>,
    pub(super) replays: Replays,
}

impl InputFile {
    pub fn new(
        file_system: Arc<dyn FileSystem>,
        input: usize,
        path: PathBuf,
        status: Status,
    ) -> Result<Self> {
        let status = file_system.pin(&path, status).with_context(|| cannot_read(&path))?;
        Self::listed(file_system, input, path, status)
    }

    /// A file whose `status` is that of an `InputFile` in another process.
    pub fn listed(
        file_system: Arc<dyn FileSystem>,
        input: usize,
        path: PathBuf,
        status: Status,
    ) -> Result<Self> {
        let codec = Codec::of(&path).with_context(|| cannot_read(&path))?;
        let len = (status.kind == Kind::File).then_some(status.len);
        let replays = Replays::default();
        Ok(Self { input, path, len, codec, status, file_system, original: None, replays })
    }

    /// The same file, as another file system names it.
    pub fn moved(self, file_system: Arc<dyn FileSystem>, path: PathBuf) -> Self {
        Self { file_system, path, ..self }
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.len.is_none() && self.path.as_os_str() == "-"
    }

    /// The local file at `path`, which tasks and messages will take for this one.
    pub fn stand_in(&self, path: PathBuf) -> Result<Self> {
        let status = Local.stat(&path)?;
        let file = Self::new(Arc::new(Local), self.input, path, status)?;
        Ok(Self { original: Some(self.name().into()), ..file })
    }

    /// What messages call it.
    pub fn name(&self) -> &Path {
        if self.is_stdin() {
            Path::new("stdin")
        } else {
            self.original.as_ref().unwrap_or(&self.path)
        }
    }

    /// A path that leads to it.
    pub fn location(&self) -> &Path {
        if self.is_stdin() { Path::new("/dev/stdin") } else { &self.path }
    }

    pub fn is_local(&self) -> bool {
        self.file_system.is_local(&self.path)
    }

    /// Its length, if it may be cut into ranges for `blocks`.
    pub fn splittable_len(&self, reading: Reading) -> Option<u64> {
        self.len.filter(|_| {
            let is_plain = self.codec.is_none() && reading.has_ascii_line_ends();
            reading.is_columnar || is_plain && !reading.is_from_mapper
        })
    }

    /// Opens it for reading at any offset. It must not be a pipe.
    pub fn open_raw(&self) -> io::Result<Arc<dyn ReadAt>> {
        self.file_system.open(&self.path, &self.status)
    }

    /// Its text, unpacked.
    pub fn open(&self) -> Result<Box<dyn Read + Send>> {
        self.open_for(Reading::default()).with_context(|| cannot_read(self.name()))
    }

    fn open_for(&self, reading: Reading) -> io::Result<Box<dyn Read + Send>> {
        let unpack = |source: Box<dyn Read + Send>| -> io::Result<Box<dyn Read + Send>> {
            Ok(match self.codec {
                Some(codec) => Box::new(Text::new(codec.decoder(source))),
                None => Box::new(Text::new(source)),
            })
        };
        let Some(len) = self.len else {
            return self.replays.open(&self.path, || match self.is_stdin() {
                true => unpack(local::stdin()?),
                false => unpack(Box::new(File::open(&self.path)?)),
            });
        };
        let file = self.open_raw()?;
        let end = match self.splittable_len(reading) {
            Some(_) => splits::end_of_last_line(&*file, len)?,
            None => len,
        };
        unpack(file.stream(0..end))
    }

    /// The records of the whole file, or of one of the ranges into which it has been cut. Ranges
    /// that touch share out the records exactly, wherever the cuts are.
    pub fn blocks(&self, range: Option<Range<u64>>, reading: Reading) -> Result<Blocks> {
        self.open_blocks(range, reading).with_context(|| cannot_read(self.name()))
    }

    fn open_blocks(&self, range: Option<Range<u64>>, reading: Reading) -> io::Result<Blocks> {
        let top = Place::top(self.input, self.name());
        let is_local = self.is_local();
        let (Some(range), Some(len)) = (range, self.len) else {
            let blocks = Blocks::new(self.open_for(reading)?, top, reading);
            let is_plain = self.splittable_len(reading).is_some();
            return Ok(if is_local && is_plain { blocks.placed_by_offset() } else { blocks });
        };
        let file = self.open_raw()?;
        let records = splits::whole_records(&file, len, range, reading.quoted)?;
        let anchor = if is_local { Anchor::Offset } else { Anchor::Split }(records.start);
        let place = Place { anchor, ..top };
        let blocks = Blocks::new(splits::read(file, records.clone()), place, reading);
        let blocks = if is_local { blocks.placed_by_offset() } else { blocks };
        Ok(if records.end < len { blocks.before_another_split(&records) } else { blocks })
    }
}
