//! How a failed job is explained, replayed and looked into.

use super::{JOB, script, small};
use crate::kit::{Ran, Scratch};

/// What follows `label` on its line of the explanation.
fn field(ran: &Ran, label: &str) -> String {
    let value = ran.stderr.lines().find_map(|line| line.trim_start().strip_prefix(label));
    value.unwrap_or_else(|| panic!("no {label} in {ran}")).trim().to_owned()
}

#[test]
fn a_failure_is_explained_briefly_and_its_replay_repeats_it() {
    let scratch = Scratch::new();
    scratch.write("in/it's a", "1\n2\n3\n4\nbad\n6\n7\n8\n");
    let body = r#"while read -r line; do
            [ $line = bad ] && { seq 20 >&2; echo "$WHY at $map_input_start" >&2; exit 3; }; echo $line
        done"#;
    script(&scratch, "src/m.sh", body);
    let job = format!("-D mapreduce.job.maps=3 -files src/m.sh#m {JOB} -mapper m -cmdenv WHY=坏");
    let ran = scratch.sh(&format!("mr-sim streaming {job}")).exits(1);
    let explanation = &ran.stderr[ran.stderr.find("mr-sim: ").unwrap()..];
    let expected = "mr-sim: task map-00001 failed: the mapper exited with status 3\n  \
        command: m\n  input:   in/it's a, bytes 6-12; it had read 1 line\n  stderr:  17\n";
    assert!(explanation.starts_with(expected) && explanation.lines().count() == 9, "{ran}");
    scratch.sh(&field(&ran, "replay:")).exits(1).says(&["map-00001: 坏 at 6", "status 3"]);
    scratch.sh(&format!("mr-sim streaming --replay map-2 {job}")).prints("7\t\n8\t\n");
    scratch
        .sh(&format!("mr-sim streaming --replay map-1 --keep k {job}; cat k/*.input"))
        .prints("bad\n6\n");
    scratch
        .sh(&format!("mr-sim streaming --replay map-3 {job}"))
        .exits(1)
        .says(&["no task map-00003"]);
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_reducer_is_replayed_on_its_own_partition() {
    let scratch = small();
    let reducer = "-reducer 'sh -c \"cat; exit $mapreduce_task_partition\"' -numReduceTasks 2";
    let ran = scratch.sh(&format!("mr-sim streaming {JOB} -mapper cat {reducer}")).exits(1);
    let replayed = scratch.sh(&field(&ran, "replay:")).exits(1).says(&["reduce-00001 failed"]);
    assert_eq!(replayed.text(), "b\t1\n");
}

#[test]
fn the_usual_causes_get_their_fix() {
    for (content, mapper, fix) in [
        ("import sys\nprint(1)\n", "m.py", "no shebang line"),
        ("#!/no/such/python\n", "m.py", "the interpreter /no/such/python"),
        ("#!/usr/bin/env no-such-perl\n", "m.py", "the interpreter no-such-perl"),
        ("", "python0.9", "python3 is"),
        ("", "no-such-program", "neither in the task's folder nor on PATH"),
        ("", "org.example.WordMapper", "Java class"),
        ("", "'grep nothing'", "stream.non.zero.exit.is.failure=false"),
        ("print 1\n", "'python3 m.py'", "Python 2"),
        ("import helper\n", "'python3 m.py'", "-cmdenv PYTHONPATH=."),
        ("", "cat -reducer 'sh -c \"read line\"' -numReduceTasks 3", "allow for empty input"),
    ] {
        let scratch = small();
        scratch.write("src/m.py", content).write("src/helper.py", "");
        let command =
            format!("mr-sim streaming -files src/m.py,src/helper.py {JOB} -mapper {mapper}");
        let ran = scratch.sh(&command).exits(1);
        assert!(field(&ran, "fix:").contains(fix), "{ran}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_fix_that_is_a_command_mends_the_job() {
    for (content, job) in [
        ("#!/bin/sh\r\ncat\r\n", "-files src/m $JOB -mapper m"),
        ("cat\r\n", "-files src/m $JOB -mapper 'sh m'"),
        ("\u{FEFF}#!/usr/bin/env python3\nprint(1)\n", "-files src/m $JOB -mapper m"),
        ("#!/bin/sh\ncat\n", "$JOB -mapper $PWD/src/m"),
        ("#!/bin/sh\ncat\n", "$JOB -mapper 'bash -o pipefail -c \"cat | src/m\"'"),
    ] {
        let scratch = small();
        scratch.write("src/m", content);
        let command = format!("JOB='{JOB}'; mr-sim streaming {job}");
        let fix = field(&scratch.sh(&command).exits(1), "fix:");
        scratch.sh(fix.split_once(": ").unwrap().1).exits(0);
        scratch.sh(&command).exits(0);
    }
}

#[test]
fn a_pipeline_with_no_shell_is_rewritten() {
    let scratch = small();
    let mapper = r#""cut -f2 | awk '{ print \$1 * 2 }'""#;
    let fix =
        field(&scratch.sh(&format!("mr-sim streaming {JOB} -mapper {mapper}")).exits(1), "fix:");
    let mended = fix.split_once("write ").unwrap().1;
    scratch.sh(&format!("mr-sim streaming {JOB} {mended} && cat out/*0")).prints("2\t\n4\t\n");
}

#[test]
fn an_ordinary_failure_gets_no_false_fix() {
    let scratch = small();
    scratch.write("m.py", "raise SystemExit(1)\r\n").write("plain", "cat; exit 1\n");
    for mapper in ["'python3 m.py'", "plain", "\"sh -c 'exit 1' '|'\""] {
        let ran = scratch.sh(&format!("mr-sim streaming {JOB} -mapper {mapper}")).exits(1);
        assert!(!ran.stderr.contains("fix:"), "{ran}");
    }
}

#[test]
fn stderr_is_shown_even_when_quiet_and_stays_text() {
    let scratch = small();
    script(
        &scratch,
        "m",
        r"cat; printf 'a\033[2J\tb\xff\nreporter:counter:G,n, 1\nreporter:status:x\nend' >&2",
    );
    let ran = scratch.sh(&format!("mr-sim streaming --quiet {JOB} -mapper m")).exits(0);
    let expected =
        "map-00000: a\\x1b[2J\tb\\xff\nmap-00000: reporter:counter:G,n, 1\nmap-00000: end\n";
    assert_eq!(ran.stderr, expected);
}

#[test]
fn counters_are_limited_over_the_whole_job() {
    let scratch = small();
    script(
        &scratch,
        "m",
        "cat; for n in $(seq $1 $2); do echo reporter:counter:G${3+$n},c$n,1; done >&2",
    );
    let run = |options: &str, roles: &str| {
        scratch.sh(&format!("rm -rf out; mr-sim streaming {options} {JOB} {roles}"))
    };
    run("", "-mapper 'm 1 60' -reducer 'm 60 112'").exits(0).says(&["\t\tc60=2\n"]);
    run("", "-mapper 'm 1 60' -reducer 'm 60 113'").exits(1).says(&["too many counters", "120"]);
    run("", "-mapper 'm 1 48 groups'").exits(1).says(&["too many counter groups"]);
    run("-D mapreduce.job.counters.max=300", "-mapper 'm 1 200'").exits(0);
}

#[test]
fn a_damaged_input_is_named_rather_than_the_mapper() {
    let scratch = small();
    scratch
        .sh(&format!(
            "seq 99999 | gzip | head -c 9999 >in/b.gz; mr-sim streaming {JOB} -mapper cat"
        ))
        .exits(1)
        .says(&["task map-00001 failed: cannot read in/b.gz", "truncated"]);
}

#[test]
fn keep_saves_each_stage_and_overwrites_nothing() {
    let scratch = small();
    scratch.write("in/b", "c\t3\n");
    let job = format!(
        "mr-sim streaming --keep kept {JOB} -mapper cat -reducer 'wc -l' -numReduceTasks 2"
    );
    scratch.sh(&format!("{job} && cd kept && grep '' *")).prints(
        "map-00000.output:b\t1\nmap-00000.output:a\t2\nmap-00001.output:c\t3\n\
         reduce-00000.input:a\t2\nreduce-00000.input:c\t3\nreduce-00001.input:b\t1\n",
    );
    scratch.sh(&format!("rm -r out; {job}")).exits(1).says(&["--keep kept is not empty"]);
}

#[test]
fn a_replay_works_outside_the_script_that_failed() {
    let scratch = small();
    let body = "mkdir 'sub dir'; cd sub*; echo 'cat; exit 4' >m; hadoop fs -put ../in /data
        mapred streaming -input hdfs:///data -output /out -mapper m";
    script(&scratch, "run.sh", body);
    let ran = scratch.sh("mr-sim exec -- ./run.sh").exits(1);
    let replayed = scratch.sh(&field(&ran, "replay:")).exits(1).says(&["status 4"]);
    assert_eq!(replayed.text(), "b\t1\na\t2\n");
}
