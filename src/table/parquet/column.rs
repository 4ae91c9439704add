//! Decodes one column of a row group, a batch at a time.
//!
//! The parquet crate finds and unpacks the pages. Plain and dictionary pages, which are nearly all
//! pages, are decoded here, since the crate would count a reference for every string. It turns the
//! other encodings into plain values for us.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bumpalo::Bump;
use bytes::{Buf, Bytes};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, Type as SchemaType};

use super::runs::Runs;
use super::values::Plain;
use crate::table::array::{Array, NO_ROW, Values, are_below};

/// `'g` is the time for which its row group is read.
pub struct Column<'g> {
    descriptor: ColumnDescPtr,
    plain: Plain,
    pages: Box<dyn PageReader>,
    dictionary: Option<Array<'g>>,
    /// The rows that the current page has left.
    rows_left: usize,
    /// Tells which rows have a value. A required column has none.
    levels: Option<Runs>,
    source: Source,
}

/// The values of a page.
enum Source {
    Plain { data: Bytes, used: usize },
    Indexes(Runs),
    Other { reader: Box<ColumnReader>, plain: Vec<u8> },
}

impl<'g> Column<'g> {
    pub fn new(descriptor: ColumnDescPtr, plain: Plain, pages: Box<dyn PageReader>) -> Self {
        let source = Source::Plain { data: Bytes::new(), used: 0 };
        Self { descriptor, plain, pages, dictionary: None, rows_left: 0, levels: None, source }
    }

    /// How many rows `read` can give at once. It is 0 only at the column's end.
    pub fn rows_ready(&mut self, group_arena: &'g Bump) -> Result<usize> {
        while self.rows_left == 0 {
            // The old page goes before the next one comes.
            (self.levels, self.source) = (None, Source::Plain { data: Bytes::new(), used: 0 });
            let Some(page) = self.pages.get_next_page()? else { break };
            self.start(page, group_arena)?;
        }
        Ok(self.rows_left)
    }

    fn start(&mut self, page: Page, group_arena: &'g Bump) -> Result<()> {
        let (mut data, rows, encoding) =
            (page.buffer().clone(), page.num_values(), page.encoding());
        let most_level = self.descriptor.max_def_level() as u32;
        let levels = match page {
            Page::DictionaryPage { .. } => {
                ensure!(self.dictionary.is_none(), "it has two dictionaries");
                let is_text = self.plain.meaning.to_type().is_text();
                let kept = is_text.then(|| &*group_arena.alloc_slice_copy(&data));
                self.dictionary = Some(match kept {
                    Some(mut data) => self.plain.read(&mut data, rows as usize, group_arena)?,
                    None => {
                        own(self.plain.read(&mut &*data, rows as usize, &Bump::new())?, group_arena)
                    }
                });
                return Ok(());
            }
            Page::DataPage { .. } if most_level == 0 => Bytes::new(),
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                let len = data.try_get_u32_le().context("a page ends too soon")?;
                cut(&mut data, len)?
            }
            Page::DataPage { def_level_encoding, .. } => {
                bail!("its levels have the encoding {def_level_encoding}, which is not supported")
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                cut(&mut data, rep_levels_byte_len)?;
                cut(&mut data, def_levels_byte_len)?
            }
        };
        self.rows_left = rows as usize;
        self.levels =
            most_level.checked_ilog2().map(|log| Runs::new(levels, log + 1)).transpose()?;
        self.source = match encoding {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let bit_width = data.try_get_u8().unwrap_or(0);
                Source::Indexes(Runs::new(data, bit_width.into())?)
            }
            Encoding::PLAIN if self.plain.physical != Physical::BOOLEAN => {
                Source::Plain { data, used: 0 }
            }
            _ => Source::Other { reader: self.other(data, rows, encoding)?, plain: Vec::new() },
        };
        Ok(())
    }

    /// A reader for the values of one page, without its levels.
    fn other(&self, buf: Bytes, num_values: u32, encoding: Encoding) -> Result<Box<ColumnReader>> {
        let page = Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let (mut of, path) = (self.descriptor.self_type_ptr(), self.descriptor.path().clone());
        // DuckDB gives 32-bit numbers differences of 33 bits, which only the wider reader takes.
        if (self.plain.physical, encoding) == (Physical::INT32, Encoding::DELTA_BINARY_PACKED) {
            of = SchemaType::primitive_type_builder(of.name(), Physical::INT64).build()?.into();
        }
        let required = Arc::new(ColumnDescriptor::new(of, 0, 0, path));
        Ok(Box::new(get_column_reader(required, Box::new(OnePage(Some(page))))))
    }

    /// The next `rows`, which must be ready.
    pub fn read<'a>(&'a mut self, rows: usize, arena: &'a Bump) -> Result<Array<'a>> {
        self.rows_left -= rows;
        let (places, count) = self.places(rows, arena)?;
        let values = match &mut self.source {
            _ if count == 0 => {
                return Ok(Array::missing(self.plain.meaning.to_type(), rows, arena));
            }
            Source::Plain { data, used } => {
                let mut rest = &data[*used..];
                let values = self.plain.read(&mut rest, count, arena)?;
                *used = data.len() - rest.len();
                values
            }
            Source::Indexes(indexes) => {
                let dictionary = self.dictionary.context("it has no dictionary")?;
                let indexes = indexes.take(count)?;
                ensure!(
                    are_below(indexes, dictionary.len()),
                    "an index lies outside its dictionary"
                );
                dictionary.gather(indexes, arena)
            }
            Source::Other { reader, plain } => {
                plain.clear();
                write_plain(reader, count, self.plain.width, plain)?;
                self.plain.read(&mut &plain[..], count, arena)?
            }
        };
        Ok(places.map_or(values, |places| values.gather(places, arena)))
    }

    /// For each row, the place of its value or `NO_ROW`, unless every row has one. Then the number
    /// of values.
    fn places<'a>(&mut self, rows: usize, arena: &'a Bump) -> Result<(Option<&'a [u32]>, usize)> {
        let present = self.descriptor.max_def_level() as u32;
        let Some(levels) = &mut self.levels else { return Ok((None, rows)) };
        if levels.skip_run_of(present, rows)? {
            return Ok((None, rows));
        }
        let (levels, mut count) = (levels.take(rows)?, 0);
        let places = arena.alloc_slice_fill_with(rows, |row| {
            let has_value = levels[row] == present;
            count += u32::from(has_value);
            if has_value { count - 1 } else { NO_ROW }
        });
        Ok(((count as usize != rows).then_some(places), count as usize))
    }
}

fn cut(data: &mut Bytes, len: u32) -> Result<Bytes> {
    ensure!(len as usize <= data.len(), "a page ends too soon");
    Ok(data.split_to(len as usize))
}

/// A copy of values that are not text.
fn own<'g>(array: Array<'_>, arena: &'g Bump) -> Array<'g> {
    Array::from(match array.values {
        Values::Boolean(values) => Values::Boolean(arena.alloc_slice_copy(values)),
        Values::Scaled(values, scale) => Values::Scaled(arena.alloc_slice_copy(values), scale),
        Values::Wide(values) => Values::Wide(arena.alloc_slice_copy(values)),
        Values::Double(values) => Values::Double(arena.alloc_slice_copy(values)),
        Values::Text(_) => unreachable!("text borrows from its page"),
    })
}

/// Appends the next values in the form that `Plain` reads.
fn write_plain(
    reader: &mut ColumnReader,
    count: usize,
    width: Option<usize>,
    out: &mut Vec<u8>,
) -> Result<()> {
    fn write<T: DataType>(
        reader: &mut ColumnReaderImpl<T>,
        count: usize,
        width: Option<usize>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let mut values = Vec::with_capacity(count);
        reader.read_records(count, None, None, &mut values)?;
        for bytes in values.iter().map(AsBytes::as_bytes) {
            if width.is_none() {
                out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
            }
            let bytes = bytes.get(..width.unwrap_or(bytes.len()));
            out.extend_from_slice(bytes.context("a value is too short")?);
        }
        Ok(())
    }
    match reader {
        ColumnReader::BoolColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::Int32ColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::Int64ColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::Int96ColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::FloatColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::DoubleColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::ByteArrayColumnReader(reader) => write(reader, count, width, out),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => write(reader, count, width, out),
    }
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.0.as_ref().map(|_| Err(ParquetError::NYI("peeking".into()))).transpose()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0 = None;
        Ok(())
    }
}
