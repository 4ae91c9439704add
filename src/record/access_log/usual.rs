//! The usual formats, which all hold `ip ident user [time] "request" status size`.

use std::net::IpAddr;

use bstr::ByteSlice;
use wide::u8x32;

use super::{Marks, after_scheme, find, is_size, is_status, two_records, without_dash};
use crate::record::bad::BadRecord;
use crate::record::date;
use crate::record::field::Field;

/// One line of a log. Each method gives an empty cell for a value that is missing.
pub struct Entry<'a> {
    ip: Field<'a>,
    user: Field<'a>,
    time: Field<'a>,
    request: Field<'a>,
    status: Field<'a>,
    size: Field<'a>,
    /// The two quoted fields after the size. They are empty where the line has fewer.
    quoted: [Field<'a>; 2],
    /// What follows those two.
    rest: Field<'a>,
}

impl<'a> Entry<'a> {
    /// None if the line does not start as a log's line does. An error if it does, but is damaged.
    #[inline(always)]
    pub fn read(line: Field<'a>) -> Option<Result<Self, BadRecord>> {
        let start = match plain_start(line) {
            Some(start) => start,
            None => any_start(line)?,
        };
        Some(Self::read_from_time(line, start))
    }

    /// As `read`, for a line with single spaces, and with no brackets but its time's and no escapes.
    /// None for any other line.
    #[inline(always)]
    pub fn read_marked(line: Field<'a>, marks: Marks<'_>) -> Option<Self> {
        if marks.len() != 4 && marks.len() < 8 {
            return None;
        }
        let Start { ip, user, bracket } = plain_start(line)?;
        let (close, request_end) = (marks.get(1), marks.get(3));
        let size_end = if marks.len() == 4 { line.len() } else { marks.get(4) - 1 };
        let [quote, space, a, b, c, second_space] = line.after(request_end).window();
        let is_usual = (marks.get(0) == bracket)
            & (line.after(close).window() == *b"] \"")
            & (close + 2 < request_end)
            & ([quote, space, second_space] == *b"\"  ")
            & a.is_ascii_digit()
            & b.is_ascii_digit()
            & c.is_ascii_digit();
        if !is_usual || request_end + 6 >= size_end {
            return None;
        }
        let (size, none) = (line.part(request_end + 6, size_end), line.part(0, 0));
        let (mut quoted, mut rest) = ([none; 2], none);
        if marks.len() > 4 {
            let (between, end) = (marks.get(5), marks.get(7));
            let is_usual = (line.after(size_end).window() == *b" \"")
                & (line.after(between).window() == *b"\" \"")
                & (7..marks.len()).all(|mark| line[marks.get(mark)] == b'"');
            if !is_usual {
                return None;
            }
            (quoted, rest) = (
                [line.part(size_end + 2, between), line.part(between + 3, end)],
                skip(line, end + 1),
            );
        }
        let (time, request) = (line.part(bracket + 1, close), line.part(close + 3, request_end));
        let status = line.part(request_end + 2, request_end + 5);
        is_size(size).then_some(Self { ip, user, time, request, status, size, quoted, rest })
    }

    #[inline(always)]
    fn read_from_time(line: Field<'a>, start: Start<'a>) -> Result<Self, BadRecord> {
        let rest = line.after(start.bracket + 1);
        let close = find(rest, *b"[]").ok_or_else(|| lacks("`]` after its time"))?;
        if rest[close] == b'[' {
            return Err(two_records());
        }
        let (time, mut rest) = (rest.part(0, close), skip(rest, close + 1));
        if has_second_record(&rest) {
            return Err(two_records());
        }
        let request = quoted(&mut rest)?.ok_or_else(|| lacks("quoted request"))?;
        let (status, size) = (word(&mut rest), word(&mut rest));
        if !is_status(status) {
            return Err(lacks("status after its request"));
        } else if !is_size(size) {
            return Err(lacks("size after its status"));
        }
        let none = line.part(0, 0);
        let first = quoted(&mut rest)?.unwrap_or(none);
        let second = quoted(&mut rest)?.unwrap_or(none);
        let Start { ip, user, .. } = start;
        Ok(Self { ip, user, time, request, status, size, quoted: [first, second], rest })
    }

    /// The client's address. Of a forwarded-for list, it is the first.
    #[inline(always)]
    pub fn ip(&self) -> Field<'a> {
        without_dash(self.ip)
    }

    #[inline(always)]
    pub fn user(&self) -> Field<'a> {
        without_dash(self.user)
    }

    #[inline(always)]
    pub fn time(&self) -> Field<'a> {
        self.time
    }

    #[inline(always)]
    pub fn request(&self) -> Field<'a> {
        self.request
    }

    #[inline(always)]
    pub fn status(&self) -> Field<'a> {
        without_dash(self.status)
    }

    #[inline(always)]
    pub fn bytes(&self) -> Field<'a> {
        without_dash(self.size)
    }

    #[inline(always)]
    pub fn referer(&self) -> Field<'a> {
        self.course_site_referer().unwrap_or(without_dash(self.quoted[0]))
    }

    #[inline(always)]
    pub fn agent(&self) -> Field<'a> {
        if !self.is_course_site() {
            return without_dash(self.quoted[1]);
        }
        // The request's body comes first, with no quotes around it.
        let agent = self.rest.after(self.rest.find(b" \"").map_or(self.rest.len(), |at| at + 1));
        quoted_len(agent).map_or(agent.part(0, 0), |len| without_dash(agent.part(1, 1 + len)))
    }

    /// The referer, if the line is in the course-site format.
    #[inline(always)]
    pub fn course_site_referer(&self) -> Option<Field<'a>> {
        self.is_course_site().then_some(without_dash(self.quoted[1]))
    }

    /// Whether the size is followed by `"host" "referer" body`, and not by `"referer" "agent"`.
    #[inline(always)]
    fn is_course_site(&self) -> bool {
        let [host, referer] = self.quoted;
        self.rest.first().is_some_and(|&byte| byte != b'"')
            && find(host, *b"/ ").is_none()
            && (after_scheme(referer).is_some()
                || !without_dash(host).is_empty() && could_be_referer(referer))
    }
}

/// Tells `-` or `example.com/a` from an agent such as `curl/8.5`.
#[inline(always)]
fn could_be_referer(text: Field<'_>) -> bool {
    match find(text, *b"/ ") {
        Some(at) => text[at] == b'/' && (at == 0 || text[..at].contains(&b'.')),
        None => true,
    }
}

/// What stands before the time.
struct Start<'a> {
    ip: Field<'a>,
    user: Field<'a>,
    /// The place of the `[`.
    bracket: usize,
}

/// Reads `ip ident user [`, with single spaces, within the first 32 bytes. `any_start` gives the
/// same, more slowly.
#[inline(always)]
fn plain_start(line: Field<'_>) -> Option<Start<'_>> {
    let head = u8x32::from_array(line.window());
    let equal = |byte| head.simd_eq(u8x32::splat(byte));
    let stops = equal(b'[') | equal(b',') | equal(b';') | equal(b'\t') | equal(b'"');
    let (bracket, first) = (stops.to_bitmask().trailing_zeros() as usize, equal(b' ').to_bitmask());
    let second = first & first.wrapping_sub(1);
    let third = second & second.wrapping_sub(1);
    let [first, second, third] = [first, second, third].map(|mask| mask.trailing_zeros() as usize);
    let is_plain =
        (third + 1 == bracket) & (first > 0) & (second > first + 1) & (third > second + 1);
    (is_plain && matches!(line.get(bracket..), Some([b'[', b'0'..=b'9', ..]))).then(|| Start {
        ip: line.part(0, first),
        user: line.part(second + 1, third),
        bracket,
    })
}

/// Reads a start that may have a virtual host, a forwarded-for list, or spaces in the user's name.
#[inline(never)]
fn any_start(line: Field<'_>) -> Option<Start<'_>> {
    let bracket = memchr::memchr_iter(b'[', &line).find(|&at| {
        line[..at].ends_with(b" ") && line.get(at + 1).is_none_or(u8::is_ascii_digit)
    })?;
    let lead = line.part(0, bracket).trim_spaces();
    let first_word = lead.part(0, lead.until_byte(b' '));
    // A row of a table can hold ` [1` too, but its first cell ends in a separator.
    let is_list = || first_word.split_str(",").all(|it| is_list_item(it.trim_with(|c| c == '"')));
    if find(first_word, *b",;\t\"").is_some() && !is_list() {
        return None;
    }
    // The ident is nearly always `-`. Without that, the last two words are the ident and the user.
    let (clients, user) = match lead.find(b" - ") {
        Some(at) => (lead.part(0, at), lead.after(at + 3)),
        None => {
            let last = lead.rfind_byte(b' ')?;
            let others = lead.part(0, last).trim_spaces();
            (others.part(0, others.rfind_byte(b' ')?), lead.after(last + 1))
        }
    };
    let (mut rest, mut ip) = (clients, clients);
    while !rest.is_empty() {
        let len = find(rest, *b" ,\"").unwrap_or(rest.len());
        if len > 0 {
            ip = rest.part(0, len);
            if len == rest.len() || is_address(&ip) {
                break;
            }
        }
        rest = rest.after(rest.len().min(len + 1));
    }
    let user = user.trim_spaces();
    // Apache writes an empty name as two quotes.
    Some(Start { ip, user: if *user == *b"\"\"" { user.part(0, 0) } else { user }, bracket })
}

fn is_address(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.parse::<IpAddr>().is_ok())
}

/// Whether a forwarded-for list may hold `text` between its commas.
fn is_list_item(text: &[u8]) -> bool {
    matches!(text, b"" | b"-" | b"unknown") || is_address(text)
}

/// Whether `text` holds `[time] "`.
#[inline]
fn has_second_record(text: &[u8]) -> bool {
    memchr::memchr_iter(b']', text).any(|close| {
        let time = &text[close.saturating_sub(40)..close];
        text[close..].starts_with(b"] \"")
            && time.rfind_byte(b'[').is_some_and(|open| date::parse(&time[open + 1..]).is_ok())
    })
}

/// What follows `count` bytes and any spaces.
#[inline(always)]
fn skip(text: Field<'_>, count: usize) -> Field<'_> {
    let spaces = text[count..].iter().take_while(|&&byte| byte == b' ').count();
    text.after(count + spaces)
}

#[inline(always)]
fn word<'a>(rest: &mut Field<'a>) -> Field<'a> {
    let word = rest.part(0, rest.until_byte(b' '));
    *rest = skip(*rest, word.len());
    word
}

/// Takes a quoted field, if one is next.
#[inline(always)]
fn quoted<'a>(rest: &mut Field<'a>) -> Result<Option<Field<'a>>, BadRecord> {
    if rest.first() != Some(&b'"') {
        return Ok(None);
    }
    let len = quoted_len(*rest).ok_or_else(|| BadRecord::new("a quote is not closed"))?;
    let inside = rest.part(1, 1 + len);
    *rest = skip(*rest, len + 2);
    Ok(Some(inside))
}

/// The length of what is inside the quotes that `text` starts with. A backslash escapes a quote.
#[inline(always)]
fn quoted_len(text: Field<'_>) -> Option<usize> {
    let mut at = 1;
    loop {
        at += find(text.after(at.min(text.len())), *b"\"\\")?;
        if text[at] == b'"' {
            return Some(at - 1);
        }
        at += 2;
    }
}

#[cold]
fn lacks(what: &str) -> BadRecord {
    BadRecord::new(format_args!("the log line has no {what}"))
}
