//! Cities from a MaxMind `.mmdb` database.

use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashMap;
use maxminddb::{LookupResult, MaxMindDbError, Reader, path};

use crate::record::show::Shown;

/// The format puts this before its metadata, within the file's last `METADATA_BYTES`.
pub const MARKER: &[u8] = b"\xAB\xCD\xEFMaxMind.com";
const METADATA_BYTES: u64 = 128 << 10;

const FALLBACK_LANG: &str = "en";

/// Leaves `file` at its start.
pub fn has_marker(file: &mut File) -> io::Result<bool> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(false);
    }
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(metadata.len().saturating_sub(METADATA_BYTES)))?;
    file.read_to_end(&mut tail)?;
    file.rewind()?;
    Ok(memchr::memmem::rfind(&tail, MARKER).is_some())
}

pub struct Database {
    reader: Reader<Vec<u8>>,
    lang: String,
    /// The start of any error message.
    damaged: String,
}

/// Cities by their record's offset. Many networks share a record, and decoding one costs far more
/// than finding it.
#[derive(Default)]
pub struct Names(HashMap<usize, Box<[u8]>>);

impl Database {
    pub fn open(path: &Path, lang: &str) -> Result<Self> {
        let name = Shown(path.as_os_str().as_encoded_bytes());
        let damaged = format!("the --geo file {name} is a damaged MaxMind database");
        let reader = Reader::open_readfile(path).with_context(|| damaged.clone())?;
        Ok(Self { reader, lang: lang.to_owned(), damaged })
    }

    /// Empty if there is none.
    pub fn city<'a>(&self, address: IpAddr, names: &'a mut Names) -> Result<&'a [u8]> {
        if address.is_ipv6() && self.reader.metadata().ip_version == 4 {
            return Ok(b"");
        }
        let damaged = || self.damaged.clone();
        let found = self.reader.lookup(address).with_context(damaged)?;
        let Some(offset) = found.offset() else { return Ok(b"") };
        Ok(match names.0.entry(offset) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.name(&found).with_context(damaged)?),
        })
    }

    fn name(&self, found: &LookupResult<'_, Vec<u8>>) -> Result<Box<[u8]>, MaxMindDbError> {
        for lang in [self.lang.as_str(), FALLBACK_LANG] {
            if let Some(name) = found.decode_path::<&str>(&path!["city", "names", lang])? {
                return Ok(super::as_field(name.as_bytes()));
            }
        }
        Ok(Box::default())
    }
}
