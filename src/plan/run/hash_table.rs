//! The rows of a join's small side, by their keys.

use std::fs::File;
use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::io::Seek;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bumpalo::Bump;
use foldhash::fast::RandomState;

use super::records::{damaged, read_line};
use crate::plan::steps::Probe;
use crate::record::field::{Field, PADDING};
use crate::record::lines::{BlockReader, lines};
use crate::record::show::Shown;
use crate::shuffle::pages::{prefetch, reserve_huge};
use crate::table::array::{Array, BATCH_ROWS, Values, recycle, rows_where};
use crate::table::encoding::{Direction, Encoder, Piece, take_rows, take_scaled};
use crate::table::types::Type;

/// An entry is a header of four 32-bit words, and then a row, which starts with its key.
pub struct HashTable {
    entries: Vec<u8>,
    /// For each hash, the first of a list of entries with different keys.
    buckets: Vec<u32>,
    hasher: RandomState,
    /// If the keys are whole numbers with few gaps, the least. A key's bucket is then its distance
    /// from that, and no two keys share one.
    least: Option<i64>,
    pub has_repeated_keys: bool,
}

/// Whole numbers need no hash if they span no more than this many buckets for each row.
const BUCKETS_PER_ROW: usize = 3;

/// The whole number that a key is, if it is only that.
#[inline(always)]
fn whole_number(mut key: Field<'_>) -> Option<i64> {
    take_scaled(&mut key).filter(|&(_, scale)| scale == 0 && key.is_empty()).map(|(it, _)| it)
}

/// The words of a header. No entry is at 0, so that ends a list.
const NEXT_KEY: usize = 0;
const NEXT_ROW: usize = 1;
const KEY_LEN: usize = 2;
const ROW_LEN: usize = 3;
const HEADER: usize = 16;

impl HashTable {
    pub fn load(path: &Path, probe: &Probe) -> Result<Self> {
        let cannot_read = || format!("cannot read {}", Shown::path(path));
        // On macOS a path under /dev/fd shares its position with earlier readers.
        let file = File::open(path)
            .and_then(|mut file| file.rewind().map(|()| file))
            .with_context(cannot_read)?;
        let (mut entries, mut starts) = (Vec::new(), Vec::new());
        reserve_huge(&mut entries, 2 * file.metadata()?.len() as usize);
        entries.push(0);
        let is_one_number = matches!(probe.types[..probe.keys.len()], [Type::Number]);
        let mut span = is_one_number.then_some((i64::MAX, i64::MIN));
        let (mut reader, mut block, mut pack, mut arena) =
            (BlockReader::new(file), Vec::new(), Vec::new(), Bump::new());
        while let block @ [_, ..] = reader.read(&mut block).with_context(cannot_read)? {
            for line in lines(block) {
                let rows = read_line(line, &mut pack).ok_or_else(damaged)?;
                let mut rests = rows.clone();
                let keys = take_rows(&probe.types[..probe.keys.len()], &mut rests, &arena)
                    .ok_or_else(damaged)?;
                // A missing key equals nothing.
                for at in (0..rows.len()).filter(|&at| !keys.iter().any(|key| key.is_null(at))) {
                    let (len, rest_len) = (rows[at].len() as u32, rests[at].len() as u32);
                    let key = || whole_number(rows[at].part(0, (len - rest_len) as usize));
                    span = span
                        .and_then(|(least, most)| key().map(|key| (least.min(key), most.max(key))));
                    starts.push(
                        u32::try_from(entries.len()).context("the side of a join is too large")?,
                    );
                    entries.extend_from_slice(bytemuck::bytes_of(&[0, 0, len - rest_len, len]));
                    rows[at].append_to(&mut entries);
                }
                drop((keys, rests));
                recycle(&mut arena);
            }
        }
        ensure!(
            !probe.is_scalar || starts.len() <= 1,
            "a subquery that is used as a value gives more than one row"
        );
        entries.extend_from_slice(&[0; PADDING]);
        let span = span.filter(|&(least, most)| {
            least.abs_diff(most) < (BUCKETS_PER_ROW * starts.len()) as u64
        });
        let buckets = match span {
            Some((least, most)) => vec![0; least.abs_diff(most) as usize + 1],
            None => vec![0; (starts.len() * 3 / 2).next_power_of_two()],
        };
        let (hasher, least) = (RandomState::default(), span.map(|(least, _)| least));
        let mut table = Self { entries, buckets, hasher, least, has_repeated_keys: false };
        for starts in starts.chunks(BATCH_ROWS / 4) {
            let buckets: Vec<_> =
                starts.iter().map(|&start| table.bucket_of_entry(start)).collect();
            starts.iter().zip(buckets).for_each(|(&start, bucket)| table.link(start, bucket));
        }
        Ok(table)
    }

    fn link(&mut self, entry: u32, bucket: usize) {
        let (word, next) = match self.find(self.buckets[bucket], self.key(entry)) {
            0 => (NEXT_KEY, std::mem::replace(&mut self.buckets[bucket], entry)),
            first => {
                self.has_repeated_keys = true;
                let second = self.word(first, NEXT_ROW);
                self.set_word(first, NEXT_ROW, entry);
                (NEXT_ROW, second)
            }
        };
        self.set_word(entry, word, next);
    }

    #[inline(always)]
    fn word(&self, entry: u32, word: usize) -> u32 {
        bytemuck::pod_read_unaligned(&self.entries[entry as usize + 4 * word..][..4])
    }

    fn set_word(&mut self, entry: u32, word: usize, value: u32) {
        self.entries[entry as usize + 4 * word..][..4].copy_from_slice(&value.to_ne_bytes());
    }

    #[inline(always)]
    fn start_of_row(&self, entry: u32, len: usize) -> Field<'_> {
        Field::new(&self.entries[entry as usize + HEADER..], self.word(entry, len) as usize)
            .expect("it is padded")
    }

    #[inline(always)]
    fn key(&self, entry: u32) -> Field<'_> {
        self.start_of_row(entry, KEY_LEN)
    }

    #[inline(always)]
    fn bucket_of_entry(&self, entry: u32) -> usize {
        match self.least.zip(whole_number(self.key(entry))) {
            Some((least, key)) => least.abs_diff(key) as usize,
            None => self.bucket(self.key(entry)),
        }
    }

    /// It also starts to fetch the bucket.
    #[inline(always)]
    fn bucket(&self, key: Field<'_>) -> usize {
        let hash = if key.len() <= 16 {
            self.hasher.hash_one(key.head())
        } else {
            self.hasher.hash_one(key.bytes())
        };
        let bucket = hash as usize & (self.buckets.len() - 1);
        prefetch(&self.buckets, bucket);
        bucket
    }

    #[inline(always)]
    fn find(&self, mut entry: u32, key: Field<'_>) -> u32 {
        while entry != 0 && !self.key(entry).equals(key) {
            entry = self.word(entry, NEXT_KEY);
        }
        entry
    }

    /// The first entry of each row's key, or 0. Each pass fetches what the next needs, so misses
    /// overlap.
    #[inline(never)]
    pub fn find_all(&self, keys: &[Array<'_>], len: usize, encoder: &mut Encoder) -> Vec<u32> {
        if let (Some(least), [keys]) = (self.least, keys) {
            let entry =
                |key: i64| *self.buckets.get(key.wrapping_sub(least) as usize).unwrap_or(&0);
            let whole = |row| Some(keys.number(row).to_scaled().filter(|it| it.1 == 0)?.0);
            let mut found: Vec<_> = match keys.values {
                Values::Scaled(keys, 0) => keys.iter().map(|&key| entry(key)).collect(),
                _ => (0..len).map(|row| whole(row).map_or(0, entry)).collect(),
            };
            let nulls = keys.nulls.unwrap_or_default();
            found.iter_mut().zip(nulls).for_each(|(entry, &is_null)| *entry *= u32::from(!is_null));
            return found;
        }
        let keys = encoder.encode(len, &Piece::columns(keys, Direction::ASCENDING));
        let mut found: Vec<_> = keys.iter().map(|&key| self.bucket(key) as u32).collect();
        for entry in &mut found {
            *entry = self.buckets[*entry as usize];
            self.fetch(*entry);
        }
        // Each round takes one step along every list that is left, with no branch on the outcome.
        let mut open = rows_where(len, &Bump::new(), |row| found[row] != 0).to_vec();
        while !open.is_empty() {
            let mut count = 0;
            for at in 0..open.len() {
                let (row, entry) = (open[at] as usize, found[open[at] as usize]);
                let is_it = self.key(entry).equals(keys[row]);
                found[row] = select_unpredictable(is_it, entry, self.word(entry, NEXT_KEY));
                prefetch(&self.entries, found[row] as usize);
                open[count] = row as u32;
                count += usize::from(!is_it & (found[row] != 0));
            }
            open.truncate(count);
        }
        found
    }

    /// Starts to fetch an entry, which may lie across two cache lines.
    #[inline(always)]
    pub fn fetch(&self, entry: u32) {
        prefetch(&self.entries, entry as usize);
        prefetch(&self.entries, entry as usize + 40);
    }

    /// The next entry with the same key, or 0.
    #[inline(always)]
    pub fn next_row(&self, entry: u32) -> u32 {
        self.word(entry, NEXT_ROW)
    }

    /// The entry's row, with or without its key.
    #[inline(always)]
    pub fn row(&self, entry: u32, with_key: bool) -> Field<'_> {
        self.start_of_row(entry, ROW_LEN).after(if with_key {
            0
        } else {
            self.word(entry, KEY_LEN) as usize
        })
    }
}
