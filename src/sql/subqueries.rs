//! Subqueries in an expression, which become joins.

use anyhow::Result;
use sqlparser::ast::{self, Spanned};

use super::Relation;
use super::from::one_row;
use super::pending::Pending;
use super::select::{Select, distinct};
use crate::plan::aggregates;
use crate::plan::expr::{ColumnRef, Expr};
use crate::plan::functions::compare::{Comparison, compare};
use crate::plan::functions::logic::{case, is_null, not};
use crate::plan::node::{JoinStyle, Limit, Operation};
use crate::table::types::Type;

/// The join of IN always has its equality, so the message is never shown.
pub fn style_of_in() -> JoinStyle {
    JoinStyle::Free("IN has nothing to compare".into())
}

impl Select<'_, '_> {
    /// A subquery with one column.
    fn subquery(&mut self, query: &ast::Query) -> Result<Relation> {
        let visible = self.binder.outer.len();
        self.binder.outer.extend(self.scope.columns.iter().map(|column| column.name.clone()));
        let relation = self.binder.query(query)?;
        self.binder.outer.truncate(visible);
        if relation.columns.len() != 1 {
            return Err(self
                .binder
                .query
                .source
                .error(query.span(), "this subquery must have exactly one column"));
        }
        Ok(relation)
    }

    pub fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Expr> {
        let Relation { mut node, columns } = self.subquery(query)?;
        if !node.has_one_row() {
            // A second row is enough to show that there are too many.
            node = node.then(Operation::Limit(Limit { offset: 0, count: Some(2) }));
        }
        self.pending.push(Pending::Join { right: node, on: None, style: JoinStyle::Scalar });
        Ok(columns[0].expr())
    }

    /// The subquery's different values, and the equality of `expr` with them.
    pub fn subquery_values(
        &mut self,
        expr: &ast::Expr,
        query: &ast::Query,
    ) -> Result<(Relation, Expr)> {
        let (value, Relation { node, columns }) = (self.expr(expr)?, self.subquery(query)?);
        let mut on = self
            .binder
            .query
            .source
            .at(expr, compare(Comparison::Equal, value, columns[0].expr()))?;
        if on.args[0].columns().is_empty() {
            // A join needs a column on each side, so a constant is joined to every row first.
            let column = ColumnRef::of(&on.args[0]);
            let constant = std::mem::replace(&mut on.args[0], column.expr());
            let right = one_row().then(Operation::Project(vec![(column, constant)]));
            self.pending.push(Pending::Join { right, on: None, style: JoinStyle::Scalar });
        }
        let column = ColumnRef::of(&on.args[1]);
        let compared = std::mem::replace(&mut on.args[1], column.expr());
        let node = node.then(Operation::Project(vec![(column.clone(), compared)]));
        Ok((distinct(Relation { node, columns: vec![column] }), on))
    }

    /// With no match the result is false, unless a missing value on either side leaves it open.
    pub fn in_subquery(&mut self, expr: &ast::Expr, query: &ast::Query) -> Result<Expr> {
        let (Relation { node, columns }, on) = self.subquery_values(expr, query)?;
        let (value, found) = (on.args[0].clone(), columns[0].expr());
        let count =
            |name, args| Ok((ColumnRef::new(name, Type::Number), aggregates::call("count", args)?));
        let counts: Result<Vec<_>> =
            [count("rows", Vec::new()), count("values", vec![found.clone()])].into_iter().collect();
        let counts = counts?;
        let (rows, values) = (counts[0].0.expr(), counts[1].0.expr());
        let totals = node.inputs[0].clone().aggregate(Vec::new(), counts);
        self.pending.push(Pending::Join { right: totals, on: None, style: JoinStyle::Scalar });
        self.pending.push(Pending::Join { right: node, on: Some(on), style: style_of_in() });
        let is_open =
            Expr::any(vec![is_null(value)?, compare(Comparison::Greater, rows.clone(), values)?]);
        let branches = vec![
            (not(is_null(found)?)?, Expr::boolean(true)),
            (compare(Comparison::Equal, rows, Expr::integer(0))?, Expr::boolean(false)),
            (is_open, Expr::null(Type::Boolean)),
        ];
        case(branches, Expr::boolean(false))
    }
}
