//! From the text of a column's cells to values.

use std::borrow::Cow;

use bumpalo::Bump;

use super::array::{Array, Numbers, Values, rows_with};
use super::layout::Column;
use super::number::{Marks, Misfit, NOT_SHORT, Readings, is_code, read_short, simple};
use super::types::{Type, days_of, micros_of, zoned};
use crate::record::bad::{BadRecord, Kind};
use crate::record::date::{self, Dates, NoDate};
use crate::record::decimal::Decimal;
use crate::record::field::Field;
use crate::record::fixed::Fixed;
use crate::record::key::Key;
use crate::record::show::{Shown, shell_words};

/// Among numbers and dates these mean a missing value. In a column of text they are text.
pub fn is_missing_word(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), b"" | b"NA" | b"N/A" | b"NULL" | b"null" | b"NaN" | b"-")
}

/// Whether the text could be meant as a number or a date.
pub fn is_value(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
        && (Readings::of(text).is_number() || date::parse(text) != Err(NoDate::Unreadable))
}

/// What to make of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReadAs {
    /// Values of the column's own type.
    Value,
    /// Numbers, whatever the column's type, so `007` is 7.
    Number,
    /// Text as it is written, but with a point as the decimal mark. Missing values stay missing.
    Label,
    /// As `Label`, but a missing value is the text that stood for it, such as `NA`.
    Written,
    /// Text that sorts as the numbers do, however long they are.
    Rank { descending: bool },
}

/// Takes the number of a row whose cell does not fit, and the reason.
pub type Reject<'a> = &'a mut dyn FnMut(usize, BadRecord);

/// Reads the cells of one column.
#[derive(Clone)]
pub struct CellReader {
    column: Column,
    dates: Dates,
    read_as: ReadAs,
    /// What messages call the cells.
    label: String,
    /// The cells are an expression's results, so no option describes them.
    is_computed: bool,
}

impl CellReader {
    pub fn new(column: &Column, dates: &Dates, read_as: ReadAs) -> Self {
        let label = format!("column {}", Shown(&column.name));
        Self { column: column.clone(), dates: dates.clone(), read_as, label, is_computed: false }
    }

    /// For a cast from text.
    pub fn cast(label: String, to: Type, marks: Marks) -> Self {
        let column = Column { of: to, marks, ..Column::default() };
        let read_as = if to == Type::Number { ReadAs::Number } else { ReadAs::Value };
        Self { column, dates: Dates::default(), read_as, label, is_computed: true }
    }

    /// Reads a table's column as values of type `to`, whatever its own type is.
    pub fn converting(column: &Column, dates: &Dates, to: Type) -> Self {
        match to {
            Type::Text => Self::new(column, dates, ReadAs::Label),
            _ => {
                let label = format!("column {}", Shown(&column.name));
                Self { dates: dates.clone(), ..Self::cast(label, to, column.marks) }
            }
        }
    }

    pub fn output_type(column: &Column, read_as: ReadAs) -> Type {
        match read_as {
            ReadAs::Value => column.of,
            ReadAs::Number => Type::Number,
            _ => Type::Text,
        }
    }

    /// `cells` are text, or values of the column's type if the file's format has types.
    pub fn read<'a>(&self, cells: Array<'a>, arena: &'a Bump, reject: Reject<'_>) -> Array<'a> {
        let of = self.column.of;
        if !matches!(cells.values, Values::Text(_))
            && Self::output_type(&self.column, self.read_as) == of
        {
            return cells;
        }
        let cells = cells.to_texts(of, arena);
        match (self.read_as, of) {
            (ReadAs::Rank { descending }, _) => self.ranks(cells, descending, arena, reject),
            (ReadAs::Number, _) | (ReadAs::Value, Type::Number) => {
                self.numbers(cells, arena, reject)
            }
            (ReadAs::Label | ReadAs::Written, _) => self.labels(cells, arena, reject),
            (_, Type::Double) => {
                let (numbers, nulls) = each(cells, arena, reject, |text| self.double(text));
                Array::new(Values::Double(numbers), nulls)
            }
            (_, Type::Boolean) => {
                let (truths, nulls) = each(cells, arena, reject, |text| self.truth(&text));
                Array::new(Values::Boolean(truths), nulls)
            }
            _ if of.is_temporal() => {
                // In a log, most rows have the time of the row before.
                let mut last = (Field::default(), None);
                let (times, nulls) = each(
                    cells,
                    arena,
                    reject,
                    #[inline(always)]
                    |text| {
                        if !text.equals(last.0) {
                            last = (text, self.time(text)?);
                        }
                        Ok(last.1)
                    },
                );
                Array::new(Values::Scaled(times, 0), nulls)
            }
            _ => self.labels(cells, arena, reject),
        }
    }

    fn numbers<'a>(&self, cells: Array<'a>, arena: &'a Bump, reject: Reject<'_>) -> Array<'a> {
        let (mut numbers, marks) = (Numbers::new(cells.len(), arena), self.column.marks);
        let (texts, (digits, scales)) = (cells.texts(), numbers.scaled_mut());
        read_short(texts, marks, digits, scales);
        cells.nulls.inspect(|nulls| numbers.set_nulls(nulls));
        for &row in rows_with(numbers.scaled_mut().1, NOT_SHORT, arena) {
            let (row, text) = (row as usize, texts[row as usize]);
            match simple(text, marks) {
                Some((digits, scale)) => numbers.set_scaled(row, digits, scale),
                None => numbers.set(
                    row,
                    self.number(&text).unwrap_or_else(|bad| {
                        reject(row, bad);
                        None
                    }),
                ),
            }
        }
        numbers.finish()
    }

    #[inline(never)]
    fn number(&self, text: &[u8]) -> Result<Option<Fixed>, BadRecord> {
        let Some(plain) = self.plain(text)? else { return Ok(None) };
        if self.read_as == ReadAs::Value && is_code(&plain) {
            let bad = BadRecord::cell(&self.label, "is written as a code, not as a number", text);
            return Err(self.retype(bad, "text"));
        }
        let number = Decimal::parse(&plain, false).and_then(Fixed::exactly);
        number.map(Some).ok_or_else(|| {
            let problem = "has more than 37 digits before the point, or 36 after it";
            self.retype(BadRecord::cell(&self.label, problem, text), "double")
        })
    }

    fn double(&self, text: Field<'_>) -> Result<Option<f64>, BadRecord> {
        let parse = |text: &[u8]| str::from_utf8(text).ok()?.parse().ok();
        match self.plain(&text) {
            Ok(plain) => Ok(plain.and_then(|plain| parse(&plain))),
            Err(bad) => parse(&text).filter(|it: &f64| !it.is_finite()).map(Some).ok_or(bad),
        }
    }

    /// The number with a point as its only mark. None for a missing value.
    fn plain<'t>(&self, text: &'t [u8]) -> Result<Option<Cow<'t, [u8]>>, BadRecord> {
        if is_missing_word(text) {
            return Ok(None);
        }
        Readings::of(text).choose(self.column.marks).map(Some).map_err(|misfit| {
            let problem = match misfit {
                Misfit::NotANumber => return self.not_a("number", text),
                Misfit::Ambiguous => "has a mark that may be a decimal or a thousands mark",
                Misfit::OtherMark => "has another decimal mark than the column",
            };
            let hint =
                "pass --decimal-point for numbers like 1,250.5, or --decimal-comma for 1.250,5";
            BadRecord::cell(&self.label, problem, text).hint(hint).of_kind(Kind::Fatal)
        })
    }

    fn ranks<'a>(
        &self,
        cells: Array<'a>,
        descending: bool,
        arena: &'a Bump,
        reject: Reject<'_>,
    ) -> Array<'a> {
        let texts = cells.texts();
        let has_point = matches!(self.column.marks, Marks::Usual | Marks::Point);
        Array::of_texts(texts.len(), arena, |row, out| {
            let mut put = |text: &[u8]| {
                Decimal::parse(text, false).map(|it| _ = Key(out).decimal(it, descending)).is_some()
            };
            !cells.is_null(row)
                && (has_point && put(&texts[row])
                    || match self.plain(&texts[row]) {
                        Ok(plain) => plain.is_some_and(|plain| put(&plain)),
                        Err(bad) => {
                            reject(row, bad);
                            false
                        }
                    })
        })
    }

    fn labels<'a>(&self, cells: Array<'a>, arena: &'a Bump, reject: Reject<'_>) -> Array<'a> {
        let Column { of, marks, has_no_values, .. } = self.column;
        let (mut labels, texts) = (cells, cells.texts());
        if of.is_numeric() && marks != Marks::Usual {
            labels = Array::of_texts(texts.len(), arena, |row, out| {
                let text = texts[row];
                if simple(text, marks).is_some() {
                    out.extend(text.iter().map(|&byte| if byte == b',' { b'.' } else { byte }));
                } else {
                    let plain = Readings::of(&text).choose(marks);
                    out.extend_from_slice(plain.as_deref().unwrap_or(&text));
                }
                !cells.is_null(row)
            });
        }
        if self.read_as == ReadAs::Written {
            labels.nulls = None;
        } else if of.is_numeric() || of.is_temporal() {
            let is_missing = |row: usize| {
                let is_digit = texts[row].first().is_some_and(u8::is_ascii_digit);
                cells.is_null(row) || !is_digit && is_missing_word(&texts[row])
            };
            labels =
                Array::new(labels.values, arena.alloc_slice_fill_with(texts.len(), is_missing));
        } else if has_no_values {
            for row in (0..texts.len()).filter(|&row| !cells.is_null(row) && is_value(&texts[row]))
            {
                reject(row, unknown_type(&self.label, &self.column.name, &texts[row]));
            }
        }
        labels
    }

    fn truth(&self, text: &[u8]) -> Result<Option<bool>, BadRecord> {
        let is_any =
            |words: [&str; 5]| words.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(text));
        match (is_any(["true", "t", "1", "yes", "y"]), is_any(["false", "f", "0", "no", "n"])) {
            (false, false) if is_missing_word(text) => Ok(None),
            (false, false) => Err(self.not_a("boolean", text)),
            (truth, _) => Ok(Some(truth)),
        }
    }

    #[inline(always)]
    fn time(&self, text: Field<'_>) -> Result<Option<i64>, BadRecord> {
        let stamp = match self.dates.read(&self.label, text.trim_ascii()) {
            Ok(stamp) => stamp,
            Err(_) if is_missing_word(&text) => return Ok(None),
            Err(bad) if bad.advice().is_empty() => return Err(self.missing_or_text(bad, &text)),
            Err(bad) => return Err(bad),
        };
        let misfit =
            |problem, other| self.retype(BadRecord::cell(&self.label, problem, &text), other);
        match self.column.of {
            Type::Date if stamp.time.is_none() || self.is_computed => Ok(Some(days_of(stamp.date))),
            Type::Date => Err(misfit("has a time of day, unlike the first rows", "time")),
            Type::Time if stamp.offset.is_none() => Ok(Some(micros_of(stamp.clock()))),
            Type::Time if self.is_computed => Ok(Some(micros_of(stamp.clock()))),
            Type::Time => Err(misfit("has an offset, unlike the first rows", "zoned-time")),
            _ => zoned(micros_of(stamp.clock()), stamp.offset)
                .map(Some)
                .ok_or_else(|| misfit("has an offset or a year that no zone has", "text")),
        }
    }

    #[cold]
    fn not_a(&self, what: &str, text: &[u8]) -> BadRecord {
        self.missing_or_text(BadRecord::cell(&self.label, &format!("is not a {what}"), text), text)
    }

    #[cold]
    fn missing_or_text(&self, bad: BadRecord, text: &[u8]) -> BadRecord {
        let word = shell_words([Shown(text).to_string()]);
        let bad = bad.hint(format_args!("if that means a missing value, pass --null {word}"));
        if self.read_as == ReadAs::Number { bad } else { self.retype(bad, "text") }
    }

    #[cold]
    fn retype(&self, bad: BadRecord, other: &str) -> BadRecord {
        if self.is_computed {
            return bad;
        }
        let option = shell_words([format!("{}:{other}", Shown(&self.column.name))]);
        bad.hint(format_args!("--type {option} reads the column as {other}"))
    }
}

/// A number or a date has turned up where it matters whether the column is text.
#[cold]
pub fn unknown_type(label: &str, name: &[u8], text: &[u8]) -> BadRecord {
    let is_number = Readings::of(text).is_number();
    let [typed, plain] = [if is_number { "number" } else { "date" }, "text"]
        .map(|of| shell_words([format!("{}:{of}", Shown(name))]));
    let mut bad = BadRecord::cell(label, "may or may not be text", text).hint(format_args!(
        "the first rows do not show its type; pass --type {typed} or --type {plain}"
    ));
    if is_number && Readings::of(text).choose(Marks::Usual).is_err() {
        bad = bad.hint("--decimal-point reads 1,250 as 1250, and --decimal-comma as 1.25");
    } else if date::parse(text) == Err(NoDate::Ambiguous) {
        bad = bad.hint("say which part is the day with --date-format, such as %d/%m/%Y");
    }
    bad.of_kind(Kind::Fatal)
}

#[inline(always)]
fn each<'a, T: Copy + Default>(
    cells: Array<'a>,
    arena: &'a Bump,
    reject: Reject<'_>,
    mut read: impl FnMut(Field<'a>) -> Result<Option<T>, BadRecord>,
) -> (&'a [T], &'a [bool]) {
    let texts = cells.texts();
    let nulls = arena.alloc_slice_fill_default(texts.len());
    let values = arena.alloc_slice_fill_with(texts.len(), |row| {
        let value = if cells.is_null(row) { Ok(None) } else { read(texts[row]) };
        let value = value.unwrap_or_else(|bad| {
            reject(row, bad);
            None
        });
        nulls[row] = value.is_none();
        value.unwrap_or_default()
    });
    (values, nulls)
}
