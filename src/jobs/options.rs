//! Job options: declared once, for `mr-sim` and both executables, and carried as plain words.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::num::NonZeroU32;
use std::str::FromStr;

use anyhow::{Error, Result};
use clap::{Arg, ArgAction, ArgMatches};
use encoding_rs::Encoding;

use crate::record::columns::{Column, ColumnOrder, Layout, parse_order};
use crate::record::date::Dates;
use crate::record::show::Shown;
use crate::task::Usage;

/// An option of a job. It is shown in `--help`, and its value reaches all the job's tasks.
#[derive(Clone, Copy, Debug)]
pub struct Opt {
    pub(crate) name: &'static str,
    /// What its value is called in help; empty for a flag.
    pub(crate) value: &'static str,
    pub(crate) help: &'static str,
    pub(crate) default: Option<&'static str>,
    pub(crate) role: Role,
    pub(crate) repeats: bool,
    pub(crate) short: Option<char>,
    /// It is left out of `--help`.
    pub(crate) is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Describes the input, so it is for the mapper of a chain's first job.
    Input,
    /// Shapes the result. Every mapper and the reducer must agree on it.
    Result,
    /// Names a file that mappers read, and that is shipped to them.
    File,
    /// Names a file that both mappers and reducers read.
    Side,
}

impl Opt {
    /// An option with a value, as in `--gap 30`. `value` is what `--help` calls that.
    pub const fn new(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self {
            name,
            value,
            help,
            default: None,
            role: Role::Result,
            repeats: false,
            short: None,
            is_hidden: false,
        }
    }

    /// An option with no value.
    pub const fn flag(name: &'static str, help: &'static str) -> Self {
        Self::new(name, "", help)
    }

    /// An option that names a file on this machine. `submit` copies the file to every task, and the
    /// option's value is then the name of the copy.
    pub const fn file(name: &'static str, help: &'static str) -> Self {
        Self::new(name, "FILE", help).role(Role::Side)
    }

    /// Gives it a default value.
    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub(crate) const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) const fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }

    pub(crate) const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    pub(crate) const fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    pub(crate) fn is_for_reducer(&self) -> bool {
        matches!(self.role, Role::Result | Role::Side)
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.role, Role::File | Role::Side)
    }

    pub(crate) fn explained(&self) -> String {
        let default = self.default.map(|value| format!(" [default: {value}]")).unwrap_or_default();
        format!("{}{default}", self.help)
    }

    pub(crate) fn arg(&self) -> Arg {
        let arg = Arg::new(self.name).long(self.name).short(self.short).help(self.explained());
        let arg = arg.hide(self.is_hidden);
        if self.value.is_empty() {
            return arg.action(ArgAction::SetTrue);
        }
        arg.value_name(self.value)
            .value_parser(clap::value_parser!(OsString))
            .allow_hyphen_values(true)
            .action(if self.repeats { ArgAction::Append } else { ArgAction::Set })
    }

    /// The error for a wrong value.
    pub(crate) fn refuse(&self, why: impl Display) -> Error {
        Usage(format!("--{}: {why}", self.name)).into()
    }
}

/// The message for a job of one's own that declares an option which every job has.
pub fn name_is_taken(job: &str, option: &str) -> String {
    format!("the job {job} declares --{option}, but that name is taken; give the option another")
}

pub const SKIP_BAD: Opt =
    Opt::new("skip-bad", "", "Count bad records by cause and go on").role(Role::Input);

pub const ENCODING: Opt =
    Opt::new("encoding", "LABEL", "Decode the input from this encoding, such as gbk or utf-16")
        .role(Role::Input);

pub const COLUMNS: Opt =
    Opt::new("columns", "A,B,-,C", "The input's columns, in order; - skips one").role(Role::Input);

pub const DATE_FORMAT: Opt =
    Opt::new("date-format", "FORMAT", "How dates are written, such as %d/%m/%Y").role(Role::Input);

/// Not on any command line: see `Stage::feeding_step`.
pub const ANY_ORDER: Opt = Opt::new("any-order", "", "The rows may come in any order");
pub const ORDER: Opt = Opt::new("order", "asc|desc", "Least first, or most first").or("desc");

pub const TOP: Opt = Opt::new("top", "N", "How many rows to keep for each key");

pub const BOUNDARIES: Opt =
    Opt::new("boundaries", "FILE", "Where each part starts, from `mr-sim sample`").role(Role::File);

/// The options that were given, by name. A flag has no values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options(BTreeMap<&'static str, Vec<OsString>>);

impl Options {
    pub fn from_matches<'a>(known: impl Iterator<Item = &'a Opt>, matches: &ArgMatches) -> Self {
        let given = known.filter_map(|option| {
            // A command may know only some of the options.
            let values = match option.value {
                "" => matches.try_get_one::<bool>(option.name).ok()??.then(Vec::new)?,
                _ => matches.try_get_many::<OsString>(option.name).ok()??.cloned().collect(),
            };
            Some((option.name, values))
        });
        Self(given.collect())
    }

    /// Those among `wanted`.
    pub fn only<'a>(&self, wanted: impl Iterator<Item = &'a Opt>) -> Self {
        let given = wanted.filter_map(|option| self.0.get_key_value(option.name));
        Self(given.map(|(&name, values)| (name, values.clone())).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }

    /// As a command line.
    pub fn words(&self) -> Vec<OsString> {
        let mut words = Vec::new();
        for (name, values) in &self.0 {
            let flag = OsString::from(format!("--{name}"));
            if values.is_empty() {
                words.push(flag.clone());
            }
            words.extend(values.iter().flat_map(|value| [flag.clone(), value.clone()]));
        }
        words
    }

    pub fn has(&self, option: &Opt) -> bool {
        self.0.contains_key(option.name)
    }

    pub fn set(&mut self, option: &Opt, value: impl Into<OsString>) {
        self.0.insert(option.name, vec![value.into()]);
    }

    /// For an option that takes no value.
    pub fn turn_on(&mut self, option: &Opt) {
        self.0.insert(option.name, Vec::new());
    }

    /// With no values, the option is removed.
    pub fn set_all(&mut self, option: &Opt, values: Vec<OsString>) {
        self.remove(option);
        self.0.extend((!values.is_empty()).then_some((option.name, values)));
    }

    pub fn remove(&mut self, option: &Opt) {
        self.0.remove(option.name);
    }

    /// The values given, or else the default.
    pub fn all(&self, option: &Opt) -> Vec<&OsStr> {
        match self.0.get(option.name) {
            Some(values) => values.iter().map(OsString::as_os_str).collect(),
            None => option.default.map(OsStr::new).into_iter().collect(),
        }
    }

    pub fn get(&self, option: &Opt) -> Option<&OsStr> {
        self.all(option).pop()
    }

    pub fn bytes(&self, option: &Opt) -> Option<&[u8]> {
        self.get(option).map(OsStr::as_encoded_bytes)
    }

    pub fn text(&self, option: &Opt) -> Result<Option<&str>> {
        self.get(option).map(|value| text_of(option, value)).transpose()
    }

    pub fn parse<T: FromStr>(&self, option: &Opt, expected: &str) -> Result<Option<T>> {
        let wrong = |text: &str| {
            option.refuse(format_args!("`{}` is not {expected}", Shown(text.as_bytes())))
        };
        self.text(option)?.map(|text| text.parse().map_err(|_| wrong(text))).transpose()
    }

    /// The meaning of one of a few words.
    pub fn choice<T: Copy>(&self, option: &Opt, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(option)? else { return Ok(None) };
        let choice = choices.iter().find(|(word, _)| *word == text).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            option.refuse(format_args!(
                "`{}` is not {}",
                Shown(text.as_bytes()),
                words.join(" or ")
            ))
        })?;
        Ok(Some(choice.1))
    }

    pub fn is_descending(&self) -> Result<bool> {
        Ok(self.choice(&ORDER, &[("asc", false), ("desc", true)])? == Some(true))
    }

    /// `top` is `TOP` with the job's default.
    pub fn top(&self, top: &Opt) -> Result<u32> {
        let count: Option<NonZeroU32> = self.parse(top, "a whole number from 1 up")?;
        Ok(count.map_or(1, NonZeroU32::get))
    }

    pub fn encoding(&self) -> Result<Option<&'static Encoding>> {
        self.encoding_of(&ENCODING)
    }

    pub fn encoding_of(&self, option: &Opt) -> Result<Option<&'static Encoding>> {
        let known = |label| {
            Encoding::for_label_no_replacement(label).ok_or_else(|| {
                option.refuse(format_args!(
                    "`{}` is not a known encoding, such as gbk, big5, utf-16 or latin1",
                    Shown(label)
                ))
            })
        };
        self.bytes(option).map(known).transpose()
    }

    pub fn dates(&self) -> Result<Dates> {
        match self.text(&DATE_FORMAT)? {
            Some(format) if !format.contains('%') => Err(DATE_FORMAT.refuse(
                "write it with %Y for the year, %m the month and %d the day, such as %d/%m/%Y",
            )),
            format => Ok(Dates { format: format.map(str::to_owned) }),
        }
    }

    /// Each value of `--columns`.
    pub fn orders(&self, known: &[&'static Column]) -> Result<Vec<ColumnOrder>> {
        let parse = |value| parse_order(text_of(&COLUMNS, value)?, known).map_err(columns_error);
        self.all(&COLUMNS).into_iter().map(parse).collect()
    }

    /// The order of `--columns`, or else `usual`, from which to pick `used`.
    pub fn layout<const N: usize>(
        &self,
        usual: &[&'static Column],
        used: [&'static Column; N],
    ) -> Result<Layout<N>> {
        match self.orders(usual)?.pop() {
            Some(order) => Layout::new(order, used).map_err(columns_error),
            None => Ok(Layout::of(usual, used)),
        }
    }
}

pub fn columns_error(why: String) -> Error {
    COLUMNS.refuse(why)
}

pub fn text_of<'a>(option: &Opt, value: &'a OsStr) -> Result<&'a str> {
    value.to_str().ok_or_else(|| option.refuse("its value is not UTF-8"))
}
