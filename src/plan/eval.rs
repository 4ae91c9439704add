//! Evaluates expressions on a batch of rows at a time.

use std::cell::RefCell;

use anyhow::{Result, anyhow};
use bumpalo::Bump;

use super::expr::{Expr, Op, Value};
use crate::record::bad::BadRecord;
use crate::record::field::Field;
use crate::record::fixed::Fixed;
use crate::record::simd;
use crate::table::array::{Array, Numbers, Values, padded};
use crate::table::types::Type;

/// The rows whose values could not be computed, each with the reason.
pub type Failures = RefCell<Vec<(usize, BadRecord)>>;

/// What a kernel works with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub arena: &'a Bump,
    /// The number of rows.
    pub len: usize,
    /// The rows whose results are wanted, as in one branch of a CASE. The others cannot fail.
    active: Option<&'a [bool]>,
    failures: &'a Failures,
}

/// A Rust type that an array can hold as it is.
pub trait Element<'a>: Copy + Default + 'a {
    fn values(all: &'a [Self]) -> Values<'a>;
}

impl<'a> Element<'a> for bool {
    fn values(all: &'a [Self]) -> Values<'a> {
        Values::Boolean(all)
    }
}

/// Whole numbers, dates and times.
impl<'a> Element<'a> for i64 {
    fn values(all: &'a [Self]) -> Values<'a> {
        Values::Scaled(all, 0)
    }
}

impl<'a> Element<'a> for f64 {
    fn values(all: &'a [Self]) -> Values<'a> {
        Values::Double(all)
    }
}

impl<'a> Element<'a> for Field<'a> {
    fn values(all: &'a [Self]) -> Values<'a> {
        Values::Text(all)
    }
}

impl<'a> Context<'a> {
    pub fn new(arena: &'a Bump, len: usize, failures: &'a Failures) -> Self {
        Self { arena, len, active: None, failures }
    }

    /// The same, for a batch from which rows have been dropped.
    pub fn with_len(&self, len: usize) -> Self {
        Self::new(self.arena, len, self.failures)
    }

    pub fn take_failures(&self) -> Vec<(usize, BadRecord)> {
        self.failures.take()
    }

    /// The same, for only those of its rows that `is_wanted` accepts.
    pub fn only(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let active = self.arena.alloc_slice_fill_with(self.len, is_wanted);
        active
            .iter_mut()
            .zip(self.active.unwrap_or_default())
            .for_each(|(it, before)| *it &= before);
        Self { active: Some(active), ..*self }
    }

    #[inline(always)]
    fn is_active(&self, row: usize) -> bool {
        self.active.is_none_or(|active| active[row])
    }

    /// Stops the job at this row, or leaves the row out under `--skip-bad`.
    #[cold]
    pub fn fail(&self, row: usize, bad: BadRecord) {
        if self.is_active(row) {
            self.failures.borrow_mut().push((row, bad));
        }
    }

    /// The rows in which any of `args` is missing.
    pub fn nulls(&self, args: &[Array<'a>]) -> Option<&'a [bool]> {
        args.iter().filter_map(|arg| arg.nulls).reduce(|left, right| {
            self.arena
                .alloc_slice_fill_iter(left.iter().zip(right).map(|(left, right)| left | right))
        })
    }

    /// For a cheap function that cannot fail. It is called for missing arguments too, and its
    /// result is then missing.
    #[inline(always)]
    pub fn map<T: Element<'a>>(
        &self,
        args: &[Array<'a>],
        each: impl FnMut(usize) -> T,
    ) -> Array<'a> {
        let values = T::values(self.arena.alloc_slice_fill_with(self.len, each));
        Array { values, nulls: self.nulls(args) }
    }

    /// As `map`, for a test of two values. Its loop gets the best instructions of the processor.
    #[inline(always)]
    pub fn pairs<T: Copy>(
        &self,
        args: &[Array<'a>],
        [left, right]: [&[T]; 2],
        test: impl Fn(T, T) -> bool,
    ) -> Array<'a> {
        let truths = self.arena.alloc_slice_fill_copy(self.len, false);
        let rows = truths.iter_mut().zip(left).zip(right);
        simd::vectorized(
            #[inline(always)]
            move || {
                for ((truth, &left), &right) in rows {
                    *truth = test(left, right);
                }
            },
        );
        Array { values: Values::Boolean(truths), nulls: self.nulls(args) }
    }

    /// Calls `each` only for the rows that are wanted and have all of `args`.
    #[inline(always)]
    pub fn try_map<T: Element<'a>>(
        &self,
        args: &[Array<'a>],
        mut each: impl FnMut(usize) -> Result<Option<T>, BadRecord>,
    ) -> Array<'a> {
        let (absent, nulls) = (self.nulls(args), self.arena.alloc_slice_fill_default(self.len));
        let values = self.arena.alloc_slice_fill_with(self.len, |row| {
            let value = self.attempt(absent, row, || each(row));
            nulls[row] = value.is_none();
            value.unwrap_or_default()
        });
        Array::new(T::values(values), nulls)
    }

    /// As `try_map`, for exact numbers.
    pub fn numbers(
        &self,
        args: &[Array<'a>],
        mut each: impl FnMut(usize) -> Result<Option<Fixed>, BadRecord>,
    ) -> Array<'a> {
        let (absent, mut numbers) = (self.nulls(args), Numbers::new(self.len, self.arena));
        (0..self.len).for_each(|row| numbers.set(row, self.attempt(absent, row, || each(row))));
        numbers.finish()
    }

    /// As `try_map`, for new texts. `each` appends one, or gives none for a missing value.
    #[inline(always)]
    pub fn texts(
        &self,
        args: &[Array<'a>],
        mut each: impl FnMut(usize, &mut Vec<u8>) -> Result<Option<()>, BadRecord>,
    ) -> Array<'a> {
        let absent = self.nulls(args);
        Array::of_texts(self.len, self.arena, |row, out| {
            self.attempt(absent, row, || each(row, out)).is_some()
        })
    }

    /// As `try_map`, for work that gives no value.
    #[inline(always)]
    pub fn for_each(
        &self,
        args: &[Array<'a>],
        mut each: impl FnMut(usize) -> Result<(), BadRecord>,
    ) {
        let absent = self.nulls(args);
        (0..self.len).for_each(|row| _ = self.attempt(absent, row, || each(row).map(Some)));
    }

    #[inline(always)]
    fn attempt<T>(
        &self,
        absent: Option<&[bool]>,
        row: usize,
        compute: impl FnOnce() -> Result<Option<T>, BadRecord>,
    ) -> Option<T> {
        if absent.is_some_and(|absent| absent[row]) || !self.is_active(row) {
            return None;
        }
        compute().unwrap_or_else(|bad| {
            self.fail(row, bad);
            None
        })
    }

    /// The columns of `expr` must be places in `columns`.
    pub fn eval(&self, expr: &Expr, columns: &[Array<'a>]) -> Array<'a> {
        let args = || {
            &*self.arena.alloc_slice_fill_iter(expr.args.iter().map(|it| self.eval(it, columns)))
        };
        match &expr.op {
            Op::Column(place, _) => columns[*place],
            Op::Literal(value) => self.repeated(value, expr.of),
            Op::Compare(comparison) => comparison.apply(self, args()),
            Op::Call(function) => (function.kernel)(self, args()),
            Op::And => self.logic(false, &expr.args, columns),
            Op::Or => self.logic(true, &expr.args, columns),
            Op::Case | Op::Coalesce => self.choose(expr, columns),
        }
    }

    /// Where a condition is true, rather than false or missing.
    pub fn holds(&self, condition: &Expr, columns: &[Array<'a>]) -> &'a [bool] {
        let result = self.eval(condition, columns);
        let Some(nulls) = result.nulls else { return result.truths() };
        self.arena
            .alloc_slice_fill_iter(result.truths().iter().zip(nulls).map(|(it, null)| it & !null))
    }

    fn repeated(&self, value: &Value, of: Type) -> Array<'a> {
        let Self { arena, len, .. } = *self;
        Array::from(match value {
            Value::Null => return Array::missing(of, len, arena),
            Value::Boolean(truth) => Values::Boolean(arena.alloc_slice_fill_copy(len, *truth)),
            Value::Double(number) => Values::Double(arena.alloc_slice_fill_copy(len, *number)),
            Value::Text(text) => {
                Values::Text(arena.alloc_slice_fill_copy(len, padded(text, arena)))
            }
            Value::Number(number) => match number.to_scaled() {
                Some((digits, scale)) => {
                    Values::Scaled(arena.alloc_slice_fill_copy(len, digits), scale)
                }
                None => Values::Wide(arena.alloc_slice_fill_copy(len, *number)),
            },
        })
    }

    /// OR if `decisive` is true, else AND. A row that is decided cannot fail in a later condition.
    fn logic(&self, decisive: bool, conditions: &[Expr], columns: &[Array<'a>]) -> Array<'a> {
        let is_decided = self.arena.alloc_slice_fill_copy(self.len, false);
        let nulls = self.arena.alloc_slice_fill_copy(self.len, false);
        for condition in conditions {
            let decided = &is_decided[..self.len];
            let result = self.only(move |row| !decided[row]).eval(condition, columns);
            let rows = result.truths().iter().zip(result.missing_rows(self.arena));
            for ((null, is_decided), (&truth, &is_null)) in
                nulls.iter_mut().zip(&mut *is_decided).zip(rows)
            {
                *null |= is_null;
                *is_decided |= (truth == decisive) & !is_null;
            }
        }
        nulls.iter_mut().zip(&*is_decided).for_each(|(null, is_decided)| *null &= !is_decided);
        is_decided.iter_mut().for_each(|truth| *truth = *truth == decisive);
        Array::new(Values::Boolean(is_decided), nulls)
    }

    /// CASE and `coalesce`, which compute each result only for the rows that take it.
    fn choose(&self, expr: &Expr, columns: &[Array<'a>]) -> Array<'a> {
        const OPEN: u32 = u32::MAX;
        let (choices, mut results) = (self.arena.alloc_slice_fill_copy(self.len, OPEN), Vec::new());
        let branches = expr.args.chunks(if expr.op == Op::Case { 2 } else { 1 });
        let last = branches.len() - 1;
        for (number, branch) in branches.enumerate() {
            let so_far = &choices[..self.len];
            let open = self.only(move |row| so_far[row] == OPEN);
            // A row takes the result where its flag is the wanted one.
            let (result, flags, wanted) = match branch {
                [condition, result] => {
                    let holds = &open.holds(condition, columns)[..self.len];
                    (open.only(move |row| holds[row]).eval(result, columns), holds, true)
                }
                _ => {
                    let result = open.eval(&branch[0], columns);
                    (result, result.missing_rows(self.arena), false)
                }
            };
            for (choice, &flag) in choices.iter_mut().zip(flags) {
                let is_taken = (flag == wanted) | (number == last);
                *choice = (*choice).min(if is_taken { number as u32 } else { OPEN });
            }
            results.push(result);
        }
        self.interleave(&results, choices)
    }

    /// Takes each row from the array that `choices` gives for it. The arrays are of one type.
    pub fn interleave(&self, arrays: &[Array<'a>], choices: &[u32]) -> Array<'a> {
        fn merged<'a, T: Copy>(all: &[&[T]], choices: &[u32], arena: &'a Bump) -> &'a [T] {
            let values = arena.alloc_slice_copy(&all[0][..choices.len()]);
            for (number, &others) in (0..).zip(all).skip(1) {
                for ((value, &other), &choice) in values.iter_mut().zip(others).zip(choices) {
                    *value = std::hint::select_unpredictable(choice == number, other, *value);
                }
            }
            values
        }
        let (arena, all) = (self.arena, arrays.iter());
        let chosen = |row: usize| &arrays[choices[row] as usize];
        let values = match arrays[0].values {
            Values::Boolean(_) => {
                Values::Boolean(merged(&all.map(Array::truths).collect::<Vec<_>>(), choices, arena))
            }
            Values::Double(_) => {
                Values::Double(merged(&all.map(Array::doubles).collect::<Vec<_>>(), choices, arena))
            }
            Values::Text(_) => {
                Values::Text(merged(&all.map(Array::texts).collect::<Vec<_>>(), choices, arena))
            }
            Values::Scaled(..) | Values::Wide(_) => match common_scale(arrays, arena) {
                Some((all, scale)) => Values::Scaled(merged(&all, choices, arena), scale),
                None => Values::Wide(
                    arena.alloc_slice_fill_with(self.len, |row| chosen(row).number(row)),
                ),
            },
        };
        if arrays.iter().all(|array| array.nulls.is_none()) {
            return values.into();
        }
        let nulls: Vec<_> = arrays.iter().map(|array| array.missing_rows(arena)).collect();
        Array::new(values, merged(&nulls, choices, arena))
    }
}

/// The digits of each array of numbers at one scale, if they all fit it.
pub fn common_scale<'a>(arrays: &[Array<'a>], arena: &'a Bump) -> Option<(Vec<&'a [i64]>, u8)> {
    let scale =
        |array: &Array<'_>| if let Values::Scaled(_, scale) = array.values { scale } else { 0 };
    let scale = arrays.iter().map(scale).max()?;
    Some((arrays.iter().map(|it| it.scaled_to(scale, arena)).collect::<Option<_>>()?, scale))
}

/// The value of an expression that uses no column.
pub fn constant(expr: &Expr) -> Result<Value> {
    let (arena, failures) = (Bump::new(), Failures::default());
    let result = Context::new(&arena, 1, &failures).eval(expr, &[]);
    if let Some((_, bad)) = failures.borrow().first() {
        return Err(anyhow!("{bad}"));
    }
    Ok(match result.values {
        _ if result.is_null(0) => Value::Null,
        Values::Boolean(truths) => Value::Boolean(truths[0]),
        Values::Scaled(..) | Values::Wide(_) => Value::Number(result.number(0)),
        Values::Double(numbers) => Value::Double(numbers[0]),
        Values::Text(texts) => Value::Text(texts[0].to_vec()),
    })
}
