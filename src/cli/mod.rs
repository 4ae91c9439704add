//! The command lines: a file for each command of `mr-sim`, and `executable` for a job's executables.

mod aligned;
mod check;
mod describe;
mod engine;
mod exec;
pub mod executable;
mod exit;
mod generate;
mod job_args;
mod list;
mod manuals;
mod names;
mod report;
mod run;
mod runner;
mod sample;
mod streaming;
mod submit;
mod summary;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::jobs::Job;
use crate::jobs::table::layouts::COMMON;
use job_args::{Catalog, with_job_options};

/// Run, check and submit Hadoop Streaming jobs.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sql(run::SqlArgs),
    Describe(describe::Args),
    Run(run::Args),
    Streaming(streaming::Args),
    Exec(exec::Args),
    Check(check::Args),
    Submit(submit::Args),
    Sample(sample::Args),
    Gen(generate::Args),
    /// List the jobs, with what each reads and writes
    List,
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Man {
        dir: PathBuf,
    },
}

/// The commands that take a job's options.
const JOB_COMMANDS: [&str; 3] = ["run", "submit", "sample"];

/// The commands that print rows, unless they are given `--output`.
const ROW_COMMANDS: [&str; 4] = ["run", "sql", "sample", "gen"];

pub fn main(name: &str, jobs: &[&Job]) -> ExitCode {
    match names::executable(jobs) {
        Some((executable, job)) => executable.main(job),
        None => exit::finish(name, dispatch(name, jobs)),
    }
}

fn definition(name: &str, jobs: &[&Job]) -> clap::Command {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let (given, words): (_, Vec<_>) = (words.next().unwrap_or_default(), words.collect());
    // Adding the options of every job takes a good part of a short run, so other commands skip that.
    let is_other = |verb: &str| ROW_COMMANDS.contains(&&*given) && given != verb;
    // `mr-sim run JOB --help` shows the options of that job only.
    let named = words.first().into_iter().flat_map(|names| names.split(','));
    let mut asked: Vec<_> =
        named.filter_map(|name| jobs.iter().copied().find(|job| job.name == name)).collect();
    if !words.iter().any(|word| word == "--help" || word == "-h") {
        asked.clear();
    }
    let cli = JOB_COMMANDS.iter().filter(|verb| !is_other(verb)).fold(
        Cli::command().name(name.to_owned()),
        |cli, &verb| {
            cli.mut_subcommand(verb, |command| match asked[..] {
                [] => with_job_options(command, jobs),
                [job, ..] => with_job_options(command, &asked)
                    .about(format!(
                        "{}.\n\nReads:  {}\nWrites: {}",
                        job.about, job.reads, job.writes
                    ))
                    .long_about(None)
                    .mut_arg("argument", |query| query.hide(job.steps.is_none()))
                    .after_help(format!("Example:\n  {name} {verb} {} {}", job.name, job.example)),
            })
        },
    );
    let sql: Vec<_> = jobs.iter().copied().filter(|job| job.steps.is_some()).collect();
    let table_options =
        COMMON.iter().map(|option| option.arg().help_heading("How the table is read"));
    cli.mut_subcommand("sql", |command| with_job_options(command, &sql).hide(sql.is_empty()))
        .mut_subcommand("describe", |command| command.args(table_options))
}

fn dispatch(name: &str, jobs: &[&Job]) -> Result<ExitCode> {
    let plain = Cli::command();
    for command in JOB_COMMANDS.iter().filter_map(|verb| plain.find_subcommand(verb)) {
        jobs.iter().try_for_each(|job| job.check_option_names(command))?;
    }
    let definition = || definition(name, jobs);
    let matches = definition().try_get_matches().inspect_err(|error| {
        if let Some(note) = names::note_on_renaming(name).filter(|_| error.use_stderr()) {
            let _ = io::stderr().write_all(note.as_bytes());
        }
        if error.use_stderr() && exit::is_stdout_a_pipe() {
            exit::mark(name);
        }
    })?;
    let catalog = Catalog { jobs, matches: matches.subcommand().map_or(&matches, |(_, own)| own) };
    let command = Cli::from_arg_matches(&matches)?.command;
    let run = || match command {
        Command::Run(args) => run::run(&args, &catalog),
        Command::Sql(args) => run::sql(&args, &catalog),
        Command::Describe(args) => describe::run(args, catalog.matches),
        Command::Streaming(args) => Ok(streaming::run(&args)),
        Command::Exec(args) => exec::run(args),
        Command::Check(args) => Ok(check::run(&args)),
        Command::Submit(args) => submit::run(args, &catalog),
        Command::Sample(args) => sample::run(&args, &catalog),
        Command::Gen(args) => generate::run(args),
        Command::List => list::run(jobs),
        Command::Completions { shell } => manuals::completions(shell, definition()),
        Command::Man { dir } => manuals::man_pages(&dir, definition(), jobs),
    };
    let prints_rows = matches.subcommand().is_some_and(|(command, own)| {
        ROW_COMMANDS.contains(&command) && !own.try_contains_id("output").unwrap_or(false)
    });
    if prints_rows && exit::is_stdout_a_pipe() { exit::marking_failure(name, run) } else { run() }
}
