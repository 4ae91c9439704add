//! A plan as steps: what each mapper and each reducer does.
//!
//! Here a column in an expression is a place in the batch that it is evaluated on.

use std::sync::Arc;

use super::aggregates::Aggregate;
use super::expr::Expr;
use super::node::{Items, Limit, Scan, Table, WindowFunction};
use crate::table::encoding::Direction;
use crate::table::types::Type;

/// Its mappers run each input through its pipeline and into the shape. Its reducers run the shape's
/// rows through `operators`.
#[derive(Clone)]
pub struct PlanStep {
    pub inputs: Vec<Pipeline>,
    pub shape: Shape,
    pub operators: Vec<Operator>,
}

#[derive(Clone)]
pub struct Pipeline {
    pub source: Source,
    pub operators: Vec<Operator>,
    /// For a join, 1 if it is the right side.
    pub side: usize,
}

#[derive(Clone)]
pub enum Source {
    /// Its first so many columns are passed on. Only its filters use the others.
    Table(Scan, usize),
    /// The rows of the step with this number, and their types.
    Step(usize, Vec<Type>),
}

#[derive(Clone)]
pub enum Operator {
    Filter(Expr),
    Project(Vec<Expr>),
    Unnest(Items),
    Probe(Probe),
}

/// A join with a side that is held in memory. It adds that side's columns to each row.
#[derive(Clone)]
pub struct Probe {
    /// The step that writes the side: its keys, and then its columns.
    pub step: usize,
    pub keys: Vec<Expr>,
    pub types: Vec<Type>,
    /// If not, the side's keys are not among the columns that it adds.
    pub adds_keys: bool,
    pub condition: Option<Expr>,
    pub keeps_unmatched: bool,
    /// It is an error if the side has several rows.
    pub is_scalar: bool,
}

/// What the shuffle does. Each says what columns it takes, and gives the same unless it says more.
#[derive(Clone)]
pub enum Shape {
    /// Keeps the order of the input.
    Pass(Pass),
    Sort(Sorting),
    Group(Grouping),
    Join(Joining),
    Window(Windowing),
}

#[derive(Clone)]
pub struct Pass {
    pub types: Vec<Type>,
    pub limit: Limit,
}

/// Sorts by all the columns, of which the first `groups` make the groups that the limit holds for.
#[derive(Clone)]
pub struct Sorting {
    pub columns: Vec<(Type, Direction)>,
    pub groups: usize,
    pub limit: Limit,
}

/// Takes the keys and then any arguments. Gives the keys and then the aggregates.
#[derive(Clone)]
pub struct Grouping {
    /// The groups of each part come in this order.
    pub keys: Vec<(Type, Direction)>,
    /// Their arguments are plain columns.
    pub aggregates: Vec<Aggregate>,
}

/// Takes the keys and then a side's other columns. Gives each side's keys and other columns.
#[derive(Clone)]
pub struct Joining {
    pub keys: Vec<Type>,
    pub others: [Vec<Type>; 2],
    pub keeps: [bool; 2],
    pub condition: Option<Expr>,
    /// The rows of a key come in the order of their cells.
    pub is_ordered: bool,
}

/// Takes the partition, the order, the other columns, and then any that only the mapper needs.
/// Gives all but the last kind, and then the functions.
#[derive(Clone)]
pub struct Windowing {
    pub columns: Vec<(Type, Direction)>,
    pub partition: usize,
    pub order: usize,
    /// Their arguments are plain columns, or a constant for a default.
    pub functions: Vec<WindowFunction>,
    pub best: Option<u64>,
}

/// What a step reads.
#[derive(Clone)]
pub enum Feed {
    Table(Arc<Table>),
    Step(usize),
}

impl Probe {
    /// Those of the columns that it adds.
    pub fn added_types(&self) -> &[Type] {
        &self.types[if self.adds_keys { 0 } else { self.keys.len() }..]
    }
}

impl Source {
    pub fn is_fed_by(&self, feed: &Feed) -> bool {
        match (self, feed) {
            (Self::Step(own, _), Feed::Step(step)) => own == step,
            (Self::Table(Scan { table: own, .. }, _), Feed::Table(table)) => {
                let reading = |table: &Table| (table.layout.quoted(), table.layout.encoding);
                own.path == table.path && reading(own) == reading(table)
            }
            _ => false,
        }
    }
}

impl PlanStep {
    /// Each input once, however many pipelines read it: first the tables, and then the steps.
    pub fn feeds(&self) -> Vec<Feed> {
        let mut feeds = Vec::new();
        for Pipeline { source, .. } in &self.inputs {
            if !feeds.iter().any(|feed| source.is_fed_by(feed)) {
                feeds.push(match source {
                    Source::Table(scan, _) => Feed::Table(scan.table.clone()),
                    Source::Step(step, _) => Feed::Step(*step),
                });
            }
        }
        feeds.sort_by_key(|feed| matches!(feed, Feed::Step(_)));
        feeds
    }

    /// The joins whose sides its tasks hold in memory, one for each such side.
    pub fn probes(&self) -> Vec<&Probe> {
        let operators =
            self.inputs.iter().flat_map(|input| &input.operators).chain(&self.operators);
        let probes = operators
            .filter_map(|it| if let Operator::Probe(probe) = it { Some(probe) } else { None });
        let mut probes: Vec<_> = probes.collect();
        probes.sort_by_key(|probe| probe.step);
        probes.dedup_by_key(|probe| probe.step);
        probes
    }

    /// Whether its rows have one order, which several reducers must share by ranges.
    pub fn is_ordered(&self) -> bool {
        matches!(&self.shape, Shape::Pass(_) | Shape::Sort(Sorting { groups: 0, .. }))
            && !self.has_one_group()
    }

    /// Whether all its records go to one reducer.
    pub fn has_one_group(&self) -> bool {
        match &self.shape {
            Shape::Pass(Pass { limit, .. }) | Shape::Sort(Sorting { groups: 0, limit, .. }) => {
                *limit != Limit::default()
            }
            Shape::Group(grouping) => grouping.keys.is_empty(),
            Shape::Window(windowing) => windowing.partition == 0,
            _ => false,
        }
    }
}
