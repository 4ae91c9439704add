//! Compares the job on one reducer and on several, and finds what the partitioning breaks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::compare::{Difference, only_in, same_but_for_frames};
use super::finding::{Finding, Kind};
use super::lab::{Lab, Run};
use super::trial::{Mend, Trial};
use crate::record::show::Shown;

/// How many a job that asks for one is also tried with.
const SEVERAL: u32 = 3;

/// What scripts put between the fields of a key.
const SEPARATORS: &[&str] = &["\t", " ", ",", "|", ":", ";", "#", "_", "-", ".", "/", "^", "@"];
const MOST_FIELDS: usize = 4;
const MOST_MENDS: usize = 8;

pub fn other_count(plain: &Trial) -> Trial {
    plain.with_reducers(if plain.reducers == 1 { SEVERAL } else { plain.reducers.min(1) })
}

pub fn examine(lab: &Lab) -> Result<Option<Finding>> {
    let plain = lab.plain();
    let is_asked = plain.reducers > 1;
    let (one, several) = match other_count(&plain) {
        other if is_asked => (other, plain),
        other => (plain, other),
    };
    let (single, spread) = (lab.run(&one)?, lab.run(&several)?);
    let difference = Difference::between(&single, &spread);
    if is_asked
        && difference == Difference::Order
        && lab.work.comparator.is_some()
        && lab
            .work
            .properties
            .keys()
            .all(|it| !it.contains("partition.keypartitioner") && !it.ends_with("for.partition"))
    {
        return Ok(Some(Finding::note(
            Kind::LineOrder,
            "Each part is sorted by itself, so the parts together are not in order.",
            "for one sorted list, use -numReduceTasks 1",
        )));
    }
    // A job may have good reason to insist on its count, or to print its part's number.
    if !difference.matters()
        || single.result.is_err()
        || lab.sources.mention_any(&["task_partition"])
    {
        return Ok(None);
    }
    let (one_when, several_when) =
        ("with 1 reducer", format!("with {} reducers", several.reducers));
    let whens = [one_when, &several_when];
    if let Some(finding) = last_group(lab, &single, &spread, several.reducers) {
        return Ok(Some(finding.with(lab.unshrunk(&[one, several])?.example(lab, &whens))));
    }
    // Finding the cause takes many runs, which a job that is sound as written should not wait for.
    let mut finding = match scatter(lab, &one, &several, is_asked)? {
        Some(finding) => finding,
        None if spread
            .failure()
            .is_some_and(|it| spread.reducer_records.get(it.task.number) == Some(&0)) =>
        {
            Finding::fault(
                Kind::EmptyPartition,
                "No key goes to one of the reducers. Hadoop starts it all the same, and it fails.",
                "have the reducer allow for empty input, where there is no first line and no last key",
            )
        }
        None if same_but_for_frames(&single, &spread, true) => Finding::note(
            Kind::Reducers,
            "Every reducer writes its own heading or total, which covers only its part.",
            "for a single one, use -numReduceTasks 1, or a counter for the total",
        ),
        None => Finding::fault(
            Kind::Reducers,
            "The result changes with the number of reducers: each sees only some of the keys, so a \
             ranking, a total or a share over all keys comes out once for each part.",
            "use -numReduceTasks 1, or merge the parts in a second job that has one reducer",
        ),
    };
    if !is_asked {
        finding.cause = format!("Only with more reducers than the job asks for: {}", finding.cause);
        return Ok(Some(finding.only_if(false)));
    }
    let trials = [one, several];
    let evidence = match finding.kind {
        Kind::NoSeparator | Kind::KeyTooWide => lab.contrast(&trials[0], &trials[1])?,
        _ if same_but_for_frames(&single, &spread, true) => return Ok(Some(finding)),
        _ => lab.shrunk(&trials, |runs: &[Arc<Run>]| {
            Difference::between(&runs[0], &runs[1]).matters()
        })?,
    };
    Ok(Some(finding.with(evidence.example(lab, &whens))))
}

/// A reducer that never prints its last group loses one with a single reducer too.
fn last_group(lab: &Lab, single: &Run, spread: &Run, reducers: u32) -> Option<Finding> {
    let keys: BTreeSet<_> = single.mapped(lab.work).into_iter().map(|(key, _)| key).collect();
    let lasts: BTreeMap<_, _> =
        keys.iter().map(|key| (lab.work.partitioner.reducer(key, reducers), key)).collect();
    let is_about = |row: &[u8], key: &[u8]| {
        row.strip_prefix(key)
            .is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphanumeric))
    };
    let (all, fewer, last) = (single.rows(), spread.rows(), keys.last()?);
    let lost = only_in(&all, &fewer);
    let forgets = spread.result.is_ok()
        && only_in(&fewer, &all).is_empty()
        && lost.iter().all(|row| lasts.values().any(|key| is_about(row, key)))
        && !all.iter().any(|row| is_about(row, last));
    forgets.then(|| {
        let cause = format!(
            "Each reducer leaves out the last key that it reads, so `{}` is missing even with one.",
            Shown(last)
        );
        Finding::fault(
            Kind::LastGroup,
            cause,
            "print the last key's result after the reducer's loop",
        )
    })
}

/// Some first fields of the keys, which the reducer may take for its groups.
struct Grouping {
    separator: &'static str,
    fields: usize,
    /// One that goes to more than one reducer.
    scattered: Vec<u8>,
}

/// Looks for a group that reaches several reducers, and for options that mend the result.
fn scatter(lab: &Lab, one: &Trial, several: &Trial, is_asked: bool) -> Result<Option<Finding>> {
    let records = lab.run(one)?.mapped(lab.work);
    let keys: BTreeSet<_> = records.iter().map(|(key, _)| key.as_slice()).collect();
    let groupings = SEPARATORS.iter().flat_map(|&separator| {
        let keys = &keys;
        (1..=MOST_FIELDS).filter_map(move |fields| {
            let mut homes = BTreeMap::new();
            let scattered = keys.iter().find_map(|key| {
                let group = &key[..key.find_iter(separator).nth(fields - 1)?];
                let reducer = lab.work.partitioner.reducer(key, several.reducers);
                (*homes.entry(group).or_insert(reducer) != reducer).then(|| group.to_vec())
            })?;
            Some(Grouping { separator, fields, scattered })
        })
    });
    let has_values = records.iter().any(|(_, value)| !value.is_empty());
    let mends = groupings.flat_map(|grouping| {
        let cut = (!has_values && grouping.separator != "\t").then(|| cut_at(&grouping));
        let mends = cut.into_iter().chain([partition_by(lab, &grouping)]);
        Vec::from_iter(mends.map(|mend| (grouping.scattered.clone(), grouping.separator, mend)))
    });
    for (group, separator, mend) in mends.take(if is_asked { MOST_MENDS } else { 1 }) {
        let mended = several.but(|it| it.mend = mend.clone());
        let (single, spread) = (lab.run(one)?, lab.run(&mended)?);
        // Sending everything to one reducer mends any job, and explains nothing.
        let is_spread = spread.reducer_records.iter().filter(|&&count| count > 0).count() > 1;
        let agrees = !Difference::between(&single, &spread).matters()
            || same_but_for_frames(&single, &spread, true);
        if !agrees || !(is_spread || separator == "\t" || !has_values) {
            continue;
        }
        let (kind, why) = match has_values || separator == "\t" {
            true => (
                Kind::KeyTooWide,
                "Hadoop partitions by more of the key than the reducer groups by",
            ),
            false => (
                Kind::NoSeparator,
                "The mapper's lines lack the key separator, so the whole line is the key",
            ),
        };
        let cause =
            format!("{why}, and the records of `{}` reach different reducers.", Shown(&group));
        return Ok(Some(Finding::fault(kind, cause, format!("add {}", mend.words()))));
    }
    Ok(None)
}

/// Makes the group the key, and hands the reducer the lines as the mapper printed them.
fn cut_at(grouping: &Grouping) -> Mend {
    let mend = Mend::default()
        .define("stream.map.output.field.separator", grouping.separator)
        .define("stream.reduce.input.field.separator", grouping.separator);
    match grouping.fields {
        1 => mend,
        fields => mend.define("stream.num.map.output.key.fields", fields),
    }
}

fn partition_by(lab: &Lab, &Grouping { separator, fields, .. }: &Grouping) -> Mend {
    let (separator_name, count_name) =
        ("mapreduce.map.output.key.field.separator", "num.key.fields.for.partition");
    let mut mend = Mend::default();
    if lab.work.properties.get(separator_name).map_or("\t", String::as_str) != separator {
        mend = mend.define(separator_name, separator);
    }
    mend = match lab.work.properties.contains_key(count_name) {
        true => mend.define(count_name, fields),
        false => mend.define("mapreduce.partition.keypartitioner.options", format!("-k1,{fields}")),
    };
    if lab.job.arguments.has("partitioner") { mend } else { mend.partitioned() }
}
