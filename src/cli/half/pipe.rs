//! A reducer in a pipe, which learns the job's options from its mappers' lines.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use clap::Command;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::{decoded, known_options, program};
use crate::jobs::Job;
use crate::jobs::options::{BOUNDARIES, Opt, Options, Role, SKIP_BAD};
use crate::record::lines::lines;
use crate::record::place::Block;
use crate::record::show::Shown;
use crate::task::wire::{self, OPTIONS, Protocol};
use crate::task::{Collect, Mapper, Program, Setup, Sorted, Tally};

const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// The options that could change a pipe's rows.
fn told_options(job: &Job) -> impl Iterator<Item = &'static Opt> + use<> {
    known_options(job).filter(|option| ![SKIP_BAD.name, BOUNDARIES.name].contains(&option.name))
}

/// What a mapper writes for its reducer; nothing if it has no options.
pub fn options_line(job: &Job, options: &Options) -> Vec<u8> {
    let words = options.only(told_options(job)).words();
    let words =
        words.iter().map(|word| percent_encode(word.as_encoded_bytes(), ENCODED).to_string());
    match words.collect::<Vec<_>>().join(" ") {
        line if line.is_empty() => Vec::new(),
        line => [OPTIONS, line.as_bytes(), b"\n"].concat(),
    }
}

/// Passes lines to the engine's sort as they are, and then to the job's reducer.
pub struct Relay {
    job: Job,
    own: Options,
    /// The options lines seen, which may stand anywhere in the input.
    told: Mutex<BTreeSet<Vec<u8>>>,
    program: OnceLock<Result<Arc<dyn Program>, String>>,
}

impl Relay {
    pub fn new(job: Job, own: Options) -> Self {
        Self { job, own, told: Mutex::default(), program: OnceLock::new() }
    }

    /// Call this only after all the input has been read.
    fn program(&self) -> Result<&dyn Program> {
        let make = || {
            let told = self.told.lock().unwrap();
            let mut mappers =
                told.iter().map(|line| self.parse(line)).collect::<Result<Vec<_>>>()?;
            if mappers.is_empty() {
                mappers.push(Options::default());
            }
            let options = agreed(&self.job, &self.own, &mappers)?;
            program(self.job.plan(&options)?, &options)
        };
        match self.program.get_or_init(|| make().map_err(|error| format!("{error:#}"))) {
            Ok(program) => Ok(&**program),
            Err(message) => Err(anyhow!(message.clone())),
        }
    }

    fn parse(&self, line: &[u8]) -> Result<Options> {
        let words = line.split(|&byte| byte == b' ').map(decoded);
        let command = Command::new("").args(told_options(&self.job).map(Opt::arg));
        let matches = command.try_get_matches_from([OsString::new()].into_iter().chain(words));
        let matches = matches.ok().with_context(|| {
            format!("the input is from another job's mapper, with {}", Shown(line))
        })?;
        Ok(Options::from_matches(told_options(&self.job), &matches))
    }
}

/// The options that a reducer with its `own` should use, after `mappers` with theirs.
pub fn agreed(job: &Job, own: &Options, mappers: &[Options]) -> Result<Options> {
    let shaping = || told_options(job).filter(|option| option.role == Role::Result);
    let Some(mapper) = mappers.first().filter(|_| job.protocol != Protocol::Plain) else {
        return Ok(own.only(shaping()));
    };
    for option in told_options(job) {
        let value = |options: &Options| shown_value(options, option);
        let (name, first, here) = (option.name, value(mapper), value(own));
        if own.has(option) && mappers.iter().all(|mapper| value(mapper) != here) {
            bail!("--{name} is {here} here but {first} for the mapper; give it to the mapper");
        }
        let other = mappers.iter().map(value).find(|other| *other != first);
        if let Some(other) = other.filter(|_| option.role == Role::Result) {
            bail!("--{name} is {first} for one mapper but {other} for another");
        }
    }
    Ok(mapper.only(shaping()))
}

fn shown_value(options: &Options, option: &Opt) -> String {
    match options.all(option).join(OsStr::new(" ")).as_encoded_bytes() {
        [] if options.has(option) => "given".into(),
        [] => "not given".into(),
        value => format!("`{}`", Shown(value)),
    }
}

impl Program for Relay {
    fn mapper(&self, _setup: Setup) -> Result<Box<dyn Mapper + '_>> {
        Ok(Box::new(Lines { relay: self, decoded: Vec::new() }))
    }

    fn reduce(
        &self,
        setup: Setup,
        records: &mut dyn Sorted,
        rows: &mut dyn Write,
        tally: &mut Tally,
    ) -> Result<()> {
        match self.program() {
            Ok(program) => program.reduce(setup, records, rows, tally),
            // A mapper with no records writes no options, so there is nothing to agree with.
            Err(error) => records.next()?.map_or(Ok(()), |_| Err(error)),
        }
    }

    fn group<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        self.program().map_or(key, |program| program.group(key))
    }

    fn verify(&self, tally: &Tally) -> Result<()> {
        self.program().map_or(Ok(()), |program| program.verify(tally))
    }
}

struct Lines<'a> {
    relay: &'a Relay,
    decoded: Vec<u8>,
}

impl Mapper for Lines<'_> {
    fn map(&mut self, block: Block<'_>, out: &mut dyn Collect, _tally: &mut Tally) -> Result<()> {
        wire::check_for_failure(&block.text)?;
        for line in lines(&block.text).filter(|line| !line.is_empty()) {
            if let Some(words) = line.strip_prefix(OPTIONS) {
                self.relay.told.lock().unwrap().insert(words.to_vec());
            } else {
                let (key, value) = self.relay.job.protocol.read(line, &mut self.decoded);
                out.push(0, key, value);
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _out: &mut dyn Collect) -> Result<()> {
        Ok(())
    }
}
