//! FROM: tables, subqueries and joins.

use std::sync::Arc;

use anyhow::Result;
use sqlparser::ast::{self, JoinConstraint, Spanned, TableFactor, TableWithJoins};

use super::scope::{Binding, Kind, Scope};
use super::select::Select;
use super::survey::{join_kind, table_name};
use super::unsupported::REFUSED;
use super::{Binder, Relation};
use crate::plan::expr::{ColumnId, ColumnRef};
use crate::plan::functions::compare::{Comparison, compare};
use crate::plan::functions::logic::coalesce;
use crate::plan::node::{JoinStyle, Node, Operation, ScanColumn, Table};
use crate::table::cells::ReadAs;
use crate::table::reader::Part;
use crate::table::types::Type;

type Rows = (Node, Scope);

impl Binder<'_> {
    pub(super) fn from(&mut self, tables: &[TableWithJoins]) -> Result<Rows> {
        let Some((first, rest)) = tables.split_first() else {
            return Ok((one_row(), Scope::default()));
        };
        rest.iter().try_fold(self.joined(first)?, |left, table| {
            let right = self.joined(table)?;
            self.join(left, right, &table.relation, [false; 2], &JoinConstraint::None)
        })
    }

    fn joined(&mut self, TableWithJoins { relation, joins }: &TableWithJoins) -> Result<Rows> {
        joins.iter().try_fold(self.factor(relation)?, |left, join| {
            let ast::Join { relation, join_operator, .. } = join;
            let (keeps, constraint) = join_kind(join_operator).expect(REFUSED);
            let right = self.factor(relation)?;
            self.join(left, right, relation, keeps, constraint)
        })
    }

    fn join(
        &mut self,
        left: Rows,
        right: Rows,
        place: &TableFactor,
        keeps: [bool; 2],
        constraint: &JoinConstraint,
    ) -> Result<Rows> {
        let ((left, mut left_scope), (right, mut right_scope), source) =
            (left, right, &self.query.source);
        let mut conditions = Vec::new();
        let names = if let JoinConstraint::Using(names) = constraint { &names[..] } else { &[] };
        for name in names {
            let parts = [name.0[0].as_ident().map(|it| it.value.clone()).unwrap_or_default()];
            let mut find = |scope| match self.find(scope, &parts, name.span())? {
                Some(column) => Ok(column),
                None => self.add_or_refuse(scope, &parts, name.span()),
            };
            let (own, other) = (find(&left_scope)?, find(&right_scope)?);
            conditions
                .push(source.at(name, compare(Comparison::Equal, own.clone(), other.clone()))?);
            right_scope
                .columns
                .iter_mut()
                .filter(|it| it.expr == other)
                .for_each(|it| it.kind = Kind::Merged);
            if keeps[1]
                && let Some(at) = left_scope.columns.iter().position(|it| it.expr == own)
            {
                // The name alone now means whichever side is there.
                let expr = source.at(name, coalesce(vec![own, other]))?;
                let merged =
                    Binding { table: String::new(), expr, ..left_scope.columns[at].clone() };
                left_scope.columns[at].kind = Kind::Merged;
                left_scope.columns.insert(at, merged);
            }
        }
        let scope = Scope {
            columns: [left_scope.columns, right_scope.columns].concat(),
            files: [left_scope.files, right_scope.files].concat(),
        };
        let mut sides = [left, right];
        if let JoinConstraint::On(condition) = constraint {
            let (condition, with_subqueries) =
                Select::new(self, scope.clone()).join_condition(condition, sides)?;
            conditions.push(condition);
            sides = with_subqueries;
        }
        let [left, right] = sides;
        let problem = "a join with no equality between its sides is not supported\n  hint: add one, as in ON a.id = b.id";
        let style = JoinStyle::Free(source.message(place.span(), problem));
        // A right join is a left join with its sides swapped, and then its other side can be held.
        let node = match keeps {
            [false, true] => right.join(left, [true, false], conditions, style),
            _ => left.join(right, keeps, conditions, style),
        };
        self.check_size(&node)?;
        Ok((node, scope))
    }

    fn factor(&mut self, factor: &TableFactor) -> Result<Rows> {
        let source = &self.query.source;
        let (alias, (node, mut scope)) = match factor {
            TableFactor::Table { name, alias, .. } => {
                match table_name(source, factor)?
                    .and_then(|name| self.query.tables.iter().position(|it| *it == name))
                {
                    Some(number) => (alias, self.file(number)),
                    None => (alias, self.cte(name)?),
                }
            }
            TableFactor::Derived { subquery, alias, .. } => (alias, rows_of(self.query(subquery)?)),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (alias, self.joined(table_with_joins)?)
            }
            _ => unreachable!("{REFUSED}"),
        };
        alias.iter().try_for_each(|alias| self.rename(&mut scope, alias))?;
        Ok((node, scope))
    }

    fn file(&self, number: usize) -> Rows {
        let table = self.shared[number].clone();
        let (layout, file) =
            (&table.layout, table.path.file_name().unwrap_or_default().to_string_lossy());
        let alias = file.split('.').next().unwrap_or_default().to_lowercase();
        let columns = (0..layout.columns.len())
            .map(|at| ScanColumn::new(layout, at, layout.sql_name(at), ReadAs::Value));
        let columns: Vec<_> = columns.collect();
        let bindings = columns.iter().enumerate().map(|(at, ScanColumn { column, .. })| Binding {
            table: alias.clone(),
            name: column.name.to_string(),
            expr: column.expr(),
            kind: if at < layout.listed() { Kind::Plain } else { Kind::Nested },
            origin: None,
        });
        let scope = Scope { columns: bindings.collect(), files: vec![(alias, number)] };
        (Node::scan(table, columns, self.are_whole[number]), scope)
    }

    /// Each use gets columns of its own, so that a query of WITH can be joined to itself.
    fn cte(&self, name: &ast::ObjectName) -> Result<Rows> {
        let wanted = name.0[0].as_ident().filter(|_| name.0.len() == 1).map(|it| it.value.as_str());
        let is_it = |(alias, _): &&(ast::TableAlias, _)| {
            wanted.is_some_and(|it| it.eq_ignore_ascii_case(&alias.name.value))
        };
        let Some((alias, Relation { node, columns })) = self.ctes.iter().rfind(is_it) else {
            let problem = format_args!(
                "there is no table {name}\n  hint: a file's path goes in single quotes, as in '{name}'"
            );
            return Err(self.query.source.error(name.span(), problem));
        };
        let copies: Vec<_> =
            columns.iter().map(|it| (ColumnRef::new(it.name.clone(), it.of), it.expr())).collect();
        let columns = copies.iter().map(|(column, _)| column.clone()).collect();
        let (node, mut scope) =
            rows_of(Relation { node: node.clone().then(Operation::Project(copies)), columns });
        self.rename(&mut scope, alias)?;
        Ok((node, scope))
    }

    fn rename(&self, scope: &mut Scope, alias: &ast::TableAlias) -> Result<()> {
        let ast::TableAlias { name, columns, .. } = alias;
        let (table, source) = (name.value.to_lowercase(), &self.query.source);
        scope.columns.iter_mut().for_each(|column| column.table.clone_from(&table));
        scope.files.iter_mut().for_each(|(own, _)| own.clone_from(&table));
        let mut plain = scope.columns.iter_mut().filter(|column| column.kind == Kind::Plain);
        for given in columns {
            let too_many = || {
                source.error(given.name.span, format_args!("{name} does not have so many columns"))
            };
            plain.next().ok_or_else(too_many)?.name.clone_from(&given.name.value);
        }
        Ok(())
    }
}

/// One row with no columns.
pub fn one_row() -> Node {
    Node::leaf(Operation::Empty).aggregate(Vec::new(), Vec::new())
}

pub fn rows_of(Relation { node, columns }: Relation) -> Rows {
    let binding = |it: &ColumnRef| Binding {
        table: String::new(),
        name: it.name.to_string(),
        expr: it.expr(),
        kind: Kind::Plain,
        origin: (it.of == Type::Json).then(|| origin(&node, it.id)).flatten(),
    };
    let scope = Scope { columns: columns.iter().map(binding).collect(), files: Vec::new() };
    (node, scope)
}

/// The table and the place of the column that the node passes on as `id`. For a UNION, it is the
/// first branch's.
fn origin(node: &Node, mut id: ColumnId) -> Option<(Arc<Table>, usize)> {
    match &node.operation {
        Operation::Scan(scan) => {
            let Part::Cell(at) = scan.columns.iter().find(|it| it.column.id == id)?.part else {
                return None;
            };
            return Some((scan.table.clone(), at));
        }
        Operation::Project(made) | Operation::Aggregate { keys: made, .. } => {
            id = made.iter().find(|(column, _)| column.id == id)?.1.as_column()?;
        }
        _ => {}
    }
    node.inputs.iter().find_map(|input| origin(input, id))
}
