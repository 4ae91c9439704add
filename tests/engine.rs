//! The engine as a user meets it: inputs, the output folder, full disks, signals and memory.

use crate::kit::Scratch;

const COUNT: &str = "mr-sim run wordcount --quiet";

/// Rows for `flow_sort`, which are out of order and take about 100 bytes each.
fn flow_rows(count: u32) -> String {
    format!(
        r#"awk 'BEGIN {{ for (n = 1; n <= {count}; n++) {{ up = n * 7919 % 100003;
            printf "1%080d\t%d\t1\t%d\n", n, up, up + 1 }} }}'"#
    )
}

#[test]
fn folders_globs_and_lists_skip_hidden_names() {
    let dir = Scratch::new();
    for name in ["a1", "a2", "b1", "_SUCCESS", ".swap", "_logs/x"] {
        dir.write(&format!("in/{name}"), name);
    }
    for input in ["in", "'in/*'", "'in/{a?,b[0-9]}'", "'in/a*,in/b1'"] {
        dir.sh(&format!("{COUNT} -i {input}")).prints("a1\t1\na2\t1\nb1\t1\n");
    }
    dir.sh(&format!("{COUNT} -i 'in/_S*'")).exits(1).says(&["in/_S*", "skipped"]);
    dir.sh(&format!("{COUNT} -i in/a1 -i 'in/c*'")).exits(1).says(&["in/c* matches no file"]);
    dir.sh(&format!("{COUNT} -i none -o out")).exits(1).says(&["none does not exist"]);
    assert!(!dir.path("out").exists());
}

#[test]
fn a_file_named_outright_is_that_file() {
    let dir = Scratch::new();
    dir.write("a[1],b", "odd").write("a1", "plain").write("b", "plain").write("_x", "hidden");
    dir.sh(&format!("{COUNT} -i 'a[1],b' -i _x")).prints("hidden\t1\nodd\t1\n");
}

#[test]
fn a_subfolder_needs_recursive() {
    let dir = Scratch::new();
    dir.write("in/a", "a").write("in/sub/deep/b", "b");
    dir.sh(&format!("{COUNT} -i in")).exits(1).says(&["in/sub", "--recursive"]);
    dir.sh(&format!("{COUNT} -i in --recursive")).prints("a\t1\nb\t1\n");
    dir.sh(&format!("ln -s .. in/sub/up; {COUNT} -i in --recursive")).exits(1).says(&["in/sub/up"]);
}

#[test]
fn pipes_and_compressed_files_are_read() {
    let dir = Scratch::new();
    dir.sh(&format!(
        "mkfifo fifo; echo a > fifo & echo a | gzip > in.gz
         echo a | {COUNT} -i - -i fifo -i <(echo a) -i in.gz"
    ))
    .prints("a\t4\n");
    dir.sh(&format!("{COUNT} -i - -i -")).exits(2).says(&["only once"]);
    dir.sh(&format!("{COUNT} -i - < in.gz")).exits(1).says(&["stdin", "compressed"]);
    let cut = dir.sh(&format!(
        "seq 99999 | gzip > all.gz; head -c 99999 all.gz > cut.gz; {COUNT} -i cut.gz"
    ));
    assert!(cut.exits(1).says(&["cut.gz", "truncated"]).rows().is_empty());
    dir.sh(&format!("touch in.lzo; {COUNT} -i in.lzo")).exits(1).says(&["in.lzo", "with lzo"]);
}

#[test]
fn an_overlong_line_is_refused_with_its_place() {
    let dir = Scratch::new();
    dir.sh(&format!("printf 'a\\nb\\n' > in; truncate -s 70M in; {COUNT} -i in"))
        .exits(1)
        .says(&["in, line 3", "64 MiB"]);
}

#[test]
fn overwrite_replaces_only_a_jobs_output_and_only_after_success() {
    let dir = Scratch::new();
    dir.write("old", "old").write("new", "new").write("bad.gz", "not gzip");
    dir.sh(&format!("{COUNT} -i old -o a/out --reducers 2; ls -A a a/out"))
        .prints("a:\nout\n\na/out:\n_SUCCESS\npart-00000\npart-00001\n");
    let refused = |arguments: &str, cause: &str| {
        dir.sh(&format!("{COUNT} {arguments}")).exits(1).says(&[cause]);
        dir.sh("ls -A a; cat a/out/part-*").prints("out\nold\t1\n");
    };
    refused("-i new -o a/out", "already exists");
    refused("-i bad.gz -o a/out --overwrite", "bad.gz");
    refused("-i a/out -o a/../a/out --overwrite", "holds the input");
    refused("-i - -o a/out --overwrite < a/out/part-00000", "holds the input");
    refused("-i new -o a --overwrite", "not a job's output");
    refused("-i new -o old --overwrite", "not a folder");
    dir.write("a/out/notes.txt", "mine");
    refused("-i new -o a/out --overwrite", "notes.txt");
    dir.sh(&format!(
        "rm a/out/notes.txt; {COUNT} -i new -o a/out/ --overwrite; ls -A a a/out; cat a/out/part*"
    ))
    .prints("a:\nout\n\na/out:\n_SUCCESS\npart-00000\nnew\t1\n");
}

#[test]
fn a_full_disk_is_an_error_that_leaves_nothing() {
    let dir = Scratch::new();
    dir.sh(&format!("mkdir tmp; {} > in", flow_rows(120_000))).exits(0);
    let sort = "mr-sim run flow_sort -i in --tmp tmp";
    dir.sh(&format!("ulimit -f 500; {sort} -o out"))
        .exits(1)
        .says(&["cannot write out/part-00000"]);
    dir.sh(&format!("ulimit -f 500; {sort} -o out --memory 16M"))
        .exits(1)
        .says(&["scratch file in tmp", "--tmp"]);
    dir.sh("ls -A . tmp").prints(".:\nin\ntmp\n\ntmp:\n");
    #[cfg(target_os = "linux")]
    dir.sh(&format!("{COUNT} -i <(echo a) > /dev/full")).exits(1).says(&["No space left"]);
}

#[test]
fn many_files_reducers_and_threads_fit_64_descriptors() {
    let dir = Scratch::new();
    for number in 0..2000 {
        dir.write(&format!("in/{number}"), format!("all w{number}"));
    }
    dir.sh(&format!(
        "ulimit -n 64; {COUNT} -i in -o out --reducers 1000 --threads 64 --memory 1G
         ls out | wc -l; cat out/part-* | wc -l; grep -h all out/part-*"
    ))
    .prints("1001\n2001\nall\t2000\n");
}

/// Starts a job that waits for input, and signals it once it has begun its output.
fn signalled(dir: &Scratch, meanwhile: &str, signal: &str) -> String {
    dir.sh(&format!(
        "mkdir -p work; mkfifo {signal}; {COUNT} -i {signal} -o work/out & exec 3> {signal}
         {meanwhile}
         kill -{signal} $!; wait $!; echo $?; ls -A work"
    ))
    .exits(0)
    .text()
}

#[test]
fn a_signal_leaves_no_output_and_the_job_can_be_run_again() {
    let dir = Scratch::new();
    dir.write("in", "a");
    assert_eq!(signalled(&dir, "", "INT"), "130\n");
    assert_eq!(signalled(&dir, "", "USR1"), "138\n");
    let rival = signalled(&dir, &format!("{COUNT} -i in -o work/out 2>&1"), "TERM");
    assert!(rival.ends_with("another job is writing it\n143\n"), "{rival}");
    assert_eq!(signalled(&dir, "", "KILL"), "137\n.out.mr-sim\n");
    dir.sh(&format!("{COUNT} -i in -o work/out; ls -A work; cat work/out/part-00000"))
        .prints("out\na\t1\n");
}

#[test]
fn a_hang_up_leaves_nothing_behind() {
    let dir = Scratch::new();
    // The tests themselves may run under `nohup`, and a shell cannot undo that.
    let default = "import os, signal, sys; signal.signal(1, signal.SIG_DFL); os.execvp(sys.argv[1], sys.argv[1:])";
    dir.sh(&format!(
        "mkdir work; mkfifo in; python3 -c '{default}' {COUNT} -i in -o work/out & exec 3>in
         kill -HUP $!; wait $!; echo $?; ls -A work"
    ))
    .prints("129\n");
}

#[test]
fn a_killed_ordered_job_leaves_no_scratch_file() {
    // The rows are more than a pipe holds, so the job is still running when the first has come.
    Scratch::new()
        .sh(&format!(
            "{} >in; mkdir tmp; mkfifo rows; mr-sim run flow_sort -i in --reducers 3 --tmp tmp >rows &
             exec 3<rows; read <&3; kill -KILL $!; wait $!; echo $?; ls -A tmp",
            flow_rows(20_000)
        ))
        .prints("137\n");
}

#[test]
fn overwriting_keeps_a_private_output_private() {
    let dir = Scratch::new();
    dir.write("in", "a");
    let run = format!("{COUNT} -i in -o out --overwrite --reducers");
    dir.sh(&format!(
        "umask 022; {run} 1; chmod 750 out; chmod 600 out/part-00000; {run} 2
         ls -ld out out/part* | cut -c1-10"
    ))
    .prints("drwxr-x---\n-rw-------\n-rw-------\n");
}

/// Runs a command, and prints its peak resident size in MiB.
#[cfg(target_os = "linux")]
const PEAK: &str = "import resource, subprocess, sys\nsubprocess.run(sys.argv[1:], check=True)\n\
                    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)\n";

#[cfg(target_os = "linux")]
#[test]
fn keeping_the_best_rows_stays_within_the_memory_bound() {
    let dir = Scratch::new();
    dir.write("peak.py", PEAK);
    let peak = |job: &str| -> u32 {
        let run = format!("python3 peak.py mr-sim run {job} -i in -o out --overwrite --threads 1");
        dir.sh(&run).exits(0).text().trim().parse().unwrap()
    };
    // Both rows are of one group, whose name is nearly as long as a line may be.
    let user = "x".repeat(63 << 20);
    dir.write("in", format!("{user}\ta\t5\n{user}\tb\t6\n"));
    let long_lines = peak("click_top --top 1 --memory 16M");
    assert!(dir.read("out/part-00000") == format!("{user}\t1970-01-01\tb\t6\n").as_bytes());
    assert!(long_lines <= 20 + 32 + 2 * 63, "{long_lines} MiB");
    let row = format!("k\t{user}\n");
    dir.write("in", &row);
    for job in ["top --rank 2:desc", "order --rank 1"] {
        let long_cell = peak(&format!("{job} --memory 16M"));
        assert!(dir.read("out/part-00000") == row.as_bytes());
        assert!(long_cell <= 20 + 32 + 2 * 63, "{job}: {long_cell} MiB");
    }
    // A group's room would grow by 64 MiB just after 2^20 rows. Nothing else here is large.
    dir.write("in", "v\t1\t1\t1\n".repeat(1_100_000));
    let large_top = peak("log_top --top 5000000 --memory 80M");
    assert!(large_top <= 100, "{large_top} MiB");
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_cell_is_held_only_twice() {
    // With this length, a third copy would pass the bound by far.
    const MIB: usize = 48;
    let (dir, long) = (Scratch::new(), "x".repeat(MIB << 20));
    dir.write("peak.py", PEAK);
    dir.write("words", format!("{long}a\n{long}b\n"));
    dir.write("clicks", format!("u\td\nd\t{long}\t5\nd\tb\t6\n"));
    dir.write("t.csv", format!("k,text,n,m\nk,s,6,y\nk,{long},5,z\n"));
    dir.write("t.jsonl", format!("{{\"k\":\"{long}\"}}\n"));
    dir.write("small.csv", "k,n\nk,1\n");
    for (command, expected) in [
        ("run wordcount -i words", "La\t1\nLb\t1\n"),
        ("run click_join -i clicks", "u\tb\t6\nu\tL\t5\n"),
        ("run group -i t.csv --by k --agg distinct:text", "k\t2\n"),
        ("run group -i t.jsonl --by k", "L\t1\n"),
        ("run top -i t.csv --by text --rank n", "k\ts\t6\ty\nk\tL\t5\tz\n"),
        ("run order -i t.csv --rank m:desc", "k\tL\t5\tz\nk\ts\t6\ty\n"),
        ("run join --left t.csv --right small.csv --on k", "k\ts\t6\ty\t1\nk\tL\t5\tz\t1\n"),
        ("sql \"SELECT text, count(*) OVER (PARTITION BY text) FROM 't.csv'\"", "s\t1\nL\t1\n"),
    ] {
        let run = format!("python3 peak.py mr-sim {command} -o out --overwrite --memory 16M");
        let peak: usize = dir.sh(&run).exits(0).text().trim().parse().unwrap();
        assert!(dir.read("out/part-00000") == expected.replace('L', &long).as_bytes(), "{command}");
        assert!(peak <= 20 + 32 + 2 * MIB, "{command}: {peak} MiB");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn sorting_more_than_the_memory_stays_within_the_bound() {
    let dir = Scratch::new();
    dir.write("peak.py", PEAK);
    let ran = dir.sh(&format!(
        "{} > in && python3 peak.py mr-sim run flow_sort -i in -o out --memory 16M --threads 64 &&
         sort -k4,4nr -k1,1 in | cmp - out/part-00000",
        flow_rows(600_000)
    ));
    let peak: u32 = ran.exits(0).says(&["spilled"]).text().trim().parse().unwrap();
    assert!(peak <= 16 + 4 + 32, "{peak} MiB");
}

#[test]
fn the_summary_counts_records_and_shows_what_was_skipped() {
    let dir = Scratch::new();
    dir.write("in", "phone\tup\tdown\n137\t1\t2\n137\t3\t4\n138\tx\t5\n");
    dir.sh("mr-sim run flow -i in --skip-bad").prints("137\t4\t6\t10\n").says(&[
        "2 records in, 1 row out, 2 lines skipped",
        "B/s",
        "header at in, line 1",
        "bad record at in, line 4",
    ]);
}

#[test]
fn wrong_engine_options_are_usage_errors() {
    let dir = Scratch::new();
    for (option, cause) in [
        ("--memory 15M", "16M"),
        ("--memory lots", "512M"),
        ("--threads 0", "--threads"),
        ("--tmp none", "no such folder"),
    ] {
        dir.sh(&format!("{COUNT} -i - {option}")).exits(2).says(&[cause]);
    }
}
