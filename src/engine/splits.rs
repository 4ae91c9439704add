//! Cuts a file into splits, and finds the lines of each, as Hadoop does.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use memchr::memchr2;

use crate::record::codec::Text;
use crate::record::lines::{LONGEST_LINE, line_end_len};

/// Ranges of `size` bytes, of which the last may be a tenth longer. An empty file has one.
pub fn cut(len: u64, size: u64) -> impl Iterator<Item = Range<u64>> {
    let from = move |start: u64| {
        let is_last = (len - start) as f64 / size as f64 <= 1.1;
        start..if is_last { len } else { start + size }
    };
    std::iter::successors(Some(from(0)), move |last| (last.end < len).then(|| from(last.end)))
}

/// The bytes of the lines that start after the split's start, or at 0, and no later than its end.
pub fn whole_lines(file: &File, split: Range<u64>) -> io::Result<Range<u64>> {
    let start = if split.start == 0 { 0 } else { next_line(file, split.start..split.end)? };
    if start > split.end {
        return Ok(start..start);
    }
    // A line that goes on beyond this is refused by whoever reads it.
    Ok(start..next_line(file, split.end..split.end + LONGEST_LINE as u64 + 1)?)
}

/// The start of the line after the first line end in `search`; else the end of the file, or a byte
/// past the search.
fn next_line(file: &File, search: Range<u64>) -> io::Result<u64> {
    let (mut at, mut window, mut wanted) = (search.start, Vec::new(), 1 << 10);
    while at < search.end {
        window.clear();
        // One more byte shows whether a CR is half of a CRLF.
        Stretch { file, left: at..at + wanted as u64 + 1 }.read_to_end(&mut window)?;
        if let Some(end) = memchr2(b'\n', b'\r', &window[..window.len().min(wanted)]) {
            return Ok(at + (end + line_end_len(&window, end)) as u64);
        } else if window.len() <= wanted {
            return Ok(at + window.len() as u64);
        }
        (at, wanted) = (at + wanted as u64, (wanted * 4).min(64 << 10));
    }
    Ok(search.end + 1)
}

/// Reads a range of a file. At the file's start, a binary format is refused.
pub fn read(file: File, range: Range<u64>) -> Box<dyn Read + Send> {
    let at_start = range.start == 0;
    let stretch = Stretch { file, left: range };
    if at_start { Box::new(Text::new(stretch)) } else { Box::new(stretch) }
}

struct Stretch<F> {
    file: F,
    left: Range<u64>,
}

impl<F: std::borrow::Borrow<File>> Read for Stretch<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.left.end - self.left.start).min(buffer.len() as u64) as usize;
        let count = self.file.borrow().read_at(&mut buffer[..len], self.left.start)?;
        self.left.start += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn the_last_split_may_be_a_tenth_longer() {
        let lens =
            |len, size| cut(len, size).map(|range| range.end - range.start).collect::<Vec<_>>();
        assert_eq!(lens(292, 97), [97, 97, 98]);
        assert_eq!(lens(211, 100), [100, 100, 11]);
        assert_eq!(lens(0, 100), [0]);
    }

    #[test]
    fn splits_of_any_size_share_out_whole_lines() {
        let long = "x".repeat(1022);
        let text = format!("a\r\n{long}\r\n\n\r\rbc\n{long}yz\rend");
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        for size in [1, 2, 3, 5, 1023, 1024, 1025, 5000] {
            let mut next = 0;
            for split in cut(text.len() as u64, size) {
                let lines = whole_lines(&file, split.clone()).unwrap();
                if !lines.is_empty() {
                    let (before, after) = text.split_at(lines.end as usize);
                    assert_eq!(lines.start, next, "{split:?}");
                    assert!(
                        lines.start <= split.end
                            && !(before.ends_with('\r') && after.starts_with('\n'))
                    );
                    assert!(after.is_empty() || before.ends_with(['\r', '\n']), "{split:?}");
                    next = lines.end;
                }
            }
            assert_eq!(next, text.len() as u64);
        }
    }
}
