//! A join with a small side, which each process holds in a hash table. It needs no shuffle.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context as _, Result, anyhow};
use bumpalo::Bump;

use super::hash_table::HashTable;
use super::matches::{Candidate, Matches};
use super::pipeline::{PassOn, Run, eval_all, keep};
use super::records::damaged;
use crate::plan::eval::{Context, Failures};
use crate::plan::steps::Probe;
use crate::record::field::Field;
use crate::table::array::{BATCH_ROWS, Batch, padded, pick, recycle, rows_where};
use crate::table::encoding::{Encoder, nulls, take_rows};

/// The small sides of a step's joins, each with the number of the step that wrote it.
pub struct Sides(Vec<(usize, Option<PathBuf>, Loaded)>);

type Loaded = OnceLock<Result<HashTable, String>>;

impl Sides {
    pub fn new(steps: impl Iterator<Item = usize>, files: Vec<PathBuf>) -> Self {
        let mut files = files.into_iter();
        Self(steps.map(|step| (step, files.next(), OnceLock::new())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn table(&self, probe: &Probe) -> Result<&HashTable> {
        let (_, file, table) =
            self.0.iter().find(|(step, ..)| *step == probe.step).expect("it was listed");
        let load =
            || HashTable::load(file.as_deref().context("this step needs --side files")?, probe);
        let table = table.get_or_init(|| load().map_err(|error| format!("{error:#}")));
        table.as_ref().map_err(|message| anyhow!(message.clone()))
    }
}

pub fn probe<'a>(
    probe: &Probe,
    batch: Batch<'a>,
    (cx, encoder): (&Context<'a>, &mut Encoder),
    run: &mut Run<'_>,
    pass_on: &mut PassOn<'_>,
) -> Result<()> {
    let (table, width) = (run.sides.table(probe)?, batch.columns.len());
    let both =
        cx.arena.alloc_slice_copy(&[batch.columns, eval_all(&probe.keys, batch, cx)].concat());
    let both = keep(Batch { columns: both, ..batch }, None, cx, run.faults);
    let left = Batch { columns: &both.columns[..width], ..both };
    let found = table.find_all(&both.columns[width..], left.len(), encoder);
    encoder.release_long_row();
    let blank = padded(&nulls(probe.added_types().len()), cx.arena);
    let (rows, rights, candidates, matches, arena) = Default::default();
    let mut pairs = Pairs { probe, left, rows, rights, candidates, matches, arena };
    if probe.condition.is_some() {
        pairs.add_row_by_row(table, &found, blank, run, pass_on)?;
    } else {
        pairs.add_in_rounds(table, &found, blank, run, pass_on)?;
    }
    pairs.send(run, pass_on)
}

/// How many entries ahead of its use an entry is fetched.
const LOOKAHEAD: usize = 24;

struct Pairs<'a> {
    probe: &'a Probe,
    left: Batch<'a>,
    rows: Vec<u32>,
    rights: Vec<Field<'a>>,
    candidates: Vec<Candidate>,
    matches: Matches,
    arena: Bump,
}

impl<'a> Pairs<'a> {
    /// Each row's pairs come together, so that `Matches` can tell whether any has passed. `found`
    /// has each row's first entry, and `blank` stands for none.
    fn add_row_by_row(
        &mut self,
        table: &'a HashTable,
        found: &[u32],
        blank: Field<'a>,
        run: &mut Run<'_>,
        pass_on: &mut PassOn<'_>,
    ) -> Result<()> {
        found.iter().for_each(|&entry| table.fetch(entry));
        for (row, &(mut entry)) in (0..).zip(found) {
            while entry != 0 {
                self.add(row, table.row(entry, self.probe.adds_keys), Candidate::Pair(0));
                entry = table.next_row(entry);
                if entry != 0 && self.rows.len() >= BATCH_ROWS {
                    self.send(run, pass_on)?;
                }
            }
            if self.probe.keeps_unmatched {
                self.add(row, blank, Candidate::LeftAlone);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, row: u32, right: Field<'a>, candidate: Candidate) {
        self.rows.push(row);
        self.rights.push(right);
        self.candidates.push(candidate);
    }

    /// Adds every row's first pair, then every row's second, and so on, so that cache misses overlap.
    fn add_in_rounds(
        &mut self,
        table: &'a HashTable,
        found: &[u32],
        blank: Field<'a>,
        run: &mut Run<'_>,
        pass_on: &mut PassOn<'_>,
    ) -> Result<()> {
        let mut rows = rows_where(found.len(), &self.arena, |row| found[row] != 0).to_vec();
        let mut entries = pick(found, &rows, &self.arena).to_vec();
        if self.probe.keeps_unmatched && rows.len() < found.len() {
            self.rows.extend(rows_where(found.len(), &self.arena, |row| found[row] == 0));
            self.rights.resize(self.rows.len(), blank);
        }
        while !rows.is_empty() {
            if self.rows.len() >= BATCH_ROWS {
                self.send(run, pass_on)?;
            }
            let with_key = self.probe.adds_keys;
            self.rows.extend_from_slice(&rows);
            self.rights.extend(entries.iter().enumerate().map(|(at, &entry)| {
                table.fetch(*entries.get(at + LOOKAHEAD).unwrap_or(&0));
                table.row(entry, with_key)
            }));
            if !table.has_repeated_keys {
                break;
            }
            let mut count = 0;
            for at in 0..rows.len() {
                (rows[count], entries[count]) = (rows[at], table.next_row(entries[at]));
                count += usize::from(entries[count] != 0);
            }
            rows.truncate(count);
            entries.truncate(count);
        }
        Ok(())
    }

    fn send(&mut self, run: &mut Run<'_>, pass_on: &mut PassOn<'_>) -> Result<()> {
        let Self { probe, left, rows, rights, candidates, matches, arena } = self;
        let is_one_to_one = rows.iter().copied().eq(0..left.len() as u32);
        let left = if is_one_to_one { *left } else { left.gather(rows, arena) };
        let right = take_rows(probe.added_types(), arena.alloc_slice_copy(rights), arena)
            .ok_or_else(damaged)?;
        let (columns, failures) = ([left.columns, &right].concat(), Failures::default());
        let mut batch = Batch { columns: &columns, ..left };
        if let Some(condition) = &probe.condition {
            let cx = Context::new(arena, batch.len(), &failures);
            let holds =
                cx.only(|row| candidates[row] != Candidate::LeftAlone).holds(condition, &columns);
            batch = keep(batch, Some(&matches.decide(candidates, holds)), &cx, run.faults);
        }
        pass_on(batch, run)?;
        rows.clear();
        rights.clear();
        candidates.clear();
        recycle(arena);
        Ok(())
    }
}
