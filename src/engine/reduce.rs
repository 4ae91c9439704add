//! The reduce side of any step: partitions side by side, and a large one on several threads.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;

use super::in_order::InOrder;
use super::{Job, TaskKind, schedule};
use crate::shuffle::{Group, Records, Shuffle, Shuffled};

/// One reducer's input.
pub struct Partition<'a> {
    pub number: u32,
    pub records: u64,
    job: &'a Job<'a>,
    shuffled: &'a Shuffled,
    threads: usize,
    /// Its bytes that the progress bar does not show as done yet.
    unreported: AtomicU64,
}

impl Job<'_> {
    /// Runs every reducer, up to `threads` at once.
    pub fn reduce(
        &self,
        shuffle: Shuffle,
        threads: usize,
        work: impl Fn(&Partition) -> Result<()> + Sync,
    ) -> Result<()> {
        let shuffled = &shuffle.finish(self.threads)?;
        self.log.bytes_spilled.store(shuffled.spilled_bytes(), Relaxed);
        let sizes = shuffled.sizes(self.step.reducers);
        *self.log.reducer_records.lock().unwrap() = sizes.iter().map(|size| size.records).collect();
        let total = sizes.iter().map(|size| size.bytes).sum::<u64>();
        self.progress.begin(TaskKind::Reduce, Some(total));
        self.each(shuffled.threads(threads), sizes.len(), |index| {
            let (number, size) = (index as u32, sizes[index]);
            if let Some(tap) = &self.options.tap {
                tap.reducer_input(number, &mut shuffled.partition(number).open(0)?)?;
            }
            // Threads go by size, so that skewed partitions end together.
            let threads = (self.threads as u64 * size.bytes).div_ceil(total.max(1)).max(1) as usize;
            let threads = shuffled.threads(threads);
            let unreported = AtomicU64::new(size.bytes);
            let partition = Partition {
                number,
                records: size.records,
                job: self,
                shuffled,
                threads,
                unreported,
            };
            self.timed(TaskKind::Reduce, index, String::new(), |records| {
                *records = size.records;
                work(&partition)
            })?;
            self.progress.advance(partition.unreported.into_inner());
            Ok(())
        })
    }
}

impl Partition<'_> {
    /// All its records, on this thread.
    pub fn read(&self) -> Result<Records<'_>> {
        self.shuffled.partition(self.number).open(0)
    }

    /// Has `work` turn ranges of its records into text, side by side, and writes that in order. Keys
    /// of one `group` stay in one range. `work` runs at least once, and should write in large pieces.
    pub fn write(
        &self,
        out: &mut (dyn Write + Send),
        group: impl Fn(&[u8]) -> &[u8] + Sync,
        work: impl Fn(&mut Records, &mut dyn Write) -> Result<()> + Sync,
    ) -> Result<()> {
        let buffer_bytes = self.job.budget.per_thread();
        let mut pieces = self.shuffled.partition(self.number);
        pieces.cut(self.threads, buffer_bytes / 2, &group as Group)?;
        let bytes = pieces.bytes() / pieces.count() as u64;
        let in_order = InOrder::new(out, self.threads, buffer_bytes.min(64 << 20));
        schedule::each(self.threads, pieces.count(), |number| {
            let mut piece = in_order.piece(number);
            work(&mut pieces.open(number)?, &mut piece)?;
            self.unreported.fetch_sub(bytes, Relaxed);
            self.job.progress.advance(bytes);
            Ok(piece.finish()?)
        })
    }
}
