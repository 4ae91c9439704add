//! `min`, `max`, `arg_min` and `arg_max`.

use std::cmp::Ordering;

use anyhow::Result;
use bumpalo::Bump;

use super::{
    Aggregate, Definition, Fold, decode_last, each_present, load_bytes, load_integer, save_bytes,
    save_integer,
};
use crate::plan::expr::Expr;
use crate::plan::functions::cast::orderable;
use crate::record::field::Field;
use crate::record::fixed::{Fixed, POWERS};
use crate::shuffle::mapping::release_pages;
use crate::table::array::{Array, Numbers, Values};
use crate::table::encoding::{put_number, put_row, take_number};
use crate::table::types::Type;

pub const AGGREGATES: &[Definition] = &[
    Definition { names: &["min"], arity: 1..=1, bind: |args| bind("min", args, Ordering::Less) },
    Definition { names: &["max"], arity: 1..=1, bind: |args| bind("max", args, Ordering::Greater) },
    Definition {
        names: &["arg_min", "min_by", "argmin"],
        arity: 2..=2,
        bind: |args| bind("arg_min", args, Ordering::Less),
    },
    Definition {
        names: &["arg_max", "max_by", "argmax"],
        arity: 2..=2,
        bind: |args| bind("arg_max", args, Ordering::Greater),
    },
];

/// `wins` is how a better value compares with a worse one.
fn bind(name: &str, mut args: Vec<Expr>, wins: Ordering) -> Result<Aggregate> {
    args.reverse();
    args[0] = orderable(args[0].clone())?;
    let types: Vec<_> = args.iter().map(|arg| arg.of).collect();
    Ok(match types[..] {
        [of] if of == Type::Number || of.is_temporal() => {
            Aggregate::new(name, args, of, Number { wins, scale: 0, wide: Vec::new() })
        }
        _ => Aggregate::new(name, args, types[types.len() - 1], Encoded { wins, types, bytes: 0 }),
    })
}

/// For numbers, dates and times. A group's result is the better of its state and its entry in `wide`.
#[derive(Clone)]
struct Number {
    wins: Ordering,
    /// That of all the states, and the greatest so far.
    scale: u8,
    wide: Vec<Option<Fixed>>,
}

/// Digits, with their bits flipped for `min`, so that the greater always wins.
#[derive(Clone, Copy, PartialEq)]
struct Short(i64);

const NONE: Short = Short(i64::MIN);

impl Default for Short {
    fn default() -> Self {
        NONE
    }
}

/// In a saved state, these stand in place of the scale.
const WIDE: u8 = 19;
const EMPTY: u8 = 20;

impl Number {
    #[inline(always)]
    fn flip(&self, digits: i64) -> i64 {
        digits ^ -i64::from(self.wins == Ordering::Less)
    }

    #[inline(always)]
    fn digits(&self, state: Short) -> Option<i64> {
        (state != NONE).then(|| self.flip(state.0))
    }

    /// The scale must be at most its own.
    #[inline(always)]
    fn offer(&mut self, states: &mut [Short], group: usize, digits: i64, scale: u8) {
        let scaled = digits.checked_mul(POWERS[usize::from(self.scale - scale)] as i64);
        match scaled.map(|scaled| Short(self.flip(scaled))) {
            None | Some(NONE) => self.offer_wide(group, Fixed::from_scaled(digits, scale)),
            Some(short) => states[group].0 = states[group].0.max(short.0),
        }
    }

    #[inline(always)]
    fn allow_scale(&mut self, states: &mut [Short], scale: u8) {
        if scale > self.scale {
            let earlier = std::mem::replace(&mut self.scale, scale);
            for group in 0..states.len() {
                if let Some(digits) = self.digits(std::mem::take(&mut states[group])) {
                    self.offer(states, group, digits, earlier);
                }
            }
        }
    }

    #[inline(never)]
    fn offer_wide(&mut self, group: usize, number: Fixed) {
        self.wide.resize(self.wide.len().max(group + 1), None);
        self.wide[group] = Some(self.better(self.wide[group], number));
    }

    fn better(&self, best: Option<Fixed>, number: Fixed) -> Fixed {
        best.filter(|best| best.cmp(&number) == self.wins).unwrap_or(number)
    }

    /// The result, if the group has an entry in `wide`.
    #[inline(always)]
    fn wide_result(&self, states: &[Short], group: usize) -> Option<Fixed> {
        let wide = (*self.wide.get(group)?)?;
        let short = self.digits(states[group]).map(|it| Fixed::from_scaled(it, self.scale));
        Some(self.better(short, wide))
    }
}

impl Fold for Number {
    type State = Short;

    fn update(&mut self, states: &mut [Short], groups: &[u32], args: &[Array<'_>]) -> Result<()> {
        match args[0].values {
            Values::Scaled(digits, scale) => {
                self.allow_scale(states, scale);
                let (has_its_scale, flipped) = (scale == self.scale, self.flip(0));
                each_present(
                    groups,
                    &args[0],
                    #[inline(always)]
                    |group, row| match Short(digits[row] ^ flipped) {
                        short if has_its_scale && short != NONE => {
                            states[group].0 = states[group].0.max(short.0)
                        }
                        _ => self.offer(states, group, digits[row], scale),
                    },
                );
            }
            _ => each_present(groups, &args[0], |group, row| {
                self.offer_wide(group, args[0].number(row))
            }),
        }
        Ok(())
    }

    fn save(&self, states: &[Short], group: usize, out: &mut Vec<u8>) {
        match (self.wide_result(states, group), self.digits(states[group])) {
            (Some(number), _) => {
                out.push(WIDE);
                put_number(number, out);
            }
            (None, Some(digits)) => {
                out.push(self.scale);
                save_integer(digits, out);
            }
            (None, None) => out.push(EMPTY),
        }
    }

    #[inline(always)]
    fn merge(&mut self, states: &mut [Short], group: usize, saved: &mut Field<'_>) -> Option<()> {
        let scale = *saved.first()?;
        *saved = saved.after(1);
        if scale < WIDE {
            self.allow_scale(states, scale);
            self.offer(states, group, load_integer(saved)?, scale);
        } else if scale == WIDE {
            self.offer_wide(group, take_number(saved)?);
        }
        Some(())
    }

    fn finish<'a>(&self, states: &[Short], arena: &'a Bump) -> Result<Array<'a>> {
        let mut numbers = Numbers::new(states.len(), arena);
        for (group, &state) in states.iter().enumerate() {
            match (self.wide_result(states, group), self.digits(state)) {
                (None, Some(digits)) => numbers.set_scaled(group, digits, self.scale),
                (wide, _) => numbers.set(group, wide),
            }
        }
        Ok(numbers.finish())
    }

    fn extra_bytes(&self) -> usize {
        size_of_val(&self.wide[..])
    }

    fn clear(&mut self) {
        self.wide.clear();
        self.scale = 0;
    }
}

/// For any arguments. The state is the best row of them as a sort key, so a tie goes by the result.
#[derive(Clone)]
struct Encoded {
    wins: Ordering,
    types: Vec<Type>,
    bytes: usize,
}

impl Encoded {
    #[inline]
    fn offer(&mut self, best: &mut Vec<u8>, row: &[u8]) {
        if best.is_empty() || !row.is_empty() && row.cmp(best) == self.wins {
            let before = best.capacity();
            row.clone_into(best);
            self.bytes += best.capacity() - before + if before == 0 { 24 } else { 0 };
        }
    }
}

impl Fold for Encoded {
    type State = Vec<u8>;

    fn update(&mut self, states: &mut [Vec<u8>], groups: &[u32], args: &[Array<'_>]) -> Result<()> {
        let mut encoded = Vec::new();
        each_present(groups, &args[0], |group, row| {
            if !args[args.len() - 1].is_null(row) {
                encoded.clear();
                put_row(args, row, &mut encoded);
                release_pages();
                self.offer(&mut states[group], &encoded);
            }
        });
        Ok(())
    }

    fn save(&self, states: &[Vec<u8>], group: usize, out: &mut Vec<u8>) {
        save_bytes(&states[group], out);
    }

    fn merge(&mut self, states: &mut [Vec<u8>], group: usize, saved: &mut Field<'_>) -> Option<()> {
        self.offer(&mut states[group], load_bytes(saved)?);
        Some(())
    }

    fn finish<'a>(&self, states: &[Vec<u8>], arena: &'a Bump) -> Result<Array<'a>> {
        decode_last(&self.types, states.iter().map(|row| &row[..]), arena)
    }

    fn extra_bytes(&self) -> usize {
        self.bytes
    }

    fn clear(&mut self) {
        self.bytes = 0;
    }
}
