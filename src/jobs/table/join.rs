//! `join`: the rows of two tables that have equal keys.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::filter::{Condition, WHERE, conditions};
use super::layout::{Described, Layout, TABLE, by_number};
use super::reader::{Record, Table, Take};
use super::settle::{Wanted, settle};
use super::{HEADER, listed};
use crate::jobs::options::{Opt, Options, Role, SKIP_BAD};
use crate::jobs::{Heads, Job, Plan};
use crate::record::bad::BadRecord;
use crate::record::cells::{Cell, Written};
use crate::record::key::Texts;
use crate::shapes::join::{Join, Pairing, Side};
use crate::task::Usage;
use crate::task::emit::Emit;
use crate::task::rows::Rows;
use crate::task::scan::{Parse, Scan};

pub static JOIN: Job = Job {
    name: "join",
    about: "Joins two tables on a key",
    reads: "two tables, --left and --right: TSV, CSV or JSON lines",
    writes: "the key, the left's other columns, the right's; by key",
    passes: "a key of the join key, the side and its cells",
    options: &[
        PATHS[0],
        PATHS[1],
        ON,
        KEEP,
        WHERE,
        HEADER,
        TABLE.columns,
        TABLE.separator,
        SIDES[0].columns,
        SIDES[0].separator,
        SIDES[0].header_row,
        SIDES[1].columns,
        SIDES[1].separator,
        SIDES[1].header_row,
        SKIP_BAD,
    ],
    is_general: true,
    inputs,
    settle: settle_sides,
    ..Job::usual(plan)
};

const PATHS: [Opt; 2] = [
    Opt::new("left", "PATH", "The left table: a file, folder or glob").role(Role::Input),
    Opt::new("right", "PATH", "The right table").role(Role::Input),
];
const ON: Opt =
    Opt::new("on", "COL[=COL],…", "The key: the left's column, and the right's if that differs");
const KEEP: Opt =
    Opt::new("keep", "inner|left|full", "Keep matches only, every left row, or every row")
        .or("inner");

const SIDES: [Described; 2] = [
    Described {
        separator: Opt::new("left-separator", "SEP", "--separator for the left table only"),
        columns: Opt::new("left-columns", "A,B,C", "--columns for the left table only"),
        header_row: Opt::new("left-header-row", "A,B,C", "Skip left rows with these cells"),
    },
    Described {
        separator: Opt::new("right-separator", "SEP", "--separator for the right table only"),
        columns: Opt::new("right-columns", "A,B,C", "--columns for the right table only"),
        header_row: Opt::new("right-header-row", "A,B,C", "Skip right rows with these cells"),
    },
];

/// A table that is joined to itself is read once.
fn inputs(options: &Options) -> Result<Vec<PathBuf>> {
    let path = |option| {
        options.get(option).map(PathBuf::from).ok_or_else(|| option.refuse("this is needed"))
    };
    let mut paths = vec![path(&PATHS[0])?, path(&PATHS[1])?];
    paths.dedup();
    Ok(paths)
}

fn is_self_join(options: &Options) -> bool {
    inputs(options).is_ok_and(|paths| paths.len() == 1)
}

/// The key's columns on each side.
fn keys(options: &Options) -> Result<[Vec<Vec<u8>>; 2]> {
    if !options.has(&ON) {
        return Err(ON.refuse("this is needed, as in --on user_id=id"));
    }
    let pairs = listed(options, &ON)
        .into_iter()
        .map(|pair| pair.split_once_str("=").unwrap_or((pair, pair)));
    let (left, right) =
        pairs.map(|(a, b)| (a.trim_ascii().to_vec(), b.trim_ascii().to_vec())).unzip();
    Ok([left, right])
}

fn settle_sides(options: &mut Options, heads: &mut dyn Heads) -> Result<()> {
    let keys = keys(options)?;
    let filtered: Vec<_> = conditions(options)?.into_iter().map(|it| it.column).collect();
    let by_name = keys.iter().flatten().chain(&filtered).any(|it| by_number(it).is_none());
    for (side, (described, columns)) in SIDES.iter().zip(&keys).enumerate() {
        for (own, common) in
            [(&described.columns, &TABLE.columns), (&described.separator, &TABLE.separator)]
        {
            if let Some(value) = options.get(common).filter(|_| !options.has(own)) {
                options.set(own, value.to_owned());
            }
        }
        let input = Some(if is_self_join(options) { 0 } else { side });
        settle(options, heads, &Wanted { described, input, columns, by_name })?;
    }
    Ok(())
}

fn plan(options: &Options) -> Result<Plan> {
    let keys = keys(options)?;
    let layouts =
        [Layout::new(options, &SIDES[0], &keys[0])?, Layout::new(options, &SIDES[1], &keys[1])?];
    let keeps = [("inner", [false, false]), ("left", [true, false]), ("full", [true, true])];
    let keeps = options.choice(&KEEP, &keeps)?.unwrap_or_default();
    if (keeps[0] || options.has(&WHERE)) && !SIDES.iter().all(|side| options.has(&side.columns)) {
        let why = "with --keep or --where, a task needs --left-columns and --right-columns";
        return Err(Usage(format!("{why}; `mr-sim submit` passes them")).into());
    }
    let is_known = SIDES.each_ref().map(|side| options.bytes(&side.columns) != Some(b""));
    let (mut places, mut others) = (Vec::new(), Vec::<Vec<usize>>::new());
    for (layout, key) in layouts.iter().zip(&keys) {
        let key = layout.places(key)?;
        others.push((0..layout.names.len()).filter(|place| !key.contains(place)).collect());
        places.push(key);
    }
    let written = [(0, &places[0]), (0, &others[0]), (1, &others[1])];
    let headings =
        written.iter().flat_map(|&(side, places)| places.iter().map(move |&at| (side, at)));
    let columns = headings.map(|(side, place)| layouts[side].heading(place)).collect();
    let pairs = Pairs { keeps, blanks: [0, 1].map(|side| vec![b'\t'; others[side].len()]) };
    let filters = shared_out(conditions(options)?, &layouts, is_known)?;
    let table = |side: usize| {
        let (key, others) = (places[side].clone(), others[side].clone());
        Table::new(
            layouts[side].clone(),
            &filters[side],
            Half { side, key, others, pairs: pairs.clone() },
        )
    };
    let both = Both { tables: [table(0)?, table(1)?], is_self_join: is_self_join(options) };
    Ok(Plan { columns, ..Plan::new(options, both, Join { pairing: pairs, any_order: false }) })
}

/// A condition goes to the left table if that has its column, and else to the right one.
fn shared_out(
    all: Vec<Condition>,
    layouts: &[Layout; 2],
    is_known: [bool; 2],
) -> Result<[Vec<Condition>; 2]> {
    let mut shares = [Vec::new(), Vec::new()];
    for condition in all {
        match layouts.each_ref().map(|layout| layout.place(&condition.column)) {
            [Ok(_), _] => shares[0].push(condition),
            [_, Ok(_)] => shares[1].push(condition),
            [Err(left), Err(right)] if is_known == [true; 2] => {
                return Err(
                    WHERE.refuse(format_args!("on the left, {left}; on the right, {right}"))
                );
            }
            // It may be a column of an empty table.
            _ => {}
        }
    }
    Ok(shares)
}

#[derive(Clone)]
struct Both {
    tables: [Table<Half>; 2],
    is_self_join: bool,
}

impl Parse<()> for Both {
    fn parse(&mut self, scan: &mut Scan<'_>, out: &mut Emit<'_, ()>) -> Result<()> {
        if self.is_self_join {
            return self.tables.iter_mut().try_for_each(|table| table.parse(scan, out));
        }
        self.tables[scan.block.place.input].parse(scan, out)
    }
}

/// Reads one side. Its cells travel with a tab before each.
#[derive(Clone)]
struct Half {
    /// 0 for the left.
    side: usize,
    key: Vec<usize>,
    others: Vec<usize>,
    pairs: Pairs,
}

impl Take for Half {
    type Value = ();
    const NEEDS_EVERY_KEY: bool = true;

    #[inline(always)]
    fn take(&mut self, record: Record<'_>, out: &mut Emit<'_, ()>) -> Result<(), BadRecord> {
        let row = record.row;
        let is_alone = self.key.iter().any(|&place| row.field(place).is_empty());
        if is_alone && !self.pairs.keeps[self.side] {
            return Ok(());
        }
        let mut key = out.key();
        self.key.iter().for_each(|&place| _ = key.text(row.field(place)));
        let others = Written(|out: &mut Vec<u8>| {
            for &place in &self.others {
                out.push(b'\t');
                row.field(place).write(out);
            }
        });
        let [left_blanks, right_blanks] = &self.pairs.blanks;
        if is_alone {
            let mut cells = key.side(Side::Alone);
            self.key.iter().for_each(|&place| _ = cells.add(row.field(place)));
            _ = match self.side {
                0 => key.raw(others).raw(&right_blanks[..]),
                _ => key.raw(&left_blanks[..]).raw(others),
            };
        } else if self.side == 0 {
            // The byte that follows in a finished row, so that these sort as the rows will.
            key.side(Side::Streamed).add(others);
            key.0.push(right_blanks.first().copied().unwrap_or(0));
        } else {
            key.side(Side::Held).add(others);
        }
        out.end(());
        Ok(())
    }
}

#[derive(Clone)]
struct Pairs {
    /// Whether each side's rows are kept when they have no match.
    keeps: [bool; 2],
    /// Each side's other cells, all empty.
    blanks: [Vec<u8>; 2],
}

impl Pairing for Pairs {
    const COUNTERS: [&str; 3] =
        ["left rows with a match", "left rows with no match", "right rows with no match"];

    #[inline(always)]
    fn pair(
        &self,
        key: Texts<'_>,
        left: Option<&[u8]>,
        right: Option<&[u8]>,
        rows: &mut Rows<'_>,
    ) -> std::io::Result<()> {
        if right.is_none() && !self.keeps[0] || left.is_none() && !self.keeps[1] {
            return Ok(());
        }
        let left =
            left.and_then(<[u8]>::split_last).map_or(&self.blanks[0][..], |(_, cells)| cells);
        rows.start(Written(|out: &mut Vec<u8>| {
            key.write(out);
            left.write(out);
            right.unwrap_or(&self.blanks[1]).write(out);
        }));
        rows.end()
    }
}
