//! `top` and `order`: whole rows by `--rank`.

use anyhow::Result;

use super::filter::{WHERE, conditions};
use super::layout::{Layout, Separator, TABLE};
use super::reader::{Record, Table, Take};
use super::settle::{Wanted, settle};
use super::{ANY_TABLE, BY, HEADER, listed};
use crate::jobs::options::{self, BOUNDARIES, Opt, Options, SKIP_BAD};
use crate::jobs::{Heading, Heads, Job, Plan};
use crate::record::bad::BadRecord;
use crate::record::decimal::Decimal;
use crate::record::field::Field;
use crate::record::key::Key;
use crate::record::row::{Row, SEMICOLON};
use crate::shapes::best::{Best, GroupLen};
use crate::shapes::order::Order;
use crate::shapes::{Shape, whole_row};
use crate::task::emit::Emit;

pub static TOP: Job = Job {
    name: "top",
    about: "Keeps the best rows of a table, overall or of each group",
    reads: ANY_TABLE,
    writes: "whole rows; by group, then rank",
    passes: "a key of the group, rank and row",
    options: &[
        BY,
        RANK,
        COUNT,
        WHERE,
        HEADER,
        TABLE.columns,
        TABLE.separator,
        TABLE.header_row,
        SKIP_BAD,
    ],
    is_general: true,
    settle: settle_ranked,
    ..Job::usual(|options| {
        let best = Best { count: options.top(&COUNT)?, row: whole_row };
        plan(options, best, |layout, ranking| {
            Ok(Top(layout.places(&listed(options, &BY))?, ranking))
        })
    })
};

pub static ORDER: Job = Job {
    name: "order",
    about: "Sorts a table",
    reads: ANY_TABLE,
    writes: "whole rows; by rank",
    passes: "a key of the rank and row",
    options: &[
        RANK,
        WHERE,
        HEADER,
        TABLE.columns,
        TABLE.separator,
        TABLE.header_row,
        SKIP_BAD,
        BOUNDARIES,
    ],
    is_general: true,
    settle: settle_ranked,
    ..Job::usual(|options| plan(options, Order(whole_row), |_, ranking| Ok(ranking)))
};

const RANK: Opt = Opt::new("rank", "COL[:num][:desc],…", "The columns that rows are ranked by");
const COUNT: Opt = options::TOP.or("10");

/// An item of `--rank`: its column, and whether it is numeric and descending.
fn criteria(options: &Options) -> Result<Vec<(&[u8], bool, bool)>> {
    if !options.has(&RANK) {
        return Err(RANK.refuse("this is needed, as in --rank score:num:desc,name"));
    }
    let mut criteria = Vec::new();
    for mut item in listed(options, &RANK) {
        let (mut is_numeric, mut descending) = (false, false);
        while let Some(colon) = memchr::memrchr(b':', item) {
            match &item[colon + 1..] {
                b"num" => is_numeric = true,
                b"desc" => descending = true,
                b"asc" => {}
                _ => break,
            }
            item = &item[..colon];
        }
        criteria.push((item, is_numeric, descending));
    }
    Ok(criteria)
}

fn wanted(options: &Options) -> Result<Vec<Vec<u8>>> {
    let ranked = criteria(options)?.into_iter().map(|(column, ..)| column);
    let named = listed(options, &BY).into_iter().chain(ranked).map(Vec::from);
    Ok(named.chain(conditions(options)?.into_iter().map(|it| it.column)).collect())
}

fn settle_ranked(options: &mut Options, heads: &mut dyn Heads) -> Result<()> {
    settle(options, heads, &Wanted::sole(&wanted(options)?))
}

fn plan<S: Shape, T: Take<Value = S::Value> + Clone + Sync + 'static>(
    options: &Options,
    shape: S,
    job: impl FnOnce(&Layout, Ranking) -> Result<T>,
) -> Result<Plan> {
    let layout = Layout::narrow(options, &wanted(options)?)?;
    let mut columns: Vec<Heading> = (0..layout.names.len()).map(|at| layout.heading(at)).collect();
    let mut ranking = Ranking { criteria: Vec::new(), rank: Vec::new() };
    for (column, is_numeric, descending) in criteria(options)? {
        let place = layout.place(column)?;
        columns[place].is_number |= is_numeric;
        let label = is_numeric.then(|| layout.label(place));
        ranking.criteria.push(Criterion { place, label, descending });
    }
    if layout.separator == Separator::Json {
        columns.clear();
    }
    let job = job(&layout, ranking)?;
    Ok(Plan {
        columns,
        ..Plan::new(options, Table::new(layout, &conditions(options)?, job)?, shape)
    })
}

#[derive(Clone)]
struct Criterion {
    place: usize,
    /// Only a numeric column can be at fault, so only it has a label.
    label: Option<String>,
    descending: bool,
}

#[derive(Clone)]
struct Ranking {
    criteria: Vec<Criterion>,
    rank: Vec<u8>,
}

impl Ranking {
    #[inline(always)]
    fn of(&mut self, row: Row<'_>) -> Result<Field<'_>, BadRecord> {
        self.rank.clear();
        let mut key = Key(&mut self.rank);
        for &Criterion { place, ref label, descending } in &self.criteria {
            let cell = row.field(place);
            match label {
                _ if cell.is_empty() => key.raw("~"),
                Some(label) => key
                    .decimal(Decimal::read(label, &cell, row.separator == SEMICOLON)?, descending),
                None if descending => key.raw("t").text_descending(&cell),
                None => key.raw("t").text(cell),
            };
        }
        Ok(Field::of_buffer(&mut self.rank))
    }
}

impl Take for Ranking {
    type Value = ();

    #[inline(always)]
    fn take(&mut self, record: Record<'_>, out: &mut Emit<'_, ()>) -> Result<(), BadRecord> {
        let rank = self.of(record.row)?;
        record.write_whole(&mut out.key().raw(rank).row());
        out.end(());
        Ok(())
    }
}

/// The places of the `--by` columns, and the ranking within them.
#[derive(Clone)]
struct Top(Vec<usize>, Ranking);

impl Take for Top {
    type Value = GroupLen;

    #[inline(always)]
    fn take(&mut self, record: Record<'_>, out: &mut Emit<'_, GroupLen>) -> Result<(), BadRecord> {
        let rank = self.1.of(record.row)?;
        out.candidate(
            |group| self.0.iter().for_each(|&place| _ = group.text(record.row.field(place))),
            |key| record.write_whole(&mut key.raw(rank).row()),
        );
        Ok(())
    }
}
