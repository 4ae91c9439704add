//! Sends on only the rows that may be among the first N of their group.

use bumpalo::Bump;

use super::Target;
use super::backoff::Backoff;
use crate::record::key::MARK;
use crate::shapes::Hold;
use crate::shapes::bars::Bars;
use crate::shapes::best::Pruning;
use crate::table::array::{Array, Values, recycle, rows_where};
use crate::table::encoding::{Encoder, Piece};
use crate::task::emit::BATCH_RECORDS;
use crate::task::{Collect, Setup};

pub struct Pruner {
    pruning: Pruning,
    bars: Bars,
    backoff: Backoff,
    encoders: [Encoder; 2],
    arena: Bump,
}

impl Pruner {
    pub fn new(count: Option<u64>, setup: Setup) -> Option<Self> {
        let count = u32::try_from(count?.max(1)).ok()?;
        let (backoff, encoders, arena) = Default::default();
        Some(Self {
            pruning: Pruning::new(count, setup),
            bars: Bars::new(count),
            backoff,
            encoders,
            arena,
        })
    }

    /// The first `groups` of a key's pieces make its group, and a mark follows them.
    pub fn take(
        &mut self,
        mut len: usize,
        pieces: &[Piece<'_>],
        groups: usize,
        out: &mut Target<'_>,
    ) {
        let Self { pruning, bars, backoff, encoders: [first, second], arena } = self;
        let mut pieces = pieces.to_vec();
        if out.is_watched() {
            out.show(&first.encode(len, &pieces[..groups]));
        }
        // Most rows lose by the start of their first column, so only that is encoded for all.
        if let (Piece::Column(column, direction), true) = (pieces[groups + 1], backoff.allows()) {
            let names = first.encode(len, &pieces[..groups]);
            let leads = second.encode(len, &[Piece::Column(starts(column, arena), direction)]);
            let rows = rows_where(len, arena, |row| {
                !bars.is_beaten(0, names[row], (leads[row].head() as u64).swap_bytes())
            });
            backoff.record(rows.len() < len / 4 * 3);
            (len, pieces) = (rows.len(), Piece::gather(&pieces, rows, arena));
        }
        for keys in first.encode(len, &pieces).chunks(BATCH_RECORDS) {
            pruning.add(keys.iter().map(|&key| (key, key.until_byte(MARK) + 1)), out.records);
        }
        drop(pieces);
        recycle(arena);
    }

    pub fn flush(&mut self, out: &mut dyn Collect) {
        self.pruning.flush(out);
    }
}

/// The column with no more than 8 bytes of each text.
fn starts<'a>(column: Array<'a>, arena: &'a Bump) -> Array<'a> {
    let Values::Text(texts) = column.values else { return column };
    let starts = texts.iter().map(|text| text.part(0, text.len().min(8)));
    Array { values: Values::Text(arena.alloc_slice_fill_iter(starts)), ..column }
}
