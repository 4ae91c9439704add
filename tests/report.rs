//! `--report`. How the page looks in a browser is tested by scripts/test-report.

use crate::kit::Scratch;

/// The words of the page's first section of that class, without markup.
#[track_caller]
fn section(scratch: &Scratch, class: &str) -> String {
    let page = String::from_utf8(scratch.read("r.html")).unwrap();
    let (_, rest) = page.split_once(&format!(" class=\"{class}\">")).expect(class);
    let body = rest.split("</section>").next().unwrap();
    let texts = body.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn shows(scratch: &Scratch, class: &str, phrase: &str) {
    let words = section(scratch, class);
    assert!(words.contains(phrase), "{words}\n--- expected\n{phrase}");
}

#[test]
fn a_chain_shows_each_step_and_prints_the_same_rows() {
    let scratch = Scratch::new();
    scratch.write("in", "phone,up,down\n137,1,2\n138,1000,2000\n137,3,4\n137,x,0\n137,0,0\n");
    let ran = scratch.sh("mr-sim run flow,flow_sort -i in --skip-bad --report r.html");
    ran.prints("138\t1000\t2000\t3000\n137\t4\t6\t10\n");
    shows(&scratch, "chart", "Top 2 by total phone 138 3,000 137 10");
    shows(&scratch, "hot-keys", "137 3 (75.0%) 138 1 (25.0%)");
    shows(&scratch, "rows", "2 of 2 phone up down total 137 4 6 10");
    shows(&scratch, "skipped", "in, line 5");
    shows(&scratch, "timeline", "1 map 1 reduce");
    shows(&scratch, "status", "Succeeded");
    assert_eq!(scratch.sh("grep -o '<article>' r.html").text().lines().count(), 2);
}

#[test]
fn days_are_charted_in_order_with_their_areas_added_up() {
    let scratch = Scratch::new();
    scratch.write("in", "11,a,1,20171225\n12,b,1,20171225\n11,c,1,20171224\n11,c,2,20171224\n");
    scratch.sh("mr-sim run ad_ctr -i in -o out --reducers 3 --report r.html").exits(0);
    shows(&scratch, "chart", "views by day 1 2 20171224 20171225");
    shows(&scratch, "hot-keys", "20171224 · 11 2 (50.0%)");
    shows(&scratch, "reducers", "the busiest of 3");
}

#[test]
fn a_group_is_charted_by_its_first_result() {
    let scratch = Scratch::new();
    scratch.write("in", "shop,amount\na,-1\nb,2.25\nc,10\nb,0.25\n");
    scratch.sh("mr-sim run group -i in --by shop --agg sum:amount,count --report r.html").exits(0);
    shows(&scratch, "chart", "shop c 10 b 2.5 a -1");
}

#[test]
fn encoded_keys_are_shown_as_people_know_them() {
    for (job, line, key) in [
        ("flow_province", "13800,1,2", "13800"),
        ("age_score", "An,30,female,9", "female"),
        ("click_top", "u7\tkettle\t2021-03-02 10:00:00", "u7 · 2021-03-02"),
        ("click_join", "u7,laptop", "laptop"),
        ("log_count", "203.0.113.9,10/Nov/2016:00:01:02 +0800,10,54,video,87", "video · 87"),
        ("movie_top", "1234::5::4.5::978300005", "1234"),
        ("movie_top", "007::5::4.5::978300005", "007"),
        ("movie_top", "ann::5::4.5::978300005", "ann"),
    ] {
        let scratch = Scratch::new();
        scratch.write("in", line).sh(&format!("mr-sim run {job} -i in --report r.html")).exits(0);
        shows(&scratch, "hot-keys", &format!("fold them {key} 1 (100.0%)"));
    }
}

#[test]
fn a_streaming_job_shows_its_keys_counters_and_compressed_rows() {
    let scratch = Scratch::new();
    scratch.write("map.sh", "cat; echo 'reporter:counter:Mine,<b>,-1234' >&2");
    let job = "seq 70000 | cat - <(yes 69999 | head -4) > in
        mr-sim streaming --report r.html -D mapreduce.output.fileoutputformat.compress=true \
        -input in -output out -mapper 'sh map.sh' -reducer uniq -cmdenv TOKEN=hush";
    scratch.sh(job).exits(0);
    shows(&scratch, "hot-keys", "reducers 69999 5 (0.0%)");
    shows(&scratch, "reducers", "part 0 70,004");
    shows(&scratch, "counters", "Mine &lt;b&gt; -1,234");
    shows(&scratch, "rows", "10 of 70,000 1 10 100");
    scratch.sh("grep hush r.html").exits(1);
}

#[test]
fn a_failure_is_reported_and_keeps_its_exit_status() {
    let scratch = Scratch::new();
    scratch.write("in", "137,1,2\n138,x,2\n").write("fail.sh", "echo 'no <luck>' >&2; exit 3");
    scratch.sh("mr-sim run flow -i in -o out --report r.html").exits(1);
    shows(&scratch, "failure", "in, line 2");
    let job = "mr-sim streaming --report r.html -output out -mapper cat -cmdenv TOKEN=hush";
    scratch.sh(&format!("{job} -input in -reducer 'sh fail.sh'")).exits(1);
    shows(&scratch, "failure", "no &lt;luck&gt;");
    shows(&scratch, "timeline", "failed");
    scratch.sh("grep hush r.html").exits(1);
    scratch.sh(&format!("{job} -input missing")).exits(5);
    shows(&scratch, "failure", "missing");
    scratch.sh("mr-sim run flow --top 3 -i in --report r.html").exits(2);
    shows(&scratch, "failure", "--top");
}

#[test]
fn a_bad_path_is_refused_before_the_job_runs() {
    let scratch = Scratch::new();
    let job = "mr-sim run wordcount -i in -o out --report";
    scratch.write("in", "a\n").sh(&format!("{job} in")).exits(2).says(&["not an earlier report"]);
    scratch.sh(&format!("{job} nowhere/r.html")).exits(1).says(&["nowhere/r.html"]);
    scratch.sh("ls; cat in").prints("in\na\n");
}

#[test]
fn the_page_stays_small_with_many_tasks_and_reducers() {
    let scratch = Scratch::new();
    let job = "mr-sim gen flow --rows 3000 > in
        mr-sim run flow -i in --threads 2 --split-size 100 --reducers 3000 --report r.html";
    scratch.sh(job).exits(0);
    shows(&scratch, "timeline", "3,000 reduce");
    assert!(scratch.read("r.html").len() < 200_000);
}
