//! Models of the jobs that read logs of known layouts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Chain, Modelled, Row, TEXTS, Trial, best, holds, printed, row};

fn chain(jobs: &str, inputs: String, options: String) -> Chain {
    Chain { jobs: jobs.into(), inputs, options, ..Chain::default() }
}

fn whole(cell: &str) -> u64 {
    cell.parse().unwrap()
}

/// Adds up the numbers of equal keys, into rows of both.
fn summed<const N: usize>(items: impl IntoIterator<Item = (Row, [u64; N])>) -> Vec<Row> {
    let mut sums = BTreeMap::<Row, [u64; N]>::new();
    for (key, numbers) in items {
        let sum = sums.entry(key).or_insert([0; N]);
        (0..N).for_each(|at| sum[at] += numbers[at]);
    }
    sums.into_iter().map(|(key, sum)| [key, sum.map(|it| it.to_string()).into()].concat()).collect()
}

/// Ranks rows by their last cell, and then their first.
fn ranked(trial: &mut Trial, jobs: &str, inputs: String, mut rows: Vec<Row>) -> Modelled {
    let (order, sign) = trial.pick(&[("", -1), ("--order desc", -1), ("--order asc", 1)]);
    rows.sort_by_key(|row| (sign * i128::from(whole(&row[row.len() - 1])), row.clone()));
    (chain(jobs, inputs, order.into()), vec![rows])
}

#[test]
fn wordcount() {
    holds(|trial| {
        let lines = trial.many(|trial| {
            let words =
                (0..trial.number(1..=9)).map(|_| trial.text() + trial.pick(&[" ", " \x0c", ""]));
            words.collect::<String>()
        });
        trial.save("in", &lines);
        let words = lines.iter().flat_map(|line| line.split([' ', '\t', '\x0b', '\x0c']));
        let rows = summed(words.filter(|word| !word.is_empty()).map(|word| (row![word], [1])));
        (chain("wordcount", "in".into(), String::new()), vec![rows])
    });
}

/// The files of a traffic log in all its layouts, and `flow`'s rows for them.
fn traffic(trial: &mut Trial) -> (String, Vec<Row>) {
    let records = trial.many(|trial| {
        let start = trial.pick(&["137", "138", "139", "13", "013", "1370000000000000000000"]);
        let most = trial.pick(&[1, 1000, 1 << 50]);
        (format!("{start}{}", trial.number(0..=11)), trial.number(0..=most), trial.number(0..=most))
    });
    let lines = records.iter().map(|(phone, up, down)| match trial.number(0..=4) {
        0 => row![phone, up, down],
        1 => row![phone, up, down, up + down],
        2 => row![7, phone, "10.0.0.1", up, down, 404],
        3 => row![1363157985066u64, phone, "00-FD:CMCC", "10.0.0.1", "", "", 4, 7, up, down, 200],
        _ => row![1363157985066u64, phone, "00-FD:CMCC", "10.0.0.1", "a.cn", 4, 7, up, down, 200],
    });
    let lines = lines.collect();
    let header = trial.pick(&["phone,up,down", "手机号,上行流量,下行流量,总流量"]);
    let sums = records.iter().map(|(phone, up, down)| (row![phone], [*up, *down, up + down]));
    (trial.log("in", header, lines), summed(sums))
}

#[test]
fn flow() {
    holds(|trial| {
        let (inputs, rows) = traffic(trial);
        (chain("flow", inputs, String::new()), vec![rows])
    });
}

#[test]
fn flow_sort() {
    holds(|trial| {
        let (inputs, mut rows) = traffic(trial);
        if trial.one_in(2) {
            return ranked(trial, "flow,flow_sort", inputs, rows);
        }
        rows.extend_from_within(..rows.len() / 2);
        let inputs = trial.log("sums", "Phone,Up,Down,Total", rows.clone());
        ranked(trial, "flow_sort", inputs, rows)
    });
}

#[test]
fn flow_province() {
    holds(|trial| {
        let (inputs, rows) = traffic(trial);
        trial.scratch.write("prefixes", "13 z\n1371 y\n137 x\n01 z\n");
        let (options, prefixes) = trial.pick(&[
            ("", &[("137", 0), ("138", 1), ("139", 2)][..]),
            ("--prefixes prefixes", &[("1371", 1), ("137", 2), ("13", 0), ("01", 0)]),
        ]);
        let mut parts = vec![Vec::new(); 4];
        for row in rows {
            let found = prefixes.iter().find(|(prefix, _)| row[0].starts_with(prefix));
            parts[found.map_or(3, |&(_, part)| part)].push(row);
        }
        (chain("flow_province", inputs, options.into()), parts)
    });
}

/// The files of an ad log, the options, and the date, area, views and clicks of each kept event.
fn ads(trial: &mut Trial) -> (String, String, Vec<(Row, [u64; 2])>) {
    let only = trial.pick(&[None, None, Some("20161202")]);
    let mut events = Vec::new();
    let records = trial.many(|trial| {
        let date = (trial.number(2016..=2017), trial.pick(&[2, 12]), trial.number(1..=3));
        let (area, kind) = (trial.text(), trial.pick(&[1, 1, 1, 2, 0, 12]));
        let day = format!("{}{:02}{:02}", date.0, date.1, date.2);
        if only.is_none_or(|only| only == day) {
            events.push((row![day, printed(&area)], [u64::from(kind == 1), u64::from(kind == 2)]));
        }
        row![area, trial.text(), kind, trial.date(date)]
    });
    let options = only.map_or("", |_| "--day 2016/12/2");
    (trial.log("in", "area_id,userId,view-type,日期", records), options.into(), events)
}

#[test]
fn ad_pv_and_ad_pv_sort() {
    holds(|trial| {
        let (inputs, options, events) = ads(trial);
        let rows = summed(events.into_iter().map(|(key, [views, _])| (row![key[0]], [views])));
        if options.is_empty() && !trial.one_in(3) {
            return ranked(trial, "ad_pv,ad_pv_sort", inputs, rows);
        }
        (chain("ad_pv", inputs, options), vec![rows])
    });
}

#[test]
fn ad_ctr() {
    holds(|trial| {
        let (inputs, options, events) = ads(trial);
        let mut rows = summed(events);
        for row in &mut rows {
            let thousandths = (whole(&row[3]) * 100_000).checked_div(whole(&row[2]));
            let hundredths = thousandths.map(|it| (it + 5) / 10);
            row.push(
                hundredths.map_or("n/a".into(), |it| format!("{}.{:02}%", it / 100, it % 100)),
            );
        }
        (chain("ad_ctr", inputs, options), vec![rows])
    });
}

#[test]
fn age_score() {
    holds(|trial| {
        let records = trial.many(|trial| {
            let gender = trial.pick(&["male", "Male", "FEMALE", "男", "É", "Aé"]);
            let age = trial.pick(&[0, 9, 10, 20, 21, 50, 51, 150]);
            row![trial.text(), age, gender, trial.pick(&[0, 9, 100])]
        });
        let (options, limits) =
            trial.pick(&[("", &[20, 50][..]), ("--bands 0,9,149", &[0, 9, 149])]);
        let mut parts = vec![Vec::new(); limits.len() + 1];
        for record in &records {
            let gender =
                if record[2].is_ascii() { record[2].to_lowercase() } else { record[2].clone() };
            let band = limits.iter().filter(|&&limit| whole(&record[1]) > limit).count();
            parts[band].push(row![printed(&record[0]), record[1], gender, record[3]]);
        }
        let parts = parts.into_iter().map(|mut rows| {
            rows.sort_by_key(|it| {
                (it[2].clone(), Reverse(whole(&it[3])), it[0].clone(), whole(&it[1]))
            });
            best(rows, 1, |row| row[2].clone())
        });
        let inputs = trial.log("in", "name,age,sex,score", records);
        (chain("age_score", inputs, options.into()), parts.collect())
    });
}

/// A click as `click_join` prints it, with its epoch second and the day of March 2021 as written.
struct Click {
    device: String,
    row: Row,
    second: u64,
    day: u64,
    has_zone: bool,
}

/// The last midnight of February 2021.
const MARCH_0: u64 = 1_614_470_400;

fn clicks(trial: &mut Trial) -> (String, Vec<Click>) {
    let devices = ["d", "d1", "d 2", "d\x01", "D", "设备甲", "unowned"];
    let users: Vec<_> = devices[1..].iter().map(|_| trial.pick(&TEXTS[..9])).collect();
    let mut clicks = Vec::new();
    let records = trial.many(|trial| {
        let at = trial.number(0..=if clicks.is_empty() { 0 } else { 6 }) as usize;
        let (day, hour) = (trial.number(2..=3), trial.pick(&[0, 7, 16, 23]));
        let second = MARCH_0 + day * 86_400 + hour * 3600;
        let (time, second, has_zone) = trial.pick(&[
            (format!("2021-03-{day:02} {hour:02}:00:00"), second, false),
            (format!("2021/3/{day} {hour}:00"), second, false),
            (format!("202103{day:02}{hour:02}00"), second, false),
            (format!("2021-03-{day:02}T{hour:02}:00:00+07:00"), second - 7 * 3600, true),
            (format!("{second}"), second, true),
            (format!("{second}000"), second, true),
        ]);
        let (ad, user) = (trial.text(), users.get(at).unwrap_or(&"null"));
        let row = row![printed(user), printed(&ad), time];
        clicks.push(Click { device: devices[at].into(), row, second, day, has_zone });
        row![devices[at], ad, time]
    });
    let owners = users.iter().zip(devices).map(|(user, device)| row![user, device]);
    let owners = owners.cycle().take(9).chain([row!["idle", "d9"]]).collect();
    let files = [
        trial.log("clicks", "device,ad,time", records),
        trial.log("owners", "user,device", owners),
    ];
    let first = trial.number(0..=1) as usize;
    (format!("{} {}", files[first], files[1 - first]), clicks)
}

#[test]
fn click_join() {
    holds(|trial| {
        let (inputs, mut clicks) = clicks(trial);
        clicks.sort_by_key(|click| (click.device.clone(), click.row.join("\t")));
        let rows = clicks.into_iter().map(|click| click.row).collect();
        (chain("click_join", inputs, String::new()), vec![rows])
    });
}

#[test]
fn click_top() {
    holds(|trial| {
        let (inputs, clicks) = clicks(trial);
        let (count, zone) = (trial.pick(&[1, 3, 20]), trial.pick(&["", " --tz Asia/Shanghai"]));
        let owned = clicks.into_iter().filter(|click| click.row[0] != "null");
        let placed = owned.map(|Click { row, second, day, has_zone, .. }| {
            let (second, day) = match (zone, has_zone) {
                ("", _) => (second, day),
                (_, false) => (second - 8 * 3600, day),
                (_, true) => (second, (second + 8 * 3600 - MARCH_0) / 86_400),
            };
            (row![row[0], format!("2021-03-{day:02}")], Reverse(second), row![row[1], row[2]])
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort();
        let rows = placed.into_iter().map(|(group, _, click)| [group, click].concat()).collect();
        let chain = chain("click_join,click_top", inputs, format!("--top {count}{zone}"));
        (chain, vec![best(rows, count, |row| row[..2].to_vec())])
    });
}

/// The files of a web log in all four layouts, and `log_clean`'s rows under `--geo geo`.
fn visits(trial: &mut Trial) -> (String, Vec<Row>) {
    trial.scratch.write("geo", "10.0.0.0,10.0.0.3,上海\n10.0.0.5,10.0.0.9,San José\n");
    let (mut raw, mut extract, mut cleaned, mut rows) = (vec![], vec![], vec![], vec![]);
    trial.many(|trial| {
        let (host, day, second) = (trial.number(0..=10), trial.number(9..=10), trial.number(0..=20));
        let (kind, id) = (trial.pick(&["video", "article", "code"]), trial.number(8..=12));
        let (size, traffic) = trial.pick(&[("-", 0), ("54", 54), ("5000000000", 5_000_000_000u64)]);
        let (ip, time) = (format!("10.0.0.{host}"), format!("2016-11-{day:02} 00:01:{second:02}"));
        let stamp = format!("{day:02}/Nov/2016:00:01:{second:02} +0800");
        let path = format!("/{kind}/{id}{}", trial.pick(&["", "/0", "?a=/video/1", "#t"]));
        let start = format!("{ip} - - [{stamp}]");
        let mut city = match host {
            0..=3 => "上海",
            5..=9 => "San José",
            _ => "unknown",
        };
        match trial.number(0..=4) {
            0 => raw.push(format!(r#"{start} "GET {path} HTTP/1.1" 200 {size}"#)),
            1 => raw.push(format!(r#"{start} "GET {path} HTTP/1.1" 200 {size} "http://a.cn/video/1" "x; \"y\", z""#)),
            2 => raw.push(format!(r#"{start} "POST /video/1 HTTP/1.1" 200 {size} "a.cn" "http://a.cn{path}" - "x" "-""#)),
            3 => extract.push(row![ip, stamp, day, size, kind, id]),
            _ => {
                city = trial.pick(&["Leeds", "a b", "a,b", "a\"b"]);
                cleaned.push(row![ip, city, time, day, size, kind, id]);
            }
        }
        rows.extend((kind != "code").then(|| row![ip, city, time, day, traffic, kind, id]));
    });
    trial.save("raw", &raw);
    let extract = trial.log("extract", "ip,time,day,traffic,type,id", extract);
    let cleaned = trial.log("cleaned", "ip,city,time,day,traffic,type,id", cleaned);
    (format!("raw {extract} {cleaned}"), rows)
}

#[test]
fn log_clean() {
    holds(|trial| {
        let (inputs, mut rows) = visits(trial);
        rows.sort_by_key(|row| (row[2].clone(), row.join("\t")));
        (chain("log_clean", inputs, "--geo geo".into()), vec![rows])
    });
}

#[test]
fn log_count_and_log_top() {
    holds(|trial| {
        let (inputs, visits) = visits(trial);
        let (by, cities) = trial.pick(&[("--geo geo", 0), ("--geo geo --by city", 1)]);
        let key = |visit: &Row| [&visit[1..1 + cities], &visit[5..]].concat();
        let mut rows = summed(visits.iter().map(|visit| (key(visit), [1, whole(&visit[4])])));
        let jobs = trial.pick(&["log_count", "log_count,log_top", "log_clean,log_count,log_top"]);
        if jobs == "log_count" {
            return (chain(jobs, inputs, by.into()), vec![rows]);
        }
        let (count, (rank, at)) =
            (trial.number(1..=6), trial.pick(&[("visits", 2), ("traffic", 3)]));
        rows.sort_by_key(|it| {
            (it[..cities].to_vec(), Reverse(whole(&it[cities + at])), it.clone())
        });
        let chain = chain(jobs, inputs, format!("{by} --top {count} --rank {rank}"));
        (chain, vec![best(rows, count, |row| row[..cities].to_vec())])
    });
}

#[test]
fn movie_top() {
    holds(|trial| {
        let (mut json, mut colons, mut records, mut rows) = (vec![], vec![], vec![], vec![]);
        trial.many(|trial| {
            let uid = trial.pick(&["9", "10", "100000000000000000000000", "u1", "U", "0"]);
            let (movie, time) = (trial.pick(&["9", "10", "m"]), trial.pick(&[0, 9, 10, 978300009]));
            let (rate, shortest) =
                trial.pick(&[("3.0", "3"), ("3", "3"), ("4.50", "4.5"), ("10", "10"), ("0.5", "0.5")]);
            match trial.number(0..=4) {
                0 => json.push(format!(r#"{{"movie":"{movie}","rate":"{rate}","timeStamp":"{time}","uid":"{uid}"}}"#)),
                1 => json.push(format!(r#"{{"uid": "{uid}", "x": [{{"uid":1}}], "rate": {rate}, "movie": "{movie}", "timeStamp": {time}}}"#)),
                2 => colons.push(format!("{uid}::{movie}::{rate}::{time}")),
                _ => records.push(row![uid, movie, rate, time]),
            }
            rows.push(row![uid, movie, shortest, time]);
        });
        trial.save("json", &json);
        trial.save("colons", &colons);
        let inputs =
            format!("json colons {}", trial.log("in", "userId,item-id,rating,timestamp", records));
        rows.sort_by_key(|row| {
            let uid = (row[0].parse().unwrap_or(u128::MAX), row[0].clone());
            let tenths = (row[2].parse::<f64>().unwrap() * 10.0) as u64;
            (uid, Reverse((tenths, whole(&row[3]))), row[1].clone())
        });
        let (options, count) = trial.pick(&[("", 20), ("--top 1", 1), ("--top 5", 5)]);
        (chain("movie_top", inputs, options.into()), vec![best(rows, count, |row| row[0].clone())])
    });
}
