//! `mr-sim run` and `mr-sim sql`: built-in jobs and queries on the local engine.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::aligned;
use super::engine::RunEngineArgs;
use super::job_args::{Catalog, InputArgs, JobArgs, LocalSampler};
use super::report::ReportArgs;
use super::runner::Runner;
use crate::engine::{self, Budget, OutputFile};
use crate::jobs::chain::{self, Stage};
use crate::jobs::format::FORMAT;
use crate::jobs::sql::{self, JOIN_MEMORY};
use crate::report::Report;
use crate::step::{Input, Output};
use crate::storage::{self, InputFile, Naming};
use crate::task::Usage;

/// Run built-in jobs on this machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr-sim run flow,flow_sort -i traffic.log -o ranked\n\n\
    `mr-sim list` shows the jobs, and `mr-sim run JOB --help` the options of one.")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    local: LocalArgs,
}

/// Answer a SQL query on this machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr-sim sql \"SELECT path, count(*) n FROM 'access.log' \
    WHERE status = 200 GROUP BY 1 ORDER BY n DESC LIMIT 10\"")]
#[command(mut_arg("input", |input| input.hide(true)))]
pub struct SqlArgs {
    /// The query. A table is a path, folder or glob in single quotes, or '-' for stdin
    #[arg(id = "argument", value_name = "QUERY")]
    query: Option<OsString>,

    /// Print the query's steps, and run nothing
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    local: LocalArgs,
}

#[derive(clap::Args)]
struct LocalArgs {
    /// A new folder for the part files, or one file NAME.csv, .tsv or .jsonl [default: stdout]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Replace an earlier output, once this job has succeeded
    #[arg(long, requires = "output")]
    overwrite: bool,

    #[command(flatten)]
    engine: RunEngineArgs,

    #[command(flatten)]
    report: ReportArgs,
}

/// Where the rows go.
enum Target<'a> {
    Stdout,
    /// Stdout, as an aligned table.
    Table,
    Folder(&'a Path),
    File(&'a Path),
}

pub fn run(Args { job, local }: &Args, catalog: &Catalog<'_>) -> Result<ExitCode> {
    local.report.around(|report| local.run(job.chain(catalog)?, job.input.reducers, report))
}

pub fn sql(
    SqlArgs { query, explain, input, local }: &SqlArgs,
    catalog: &Catalog<'_>,
) -> Result<ExitCode> {
    let chain = || input.chain(catalog, sql::SQL.name, query.as_deref());
    if !explain {
        return local.report.around(|report| local.run(chain()?, input.reducers, report));
    }
    let (reducers, (stages, input)) = (input.reducers, chain()?);
    let steps = sql::steps(&local.prepare(stages, &input, reducers)?[0].options)?.0;
    let steps = (1..).zip(steps).map(|(number, step)| format!("step {number}\n{step}"));
    io::stdout()
        .write_all(steps.collect::<String>().as_bytes())
        .context("cannot write to stdout")?;
    Ok(ExitCode::SUCCESS)
}

impl LocalArgs {
    fn run(
        &self,
        (mut stages, input): (Vec<Stage>, Input),
        reducers: Option<u32>,
        report: Option<&mut Report>,
    ) -> Result<ExitCode> {
        let target = self.target(stages.last_mut().expect("a chain has a job"))?;
        self.engine.common.use_tmp();
        let options = engine::Options { overwrite: self.overwrite, ..self.engine.options() };
        let stages = self.prepare(stages, &input, reducers)?;
        let (mut output, mut file) = (Output::default(), None);
        if let Target::Folder(path) | Target::File(path) = target {
            // This is asked before the first step, and for the files of every step.
            let files = storage::list(&input, Naming::Shell)?;
            let named = stages.iter().flat_map(|stage| {
                let options = stage.job.all_options().filter(|option| option.is_file());
                options.flat_map(|option| stage.options.all(option)).map(Path::new)
            });
            let needed = files.iter().map(InputFile::location).chain(named);
            if let Target::File(_) = target {
                file = Some(OutputFile::new(path, self.overwrite, needed)?);
            } else {
                engine::check_output(path, &options, needed)?;
                output.folder = Some(path.into());
            }
        }
        let mut runner = Runner {
            args: &self.engine.common,
            options,
            report,
            rows: Vec::new(),
            summaries: String::new(),
        };
        let finished = runner.run(&stages, &input, &output, reducers)?;
        match (file, target, &finished.rows) {
            (Some(file), ..) => file.write(|out| finished.write(out))?,
            (_, _, None) => {}
            (_, Target::Table, Some(rows)) => {
                aligned::print(rows, &finished.ready.columns, &mut io::stdout().lock())
                    .context("cannot write to stdout")?;
            }
            _ => finished.write(&mut io::stdout()).context("cannot write to stdout")?,
        }
        // The rows are out, so a closed stderr fails nothing.
        let _ = io::stderr().write_all(runner.summaries.as_bytes());
        Ok(ExitCode::SUCCESS)
    }

    fn prepare(
        &self,
        mut stages: Vec<Stage>,
        input: &Input,
        reducers: Option<u32>,
    ) -> Result<Vec<Stage>> {
        stages[0].expect_reducers(reducers);
        if stages[0].job.steps.is_some() && !stages[0].options.has(&JOIN_MEMORY) {
            let budget = Budget::new(Some(1), self.engine.common.memory, 0);
            stages[0].options.set(&JOIN_MEMORY, budget.join_sides().to_string());
        }
        chain::prepare(&stages, &input.paths, &mut LocalSampler(input))
    }

    /// It also sets the stage's `--format` to suit.
    fn target(&self, last: &mut Stage) -> Result<Target<'_>> {
        last.job.container = crate::table::parquet::writer::any_container;
        let given = last.options.text(&FORMAT)?.map(str::to_owned);
        let Some(path) = &self.output else {
            if given.as_ref().map_or(io::stdout().is_terminal(), |format| format == "table") {
                last.options.remove(&FORMAT);
                return Ok(Target::Table);
            }
            if given.as_deref() == Some("parquet") && io::stdout().is_terminal() {
                bail!(Usage("Parquet is not for a terminal; name a file with -o".into()));
            }
            return Ok(Target::Stdout);
        };
        if given.as_deref() == Some("table") {
            bail!(Usage("--format table is for stdout, not -o".into()));
        }
        // A slash at the end asks for a folder, whatever its name.
        let name = path.to_string_lossy().to_lowercase();
        let Some(format) =
            FORMAT.value.split('|').find(|format| name.ends_with(&format!(".{format}")))
        else {
            return Ok(Target::Folder(path));
        };
        if given.is_none() {
            last.options.set(&FORMAT, format);
        }
        Ok(Target::File(path))
    }
}
