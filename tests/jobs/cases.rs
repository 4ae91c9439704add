//! Each row of `fixtures/cases.tsv` gives its expected bytes, however it is run.

use std::{env, fs};

use super::ways::{Chain, SHUFFLE};
use super::with_fixtures;
use crate::kit::{Scratch, repo};

/// Each chain with its expected parts.
fn cases() -> Vec<(Chain, Vec<Vec<u8>>)> {
    let list = fs::read_to_string(repo("fixtures/cases.tsv")).unwrap();
    let case = |line: &str| {
        let mut cells = line.split('\t').map(str::to_owned);
        let [jobs, inputs, options, expected, task_options] =
            std::array::from_fn(|_| cells.next().unwrap_or_default());
        let read = |name| fs::read(repo("fixtures").join(name)).unwrap();
        (Chain { jobs, inputs, options, task_options }, expected.split(' ').map(read).collect())
    };
    list.lines().skip(1).map(case).collect()
}

fn in_pipes(between: &str) {
    let scratch = with_fixtures();
    for (chain, parts) in cases() {
        scratch.sh(&chain.pipe(between)).prints(parts.concat());
    }
}

/// A locale that is not installed sorts as C does, and so would prove nothing.
fn in_pipes_under(locale: &str) {
    let sort = format!("LC_ALL={locale} sort");
    if Scratch::new().sh(&format!(r"printf 'B\na\n' | {sort}")).stdout == b"a\nB\n" {
        return in_pipes(&sort);
    }
    assert!(env::var("CI").as_deref() != Ok("true"), "the locale {locale} is not installed");
    eprintln!("skipped, since the locale {locale} is not installed");
}

#[test]
fn every_job_has_a_case() {
    let jobs: Vec<_> = cases().into_iter().map(|(chain, _)| chain.jobs).collect();
    let mappers = fs::read_dir(repo("src/bin")).unwrap().map(|it| it.unwrap().file_name());
    let names: Vec<_> = mappers
        .filter_map(|file| Some(file.to_str()?.strip_suffix("_map.rs")?.to_owned()))
        .collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(jobs.iter().flat_map(|chain| chain.split(',')).any(|job| job == name), "{name}");
    }
}

#[test]
fn under_run() {
    let scratch = with_fixtures();
    for (chain, parts) in cases() {
        assert!(chain.run(&scratch, "") == parts, "{chain:?}");
    }
}

#[test]
fn as_tasks_with_several_reducers() {
    let scratch = with_fixtures();
    for (chain, mut parts) in cases() {
        let written = chain.tasks(&scratch, parts.len().max(2) + 1, "");
        if let [whole] = &parts[..] {
            chain.assert_shares(&written, whole);
        } else {
            parts.push(Vec::new());
            assert!(written == parts, "{chain:?}");
        }
    }
}

#[test]
fn in_a_pipe_sorted_by_bytes() {
    in_pipes("sort");
}

#[test]
fn in_a_pipe_sorted_in_english() {
    in_pipes_under("en_US.UTF-8");
}

#[test]
fn in_a_pipe_sorted_in_chinese() {
    in_pipes_under("zh_CN.UTF-8");
}

#[test]
fn in_a_pipe_with_no_sort() {
    in_pipes("cat");
}

#[test]
fn in_a_shuffled_pipe() {
    in_pipes(SHUFFLE);
}
