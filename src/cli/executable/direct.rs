//! A task that reads its ranges and writes its part by itself, past the JVM.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result, bail, ensure};
use bstr::ByteSlice;

use super::reduce::ToHadoop;
use super::{decoded, raw_stdout};
use crate::record::lines::{count_lines, lines};
use crate::record::show::Shown;
use crate::storage::hdfs::{self, Cluster, Config, Location};
use crate::storage::ranges::{self, FileRange};
use crate::storage::{Anywhere, NewFile, Reading, SplitInQuotes};
use crate::task::direct::{COUNTERS, HDFS, PARTS, RECORDS_READ, Retry, WORKING_FOLDER};
use crate::task::stdio::{LineWriter, Task, map_range};
use crate::task::{Mapper, Program, Tally};

/// How another run could avoid a task's failure.
pub fn retry(error: &Error) -> Option<Retry> {
    (error.downcast_ref::<Retry>().copied())
        .or(error.is::<SplitInQuotes>().then_some(Retry::Uncut))
        .or(hdfs::Failure::is_cause_of(error).then_some(Retry::Fed))
}

/// Hadoop's client does not print the status of a task's last attempt, so the task's log has it too.
pub fn exit_for(retry: Retry, program: &str) -> ExitCode {
    let _ = writeln!(io::stderr(), "{program}: the task exited with status {}", retry as u8);
    ExitCode::from(retry as u8)
}

/// Gives the HDFS client the settings that worked for `submit`.
fn connect(task: &Task) -> Result<()> {
    let settings = decoded(task.property(HDFS).unwrap_or("{}".into()).as_encoded_bytes());
    let settings = serde_json::from_slice(settings.as_encoded_bytes()).context(HDFS)?;
    let user = task.property("mapreduce.job.user.name").unwrap_or_default();
    Cluster::set_up(Config(settings), None, Some(user.to_string_lossy().into()));

    // If `submit` has misread the configuration, it has listed other files than Hadoop would.
    let believed = task.property(WORKING_FOLDER).map(|it| decoded(it.as_encoded_bytes()));
    match (believed, task.property("mapreduce.job.working.dir")) {
        (Some(believed), Some(real)) if !Path::new(&real).starts_with(&believed) => {
            let (real, believed) = (real.display(), believed.display());
            Err(Error::msg(format!("Hadoop's paths start from {real}, not {believed}"))
                .context(Retry::Fed))
        }
        _ => Ok(()),
    }
}

/// Maps the ranges that are listed on stdin.
pub fn map(
    task: &Task,
    program: &dyn Program,
    mapper: &mut dyn Mapper,
    out: &mut LineWriter<impl Write>,
    tally: &mut Tally,
) -> Result<()> {
    hdfs::read_on_this_thread();
    connect(task)?;
    let mut text = Vec::new();
    io::stdin().read_to_end(&mut text).context("cannot read stdin")?;
    for line in lines(&text) {
        // NLineInputFormat puts the line's offset before it.
        for split in ranges::from_line(line.rsplit_str("\t").next().unwrap_or(line))? {
            let reading = program.reading(split.file.input);
            if let Err(error) = map_range(&split, reading, mapper, out, tally) {
                let FileRange { file, range } = split;
                let before = FileRange { file, range: range.map(|range| 0..range.start) };
                return Err(if ends_in_quotes(&before, reading) {
                    error.context(Retry::Uncut)
                } else {
                    error
                });
            }
        }
    }
    tally.add(COUNTERS, RECORDS_READ, tally.records_in as i64);
    Ok(())
}

/// A range that starts inside a quoted cell reads nonsense, so its own error would mislead.
fn ends_in_quotes(FileRange { file, range }: &FileRange, reading: Reading) -> bool {
    let read_through = || {
        let (mut blocks, mut buffer) = (file.blocks(range.clone(), reading)?, Vec::new());
        while blocks.next(&mut buffer, |_| {})?.is_some() {}
        anyhow::Ok(())
    };
    reading.quoted.is_some()
        && range.as_ref().is_some_and(|range| !range.is_empty())
        && read_through().is_err_and(|error| error.is::<SplitInQuotes>())
}

/// A reducer's part file. It lies in the folder of the task's attempt, which Hadoop moves into
/// the output only if this attempt is the one that counts.
pub struct Part {
    sink: Sink,
    path: PathBuf,
    rows: u64,
}

enum Sink {
    File(NewFile),
    Hadoop(ToHadoop),
}

/// Our HDFS client fails to write while the NameNode still offers a DataNode that has died.
/// Hadoop's client avoids such a node, so it writes for the attempts after this many.
const DIRECT_ATTEMPTS: u32 = 2;

impl Part {
    /// None if Hadoop is to write the parts of all reducers.
    pub fn create(task: &Task, is_text: bool) -> Result<Option<Self>> {
        let Some(output) = task.property(PARTS) else { return Ok(None) };
        connect(task)?;
        let path =
            path_of_part(task, decoded(output.as_encoded_bytes()).as_ref()).context(Retry::Fed)?;
        let id = task.property("mapreduce.task.attempt.id").unwrap_or_default();
        let attempt = id.to_string_lossy().rsplit('_').next().and_then(|it| it.parse().ok());
        let sink = match is_text && attempt >= Some(DIRECT_ATTEMPTS) {
            true => Sink::Hadoop(ToHadoop(raw_stdout()?)),
            false => Sink::File(Anywhere.create(&path).with_context(|| cannot_write(&path))?),
        };
        Ok(Some(Self { sink, path, rows: 0 }))
    }

    pub fn close(self, tally: &mut Tally) -> Result<()> {
        tally.rows_out.get_or_insert(self.rows);
        let closed = match self.sink {
            Sink::File(file) => file.close(),
            // Hadoop has been told to make no empty part.
            Sink::Hadoop(_) if self.rows == 0 => {
                Anywhere.create(&self.path).and_then(NewFile::close)
            }
            Sink::Hadoop(_) => Ok(()),
        };
        closed.with_context(|| cannot_write(&self.path))
    }
}

impl Write for Part {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = match &mut self.sink {
            Sink::File(file) => file.write(bytes),
            Sink::Hadoop(stdout) => stdout.write(bytes),
        }?;
        self.rows += count_lines(&bytes[..count]);
        Ok(count)
    }

    /// Nobody reads the part before it is closed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn path_of_part(task: &Task, output: &Path) -> Result<PathBuf> {
    let compresses = task.property("mapreduce.output.fileoutputformat.compress");
    ensure!(
        compresses.is_none_or(|it| !it.eq_ignore_ascii_case("true")),
        "the cluster compresses parts"
    );
    let number = task.property("mapreduce.task.partition").and_then(|it| it.to_str()?.parse().ok());
    let number: u32 = number.context("the task has no number")?;
    let folder = task.property("mapreduce.task.output.dir").context("the task has no folder")?;
    let folder = folder.to_string_lossy();
    // Java may have spoiled the characters of the output's name, so only the end is used.
    let attempt = match folder.rsplitn(5, '/').collect::<Vec<_>>()[..] {
        [attempt, "_temporary", run, "_temporary", _] => {
            format!("_temporary/{run}/_temporary/{attempt}")
        }
        _ => bail!("the task's folder, {folder}, is not one of FileOutputCommitter's"),
    };
    // `mr-sim exec` makes the folder itself, and keeps it elsewhere until the job ends.
    let folder = match Location::of(folder.strip_prefix("file:").unwrap_or(&folder).as_ref()) {
        Ok(Location::Local(made)) if made.is_dir() => made,
        _ => output.join(attempt),
    };
    Ok(folder.join(format!("part-{number:05}")))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", Shown::path(path))
}
