//! Rests a shortcut that has not been paying off, and tries it again less and less often.

/// The most batches that pass between two tries.
const LONGEST_REST: u32 = 64;

#[derive(Default)]
pub struct Backoff {
    /// How many tries in a row have not paid off.
    failures: u32,
    /// How many more batches pass with no try.
    rest: u32,
}

impl Backoff {
    /// Whether to try the shortcut on the next batch.
    pub fn allows(&mut self) -> bool {
        let rest = self.rest;
        self.rest = rest.saturating_sub(1);
        rest == 0
    }

    pub fn record(&mut self, has_paid_off: bool) {
        self.failures = if has_paid_off { 0 } else { self.failures.saturating_add(1) };
        self.rest = (self.failures / 2).min(LONGEST_REST);
    }
}
