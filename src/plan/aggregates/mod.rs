//! Aggregate functions, with a file for each family.
//!
//! To add one, implement [`Fold`] in its family's file and list it in that file's `AGGREGATES`.
//! Its result must not depend on the order in which values and partial states arrive.

mod count;
mod doubles;
mod extreme;
mod sorted;
mod sum;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bumpalo::Bump;

use super::expr::Expr;
use super::functions::cast::orderable;
use super::functions::logic::only_if;
use crate::record::field::{Field, append_with};
use crate::shuffle::pages::{prefetch, reserve_huge};
use crate::table::array::{Array, padded, rows_with};
use crate::table::encoding::{Direction, nulls, take_rows};
use crate::table::types::Type;

/// An aggregate that SQL can call.
pub type Definition = super::functions::Definition<Aggregate>;

/// A step can have so many that are not `Feed::Folded`, since one byte of a key tells them apart.
pub const MOST_UNFOLDED: usize = 250;

static FAMILIES: &[&[Definition]] = &[
    count::AGGREGATES,
    sum::AGGREGATES,
    doubles::AGGREGATES,
    extreme::AGGREGATES,
    sorted::AGGREGATES,
];

pub fn all() -> impl Iterator<Item = &'static Definition> {
    FAMILIES.iter().copied().flatten()
}

/// `name` is in lower case.
pub fn find(name: &str) -> Option<&'static Definition> {
    all().find(|aggregate| aggregate.names.contains(&name))
}

/// For an aggregate that is known to exist, and to take so many arguments.
pub fn call(name: &str, args: Vec<Expr>) -> Result<Aggregate> {
    (find(name).expect("it is one of ours").bind)(args)
}

#[derive(Clone)]
pub struct Aggregate {
    /// With any constant that changes the result.
    pub name: String,
    /// A row in which the last is missing is left out.
    pub args: Vec<Expr>,
    pub of: Type,
    pub feed: Feed,
    make: Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>,
}

/// How an aggregate gets its values.
#[derive(Clone, PartialEq)]
pub enum Feed {
    /// In the mappers, in any order.
    Folded,
    /// In the reducer, each different value once, in the order of the arguments.
    Distinct(Vec<Direction>),
    /// In the mappers as for `Folded`, and then again in the reducer, in the order of the arguments.
    Sorted(Vec<Direction>),
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.args, &self.feed) == (&other.name, &other.args, &other.feed)
    }
}

impl Aggregate {
    fn new(name: impl Into<String>, args: Vec<Expr>, of: Type, fold: impl Fold) -> Self {
        let make = move || -> Box<dyn Accumulator> {
            Box::new(Groups { fold: fold.clone(), states: Vec::new() })
        };
        Self { name: name.into(), args, of, feed: Feed::Folded, make: Arc::new(make) }
    }

    pub fn accumulator(&self) -> Box<dyn Accumulator> {
        (self.make)()
    }

    /// Whether both save the same state, as the exact sum and mean of one value do.
    pub fn has_state_of(&self, other: &Self) -> bool {
        let is_total =
            |it: &Self| matches!(&it.name[..], "sum" | "avg") && it.args[0].of == Type::Number;
        is_total(self) && is_total(other) && (&self.args, &self.feed) == (&other.args, &other.feed)
    }

    /// Takes each different value once. Any order must be by that value.
    pub fn distinct(mut self) -> Result<Self> {
        self.feed = match self.feed {
            _ if matches!(&self.name[..], "min" | "max") => self.feed,
            Feed::Folded if self.args.len() == 1 => Feed::Distinct(vec![Direction::ASCENDING]),
            Feed::Sorted(order) if self.name.starts_with("string_agg") => Feed::Distinct(order),
            _ => bail!("{} does not take DISTINCT", self.name),
        };
        Ok(self)
    }

    /// Takes its values in this order. Only `string_agg` depends on that.
    pub fn ordered(mut self, keys: Vec<(Expr, Direction)>) -> Result<Self> {
        let Feed::Sorted(order) = &mut self.feed else {
            bail!("{} does not take ORDER BY", self.name)
        };
        if !self.name.starts_with("string_agg") {
            bail!("{} does not take ORDER BY", self.name);
        }
        for (key, direction) in keys.into_iter().rev() {
            self.args.insert(0, orderable(key)?);
            order.insert(0, direction);
        }
        Ok(self)
    }

    /// Takes only the rows for which the condition holds.
    pub fn filtered(mut self, condition: Expr) -> Result<Self> {
        if self.args.is_empty() {
            self.args.push(Expr::boolean(true));
        }
        let args = self.args.into_iter().map(|arg| only_if(condition.clone(), arg));
        Ok(Self { args: args.collect::<Result<_>>()?, ..self })
    }
}

/// What is particular to an aggregate. `groups` gives each row's place in `states`.
trait Fold: Clone + Send + Sync + 'static {
    /// The default is the state of no rows.
    type State: Clone + Default + Send;

    fn update(
        &mut self,
        states: &mut [Self::State],
        groups: &[u32],
        args: &[Array<'_>],
    ) -> Result<()>;

    /// Takes values in order, each with the number of its rows. See [`Feed`].
    fn update_sorted(
        &mut self,
        states: &mut [Self::State],
        groups: &[u32],
        values: Array<'_>,
        _repeats: &[u64],
    ) -> Result<()> {
        self.update(states, groups, &[values])
    }

    /// Appends the state of one group.
    fn save(&self, states: &[Self::State], group: usize, out: &mut Vec<u8>);

    /// Adds a state that `save` wrote, and moves `saved` past it. None if it cannot be added.
    fn merge(
        &mut self,
        states: &mut [Self::State],
        group: usize,
        saved: &mut Field<'_>,
    ) -> Option<()>;

    fn finish<'a>(&self, states: &[Self::State], arena: &'a Bump) -> Result<Array<'a>>;

    /// The memory that it holds besides the states themselves.
    fn extra_bytes(&self) -> usize {
        0
    }

    /// Forgets what it holds besides the states.
    fn clear(&mut self) {}
}

/// The states of one aggregate for many groups, which are numbered from 0. See [`Fold`].
pub trait Accumulator: Send {
    /// Makes room for so many groups.
    fn grow(&mut self, groups: usize);
    fn clear(&mut self);
    fn bytes(&self) -> usize;
    fn update(&mut self, groups: &[u32], args: &[Array<'_>]) -> Result<()>;
    fn update_sorted(&mut self, groups: &[u32], values: Array<'_>, repeats: &[u64]) -> Result<()>;
    fn save(&self, group: usize, out: &mut Vec<u8>);
    fn merge(&mut self, groups: &[u32], saved: &mut [Field<'_>]) -> Result<()>;
    fn finish<'a>(&self, arena: &'a Bump) -> Result<Array<'a>>;
}

struct Groups<F: Fold> {
    fold: F,
    states: Vec<F::State>,
}

impl<F: Fold> Accumulator for Groups<F> {
    fn grow(&mut self, groups: usize) {
        // Huge pages come whole, so small states would take far more memory than is counted.
        if groups > self.states.capacity() && size_of_val(&self.states[..]) >= 512 << 10 {
            reserve_huge(&mut self.states, 32 * groups * size_of::<F::State>());
        }
        self.states.resize(groups, F::State::default());
    }

    fn clear(&mut self) {
        self.states.clear();
        self.fold.clear();
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.states[..]) + self.fold.extra_bytes()
    }

    fn update(&mut self, groups: &[u32], args: &[Array<'_>]) -> Result<()> {
        // Where the states outgrow the cache, this lets a batch's misses overlap.
        if size_of_val(&self.states[..]) > 256 << 10 {
            groups.iter().for_each(|&group| prefetch(&self.states, group as usize));
        }
        self.fold.update(&mut self.states, groups, args)
    }

    fn update_sorted(&mut self, groups: &[u32], values: Array<'_>, repeats: &[u64]) -> Result<()> {
        self.fold.update_sorted(&mut self.states, groups, values, repeats)
    }

    fn save(&self, group: usize, out: &mut Vec<u8>) {
        self.fold.save(&self.states, group, out);
    }

    fn merge(&mut self, groups: &[u32], saved: &mut [Field<'_>]) -> Result<()> {
        for (&group, saved) in groups.iter().zip(saved) {
            if self.fold.merge(&mut self.states, group as usize, saved).is_none() {
                bail!("overflow: a sum has more than 37 digits, or the reducer's input is damaged");
            }
        }
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Array<'a>> {
        self.fold.finish(&self.states, arena)
    }
}

/// Calls `each` with the group and the row of every value that is not missing.
#[inline(always)]
fn each_present(groups: &[u32], values: &Array<'_>, mut each: impl FnMut(usize, usize)) {
    match values.nulls {
        None => {
            for (row, &group) in groups.iter().enumerate() {
                each(group as usize, row);
            }
        }
        Some(nulls) => {
            // Listing the rows first spares a branch that cannot be predicted.
            for &row in rows_with(nulls, false, &Bump::new()) {
                each(groups[row as usize] as usize, row as usize);
            }
        }
    }
}

/// Appends a count, or other digits, in as few bytes as they need.
#[inline(always)]
pub fn save_integer(number: i64, out: &mut Vec<u8>) {
    // The sign goes into the lowest bit, so that a small negative number is short too.
    let bits = (number << 1 ^ number >> 63) as u64;
    let count = (71 - bits.leading_zeros()) as usize / 8;
    append_with::<9>(out, |[first, rest @ ..]| {
        (*first, *rest) = (NO_BYTES + count as u8, bits.to_le_bytes());
        1 + count
    });
}

/// Starts a saved integer, plus the number of its bytes. A line needs no escape for these.
const NO_BYTES: u8 = b'a';

#[inline(always)]
fn load_integer(saved: &mut Field<'_>) -> Option<i64> {
    let [first, rest @ ..]: [u8; 9] = saved.window();
    let count =
        Some(first.wrapping_sub(NO_BYTES)).filter(|&it| it <= 8 && saved.len() > it.into())?;
    let bits = u64::from_le_bytes(rest) & !u64::MAX.unbounded_shl(8 * u32::from(count));
    *saved = saved.after(1 + usize::from(count));
    Some((bits >> 1) as i64 ^ -((bits & 1) as i64))
}

/// Appends bytes after their length.
fn save_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    save_integer(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

fn load_bytes<'a>(saved: &mut Field<'a>) -> Option<&'a [u8]> {
    let len = load_integer(saved)? as usize;
    let bytes = saved.bytes().get(..len)?;
    *saved = saved.after(len);
    Some(bytes)
}

/// Decodes values of several types from each of `rows`, and returns the last. An empty row gives a
/// missing value.
fn decode_last<'a, 'r>(
    types: &[Type],
    rows: impl ExactSizeIterator<Item = &'r [u8]>,
    arena: &'a Bump,
) -> Result<Array<'a>> {
    let missing = padded(&nulls(types.len()), arena);
    let rows = rows.map(|row| if row.is_empty() { missing } else { padded(row, arena) });
    let columns = take_rows(types, arena.alloc_slice_fill_iter(rows), arena);
    columns.and_then(|mut columns| columns.pop()).context("the reducer's input is damaged")
}
