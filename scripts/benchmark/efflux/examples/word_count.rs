//! A word count on the efflux crate, for scripts/bench to time.

use efflux::prelude::Context;

fn map(_offset: usize, line: &[u8], context: &mut Context) {
    for word in line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
        context.write(word, b"1");
    }
}

fn reduce(word: &[u8], counts: &[&[u8]], context: &mut Context) {
    let number =
        |digits: &&[u8]| digits.iter().fold(0, |n, digit| n * 10 + u64::from(digit - b'0'));
    context.write(word, counts.iter().map(number).sum::<u64>().to_string().as_bytes());
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("map") => efflux::run_mapper(map),
        Some("reduce") => efflux::run_reducer(reduce),
        _ => panic!("usage: word_count map|reduce"),
    }
}
