//! Reads the first lines of inputs that lie on the cluster.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::client::{cannot_start, command, succeed};
use super::words;
use crate::hadoop::{comma_list, literal_glob};
use crate::jobs::{Heads, head_of};
use crate::record::place::Place;
use crate::record::show::Shown;
use crate::step::{Input, Subfolders};

pub struct ClusterHeads<'a> {
    pub hadoop: &'a Path,
    pub input: &'a Input,
}

impl Heads for ClusterHeads<'_> {
    fn head(&mut self, wanted: Option<usize>) -> Result<Vec<u8>> {
        for (input, list) in self.input.paths.iter().enumerate() {
            if wanted.is_some_and(|wanted| wanted != input) {
                continue;
            }
            for glob in comma_list(list.as_os_str()) {
                let mut ls = words![self.hadoop, "fs", "-ls"];
                ls.extend((self.input.subfolders == Subfolders::Read).then(|| "-R".into()));
                ls.push(glob.into());
                for file in succeed(&ls)?.lines().filter_map(|line| data_file(line, glob)) {
                    if let Some(head) = self.read(input, file)? {
                        return Ok(head);
                    }
                }
            }
        }
        Ok(Vec::new())
    }
}

impl ClusterHeads<'_> {
    fn read(&self, input: usize, file: &Path) -> Result<Option<Vec<u8>>> {
        let text = words![self.hadoop, "fs", "-text", literal_glob(file)];
        let reader = command(&text).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut reader = reader.with_context(|| cannot_start(&text))?;
        let place = Place::top(input, Shown::path(file).to_string());
        // Closing the pipe ends the reader, however long the file is.
        let head = head_of(reader.stdout.take().expect("it is piped"), &place);
        let status = reader.wait()?;
        let head = head?;
        ensure!(head.is_some() || status.success(), "`hadoop fs -text` cannot read {place}");
        Ok(head)
    }
}

/// The path in a line of `-ls`, if it is a file with something in it that a job would read.
fn data_file<'l>(line: &'l [u8], glob: &OsStr) -> Option<&'l Path> {
    // Mode, replicas, owner, group, size, date, time and path; names may have spaces in them.
    let is_time = |text: &[u8]| matches!(text, [b' ', _, _, b':', _, _, b' ']);
    let time = line.windows(7).position(is_time).filter(|_| line.starts_with(b"-"))?;
    let size =
        line[..time].fields_with(|it| it == ' ').collect::<Vec<_>>().into_iter().nth_back(1)?;
    let path = Path::new(OsStr::from_bytes(&line[time + 7..]));
    let depth = Path::new(glob).components().count().min(path.components().count());
    let mut below = path.iter().skip(depth.saturating_sub(1));
    let is_hidden = below.any(|name| matches!(name.as_bytes(), [b'_' | b'.', ..]));
    (size != b"0" && !is_hidden).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_visible_files_with_content_are_read() {
        for (start, path, is_read) in [
            ("-rw-r--r--   3 ann Domain Users  12", "/_top/in/a 10:30 b", true),
            ("-rw-r--r--   3 ann staff          0", "/_top/in/empty", false),
            ("drwxr-xr-x   - ann staff       4096", "/_top/in/folder", false),
            ("-rw-r--r--   3 ann staff         12", "/_top/in/_logs/a", false),
            ("-rw-r--r--   3 ann staff         12", "/_top/in/.a.crc", false),
        ] {
            let line = format!("{start} 2017-12-28 09:05 {path}");
            let found = data_file(line.as_bytes(), "/_top/in".as_ref());
            assert_eq!(found, is_read.then_some(Path::new(path)), "{line}");
        }
    }
}
