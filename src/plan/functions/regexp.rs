//! Regular expressions, in the syntax of RE2, which DuckDB uses.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::bytes::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, HirKind, Repetition};

use super::Definition;
use super::cast::{cast, utf8};
use super::compiled::Compiled;
use super::text::check_length;
use crate::plan::expr::Expr;
use crate::plan::node::Items;
use crate::record::bad::BadRecord;
use crate::record::field::Field;
use crate::record::show::Shown;
use crate::table::types::Type;

pub const FUNCTIONS: &[Definition] = &[
    Definition {
        names: &["regexp_matches", "regexp_like"],
        arity: 2..=3,
        bind: |args| matches("regexp_matches", args, false),
    },
    Definition {
        names: &["regexp_full_match"],
        arity: 2..=3,
        bind: |args| matches("regexp_full_match", args, true),
    },
    Definition { names: &["regexp_extract"], arity: 2..=4, bind: extract },
    Definition { names: &["regexp_replace"], arity: 3..=4, bind: replace },
];

pub const LISTS: &[Definition<Items>] = &[
    Definition { names: &["regexp_extract_all"], arity: 2..=4, bind: extract_all },
    Definition {
        names: &["string_split_regex", "regexp_split_to_array"],
        arity: 2..=2,
        bind: split,
    },
];

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    dot_matches_line_break: bool,
    is_literal: bool,
    replaces_all: bool,
    /// The pattern must match the whole text.
    is_whole: bool,
}

impl Flags {
    fn of(arg: Option<&Expr>) -> Result<Self> {
        let letters = arg.map_or(Some(&[][..]), Expr::as_text);
        let mut flags = Self::default();
        for &letter in letters.context("the options must be a text in quotes, such as 'i'")? {
            match letter {
                b'c' | b'i' => flags.ignores_case = letter == b'i',
                b's' | b'm' | b'n' | b'p' => flags.dot_matches_line_break = letter == b's',
                b'l' => flags.is_literal = true,
                b'g' => flags.replaces_all = true,
                _ => bail!("there is no option `{}`; there are i, s, l and g", Shown(&[letter])),
            }
        }
        Ok(flags)
    }
}

struct Matcher {
    regex: Regex,
    groups: CaptureLocations,
    /// For a pattern such as `[a-z]+` or `\d+`, the bytes that it takes. Words and numbers are so
    /// short that starting the regex for each would take most of the time.
    run: Option<Box<[bool; 256]>>,
}

/// The bytes of a pattern that is one or more of some ASCII characters.
fn run_of(pattern: &str, flags: Flags) -> Option<Box<[bool; 256]>> {
    let mut parser = ParserBuilder::new().case_insensitive(flags.ignores_case).build();
    let HirKind::Repetition(Repetition { min: 1, max: None, greedy: true, sub }) =
        parser.parse(pattern).ok()?.into_kind()
    else {
        return None;
    };
    let HirKind::Class(Class::Unicode(class)) = sub.kind() else { return None };
    let mut bytes = Box::new([false; 256]);
    for range in class.to_byte_class()?.ranges() {
        bytes[range.start().into()..=range.end().into()].fill(true);
    }
    Some(bytes)
}

impl Matcher {
    fn new(pattern: &[u8], flags: Flags) -> Result<Self> {
        let text = str::from_utf8(pattern).context("the pattern is not UTF-8")?;
        let text = if flags.is_literal { regex::escape(text) } else { translated(text) };
        let text = if flags.is_whole { format!("^(?:{text})$") } else { text };
        let regex = RegexBuilder::new(&text)
            .case_insensitive(flags.ignores_case)
            .dot_matches_new_line(flags.dot_matches_line_break)
            .build()
            .map_err(|error| {
                let error = error.to_string();
                let cause = error.rsplit("error: ").next().unwrap_or_default();
                anyhow!("`{}` is not a regular expression: {cause}", Shown(pattern))
            })?;
        Ok(Self { groups: regex.capture_locations(), regex, run: run_of(&text, flags) })
    }

    /// The first match from `start` on. Finding its groups is slower, so it is done only on request.
    #[inline]
    fn find(&mut self, text: &[u8], start: usize, with_groups: bool) -> Option<Range<usize>> {
        let found = match with_groups {
            _ if start > text.len() => None,
            true => self.regex.captures_read_at(&mut self.groups, text, start),
            false if let Some(run) = &self.run => {
                let is_in = |byte: &u8| run[usize::from(*byte)];
                let start = start + text[start..].iter().position(is_in)?;
                return Some(
                    start..start + text[start..].iter().take_while(|it| is_in(it)).count(),
                );
            }
            false => self.regex.find_at(text, start),
        };
        found.map(|found| found.range())
    }

    /// A group of the match that `find` has just given.
    #[inline]
    fn group<'a>(&self, text: Field<'a>, found: &Range<usize>, group: usize) -> Option<Field<'a>> {
        let (start, end) =
            if group == 0 { (found.start, found.end) } else { self.groups.get(group)? };
        Some(text.part(start, end))
    }
}

/// Where to look for the next match. After an empty one that is a character further.
fn after(text: &[u8], found: &Range<usize>) -> usize {
    found.end + if found.is_empty() { bstr::decode_utf8(&text[found.end..]).1.max(1) } else { 0 }
}

/// The regex crate's spelling of an RE2 pattern. In RE2 `\d`, `\s`, `\w` and `\b` know only ASCII,
/// classes do not nest, and a brace that starts no count is plain text.
fn translated(pattern: &str) -> String {
    let (mut out, mut rest, mut is_in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let is_count = || {
            let inside = rest[1..].split_once('}').map_or("", |(inside, _)| inside);
            let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
            least.parse::<u32>().is_ok() && (most.is_empty() || most.parse::<u32>().is_ok())
        };
        let (taken, spelled) = match rest.as_bytes() {
            [b'\\', b'd', ..] => (2, "[0-9]"),
            [b'\\', b'D', ..] => (2, "[^0-9]"),
            [b'\\', b'w', ..] => (2, "[0-9A-Za-z_]"),
            [b'\\', b'W', ..] => (2, "[^0-9A-Za-z_]"),
            [b'\\', b's', ..] => (2, r"[\t\n\f\r ]"),
            [b'\\', b'S', ..] => (2, r"[^\t\n\f\r ]"),
            [b'\\', b'b', ..] => (2, r"(?-u:\b)"),
            [b'\\', b'B', ..] => (2, r"(?-u:\B)"),
            [b'\\', b'<' | b'>', ..] => (2, &rest[1..2]),
            [b'\\', b'p' | b'P' | b'x' | b'u', b'{', ..] => (through("}"), &rest[..through("}")]),
            [b'\\', next, ..] if next.is_ascii() => (2, &rest[..2]),
            [b'[', b':', ..] if is_in_class => (through(":]"), &rest[..through(":]")]),
            [b'[', ..] if is_in_class => (1, r"\["),
            [b'&', ..] if is_in_class => (1, r"\&"),
            [b'~', ..] if is_in_class => (1, r"\~"),
            [b'{', ..] if !is_in_class && !is_count() => (1, r"\{"),
            [b'[', tail @ ..] => {
                is_in_class = true;
                // A bracket that comes first is a member of the class.
                let mark = usize::from(tail.starts_with(b"^"));
                let taken = 1 + mark + usize::from(tail[mark..].starts_with(b"]"));
                (taken, &rest[..taken])
            }
            _ => {
                is_in_class &= first != ']';
                (first.len_utf8(), &rest[..first.len_utf8()])
            }
        };
        out.push_str(spelled);
        rest = &rest[taken..];
    }
    out
}

/// Casts the text and the pattern, which come first.
fn matchers(args: &mut [Expr], flags: Flags) -> Result<Compiled<Matcher>> {
    (args[0], args[1]) = (utf8(args[0].clone())?, cast(args[1].clone(), Type::Text)?);
    Compiled::new(&args[1], move |pattern| Matcher::new(pattern, flags))
}

fn group_number(arg: Option<&Expr>) -> Result<usize> {
    let number = arg.map_or(Some(0), |arg| usize::try_from(arg.as_integer()?).ok());
    number.context("the group must be a constant whole number from 0 up")
}

fn matches(name: &str, mut args: Vec<Expr>, is_whole: bool) -> Result<Expr> {
    let flags = Flags { is_whole, ..Flags::of(args.get(2))? };
    let matchers = matchers(&mut args, flags)?;
    Expr::call(name, args, Type::Boolean, move |cx, args| {
        let (texts, mut matchers) = (args[0].texts(), matchers.batch(&args[1]));
        cx.try_map(args, |row| Ok(Some(matchers.get(row)?.regex.is_match(&texts[row]))))
    })
}

/// With no match the result is empty.
fn extract(mut args: Vec<Expr>) -> Result<Expr> {
    let (group, flags) = (group_number(args.get(2))?, Flags::of(args.get(3))?);
    let matchers = matchers(&mut args, flags)?;
    Expr::call("regexp_extract", args, Type::Text, move |cx, args| {
        let (texts, mut matchers) = (args[0].texts(), matchers.batch(&args[1]));
        cx.try_map(args, |row| {
            let (text, matcher) = (texts[row], matchers.get(row)?);
            let found = matcher.find(&text, 0, group > 0);
            Ok(Some(found.and_then(|it| matcher.group(text, &it, group)).unwrap_or_default()))
        })
    })
}

fn extract_all(mut args: Vec<Expr>) -> Result<Items> {
    let (group, flags) = (group_number(args.get(2))?, Flags::of(args.get(3))?);
    if let Some(pattern) = args[1].as_text() {
        let groups = Matcher::new(pattern, flags)?.groups.len();
        ensure!(group < groups, "the pattern has no group {group}");
    }
    let matchers = matchers(&mut args, flags)?;
    Ok(Items::new("regexp_extract_all", args, move |cx, args, give| {
        let (texts, mut matchers) = (args[0].texts(), matchers.batch(&args[1]));
        cx.for_each(args, |row| {
            let (text, matcher, mut start) = (texts[row], matchers.get(row)?, 0);
            while let Some(found) = matcher.find(&text, start, group > 0) {
                give(row, matcher.group(text, &found, group));
                start = after(&text, &found);
            }
            Ok(())
        });
    }))
}

fn split(mut args: Vec<Expr>) -> Result<Items> {
    let matchers = matchers(&mut args, Flags::default())?;
    Ok(Items::new("string_split_regex", args, move |cx, args, give| {
        let (texts, mut matchers) = (args[0].texts(), matchers.batch(&args[1]));
        cx.for_each(args, |row| {
            let (mut rest, matcher) = (texts[row], matchers.get(row)?);
            while let Some(mut found) = matcher.find(&rest, 0, false) {
                if found.end == 0 {
                    found = after(&rest, &found)..after(&rest, &found);
                    if found.end >= rest.len() {
                        break;
                    }
                }
                give(row, Some(rest.part(0, found.start)));
                rest = rest.after(found.end);
            }
            give(row, Some(rest));
            Ok(())
        });
    }))
}

/// A part of the text that replaces a match.
enum Piece {
    Text(Vec<u8>),
    Group(usize),
}

fn pieces(replacement: &[u8]) -> Result<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), replacement);
    while let Some(at) = memchr::memchr(b'\\', rest) {
        pieces.push(Piece::Text(rest[..at].into()));
        pieces.push(match rest.get(at + 1) {
            Some(digit @ b'0'..=b'9') => Piece::Group(usize::from(digit - b'0')),
            Some(b'\\') => Piece::Text(b"\\".into()),
            _ => {
                bail!("in a replacement, a backslash must come before a digit or another backslash")
            }
        });
        rest = &rest[at + 2..];
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

fn replace(mut args: Vec<Expr>) -> Result<Expr> {
    let flags = Flags::of(args.get(3))?;
    let matchers = matchers(&mut args, flags)?;
    args[2] = cast(args[2].clone(), Type::Text)?;
    let replacements = Compiled::new(&args[2], |text| {
        let pieces = pieces(text)?;
        let groups = pieces.iter().map(|it| if let Piece::Group(group) = it { *group } else { 0 });
        Ok((groups.max().unwrap_or(0), pieces))
    })?;
    Expr::call("regexp_replace", args, Type::Text, move |cx, args| {
        let (texts, mut matchers) = (args[0].texts(), matchers.batch(&args[1]));
        let mut replacements = replacements.batch(&args[2]);
        cx.texts(args, |row, out| {
            let (text, matcher) = (texts[row], matchers.get(row)?);
            let (last_group, pieces) = &*replacements.get(row)?;
            if *last_group >= matcher.groups.len() {
                return Err(BadRecord::new(format_args!("the pattern has no group {last_group}")));
            }
            let (first, mut start, mut done) = (out.len(), 0, None);
            while let Some(found) = matcher.find(&text, start, *last_group > 0) {
                start = after(&text, &found);
                // An empty match just after another match does not count.
                if Some(found.end) == done {
                    continue;
                }
                text.part(done.replace(found.end).unwrap_or(0), found.start).append_to(out);
                for piece in pieces {
                    match piece {
                        Piece::Text(plain) => out.extend_from_slice(plain),
                        Piece::Group(group) => {
                            matcher.group(text, &found, *group).unwrap_or_default().append_to(out);
                        }
                    }
                    check_length(out.len() - first)?;
                }
                if !flags.replaces_all {
                    break;
                }
            }
            text.after(done.unwrap_or(0)).append_to(out);
            Ok(Some(()))
        })
    })
}
