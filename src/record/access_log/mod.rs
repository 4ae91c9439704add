//! Lines of Apache and nginx access logs.
//!
//! A cell is always a part of its line, so escapes such as `\x22` and `%20` stay as they were logged.

mod format;
mod index;
#[cfg(test)]
mod tests;
mod usual;

use anyhow::Result;
use wide::u8x16;

use super::bad::{BadRecord, JOINED_LINES_HINT};
use super::field::{Field, equal};
use format::Format;
pub use index::{Index, Marks};
pub use usual::Entry;

/// The columns of a log in one of the usual formats.
const USUAL_NAMES: [&str; 12] = [
    "ip", "user", "time", "method", "url", "path", "query", "protocol", "status", "bytes",
    "referer", "agent",
];

/// A parser for the lines of one log.
#[derive(Clone)]
pub struct AccessLog {
    names: Vec<String>,
    format: Option<Format>,
}

impl AccessLog {
    /// Reads the common, combined and course-site formats. A virtual host or a forwarded-for list
    /// may come first, and more fields may follow.
    pub fn usual() -> Self {
        Self { names: USUAL_NAMES.map(String::from).to_vec(), format: None }
    }

    /// Reads the lines that nginx writes for this `log_format`, such as `$remote_addr $status`.
    pub fn with_format(text: &str) -> Result<Self> {
        if matches!(text, "common" | "combined") {
            return Ok(Self::usual());
        }
        let (format, names) = Format::compile(text)?;
        Ok(Self { names, format: Some(format) })
    }

    /// The names of the columns. There are at most 64.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Sets `cells[i]` for each bit `i` of `wanted`. Other cells may be set too. `cells` must have
    /// a place for every column. A value that was logged as `-` gives an empty cell.
    #[inline(never)]
    pub fn parse<'a>(
        &self,
        line: Field<'a>,
        wanted: u64,
        cells: &mut [Field<'a>],
    ) -> Result<(), BadRecord> {
        match &self.format {
            Some(format) => format.parse(line, wanted, cells),
            None => {
                let entry = Entry::read(line).ok_or_else(not_a_log_line)??;
                fill(&entry, wanted, cells.first_chunk_mut().expect("a cell for every column"));
                Ok(())
            }
        }
    }

    /// As `parse`, and faster.
    #[inline(always)]
    pub fn parse_marked<'a>(
        &self,
        (line, marks): (Field<'a>, Marks<'_>),
        wanted: u64,
        cells: &mut [Field<'a>; 64],
    ) -> Result<(), BadRecord> {
        if self.format.is_none()
            && let Some(entry) = Entry::read_marked(line, marks)
        {
            fill(&entry, wanted, cells.first_chunk_mut().expect("a cell for every column"));
            return Ok(());
        }
        self.parse(line, wanted, cells)
    }
}

/// Whether `line` is a whole line in one of the usual formats.
pub fn is_log_line(line: Field<'_>) -> bool {
    Entry::read(line).is_some_and(|entry| entry.is_ok())
}

#[inline(always)]
fn fill<'a>(entry: &Entry<'a>, wanted: u64, cells: &mut [Field<'a>; 12]) {
    const FROM_REQUEST: u64 = 0b1111_1000;
    const FROM_URL: u64 = 0b0110_0000;
    let [ip, user, time, method, url, path, query, protocol, status, bytes, referer, agent] = cells;
    (*ip, *user, *time) = (entry.ip(), entry.user(), entry.time());
    (*status, *bytes) = (entry.status(), entry.bytes());
    if wanted & FROM_REQUEST != 0 {
        [*method, *url, *protocol] = split_request(entry.request());
        if wanted & FROM_URL != 0 {
            [*path, *query] = split_url(*url);
        }
    }
    if wanted >> 10 != 0 {
        (*referer, *agent) = (entry.referer(), entry.agent());
    }
}

/// The method, URL and protocol. All are empty for a request of one word, which is not HTTP.
#[inline(always)]
pub fn split_request(request: Field<'_>) -> [Field<'_>; 3] {
    let none = request.part(0, 0);
    let Some(space) = find(request, *b" ") else { return [none; 3] };
    let (method, rest) = (request.part(0, space), request.after(space + 1));
    let url_len = match *rest {
        [.., b' ', b'H', b'T', b'T', b'P', b'/', _, _, _] => Some(rest.len() - 9),
        _ => memchr::memrchr(b' ', &rest).filter(|&at| rest[at..].starts_with(b" HTTP/")),
    };
    match url_len {
        Some(len) => [method, rest.part(0, len), rest.after(len + 1)],
        None => [method, rest, none],
    }
}

/// The path and the query of a URL, which may start with a scheme and a host.
#[inline(always)]
pub fn split_url(url: Field<'_>) -> [Field<'_>; 2] {
    let rest = without_host(url);
    let Some(end) = find(rest, *b"?#") else { return [rest, rest.part(0, 0)] };
    let query = if rest[end] == b'?' { rest.after(end + 1) } else { rest.part(end, end) };
    [rest.part(0, end), query.part(0, query.until_byte(b'#'))]
}

/// A URL from the start of its path.
#[inline(always)]
pub fn without_host(url: Field<'_>) -> Field<'_> {
    if url.window() == [b'/'] {
        return url;
    }
    match after_scheme(url) {
        Some(rest) => rest.after(find(rest, *b"/?#").unwrap_or(rest.len())),
        None => url,
    }
}

/// What follows `scheme://`, if `url` starts with that.
#[inline(always)]
fn after_scheme(url: Field<'_>) -> Option<Field<'_>> {
    if url.starts_with(b"http://") {
        return Some(url.after(7));
    }
    let at = find(url, *b"/?# ")?;
    (url[..at].ends_with(b":") && url[at..].starts_with(b"//")).then(|| url.after(at + 2))
}

/// The place of the first of `bytes`. It is mostly near, where this is quicker than `memchr`.
#[inline(always)]
fn find<const N: usize>(text: Field<'_>, bytes: [u8; N]) -> Option<usize> {
    let at = text.until(|lanes| bytes.iter().fold(u8x16::ZERO, |any, &it| any | equal(lanes, it)));
    (at < text.len()).then_some(at)
}

/// Servers write `-` for a value that is missing.
#[inline(always)]
fn without_dash(value: Field<'_>) -> Field<'_> {
    let is_dash = (value.len() == 1) & (value.window() == [b'-']);
    value.part(0, value.len() - usize::from(is_dash))
}

#[inline(always)]
fn is_status(text: Field<'_>) -> bool {
    matches!(*text, [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] | [b'-'])
}

#[inline(always)]
fn is_size(text: Field<'_>) -> bool {
    !text.is_empty() && (text.leading_digits() == text.len() || *text == *b"-")
}

#[cold]
fn not_a_log_line() -> BadRecord {
    BadRecord::new("the line does not start as an access log's does")
        .detail("expected `ip - user [time]`")
        .hint("for another layout, give --log-format")
}

#[cold]
fn two_records() -> BadRecord {
    BadRecord::new("two records are on one line").hint(JOINED_LINES_HINT)
}
