//! The `mr-sim` command line: a file for each command.

mod engine;
mod exec;
mod exit;
mod generate;
mod streaming;
mod summary;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs, checks and submits Hadoop Streaming jobs.
#[derive(Parser)]
#[command(name = "mr-sim", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Streaming(streaming::Args),
    Exec(exec::Args),
    Gen(generate::Args),
}

pub fn main() -> ExitCode {
    exit::finish("mr-sim", dispatch())
}

fn dispatch() -> anyhow::Result<ExitCode> {
    match Cli::try_parse()?.command {
        Command::Streaming(args) => Ok(streaming::run(&args, &crate::hadoop::local)),
        Command::Exec(args) => exec::run(args),
        Command::Gen(args) => generate::run(args),
    }
}
