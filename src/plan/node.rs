//! The tree of relational operations that a query means.

use std::path::PathBuf;
use std::sync::Arc;

use super::aggregates::Aggregate;
use super::eval::Context;
use super::expr::{ColumnRef, Expr};
use crate::record::field::Field;
use crate::table::array::Array;
use crate::table::cells::{CellReader, ReadAs};
use crate::table::encoding::Direction;
use crate::table::layout::Layout;
pub use crate::table::layout::Size;
use crate::table::reader::Part;
use crate::table::types::Type;

#[derive(Clone)]
pub struct Table {
    /// As the user gave it. Stdin is `-`.
    pub path: PathBuf,
    pub layout: Layout,
    pub size: Option<Size>,
}

#[derive(Clone)]
pub struct Node {
    pub operation: Operation,
    pub inputs: Vec<Node>,
}

#[derive(Clone)]
pub enum Operation {
    Scan(Scan),
    /// No rows and no columns.
    Empty,
    Filter(Expr),
    Project(Vec<(ColumnRef, Expr)>),
    /// Adds a column, and repeats each row for each of its items.
    Unnest(ColumnRef, Items),
    /// With no keys, it gives one row even for no input.
    Aggregate {
        keys: Vec<(ColumnRef, Expr)>,
        aggregates: Vec<(ColumnRef, Aggregate)>,
        /// The direction of each key. It is empty if the rows need no certain order.
        order: Vec<Direction>,
    },
    Sort(Sort),
    Limit(Limit),
    Window(Window),
    Join(Join),
    /// Every input makes the very same columns.
    Union,
}

#[derive(Clone)]
pub struct Scan {
    pub table: Arc<Table>,
    pub columns: Vec<ScanColumn>,
    /// They are tried in order, and a cell is parsed only for the rows that are still left.
    pub filters: Vec<Expr>,
    /// It stands for all the table's columns, so it must not lose any.
    pub is_whole: bool,
}

#[derive(Clone)]
pub struct ScanColumn {
    pub column: ColumnRef,
    pub part: Part,
    pub read_as: ReadAs,
}

impl ScanColumn {
    pub fn new(layout: &Layout, at: usize, name: impl Into<Arc<str>>, read_as: ReadAs) -> Self {
        let of = CellReader::output_type(&layout.columns[at], read_as);
        Self { column: ColumnRef::new(name, of), part: Part::Cell(at), read_as }
    }

    /// For a part that is already a piece of the output.
    pub fn finished(part: Part) -> Self {
        Self { column: ColumnRef::new("cells", Type::Text), part, read_as: ReadAs::Written }
    }
}

/// Gives the callback each item of each row, in order.
pub trait Splitter:
    for<'a> Fn(&Context<'a>, &[Array<'a>], &mut dyn FnMut(usize, Option<Field<'a>>))
    + Send
    + Sync
    + 'static
{
}

impl<F> Splitter for F where
    F: for<'a> Fn(&Context<'a>, &[Array<'a>], &mut dyn FnMut(usize, Option<Field<'a>>))
        + Send
        + Sync
        + 'static
{
}

/// A list of texts for each row.
#[derive(Clone)]
pub struct Items {
    pub name: &'static str,
    pub args: Vec<Expr>,
    pub split: Arc<dyn Splitter>,
}

impl Items {
    pub fn new(name: &'static str, args: Vec<Expr>, split: impl Splitter) -> Self {
        Self { name, args, split: Arc::new(split) }
    }
}

#[derive(Clone)]
pub struct Sort {
    /// The limit holds for each group of equal values of these.
    pub groups: Vec<Expr>,
    pub keys: Vec<(Expr, Direction)>,
    pub limit: Limit,
    /// Columns that break ties, from left to right.
    pub ties: Vec<Expr>,
    pub tie_direction: Direction,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Limit {
    pub offset: u64,
    pub count: Option<u64>,
}

impl Limit {
    /// How many of the first rows it needs.
    pub fn end(self) -> Option<u64> {
        Some(self.count?.saturating_add(self.offset))
    }

    /// Whether it keeps the row with this number from 0.
    #[inline(always)]
    pub fn keeps(self, row: u64) -> bool {
        row >= self.offset && self.end().is_none_or(|end| row < end)
    }
}

/// Adds a column for each function.
#[derive(Clone)]
pub struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, Direction)>,
    pub functions: Vec<(ColumnRef, WindowFunction)>,
    /// Only so many of each partition's first rows are wanted.
    pub best: Option<u64>,
}

#[derive(Clone, PartialEq)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    /// `lead`, or `lag` if the offset is negative. The default stands in beyond the partition's ends.
    Shift {
        value: Expr,
        offset: i64,
        default: Expr,
    },
    Aggregate(Aggregate, Frame),
}

/// The rows of its partition that a row's aggregate covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frame {
    Whole,
    /// Those up to the row, and those that tie with it in the order.
    Range,
    /// Those up to the row.
    Rows,
}

#[derive(Clone)]
pub struct Join {
    /// Whether the rows of the left and of the right are kept when they have no match.
    pub keeps: [bool; 2],
    /// Expressions of the left and of the right that must be equal. `rewrite` finds them.
    pub keys: Vec<[Expr; 2]>,
    /// What else a pair must meet.
    pub conditions: Vec<Expr>,
    pub style: JoinStyle,
}

#[derive(Clone, PartialEq, Eq)]
pub enum JoinStyle {
    /// The rows may come in any order. This is the message if the join turns out to have no key.
    Free(String),
    /// The rows come by key, and then by their cells.
    ByKey,
    /// The right side is a subquery that may have one row at most.
    Scalar,
}

impl Node {
    pub fn leaf(operation: Operation) -> Self {
        Self { operation, inputs: Vec::new() }
    }

    pub fn scan(table: Arc<Table>, columns: Vec<ScanColumn>, is_whole: bool) -> Self {
        Self::leaf(Operation::Scan(Scan { table, columns, filters: Vec::new(), is_whole }))
    }

    /// The node that applies `operation` to this one's rows.
    pub fn then(self, operation: Operation) -> Self {
        Self { operation, inputs: vec![self] }
    }

    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() {
            self
        } else {
            self.then(Operation::Filter(Expr::all(conditions)))
        }
    }

    pub fn aggregate(
        self,
        keys: Vec<(ColumnRef, Expr)>,
        aggregates: Vec<(ColumnRef, Aggregate)>,
    ) -> Self {
        self.then(Operation::Aggregate { keys, aggregates, order: Vec::new() })
    }

    /// Keeps only these of its columns, in this order.
    pub fn select(self, columns: &[ColumnRef]) -> Self {
        self.then(Operation::Project(columns.iter().map(|it| (it.clone(), it.expr())).collect()))
    }

    pub fn join(
        self,
        right: Self,
        keeps: [bool; 2],
        conditions: Vec<Expr>,
        style: JoinStyle,
    ) -> Self {
        let join = Join { keeps, keys: Vec::new(), conditions, style };
        Self { operation: Operation::Join(join), inputs: vec![self, right] }
    }

    pub fn columns(&self) -> Vec<ColumnRef> {
        fn own<T>(made: &[(ColumnRef, T)]) -> Vec<ColumnRef> {
            made.iter().map(|(column, _)| column.clone()).collect()
        }
        let passed = || self.inputs[0].columns();
        match &self.operation {
            Operation::Scan(scan) => scan.columns.iter().map(|it| it.column.clone()).collect(),
            Operation::Empty => Vec::new(),
            Operation::Project(columns) => own(columns),
            Operation::Unnest(column, _) => [passed(), vec![column.clone()]].concat(),
            Operation::Aggregate { keys, aggregates, .. } => [own(keys), own(aggregates)].concat(),
            Operation::Window(window) => [passed(), own(&window.functions)].concat(),
            Operation::Join(_) => [passed(), self.inputs[1].columns()].concat(),
            Operation::Filter(_) | Operation::Sort(_) | Operation::Limit(_) | Operation::Union => {
                passed()
            }
        }
    }

    /// How many nodes the tree has.
    pub fn count(&self) -> usize {
        1 + self.inputs.iter().map(Self::count).sum::<usize>()
    }

    /// The most that it can give, going by the sizes of its tables. None if that is not known.
    pub fn size(&self) -> Option<Size> {
        const ONE_ROW: Size = Size { rows: 1, bytes: 1 << 10 };
        let input = || self.inputs[0].size();
        let limited = |Limit { count, .. }| match (input(), count) {
            (Some(size), Some(count)) => Some(Size { rows: size.rows.min(count), ..size }),
            (None, Some(rows)) => Some(Size { rows, bytes: rows.saturating_mul(ONE_ROW.bytes) }),
            (size, None) => size,
        };
        match &self.operation {
            Operation::Scan(scan) => scan.table.size,
            Operation::Empty => Some(ONE_ROW),
            Operation::Aggregate { keys, .. } if keys.is_empty() => Some(ONE_ROW),
            Operation::Limit(limit) => limited(*limit),
            Operation::Sort(sort) if sort.groups.is_empty() => limited(sort.limit),
            Operation::Union => {
                self.inputs.iter().try_fold(Size { rows: 0, bytes: 0 }, |sum, input| {
                    let Size { rows, bytes } = input.size()?;
                    Some(Size {
                        rows: sum.rows.saturating_add(rows),
                        bytes: sum.bytes.saturating_add(bytes),
                    })
                })
            }
            Operation::Join(Join { style: JoinStyle::Scalar, .. }) => input(),
            Operation::Join(_) | Operation::Unnest(..) => None,
            _ => input(),
        }
    }

    /// Whether it is certain to give no more than one row.
    pub fn has_one_row(&self) -> bool {
        match &self.operation {
            Operation::Aggregate { keys, .. } => keys.is_empty(),
            Operation::Limit(Limit { count: Some(..=1), .. }) => true,
            Operation::Scan(_) | Operation::Union | Operation::Unnest(..) => false,
            _ => self.inputs.iter().all(Self::has_one_row),
        }
    }
}
