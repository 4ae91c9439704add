//! `sum` and `avg` of exact numbers.

use anyhow::{Result, bail};
use bumpalo::Bump;

use super::{Aggregate, Definition, Fold, doubles, each_present, load_integer, save_integer};
use crate::plan::expr::Expr;
use crate::plan::functions::cast::numeric;
use crate::record::field::Field;
use crate::record::fixed::{Fixed, POWERS, quotient};
use crate::table::array::{Array, Values};
use crate::table::encoding::{put_number, take_number};
use crate::table::types::Type;

pub const AGGREGATES: &[Definition] = &[
    Definition { names: &["sum"], arity: 1..=1, bind: sum },
    Definition { names: &["avg", "mean"], arity: 1..=1, bind: |args| bind(args, true) },
];

pub fn sum(args: Vec<Expr>) -> Result<Aggregate> {
    bind(args, false)
}

fn bind(mut args: Vec<Expr>, is_mean: bool) -> Result<Aggregate> {
    let (arg, name) = (numeric(args.remove(0))?, if is_mean { "avg" } else { "sum" });
    if arg.of == Type::Double {
        return Ok(doubles::sum(name, arg, is_mean));
    }
    let of = if is_mean { Type::Double } else { Type::Number };
    Ok(Aggregate::new(
        name,
        vec![arg],
        of,
        Sum { is_mean, scale: 0, wide: Vec::new(), has_overflowed: false },
    ))
}

/// A group's sum is its state's digits at `scale`, plus its entry in `wide` if it has one.
#[derive(Clone)]
struct Sum {
    is_mean: bool,
    /// The greatest so far.
    scale: u8,
    wide: Vec<Fixed>,
    has_overflowed: bool,
}

#[derive(Clone, Copy, Default)]
struct Total {
    digits: i64,
    count: i64,
}

/// In a saved state, this stands in place of the scale before a number of any length.
const WIDE: u8 = 19;

impl Sum {
    /// The scale must be at most its own.
    #[inline(always)]
    fn add(&mut self, totals: &mut [Total], group: usize, digits: i64, scale: u8) {
        let scaled = digits.checked_mul(POWERS[usize::from(self.scale - scale)] as i64);
        match scaled.and_then(|scaled| totals[group].digits.checked_add(scaled)) {
            Some(sum) => totals[group].digits = sum,
            None => {
                let so_far =
                    Fixed::from_scaled(std::mem::take(&mut totals[group].digits), self.scale);
                self.add_wide(group, so_far);
                self.add_wide(group, Fixed::from_scaled(digits, scale));
            }
        }
    }

    #[inline(never)]
    fn add_wide(&mut self, group: usize, number: Fixed) {
        if self.wide.len() <= group {
            self.wide.resize(group + 1, Fixed::default());
        }
        match self.wide[group].checked_add(number) {
            Some(sum) => self.wide[group] = sum,
            None => self.has_overflowed = true,
        }
    }

    #[inline(always)]
    fn allow_scale(&mut self, totals: &mut [Total], scale: u8) {
        if scale > self.scale {
            let earlier = std::mem::replace(&mut self.scale, scale);
            for group in 0..totals.len() {
                let digits = std::mem::take(&mut totals[group].digits);
                self.add(totals, group, digits, earlier);
            }
        }
    }

    /// The sum, if it has a part in `wide`. The limit leaves room for the rest to be added.
    #[inline(always)]
    fn wide_sum(&self, totals: &[Total], group: usize) -> Option<Fixed> {
        let wide = self.wide.get(group).filter(|&&wide| wide != Fixed::default())?;
        Some(wide.plus(Fixed::from_scaled(totals[group].digits, self.scale)))
    }
}

impl Fold for Sum {
    type State = Total;

    fn update(&mut self, totals: &mut [Total], groups: &[u32], args: &[Array<'_>]) -> Result<()> {
        if let Values::Scaled(digits, scale) = args[0].values {
            self.allow_scale(totals, scale);
            let has_its_scale = scale == self.scale;
            each_present(
                groups,
                &args[0],
                #[inline(always)]
                |group, row| {
                    let total = &mut totals[group];
                    total.count += 1;
                    match total.digits.checked_add(digits[row]) {
                        Some(sum) if has_its_scale => total.digits = sum,
                        _ => self.add(totals, group, digits[row], scale),
                    }
                },
            );
        } else {
            each_present(groups, &args[0], |group, row| {
                totals[group].count += 1;
                self.add_wide(group, args[0].number(row));
            });
        }
        if self.has_overflowed {
            bail!("overflow: a sum has more than 37 digits");
        }
        Ok(())
    }

    fn save(&self, totals: &[Total], group: usize, out: &mut Vec<u8>) {
        save_integer(totals[group].count, out);
        if let Some(sum) = self.wide_sum(totals, group) {
            out.push(WIDE);
            put_number(sum, out);
        } else {
            out.push(self.scale);
            save_integer(totals[group].digits, out);
        }
    }

    #[inline(always)]
    fn merge(&mut self, totals: &mut [Total], group: usize, saved: &mut Field<'_>) -> Option<()> {
        totals[group].count = totals[group].count.checked_add(load_integer(saved)?)?;
        let scale = *saved.first()?;
        *saved = saved.after(1);
        if scale >= WIDE {
            self.add_wide(group, take_number(saved)?);
        } else {
            self.allow_scale(totals, scale);
            self.add(totals, group, load_integer(saved)?, scale);
        }
        (!self.has_overflowed).then_some(())
    }

    fn finish<'a>(&self, totals: &[Total], arena: &'a Bump) -> Result<Array<'a>> {
        let sum = |group: usize| {
            let short = || Fixed::from_scaled(totals[group].digits, self.scale);
            self.wide_sum(totals, group).unwrap_or_else(short)
        };
        let values = if self.is_mean {
            Values::Double(arena.alloc_slice_fill_with(totals.len(), |group| {
                let count = totals[group].count.max(1) as u64;
                let divisor = POWERS[usize::from(self.scale)]
                    .checked_mul(count)
                    .filter(|_| self.wide.is_empty());
                let quick = divisor.and_then(|divisor| quotient(totals[group].digits, divisor));
                quick.unwrap_or_else(|| sum(group).over(count))
            }))
        } else if self.wide.is_empty() {
            Values::Scaled(
                arena.alloc_slice_fill_iter(totals.iter().map(|it| it.digits)),
                self.scale,
            )
        } else {
            Values::Wide(arena.alloc_slice_fill_with(totals.len(), sum))
        };
        Ok(Array::new(values, arena.alloc_slice_fill_iter(totals.iter().map(|it| it.count == 0))))
    }

    fn extra_bytes(&self) -> usize {
        size_of_val(&self.wide[..])
    }

    fn clear(&mut self) {
        self.wide.clear();
        self.scale = 0;
    }
}
