//! Takes batches from a source through a list of operators.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use bumpalo::Bump;

use super::hash_join::Sides;
use super::records::{damaged, read_line};
use super::skip::may_match;
use crate::plan::eval::{Context, Failures};
use crate::plan::expr::Expr;
use crate::plan::node::{self, Items};
use crate::plan::steps::{Operator, Pipeline, Source};
use crate::record::lines::lines;
use crate::table::array::{Array, BATCH_ROWS, Batch, Values, pick, recycle, rows_where, rows_with};
use crate::table::cells::CellReader;
use crate::table::encoding::{Encoder, take_rows};
use crate::table::reader::{Faults, Part, Reader};
use crate::table::types::Type;
use crate::task::scan::Scan;

pub type Next<'a> = dyn FnMut(Batch<'_>) -> Result<()> + 'a;

/// What the operators of one thread need besides their batch.
pub struct Run<'a> {
    pub sides: &'a Sides,
    pub faults: &'a mut Faults,
}

/// Operators, each with memory for the batch that it is working on.
pub struct Operators<'p> {
    operators: &'p [Operator],
    memory: Vec<(Bump, Encoder)>,
}

impl<'p> Operators<'p> {
    pub fn new(operators: &'p [Operator]) -> Self {
        Self { operators, memory: operators.iter().map(|_| Default::default()).collect() }
    }

    pub fn push(&mut self, batch: Batch<'_>, run: &mut Run<'_>, next: &mut Next<'_>) -> Result<()> {
        drive(self.operators, &mut self.memory, batch, run, next)
    }

    /// For rows that have no line of input any more. The first fault stops the job.
    pub fn push_rows(
        &mut self,
        columns: &[Array<'_>],
        len: usize,
        sides: &Sides,
        next: &mut Next<'_>,
    ) -> Result<()> {
        let (origins, mut faults) = (vec![0; len], Faults::new());
        self.push(
            Batch { columns, origins: &origins },
            &mut Run { sides, faults: &mut faults },
            next,
        )?;
        faults.first().map_or(Ok(()), |(_, bad)| Err(explained(bad)))
    }
}

pub fn explained(bad: &crate::record::bad::BadRecord) -> anyhow::Error {
    anyhow!(
        "{bad}{}",
        bad.advice().iter().map(|hint| format!("\n  hint: {hint}")).collect::<String>()
    )
}

fn drive(
    operators: &[Operator],
    memory: &mut [(Bump, Encoder)],
    batch: Batch<'_>,
    run: &mut Run<'_>,
    next: &mut Next<'_>,
) -> Result<()> {
    if batch.len() == 0 {
        return Ok(());
    }
    let Some(((operator, operators), ((arena, encoder), memory))) =
        operators.split_first().zip(memory.split_first_mut())
    else {
        return next(batch);
    };
    let mut pass_on =
        |batch: Batch<'_>, run: &mut Run<'_>| drive(operators, memory, batch, run, next);
    let failures = Failures::default();
    let cx = Context::new(arena, batch.len(), &failures);
    match operator {
        Operator::Filter(condition) => {
            let holds = cx.holds(condition, batch.columns);
            pass_on(keep(batch, Some(holds), &cx, run.faults), run)
        }
        Operator::Project(exprs) => {
            let columns = eval_all(exprs, batch, &cx);
            pass_on(keep(Batch { columns, ..batch }, None, &cx, run.faults), run)
        }
        Operator::Unnest(items) => unnest(items, batch, &cx, run, &mut pass_on),
        Operator::Probe(probe) => {
            super::hash_join::probe(probe, batch, (&cx, encoder), run, &mut pass_on)
        }
    }?;
    recycle(arena);
    Ok(())
}

pub type PassOn<'a> = dyn FnMut(Batch<'_>, &mut Run<'_>) -> Result<()> + 'a;

pub fn eval_all<'a>(exprs: &[Expr], batch: Batch<'a>, cx: &Context<'a>) -> &'a [Array<'a>] {
    cx.arena.alloc_slice_fill_iter(exprs.iter().map(|expr| cx.eval(expr, batch.columns)))
}

/// The rows that `is_kept` marks, less those that have failed. The failures become faults.
pub fn keep<'a>(
    batch: Batch<'a>,
    is_kept: Option<&[bool]>,
    cx: &Context<'a>,
    faults: &mut Faults,
) -> Batch<'a> {
    let failures = cx.take_failures();
    let rows = match is_kept {
        None if failures.is_empty() => return batch,
        Some(is_kept) if failures.is_empty() => rows_with(is_kept, true, cx.arena),
        _ => {
            let failed: BTreeSet<_> = failures.iter().map(|(row, _)| *row).collect();
            rows_where(batch.len(), cx.arena, |row| {
                is_kept.is_none_or(|it| it[row]) && !failed.contains(&row)
            })
        }
    };
    faults.extend(failures.into_iter().map(|(row, bad)| (batch.origins[row], bad)));
    if rows.len() == batch.len() { batch } else { batch.gather(rows, cx.arena) }
}

fn unnest<'a>(
    items: &Items,
    batch: Batch<'a>,
    cx: &Context<'a>,
    run: &mut Run<'_>,
    pass_on: &mut PassOn<'_>,
) -> Result<()> {
    let args = eval_all(&items.args, batch, cx);
    let both = cx.arena.alloc_slice_copy(&[batch.columns, args].concat());
    let both = keep(Batch { columns: both, ..batch }, None, cx, run.faults);
    let (columns, args) = both.columns.split_at(batch.columns.len());
    let (mut rows, mut texts, mut arena, mut result) =
        (Vec::new(), Vec::new(), Bump::new(), Ok(()));
    let mut send = |rows: &mut Vec<u32>, texts: &mut Vec<Option<_>>| {
        let mut repeated: Vec<_> =
            columns.iter().map(|column| column.gather(rows, &arena)).collect();
        let values = arena.alloc_slice_fill_iter(texts.iter().map(|it| it.unwrap_or_default()));
        let nulls = arena.alloc_slice_fill_iter(texts.iter().map(Option::is_none));
        repeated.push(Array::new(Values::Text(values), nulls));
        if result.is_ok() {
            result = pass_on(
                Batch { columns: &repeated, origins: pick(both.origins, rows, &arena) },
                run,
            );
        }
        rows.clear();
        texts.clear();
        recycle(&mut arena);
    };
    (items.split)(&cx.with_len(both.len()), args, &mut |row, text| {
        rows.push(row as u32);
        texts.push(text);
        if rows.len() == BATCH_ROWS {
            send(&mut rows, &mut texts);
        }
    });
    send(&mut rows, &mut texts);
    // A row that could not be split has given no items, so this only reports it.
    keep(both, None, cx, run.faults);
    result
}

/// One thread's copy of a pipeline.
pub struct Input<'p> {
    source: Opened<'p>,
    operators: Operators<'p>,
    arena: Bump,
}

enum Opened<'p> {
    Table(Reader<'p>, Parser<'p>),
    Step(&'p [Type]),
}

impl<'p> Input<'p> {
    pub fn new(pipeline: &'p Pipeline) -> Self {
        let source = match &pipeline.source {
            Source::Step(_, types) => Opened::Step(types),
            Source::Table(scan, passed) => {
                let parts = scan.columns.iter().map(|column| column.part).collect();
                Opened::Table(
                    Reader::new(&scan.table.layout, parts, scan.is_whole),
                    Parser::new(scan, *passed),
                )
            }
        };
        Self { source, operators: Operators::new(&pipeline.operators), arena: Bump::new() }
    }

    /// Gives `next` what the operators make of the block's rows.
    pub fn read(&mut self, scan: &mut Scan<'_>, sides: &Sides, next: &mut Next<'_>) -> Result<()> {
        let Self { source, operators, arena } = self;
        match source {
            Opened::Table(reader, parser) => reader.read(
                scan,
                &|known| may_match(parser.scan, known),
                &mut |cells, faults, tally| {
                    let before = faults.len();
                    let batch = parser.parse(cells, arena, faults);
                    let left_out =
                        (cells.len() - batch.len()).saturating_sub(faults.len() - before);
                    tally.count("rows that the filter left out", left_out as u64);
                    operators.push(batch, &mut Run { sides, faults }, next)?;
                    recycle(arena);
                    Ok(())
                },
            ),
            Opened::Step(types) => {
                let mut pack = Vec::new();
                for line in lines(&scan.block.text) {
                    let mut rows = read_line(line, &mut pack).ok_or_else(damaged)?;
                    scan.tally.records_in += rows.len() as u64;
                    for rows in rows.chunks_mut(BATCH_ROWS) {
                        let columns = take_rows(types, rows, arena).ok_or_else(damaged)?;
                        operators.push_rows(&columns, rows.len(), sides, next)?;
                    }
                    drop(rows);
                    recycle(arena);
                }
                Ok(())
            }
        }
    }
}

/// Turns a scan's cells into values and applies its filters. A cell is parsed just before its first
/// use, so a row that a filter has dropped costs nothing more.
struct Parser<'p> {
    scan: &'p node::Scan,
    readers: Vec<Option<CellReader>>,
    /// The columns to parse, and then the filter to apply. The last has no filter.
    stages: Vec<(Vec<usize>, Option<&'p Expr>)>,
    passed: usize,
}

impl<'p> Parser<'p> {
    fn new(scan: &'p node::Scan, passed: usize) -> Self {
        let layout = &scan.table.layout;
        let readers = scan.columns.iter().map(|column| match column.part {
            Part::Cell(at) => {
                Some(CellReader::new(&layout.columns[at], &layout.dates, column.read_as))
            }
            _ => None,
        });
        let uses = scan.filters.iter().map(|filter| (filter.columns(), Some(filter)));
        let mut parsed = BTreeSet::new();
        let stages = uses.chain([((0..passed).collect(), None)]).map(|(columns, filter)| {
            (columns.into_iter().filter(|&at| parsed.insert(at)).collect(), filter)
        });
        Self { scan, readers: readers.collect(), stages: stages.collect(), passed }
    }

    fn parse<'a>(&self, mut batch: Batch<'a>, arena: &'a Bump, faults: &mut Faults) -> Batch<'a> {
        let failures = &*arena.alloc(Failures::default());
        for (number, (unparsed, filter)) in self.stages.iter().enumerate() {
            let (cx, columns) =
                (Context::new(arena, batch.len(), failures), arena.alloc_slice_copy(batch.columns));
            for &at in unparsed {
                if let Some(reader) = &self.readers[at] {
                    columns[at] =
                        reader.read(columns[at], arena, &mut |row, bad| cx.fail(row, bad));
                }
            }
            let holds = filter.map(|filter| cx.holds(filter, columns));
            let is_past_filters = number + 2 >= self.stages.len();
            let columns = if is_past_filters { &columns[..self.passed] } else { columns };
            batch = keep(Batch { columns, ..batch }, holds, &cx, faults);
        }
        batch
    }
}
