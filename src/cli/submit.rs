//! `mr-sim submit`: built-in jobs on real Hadoop.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::job_args::{Catalog, JobArgs, LocalSampler};
use super::summary;
use crate::jobs::{Sampler, chain};
use crate::storage::hdfs::installed;
use crate::submit::{self, Finished, Reader, Request, Settings, Verbosity, say};
use crate::task::Usage;

/// Run built-in jobs or a query on Hadoop
///
/// The input and output paths are the cluster's. Files that job options name, such as --geo, are on
/// this machine, and are shipped with the executables. `hadoop` is sought on the PATH, and then in
/// $HADOOP_HOME/bin.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mr-sim submit flow,flow_sort -i /logs/traffic -o ranked --reducers 20\n  \
                  mr-sim submit sql \"SELECT region, count(*) FROM '/orders' GROUP BY region\" -o counts"
)]
#[command(mut_arg("input", |input| input.help("Files, folders or globs on the cluster")))]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    /// A new folder for the part files
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// A Hadoop property for every job, such as mapreduce.job.queuename=etl
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    settings: Vec<OsString>,

    /// Who reads the input
    #[arg(long, value_enum, value_name = "WHO", default_value = "auto")]
    read: Reader,

    /// Ship the executables in this folder [default: those beside this program]
    #[arg(long, value_name = "DIR")]
    bin_dir: Option<PathBuf>,

    /// The Streaming jar [default: the one that came with `hadoop`]
    #[arg(long, value_name = "FILE")]
    jar: Option<PathBuf>,

    /// Print the commands of --read hadoop, and run nothing; Hadoop need not be installed
    #[arg(long)]
    dry_run: bool,

    /// Show each command and all that Hadoop prints
    #[arg(short, long)]
    verbose: bool,

    /// Show only warnings and errors
    #[arg(short, long, conflicts_with = "verbose")]
    quiet: bool,
}

pub fn run(args: Args, catalog: &Catalog<'_>) -> Result<ExitCode> {
    let Args { job, output, settings, read, bin_dir, jar, dry_run, verbose, quiet } = args;
    let (mut stages, mut input) = job.chain(catalog)?;
    if input.paths.iter().any(|path| path.as_os_str() == "-") {
        bail!(Usage("Hadoop cannot read stdin; copy it there with `hadoop fs -put - PATH`".into()));
    }
    let hadoop = installed::program("hadoop");
    let settings = Settings::new(settings, hadoop.as_deref())?;
    let reducers = settings.reducers(job.input.reducers)?;
    stages[0].expect_reducers(reducers);
    input.subfolders = settings.subfolders(input.subfolders);
    let has_hadoop = hadoop.is_some();
    ensure!(
        has_hadoop || dry_run,
        "`hadoop` is neither on the PATH nor in $HADOOP_HOME/bin; --dry-run shows the commands"
    );
    let jar = jar.or_else(submit::streaming_jar);
    if jar.is_none() {
        ensure!(dry_run, NO_JAR);
        say(format_args!("note: {NO_JAR}"));
    }
    let (hadoop, jar) =
        (hadoop.unwrap_or("hadoop".into()), jar.unwrap_or("hadoop-streaming.jar".into()));
    let verbosity = match (quiet, verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Everything,
        _ => Verbosity::Progress,
    };
    let request =
        Request { input, output, reducers, settings, bin_dir, hadoop, jar, read, verbosity };
    let prepared =
        |sampler: &mut dyn Sampler| chain::prepare(&stages, &request.input.paths, sampler);
    if dry_run {
        let mut local = LocalSampler(&request.input);
        let commands = request.commands(&prepared, (!has_hadoop).then_some(&mut local))?;
        commands.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"))?;
    } else {
        request.run(&prepared, &|finished| report(finished, quiet))?;
    }
    Ok(ExitCode::SUCCESS)
}

const NO_JAR: &str = "cannot find hadoop-streaming.jar; name it with --jar";

fn report(Finished { name, elapsed, tally, records_in, rows_out }: Finished<'_>, quiet: bool) {
    if quiet {
        return summary::dropped(tally)
            .lines()
            .for_each(|line| say(format_args!("{name}: {line}")));
    }
    let counts = [(records_in, "record", "in"), (rows_out, "row", "out")]
        .map(|(count, noun, way)| Some(format!("{} {way}, ", summary::counted(count?, noun))));
    let counts: String = counts.into_iter().flatten().collect();
    say(format_args!("{name}: {counts}done in {:.1} s", elapsed.as_secs_f64()));
    summary::remarks(tally).lines().for_each(|line| say(format_args!("  {line}")));
}
