//! A job with its options settled.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Job;
use super::options::{BOUNDARIES, Options, SKIP_BAD};
use crate::record::cells::Cell;
use crate::record::key::{self, Texts};
use crate::record::show::Shown;
use crate::shapes::route::{Route, Routed};
use crate::shapes::sample::{Sampling, read_boundaries};
use crate::shapes::{Shape, Shaped};
use crate::task::scan::Source;
use crate::task::wire::Protocol;
use crate::task::{Program, Tally};

pub struct Plan {
    pub(super) program: Box<dyn Program>,
    pub route: Route,
    /// The names of a row's cells. A shorter row lacks the first ones.
    pub columns: Vec<Heading>,
    pub chart: Option<Chart>,
    /// What to tell the user of a whole run's counters.
    pub remark: fn(&Tally) -> Option<String>,
}

#[derive(Clone, Debug)]
pub struct Heading {
    pub name: String,
    /// Its cells are quantities, unlike ids that happen to be digits.
    pub is_number: bool,
}

impl Heading {
    /// Those of a row with so many cells.
    pub fn of_row(columns: &[Self], width: usize) -> &[Self] {
        &columns[columns.len().saturating_sub(width)..]
    }
}

/// How to draw a job's rows, by the names of their columns.
#[derive(Clone, Copy, Debug)]
pub struct Chart {
    /// Those that a row has make its label.
    pub label: &'static [&'static str],
    pub value: &'static str,
    /// The labels are days, so the rows keep their order instead of being ranked.
    pub by_day: bool,
}

impl Plan {
    pub fn new<S: Shape>(options: &Options, source: impl Source<S::Value>, shape: S) -> Self {
        let program = Box::new(Shaped { source, shape, skip_bad: options.has(&SKIP_BAD) });
        Self { program, route: Route::Hash, columns: Vec::new(), chart: None, remark: |_| None }
    }

    /// A `#` before a name marks a column of numbers.
    pub fn columns(self, names: &[&str]) -> Self {
        let heading = |name: &&str| Heading {
            name: name.trim_start_matches('#').to_owned(),
            is_number: name.starts_with('#'),
        };
        Self { columns: names.iter().map(heading).collect(), ..self }
    }

    pub fn bars(self, label: &'static [&'static str], value: &'static str) -> Self {
        Self { chart: Some(Chart { label, value, by_day: false }), ..self }
    }

    pub fn days(self, label: &'static [&'static str], value: &'static str) -> Self {
        Self { chart: Some(Chart { label, value, by_day: true }), ..self }
    }

    /// Keys start with the number of their part.
    pub fn parts(self, count: usize) -> Self {
        Self { route: Route::Parts(count as u32), ..self }
    }

    pub fn into_program(self) -> Arc<dyn Program> {
        Arc::new(Routed { program: self.program, route: self.route })
    }

    /// The program of the step that finds boundaries for so many parts.
    pub fn into_sampling(self, parts: u32) -> Arc<dyn Program> {
        Arc::new(Sampling { program: self.program, parts })
    }
}

impl Job {
    pub(crate) fn plan(&self, options: &Options) -> Result<Plan> {
        let mut plan = (self.plan)(options)?;
        if self.is_ranged() {
            plan.route = Route::Ranges(boundaries(options)?);
        }
        Ok(plan)
    }

    /// A shuffled key as a person would know it: its row, or else its texts.
    pub(crate) fn show_key(&self, key: &[u8]) -> Vec<u8> {
        let mut shown = Vec::new();
        match key::cut_at_mark(key) {
            _ if self.protocol == Protocol::Plain => key.write(&mut shown),
            Some((_, row)) if self.is_ranged() => row.write(&mut shown),
            _ => Texts(key::group(key)).write(&mut shown),
        }
        shown
    }
}

fn boundaries(options: &Options) -> Result<Vec<Vec<u8>>> {
    let Some(path) = options.get(&BOUNDARIES) else { return Ok(Vec::new()) };
    let name = Shown(path.as_encoded_bytes());
    let text = fs::read(path).with_context(|| format!("cannot read --boundaries {name}"))?;
    read_boundaries(&text)
        .with_context(|| format!("{name} is out of order; make it with `mr-sim sample`"))
}
