//! One SELECT, from its clauses to nodes.

use anyhow::Result;
use sqlparser::ast::{
    self, BinaryOperator, InTarget, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
};
use sqlparser::tokenizer::Span;

use super::order::Order;
use super::pending::Pending;
use super::scope::Scope;
use super::subqueries::style_of_in;
use super::{Binder, Relation};
use crate::plan::aggregates::Aggregate;
use crate::plan::expr::{ColumnRef, Expr};
use crate::plan::functions::cast::orderable;
use crate::plan::functions::logic::condition;
use crate::plan::node::{Limit, Node, Operation, Sort};
use crate::table::encoding::Direction;

pub struct Select<'b, 'q> {
    pub binder: &'b mut Binder<'q>,
    pub scope: Scope,
    /// The list of SELECT so far. Other clauses may use these names.
    pub items: Vec<(String, Expr)>,
    /// Once they are known, outside aggregates a name means an item rather than an ungrouped column.
    pub keys: Option<Vec<Expr>>,
    pub aggregates: Vec<(ColumnRef, Aggregate)>,
    pub pending: Vec<Pending>,
    pub windows: &'b [ast::NamedWindowDefinition],
}

impl<'q> Binder<'q> {
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        order_by: Option<&ast::OrderBy>,
    ) -> Result<Relation> {
        let ast::Select {
            distinct,
            projection,
            from,
            selection,
            group_by,
            having,
            named_window,
            qualify,
            ..
        } = select;
        let (mut node, scope) = self.from(from)?;
        let mut this = Select { windows: named_window, ..Select::new(self, scope) };
        let spans = this.list(projection)?;
        if let Some(selection) = selection {
            node = this.filter_rows(node, selection)?;
        }
        let keys = this.group_keys(group_by)?;
        this.keys = (!keys.is_empty() || !this.aggregates.is_empty() || having.is_some())
            .then(|| keys.clone());
        let mut having =
            having.as_ref().map(|it| this.condition(it, "HAVING", [true, false])).transpose()?;
        let mut qualify =
            qualify.as_ref().map(|it| this.condition(it, "QUALIFY", [true, true])).transpose()?;
        let mut order = this.order_by(order_by)?;
        if this.keys.is_some() || !this.aggregates.is_empty() {
            let mut items = std::mem::take(&mut this.items);
            let listed = items.iter_mut().map(|(_, expr)| expr).zip(spans);
            let conditions = [(&mut having, &select.having), (&mut qualify, &select.qualify)];
            let conditions = conditions
                .into_iter()
                .filter_map(|(expr, text)| Some((expr.as_mut()?, text.as_ref()?.span())));
            let ordered = order
                .iter_mut()
                .map(|(key, _)| (key, order_by.map_or(Span::empty(), Spanned::span)));
            node = this.aggregate(
                node,
                keys,
                listed.chain(conditions).chain(ordered).collect(),
                select.span(),
            )?;
            this.items = items;
        }
        node = this.provide(node, having.iter()).filter(having.into_iter().collect());
        // Every window sees the rows before QUALIFY drops any.
        let windows = this.pending.iter().filter(|it| matches!(it, Pending::Window(_)));
        let windows: Vec<_> =
            windows.flat_map(Pending::columns).map(|column| column.expr()).collect();
        node = this
            .provide(node, windows.iter().chain(&qualify))
            .filter(qualify.into_iter().collect());
        this.finish(node, order, matches!(distinct, Some(ast::Distinct::Distinct)), select.span())
    }
}

impl<'b, 'q> Select<'b, 'q> {
    pub fn new(binder: &'b mut Binder<'q>, scope: Scope) -> Self {
        Self {
            binder,
            scope,
            items: Vec::new(),
            keys: None,
            aggregates: Vec::new(),
            pending: Vec::new(),
            windows: &[],
        }
    }

    /// Binds the list of SELECT, and returns each item's place in the text.
    fn list(&mut self, projection: &[SelectItem]) -> Result<Vec<Span>> {
        let (source, mut spans) = (&self.binder.query.source, Vec::new());
        for item in projection {
            let table = match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                    let bound = self.expr(expr)?;
                    let name = match (item, expr) {
                        (SelectItem::ExprWithAlias { alias, .. }, _) => alias.value.clone(),
                        (_, ast::Expr::Identifier(name)) => name.value.clone(),
                        (_, ast::Expr::CompoundIdentifier(parts)) => {
                            parts[parts.len() - 1].value.clone()
                        }
                        _ => expr.to_string(),
                    };
                    self.items.push((name, bound));
                    spans.push(item.span());
                    continue;
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => {
                    let parts =
                        name.0.iter().filter_map(|it| Some(it.as_ident()?.value.to_lowercase()));
                    Some(parts.collect::<Vec<_>>().join("."))
                }
                _ => None,
            };
            let columns = self.binder.star(&self.scope, table.as_deref())?;
            self.items.extend(
                columns.ok_or_else(|| {
                    source.error(item.span(), "there is no table of that name here")
                })?,
            );
            spans.resize(self.items.len(), item.span());
        }
        Ok(spans)
    }

    /// Refuses aggregates and window functions in a clause, unless `allows` them.
    pub fn check(&self, expr: &Expr, span: Span, clause: &str, allows: [bool; 2]) -> Result<()> {
        let used = expr.columns();
        let has_aggregate = self.aggregates.iter().any(|(column, _)| used.contains(&column.id));
        let windows = self.pending.iter().filter(|it| matches!(it, Pending::Window(_)));
        let has_window = windows.flat_map(Pending::columns).any(|column| used.contains(&column.id));
        let (what, hint) = match (has_aggregate && !allows[0], has_window && !allows[1]) {
            (true, _) => ("an aggregate", "HAVING"),
            (_, true) => ("a window function", "QUALIFY"),
            _ => return Ok(()),
        };
        let problem =
            format_args!("{what} cannot be used in {clause}\n  hint: use {hint} or a subquery");
        Err(self.binder.query.source.error(span, problem))
    }

    fn condition(&mut self, expr: &ast::Expr, clause: &str, allows: [bool; 2]) -> Result<Expr> {
        let bound = self.expr(expr)?;
        self.check(&bound, expr.span(), clause, allows)?;
        self.binder.query.source.at(expr, condition(bound))
    }

    /// ON. Its subqueries are joined to the sides, which are returned too.
    pub fn join_condition(
        mut self,
        expr: &ast::Expr,
        mut sides: [Node; 2],
    ) -> Result<(Expr, [Node; 2])> {
        let condition = self.condition(expr, "ON", [false; 2])?;
        for pending in std::mem::take(&mut self.pending) {
            let refuse = |what| self.binder.query.source.unsupported(expr, what);
            let Pending::Join { right, on, style } = pending else {
                return Err(refuse("unnest in ON"));
            };
            let used = on.as_ref().map(|on| on.args[0].columns()).unwrap_or_default();
            let has_all =
                |side: &&mut Node| used.is_subset(&side.columns().iter().map(|it| it.id).collect());
            let side = sides.iter_mut().find(has_all);
            let side = side
                .ok_or_else(|| refuse("in ON, IN with a subquery for a value from both sides"))?;
            *side = side.clone().join(right, [true, false], on.into_iter().collect(), style);
        }
        Ok((condition, sides))
    }

    /// WHERE. A condition `x IN (subquery)` is a join with the subquery's different values.
    fn filter_rows(&mut self, mut node: Node, selection: &ast::Expr) -> Result<Node> {
        let (mut parts, mut conditions) = (vec![selection], Vec::new());
        while let Some(part) = parts.pop() {
            match part {
                ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                    parts.extend([&**right, &**left])
                }
                ast::Expr::Nested(inner) => parts.push(inner),
                ast::Expr::In {
                    expr,
                    target: InTarget::Subquery(query),
                    negated: false,
                    global: false,
                } => {
                    let (values, on) = self.subquery_values(expr, query)?;
                    self.check(&on, part.span(), "WHERE", [false; 2])?;
                    let style = style_of_in();
                    node = self.provide(node, [&on]).join(values.node, [false; 2], vec![on], style);
                }
                _ => conditions.push(self.condition(part, "WHERE", [false; 2])?),
            }
        }
        Ok(self.provide(node, &conditions).filter(conditions))
    }

    /// An item of SELECT that `expr` names by its number.
    pub fn numbered(&self, expr: &ast::Expr) -> Result<Option<Expr>> {
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), span }) =
            expr
        else {
            return Ok(None);
        };
        let item =
            digits.parse::<usize>().ok().and_then(|number| self.items.get(number.checked_sub(1)?));
        let problem = || {
            self.binder
                .query
                .source
                .error(*span, format_args!("SELECT has no column number {digits}"))
        };
        Ok(Some(item.ok_or_else(problem)?.1.clone()))
    }

    /// The last item of SELECT with this name.
    pub fn item(&self, name: &str) -> Option<Expr> {
        self.items
            .iter()
            .rfind(|(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, expr)| expr.clone())
    }

    /// Adds the projection, DISTINCT and the sort.
    pub fn finish(
        mut self,
        mut node: Node,
        order: Order,
        is_distinct: bool,
        span: Span,
    ) -> Result<Relation> {
        let items = std::mem::take(&mut self.items);
        node = self.provide(
            node,
            items.iter().map(|(_, expr)| expr).chain(order.iter().map(|(key, _)| key)),
        );
        let mut made: Vec<_> =
            items.into_iter().map(|(name, expr)| (ColumnRef::new(name, expr.of), expr)).collect();
        let columns: Vec<_> = made.iter().map(|(column, _)| column.clone()).collect();
        let mut keys = Vec::new();
        for (key, direction) in order {
            let mut restated = in_terms_of(&made[..columns.len()], &key);
            if !restated.columns().iter().all(|id| columns.iter().any(|column| column.id == *id)) {
                if is_distinct {
                    return Err(self.binder.query.source.error(
                        span,
                        format_args!("with DISTINCT, ORDER BY {key} must be in SELECT"),
                    ));
                }
                made.push((ColumnRef::of(&key), key));
                restated = made[made.len() - 1].0.expr();
            }
            keys.push((orderable(restated)?, direction));
        }
        let mut relation = Relation { node: node.then(Operation::Project(made)), columns };
        if is_distinct {
            relation = distinct(relation);
        }
        if !keys.is_empty() {
            let ties = relation.columns.iter().map(ColumnRef::expr).collect();
            let sort = Sort {
                groups: Vec::new(),
                keys,
                limit: Limit::default(),
                ties,
                tie_direction: Direction::ASCENDING,
            };
            relation.node = relation.node.then(Operation::Sort(sort)).select(&relation.columns);
        }
        Ok(relation)
    }
}

/// `expr` with a column of `made` in place of each part that is that column's expression.
pub fn in_terms_of(made: &[(ColumnRef, Expr)], expr: &Expr) -> Expr {
    expr.replaced(&mut |part| {
        let is_it =
            |own: &Expr| part.value().is_none() && (&own.op, &own.args) == (&part.op, &part.args);
        made.iter().find(|(_, own)| is_it(own)).map(|(column, _)| column.expr())
    })
}

pub fn distinct(Relation { node, columns }: Relation) -> Relation {
    let keys = columns.iter().map(|column| (column.clone(), column.expr())).collect();
    Relation { node: node.aggregate(keys, Vec::new()), columns }
}
