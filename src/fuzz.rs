//! Seeded mutation of sample inputs, for testing parsers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

const QUICK_ROUNDS: u64 = 1000;

const AWKWARD: &[u8] = b"\0\t\n\r \"'\\,;:|.-+/019eE\x1B\x80\xBF\xEF\xFF";

/// Calls `check` with damaged copies of `samples`, and shows the copy on which it panics. With
/// `MRKIT_FUZZ_SECONDS` set, it goes on for that long.
pub fn mutations(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8])) {
    let seconds = std::env::var("MRKIT_FUZZ_SECONDS").map_or(0, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let mut random = Pcg64Mcg::seed_from_u64(0);
    for round in (0..).take_while(|&round| round < QUICK_ROUNDS || Instant::now() < end) {
        let mut input = samples.choose(&mut random).unwrap().as_ref().to_vec();
        for _ in 0..random.random_range(1..=4) {
            let donor = samples.choose(&mut random).unwrap().as_ref();
            mutate(&mut input, donor, &mut random);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&input)));
        assert!(outcome.is_ok(), "round {round}: b\"{}\"", input.escape_ascii());
    }
}

fn mutate(input: &mut Vec<u8>, donor: &[u8], random: &mut Pcg64Mcg) {
    let mut span = |length: usize, most: usize| {
        let start = random.random_range(0..=length);
        start..length.min(start + random.random_range(0..=most))
    };
    let (target, source) = (span(input.len(), 3), span(donor.len(), 40));
    let patch = match random.random_range(0..7) {
        0 => Vec::new(),
        1 => vec![random.random()],
        2 | 3 => vec![*AWKWARD.choose(random).unwrap()],
        4 => donor[source].to_vec(),
        // Numbers at the edges of each width.
        5 => ((1u128 << (1 << random.random_range(3..7)) >> random.random_range(0..2))
            - random.random_range(0..2))
        .to_string()
        .into_bytes(),
        _ => return input.truncate(target.start),
    };
    input.splice(target, patch);
}
