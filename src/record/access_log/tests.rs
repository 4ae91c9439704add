use super::*;
use crate::fuzz::mutations;
use crate::record::index::lines_from;

const MIDDLE: &str = r#"[10/Nov/2016:00:01:02 +0800] "GET /a/1?x=2 HTTP/1.1" 200 54"#;
const COMBINED: &str = r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent""#;

/// The named cells of `line` with `|` between them, or the error.
fn read(log: &AccessLog, line: impl AsRef<[u8]>, names: &str) -> String {
    let place = |name| log.names().iter().position(|it| it == name).unwrap();
    let columns: Vec<usize> = names.split(',').map(place).collect();
    let mut buffer = line.as_ref().to_vec();
    let mut cells = vec![Field::default(); log.names().len()];
    let wanted = columns.iter().map(|column| 1 << column).sum();
    match log.parse(Field::of_buffer(&mut buffer), wanted, &mut cells) {
        Ok(()) => {
            let texts: Vec<_> = columns.iter().map(|&column| cells[column].bytes()).collect();
            String::from_utf8_lossy(&texts.join(&b'|')).into_owned()
        }
        Err(bad) => bad.to_string(),
    }
}

#[test]
fn a_combined_line_gives_every_column() {
    let line = format!(r#"203.0.113.9 - ada {MIDDLE} "-" "a \"b\" c""#);
    for log in [AccessLog::usual(), AccessLog::with_format(COMBINED).unwrap()] {
        assert_eq!(log.names(), USUAL_NAMES);
        let all = r#"203.0.113.9|ada|10/Nov/2016:00:01:02 +0800|GET|/a/1?x=2|/a/1|x=2|HTTP/1.1|200|54||a \"b\" c"#;
        assert_eq!(read(&log, &line, &USUAL_NAMES.join(",")), all);
        for (name, cell) in USUAL_NAMES.iter().zip(all.split('|')) {
            assert_eq!(read(&log, &line, name), cell);
        }
    }
}

#[test]
fn the_client_is_found_behind_a_host_and_in_a_list() {
    for (start, cells) in [
        ("example.com:443 203.0.113.1 - -", "203.0.113.1|"),
        ("10.0.0.5:80 203.0.113.1 - ada", "203.0.113.1|ada"),
        ("[::1]:80 2001:db8::7 - -", "2001:db8::7|"),
        ("example.com client.example.net - -", "client.example.net|"),
        ("203.0.113.1, 10.0.0.1 - -", "203.0.113.1|"),
        ("203.0.113.1,10.0.0.1 - -", "203.0.113.1|"),
        ("\"203.0.113.1, 10.0.0.1\" 10.0.0.2 - -", "203.0.113.1|"),
        ("unknown, 203.0.113.1 - -", "203.0.113.1|"),
        ("- 203.0.113.1 - -", "203.0.113.1|"),
        ("203.0.113.1 - Ada King", "203.0.113.1|Ada King"),
        ("203.0.113.1 - \"\"", "203.0.113.1|"),
        ("203.0.113.1  ident  ada", "203.0.113.1|ada"),
        ("- - -", "|"),
    ] {
        let line = format!(r#"{start} {MIDDLE} "-" "curl""#);
        assert_eq!(read(&AccessLog::usual(), line, "ip,user,agent"), format!("{cells}|curl"));
    }
}

#[test]
fn further_fields_do_not_move_the_referer() {
    for (end, cells) in [
        ("", "|"),
        (" 0.003", "|"),
        (r#" "-" "curl/8.5" 0.003"#, "|curl/8.5"),
        (r#" "-" "-" 0.003"#, "|"),
        (r#" "example.com" "curl/8.5" 0.003"#, "example.com|curl/8.5"),
        (r#" "http://a/b" "curl/8.5" "10.0.0.1""#, "http://a/b|curl/8.5"),
        (r#" "example.com" "http://a/b" t=30 "curl/8.5" "-" 0.1"#, "http://a/b|curl/8.5"),
        (r#" "example.com" "-" - "curl/8.5" "-" 0.1"#, "|curl/8.5"),
    ] {
        let line = format!("203.0.113.1 - - {MIDDLE}{end}");
        assert_eq!(read(&AccessLog::usual(), line, "referer,agent"), cells, "{end}");
    }
}

#[test]
fn odd_requests_are_still_records() {
    for (request, cells) in [
        ("-", "|||"),
        (r"\x16\x03", "|||"),
        ("GET /a", "GET|/a||"),
        ("GET /a b#c HTTP/2", "GET|/a b||HTTP/2"),
        ("GET http://example.com/a?b HTTP/1.0", "GET|/a|b|HTTP/1.0"),
    ] {
        let line = format!(r#"::1 - - [10/Nov/2016:00:01:02 +0800] "{request}" 400 -"#);
        assert_eq!(read(&AccessLog::usual(), line, "method,path,query,protocol"), cells);
    }
}

#[test]
fn a_cut_line_that_runs_into_the_next_is_refused() {
    let line = format!(r#"203.0.113.9 - - {MIDDLE} "-" "curl/8.5""#);
    let (time, size) = (line.find('[').unwrap(), line.find(" 54").unwrap());
    for log in [AccessLog::usual(), AccessLog::with_format(COMBINED).unwrap()] {
        for end in time + 2..=line.len() {
            let cut = &line[..end];
            if end <= size + 1 || cut.matches('"').count() % 2 == 1 {
                assert_ne!(read(&log, cut, "ip"), "203.0.113.9", "{cut}");
            }
            assert_ne!(read(&log, format!("{cut}{line}"), "ip"), "203.0.113.9", "{cut}");
        }
    }
}

#[test]
fn a_format_names_its_own_variables() {
    let format = r"$time_local $host$request_uri\t$upstream_addr ${status}s $request_time";
    let log = AccessLog::with_format(format).unwrap();
    let names = "time,host,url,path,query,upstream_addr,status,request_time";
    assert_eq!(log.names().join(","), names);
    let line = "10/Nov/2016:00:01:02 +0800 example.com/a?b\ta:80, b:80 : c:80 200s -";
    let cells = "10/Nov/2016:00:01:02 +0800|example.com|/a?b|/a|b|a:80, b:80 : c:80|200|";
    assert_eq!(read(&log, line, names), cells);
    assert_eq!(read(&log, line.repeat(2), names), "two records are on one line");
    for format in ["%h %l %u", "$a$b", "$ a", "${a"] {
        assert!(AccessLog::with_format(format).is_err(), "{format}");
    }
}

#[test]
fn damaged_lines_are_read_alike_with_and_without_the_quick_way() {
    let samples = [
        format!(r#"203.0.113.9 - ada {MIDDLE} "http://example.com/" "Mozilla/5.0 (X11; Linux)""#),
        format!(r#"::1 - - {MIDDLE} "example.com" "-" t=30 "curl" "-" 0.1"#),
    ];
    let (usual, format) = (AccessLog::usual(), AccessLog::with_format(COMBINED).unwrap());
    let names = USUAL_NAMES.join(",");
    mutations(&samples, |line| {
        read(&format, line, &names);
        // A leading space turns off the quick way.
        if !line.starts_with(b"[") {
            assert_eq!(read(&usual, line, &names), read(&usual, [b" ", line].concat(), &names));
        }
    });
}

#[test]
fn the_index_gives_the_cells_that_parsing_does() {
    let samples = [
        format!(r#"203.0.113.9 - ada {MIDDLE} "http://example.com/" "Mozilla/5.0 (X11)" "-" 0.1"#),
        format!("::1 - - {MIDDLE}\r\n::1 - - {MIDDLE} \"\" \"a\\\"[b]\""),
        format!(r#"::1 - - {MIDDLE} "example.com" "-" t=30 "curl" "-" 0.1"#),
    ];
    let (log, mut index, mut quick_lines) = (AccessLog::usual(), Index::default(), 0);
    mutations(&samples, |text| {
        let mut text = [text, b"\n"].concat();
        let (text, mut lines) = (Field::of_buffer(&mut text), Vec::new());
        let len = index.first_lines(text, |offset, line, marks| {
            let mut cells = [[Field::default(); 64]; 2];
            let is_read = log.parse_marked((line, marks), u64::MAX, &mut cells[0]).is_ok();
            assert_eq!(is_read, log.parse(line, u64::MAX, &mut cells[1]).is_ok());
            assert_eq!(cells[0].map(Field::bytes), cells[1].map(Field::bytes));
            quick_lines += usize::from(Entry::read_marked(line, marks).is_some());
            lines.push((offset, line.bytes()));
        });
        let mut expected: Vec<_> =
            lines_from(text, 0).map(|(at, line)| (at, line.bytes())).collect();
        for lines in [&mut lines, &mut expected] {
            lines.retain(|(_, line)| !line.is_empty());
        }
        assert_eq!((len, lines), (text.len(), expected));
    });
    assert!(quick_lines > 100);
}
