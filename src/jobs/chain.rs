//! Jobs that run one after another, and the step that each of them makes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::format::OUTPUT_OPTIONS;
use super::options::{ANY_ORDER, BOUNDARIES, Opt, Options, Role};
use super::{Chart, Heading, Job, Sampler, ShowKey};
use crate::record::show::Shown;
use crate::shapes::route::Route;
use crate::step::{InProcess, Input, Output, Shipped, Step, Work};
use crate::task::{Program, Tally, Usage};

/// Makes a job's executables run its sampling step instead.
pub const SAMPLE: Opt = Opt::new("sample", "PARTS", "Find boundaries for this many parts").hidden();
pub const STEP: Opt = Opt::new("step", "N", "Which of the job's steps to run, from 0").hidden();
/// With it, a query may need a step less.
pub const ONE_PART: Opt = Opt::new("one-part", "", "The output has one part").hidden();
pub const SIDE: Opt = Opt::new("side", "FILE", "The rows of an earlier step, to be held in memory")
    .role(Role::Side)
    .repeated()
    .hidden();

/// Keys can be steered to no more reducers than this.
pub const MOST_REDUCERS: u32 = 100_000;

/// One step of a chain, with its job and its share of the options.
#[derive(Clone)]
pub struct Stage {
    pub job: Job,
    pub options: Options,
    pub name: String,
    pub wiring: Wiring,
}

/// What a stage reads. Its inputs are numbered in order: first the tables, then the earlier stages.
#[derive(Clone, Default)]
pub struct Wiring {
    /// Some or all of the chain's input paths.
    pub tables: Vec<PathBuf>,
    /// The numbers of the stages whose rows its mappers read.
    pub earlier: Vec<usize>,
    /// The numbers of the stages whose rows every task needs in a file. See `Stage::with_sides`.
    pub sides: Vec<usize>,
    /// Its rows are in one order across all parts, by `--boundaries`.
    pub is_ranged: bool,
    /// All its records go to one reducer, so more would stay idle.
    pub has_one_group: bool,
}

/// A stage that is ready to run.
pub struct ReadyStep {
    pub step: Step,
    /// They are empty if the rows are not tab-separated cells.
    pub columns: Vec<Heading>,
    /// Only a later step can read its rows.
    pub is_encoded: bool,
    pub chart: Option<Chart>,
    /// A job that only orders rows has no groups.
    pub show_key: Option<ShowKey>,
    pub remark: fn(&Tally) -> Option<String>,
}

/// The stages of `JOB[,JOB…]`, each with the options that are its own. They must then be prepared.
pub fn stages(jobs: &[&Job], names: &str, options: &Options) -> Result<Vec<Stage>> {
    let (mut stages, count): (Vec<Stage>, _) = (Vec::new(), names.split(',').count());
    for name in names.split(',').map(str::trim) {
        let Some(&&job) = jobs.iter().find(|job| job.name == name) else {
            let known: Vec<_> = jobs.iter().map(|job| job.name).collect();
            let name = Shown(name.as_bytes());
            bail!(Usage(format!("there is no job `{name}`; the jobs are {}", known.join(", "))));
        };
        if job.reads_tables() && count > 1 {
            bail!(Usage(format!(
                "{name} cannot be part of a chain; for several steps, use `mr-sim sql`"
            )));
        }
        let (is_first, is_last) = (stages.is_empty(), stages.len() + 1 == count);
        let own = job.all_options().filter(|option| {
            (is_first || option.role != Role::Input)
                && (is_last || !OUTPUT_OPTIONS.iter().any(|it| it.name == option.name))
        });
        if let Some(option) = own.clone().find(|it| !it.repeats && options.all(it).len() > 1) {
            return Err(option.refuse("it is given more than once"));
        }
        stages.push(Stage::new(job, options.only(own)));
    }
    let is_taken =
        |name: &&str| stages.iter().any(|stage| stage.options.names().any(|it| it == *name));
    if let Some(name) = options.names().find(|name| !is_taken(name)) {
        bail!(Usage(format!("--{name} is not an option of {names}")));
    }
    Ok(stages)
}

/// Decides what must be decided once for all tasks, and says what each stage reads. A query becomes
/// a stage for each of its steps. `paths` are the chain's input, and `sampler` looks at them.
pub fn prepare(
    stages: &[Stage],
    paths: &[PathBuf],
    sampler: &mut dyn Sampler,
) -> Result<Vec<Stage>> {
    let mut prepared = Vec::new();
    for mut stage in stages.iter().cloned() {
        (stage.job.prepare)(&mut stage.options, sampler)?;
        match (stage.job.steps, prepared.len().checked_sub(1)) {
            (Some(_), _) => return stage.steps(),
            (None, Some(before)) => stage.wiring.earlier.push(before),
            (None, None) => stage.wiring.tables = paths.to_vec(),
        }
        prepared.push(stage);
    }
    Ok(prepared)
}

impl Stage {
    pub fn new(job: Job, options: Options) -> Self {
        let wiring = Wiring { is_ranged: job.is_ranged(), ..Wiring::default() };
        Self { job, options, name: job.name.into(), wiring }
    }

    /// Tells a query how many reducers its last step will have, before it is prepared.
    pub fn expect_reducers(&mut self, reducers: Option<u32>) {
        if self.job.steps.is_some() && reducers.unwrap_or(1) == 1 {
            self.options.turn_on(&ONE_PART);
        }
    }

    /// For a prepared job that may have several steps, a stage for each.
    pub fn steps(self) -> Result<Vec<Self>> {
        let Some(steps) = self.job.steps else { return Ok(vec![self]) };
        let wirings = steps(&self.options)?;
        let count = wirings.len();
        let stages = wirings.into_iter().enumerate().map(|(number, wiring)| {
            let name = if count == 1 {
                self.name.clone()
            } else {
                format!("{} {}/{count}", self.name, number + 1)
            };
            let mut options = self.options.clone();
            options.set(&STEP, number.to_string());
            Self { job: self.job, options, name, wiring }
        });
        Ok(stages.collect())
    }

    /// The paths of `-i`, or those that the job's own options name.
    pub fn inputs(&self, given: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        match ((self.job.inputs)(&self.options)?, given) {
            (own, given) if own.is_empty() && self.job.steps.is_none() && given.is_empty() => {
                bail!(Usage("name the input with -i PATH, or -i - for stdin".into()))
            }
            (own, given) if own.is_empty() && self.job.steps.is_none() => Ok(given),
            (own, given) if given.is_empty() || given == own => Ok(own),
            _ => bail!(Usage(format!("{} names its own inputs, so it takes no -i", self.job.name))),
        }
    }

    /// The job's step. With no `reducers`, it has the job's usual number.
    pub fn step(&self, input: Input, output: Output, reducers: Option<u32>) -> Result<ReadyStep> {
        let mut configured = self.job.configure(&self.options)?;
        let usual = if let Route::Parts(parts) = configured.route { parts } else { 1 };
        let reducers = reducers.unwrap_or(usual);
        if let Some(objection) = configured.route.objection(reducers) {
            bail!(Usage(format!("{}: {objection}", self.job.name)));
        }
        let (columns, chart) = (std::mem::take(&mut configured.columns), configured.chart.take());
        let (show_key, remark, is_encoded) =
            (configured.show_key.take(), configured.remark, configured.is_encoded);
        let output = Output { container: configured.container.take(), ..output };
        let step = self.step_of(configured.into_program(), &self.options, input, output, reducers);
        Ok(ReadyStep {
            step,
            columns,
            is_encoded,
            chart,
            show_key: show_key.filter(|_| !self.wiring.is_ranged),
            remark,
        })
    }

    /// The step for an engine that hands its rows straight to a later one. Nobody sees them, so
    /// they come in one part, and in whatever order is quickest.
    pub fn feeding_step(mut self, input: Input) -> Result<ReadyStep> {
        self.options.turn_on(&ANY_ORDER);
        self.step(input, Output::default(), Some(1))
    }

    /// Whether `sampling_step` must run first, and its one part be given to `with_boundaries`.
    pub fn needs_boundaries(&self, reducers: Option<u32>) -> bool {
        self.wiring.is_ranged && reducers.unwrap_or(1) > 1 && !self.options.has(&BOUNDARIES)
    }

    /// Its rows have no tab in them.
    pub fn sampling_step(&self, input: Input, output: Output, parts: u32) -> Result<Step> {
        let program = self.job.configure(&self.options)?.into_sampling(parts);
        let mut options = self.options.clone();
        options.set(&SAMPLE, parts.to_string());
        let step = self.step_of(program, &options, input, output, 1);
        Ok(Step { name: format!("{} sample", step.name), ..step })
    }

    /// `step` reads the file, so it must exist by then.
    pub fn with_boundaries(mut self, file: &Path) -> Self {
        self.options.set(&BOUNDARIES, file);
        self
    }

    /// `files` hold the rows of the stages of `Wiring::sides`, with their parts joined. They are not
    /// read until the step runs.
    pub fn with_sides(mut self, files: &[PathBuf]) -> Self {
        self.options.set_all(&SIDE, files.iter().map(Into::into).collect());
        self
    }

    fn step_of(
        &self,
        program: Arc<dyn Program>,
        options: &Options,
        input: Input,
        output: Output,
        reducers: u32,
    ) -> Step {
        let (mut options, mut shipped) = (options.clone(), Vec::new());
        for option in self.job.all_options().filter(|option| option.is_file()) {
            let mut names = Vec::new();
            for (number, source) in options.all(option).into_iter().enumerate() {
                let number = if option.repeats { format!("-{number}") } else { String::new() };
                names.push(OsString::from(format!("mrkit-{}{number}", option.name)));
                shipped.push(Shipped {
                    source: source.into(),
                    name: names[names.len() - 1].clone(),
                    unpack: false,
                });
            }
            options.set_all(option, names);
        }
        let for_reducer = options.only(self.job.all_options().filter(|it| it.is_for_reducer()));
        let command = |role: &str, options: &Options| {
            [vec![format!("{}_{role}", self.job.name).into()], options.words()].concat()
        };
        let (mapper, reducer) = (command("map", &options), command("reduce", &for_reducer));
        let work = Work::InProcess(InProcess { program, mapper, reducer });
        Step { name: self.name.clone(), input, output, reducers, shipped, work }
    }
}
