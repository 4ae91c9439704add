//! Jobs that run one after another, and the step that each of them makes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::options::{ANY_ORDER, BOUNDARIES, Opt, Options, Role};
use super::{Chart, Heading, Heads, Job, ShowKey};
use crate::record::show::Shown;
use crate::shapes::route::Route;
use crate::step::{InProcess, Input, Output, Shipped, Step, Work};
use crate::task::{Program, Tally, Usage};

/// Makes a job's executables run its sampling step instead.
pub const SAMPLE: Opt = Opt::new("sample", "PARTS", "Find boundaries for this many parts");

/// Keys can be steered to no more reducers than this.
pub const MOST_REDUCERS: u32 = 100_000;

/// One job of a chain, with its share of the options.
#[derive(Clone)]
pub struct Stage {
    pub job: Job,
    pub options: Options,
}

/// A stage that is ready to run.
pub struct Planned {
    pub step: Step,
    pub columns: Vec<Heading>,
    pub chart: Option<Chart>,
    /// A job that only orders rows has no groups.
    pub show_key: Option<ShowKey>,
    pub remark: fn(&Tally) -> Option<String>,
}

/// The stages of `JOB[,JOB…]`, each with the options that are its own.
pub fn stages(jobs: &[&Job], names: &str, options: &Options) -> Result<Vec<Stage>> {
    let mut stages: Vec<Stage> = Vec::new();
    for name in names.split(',').map(str::trim) {
        let Some(&&job) = jobs.iter().find(|job| job.name == name) else {
            let known: Vec<_> = jobs.iter().map(|job| job.name).collect();
            let name = Shown(name.as_bytes());
            bail!(Usage(format!("there is no job `{name}`; the jobs are {}", known.join(", "))));
        };
        if job.is_general && names.contains(',') {
            bail!(Usage(format!("{name} cannot be part of a chain; run it on its own")));
        }
        let is_first = stages.is_empty();
        let own = job.options.iter().filter(|option| is_first || option.role != Role::Input);
        if let Some(option) = own.clone().find(|it| !it.repeats && options.all(it).len() > 1) {
            return Err(option.refuse("it is given more than once"));
        }
        stages.push(Stage { job, options: options.only(own) });
    }
    let is_taken =
        |name: &&str| stages.iter().any(|stage| stage.options.names().any(|it| it == *name));
    if let Some(name) = options.names().find(|name| !is_taken(name)) {
        bail!(Usage(format!("--{name} is not an option of {names}")));
    }
    Ok(stages)
}

impl Stage {
    /// The paths of `-i`, or those that the job's own options name.
    pub fn inputs(&self, given: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        match ((self.job.inputs)(&self.options)?, given) {
            (own, given) if own.is_empty() && given.is_empty() => {
                bail!(Usage("name the input with -i PATH, or -i - for stdin".into()))
            }
            (own, given) if own.is_empty() => Ok(given),
            (own, given) if given.is_empty() || given == own => Ok(own),
            _ => bail!(Usage(format!("{} names its inputs by its options, not -i", self.job.name))),
        }
    }

    /// Call this before making a step. Only a chain's first job looks at `heads`.
    pub fn settle(&mut self, heads: &mut dyn Heads) -> Result<()> {
        (self.job.settle)(&mut self.options, heads)
    }

    /// The job's step. With no `reducers`, it has the job's usual number.
    pub fn step(&self, input: Input, output: Output, reducers: Option<u32>) -> Result<Planned> {
        let mut plan = self.job.plan(&self.options)?;
        let usual = if let Route::Parts(parts) = plan.route { parts } else { 1 };
        let reducers = reducers.unwrap_or(usual);
        if let Some(objection) = plan.route.objection(reducers) {
            bail!(Usage(format!("{}: {objection}", self.job.name)));
        }
        let (columns, chart, remark) =
            (std::mem::take(&mut plan.columns), plan.chart.take(), plan.remark);
        let show_key = (!self.job.is_ranged()).then_some(plan.show_key);
        let step = self.step_of(plan.into_program(), &self.options, input, output, reducers);
        Ok(Planned { step, columns, chart, show_key, remark })
    }

    /// The step for an engine that hands its rows straight to the next job. Nobody sees them, so
    /// they come in one part, and in whatever order is quickest.
    pub fn feeding_step(mut self, input: Input) -> Result<Planned> {
        self.options.set(&ANY_ORDER, "");
        self.step(input, Output::default(), Some(1))
    }

    /// Whether `sampling_step` must run first, and its one part be given to `with_boundaries`.
    pub fn needs_boundaries(&self, reducers: Option<u32>) -> bool {
        self.job.is_ranged() && reducers.unwrap_or(1) > 1 && !self.options.has(&BOUNDARIES)
    }

    /// Its rows have no tab in them.
    pub fn sampling_step(&self, input: Input, output: Output, parts: u32) -> Result<Step> {
        let program = self.job.plan(&self.options)?.into_sampling(parts);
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

    fn step_of(
        &self,
        program: Arc<dyn Program>,
        options: &Options,
        input: Input,
        output: Output,
        reducers: u32,
    ) -> Step {
        let mut for_mapper = options.clone();
        let mut shipped = Vec::new();
        for option in self.job.options.iter().filter(|option| option.role == Role::File) {
            if let Some(source) = options.get(option) {
                let name = OsString::from(format!("mrkit-{}", option.name));
                for_mapper.set(option, &name);
                shipped.push(Shipped { source: source.into(), name, unpack: false });
            }
        }
        let for_reducer = options.only(self.job.result_options().chain([&SAMPLE]));
        let command = |half: &str, options: &Options| {
            [vec![format!("{}_{half}", self.job.name).into()], options.words()].concat()
        };
        let (mapper, reducer) = (command("map", &for_mapper), command("reduce", &for_reducer));
        let work = Work::InProcess(InProcess { program, mapper, reducer });
        Step { name: self.job.name.to_owned(), input, output, reducers, shipped, work }
    }
}

impl Job {
    /// The options that its reducer uses.
    pub(crate) fn result_options(&self) -> impl Iterator<Item = &'static Opt> + use<> {
        self.options.iter().filter(|option| option.role == Role::Result)
    }
}
