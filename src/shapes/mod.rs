//! The algorithms under every job. A job adds only its parser and its rows.

pub mod bars;
pub mod best;
pub mod distinct;
pub mod fold;
pub mod join;
pub mod key_table;
pub mod order;
mod piles;
pub mod route;
pub mod sample;

use std::io::Write;

use anyhow::{Error, Result, anyhow};
use encoding_rs::Encoding;

use crate::record::cells::Cells;
use crate::record::key;
use crate::record::lines::BLOCK_BYTES;
use crate::record::show::Shown;
use crate::shuffle::copy_short;
use crate::storage::Block;
use crate::task::emit::{Batch, Emit};
use crate::task::rows::Rows;
use crate::task::scan::{Parse, Scan, Source};
use crate::task::{Collect, Mapper, Program, Reading, Setup, Sorted, Tally, Watcher};

/// What becomes of a job's records between its parser and its rows. See `Program` for the methods
/// that both have.
pub trait Shape: Send + Sync + 'static {
    type Value: Send;

    fn holder(&self, setup: Setup) -> Box<dyn Hold<Self::Value>>;

    fn reduce(&self, input: Reduce<'_>, rows: &mut Rows<'_>) -> Result<()>;

    fn group<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        key::group(key)
    }

    fn verify(&self, _tally: &Tally) -> Result<()> {
        Ok(())
    }
}

pub struct Reduce<'a> {
    pub records: &'a mut dyn Sorted,
    pub tally: &'a mut Tally,
    pub memory: usize,
}

/// The mapper's side of a shape, which keeps back what it can merge or prune.
pub trait Hold<V>: Send {
    fn take(&mut self, batch: &Batch<V>, out: &mut dyn Collect);

    fn flush(&mut self, _out: &mut dyn Collect) {}
}

/// Holds nothing back.
pub struct Direct;

impl Hold<()> for Direct {
    fn take(&mut self, batch: &Batch<()>, out: &mut dyn Collect) {
        batch.iter().for_each(|(key, ())| out.push(0, &key, b""));
    }
}

/// Writes a row from what stands before its key's first mark, and the cells after its last. A job
/// that leaves out of those cells what the rest of the key tells has less to sort. None if the key
/// is not the job's.
pub trait Rebuild: Fn(&[u8], &[u8], &mut Cells<'_>) -> Option<()> + Send + Sync + 'static {}

impl<F: Fn(&[u8], &[u8], &mut Cells<'_>) -> Option<()> + Send + Sync + 'static> Rebuild for F {}

/// For a key that carries its whole row.
#[inline(always)]
pub fn whole_row(_head: &[u8], row: &[u8], cells: &mut Cells<'_>) -> Option<()> {
    cells.add(row);
    Some(())
}

/// A parser joined to a shape. It sends every record to reducer 0; `route` picks the real one.
pub struct Shaped<P, S> {
    pub source: P,
    pub shape: S,
    pub skip_bad: bool,
    /// For the inputs whose encoding the source does not give.
    pub encoding: Option<&'static Encoding>,
}

impl<P: Source<S::Value>, S: Shape> Program for Shaped<P, S> {
    fn mapper(&self, setup: Setup) -> Result<Box<dyn Mapper + '_>> {
        Ok(Box::new(ShapedMapper {
            parser: self.source.parser(),
            holder: self.shape.holder(setup),
            batch: Batch::default(),
            watcher: None,
            skip_bad: self.skip_bad,
        }))
    }

    fn reading(&self, input: usize) -> Reading {
        let reading = self.source.reading(input);
        Reading { encoding: reading.encoding.or(self.encoding), ..reading }
    }

    fn reduce(
        &self,
        setup: Setup,
        records: &mut dyn Sorted,
        rows: &mut dyn Write,
        tally: &mut Tally,
    ) -> Result<()> {
        let mut rows = Rows::new(rows);
        self.shape.reduce(Reduce { records, tally, memory: setup.memory }, &mut rows)?;
        Ok(rows.flush()?)
    }

    fn group<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        self.shape.group(key)
    }

    fn verify(&self, tally: &Tally) -> Result<()> {
        self.shape.verify(tally)
    }
}

struct ShapedMapper<'a, V> {
    parser: Box<dyn Parse<V> + 'a>,
    holder: Box<dyn Hold<V>>,
    batch: Batch<V>,
    watcher: Option<Watcher>,
    skip_bad: bool,
}

impl<V: Send> Mapper for ShapedMapper<'_, V> {
    fn map(&mut self, block: Block<'_>, out: &mut dyn Collect, tally: &mut Tally) -> Result<()> {
        let mut scan = Scan::new(block, tally, self.skip_bad)?;
        let mut take = |batch: &Batch<V>| {
            if let Some(watcher) = &mut self.watcher {
                watcher(&mut batch.iter().map(|(key, _)| key.bytes()));
            }
            self.holder.take(batch, out);
        };
        let mut emit = Emit::new(std::mem::take(&mut self.batch), &mut take);
        self.parser.parse(&mut scan, &mut emit)?;
        self.batch = emit.finish();
        Ok(())
    }

    fn finish(mut self: Box<Self>, out: &mut dyn Collect) -> Result<()> {
        self.holder.flush(out);
        Ok(())
    }

    fn watch(&mut self, watcher: Watcher) {
        self.watcher = Some(watcher);
    }
}

/// A reducer has met a record that its mapper cannot have written.
#[cold]
pub fn foreign(key: &[u8], value: &[u8]) -> Error {
    anyhow!("this line is not one that the job's mapper writes: {}\\t{}", Shown(key), Shown(value))
}

/// Whether two neighbours in a sorted order are equal.
#[inline(always)]
pub fn is_same(last: &[u8], key: &[u8]) -> bool {
    // They differ most at their ends, and a look costs less than a call.
    match (last.last_chunk::<8>(), key.last_chunk()) {
        _ if last.len() != key.len() => false,
        (Some(own), Some(other)) if own != other => false,
        (Some(_), Some(_)) if key.len() <= 16 => last.first_chunk::<8>() == key.first_chunk(),
        _ => last == key,
    }
}

/// The last key or group that a reducer saw.
#[derive(Default)]
pub struct Last {
    /// It, and then what is left of longer ones.
    bytes: Vec<u8>,
    len: Option<usize>,
}

impl Last {
    #[inline(always)]
    pub fn get(&self) -> Option<&[u8]> {
        self.len.map(|len| &self.bytes[..len])
    }

    #[inline(always)]
    pub fn is(&self, key: &[u8]) -> bool {
        self.get().is_some_and(|last| is_same(last, key))
    }

    #[inline(always)]
    pub fn set(&mut self, key: &[u8]) {
        if self.bytes.len().wrapping_sub(key.len()) > BLOCK_BYTES {
            self.bytes = Vec::new();
            self.bytes = vec![0; key.len() + 64];
        }
        copy_short(&mut self.bytes, key);
        self.len = Some(key.len());
    }
}
