//! Fold by key: values are merged in a bounded table in the mapper, and again in the reducer.

use std::marker::PhantomData;

use anyhow::{Error, Result, anyhow};
use bytemuck::{Pod, Zeroable};

use super::key_table::KeyTable;
use super::{Hold, Last, Reduce, Shape, foreign};
use crate::record::cells::{Cell, Cells};
use crate::record::field::Field;
use crate::record::key::Texts;
use crate::record::number;
use crate::record::show::Shown;
use crate::task::emit::{BATCH_RECORDS, Batch};
use crate::task::rows::Rows;
use crate::task::{Collect, Setup, Sorted, Transport};

/// Start a value that is not text: its 64-bit words, or their lower halves if that loses nothing.
const WORDS: u8 = 0;
const HALVES: u8 = 1;
const MOST_HALVES: usize = 4;

/// A value that merges with others in any order. The default is the value of no records.
pub trait Partial: Pod + Default + Send + 'static {
    /// None if the result would overflow.
    fn merged(&self, other: &Self) -> Option<Self>;

    fn write(&self, cells: &mut Cells<'_>);

    fn read(text: &[u8]) -> Option<Self>;

    /// The whole words as which it travels where it need not be text.
    #[inline(always)]
    fn pack(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    #[inline(always)]
    fn unpack(bytes: &[u8]) -> Option<Self> {
        bytemuck::try_pod_read_unaligned(bytes).ok()
    }
}

/// Sums of whole numbers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sums<const N: usize>(pub [u64; N]);

impl<const N: usize> Default for Sums<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> Partial for Sums<N> {
    #[inline(always)]
    fn merged(&self, other: &Self) -> Option<Self> {
        let mut sums = self.0;
        for (sum, &addend) in sums.iter_mut().zip(&other.0) {
            *sum = sum.checked_add(addend)?;
        }
        Some(Self(sums))
    }

    #[inline(always)]
    fn write(&self, cells: &mut Cells<'_>) {
        for sum in self.0 {
            cells.add(sum);
        }
    }

    #[inline(always)]
    fn read(text: &[u8]) -> Option<Self> {
        let mut cells = text.trim_ascii_end().split(|&byte| byte == b'\t');
        let mut sums = [0; N];
        for sum in &mut sums {
            *sum = number::short_digits(cells.next()?)?;
        }
        cells.next().is_none().then_some(Self(sums))
    }
}

/// The shape, given the function that writes a key's row.
pub struct Fold<V, R> {
    row: R,
    value: PhantomData<fn(V)>,
}

impl<V, R: Fn(&[u8], V, &mut Cells<'_>) -> Result<()>> Fold<V, R> {
    pub fn new(row: R) -> Self {
        Self { row, value: PhantomData }
    }
}

/// The row of a plain job: its key as it is, then its value.
#[inline(always)]
pub fn plain_row<V: Partial>(key: &[u8], value: V, cells: &mut Cells<'_>) -> Result<()> {
    value.write(cells.add(key));
    Ok(())
}

impl<V, R> Shape for Fold<V, R>
where
    V: Partial,
    R: Fn(&[u8], V, &mut Cells<'_>) -> Result<()> + Send + Sync + 'static,
{
    type Value = V;

    fn holder(&self, setup: Setup) -> Box<dyn Hold<V>> {
        Box::new(Folding::new(setup.memory))
    }

    fn reduce(&self, input: Reduce<'_>, rows: &mut Rows<'_>) -> Result<()> {
        each_total(input.records, |key, total| {
            (self.row)(key, total, &mut rows.cells())?;
            Ok(rows.end()?)
        })
    }

    fn group<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        key
    }
}

/// Calls `take` with each key and its merged values.
#[inline(always)]
pub fn each_total<V: Partial>(
    records: &mut dyn Sorted,
    mut take: impl FnMut(&[u8], V) -> Result<()>,
) -> Result<()> {
    let (mut last, mut total) = (Last::default(), V::default());
    while let Some((key, text)) = records.next()? {
        let value = received::<V>(text).ok_or_else(|| foreign(key, text))?;
        if last.is(key) {
            total = total.merged(&value).ok_or_else(|| overflow(key))?;
            continue;
        } else if let Some(last) = last.get() {
            take(last, total)?;
        }
        last.set(key);
        total = value;
    }
    last.get().map_or(Ok(()), |last| take(last, total))
}

#[cold]
pub fn overflow(key: &[u8]) -> Error {
    let mut text = Vec::new();
    Texts(key).write(&mut text);
    anyhow!("overflow: the sum for `{}` does not fit in 64 bits", Shown(&text))
}

pub struct Folding<V> {
    table: KeyTable<V>,
    text: Vec<u8>,
    /// How many more go straight to the sort.
    to_pass: usize,
}

impl<V: Partial> Folding<V> {
    pub fn new(memory: usize) -> Self {
        Self { table: KeyTable::new(memory), text: Vec::new(), to_pass: 0 }
    }

    #[inline(always)]
    pub fn add<'k>(
        &mut self,
        batch: impl Iterator<Item = (Field<'k>, V)> + Clone,
        out: &mut dyn Collect,
    ) {
        if self.to_pass > 0 {
            self.to_pass = self.to_pass.saturating_sub(BATCH_RECORDS);
            return self.pass(batch, out);
        }
        self.table.update(batch, |total, key, value| match total.merged(&value) {
            Some(merged) => *total = merged,
            // The reducer reports the overflow, unless it adds more widely.
            None => send(&key, &std::mem::replace(total, value), &mut self.text, out),
        });
        // With nothing to merge, our own sort is quicker than the table.
        if self.table.is_sparse() && out.transport() == Transport::Memory {
            self.to_pass = 32 * self.table.len();
        }
        if self.to_pass > 0 || self.table.is_full(0) {
            self.table.drain(|key, value| send(key, value, &mut self.text, out));
        }
    }

    /// Sends the records on as they are.
    pub fn pass<'k>(&mut self, batch: impl Iterator<Item = (Field<'k>, V)>, out: &mut dyn Collect) {
        batch.for_each(|(key, value)| send(&key, &value, &mut self.text, out));
    }

    pub fn allow(&mut self, memory: usize) {
        self.table.allow(memory);
    }
}

impl<V: Partial> Hold<V> for Folding<V> {
    fn take(&mut self, batch: &Batch<V>, out: &mut dyn Collect) {
        let records = batch.iter().map(|(key, value)| (key, *value));
        if batch.is_bulky() { self.pass(records, out) } else { self.add(records, out) }
    }

    fn flush(&mut self, out: &mut dyn Collect) {
        self.table.dissolve(|key, value| send(key, value, &mut self.text, out));
    }
}

#[inline(never)]
fn send(key: &[u8], value: &impl Partial, text: &mut Vec<u8>, out: &mut dyn Collect) {
    text.clear();
    let words = value.pack().as_chunks::<8>().0;
    if out.transport() == Transport::Lines {
        value.write(&mut Cells::new(text));
    } else if words.len() <= MOST_HALVES && words.iter().all(|word| word[4..] == [0; 4]) {
        text.push(HALVES);
        words.iter().for_each(|word| text.extend_from_slice(&word[..4]));
    } else {
        text.push(WORDS);
        text.extend_from_slice(value.pack());
    }
    out.push(0, key, text);
}

#[inline(always)]
pub fn received<V: Partial>(value: &[u8]) -> Option<V> {
    match value {
        [HALVES, halves @ ..] => {
            let (halves, mut words) = (halves.as_chunks().0, [0u64; MOST_HALVES]);
            for (at, word) in words.iter_mut().enumerate() {
                *word = halves.get(at).map_or(0, |&half| u32::from_le_bytes(half).into());
            }
            V::unpack(bytemuck::bytes_of(&words).get(..8 * halves.len())?)
        }
        [WORDS, words @ ..] => V::unpack(words),
        _ => V::read(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Total(u64);

    impl Collect for Total {
        fn push(&mut self, _reducer: u32, _key: &[u8], value: &[u8]) {
            self.0 += received::<Sums<1>>(value).unwrap().0[0];
        }
    }

    /// How many of 200,000 records are sent before the end.
    fn sent_early(key_of: impl Fn(u32) -> u32) -> u64 {
        let mut keys = Vec::from_iter((0..200_000).map(|at| key_of(at).to_le_bytes().to_vec()));
        let records = Vec::from_iter(keys.iter_mut().map(|key| (Field::of_buffer(key), Sums([1]))));
        let (mut folding, mut total) = (Folding::new(64 << 20), Total(0));
        records.chunks(BATCH_RECORDS).for_each(|it| folding.add(it.iter().copied(), &mut total));
        let early = total.0;
        folding.flush(&mut total);
        assert_eq!(total.0, 200_000);
        early
    }

    #[test]
    fn keys_that_never_repeat_are_not_held() {
        assert_eq!(sent_early(|at| at), 200_000);
        assert_eq!(sent_early(|at| at - u32::from(at % 10 == 9)), 0);
    }
}
