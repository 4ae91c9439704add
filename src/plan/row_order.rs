//! Gives every result one order of rows, whatever the splits, threads and memory.

use super::expr::ColumnRef;
use super::node::{Join, JoinStyle, Limit, Node, Operation, Sort};
use crate::table::encoding::Direction;

/// How the order of a node's rows comes about.
#[derive(PartialEq, Eq)]
enum RowOrder {
    /// It is that of the input, or of a sort, and holds across parts.
    Total,
    /// The data fixes it within each part.
    InEachPart,
    /// It depends on how the steps are run.
    Loose,
}

fn row_order(node: &Node) -> RowOrder {
    match &node.operation {
        Operation::Scan(_) | Operation::Sort(_) | Operation::Limit(_) | Operation::Empty => {
            RowOrder::Total
        }
        _ if node.has_one_row() => RowOrder::Total,
        Operation::Aggregate { .. } | Operation::Window(_) => RowOrder::InEachPart,
        Operation::Join(Join { style: JoinStyle::ByKey, .. }) => RowOrder::InEachPart,
        Operation::Join(Join { style: JoinStyle::Free(_), keys, .. }) if !keys.is_empty() => {
            RowOrder::Loose
        }
        Operation::Union if node.inputs.iter().any(|it| row_order(it) != RowOrder::Total) => {
            RowOrder::Loose
        }
        _ => row_order(&node.inputs[0]),
    }
}

/// Adds sorts wherever the result would otherwise depend on splits, threads or memory.
pub fn with_fixed_order(tree: Node) -> Node {
    let tree = with_fixed_limits(tree);
    if row_order(&tree) == RowOrder::Loose { sorted(tree, Limit::default()) } else { tree }
}

fn with_fixed_limits(mut node: Node) -> Node {
    node.inputs = node.inputs.into_iter().map(with_fixed_limits).collect();
    match node.operation {
        Operation::Limit(limit) if row_order(&node.inputs[0]) != RowOrder::Total => {
            sorted(node.inputs.remove(0), limit)
        }
        _ => node,
    }
}

/// Its rows by all their columns.
fn sorted(node: Node, limit: Limit) -> Node {
    let (groups, keys, ties) =
        (Vec::new(), Vec::new(), node.columns().iter().map(ColumnRef::expr).collect());
    node.then(Operation::Sort(Sort {
        groups,
        keys,
        limit,
        ties,
        tie_direction: Direction::ASCENDING,
    }))
}

/// Drops a last sort by the keys of the groups below it, since one reducer meets the groups in the
/// order of their keys anyway.
pub fn sort_while_grouping(tree: &mut Node) {
    let mut top = tree;
    while let Operation::Project(_) = top.operation {
        top = &mut top.inputs[0];
    }
    let Operation::Sort(sort) = &top.operation else { return };
    if sort.limit != Limit::default() || !sort.groups.is_empty() {
        return;
    }
    let ties = sort.ties.iter().map(|tie| (tie, sort.tie_direction));
    let keys = sort.keys.iter().map(|(key, direction)| (key, *direction)).chain(ties);
    let mut wanted: Vec<_> = keys.map(|(key, direction)| (key.as_column(), direction)).collect();
    let mut below = &mut top.inputs[0];
    while let Operation::Project(_) | Operation::Filter(_) = below.operation {
        if let Operation::Project(columns) = &below.operation {
            let source = |id| columns.iter().find(|(it, _)| it.id == id)?.1.as_column();
            wanted.iter_mut().for_each(|(id, _)| *id = id.and_then(source));
        }
        below = &mut below.inputs[0];
    }
    let Operation::Aggregate { keys, order, .. } = &mut below.operation else { return };
    let Some(wanted) = wanted.get(..keys.len()) else { return };
    let place = |(key, _): &(ColumnRef, _)| wanted.iter().position(|(id, _)| *id == Some(key.id));
    if keys.iter().all(|key| place(key).is_some()) {
        keys.sort_by_key(place);
        order.extend(wanted.iter().map(|&(_, direction)| direction));
        *top = top.inputs.remove(0);
    }
}
