//! `mr-sim streaming`: Hadoop Streaming's command line, run on the local engine.

use std::env;
use std::ffi::OsString;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, Result, ensure};

use super::engine::EngineArgs;
use super::exit::is_closed_pipe;
use super::report::ReportArgs;
use super::summary::summary;
use crate::engine::command::{FRAMEWORK, Failure, Inspect, Task};
use crate::engine::{Options, Refused};
use crate::hadoop::{Arguments, Job, Locate, NotOnCluster};
use crate::record::show::{Shown, shell_words};
use crate::report::{Report, follow};
use crate::task::Tally;

const HADOOP_HELP: &str = "\
Hadoop's generic options, which come first:
  -D NAME=VALUE        A property, under its old or its current name
  -conf FILE           Properties from an XML file
  -files A,B#ALIAS     Files or folders for each task's folder
  -archives A#ALIAS    Archives (zip, jar, tar, tgz, tar.gz), unpacked there

Streaming's options:
  -input PATH...       Files, folders or globs
  -output DIR          Must not exist yet
  -mapper COMMAND      No shell reads it; for a pipeline write 'sh -c \"a | b\"'
  -combiner COMMAND
  -reducer COMMAND     Also `aggregate`, or NONE for a map-only job
  -numReduceTasks N    [default: 1]
  -partitioner CLASS   org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -inputformat CLASS   TextInputFormat, KeyValueTextInputFormat, and in
                       org.apache.hadoop.mapred.lib, NLineInputFormat and CombineTextInputFormat
  -cmdenv NAME=VALUE   A variable for the commands
  -lazyOutput          Leave out empty parts
  -verbose             List the properties that only reach the commands' environment
  Also -file, -cacheFile, -cacheArchive, -jobconf, -io and -outputformat.

Exit status: 0 done; 1 bad arguments or a failed job; 2 a missing -cacheFile or -cacheArchive;
5 a missing input, a folder within an input folder, or an existing output.

Example:
  mr-sim streaming -files map.py,reduce.py -input logs -output out -mapper map.py -reducer reduce.py";

/// Run a Hadoop Streaming job, in place of `hadoop jar hadoop-streaming.jar`
#[derive(clap::Args, Default)]
#[command(after_help = HADOOP_HELP, arg_required_else_help = true)]
pub struct Args {
    /// Save each map task's output and each reducer's input in this folder
    #[arg(long, value_name = "DIR")]
    pub keep: Option<PathBuf>,

    /// Run one task, such as map-3 or reduce-0, with its output on stdout and no output folder
    #[arg(long, value_name = "TASK")]
    pub replay: Option<Task>,

    /// Hadoop's arguments, after any options of mr-sim
    #[arg(value_name = "HADOOP-ARGS", trailing_var_arg = true, allow_hyphen_values = true)]
    pub words: Vec<OsString>,

    #[command(flatten)]
    pub engine: EngineArgs,

    #[command(flatten)]
    pub report: ReportArgs,
}

/// Runs the job, explains any failure, and returns Hadoop's exit status. `locate` finds each
/// cluster path on this machine.
pub fn run(args: &Args, locate: Locate) -> ExitCode {
    let result = args.report.around(|report| run_job(args, locate, report));
    let Some(error) = result.err().filter(|error| !is_closed_pipe(error)) else {
        return ExitCode::SUCCESS;
    };
    tell(&format!("mr-sim: {error:#}\n"));
    ExitCode::from(match error {
        _ if error.is::<Refused>() => 5,
        _ if error.is::<NotOnCluster>() => 2,
        _ => 1,
    })
}

fn run_job(args: &Args, locate: Locate, report: Option<&mut Report>) -> Result<()> {
    let arguments = Arguments::parse(&args.words)?;
    if arguments.has("help") || arguments.has("info") {
        return Ok(writeln!(io::stdout(), "{HADOOP_HELP}")?);
    }
    let Job { mut step, arguments, unread, remarks } = Job::new(arguments, locate)?;
    if args.replay.is_some() {
        step.output.folder = None;
    } else {
        ensure!(step.output.folder.is_some(), "-output is missing; see `mr-sim streaming --help`");
    }
    remarks.iter().for_each(|remark| tell(&format!("note: {}\n", remark.problem)));
    for name in unread.iter().filter(|_| arguments.has("verbose")) {
        tell(&format!("note: {} only reaches the commands' environment\n", Shown(name.as_bytes())));
    }
    let inspect = Inspect { keep: args.keep.clone(), replay: args.replay, rehearsal: None };
    let options = Options { inspect, ..args.engine.options() };
    let mut outcome =
        follow(report, &step, &options, None, |step, options| args.engine.run(step, options, None));
    let notes = std::mem::take(&mut outcome.tally.notes);
    notes.iter().for_each(|note| tell(&format!("note: {note}\n")));
    if let Err(error) = outcome.result {
        return Err(if args.replay.is_some() { error } else { with_replay(error, &arguments) });
    }
    if !args.engine.quiet && args.replay.is_none() {
        // Taken out, since a job's own groups may have any name.
        let counters =
            Tally { counters: std::mem::take(&mut outcome.tally.counters), ..Tally::default() };
        tell(&(listing(&counters) + &summary(&step.name, &outcome)));
    }
    Ok(())
}

fn with_replay(error: Error, arguments: &Arguments) -> Error {
    let Some(failure) = error.downcast_ref::<Failure>() else { return error };
    let words = ["streaming".into(), format!("--replay={}", failure.task).into()];
    let words = shell_words(words.into_iter().chain(arguments.words()));
    // A script under `mr-sim exec` knows us by another name, and may have changed its folder.
    let replay = match (env::args_os().next(), env::current_dir(), env::current_exe()) {
        (Some(name), Ok(folder), Ok(program)) if name != "mr-sim" => {
            format!("(cd {} && {} {words})", shell_words([folder]), shell_words([program]))
        }
        _ => format!("mr-sim {words}"),
    };
    Error::msg(format!("{failure}\n  replay:  {replay}"))
}

/// The counters as Hadoop prints them, which scripts may search.
fn listing(tally: &Tally) -> String {
    let mut text = format!("Counters: {}\n", tally.iter().count());
    let mut groups: Vec<_> = tally.counters.iter().collect();
    groups.sort_by_key(|(group, _)| *group != FRAMEWORK);
    // Writing to a string cannot fail.
    for (group, counters) in groups {
        let _ = writeln!(text, "\t{}", Shown(group.as_bytes()));
        for (name, amount) in counters {
            let _ = writeln!(text, "\t\t{}={amount}", Shown(name.as_bytes()));
        }
    }
    text
}

/// A closed stderr leaves nowhere to report to; the status still tells.
fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
