//! The two ends of a shuffle, be it this one or Hadoop's.

use anyhow::Result;

/// Receives a mapper's records. One that fails keeps the error for its owner, who asks after
/// each block, so that the loop over records has no error path.
pub trait Collect {
    fn push(&mut self, reducer: u32, key: &[u8], value: &[u8]);

    /// Records leave this process as lines, so values must be text, and as few as can be.
    fn writes_lines(&self) -> bool {
        false
    }
}

/// A reducer's input.
pub trait Sorted {
    /// The next key and value.
    fn next(&mut self) -> Result<Option<(&[u8], &[u8])>>;
}
