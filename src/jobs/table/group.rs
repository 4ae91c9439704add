//! `group`: counts, sums and the like for each group of a table's rows.
//!
//! A key is the group, a mark and a slot. Each numeric column has a slot, and so has each column
//! whose distinct values are counted; those go in the key, so that no group is held in memory.

use anyhow::Result;
use bstr::ByteSlice;

use super::filter::{WHERE, conditions};
use super::layout::{Layout, TABLE};
use super::reader::{Record, Table, Take};
use super::settle::{Wanted, settle};
use super::stats::Stats;
use super::{ANY_TABLE, BY, HEADER, listed};
use crate::jobs::options::{Opt, Options, SKIP_BAD};
use crate::jobs::{Heading, Job, Plan};
use crate::record::bad::BadRecord;
use crate::record::fixed::Fixed;
use crate::record::key::{self, Texts};
use crate::record::row::SEMICOLON;
use crate::record::show::Shown;
use crate::shapes::fold::{Folding, Sums, each_total, overflow};
use crate::shapes::{Hold, Last, Reduce, Shape, foreign};
use crate::task::Collect;
use crate::task::emit::{Batch, Emit};
use crate::task::rows::Rows;

pub static GROUP: Job = Job {
    name: "group",
    about: "Counts, sums and averages the groups of a table's rows",
    reads: ANY_TABLE,
    writes: "the --by columns, then the --agg results; by those columns",
    passes: "a key of the group and a slot, then count, sum, least, greatest",
    options: &[BY, AGG, WHERE, HEADER, TABLE.columns, TABLE.separator, TABLE.header_row, SKIP_BAD],
    is_general: true,
    settle: |options, heads| settle(options, heads, &Wanted::sole(&wanted(options)?)),
    ..Job::usual(plan)
};

const AGG: Opt = Opt::new(
    "agg",
    "LIST",
    "The results: count, sum:COL, min:COL, max:COL, mean:COL and distinct:COL",
)
.or("count");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Function {
    Count,
    Sum,
    Min,
    Max,
    Mean,
    Distinct,
}

const FUNCTIONS: [(&str, Function); 6] = [
    ("count", Function::Count),
    ("sum", Function::Sum),
    ("min", Function::Min),
    ("max", Function::Max),
    ("mean", Function::Mean),
    ("distinct", Function::Distinct),
];

/// Slots are named by one character each, from `0` up.
const MOST_SLOTS: usize = 200;
/// Counts the rows that the first numeric slot does not.
const OTHER_ROWS: usize = 0;

/// Each item of `--agg`: its name, function and column.
fn aggregates(options: &Options) -> Result<Vec<(&'static str, Function, Option<&[u8]>)>> {
    let items = listed(options, &AGG).into_iter().map(|item| {
        let (name, column) = item.split_once_str(":").map_or((item, None), |(a, b)| (a, Some(b)));
        match FUNCTIONS.iter().find(|(known, _)| known.as_bytes() == name) {
            Some(&(name, function)) if (function == Function::Count) == column.is_none() => {
                Ok((name, function, column))
            }
            _ => Err(AGG.refuse(format_args!(
                "`{}` is none of count, sum:COL, min:COL, max:COL, mean:COL and distinct:COL",
                Shown(item)
            ))),
        }
    });
    items.collect()
}

fn wanted(options: &Options) -> Result<Vec<Vec<u8>>> {
    let measured = aggregates(options)?.into_iter().filter_map(|(.., column)| column);
    let named = listed(options, &BY).into_iter().chain(measured).map(Vec::from);
    Ok(named.chain(conditions(options)?.into_iter().map(|it| it.column)).collect())
}

fn plan(options: &Options) -> Result<Plan> {
    let layout = Layout::narrow(options, &wanted(options)?)?;
    let by = layout.places(&listed(options, &BY))?;
    let mut columns: Vec<_> = by.iter().map(|&place| layout.heading(place)).collect();
    let mut shape = Summary { has_key: !by.is_empty(), results: Vec::new(), first_numeric: None };
    let mut job = Measure { by, numeric: Vec::new(), distinct: Vec::new(), numbers: Vec::new() };
    // Slots go by the columns as they were typed, since a reducer may not know their places.
    let mut slots: Vec<(&[u8], bool)> = vec![(b"", false)];
    for (name, function, column) in aggregates(options)? {
        let mut heading = Heading { name: name.to_owned(), is_number: true };
        let mut slot = OTHER_ROWS;
        if let Some(column) = column {
            let (place, is_distinct) = (layout.place(column)?, function == Function::Distinct);
            heading.name = format!("{name}_{}", layout.heading(place).name);
            slot = slots.iter().rposition(|&it| it == (column, is_distinct)).unwrap_or(slots.len());
            if slot == MOST_SLOTS {
                return Err(AGG.refuse(format_args!("it has {MOST_SLOTS} columns or more")));
            } else if slot == slots.len() && is_distinct {
                job.distinct.push((place, slot));
            } else if slot == slots.len() {
                job.numeric.push((place, slot, layout.label(place)));
                shape.first_numeric.get_or_insert(slot);
            }
            slots.resize(slots.len().max(slot + 1), (column, is_distinct));
        }
        shape.results.push((function, slot));
        columns.push(heading);
    }
    let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
    let (label, results) = names.split_at(job.by.len());
    let mut plan = Plan::new(options, Table::new(layout, &conditions(options)?, job)?, shape);
    if let ([_, ..], [value, ..]) = (label, results) {
        plan = plan.bars(label, value);
    }
    Ok(Plan { columns, ..plan })
}

#[derive(Clone)]
struct Measure {
    by: Vec<usize>,
    /// Place, slot and label.
    numeric: Vec<(usize, usize, String)>,
    /// Place and slot.
    distinct: Vec<(usize, usize)>,
    numbers: Vec<Option<Fixed>>,
}

impl Take for Measure {
    /// A number, or else something to be counted.
    type Value = Option<Fixed>;

    #[inline(always)]
    fn take(
        &mut self,
        record: Record<'_>,
        out: &mut Emit<'_, Self::Value>,
    ) -> Result<(), BadRecord> {
        let row = record.row;
        self.numbers.clear();
        for (place, _, label) in &self.numeric {
            let cell = row.field(*place);
            self.numbers.push(match cell.is_empty() {
                true => None,
                false => Some(Fixed::read(label, cell, row.separator == SEMICOLON)?),
            });
        }
        let start = |slot: usize, out: &mut Emit<'_, Self::Value>| {
            let mut key = out.key();
            self.by.iter().for_each(|&place| _ = key.text(row.field(place)));
            key.mark().0.push(b'0' + slot as u8);
        };
        if !matches!(self.numbers.first(), Some(Some(_))) {
            start(OTHER_ROWS, out);
            out.end(None);
        }
        for (&(_, slot, _), &number) in self.numeric.iter().zip(&self.numbers) {
            if number.is_some() {
                start(slot, out);
                out.end(number);
            }
        }
        for &(place, slot) in &self.distinct {
            if !row.field(place).is_empty() {
                start(slot, out);
                out.key().raw(row.field(place));
                out.end(None);
            }
        }
        Ok(())
    }
}

struct Summary {
    has_key: bool,
    /// Each with its slot.
    results: Vec<(Function, usize)>,
    first_numeric: Option<usize>,
}

impl Shape for Summary {
    type Value = Option<Fixed>;

    fn holder(&self, memory: usize) -> Box<dyn Hold<Self::Value>> {
        Box::new((Folding::<Stats>::new(memory / 2), Folding::<Sums<1>>::new(memory / 2)))
    }

    fn reduce(&self, input: Reduce<'_>, rows: &mut Rows<'_>) -> Result<()> {
        let slot_count = self.results.iter().map(|&(_, slot)| slot + 1).max().unwrap_or(0);
        // For each slot, its last total and how many keys it had.
        let mut slots = vec![(Stats::default(), 0u64); slot_count];
        let mut last = Last::default();
        each_total(input.records, |key, stats: Stats| {
            let (group, rest) = key::cut_at_mark(key).unwrap_or((key, &[]));
            if !last.is(group) {
                last.get().map_or(Ok(()), |last| self.write(last, &slots, rows))?;
                last.set(group);
                slots.fill(Default::default());
            }
            let slot =
                rest.first().and_then(|slot| slots.get_mut(slot.wrapping_sub(b'0') as usize));
            let (total, keys) = slot.ok_or_else(|| foreign(key, b""))?;
            (*total, *keys) = (stats, *keys + 1);
            Ok(())
        })?;
        last.get().map_or(Ok(()), |last| self.write(last, &slots, rows))
    }
}

impl Summary {
    fn write(&self, group: &[u8], slots: &[(Stats, u64)], rows: &mut Rows<'_>) -> Result<()> {
        let mut cells = if self.has_key { rows.start(Texts(group)) } else { rows.cells() };
        for &(function, slot) in &self.results {
            let (stats, keys) = &slots[slot];
            match function {
                Function::Count => {
                    cells.add(stats.count + self.first_numeric.map_or(0, |it| slots[it].0.count))
                }
                Function::Distinct => cells.add(*keys),
                _ if stats.count == 0 => cells.add(""),
                Function::Sum if !stats.sum.fits_64_bits() => return Err(overflow(group)),
                Function::Sum => cells.add(stats.sum),
                Function::Min => cells.add(stats.min),
                Function::Max => cells.add(stats.max),
                Function::Mean => cells.add(stats.sum.over(stats.count)),
            };
        }
        Ok(rows.end()?)
    }
}

/// Counts have a table of their own, since its entries are a fifth of the size.
impl Hold<Option<Fixed>> for (Folding<Stats>, Folding<Sums<1>>) {
    fn take(&mut self, batch: &Batch<Option<Fixed>>, out: &mut dyn Collect) {
        self.0
            .add(batch.iter().filter_map(|(key, number)| Some((key, Stats::of((*number)?)))), out);
        let counted = batch.iter().filter(|(_, number)| number.is_none());
        self.1.add(counted.map(|(key, _)| (key, Sums([1]))), out);
    }

    fn flush(&mut self, out: &mut dyn Collect) {
        self.0.flush(out);
        self.1.flush(out);
    }
}
