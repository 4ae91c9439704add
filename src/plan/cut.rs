//! Cuts a tree into steps, with one for each node that needs a shuffle.
//!
//! Every other node becomes an operator in the mapper or the reducer that has its rows. Each node
//! is asked only for the columns that are used above it, so no other cell is ever parsed or sorted.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};

use super::aggregates::Aggregate;
use super::expr::{ColumnId, ColumnRef, Expr, Op};
use super::node::{
    Frame, Items, Join, JoinStyle, Limit, Node, Operation, Scan, ScanColumn, Sort, Window,
    WindowFunction,
};
use super::rewrite::rewrite;
use super::row_order::{sort_while_grouping, with_fixed_order};
use super::steps::{
    Grouping, Joining, Operator, Pass, Pipeline, PlanStep, Probe, Shape, Sorting, Source, Windowing,
};
use crate::table::encoding::Direction;
use crate::table::types::Type;
use crate::task::Usage;

pub const MOST_STEPS: usize = 200;

type Ids = BTreeSet<ColumnId>;

/// What is known of how a plan will be run.
#[derive(Clone, Copy, Default)]
pub struct Resources {
    /// The sides that one pipeline holds in memory take no more than this.
    pub join_memory: u64,
    /// The last step has one reducer.
    pub has_one_part: bool,
}

/// The steps that give the tree's rows. Each reads only tables and earlier steps.
pub fn steps(
    tree: Node,
    Resources { join_memory, has_one_part }: Resources,
) -> Result<Vec<PlanStep>> {
    let columns = tree.columns();
    let mut tree = with_fixed_order(rewrite(tree)?);
    if has_one_part {
        sort_while_grouping(&mut tree);
    }
    let cut = |stdin| {
        let mut cutter = Cutter { steps: Vec::new(), join_memory, stdin };
        if let Some(scan) = cutter.stdin.clone() {
            let columns: Vec<_> = scan.columns.iter().map(|it| it.column.clone()).collect();
            cutter.finish(vec![Flow::of_scan(scan, columns.len())], &exprs(&columns));
        }
        let flows = cutter.cut(&tree, &columns.iter().map(|column| column.id).collect());
        cutter.finish(flows, &exprs(&columns));
        cutter.steps
    };
    let mut steps = cut(None);
    // Stdin can be read only once, and a pipe's mapper does only the first step. So where a later
    // step needs it, a first step copies it.
    if steps[1..].iter().any(|step| stdin_scans(step).next().is_some()) {
        let mut scans = steps.iter().flat_map(stdin_scans).cloned();
        let mut copy = Scan { filters: Vec::new(), ..scans.next().expect("there is one") };
        for scan in scans {
            copy.is_whole |= scan.is_whole;
            let is_new =
                |column: &ScanColumn| !copy.columns.iter().any(|it| is_same_cell(it, column));
            copy.columns.extend(scan.columns.into_iter().filter(is_new).collect::<Vec<_>>());
        }
        steps = cut(Some(copy));
    }
    ensure!(
        steps.len() <= MOST_STEPS,
        Usage(format!("the query needs more than {MOST_STEPS} steps"))
    );
    Ok(steps)
}

fn stdin_scans(step: &PlanStep) -> impl Iterator<Item = &Scan> {
    step.inputs.iter().filter_map(|input| match &input.source {
        Source::Table(scan, _) if scan.table.path.as_os_str() == "-" => Some(scan),
        _ => None,
    })
}

fn is_same_cell(a: &ScanColumn, b: &ScanColumn) -> bool {
    (a.part, a.read_as) == (b.part, b.read_as)
}

/// Rows on their way from a source or a shuffle to the next shuffle.
struct Flow {
    start: Start,
    operators: Vec<Operator>,
    /// The place in a batch of each column of the tree that it has.
    places: HashMap<ColumnId, usize>,
    width: usize,
    /// The memory that its joins take.
    held: u64,
}

enum Start {
    Mapper(Source),
    Reducer(Vec<Pipeline>, Shape),
}

impl Flow {
    /// `columns` say which column of the tree, if any, is in each place.
    fn new(start: Start, columns: impl IntoIterator<Item = Option<ColumnId>>) -> Self {
        let mut flow =
            Self { start, operators: Vec::new(), places: HashMap::new(), width: 0, held: 0 };
        flow.add_columns(columns);
        flow
    }

    fn of_scan(mut scan: Scan, passed: usize) -> Self {
        let ids: Vec<_> = scan.columns.iter().map(|it| Some(it.column.id)).collect();
        let all = Self::new(Start::Mapper(Source::Step(0, Vec::new())), ids.clone());
        scan.filters = all.resolve_all(&scan.filters);
        Self::new(Start::Mapper(Source::Table(scan, passed)), ids.into_iter().take(passed))
    }

    fn add_columns(&mut self, columns: impl IntoIterator<Item = Option<ColumnId>>) {
        for id in columns {
            self.places.extend(id.map(|id| (id, self.width)));
            self.width += 1;
        }
    }

    /// The expression with places for its columns.
    fn resolve(&self, expr: &Expr) -> Expr {
        expr.replaced(&mut |part| {
            let Op::Column(id, name) = &part.op else { return None };
            Some(Expr { op: Op::Column(self.places[id], name.clone()), ..part.clone() })
        })
    }

    fn resolve_all(&self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.resolve(expr)).collect()
    }

    fn filter(&mut self, conditions: &[Expr]) {
        self.operators.extend(self.resolve_all(conditions).into_iter().map(Operator::Filter));
    }

    /// Leaves it with only these values, which are not yet columns of the tree.
    fn project(&mut self, exprs: &[Expr]) {
        let exprs = self.resolve_all(exprs);
        if !exprs.iter().map(Expr::as_column).eq((0..self.width).map(Some)) {
            self.operators.push(Operator::Project(exprs));
        }
        (self.places, self.width) = Default::default();
    }
}

/// A list of expressions for a shape to take, in which each stands only once.
#[derive(Default)]
struct Slots {
    exprs: Vec<Expr>,
    columns: HashMap<ColumnId, usize>,
}

impl Slots {
    fn push(&mut self, expr: &Expr) {
        expr.as_column().inspect(|&id| _ = self.columns.entry(id).or_insert(self.exprs.len()));
        self.exprs.push(expr.clone());
    }

    /// Adds the expression unless it is there, and returns a column that is its place.
    fn place(&mut self, expr: &Expr) -> Expr {
        let known = match expr.as_column() {
            Some(id) => self.columns.get(&id).copied(),
            None => self.exprs.iter().position(|it| it == expr),
        };
        let place = known.unwrap_or(self.exprs.len());
        if known.is_none() {
            self.push(expr);
        }
        Expr { op: Op::Column(place, expr.to_string().into()), args: Vec::new(), of: expr.of }
    }

    fn with_places(&mut self, aggregate: &Aggregate) -> Aggregate {
        let mut placed = aggregate.clone();
        placed.args.iter_mut().for_each(|arg| *arg = self.place(arg));
        placed
    }

    fn ids(&self) -> impl Iterator<Item = Option<ColumnId>> {
        self.exprs.iter().map(Expr::as_column)
    }

    /// Each one's type, with the first directions given and `rest` for the others.
    fn sorted(&self, first: &[Direction], rest: Direction) -> Vec<(Type, Direction)> {
        let directions = first.iter().copied().chain(std::iter::repeat(rest));
        self.exprs.iter().map(|expr| expr.of).zip(directions).collect()
    }
}

struct Cutter {
    steps: Vec<PlanStep>,
    join_memory: u64,
    /// The scan by which step 0 copies stdin, if it does.
    stdin: Option<Scan>,
}

impl Cutter {
    /// The flows that together have the node's rows, with at least the `needed` columns.
    fn cut(&mut self, node: &Node, needed: &Ids) -> Vec<Flow> {
        let wanted = |node: &Node| {
            node.columns().into_iter().filter(|it| needed.contains(&it.id)).collect::<Vec<_>>()
        };
        match &node.operation {
            Operation::Scan(scan) => vec![self.scan(scan, needed)],
            Operation::Empty => Vec::new(),
            Operation::Union => {
                node.inputs.iter().flat_map(|input| self.cut(input, needed)).collect()
            }
            Operation::Filter(condition) => {
                let conditions = if condition.op == Op::And {
                    &condition.args
                } else {
                    std::slice::from_ref(condition)
                };
                self.each(&node.inputs[0], needed | &condition.columns(), |flow| {
                    flow.filter(conditions)
                })
            }
            Operation::Project(columns) => {
                let columns = columns.iter().filter(|(column, _)| needed.contains(&column.id));
                let (ids, exprs): (Vec<_>, Vec<_>) =
                    columns.map(|(it, expr)| (Some(it.id), expr.clone())).unzip();
                self.each(&node.inputs[0], used(&exprs), |flow| {
                    flow.project(&exprs);
                    flow.add_columns(ids.clone());
                })
            }
            Operation::Unnest(column, items) => {
                self.each(&node.inputs[0], needed | &used(&items.args), |flow| {
                    flow.operators.push(Operator::Unnest(Items {
                        args: flow.resolve_all(&items.args),
                        ..items.clone()
                    }));
                    flow.add_columns([Some(column.id)]);
                })
            }
            Operation::Limit(limit) => {
                let columns = exprs(&wanted(node));
                let inputs = self.feed(&node.inputs[0], &columns, 0);
                let shape = Shape::Pass(Pass { types: types(&columns), limit: *limit });
                vec![Flow::new(Start::Reducer(inputs, shape), columns.iter().map(Expr::as_column))]
            }
            Operation::Aggregate { keys, aggregates, order } => {
                let aggregates: Vec<_> =
                    aggregates.iter().filter(|(it, _)| needed.contains(&it.id)).collect();
                vec![self.group(&node.inputs[0], keys, order, &aggregates)]
            }
            Operation::Sort(sort) => vec![self.sort(&node.inputs[0], sort, &wanted(node))],
            Operation::Window(window) => {
                vec![self.window(&node.inputs[0], window, wanted(&node.inputs[0]))]
            }
            Operation::Join(join) => self.join(&node.inputs, join, needed),
        }
    }

    fn each(&mut self, node: &Node, needed: Ids, change: impl Fn(&mut Flow)) -> Vec<Flow> {
        let mut flows = self.cut(node, &needed);
        flows.iter_mut().for_each(change);
        flows
    }

    fn scan(&self, scan: &Scan, needed: &Ids) -> Flow {
        let filtered = used(&scan.filters);
        let (mut columns, rest): (Vec<_>, Vec<_>) =
            scan.columns.iter().cloned().partition(|it| needed.contains(&it.column.id));
        let passed = columns.len();
        let own = (0..scan.table.layout.width).map(crate::table::reader::Part::Cell);
        let parts: std::collections::HashSet<_> = columns.iter().map(|it| it.part).collect();
        let is_whole = scan.is_whole && own.into_iter().all(|part| parts.contains(&part));
        columns.extend(rest.into_iter().filter(|it| filtered.contains(&it.column.id)));
        match &self.stdin {
            Some(copy) if scan.table.path == copy.table.path => {
                let types = copy.columns.iter().map(|it| it.column.of).collect();
                let id =
                    |cell| columns.iter().find(|it| is_same_cell(it, cell)).map(|it| it.column.id);
                let mut flow =
                    Flow::new(Start::Mapper(Source::Step(0, types)), copy.columns.iter().map(id));
                flow.filter(&scan.filters);
                flow
            }
            _ => Flow::of_scan(Scan { columns, is_whole, ..scan.clone() }, passed),
        }
    }

    /// Makes a step that writes these values of the flows' rows, and returns its number.
    fn finish(&mut self, mut flows: Vec<Flow>, exprs: &[Expr]) -> usize {
        flows.iter_mut().for_each(|flow| flow.project(exprs));
        let types = types(exprs);
        let (inputs, shape, operators) = match flows.pop_if(|_| true) {
            Some(Flow { start: Start::Reducer(inputs, shape), operators, .. })
                if flows.is_empty() =>
            {
                (inputs, shape, operators)
            }
            last => {
                flows.extend(last);
                let shape = Shape::Pass(Pass { types: types.clone(), limit: Limit::default() });
                (self.pipelines(flows, &types, 0), shape, Vec::new())
            }
        };
        self.steps.push(PlanStep { inputs, shape, operators });
        self.steps.len() - 1
    }

    /// The pipelines that bring these values of the node's rows to a shuffle.
    fn feed(&mut self, node: &Node, exprs: &[Expr], side: usize) -> Vec<Pipeline> {
        let flows = self.each(node, used(exprs), |flow| flow.project(exprs));
        self.pipelines(flows, &types(exprs), side)
    }

    /// A flow that is in a reducer ends that step, and goes on in a mapper of the next.
    fn pipelines(&mut self, flows: Vec<Flow>, types: &[Type], side: usize) -> Vec<Pipeline> {
        let pipeline = |Flow { start, operators, .. }| match start {
            Start::Mapper(source) => Pipeline { source, operators, side },
            Start::Reducer(inputs, shape) => {
                self.steps.push(PlanStep { inputs, shape, operators });
                let source = Source::Step(self.steps.len() - 1, types.to_vec());
                Pipeline { source, operators: Vec::new(), side }
            }
        };
        flows.into_iter().map(pipeline).collect()
    }

    fn group(
        &mut self,
        input: &Node,
        keys: &[(ColumnRef, Expr)],
        order: &[Direction],
        wanted: &[&(ColumnRef, Aggregate)],
    ) -> Flow {
        let mut slots = Slots::default();
        keys.iter().for_each(|(_, key)| slots.push(key));
        let sorted = slots.sorted(order, Direction::NULLS_FIRST);
        let aggregates = wanted.iter().map(|(_, aggregate)| slots.with_places(aggregate)).collect();
        let shape = Shape::Group(Grouping { keys: sorted, aggregates });
        let ids = keys.iter().map(|(it, _)| it.id).chain(wanted.iter().map(|(it, _)| it.id));
        Flow::new(Start::Reducer(self.feed(input, &slots.exprs, 0), shape), ids.map(Some))
    }

    fn sort(&mut self, input: &Node, sort: &Sort, columns: &[ColumnRef]) -> Flow {
        let mut slots = Slots::default();
        sort.groups
            .iter()
            .chain(sort.keys.iter().map(|(key, _)| key))
            .for_each(|key| slots.push(key));
        // Under a limit, even a column that is not wanted may decide which rows are kept.
        let wanted = used(&exprs(columns));
        let ties = sort
            .ties
            .iter()
            .filter(|tie| sort.limit != Limit::default() || tie.columns().is_subset(&wanted));
        ties.chain(&exprs(columns)).for_each(|column| _ = slots.place(column));
        let groups = sort.groups.iter().map(|_| Direction::NULLS_FIRST);
        let first: Vec<_> =
            groups.chain(sort.keys.iter().map(|&(_, direction)| direction)).collect();
        let sorting = Sorting {
            columns: slots.sorted(&first, sort.tie_direction),
            groups: sort.groups.len(),
            limit: sort.limit,
        };
        Flow::new(
            Start::Reducer(self.feed(input, &slots.exprs, 0), Shape::Sort(sorting)),
            slots.ids(),
        )
    }

    fn window(&mut self, input: &Node, window: &Window, mut columns: Vec<ColumnRef>) -> Flow {
        let mut slots = Slots::default();
        window
            .partition
            .iter()
            .chain(window.order.iter().map(|(key, _)| key))
            .for_each(|key| slots.push(key));
        // These break ties, so their order must not depend on the order of joins.
        columns.sort_by_key(|column| column.id);
        columns.iter().for_each(|column| _ = slots.place(&column.expr()));
        let mut functions: Vec<_> = window.functions.iter().map(|(_, it)| it.clone()).collect();
        for function in &mut functions {
            match function {
                WindowFunction::Shift { value, default, .. } => {
                    *value = slots.place(value);
                    if default.value().is_none() {
                        *default = slots.place(default);
                    }
                }
                WindowFunction::Aggregate(aggregate, Frame::Rows) => {
                    *aggregate = slots.with_places(aggregate)
                }
                _ => {}
            }
        }
        let partition = window.partition.iter().map(|_| Direction::ASCENDING);
        let first: Vec<_> =
            partition.chain(window.order.iter().map(|&(_, direction)| direction)).collect();
        let sorted = slots.sorted(&first, Direction::ASCENDING);
        let ids: Vec<_> =
            slots.ids().chain(window.functions.iter().map(|(it, _)| Some(it.id))).collect();
        for function in &mut functions {
            if let WindowFunction::Aggregate(aggregate, Frame::Whole | Frame::Range) = function {
                *aggregate = slots.with_places(aggregate);
            }
        }
        let (partition, order) = (window.partition.len(), window.order.len());
        let shape = Shape::Window(Windowing {
            columns: sorted,
            partition,
            order,
            functions,
            best: window.best,
        });
        Flow::new(Start::Reducer(self.feed(input, &slots.exprs, 0), shape), ids)
    }

    fn join(&mut self, sides: &[Node], join: &Join, needed: &Ids) -> Vec<Flow> {
        let needed = needed | &used(&join.conditions);
        let slots = [0, 1].map(|side| {
            let mut slots = Slots::default();
            join.keys.iter().for_each(|key| slots.push(&key[side]));
            let columns = sides[side].columns().into_iter().filter(|it| needed.contains(&it.id));
            columns.for_each(|column| _ = slots.place(&column.expr()));
            slots
        });
        let condition = (!join.conditions.is_empty()).then(|| Expr::all(join.conditions.clone()));
        let left = self.cut(&sides[0], &used(&slots[0].exprs));
        let held = left
            .iter()
            .map(|flow| flow.held)
            .max()
            .unwrap_or(0)
            .saturating_add(memory_for(&sides[1], &slots[1].exprs));
        let fits =
            matches!(join.style, JoinStyle::Free(_)) && !join.keeps[1] && held <= self.join_memory;
        if fits || join.keys.is_empty() {
            let right = self.cut(&sides[1], &used(&slots[1].exprs));
            let step = self.finish(right, &slots[1].exprs);
            let is_needed = |id: Option<ColumnId>| id.is_some_and(|id| needed.contains(&id));
            let adds_keys = slots[1].ids().take(join.keys.len()).any(is_needed);
            let probe = |mut flow: Flow| {
                let keys = flow.resolve_all(&slots[0].exprs[..join.keys.len()]);
                flow.add_columns(slots[1].ids().skip(if adds_keys { 0 } else { join.keys.len() }));
                flow.operators.push(Operator::Probe(Probe {
                    step,
                    keys,
                    types: types(&slots[1].exprs),
                    adds_keys,
                    condition: condition.as_ref().map(|it| flow.resolve(it)),
                    keeps_unmatched: join.keeps[0],
                    is_scalar: join.style == JoinStyle::Scalar,
                }));
                Flow { held: if fits { held } else { flow.held }, ..flow }
            };
            return left.into_iter().map(probe).collect();
        }
        let mut left = left;
        left.iter_mut().for_each(|flow| flow.project(&slots[0].exprs));
        let mut inputs = self.pipelines(left, &types(&slots[0].exprs), 0);
        inputs.extend(self.feed(&sides[1], &slots[1].exprs, 1));
        let ids = || slots[0].ids().chain(slots[1].ids());
        let pairs = Flow::new(Start::Mapper(Source::Step(0, Vec::new())), ids());
        let shape = Shape::Join(Joining {
            keys: types(&slots[0].exprs[..join.keys.len()]),
            others: slots.each_ref().map(|slots| types(&slots.exprs[join.keys.len()..])),
            keeps: join.keeps,
            condition: condition.map(|it| pairs.resolve(&it)),
            is_ordered: join.style == JoinStyle::ByKey,
        });
        vec![Flow { start: Start::Reducer(inputs, shape), ..pairs }]
    }
}

/// The bytes that a hash table of these values of the node's rows may take.
fn memory_for(node: &Node, exprs: &[Expr]) -> u64 {
    const FOR_A_ROW: u64 = 32;
    const FOR_A_VALUE: u64 = 10;
    node.size().map_or(u64::MAX, |size| {
        let texts = if exprs.iter().any(|expr| expr.of.is_text()) { size.bytes } else { 0 };
        size.rows.saturating_mul(FOR_A_ROW + FOR_A_VALUE * exprs.len() as u64).saturating_add(texts)
    })
}

fn used(exprs: &[Expr]) -> Ids {
    let mut ids = Ids::new();
    exprs.iter().for_each(|expr| expr.add_columns(&mut ids));
    ids
}

fn exprs(columns: &[ColumnRef]) -> Vec<Expr> {
    columns.iter().map(ColumnRef::expr).collect()
}

fn types(exprs: &[Expr]) -> Vec<Type> {
    exprs.iter().map(|expr| expr.of).collect()
}
