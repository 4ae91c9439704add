//! Comparisons, and IN with a list.

use std::cmp::Ordering;

use anyhow::Result;
use foldhash::HashSet;

use super::cast::{cast, common_type, matchable, orderable};
use super::logic::{coalesce, is_null};
use crate::plan::eval::{Context, Failures, common_scale};
use crate::plan::expr::{Expr, Op, Value};
use crate::table::array::{Array, Values};
use crate::table::encoding::{Direction, double_rank, put};
use crate::table::types::{DAY, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn sign(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }

    /// The same comparison with its sides swapped.
    pub fn flipped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            _ => self,
        }
    }

    #[inline(always)]
    pub fn holds(self, order: Ordering) -> bool {
        // A bit each for less, equal and greater.
        [0b010, 0b101, 0b001, 0b011, 0b100, 0b110][self as usize] >> (order as i8 + 1) & 1 == 1
    }

    pub fn apply<'a>(self, cx: &Context<'a>, args: &[Array<'a>]) -> Array<'a> {
        let is_equality = matches!(self, Self::Equal | Self::NotEqual);
        match (args[0].values, args[1].values) {
            (Values::Text(left), Values::Text(right)) if is_equality => {
                let wanted = self == Self::Equal;
                cx.pairs(args, [left, right], move |left, right| left.equals(right) == wanted)
            }
            (Values::Text(left), Values::Text(right)) => {
                cx.map(args, |row| self.holds(left[row].bytes().cmp(&right[row])))
            }
            (Values::Double(left), Values::Double(right)) => {
                cx.pairs(args, [left, right], move |left, right| {
                    self.holds_for(double_rank(left), double_rank(right))
                })
            }
            (Values::Boolean(left), Values::Boolean(right)) => {
                cx.map(args, |row| self.holds(left[row].cmp(&right[row])))
            }
            _ => match common_scale(args, cx.arena) {
                Some((both, _)) => cx.pairs(args, [both[0], both[1]], move |left, right| {
                    self.holds_for(left, right)
                }),
                None => {
                    cx.map(args, |row| self.holds(args[0].number(row).cmp(&args[1].number(row))))
                }
            },
        }
    }

    /// As `holds`, in a form that compiles to vector instructions.
    #[inline(always)]
    fn holds_for(self, left: i64, right: i64) -> bool {
        (left < right) & self.holds(Ordering::Less)
            | (left == right) & self.holds(Ordering::Equal)
            | (left > right) & self.holds(Ordering::Greater)
    }
}

/// Casts all to the type in which they are compared. Times are compared by their clocks.
fn comparable(exprs: Vec<Expr>) -> Result<Vec<Expr>> {
    let is_date = |expr: &Expr| match (expr.of, expr.value()) {
        (Type::Time, Some(Value::Number(micros))) => micros.parts().0 % i128::from(DAY) == 0,
        (of, _) => of == Type::Date,
    };
    match common_type(&exprs)? {
        // A column of dates needs no cast to be compared with a midnight.
        _ if exprs.iter().all(is_date) => {
            exprs.into_iter().map(|it| cast(it, Type::Date)).collect()
        }
        of if of.is_text() => exprs.iter().map(|expr| matchable(expr.clone(), &exprs)).collect(),
        Type::ZonedTime => exprs.into_iter().map(|expr| cast(expr, Type::Time)).collect(),
        of => exprs.into_iter().map(|expr| cast(expr, of)).collect(),
    }
}

pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
    let mut args = vec![left, right];
    if !matches!(comparison, Comparison::Equal | Comparison::NotEqual)
        && common_type(&args)?.is_text()
    {
        args = args.into_iter().map(orderable).collect::<Result<_>>()?;
    }
    Expr::new(Op::Compare(comparison), comparable(args)?, Type::Boolean)
}

/// IS NOT DISTINCT FROM, for which two missing values are equal.
pub fn is_same(left: Expr, right: Expr) -> Result<Expr> {
    let are_null = Expr::all(vec![is_null(left.clone())?, is_null(right.clone())?]);
    coalesce(vec![compare(Comparison::Equal, left, right)?, are_null])
}

/// A longer list of literals is looked up by hash.
const SHORT_LIST: usize = 4;

pub fn in_list(expr: Expr, list: Vec<Expr>) -> Result<Expr> {
    if list.len() <= SHORT_LIST || list.iter().any(|item| item.value().is_none()) {
        let tests = list.into_iter().map(|item| compare(Comparison::Equal, expr.clone(), item));
        return Ok(Expr::any(tests.collect::<Result<_>>()?));
    }
    let of = match common_type(list.iter().chain([&expr]))? {
        Type::ZonedTime => Type::Time,
        of => of,
    };
    let expr = if of.is_text() { matchable(expr, &list)? } else { cast(expr, of)? };
    let list = list.into_iter().map(|item| cast(item, of)).collect::<Result<Vec<_>>>()?;
    let (arena, failures) = (bumpalo::Bump::new(), Failures::default());
    let encoded = list.iter().map(|item| {
        let mut bytes = Vec::new();
        put(
            &Context::new(&arena, 1, &failures).eval(item, &[]),
            0,
            Direction::ASCENDING,
            &mut bytes,
        );
        bytes
    });
    let set: HashSet<_> = encoded.collect();
    let has_null = list.iter().any(|item| item.value() == Some(&Value::Null));
    let name = format!("in [{}]", list.iter().map(Expr::to_string).collect::<Vec<_>>().join(", "));
    Expr::call(&name, vec![expr], Type::Boolean, move |cx, args| {
        let mut bytes = Vec::new();
        cx.try_map(args, |row| {
            bytes.clear();
            put(&args[0], row, Direction::ASCENDING, &mut bytes);
            Ok(Some(set.contains(&bytes)).filter(|&is_in| is_in || !has_null))
        })
    })
}
