//! Writes the fields of generated rows in one of the table formats.

use std::fmt;

use super::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Tsv,
    Csv,
    Jsonl,
    /// The one layout of a kind that is not a table.
    #[value(skip)]
    Fixed,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Generated text never holds a separator or a quote, so nothing here escapes.
pub struct Row {
    /// The finished rows, and this one so far.
    pub text: Vec<u8>,
    format: Format,
    columns: &'static [&'static str],
    fields: usize,
}

impl Row {
    pub fn new(format: Format, columns: &'static [&'static str]) -> Self {
        Self { text: Vec::new(), format, columns, fields: 0 }
    }

    pub fn header(&mut self) {
        if self.format != Format::Jsonl {
            for column in self.columns {
                self.str(column);
            }
            self.end();
        }
    }

    /// Starts a field that JSON does not quote.
    pub fn bare(&mut self) -> &mut Vec<u8> {
        match (self.format, self.fields) {
            (Format::Jsonl, index) => {
                self.text.extend(if index == 0 { b"{\"" } else { b",\"" });
                self.text.extend(self.columns[index].as_bytes());
                self.text.extend(b"\":");
            }
            (_, 0) => {}
            (Format::Csv, _) => self.text.push(b','),
            (Format::Tsv | Format::Fixed, _) => self.text.push(b'\t'),
        }
        self.fields += 1;
        &mut self.text
    }

    pub fn with(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let quote = (self.format == Format::Jsonl).then_some(b'"');
        self.bare().extend(quote);
        write(&mut self.text);
        self.text.extend(quote);
        self
    }

    pub fn str(&mut self, field: &str) -> &mut Self {
        self.with(|text| text.extend(field.as_bytes()))
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        names::number(self.bare(), number);
        self
    }

    /// A number that JSON quotes.
    pub fn digits(&mut self, number: u64) -> &mut Self {
        self.with(|text| names::number(text, number))
    }

    pub fn time(&mut self, pattern: &str, epoch_seconds: u64) -> &mut Self {
        self.with(|text| names::time(text, pattern, epoch_seconds))
    }

    pub fn end(&mut self) {
        self.text.extend((self.format == Format::Jsonl).then_some(b'}'));
        self.text.push(b'\n');
        self.fields = 0;
    }
}
