//! Measuring, cutting and joining text, and changing its letter case.

use anyhow::Result;
use bstr::{ByteSlice, ByteVec};

use super::Definition;
use super::cast::{cast, integer, utf8};
use crate::plan::expr::Expr;
use crate::record::bad::BadRecord;
use crate::record::field::{Field, within};
use crate::record::lines::LONGEST_LINE;
use crate::table::types::Type;

pub const FUNCTIONS: &[Definition] = &[
    Definition { names: &["length", "len", "char_length"], arity: 1..=1, bind: length },
    Definition { names: &["strlen"], arity: 1..=1, bind: strlen },
    Definition { names: &["lower", "lcase"], arity: 1..=1, bind: |mut args| lower(args.remove(0)) },
    Definition { names: &["upper", "ucase"], arity: 1..=1, bind: upper },
    Definition { names: &["trim"], arity: 1..=2, bind: |args| trim("trim", args, [true, true]) },
    Definition { names: &["ltrim"], arity: 1..=2, bind: |args| trim("ltrim", args, [true, false]) },
    Definition { names: &["rtrim"], arity: 1..=2, bind: |args| trim("rtrim", args, [false, true]) },
    Definition { names: &["substr", "substring"], arity: 2..=3, bind: substr },
    Definition { names: &["left"], arity: 2..=2, bind: left },
    Definition { names: &["right"], arity: 2..=2, bind: right },
    Definition { names: &["lpad"], arity: 3..=3, bind: |args| pad("lpad", args, true) },
    Definition { names: &["rpad"], arity: 3..=3, bind: |args| pad("rpad", args, false) },
    Definition { names: &["concat"], arity: 1..=usize::MAX, bind: concat },
    Definition { names: &["concat_ws"], arity: 2..=usize::MAX, bind: concat_ws },
];

#[inline(always)]
pub fn is_ascii(text: Field<'_>) -> bool {
    !text.has_byte_within(0x80, 0xFF)
}

#[inline(always)]
pub fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

#[inline(always)]
pub fn count_characters(text: Field<'_>) -> i64 {
    if is_ascii(text) {
        return text.len() as i64;
    }
    text.iter().filter(|&&byte| starts_character(byte)).count() as i64
}

/// The characters from `start` up to `end`, counted from 0. Either may lie outside the text.
#[inline(always)]
fn characters(text: Field<'_>, start: i64, end: i64) -> Field<'_> {
    let (start, end) = (start.max(0) as usize, end.max(start).max(0) as usize);
    if is_ascii(text) {
        return text.part(start.min(text.len()), end.min(text.len()));
    }
    let place = |text: Field<'_>, count: usize| {
        (0..text.len()).filter(|&at| starts_character(text[at])).nth(count).unwrap_or(text.len())
    };
    let rest = text.after(place(text, start));
    rest.part(0, place(rest, end - start))
}

/// A function that makes text must stop before it fills the memory.
#[inline(always)]
pub fn check_length(bytes: usize) -> Result<(), BadRecord> {
    if bytes <= LONGEST_LINE {
        return Ok(());
    }
    Err(BadRecord::new(format_args!("a computed text is longer than {} MiB", LONGEST_LINE >> 20)))
}

fn texts(args: Vec<Expr>) -> Result<Vec<Expr>> {
    args.into_iter().map(|arg| cast(arg, Type::Text)).collect()
}

/// A text whose characters count, and then whole numbers.
fn text_and_counts(mut args: Vec<Expr>) -> Result<Vec<Expr>> {
    std::iter::once(utf8(args.remove(0))).chain(args.into_iter().map(integer)).collect()
}

fn length(args: Vec<Expr>) -> Result<Expr> {
    Expr::call("length", text_and_counts(args)?, Type::Number, |cx, args| {
        let texts = args[0].texts();
        cx.map(args, |row| count_characters(texts[row]))
    })
}

fn strlen(args: Vec<Expr>) -> Result<Expr> {
    Expr::call("strlen", texts(args)?, Type::Number, |cx, args| {
        let texts = args[0].texts();
        cx.map(args, |row| texts[row].len() as i64)
    })
}

pub fn lower(text: Expr) -> Result<Expr> {
    recase("lower", text, <[u8]>::make_ascii_lowercase, |it| it.to_lowercase().next().unwrap_or(it))
}

fn upper(mut args: Vec<Expr>) -> Result<Expr> {
    recase("upper", args.remove(0), <[u8]>::make_ascii_uppercase, |it| match it.to_uppercase() {
        mut upper if upper.len() == 1 => upper.next().unwrap_or(it),
        _ if it == 'ß' => 'ẞ',
        _ => it,
    })
}

/// As in DuckDB, each character becomes exactly one.
fn recase(
    name: &str,
    text: Expr,
    change_ascii: impl Fn(&mut [u8]) + Send + Sync + 'static,
    change: impl Fn(char) -> char + Send + Sync + 'static,
) -> Result<Expr> {
    Expr::call(name, vec![utf8(text)?], Type::Text, move |cx, args| {
        let texts = args[0].texts();
        cx.texts(args, |row, out| {
            let (text, start) = (texts[row], out.len());
            // The characters that start with the bytes between these, Chinese among them, have no case.
            if !text.has(|bytes| within(bytes, 0xC0, 0xE2) | within(bytes, 0xEA, 0xFF)) {
                text.append_to(out);
                change_ascii(&mut out[start..]);
            } else {
                for character in text.chars() {
                    let has_no_case = ('\u{3000}'..'\u{A000}').contains(&character);
                    out.push_char(if has_no_case { character } else { change(character) });
                }
            }
            Ok(Some(()))
        })
    })
}

/// `ends` tells whether to trim the start, and the end.
fn trim(name: &str, args: Vec<Expr>, ends: [bool; 2]) -> Result<Expr> {
    let args = args.into_iter().map(utf8).collect::<Result<_>>()?;
    Expr::call(name, args, Type::Text, move |cx, args| {
        let (texts, sets) = (args[0].texts(), args.get(1).map(|sets| sets.texts()));
        cx.map(args, |row| {
            let is_trimmed = |character: char| match sets {
                Some(sets) => sets[row].chars().any(|it| it == character),
                // These are Unicode's spaces, such as the wide one of Chinese. A tab is not one.
                None => {
                    character.is_whitespace()
                        && !matches!(character, '\t'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
                }
            };
            let mut text = texts[row];
            if ends[0] {
                text = text.after(text.len() - text.trim_start_with(is_trimmed).len());
            }
            if ends[1] { text.part(0, text.trim_end_with(is_trimmed).len()) } else { text }
        })
    })
}

/// A negative start counts from the end, and a negative count takes the characters before it.
fn substr(args: Vec<Expr>) -> Result<Expr> {
    Expr::call("substr", text_and_counts(args)?, Type::Text, |cx, args| {
        let (texts, starts) = (args[0].texts(), args[1].integers());
        let counts = args.get(2).map(|counts| counts.integers());
        cx.map(args, |row| {
            let start = match starts[row] {
                start @ ..0 => count_characters(texts[row]) + start,
                start => start - 1,
            };
            let end = counts.map_or(i64::MAX, |counts| start.saturating_add(counts[row]));
            characters(texts[row], start.min(end), start.max(end))
        })
    })
}

/// A negative count gives all but so many characters, here and in `right`.
fn left(args: Vec<Expr>) -> Result<Expr> {
    Expr::call("left", text_and_counts(args)?, Type::Text, |cx, args| {
        let (texts, counts) = (args[0].texts(), args[1].integers());
        cx.map(args, |row| match counts[row] {
            count @ ..0 => characters(texts[row], 0, count_characters(texts[row]) + count),
            count => characters(texts[row], 0, count),
        })
    })
}

fn right(args: Vec<Expr>) -> Result<Expr> {
    Expr::call("right", text_and_counts(args)?, Type::Text, |cx, args| {
        let (texts, counts) = (args[0].texts(), args[1].integers());
        cx.map(args, |row| match counts[row] {
            count @ ..0 => characters(texts[row], count.saturating_neg(), i64::MAX),
            count => characters(texts[row], count_characters(texts[row]) - count, i64::MAX),
        })
    })
}

fn pad(name: &str, mut args: Vec<Expr>, is_left: bool) -> Result<Expr> {
    let filling = utf8(args.remove(2))?;
    let args = [text_and_counts(args)?, vec![filling]].concat();
    Expr::call(name, args, Type::Text, move |cx, args| {
        let (texts, widths, fillings) = (args[0].texts(), args[1].integers(), args[2].texts());
        cx.texts(args, |row, out| {
            let (text, filling) = (characters(texts[row], 0, widths[row]), fillings[row]);
            let (lacking, each) =
                (widths[row].max(0) - count_characters(text), count_characters(filling));
            if each == 0 && lacking > 0 {
                return Err(BadRecord::new("the text to pad with is empty"));
            }
            let (copies, rest) = (lacking / each.max(1), lacking % each.max(1));
            check_length((copies as usize).saturating_mul(filling.len()))?;
            (!is_left).then(|| text.append_to(out));
            (0..copies).for_each(|_| filling.append_to(out));
            characters(filling, 0, rest).append_to(out);
            is_left.then(|| text.append_to(out));
            Ok(Some(()))
        })
    })
}

/// `||`, which gives a missing value if either side is missing.
pub fn append(left: Expr, right: Expr) -> Result<Expr> {
    Expr::call("||", texts(vec![left, right])?, Type::Text, |cx, args| {
        let (left, right) = (args[0].texts(), args[1].texts());
        cx.texts(args, |row, out| {
            check_length(left[row].len() + right[row].len())?;
            left[row].append_to(out);
            right[row].append_to(out);
            Ok(Some(()))
        })
    })
}

fn concat(args: Vec<Expr>) -> Result<Expr> {
    concat_ws([vec![Expr::text("")], args].concat())
}

/// It leaves out missing values, with their separators.
fn concat_ws(args: Vec<Expr>) -> Result<Expr> {
    Expr::call("concat_ws", texts(args)?, Type::Text, |cx, args| {
        let separators = args[0].texts();
        cx.texts(&args[..1], |row, out| {
            let start = out.len();
            for (number, part) in args[1..].iter().filter(|it| !it.is_null(row)).enumerate() {
                if number > 0 {
                    separators[row].append_to(out);
                }
                part.texts()[row].append_to(out);
                check_length(out.len() - start)?;
            }
            Ok(Some(()))
        })
    })
}
