//! GROUP BY.

use anyhow::Result;
use sqlparser::ast::{self, GroupByExpr, Spanned};
use sqlparser::tokenizer::Span;

use super::pending::Pending;
use super::select::{Select, in_terms_of};
use crate::plan::expr::{ColumnRef, Expr};
use crate::plan::node::Node;

impl Select<'_, '_> {
    pub fn group_keys(&mut self, group_by: &GroupByExpr) -> Result<Vec<Expr>> {
        let GroupByExpr::Expressions(exprs, _) = group_by else {
            let items = self.items.iter().map(|(_, expr)| expr);
            let is_key = |expr: &&Expr| {
                expr.value().is_none() && self.check(expr, Span::empty(), "", [false; 2]).is_ok()
            };
            return Ok(items.filter(is_key).cloned().collect());
        };
        let key = |expr: &ast::Expr| {
            let key = self.numbered(expr)?.map_or_else(|| self.expr(expr), Ok)?;
            self.check(&key, expr.span(), "GROUP BY", [false; 2]).map(|()| key)
        };
        exprs.iter().map(key).collect()
    }

    /// Adds the aggregation, and restates `later` and all that is pending in terms of its columns.
    pub fn aggregate(
        &mut self,
        node: Node,
        keys: Vec<Expr>,
        later: Vec<(&mut Expr, Span)>,
        whole: Span,
    ) -> Result<Node> {
        let aggregates = std::mem::take(&mut self.aggregates);
        let node =
            self.provide(node, keys.iter().chain(aggregates.iter().flat_map(|(_, it)| &it.args)));
        let keys: Vec<_> = keys.into_iter().map(|key| (ColumnRef::of(&key), key)).collect();
        let below = node.columns();
        let pending = self.pending.iter_mut().flat_map(Pending::inputs).map(|expr| (expr, whole));
        for (expr, span) in later.into_iter().chain(pending) {
            *expr = in_terms_of(&keys, expr);
            let used = expr.columns();
            if let Some(column) = below.iter().find(|column| used.contains(&column.id)) {
                let problem = format_args!(
                    "column {} must be in GROUP BY, or inside an aggregate",
                    column.expr()
                );
                return Err(self.binder.query.source.error(span, problem));
            }
        }
        Ok(node.aggregate(keys, aggregates))
    }
}
