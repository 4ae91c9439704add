//! Conversions between types, and the type that several values have in common.

use std::ops::Range;

use anyhow::{Result, bail};

use crate::plan::eval::Context;
use crate::plan::expr::{Expr, Op};
use crate::record::bad::{BadRecord, Kind};
use crate::record::cells::Cell;
use crate::record::decimal::Decimal;
use crate::record::field::within;
use crate::record::fixed::{Fixed, POWERS, quotient};
use crate::table::array::{Array, Values};
use crate::table::cells::{CellReader, is_value, unknown_type};
use crate::table::number::Marks;
use crate::table::types::{DAY, Type, unzoned, zoned};

/// A value that does not fit stops the job.
pub fn cast(expr: Expr, to: Type) -> Result<Expr> {
    let from = expr.of;
    if from == to || from.is_text() && to.is_text() {
        return Ok(Expr { of: to, ..expr });
    } else if from == Type::Null {
        return Ok(Expr::null(to));
    }
    let (name, label) = (format!("to_{to:?}").to_lowercase(), expr.label());
    let (name, args) = (name.as_str(), vec![expr]);
    match (from, to) {
        _ if to.is_text() => {
            Expr::call(name, args, to, move |cx, args| args[0].to_texts(from, cx.arena))
        }
        _ if from.is_text() => {
            let marks = if let Type::Unknown(marks) = from { marks } else { Marks::Usual };
            let reader = CellReader::cast(label, to, marks);
            Expr::call(name, args, to, move |cx, args| {
                reader.read(args[0], cx.arena, &mut |row, bad| cx.fail(row, bad))
            })
        }
        (Type::Number, Type::Double) => {
            Expr::call(name, args, to, |cx, args| doubles(cx, &args[0]))
        }
        (Type::Double, Type::Number) => Expr::call(name, args, to, move |cx, args| {
            cx.numbers(args, |row| exact(args[0].doubles()[row], &label).map(Some))
        }),
        (Type::Boolean, Type::Number) => Expr::call(name, args, to, |cx, args| {
            cx.map(args, |row| i64::from(args[0].truths()[row]))
        }),
        (Type::Boolean, Type::Double) => cast(cast(args[0].clone(), Type::Number)?, to),
        (Type::Number, Type::Boolean) => cast(cast(args[0].clone(), Type::Double)?, to),
        (Type::Double, Type::Boolean) => {
            Expr::call(name, args, to, |cx, args| cx.map(args, |row| args[0].doubles()[row] != 0.0))
        }
        _ if from.is_temporal() && to.is_temporal() => {
            Expr::call(name, args, to, move |cx, args| {
                let times = args[0].times();
                let micros = |row: usize| match from {
                    Type::Date => times[row].wrapping_mul(DAY),
                    Type::ZonedTime => unzoned(times[row]).0,
                    _ => times[row],
                };
                match to {
                    Type::Date => cx.map(args, |row| micros(row).div_euclid(DAY)),
                    Type::Time => cx.map(args, micros),
                    _ => cx.try_map(args, |row| {
                        let too_late =
                            || BadRecord::new(format_args!("{label} is past the year 4000"));
                        zoned(micros(row), None).map(Some).ok_or_else(too_late)
                    }),
                }
            })
        }
        _ if from.is_numeric() && to.is_temporal() => {
            bail!("a {from} cannot be used as a {to}; to_timestamp reads seconds since 1970")
        }
        _ => bail!("a {from} cannot be used as a {to}"),
    }
}

/// The nearest doubles.
pub fn doubles<'a>(cx: &Context<'a>, numbers: &Array<'a>) -> Array<'a> {
    let exact = |row: usize| numbers.number(row).over(1);
    match numbers.values {
        Values::Scaled(digits, scale) => cx.map(&[*numbers], |row| {
            quotient(digits[row], POWERS[usize::from(scale)]).unwrap_or_else(|| exact(row))
        }),
        _ => cx.map(&[*numbers], exact),
    }
}

/// The shortest decimal that reads back as the double.
pub fn exact(number: f64, label: &str) -> Result<Fixed, BadRecord> {
    let mut text = Vec::new();
    if number.abs() < 1e-18 {
        "0".write(&mut text)
    } else {
        number.write(&mut text)
    }
    let exact = Decimal::parse(&text, false).and_then(Fixed::exactly);
    exact.ok_or_else(|| BadRecord::cell(label, "does not fit an exact number", &text))
}

/// Gives a missing value wherever the outermost calls of `expr`, down to `arg`, would fail.
pub fn or_null(arg: Expr, convert: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
    let converted = convert(Expr { op: Op::Column(0, "".into()), args: Vec::new(), of: arg.of })?;
    Expr::call(&format!("try {converted}"), vec![arg], converted.of, move |cx, args| {
        let failures = cx.arena.alloc(Default::default());
        let result = Context::new(cx.arena, cx.len, failures).eval(&converted, args);
        // The arena does not drop what it holds.
        drop(failures.take());
        result
    })
}

/// The type in which values of all these expressions can be compared or chosen among.
pub fn common_type<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Type> {
    let mut common = Type::Null;
    for of in exprs.into_iter().map(|expr| expr.of) {
        common = match (common, of) {
            _ if common == of => of,
            (Type::Null, other) | (other, Type::Null) => other,
            _ if common.is_text() && of.is_text() => Type::Text,
            (text, other) | (other, text) if text.is_text() => other,
            (Type::Boolean, other) | (other, Type::Boolean) if other.is_numeric() => other,
            _ if common.is_numeric() && of.is_numeric() => Type::Double,
            _ if common.is_temporal() && of.is_temporal() => Type::Time,
            _ => bail!("a {common} and a {of} cannot be mixed"),
        };
    }
    Ok(common)
}

/// Casts the results of a CASE, a UNION or the like to one type. Where one of them is text that may
/// not be of that type, as in `coalesce(amount, 'none')`, they all become text.
pub fn unify(exprs: Vec<Expr>) -> Result<Vec<Expr>> {
    let common = common_type(&exprs)?;
    let stays_text = |expr: &Expr| {
        expr.of == Type::Text && (expr.value().is_none() || cast(expr.clone(), common).is_err())
    };
    let common = if exprs.iter().any(stays_text) { Type::Text } else { common };
    exprs.into_iter().map(|expr| cast(expr, common)).collect()
}

/// An exact number, unless it is a double already.
pub fn numeric(expr: Expr) -> Result<Expr> {
    if expr.of == Type::Double { Ok(expr) } else { cast(expr, Type::Number) }
}

/// For a count or a position. Its array can be read with `Array::integers`.
pub fn integer(expr: Expr) -> Result<Expr> {
    let label = expr.label();
    Expr::call("integer", vec![cast(expr, Type::Number)?], Type::Number, move |cx, args| {
        if let Values::Scaled(_, 0) = args[0].values {
            return args[0];
        }
        cx.try_map(args, |row| match args[0].number(row).to_scaled() {
            Some((number, 0)) => Ok(Some(number)),
            _ => {
                Err(misfit(&label, "is not a whole number of up to 18 digits", args[0].number(row)))
            }
        })
    })
}

/// For a cast to a type of SQL that holds only the numbers of `range`.
pub fn bounded(number: Expr, label: String, name: &str, range: Range<Fixed>) -> Result<Expr> {
    let problem = format!("does not fit {name}");
    Expr::call(
        &format!("to_{}", name.to_lowercase()),
        vec![number],
        Type::Number,
        move |cx, args| {
            if let Values::Scaled(digits, scale) = args[0].values
                && [digits.iter().min(), digits.iter().max()]
                    .into_iter()
                    .flatten()
                    .all(|&it| range.contains(&Fixed::from_scaled(it, scale)))
            {
                return args[0];
            }
            cx.numbers(args, |row| match args[0].number(row) {
                number if range.contains(&number) => Ok(Some(number)),
                number => Err(misfit(&label, &problem, number)),
            })
        },
    )
}

#[cold]
fn misfit(label: &str, problem: &str, number: Fixed) -> BadRecord {
    let mut text = Vec::new();
    number.write(&mut text);
    BadRecord::cell(label, problem, &text)
}

/// For a use that depends on the order of values. Text of unknown type might be numbers or dates,
/// whose order is another, so such a cell stops the job. The type stays unknown, so that the `max`
/// of an empty column does not turn the numbers of a UNION into text.
pub fn orderable(expr: Expr) -> Result<Expr> {
    let of @ Type::Unknown(_) = expr.of else { return Ok(expr) };
    let (label, name) = (expr.label(), expr.to_string());
    Expr::call("to_text", vec![expr], of, move |cx, args| {
        let texts = args[0].texts();
        for row in (0..cx.len).filter(|&row| !args[0].is_null(row) && is_value(&texts[row])) {
            cx.fail(row, unknown_type(&label, name.as_bytes(), &texts[row]));
        }
        args[0]
    })
}

/// Text for a use that needs its characters. A cell that is not UTF-8 stops the job.
pub fn utf8(expr: Expr) -> Result<Expr> {
    if !expr.of.is_text() || expr.of == Type::Null {
        return cast(expr, Type::Text);
    }
    let label = expr.label();
    Expr::call("utf8", vec![expr], Type::Text, move |cx, args| {
        for (row, text) in args[0].texts().iter().enumerate() {
            if text.has(|bytes| within(bytes, 0x80, 0xFF))
                && simdutf8::basic::from_utf8(text).is_err()
                && !args[0].is_null(row)
            {
                let bad = BadRecord::cell(&label, "is not UTF-8", text).of_kind(Kind::Fatal);
                cx.fail(row, bad.hint("name the file's encoding, as in --encoding gbk"));
            }
        }
        args[0]
    })
}

/// Casts `expr` to text that is to be matched against `others`. If one of those is a literal with
/// characters beyond ASCII, text in another encoding would silently fail to match, so it is checked.
pub fn matchable(expr: Expr, others: &[Expr]) -> Result<Expr> {
    let is_wide = |text: &[u8]| !text.is_ascii() && str::from_utf8(text).is_ok();
    if others.iter().filter_map(Expr::as_text).any(is_wide) {
        utf8(expr)
    } else {
        cast(expr, Type::Text)
    }
}
