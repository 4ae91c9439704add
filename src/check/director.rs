//! Plays a trial's part while the engine runs the job, and records what each command did.

use std::fs;
use std::sync::Mutex;

use anyhow::Result;
use bstr::ByteSlice;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use super::trial::{Diet, Order, Trial};
use crate::engine::command::rehearsal::{self, Record, Vitals};
use crate::engine::command::{Emit, Lines, MOST_UNREAD, Task};
use crate::shuffle::comparator;
use crate::step::Streaming;

/// More than Hadoop forgives a command for leaving, with all that its own buffer may hold.
const FLOOD_BYTES: usize = MOST_UNREAD as usize + (128 << 10);

/// A command that ran and succeeded.
pub struct Call {
    pub task: Task,
    pub role: &'static str,
    pub printed: Vec<u8>,
    pub vitals: Vitals,
    /// In bytes; none if it cannot be told from our own.
    pub peak_memory: Option<u64>,
}

pub struct Director {
    pub trial: Trial,
    pub work: Streaming,
    pub seed: u64,
    pub calls: Mutex<Vec<Call>>,
}

impl rehearsal::Director for Director {
    fn arrange(&self, records: &mut [Record]) {
        if self.trial.order == Order::Caseless {
            return records.sort_by_cached_key(|(key, _)| key.to_ascii_lowercase());
        }
        let tie = |(a, _): &Record, (b, _): &Record| {
            let fields = self.work.comparator.as_ref();
            a == b || fields.is_some_and(|fields| comparator::compare(fields, a, b).is_eq())
        };
        let mut random = Pcg64::seed_from_u64(self.seed);
        for group in records.chunk_by_mut(tie) {
            match self.trial.order {
                Order::AsMapped | Order::Caseless => {}
                Order::Reversed => group.reverse(),
                Order::Shuffled => group.shuffle(&mut random),
                Order::ByValue => group.sort(),
            }
        }
    }

    fn direct(
        &self,
        task: Task,
        role: &'static str,
        input: Vec<u8>,
        run: rehearsal::Run,
    ) -> Result<Vec<u8>> {
        let run = |input: &[u8]| {
            let (printed, vitals) = run(input)?;
            let peak_memory = Some(vitals.peak_memory).filter(|&peak| peak > own_peak_memory());
            let call = Call { task, role, printed: printed.clone(), vitals, peak_memory };
            self.calls.lock().unwrap().push(call);
            anyhow::Ok(printed)
        };
        let nothing = |_| Vec::new();
        match (self.trial.diet, role) {
            (Diet::Nothing, _) => run(b"").map(nothing),
            (Diet::Flood(flooded), _) if flooded == role => run(&flood(&input)).map(nothing),
            (Diet::Flood("mapper"), _) => Ok(Vec::new()),
            (Diet::Repeated(times), "reducer") => {
                let lines: Vec<_> =
                    input.lines_with_terminator().map(|it| it.repeat(times)).collect();
                run(&lines.concat()).map(nothing)
            }
            (_, "combiner") => (1..self.trial.passes).try_fold(run(&input)?, |printed, _| {
                let (pipes, mut again) = (&self.work.reduce_pipes, Vec::new());
                let mut lines = Lines::new(&mut again, &pipes.input);
                lines.emit_printed(&printed, pipes.output.as_ref())?;
                // Hadoop starts no combiner for an empty partition.
                if lines.finish()? == 0 { Ok(printed) } else { run(&again) }
            }),
            _ => run(&input),
        }
    }
}

/// Linux counts it in a child's peak. Other systems do not, and have no such file.
fn own_peak_memory() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
    kilobytes.and_then(|number| number.parse::<u64>().ok()).unwrap_or(0) << 10
}

/// The first line, which may be a header, is not repeated unless it is the only one.
fn flood(input: &[u8]) -> Vec<u8> {
    let rest = input.split_once_str("\n").map(|(_, rest)| rest).filter(|rest| !rest.is_empty());
    let rest = rest.unwrap_or(input);
    [input, &rest.repeat(FLOOD_BYTES.div_ceil(rest.len().max(1)))].concat()
}
