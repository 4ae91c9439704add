//! Jobs for any table. Each is a few lines that build a plan from its options.

mod filter;
mod group;
mod join;
pub mod layouts;
mod rank;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

pub use group::GROUP;
pub use join::JOIN;
pub use rank::{ORDER, TOP};

use super::options::{Opt, Options};
use super::{Chart, ConfiguredJob, Sampler, format};
use crate::plan::expr::{ColumnRef, Expr};
use crate::plan::node::{Node, ScanColumn, Table};
use crate::plan::run::RowFormat;
use crate::plan::{cut, encodings};
use crate::table::cells::ReadAs;
use crate::table::layout::{Column, Format, Layout};
use crate::table::number::Marks;
use crate::table::reader::Part;
use crate::table::types::Type;
use crate::table::writer::{Heading, OutputFormat, Writer};

pub const ANY_TABLE: &str = "any table: CSV, TSV, JSON lines or an access log";

const BY: Opt = Opt::new("by", "COL,…", "The columns whose values make a group");

/// The items of an option whose value is a comma list.
fn listed<'a>(options: &'a Options, option: &Opt) -> Vec<&'a [u8]> {
    let items = options.bytes(option).into_iter().flat_map(|list| list.split(|&byte| byte == b','));
    items.map(<[u8]>::trim_ascii).collect()
}

/// A table, with the cells that the job has asked for so far.
struct Source {
    table: Table,
    columns: Vec<ScanColumn>,
    known: std::collections::HashMap<(usize, ReadAs), usize>,
}

impl Source {
    fn new(table: Table) -> Self {
        // Its size would only make the layouts of two mappers in one pipe differ.
        Self {
            table: Table { size: None, ..table },
            columns: Vec::new(),
            known: Default::default(),
        }
    }

    fn layout(&mut self) -> &mut Layout {
        &mut self.table.layout
    }

    fn find_all(&mut self, names: &[&[u8]]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.layout().find(name)).collect()
    }

    fn type_of(&self, at: usize) -> Type {
        self.table.layout.columns[at].of
    }

    fn heading(&self, at: usize) -> Heading {
        let column = &self.table.layout.columns[at];
        Heading { name: String::from_utf8_lossy(&column.name).into(), of: column.of }
    }

    fn read(&mut self, at: usize, read_as: ReadAs) -> Expr {
        let number = *self.known.entry((at, read_as)).or_insert(self.columns.len());
        if number == self.columns.len() {
            self.columns.push(ScanColumn::new(
                &self.table.layout,
                at,
                self.heading(at).name,
                read_as,
            ));
        }
        self.columns[number].column.expr()
    }

    fn finished(&mut self, part: Part) -> Expr {
        self.columns.push(ScanColumn::finished(part));
        self.columns[self.columns.len() - 1].column.expr()
    }

    /// Cells that are only passed on, as values that each hold so many of them. In TSV they stay as
    /// they were written, even if they are missing.
    fn pass(&mut self, places: &[usize], format: OutputFormat) -> Vec<(Expr, usize)> {
        let layout = &self.table.layout;
        let is_written =
            |at| format == OutputFormat::Tsv && !self.known.contains_key(&(at, ReadAs::Label));
        let may_run = |at: usize| {
            let Column { of, marks, .. } = layout.columns[at];
            let is_delimited = matches!(layout.format, Format::Delimited(_)) && at < layout.width;
            is_delimited && is_written(at) && (!of.is_numeric() || marks == Marks::Usual)
        };
        let runs = places.chunk_by(|&a, &b| a + 1 == b && may_run(a) && may_run(b));
        let runs: Vec<_> = runs.map(|run| (run[0], run.len(), is_written(run[0]))).collect();
        let values = runs.into_iter().map(|(at, count, is_written)| match count {
            1 => (self.read(at, if is_written { ReadAs::Written } else { ReadAs::Label }), 1),
            _ => (self.finished(Part::Run(at, count)), count),
        });
        values.collect()
    }

    fn scan(&self, is_whole: bool) -> Node {
        Node::scan(Arc::new(self.table.clone()), self.columns.clone(), is_whole)
    }
}

/// What a job's options ask for.
struct Question {
    tree: Node,
    /// The columns of the output. Lines of JSON that are kept as they are have none.
    headings: Vec<Heading>,
    /// For each column of the tree, whether it is already a piece of a line of output.
    is_finished: Vec<bool>,
    chart: Option<Chart>,
}

type Names = Vec<Vec<u8>>;

/// The parts that differ from job to job.
struct Builder {
    /// For each table, the column names that the options use.
    wanted: fn(&Options) -> Result<Vec<Names>>,
    build: fn(&Options, &mut [Source]) -> Result<Question>,
}

impl Builder {
    /// Finds each table's layout, and adds it to the options.
    fn prepare(&self, options: &mut Options, sampler: &mut dyn Sampler) -> Result<()> {
        if !options.has(&layouts::LAYOUT) {
            let mut sources = self.sources(options, Some(sampler))?;
            // This may add nested JSON columns to the layouts.
            encodings::check(&(self.build)(options, &mut sources)?.tree)?;
            layouts::pin(options, sources.iter().map(|source| &source.table));
        }
        Ok(())
    }

    fn sources(
        &self,
        options: &Options,
        mut sampler: Option<&mut dyn Sampler>,
    ) -> Result<Vec<Source>> {
        let wanted = (self.wanted)(options)?;
        let source = |(number, names): (usize, &Names)| {
            let (path, input, settings) = match wanted.len() {
                1 => (PathBuf::new(), None, layouts::settings(options, layouts::COMMON)),
                _ => join::side(options, number),
            };
            let sampler =
                sampler.as_deref_mut().map(|sampler| (sampler as &mut dyn Sampler, input));
            Ok(Source::new(layouts::open(options, number, path, &settings, sampler, names)?))
        };
        wanted.iter().enumerate().map(source).collect()
    }

    fn configure(&self, options: &Options) -> Result<ConfiguredJob> {
        let Question { tree, headings, is_finished, chart } =
            (self.build)(options, &mut self.sources(options, None)?)?;
        let step = cut::steps(tree, Default::default())?.pop().expect("a plan has a step");
        let rows = RowFormat::Text(match is_finished.contains(&true) {
            true => Writer::of_texts(is_finished),
            false => Writer::new(format::chosen(options)?, &headings),
        });
        Ok(ConfiguredJob {
            columns: headings,
            chart,
            ..ConfiguredJob::of_step(options, step, rows)
        })
    }
}

/// The tree's rows as these values.
fn project(tree: Node, exprs: impl IntoIterator<Item = Expr>) -> Node {
    let columns = exprs.into_iter().map(|expr| (ColumnRef::of(&expr), expr));
    tree.then(crate::plan::node::Operation::Project(columns.collect()))
}

fn owned(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Names {
    names.into_iter().map(|name| name.as_ref().to_vec()).collect()
}
