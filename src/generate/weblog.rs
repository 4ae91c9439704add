//! Sample web logs in each layout, and an address table that covers their visitors.

use std::ops::Range;

use super::{Row, Source, names};

/// 10 November 2016.
const START: u64 = 1_478_736_000;
const VISITS_IN_A_SECOND: u64 = 40;
const VISITORS: u64 = 500_000;
const ADDRESSES: Range<u64> = 1 << 24..224 << 24;
const LOG_TIME: &str = "%d/%b/%Y:%H:%M:%S +0800";

const AGENTS: [&str; 3] = [
    "Mozilla/5.0 (Windows NT 10.0; WOW64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/54.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 10_1 like Mac OS X) Mobile/14B100",
    "courses/5.0.0 (Android 5.1.1),Network WIFI",
];

struct Visit {
    address: u32,
    time: u64,
    size: u64,
    page: u64,
}

impl Visit {
    fn draw(source: &mut Source) -> Self {
        let visitor = names::scramble(source.skewed(VISITORS));
        Self {
            address: (ADDRESSES.start + visitor % (ADDRESSES.end - ADDRESSES.start)) as u32,
            // A server logs a request when it ends, so times are only nearly in order.
            time: START + source.index / VISITS_IN_A_SECOND + source.skewed(4),
            size: 54 + source.skewed(100_000),
            page: source.key(),
        }
    }

    /// Up to the request's opening quote.
    fn start_line(&self, text: &mut Vec<u8>) {
        names::address(text, self.address);
        text.extend(b" - - [");
        names::time(text, LOG_TIME, self.time);
        text.extend(b"] \"");
    }

    /// One in five is not the path of a page that counts.
    fn path(&self, source: &mut Source, text: &mut Vec<u8>) {
        let (kind, id) = page(self.page, source);
        let is_other = source.below(5) == 0;
        let kind = if is_other { source.pick(&["learn", "code", "u/index"]) } else { kind };
        text.extend([b"/", kind.as_bytes(), b"/"].into_iter().flatten());
        names::number(text, id);
    }

    fn end_request(&self, text: &mut Vec<u8>) {
        text.extend(b" HTTP/1.1\" 200 ");
        names::number(text, self.size);
    }
}

fn page(key: u64, source: &Source) -> (&'static str, u64) {
    (if key % 5 == 4 { "article" } else { "video" }, 1 + names::shuffle(key, source.keys.count))
}

pub fn extract(source: &mut Source, row: &mut Row) {
    let visit = Visit::draw(source);
    let (kind, id) = page(visit.page, source);
    row.with(|text| names::address(text, visit.address)).time(LOG_TIME, visit.time);
    row.time("%d", visit.time).number(visit.size).str(kind).number(id);
}

pub fn course_site(source: &mut Source, row: &mut Row) {
    const REQUESTS: [(&str, &str); 3] = [
        ("POST /course/progress", "mid=5&time=60&learn_time=284.9"),
        ("GET /static/img/cover.png", "-"),
        ("GET /comments?page=1&order=new", "-"),
    ];
    let (visit, text) = (Visit::draw(source), &mut row.text);
    let (request, body) = source.pick(&REQUESTS);
    visit.start_line(text);
    text.extend(request.as_bytes());
    visit.end_request(text);
    text.extend(b" \"www.example.com\" \"http://www.example.com");
    visit.path(source, text);
    let upstream = "\" \"-\" 10.100.0.7:80 200 0.027 0.027";
    for part in ["\" ", body, " \"", source.favourite(&AGENTS), upstream] {
        text.extend(part.as_bytes());
    }
}

pub fn combined(source: &mut Source, row: &mut Row) {
    let (visit, text) = (Visit::draw(source), &mut row.text);
    visit.start_line(text);
    text.extend(b"GET ");
    visit.path(source, text);
    visit.end_request(text);
    for part in [" \"http://www.example.com/\" \"", source.favourite(&AGENTS), "\""] {
        text.extend(part.as_bytes());
    }
}

pub fn page_totals(source: &mut Source, row: &mut Row) {
    let (kind, id) = page(source.key(), source);
    let visits = 1 + source.skewed(1_000_000);
    row.str(kind).number(id).number(visits).number(visits * (54 + source.below(20_000)));
}

/// The rows share the addresses equally, and each leaves a gap at its end.
pub fn address_range(source: &mut Source, row: &mut Row) {
    let width = ((ADDRESSES.end - ADDRESSES.start) / source.keys.draws).max(1);
    let first = ADDRESSES.start + source.index * width;
    let (city, text) = (source.key(), &mut row.text);
    for bound in [first, first + width - 1 - width / 20] {
        names::address(text, bound as u32);
        text.push(b'|');
    }
    text.extend("中国|0|".as_bytes());
    names::capitalized(text, 1_000 + city / 10);
    text.extend("省|".as_bytes());
    names::capitalized(text, 5_000 + city);
    text.extend("市|".as_bytes());
    text.extend(source.pick(&["电信", "联通", "移动"]).as_bytes());
}
