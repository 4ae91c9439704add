//! Which key each row gets, and other random draws.

use rand::RngExt;

use super::Source;

/// Up to this many keys, all have different names.
pub const MOST_KEYS: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Skew {
    /// The nth key is about 1/n as common as the first, as with words and pages
    Zipf,
    /// All keys are equally common
    Uniform,
    /// One key has half of the rows
    Hot,
    /// No key repeats
    Distinct,
}

/// Draws keys from `0..count`, where a lower key is never rarer. Evenly spaced draws take each key
/// in turn, so that every key occurs however skewed the others are.
pub struct Keys {
    skew: Skew,
    pub count: u64,
    pub draws: u64,
    /// Grows by `count` at each draw, and a turn is due whenever it reaches `draws`.
    credit: u64,
    pub turn: u64,
}

impl Keys {
    pub fn new(skew: Skew, count: u64, draws: u64) -> Self {
        Self { skew, count: count.min(draws).max(1), draws, credit: 0, turn: 0 }
    }
}

impl Source {
    pub fn key(&mut self) -> u64 {
        let keys = &mut self.keys;
        keys.credit += keys.count;
        if keys.credit >= keys.draws {
            keys.credit -= keys.draws;
            keys.turn += 1;
            return keys.turn - 1;
        }
        let Keys { skew, count, draws, .. } = *keys;
        // The turns take their share from the other keys' half.
        let hot_share = || (draws as f64 / 2.0 / (draws - count) as f64).min(1.0);
        match skew {
            Skew::Zipf => self.skewed(count),
            Skew::Hot if self.random.random_bool(hot_share()) => 0,
            _ => self.below(count),
        }
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.random.random_range(0..limit)
    }

    /// Below `limit`, with each doubling about as likely as the next. Whole-number arithmetic
    /// keeps a seed's rows the same on every platform, which `exp` would not.
    pub fn skewed(&mut self, limit: u64) -> u64 {
        loop {
            let floor = 1 << self.below(u64::from(limit.ilog2()) + 1);
            let number = floor + self.below(floor);
            // Thins each doubling from its start to its end, so that there is no step between two.
            if number <= limit && self.below(number) < floor {
                return number - 1;
            }
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Prefers the earlier choices.
    pub fn favourite<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.skewed(choices.len() as u64) as usize]
    }
}
