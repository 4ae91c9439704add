//! The mapper and the reducer of a step of a plan, with a file for each shape.

mod backoff;
mod folder;
mod group;
mod hash_join;
mod hash_table;
mod join;
mod matches;
mod output;
mod pass;
mod pipeline;
mod pruner;
mod recent;
mod records;
mod skip;
mod sort;
mod window;

use std::fmt;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bumpalo::Bump;

use super::steps::{Feed, PlanStep, Shape, Source};
use crate::record::field::Field;
use crate::record::key;
use crate::record::place::Place;
use crate::shuffle::mapping::release_pages;
use crate::storage::{Block, InputFile};
use crate::table::array::{Batch, padded};
use crate::table::encoding::Direction;
use crate::table::writer::{Heading, OutputFormat, Writer};
use crate::task::scan::Scan;
use crate::task::{Collect, Mapper, Program, Reading, Setup, Sorted, Tally, Watcher};
use hash_join::Sides;
use output::Output;
pub use output::RowFormat;
use pipeline::Input;
pub use records::Records;

pub struct StepProgram {
    step: PlanStep,
    feeds: Vec<Feed>,
    format: RowFormat,
    sides: Sides,
    skip_bad: bool,
}

impl StepProgram {
    /// `sides` are the files that hold the rows of the steps of `PlanStep::probes`, in that order.
    /// They are read when they are first needed.
    pub fn new(step: PlanStep, format: RowFormat, sides: Vec<PathBuf>, skip_bad: bool) -> Self {
        let sides = Sides::new(step.probes().iter().map(|probe| probe.step), sides);
        Self { feeds: step.feeds(), step, format, sides, skip_bad }
    }

    /// A step with one feed may have it as several input paths.
    fn feed(&self, input: usize) -> Option<&Feed> {
        self.feeds.get(if self.feeds.len() == 1 { 0 } else { input })
    }
}

/// Turns the key of one of the step's groups back into tab-separated cells. None if it has no groups.
pub fn key_shower(step: &PlanStep) -> Option<impl Fn(&[u8]) -> Vec<u8> + Send + Sync + use<>> {
    let order = match &step.shape {
        Shape::Pass(_) => Vec::new(),
        Shape::Sort(sorting) => sorting.columns[..sorting.groups].to_vec(),
        Shape::Window(windowing) => windowing.columns[..windowing.partition].to_vec(),
        Shape::Group(grouping) => grouping.keys.clone(),
        Shape::Join(joining) => {
            joining.keys.iter().map(|&of| (of, Direction::NULLS_FIRST)).collect()
        }
    };
    let headings: Vec<_> =
        order.iter().map(|&(of, _)| Heading { name: String::new(), of }).collect();
    let writer = Writer::new(OutputFormat::Tsv, &headings);
    (!order.is_empty()).then_some(move |key: &[u8]| {
        let (arena, mut cells) = (Bump::new(), Vec::new());
        let columns = sort::take_sorted(&order, &[], &mut [padded(key, &arena)], &arena);
        match columns.map(|columns| writer.write(&columns, 1, &mut cells)) {
            Ok(Ok(())) => cells[..cells.len() - 1].to_vec(),
            _ => key.to_vec(),
        }
    })
}

/// The mapper's side of a shape.
trait Sink: Send {
    /// Hears that a pipeline is about to read a block, and tells whether any of its rows is wanted.
    fn start_block(&mut self, _pipeline: usize, _place: &Place) -> bool {
        true
    }

    fn take(&mut self, side: usize, batch: Batch<'_>, out: &mut Target<'_>) -> Result<()>;

    fn end_block(&mut self, _out: &mut dyn Collect) {}

    fn finish(&mut self, _out: &mut dyn Collect) {}
}

/// Where a sink sends its records.
struct Target<'a> {
    records: &'a mut dyn Collect,
    watcher: &'a mut Option<Watcher>,
}

impl Target<'_> {
    fn is_watched(&self) -> bool {
        self.watcher.is_some()
    }

    fn send_keys(&mut self, keys: &[Field<'_>]) {
        keys.iter().for_each(|key| self.records.push(0, key, b""));
    }

    /// Lets a report see keys before any is folded or pruned.
    fn show(&mut self, keys: &[Field<'_>]) {
        if let Some(watcher) = self.watcher {
            watcher(&mut keys.iter().map(|key| key.bytes()));
        }
    }
}

impl Program for StepProgram {
    fn reading(&self, input: usize) -> Reading {
        match self.feed(input) {
            Some(Feed::Table(table)) => table.layout.reading(),
            _ => Reading::default(),
        }
    }

    fn wants(&self, file: &InputFile) -> bool {
        let Some(feed) = self.feed(file.input) else { return true };
        let mut sources =
            self.step.inputs.iter().map(|it| &it.source).filter(|it| it.is_fed_by(feed));
        sources.any(|source| match source {
            Source::Table(scan, _) => skip::may_match_in(scan, &file.path),
            Source::Step(..) => true,
        })
    }

    fn mapper(&self, setup: Setup) -> Result<Box<dyn Mapper + '_>> {
        // The sides of joins take their share of the memory.
        let setup =
            Setup { memory: setup.memory / if self.sides.is_empty() { 1 } else { 2 }, ..setup };
        let sink: Box<dyn Sink> = match &self.step.shape {
            Shape::Pass(pass) => Box::new(pass::Passer::new(pass, self.written_by_mapper())),
            Shape::Sort(sorting) => Box::new(sort::Sorter::new(sorting, setup)),
            Shape::Group(grouping) => Box::new(group::Grouper::new(grouping, setup)),
            Shape::Join(joining) => Box::new(join::Joiner::new(joining)),
            Shape::Window(windowing) => Box::new(window::Partitioner::new(windowing, setup)),
        };
        let inputs = self.step.inputs.iter().map(Input::new).collect();
        Ok(Box::new(StepMapper { program: self, inputs, sink, watcher: None }))
    }

    fn reduce(
        &self,
        setup: Setup,
        records: &mut dyn Sorted,
        rows: &mut dyn Write,
        tally: &mut Tally,
    ) -> Result<()> {
        if self.written_by_mapper().is_some() {
            return pass::copy(records, rows);
        }
        let mut out = Output::new(&self.step.operators, &self.sides, &self.format, rows);
        match &self.step.shape {
            Shape::Pass(pass) => pass::reduce(pass, records, &mut out),
            Shape::Sort(sorting) => sort::reduce(sorting, records, &mut out),
            Shape::Group(grouping) => group::reduce(grouping, records, &mut out),
            Shape::Join(joining) => join::reduce(joining, setup.memory, records, &mut out, tally),
            Shape::Window(windowing) => window::reduce(windowing, records, &mut out),
        }?;
        out.finish(tally)
    }

    fn group<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        match self.step.shape {
            Shape::Pass(_) if self.step.has_one_group() => &key[..0],
            Shape::Pass(_) => key,
            _ => key::group(key),
        }
    }
}

impl StepProgram {
    /// The format of the rows, if the reducer would only write what the mapper sends.
    fn written_by_mapper(&self) -> Option<&RowFormat> {
        let is_plain = matches!(self.step.shape, Shape::Pass(_)) && !self.step.has_one_group();
        (is_plain && self.step.operators.is_empty()).then_some(&self.format)
    }
}

struct StepMapper<'a> {
    program: &'a StepProgram,
    inputs: Vec<Input<'a>>,
    sink: Box<dyn Sink + 'a>,
    watcher: Option<Watcher>,
}

/// Ends the reading of a block early.
#[derive(Debug)]
struct Enough;

impl fmt::Display for Enough {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the limit has been reached")
    }
}

impl Mapper for StepMapper<'_> {
    fn map(&mut self, block: Block<'_>, out: &mut dyn Collect, tally: &mut Tally) -> Result<()> {
        let Self { program, inputs, sink, watcher } = self;
        let mut scan = Scan::new(block, tally, program.skip_bad)?;
        let feed = program.feed(block.place.input);
        ensure!(feed.is_some(), "{} is not an input of this step", block.place);
        // A row group may have millions of rows, of which a LIMIT needs only the first.
        let enough = match &program.step.shape {
            Shape::Pass(pass) if block.row_groups.is_some() => pass.limit.end().unwrap_or(u64::MAX),
            _ => u64::MAX,
        };
        for (number, (input, pipeline)) in inputs.iter_mut().zip(&program.step.inputs).enumerate() {
            if feed.is_some_and(|feed| pipeline.source.is_fed_by(feed))
                && sink.start_block(number, block.place)
            {
                let (mut target, mut rows) = (Target { records: out, watcher }, 0);
                let read = input.read(&mut scan, &program.sides, &mut |batch| {
                    rows += batch.len() as u64;
                    release_pages();
                    sink.take(pipeline.side, batch, &mut target)?;
                    ensure!(rows < enough, Enough);
                    Ok(())
                });
                read.or_else(|error| error.downcast::<Enough>().map(drop))?;
                program.written_by_mapper().inspect(|_| scan.tally.add_rows(rows));
                sink.end_block(out);
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, out: &mut dyn Collect) -> Result<()> {
        self.sink.finish(out);
        Ok(())
    }

    fn watch(&mut self, watcher: Watcher) {
        self.watcher = Some(watcher);
    }
}
