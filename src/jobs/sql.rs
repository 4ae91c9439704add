//! `sql`: any query, as one or more steps.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use super::chain::{ONE_PART, SIDE, STEP, Wiring};
use super::options::{BOUNDARIES, Opt, Options, Role, SKIP_BAD, text_of};
use super::table::layouts::{self, LAYOUT};
use super::{Chart, ConfiguredJob, Job, Sampler, format};
use crate::plan::node::Table;
use crate::plan::run::RowFormat;
use crate::plan::steps::{Feed, PlanStep};
use crate::plan::{cut, encodings};
use crate::record::show::Shown;
use crate::shapes::route::Route;
use crate::sql::{Query, Relation};
use crate::table::writer::{Heading, Writer};
use crate::task::Usage;

pub static SQL: Job = Job {
    name: "sql",
    about: "Answer a SQL query",
    reads: "the tables that the query names",
    writes: "the query's rows",
    passes: "the records of the query's first step",
    example: "\"SELECT region, sum(amount) FROM 'orders.csv' GROUP BY 1\"",
    options: &[QUERY, FILE, SET, SKIP_BAD, BOUNDARIES, STEP, SIDE, JOIN_MEMORY, ONE_PART, CITIES],
    table_options: &[layouts::COMMON],
    inputs,
    prepare,
    steps: Some(wirings),
    ..Job::usual(configure)
};

/// On a command line it is given as a plain argument.
pub const QUERY: Opt = Opt::new("query", "QUERY", "The query").hidden();
pub const FILE: Opt =
    Opt::new("file", "FILE", "Read the query from this file").short('f').role(Role::Input);
const SET: Opt =
    Opt::new("set", "NAME=VALUE", "Give $NAME in the query this value; may repeat").repeated();
/// The default suits a task.
pub const JOIN_MEMORY: Opt =
    Opt::new("join-memory", "BYTES", "A join's side is held in memory if it fits this")
        .or("33554432")
        .hidden();
/// A task finds the files of `city` under other names than the query gives.
const CITIES: Opt = Opt::new("cities", "FILE", "Each file that the query gives to city, in order")
    .role(Role::Side)
    .repeated()
    .hidden();

fn text(options: &Options) -> Result<String> {
    match (options.text(&QUERY)?, options.get(&FILE)) {
        (Some(text), None) => Ok(text.into()),
        (None, Some(path)) => {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", Shown::path(path.as_ref())))?;
            Ok(text.trim_start_matches('\u{FEFF}').into())
        }
        _ => bail!(Usage("give the query, or a file that holds it with -f, but not both".into())),
    }
}

/// Reads `-f` into the options, so that the file is read only once.
pub fn take_query(options: &mut Options, argument: Option<&OsStr>) -> Result<()> {
    argument.inspect(|query| options.set(&QUERY, query));
    if options.has(&FILE) {
        options.set(&QUERY, text(options)?);
        options.remove(&FILE);
    }
    Ok(())
}

fn parse(options: &Options) -> Result<Query> {
    let values = options.all(&SET).into_iter().map(|pair| {
        let (name, value) = pair
            .as_encoded_bytes()
            .split_once_str("=")
            .ok_or_else(|| SET.refuse("write it as NAME=VALUE"))?;
        Ok((text_of(&SET, &name.to_os_str_lossy())?.to_owned(), value.to_vec()))
    });
    let known = layouts::COMMON.iter().map(|option| (option.name, option.value.is_empty()));
    let mut query = Query::parse(&text(options)?, values.collect::<Result<_>>()?, known.collect())?;
    for ((_, path), shipped) in query.city_files.iter_mut().zip(options.all(&CITIES)) {
        *path = shipped.as_encoded_bytes().into();
    }
    Ok(query)
}

/// The paths of the query's tables, or of those that its `--step` reads.
fn inputs(options: &Options) -> Result<Vec<PathBuf>> {
    match options.parse::<usize>(&STEP, "a step")? {
        Some(step) => Ok(wirings(options)?
            .into_iter()
            .nth(step)
            .context("the query has no such step")?
            .tables),
        None => Ok(paths(&parse(options)?)),
    }
}

fn paths(query: &Query) -> Vec<PathBuf> {
    let mut seen = std::collections::HashSet::new();
    query
        .tables
        .iter()
        .map(|table| table.path.clone())
        .filter(|path| seen.insert(path.clone()))
        .collect()
}

fn bind(
    options: &Options,
    mut sampler: Option<&mut dyn Sampler>,
) -> Result<(Vec<Table>, Relation)> {
    let query = parse(options)?;
    let paths = paths(&query);
    let tables = query.tables.iter().enumerate().map(|(number, name)| {
        let mut settings = layouts::settings(options, layouts::COMMON);
        settings.share(query.tables.len());
        settings.values.extend(name.settings.values.iter().cloned());
        let input = paths.iter().position(|path| *path == name.path).filter(|_| paths.len() > 1);
        let sampler = sampler.as_deref_mut().map(|sampler| (sampler as &mut dyn Sampler, input));
        let table =
            layouts::open(options, number, name.path.clone(), &settings, sampler, &query.names)?;
        // Several mappers in one pipe must agree, whatever the sizes of their inputs.
        Ok(Table { size: table.size.filter(|_| name.path.as_os_str() != "-"), ..table })
    });
    let mut tables = tables.collect::<Result<Vec<_>>>()?;
    let relation = query.bind(&mut tables)?;
    Ok((tables, relation))
}

fn prepare(options: &mut Options, sampler: &mut dyn Sampler) -> Result<()> {
    if !options.has(&LAYOUT) {
        let (tables, relation) = bind(options, Some(sampler))?;
        encodings::check(&relation.node)?;
        layouts::pin(options, tables.iter());
    }
    let files = parse(options)?.city_files.into_iter().map(|(_, path)| OsString::from_vec(path));
    options.set_all(&CITIES, files.collect());
    Ok(())
}

/// Every task plans the query again, and gets the same steps, since the layouts are pinned.
pub fn steps(options: &Options) -> Result<(Vec<PlanStep>, Vec<Heading>)> {
    let (_, Relation { node, columns }) = bind(options, None)?;
    let headings =
        columns.iter().map(|column| Heading { name: column.name.to_string(), of: column.of });
    let join_memory = options.parse(&JOIN_MEMORY, "a number of bytes")?.unwrap_or_default();
    let resources = cut::Resources { join_memory, has_one_part: options.has(&ONE_PART) };
    Ok((cut::steps(node, resources)?, headings.collect()))
}

fn wirings(options: &Options) -> Result<Vec<Wiring>> {
    let wiring = |step: &PlanStep| {
        let sides = step.probes().iter().map(|probe| probe.step).collect();
        let mut wiring = Wiring {
            sides,
            is_ranged: step.is_ordered(),
            has_one_group: step.has_one_group(),
            ..Wiring::default()
        };
        for feed in step.feeds() {
            match feed {
                Feed::Table(table) => wiring.tables.push(table.path.clone()),
                Feed::Step(step) => wiring.earlier.push(step),
            }
        }
        wiring
    };
    Ok(steps(options)?.0.iter().map(wiring).collect())
}

fn configure(options: &Options) -> Result<ConfiguredJob> {
    let (mut steps, headings) = steps(options)?;
    let number = match options.parse::<usize>(&STEP, "a step")? {
        Some(number) if number < steps.len() => number,
        None if steps.len() == 1 => 0,
        _ => bail!(Usage(format!(
            "this query takes {} Hadoop jobs, so run it with `mr-sim submit sql`",
            steps.len()
        ))),
    };
    if number + 1 < steps.len() {
        return Ok(ConfiguredJob::of_step(options, steps.swap_remove(number), RowFormat::Encoded));
    }
    let rows = RowFormat::Text(Writer::new(format::chosen(options)?, &headings));
    let labels =
        headings.iter().rposition(|heading| !heading.of.is_numeric()).map_or(1, |last| last + 1);
    let chart = Chart::of_groups(&headings, labels);
    Ok(ConfiguredJob {
        columns: headings,
        // Its order would be lost if the command were changed to have more reducers.
        route: if options.has(&ONE_PART) { Route::Ranges(Vec::new()) } else { Route::Hash },
        chart,
        ..ConfiguredJob::of_step(options, steps.swap_remove(number), rows)
    })
}
