//! Runs a step whose mappers and reducers are in this process.

use std::sync::Arc;

use anyhow::Result;

use super::feed::{self, Split};
use super::schedule::{self, Queue};
use super::{JobContext, Spool, TaskKind};
use crate::record::lines::BLOCK_BYTES;
use crate::shuffle::{Shuffle, Sorter};
use crate::storage::{InputFile, SplitInQuotes};
use crate::task::{Mapper, Peers, Program, Setup, Tally, write_file};

/// Small, so that threads end together; large beside the cost of opening a file.
const SPLIT_BYTES: u64 = 4 << 20;

/// On HDFS, finding where a split's lines start takes several requests.
const REMOTE_SPLIT_BYTES: u64 = 64 << 20;

/// Less input than this is not worth another thread.
const BYTES_PER_THREAD: u64 = 128 << 10;

pub fn run(
    job: &JobContext,
    program: &dyn Program,
    earlier: Vec<Arc<Spool>>,
    bytes: Option<u64>,
) -> Result<()> {
    // A wrong guess at where a record starts means mapping again, which a pipe does not allow.
    let may_guess = earlier.is_empty() && job.files.iter().all(|file| file.len.is_some());
    let (mut shuffle, tally) = (job.shuffle(None), job.totals.tally.lock().unwrap().clone());
    match map(job, program, earlier, bytes, &shuffle, may_guess) {
        Err(error) if error.is::<SplitInQuotes>() => {
            program.restart();
            shuffle = job.shuffle(None);
            *job.totals.tally.lock().unwrap() = tally;
            job.totals.tasks.lock().unwrap().clear();
            job.progress.take_bytes_in();
            job.progress.begin(TaskKind::Map, bytes);
            map(job, program, Vec::new(), bytes, &shuffle, false)?;
        }
        result => result?,
    }
    reduce(job, program, shuffle)?;
    program.verify(&job.totals.tally.lock().unwrap())
}

/// Each thread has one mapper, which takes splits in order and then helps with any stream left.
fn map(
    job: &JobContext,
    program: &dyn Program,
    earlier: Vec<Arc<Spool>>,
    bytes: Option<u64>,
    shuffle: &Shuffle,
    may_guess: bool,
) -> Result<()> {
    let share = bytes.map_or(SPLIT_BYTES, |bytes| bytes / (16 * job.threads as u64));
    let most =
        if job.files.iter().all(InputFile::is_local) { SPLIT_BYTES } else { REMOTE_SPLIT_BYTES };
    let size = job.options.split_size.unwrap_or(share.clamp(2 * BLOCK_BYTES as u64, most));
    let splits = feed::plan(
        &job.files,
        (job.step.input.paths.len()..).zip(earlier),
        program,
        size.max(1),
        may_guess,
    )?;
    let useful = match (bytes, job.options.split_size) {
        (None, _) => job.threads,
        (_, Some(_)) => splits.len(),
        (Some(bytes), None) => (bytes / BYTES_PER_THREAD) as usize + splits.len() / 64,
    };
    let threads = useful.clamp(1, job.threads);
    let peers = Some(&Peers::default());
    let setup = Setup { reducers: job.step.reducers, memory: job.budget.mapper(threads), peers };
    let queue = Queue::new(splits.len() + 1);
    schedule::side_by_side(threads, |number| {
        let mut tally = Tally::default();
        let result = program.mapper(setup).and_then(|mapper| {
            let sorter = shuffle.sorter(number);
            Worker { job, queue: &queue, mapper, sorter, tally: &mut tally, buffer: Vec::new() }
                .run(&splits)
        });
        job.merge_tally(tally);
        // An error outside any split comes after those in one.
        result.unwrap_or_else(|error| queue.fail((splits.len(), 0), error));
    });
    queue.finish()
}

struct Worker<'a> {
    job: &'a JobContext<'a>,
    queue: &'a Queue,
    mapper: Box<dyn Mapper + 'a>,
    sorter: Sorter<'a>,
    tally: &'a mut Tally,
    buffer: Vec<u8>,
}

impl Worker<'_> {
    fn run(mut self, splits: &[Split]) -> Result<()> {
        let queue = self.queue;
        let claimed = std::iter::from_fn(|| queue.claim().filter(|&index| index < splits.len()));
        let shared =
            (0..splits.len()).filter(|&index| queue.wants(index) && splits[index].is_shared());
        for index in claimed.chain(shared) {
            let mut line = 0;
            if let Err(error) = self.map_split(index, &splits[index], &mut line) {
                queue.fail((index, line), error);
                return Ok(());
            }
        }
        if queue.has_failed() {
            return Ok(());
        }
        drop(self.buffer);
        self.mapper.finish(&mut self.sorter)?;
        self.sorter.finish()
    }

    fn map_split(&mut self, index: usize, split: &Split, line: &mut u64) -> Result<()> {
        let Self { job, queue, mapper, sorter, tally, buffer } = self;
        let before = tally.records_in;
        job.timed(TaskKind::Map, index, split.describe(), |records| {
            split.read(&job.long_lines, buffer, line, |block| {
                mapper.map(block, sorter, tally)?;
                sorter.check()?;
                job.progress.read(block.bytes());
                *records = tally.records_in - before;
                Ok(queue.wants(index))
            })
        })
    }
}

fn reduce(job: &JobContext, program: &dyn Program, shuffle: Shuffle) -> Result<()> {
    let setup = Setup::alone(job.step.reducers, job.budget.per_thread());
    job.reduce(shuffle, job.threads, |partition| {
        let mut part = job.part(partition.number, None);
        let container =
            job.step.output.container.as_deref().filter(|_| job.step.output.folder.is_some());
        write_file(container, &mut part, job.step.reducers, |part| {
            partition.write(
                part,
                |key| program.group(key),
                |records, rows| {
                    let mut tally = Tally::default();
                    let result = program.reduce(setup, records, rows, &mut tally);
                    job.merge_tally(tally);
                    result
                },
            )
        })?;
        part.finish()
    })
}
