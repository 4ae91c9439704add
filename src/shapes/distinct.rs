//! Counting the different keys that start with each stem, without sorting them.
//!
//! Mappers deal their keys into piles by hash, each small enough to rid of repeats within the
//! cache. At the end they pool their piles and share out the counting. If one has run out of
//! memory, they all send the keys themselves, for the reducer to count.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};

use foldhash::fast::RandomState;

use super::Hold;
use super::fold::{Folding, Sums};
use super::key_table::KeyTable;
use super::piles::{LONGEST_KEY, PILES, Piles, Sieve};
use crate::record::field::Field;
use crate::record::lines::BLOCK_BYTES;
use crate::task::emit::BATCH_RECORDS;
use crate::task::{Collect, Peers};

/// While a mapper has met no more keys than this, it keeps repeats out of the piles.
const FEW_KEYS: usize = 8 << 10;

/// What the mappers of a step share.
#[derive(Default)]
struct Pool {
    hasher: RandomState,
    /// How many are still dealing, and the piles of the rest.
    hands: Mutex<(usize, Vec<Arc<Piles>>)>,
    hand_ended: Condvar,
    next_pile: AtomicUsize,
    has_overflowed: AtomicBool,
}

/// A mapper's piles, which join the pool however it ends, since the others wait for them.
struct Hand {
    pool: Arc<Pool>,
    piles: Piles,
}

impl Drop for Hand {
    fn drop(&mut self) {
        let (dealing, ended) = &mut *self.pool.hands.lock().unwrap();
        *dealing -= 1;
        ended.push(std::mem::take(&mut self.piles).into());
        self.pool.hand_ended.notify_all();
    }
}

/// Sends a count for each stem, and perhaps also keys that are in no such count.
pub struct Distinct {
    pool: Arc<Pool>,
    /// None once it is out of memory.
    hand: Option<Hand>,
    /// None once the keys are many.
    met: Option<KeyTable<bool>>,
    counts: Folding<Sums<1>>,
    stem: fn(Field<'_>) -> Field<'_>,
    /// For the piles.
    memory: usize,
}

impl Distinct {
    pub fn new(peers: &Peers, memory: usize, stem: fn(Field<'_>) -> Field<'_>) -> Self {
        let pool = peers.common(Pool::default);
        pool.hands.lock().unwrap().0 += 1;
        let piles = Piles::new(pool.hasher.clone(), memory / 4 * 3);
        let hand = Some(Hand { pool: Arc::clone(&pool), piles });
        let (met, counts) = (Some(KeyTable::new(memory / 4)), Folding::new(memory / 4));
        Self { pool, hand, met, counts, stem, memory: memory / 4 * 3 }
    }

    /// Takes up to `BATCH_RECORDS` keys.
    pub fn add(&mut self, keys: &[Field<'_>], out: &mut dyn Collect) {
        let lens = keys.iter().fold(0, |bits, key| bits | key.len());
        let mut rest = Vec::new();
        match (&mut self.hand, &mut self.met) {
            (None, _) => rest.extend_from_slice(keys),
            (Some(hand), None) if lens <= LONGEST_KEY => {
                rest.extend_from_slice(hand.piles.deal(keys))
            }
            (Some(hand), met) => {
                let mut short = keys.to_vec();
                if lens > LONGEST_KEY {
                    rest.extend(short.extract_if(.., |key| key.len() > LONGEST_KEY));
                }
                if let Some(met) = met {
                    short = unmet(met, &short);
                }
                rest.extend_from_slice(hand.piles.deal(&short));
            }
        }
        self.met.take_if(|met| met.len() > FEW_KEYS || met.is_full(0));
        if self.hand.is_some() && rest.iter().any(|key| key.len() <= LONGEST_KEY) {
            self.overflow(out);
        }
        let rest = rest.iter().map(|&key| (key, Sums([1])));
        // The table would hold a very long key once more.
        if lens > BLOCK_BYTES { self.counts.pass(rest, out) } else { self.counts.add(rest, out) }
    }

    #[cold]
    fn overflow(&mut self, out: &mut dyn Collect) {
        self.pool.has_overflowed.store(true, Relaxed);
        if let Some(piles) = self.hand.take().map(|mut hand| std::mem::take(&mut hand.piles)) {
            let mut sieve = Sieve::default();
            (0..PILES).for_each(|pile| self.send(sieve.different([&piles], pile), |key| key, out));
        }
        self.met = None;
        self.counts.allow(self.memory);
    }

    /// Waits for the other mappers to read their input.
    pub fn flush(&mut self, out: &mut dyn Collect) {
        self.hand = None;
        let (pool, mut sieve) = (Arc::clone(&self.pool), Sieve::default());
        let hands =
            pool.hand_ended.wait_while(pool.hands.lock().unwrap(), |(dealing, _)| *dealing > 0);
        let all = hands.map(|hands| hands.1.clone()).unwrap();
        while let pile @ ..PILES = pool.next_pile.fetch_add(1, Relaxed) {
            let keys = sieve.different(all.iter().map(Arc::as_ref), pile);
            match pool.has_overflowed.load(Relaxed) {
                true => self.send(keys, |key| key, out),
                false => self.send(keys, self.stem, out),
            }
        }
        // Every pile has been taken, so their memory goes once the others are through.
        pool.hands.lock().unwrap().1.clear();
        drop(all);
        self.counts.flush(out);
    }

    /// Counts `part` of each key.
    fn send(
        &mut self,
        mut keys: Vec<Field<'_>>,
        part: fn(Field<'_>) -> Field<'_>,
        out: &mut dyn Collect,
    ) {
        for batch in keys.chunks_mut(BATCH_RECORDS) {
            batch.iter_mut().for_each(|key| *key = part(*key));
            self.counts.add(batch.iter().map(|&key| (key, Sums([1]))), out);
        }
    }
}

/// The keys that are not in the table yet. They are added to it.
fn unmet<'k>(met: &mut KeyTable<bool>, keys: &[Field<'k>]) -> Vec<Field<'k>> {
    let mut new = Vec::new();
    met.update(keys.iter().map(|&key| (key, ())), |is_met, key, ()| {
        if !std::mem::replace(is_met, true) {
            new.push(key);
        }
    });
    new
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::shapes::fold::Partial;
    use crate::task::Transport;

    /// Each key that was sent, with the sum of its counts.
    #[derive(Default)]
    struct Sent(BTreeMap<Vec<u8>, u64>);

    impl Collect for &Mutex<Sent> {
        fn push(&mut self, _reducer: u32, key: &[u8], value: &[u8]) {
            let Sums([count]) = Sums::read(value).unwrap();
            *self.lock().unwrap().0.entry(key.to_vec()).or_default() += count;
        }

        fn transport(&self) -> Transport {
            Transport::Lines
        }
    }

    /// Whether any short key was sent as it is, with a mapper for each of `memories`.
    fn counts_exactly(values: u32, memories: &[usize]) -> bool {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(values.into());
        let mut keys = Vec::from_iter((0..60_000).map(|_| {
            let (stem, value) = (random.random_range(0..3), random.random_range(0..values));
            let width = if value % 500 == 7 { 253 + value % 3 } else { value % 40 } as usize;
            format!("{stem}{value:width$}").into_bytes()
        }));
        let mut expected = BTreeMap::<u8, u64>::new();
        for key in BTreeSet::from_iter(&keys) {
            *expected.entry(key[0]).or_default() += 1;
        }
        let fields: Vec<_> = keys.iter_mut().map(Field::of_buffer).collect();
        let (peers, sent) = (Peers::default(), &Mutex::new(Sent::default()));
        let mapper = |&memory: &usize| Distinct::new(&peers, memory, |key| key.part(0, 1));
        let mappers: Vec<_> = memories.iter().map(mapper).collect();
        std::thread::scope(|scope| {
            for (mut mapper, own) in mappers.into_iter().zip(fields.chunks(60_000 / memories.len()))
            {
                scope.spawn(move || {
                    for batch in own.chunks(BATCH_RECORDS) {
                        mapper.add(batch, &mut { sent });
                    }
                    mapper.flush(&mut { sent });
                });
            }
        });
        let (sent, mut counted) = (&sent.lock().unwrap().0, BTreeMap::<u8, u64>::new());
        for (key, &count) in sent {
            *counted.entry(key[0]).or_default() += if key.len() == 1 { count } else { 1 };
        }
        assert_eq!(counted, expected);
        sent.keys().any(|key| (2..=LONGEST_KEY).contains(&key.len()))
    }

    #[test]
    fn each_key_counts_once_whichever_mappers_run_out_of_memory() {
        const AMPLE: usize = 64 << 20;
        assert!(!counts_exactly(50, &[AMPLE; 2]));
        assert!(!counts_exactly(20_000, &[AMPLE; 3]));
        // Repeats must be dropped again and again to fit.
        assert!(!counts_exactly(3000, &[1800 << 10]));
        assert!(counts_exactly(20_000, &[AMPLE, 100 << 10, AMPLE]));
    }

    #[test]
    fn a_mapper_that_fails_keeps_no_other_waiting() {
        let (peers, sent) = (Peers::default(), Mutex::new(Sent::default()));
        let [mut sound, failed] = [(); 2].map(|()| Distinct::new(&peers, 1 << 20, |key| key));
        sound.add(&[Field::of_buffer(&mut b"k".to_vec())], &mut &sent);
        std::thread::scope(|scope| {
            scope.spawn(|| sound.flush(&mut &sent));
            drop(failed);
        });
        assert_eq!(sent.into_inner().unwrap().0, [(b"k".to_vec(), 1)].into());
    }
}
