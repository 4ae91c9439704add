//! A table's format, header, and the names and types of its columns.

use std::path::{Path, PathBuf};

use anyhow::Result;
use encoding_rs::Encoding;

use super::cells::is_missing_word;
use super::infer::Evidence;
use super::number::Marks;
use super::settings::Settings;
pub use super::split::Dialect;
use super::types::Type;
use super::{columnar, detect, json, partitions};
use crate::record::access_log::AccessLog;
use crate::record::date::Dates;
use crate::record::field::{Field, PADDING};
use crate::record::lines::count_lines;
use crate::record::number::short_digits;
use crate::record::show::Shown;
use crate::record::split::MOST_FIELDS;
use crate::storage::InputFile;
use crate::task::{Reading, Usage};

#[derive(Clone)]
pub struct Layout {
    pub format: Format,
    pub encoding: Option<&'static Encoding>,
    pub header: Header,
    /// The table's own columns, then those of its partition folders, and then any nested JSON
    /// paths that were asked for.
    pub columns: Vec<Column>,
    /// How many of `columns` are the table's own.
    pub width: usize,
    /// How many of `columns` come from partition folders.
    pub partitions: usize,
    /// Further texts that mean a missing value.
    pub nulls: Vec<Vec<u8>>,
    pub dates: Dates,
    /// What holds for the numbers of every column, unless the sample shows more.
    pub marks: Marks,
    /// The table has no lines, so it is taken to have any column that is asked for.
    pub is_empty: bool,
    /// The lines of a JSON table's sample, in which nested paths are looked up. A task has none.
    pub(super) objects: Option<json::Objects>,
    /// What the footers of Parquet or ORC files tell. A task has none.
    pub size: Option<Size>,
}

/// An estimate, which is meant to err on the large side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub rows: u64,
    pub bytes: u64,
}

#[derive(Clone)]
pub enum Format {
    Delimited(Dialect),
    Json,
    /// With the text of `--log-format`.
    AccessLog(AccessLog, String),
    /// Each line is the one cell of a row.
    Lines,
    /// Parquet or ORC. Each file shows which it is.
    Columnar,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Header {
    None,
    /// The first row of each file, whatever it holds.
    FirstRow,
    Cells(Vec<Vec<u8>>),
}

#[derive(Clone)]
pub struct Column {
    /// A column with no name of its own is called by its number.
    pub name: Vec<u8>,
    pub of: Type,
    pub marks: Marks,
    /// The sample has only words such as `NA`. They are text unless a number follows, so one that
    /// does is an error.
    pub has_no_values: bool,
    /// A value from the sample. If the sample has text that is not ASCII, it is such a text.
    pub example: Option<Vec<u8>>,
}

impl Default for Column {
    fn default() -> Self {
        let marks = Marks::Usual;
        Self {
            name: Vec::new(),
            of: Type::Unknown(marks),
            marks,
            has_no_values: false,
            example: None,
        }
    }
}

/// The tops of a table's first files.
#[derive(Default)]
pub struct Sample {
    pub heads: Vec<Head>,
    /// A table of Parquet or ORC files has no heads, but all those of its files that are not empty.
    pub columnar: Vec<InputFile>,
    /// The paths of all the table's files.
    pub paths: Vec<PathBuf>,
    /// The size of the whole table as text, if that can be estimated.
    pub bytes: Option<u64>,
}

/// Whole lines from the top of a file, decoded.
pub struct Head {
    padded: Vec<u8>,
    pub file: PathBuf,
}

impl Head {
    pub fn new(mut text: Vec<u8>, file: &Path) -> Self {
        text.extend_from_slice(&[0; PADDING]);
        Self { padded: text, file: file.into() }
    }

    pub fn text(&self) -> Field<'_> {
        Field::new(&self.padded, self.padded.len() - PADDING).expect("it was padded")
    }
}

impl Sample {
    /// An estimate of the whole table's rows.
    pub fn rows(&self) -> Option<u64> {
        let lines: u64 = self.heads.iter().map(|head| count_lines(&head.text())).sum();
        let bytes: usize = self.heads.iter().map(|head| head.text().len()).sum();
        Some(self.bytes? / (bytes as u64 / lines.max(1)).max(1))
    }
}

impl Layout {
    /// Follows `settings`, and takes the rest from the sample. A task has no sample, so it guesses
    /// nothing. `wanted` are the column names that the command uses, which may show a header.
    pub fn new(settings: &Settings, sample: Option<&Sample>, wanted: &[Vec<u8>]) -> Result<Self> {
        let mut layout = match sample {
            Some(sample) if !sample.columnar.is_empty() => {
                columnar::schema::layout(settings, &sample.columnar)?
            }
            Some(sample) if !sample.heads.is_empty() => detect::layout(settings, sample, wanted)?,
            _ => settings.layout(sample.is_some())?,
        };
        partitions::add_columns(&mut layout, settings, sample.map_or(&[], |it| &it.paths))?;
        settings.apply_types(&mut layout)?;
        Ok(layout)
    }

    /// How many of `columns` a whole row has.
    pub fn listed(&self) -> usize {
        self.width + self.partitions
    }

    pub fn is_partition(&self, at: usize) -> bool {
        (self.width..self.listed()).contains(&at)
    }

    /// Gives the table these columns, of unknown types.
    pub(super) fn name_columns(&mut self, names: Vec<Vec<u8>>) {
        let named = (1..).zip(names).map(|(number, name)| {
            self.unknown(if name.is_empty() { format!("{number}").into() } else { name })
        });
        self.columns = named.collect();
        self.width = self.columns.len();
        if let Format::AccessLog(..) = self.format {
            for column in &mut self.columns {
                column.of = match &column.name[..] {
                    b"time" => Type::ZonedTime,
                    b"status" | b"bytes" => Type::Number,
                    b"ip" | b"user" | b"method" | b"url" | b"path" | b"query" | b"protocol" => {
                        Type::Text
                    }
                    b"referer" | b"agent" => Type::Text,
                    _ => column.of,
                };
            }
        } else if let Format::Lines = self.format {
            self.columns[0].of = Type::Text;
        }
    }

    pub(super) fn unknown(&self, name: Vec<u8>) -> Column {
        Column { name, of: Type::Unknown(self.marks), marks: self.marks, ..Column::default() }
    }

    pub fn is_null(&self, text: &[u8]) -> bool {
        self.nulls.iter().any(|null| null == text)
    }

    /// Whether the cell would be a missing value in a column of numbers.
    pub fn could_be_missing(&self, text: &[u8]) -> bool {
        is_missing_word(text) || text == b"\\N" || self.is_null(text)
    }

    /// The name that SQL knows a column by: `c1` for one that is only numbered.
    pub fn sql_name(&self, at: usize) -> String {
        let name = String::from_utf8_lossy(&self.columns[at].name);
        if by_number(name.as_bytes()) == Some(at) { format!("c{name}") } else { name.into() }
    }

    /// Where a column is, given its number from 1, its name or its JSON path.
    pub fn find(&mut self, column: &[u8]) -> Result<usize> {
        if let Some(at) =
            by_number(column).filter(|&at| at < self.listed() || self.is_empty && at < MOST_FIELDS)
        {
            while self.listed() <= at {
                self.add_own(format!("{}", self.width + 1).into());
            }
            return Ok(at);
        }
        let matching = |test: &dyn Fn(usize) -> bool| -> Vec<usize> {
            (0..self.columns.len()).filter(|&at| test(at)).collect()
        };
        let mut found = matching(&|at| self.columns[at].name == column);
        if found.is_empty() {
            found = matching(&|at| self.sql_name(at).as_bytes().eq_ignore_ascii_case(column));
        }
        match found[..] {
            [at] => Ok(at),
            [] => self.add(column).ok_or_else(|| self.refuse("there is no column", column)),
            _ => Err(self.refuse("give a number instead, since several columns are named", column)),
        }
    }

    /// Adds a column that the table can have without listing it: a JSON path, or any of an empty table.
    pub fn add(&mut self, name: &[u8]) -> Option<usize> {
        if self.is_empty {
            self.add_own(name.to_vec());
            return Some(self.columns.len() - 1);
        }
        let is_below = |column: &Column| {
            matches!(name.strip_prefix(&column.name[..]), Some([b'.' | b'[', ..]))
        };
        let parent = self.columns[..self.width].iter().find(|it| is_below(it))?;
        let mut column = self.unknown(name.to_vec());
        matches!(self.format, Format::Json).then_some(())?;
        if let Some(objects) = self.objects.as_ref().filter(|_| parent.example.is_some()) {
            let mut evidence = Evidence::default();
            objects.each_value(name, |kind, text| evidence.add_json(kind, text, self))?;
            evidence.decide(&mut column, self);
        }
        self.columns.push(column);
        Some(self.columns.len() - 1)
    }

    fn add_own(&mut self, name: Vec<u8>) {
        self.columns.push(self.unknown(name));
        self.width += 1;
    }

    fn refuse(&self, problem: &str, column: &[u8]) -> anyhow::Error {
        let names = self.columns[..self.listed()].iter().take(100);
        let names: Vec<_> = names.map(|it| Shown(&it.name).to_string()).collect();
        let (column, hint) = (Shown(column), self.hint_for_missing_column());
        Usage(format!("{problem} `{column}`; the columns are: {}{hint}", names.join(", "))).into()
    }

    /// It is empty, or starts with a line end.
    pub fn hint_for_missing_column(&self) -> &'static str {
        match self.format {
            _ if self.columns.iter().any(|column| str::from_utf8(&column.name).is_err()) => {
                "\n  hint: the header is not UTF-8; name its encoding, as in --encoding gbk"
            }
            Format::Json => {
                "\n  hint: these are the keys of the first lines; --columns can name later ones"
            }
            Format::Delimited(_) if self.width == 1 => {
                "\n  hint: no separator was found; name it with --separator"
            }
            Format::Delimited(_) if self.header == Header::None => {
                "\n  hint: if the first row is a header, pass --header"
            }
            Format::AccessLog(..) => {
                "\n  hint: if the lines have more fields, name them with --log-format"
            }
            _ => "",
        }
    }

    /// How the table's files are turned into blocks.
    pub fn reading(&self) -> Reading {
        Reading {
            quoted: self.quoted(),
            encoding: self.encoding,
            is_columnar: matches!(self.format, Format::Columnar),
            ..Reading::default()
        }
    }

    /// The separator, if quoted cells may span lines.
    pub fn quoted(&self) -> Option<u8> {
        match self.format {
            Format::Delimited(Dialect { separator, quotes: true }) => Some(separator),
            _ => None,
        }
    }
}

/// The place of a column that is given by its number from 1.
pub fn by_number(column: &[u8]) -> Option<usize> {
    (short_digits(column)? as usize).checked_sub(1)
}
