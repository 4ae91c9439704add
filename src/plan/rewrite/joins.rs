//! Finds the keys of joins among their conditions, and chooses the order of inner joins.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::filters::{self, conjuncts, ids};
use crate::plan::expr::{ColumnId, Expr, Op};
use crate::plan::functions::compare::Comparison;
use crate::plan::node::{Join, JoinStyle, Node, Operation};
use crate::task::Usage;

type Ids = BTreeSet<ColumnId>;

/// The join with `conditions` applied to its rows.
pub fn push(node: Node, mut conditions: Vec<Expr>) -> Result<Node> {
    if is_free_inner(&node) {
        let (columns, mut sides, mut all) = (node.columns(), Vec::new(), Vec::new());
        flatten(node, String::new(), &mut sides, &mut all);
        all.append(&mut conditions);
        return Ok(reorder(sides, all)?.select(&columns));
    }
    let Node { operation: Operation::Join(mut join), inputs } = node else {
        unreachable!("it is a join")
    };
    let ids = [ids(&inputs[0]), ids(&inputs[1])];
    let mut own: Vec<_> = join.conditions.drain(..).flat_map(conjuncts).collect();
    let mut sides = Vec::new();
    for (at, input) in inputs.into_iter().enumerate() {
        // A side's rows can be dropped early only if that leaves no other row without its match.
        let mut below = if join.keeps[at] { Vec::new() } else { within(&mut own, &ids[at]) };
        if !join.keeps[1 - at] {
            below.extend(within(&mut conditions, &ids[at]));
        }
        sides.push(filters::push(input, below)?);
    }
    join.keys.extend(keys(&mut own, &ids[0], &ids[1]));
    if let (JoinStyle::Free(message), []) = (&join.style, &join.keys[..])
        && (join.keeps[1] || !sides[1].has_one_row())
    {
        bail!(Usage(message.clone()));
    }
    let join = Operation::Join(Join { conditions: own, ..join });
    Ok(Node { operation: join, inputs: sides }.filter(conditions))
}

fn is_free_inner(node: &Node) -> bool {
    matches!(
        &node.operation,
        Operation::Join(Join { keeps: [false, false], style: JoinStyle::Free(_), .. })
    )
}

/// Lists what a nest of inner joins combines, each with the message for a missing key.
fn flatten(
    node: Node,
    message: String,
    sides: &mut Vec<(Node, String)>,
    conditions: &mut Vec<Expr>,
) {
    if !is_free_inner(&node) {
        return sides.push((node, message));
    }
    if let Operation::Join(Join { conditions: own, style: JoinStyle::Free(message), .. }) =
        node.operation
    {
        node.inputs
            .into_iter()
            .for_each(|input| flatten(input, message.clone(), sides, conditions));
        conditions.extend(own.into_iter().flat_map(conjuncts));
    }
}

/// Starts with the largest side, and goes on with the largest that has a key in common with those
/// before it. That usually follows foreign keys, so the rows do not multiply, and it leaves the
/// small sides on the right, where they can be held in memory. A side with a filter drops rows, so
/// it goes first, unless waiting would give it a further key.
fn reorder(sides: Vec<(Node, String)>, mut conditions: Vec<Expr>) -> Result<Node> {
    let mut rest = Vec::new();
    for (side, message) in sides {
        let ids = ids(&side);
        rest.push((filters::push(side, within(&mut conditions, &ids))?, ids, message));
    }
    rest.sort_by_key(|(side, ..)| {
        (side.has_one_row(), Reverse(side.size().map_or(u64::MAX, |it| it.rows)))
    });
    let (mut tree, mut joined, _) = rest.remove(0);
    while !rest.is_empty() {
        let has_key =
            |left: &Ids, right: &Ids| !keys(&mut conditions.clone(), left, right).is_empty();
        let goes_first = |at: &usize| {
            let (side, ids, _) = &rest[*at];
            is_filtered(side)
                && has_key(&joined, ids)
                && !rest[..*at].iter().any(|(_, larger, _)| has_key(larger, ids))
        };
        let is_ready =
            |(side, ids, _): &(Node, Ids, _)| side.has_one_row() || has_key(&joined, ids);
        let next = (0..rest.len()).find(goes_first).or_else(|| rest.iter().position(is_ready));
        let Some(next) = next else { bail!(Usage(rest.remove(0).2)) };
        let (side, ids, message) = rest.remove(next);
        let keys = keys(&mut conditions, &joined, &ids);
        let join = Join {
            keeps: [false; 2],
            keys,
            conditions: Vec::new(),
            style: JoinStyle::Free(message),
        };
        joined.extend(ids);
        tree = Node { operation: Operation::Join(join), inputs: vec![tree, side] };
        tree = tree.filter(within(&mut conditions, &joined));
    }
    Ok(tree)
}

fn is_filtered(node: &Node) -> bool {
    match &node.operation {
        Operation::Scan(scan) => !scan.filters.is_empty(),
        Operation::Filter(_) => true,
        _ => node.inputs.iter().any(is_filtered),
    }
}

/// Takes out the conditions that use only these columns.
fn within(conditions: &mut Vec<Expr>, ids: &Ids) -> Vec<Expr> {
    conditions.extract_if(.., |condition| condition.columns().is_subset(ids)).collect()
}

/// Takes out the equalities between the left and the right.
fn keys(conditions: &mut Vec<Expr>, left: &Ids, right: &Ids) -> Vec<[Expr; 2]> {
    let is_of = |expr: &Expr, ids| !expr.columns().is_empty() && expr.columns().is_subset(ids);
    let mut keys = Vec::new();
    conditions.retain(|condition| {
        let (Op::Compare(Comparison::Equal), [a, b]) = (&condition.op, &condition.args[..]) else {
            return true;
        };
        let key = [[a, b], [b, a]].into_iter().find(|[a, b]| is_of(a, left) && is_of(b, right));
        keys.extend(key.map(|key| key.map(Expr::clone)));
        key.is_none()
    });
    keys
}
