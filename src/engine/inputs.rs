//! From a step's input paths to the files that it reads.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Refused, glob};
use crate::hadoop::comma_list;
use crate::record::codec::{self, Codec, Text};
use crate::record::replay::Replays;
use crate::record::show::Shown;
use crate::step::{Input, Subfolders};
use crate::task::Usage;

/// How input paths are understood.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// Each is a glob, and a hidden name is skipped even when it is given in full.
    Hadoop,
    /// One that exists is that file, whatever its name, and `-` is stdin. Any other is a comma list
    /// of globs.
    Shell,
}

#[derive(Clone, Debug)]
pub struct InputFile {
    /// Which of the step's paths named it, from 0.
    pub input: usize,
    pub path: PathBuf,
    /// With none, it is a pipe or the like, which can be read only once and in order.
    pub len: Option<u64>,
    pub codec: Option<Codec>,
    /// The file that it stands in for.
    original: Option<PathBuf>,
    replays: Replays,
}

impl InputFile {
    fn is_stdin(&self) -> bool {
        self.len.is_none() && self.path.as_os_str() == "-"
    }

    /// The file at `path`, which tasks and messages will take for this one.
    pub fn stand_in(&self, path: PathBuf) -> io::Result<Self> {
        let len = Some(fs::metadata(&path)?.len());
        Ok(Self { path, len, original: Some(self.name().into()), ..self.clone() })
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

    /// Its text, unpacked.
    pub fn open(&self) -> Result<Box<dyn Read + Send>> {
        match self.len {
            Some(_) => self.open_afresh(),
            None => self.replays.open(&self.path, || self.open_afresh()),
        }
    }

    fn open_afresh(&self) -> Result<Box<dyn Read + Send>> {
        if self.is_stdin() {
            // A longer pipe lets the writer run while a block is parsed. It is no loss if refused.
            #[cfg(target_os = "linux")]
            let _ = rustix::pipe::fcntl_setpipe_size(io::stdin(), 1 << 20);
            return Ok(Box::new(Text::new(io::stdin())));
        }
        codec::open(&self.path).with_context(|| cannot_read(&self.path))
    }
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", Shown::path(path))
}

/// The files in the order of the paths, and of their names within each.
pub fn list(input: &Input, naming: Naming) -> Result<Vec<InputFile>> {
    let mut listing = Listing {
        files: Vec::new(),
        input: 0,
        naming,
        subfolders: input.subfolders,
        replays: input.replays.clone(),
        within: Vec::new(),
    };
    for (index, path) in input.paths.iter().enumerate() {
        listing.input = index;
        match naming {
            Naming::Hadoop => listing.add_glob(path)?,
            Naming::Shell if path.as_os_str() == "-" => listing.add_stdin()?,
            Naming::Shell if path.symlink_metadata().is_ok() => listing.add_path(path)?,
            Naming::Shell => {
                for path in comma_list(path.as_os_str()).map(Path::new) {
                    if path.exists() { listing.add_path(path) } else { listing.add_glob(path) }?;
                }
            }
        }
    }
    Ok(listing.files)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]))
}

struct Listing {
    files: Vec<InputFile>,
    input: usize,
    naming: Naming,
    subfolders: Subfolders,
    replays: Replays,
    /// The folders being read, outermost first, with their links resolved.
    within: Vec<PathBuf>,
}

impl Listing {
    fn add_stdin(&mut self) -> Result<()> {
        if self.files.iter().any(InputFile::is_stdin) {
            bail!(Usage("stdin (-) can be read only once".into()));
        }
        self.push("-".into(), None, None);
        Ok(())
    }

    fn add_glob(&mut self, pattern: &Path) -> Result<()> {
        let (hidden, paths): (Vec<_>, Vec<_>) =
            glob::expand(pattern)?.into_iter().partition(|path| is_hidden(path));
        if paths.is_empty() {
            let cause = if !hidden.is_empty() {
                "matches only names that start with _ or ., which are skipped"
            } else if pattern
                .as_os_str()
                .as_encoded_bytes()
                .iter()
                .any(|byte| b"*?[{".contains(byte))
            {
                "matches no file"
            } else {
                "does not exist"
            };
            bail!(Refused(format!("the input {} {cause}", Shown::path(pattern))));
        }
        paths.iter().try_for_each(|path| self.add_path(path))
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).with_context(|| cannot_read(path))?;
        match self.subfolders {
            _ if !metadata.is_dir() => self.add_file(path, &metadata),
            _ if self.within.is_empty() => self.add_folder(path),
            Subfolders::Read => self.add_folder(path),
            Subfolders::Skip => Ok(()),
            Subfolders::Refuse => {
                let option = match self.naming {
                    Naming::Hadoop => "-D mapreduce.input.fileinputformat.input.dir.recursive=true",
                    Naming::Shell => "--recursive",
                };
                let path = Shown::path(path);
                bail!(Refused(format!(
                    "{path} is a folder within an input folder; {option} reads it too"
                )))
            }
        }
    }

    fn add_file(&mut self, path: &Path, metadata: &Metadata) -> Result<()> {
        let codec = Codec::of(path).with_context(|| cannot_read(path))?;
        let len = metadata.is_file().then_some(metadata.len());
        self.push(path.to_owned(), len, codec);
        Ok(())
    }

    fn push(&mut self, path: PathBuf, len: Option<u64>, codec: Option<Codec>) {
        let replays = self.replays.clone();
        self.files.push(InputFile { input: self.input, path, len, codec, original: None, replays });
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let real = folder.canonicalize().with_context(|| cannot_read(folder))?;
        if self.within.contains(&real) {
            bail!(Refused(format!("{} is a link to a folder that holds it", Shown::path(folder))));
        }
        let entries =
            fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.with_context(|| cannot_read(folder))?;
        paths.retain(|path| !is_hidden(path));
        paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        self.within.push(real);
        paths.iter().try_for_each(|path| self.add_path(path))?;
        self.within.pop();
        Ok(())
    }
}
