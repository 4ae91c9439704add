//! Seeded sample data for every job.

mod keys;
mod kinds;
mod names;
mod row;
mod samples;
mod weblog;

use std::io::Write;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::task::Usage;
use keys::Keys;
pub use keys::{MOST_KEYS, Skew};
pub use kinds::{KINDS, Kind};
pub use row::Format;
use row::Row;

const FLUSH_BYTES: usize = 256 << 10;

/// What to generate. Whatever is `None` takes the kind's default.
pub struct Request {
    pub kind: &'static Kind,
    pub rows: u64,
    pub seed: u64,
    pub keys: Option<u64>,
    pub skew: Option<Skew>,
    pub format: Option<Format>,
}

/// What a kind draws on to write one row.
struct Source {
    random: Pcg64Mcg,
    keys: Keys,
    /// The row's number, from 0.
    index: u64,
}

pub fn write(request: &Request, out: &mut dyn Write) -> Result<()> {
    let &Request { kind, rows, .. } = request;
    let format = request.format.unwrap_or(kind.formats[0]);
    ensure!(
        kind.formats.contains(&format),
        Usage(format!("{} cannot be written with --format {format}", kind.names[0]))
    );
    let draws = rows.saturating_mul(kind.keys_in_a_row);
    let usual_count = kind.keys.map(|count| count.min(draws / 5));
    let (skew, count) = match (request.skew, request.keys.or(usual_count)) {
        (Some(Skew::Distinct), _) | (None, None) => (Skew::Distinct, draws),
        (skew, count) => (skew.unwrap_or(Skew::Zipf), count.unwrap_or(draws)),
    };
    ensure!(
        skew != Skew::Distinct || request.keys.is_none(),
        Usage("--skew distinct gives every row its own key, so it takes no --keys".into())
    );
    let keys = Keys::new(skew, count, draws);
    let mut source = Source { random: Pcg64Mcg::seed_from_u64(request.seed), keys, index: 0 };
    let mut row = Row::new(format, kind.columns);
    if kind.has_header {
        row.header();
    }
    for index in 0..rows {
        source.index = index;
        (kind.write)(&mut source, &mut row);
        row.end();
        if row.text.len() >= FLUSH_BYTES {
            out.write_all(&row.text)?;
            row.text.clear();
        }
    }
    out.write_all(&row.text)?;
    Ok(out.flush()?)
}
