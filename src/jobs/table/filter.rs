//! `--where`.

use std::cmp::Ordering;

use anyhow::Result;
use bstr::ByteSlice;

use super::layout::Layout;
use crate::jobs::options::{Opt, Options};
use crate::record::bad::BadRecord;
use crate::record::decimal::Decimal;
use crate::record::row::{Row, SEMICOLON};
use crate::record::show::Shown;

pub const WHERE: Opt = Opt::new(
    "where",
    "COL=VALUE",
    "Keep rows whose text is = or != VALUE, or whose number is <, <=, > or >= it; may repeat",
)
.repeated();

/// Whether a cell that compares so to the value passes.
type Passes = fn(Ordering) -> bool;

/// Each with whether it is numeric.
const OPERATORS: [(&str, Passes, bool); 7] = [
    ("!=", Ordering::is_ne, false),
    ("<=", Ordering::is_le, true),
    (">=", Ordering::is_ge, true),
    ("==", Ordering::is_eq, false),
    ("=", Ordering::is_eq, false),
    ("<", Ordering::is_lt, true),
    (">", Ordering::is_gt, true),
];

#[derive(Clone)]
pub struct Condition {
    pub column: Vec<u8>,
    value: Vec<u8>,
    passes: Passes,
    is_numeric: bool,
}

pub fn conditions(options: &Options) -> Result<Vec<Condition>> {
    let parse = |text: &[u8]| {
        let refuse = |why: &str| WHERE.refuse(format_args!("`{}` {why}", Shown(text)));
        let operator_at = |at: usize| {
            Some((at, OPERATORS.iter().find(|(sign, ..)| text[at..].starts_with_str(sign))?))
        };
        let (at, &(sign, passes, is_numeric)) = (1..text.len())
            .find_map(operator_at)
            .ok_or_else(|| refuse("is not COL=VALUE, or the like with !=, <, <=, > or >="))?;
        let value = text[at + sign.len()..].trim_ascii();
        if is_numeric && Decimal::parse(value, false).is_none() {
            return Err(refuse("compares numbers, but its value is not one"));
        }
        Ok(Condition {
            column: text[..at].trim_ascii().into(),
            value: value.into(),
            passes,
            is_numeric,
        })
    };
    options.all(&WHERE).into_iter().map(|text| parse(text.as_encoded_bytes())).collect()
}

/// A condition on a column of one table.
#[derive(Clone)]
pub struct Filter {
    condition: Condition,
    place: usize,
    label: String,
}

impl Filter {
    pub fn new(condition: &Condition, layout: &Layout) -> Result<Self> {
        let place = layout.place(&condition.column)?;
        Ok(Self { condition: condition.clone(), place, label: layout.label(place) })
    }

    #[inline]
    pub fn keeps(&self, row: Row<'_>) -> Result<bool, BadRecord> {
        let Condition { value, passes, is_numeric, .. } = &self.condition;
        let cell = row.field(self.place);
        if !is_numeric {
            return Ok(passes(cell.bytes().cmp(value)));
        } else if cell.is_empty() {
            return Ok(false);
        }
        let number = Decimal::read(&self.label, &cell, row.separator == SEMICOLON)?;
        Ok(passes(number.compare(&Decimal::parse(value, false).unwrap_or_default())))
    }
}
