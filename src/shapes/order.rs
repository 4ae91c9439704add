//! Total order: a key is a rank, then the row.

use anyhow::Result;

use super::{Direct, Hold, Reduce, Shape, foreign};
use crate::record::key;
use crate::task::rows::Rows;

pub struct Order;

impl Shape for Order {
    type Value = ();

    fn holder(&self, _memory: usize) -> Box<dyn Hold<()>> {
        Box::new(Direct)
    }

    fn reduce(&self, input: Reduce<'_>, rows: &mut Rows<'_>) -> Result<()> {
        while let Some((key, value)) = input.records.next()? {
            let (_rank, row) = key::cut_at_mark(key).ok_or_else(|| foreign(key, value))?;
            rows.start(row);
            rows.end()?;
        }
        Ok(())
    }

    fn group<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        key
    }
}
