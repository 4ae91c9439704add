//! ORC files, which orc-rust decodes into Arrow's arrays. A stripe is ORC's row group.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow::array::{Array as ArrowArray, AsArray, GenericByteArray, RecordBatch};
use arrow::datatypes::{self as arrow_types, ByteArrayType, DataType as ArrowType, Fields, Schema};
use bumpalo::Bump;
use bytes::Bytes;
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::schema::{DataType, NamedColumn};
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::Stripe;

use super::array::{Array, BATCH_ROWS, Values, padded, recycle};
use super::columnar::convert::{self, Unit};
use super::columnar::{ColumnarFile, RowGroup, Rows, Stored, Summary};
use super::types::{SECOND, Type};
use crate::record::decimal::Decimal;
use crate::record::fixed::Fixed;
use crate::storage::ReadAt;

/// orc-rust gives timestamps as nanoseconds of this type. In no other type do they all fit.
const NANOSECONDS: ArrowType = ArrowType::Decimal128(38, 9);

pub struct OrcFile {
    source: Source,
    metadata: FileMetadata,
    columns: Vec<Stored>,
    leaves: Vec<Leaf>,
    groups: Vec<RowGroup>,
}

struct Leaf {
    /// Its place among the table's fields, and then its place in each struct on the way down.
    path: Vec<usize>,
    /// ORC's number for it.
    id: usize,
}

impl OrcFile {
    pub fn open(file: Arc<dyn ReadAt>, len: u64) -> Result<Self> {
        let mut source = Source { file, len };
        let metadata = guarded(|| read_metadata(&mut source))?;
        // A later version stores decimals in another way, which orc-rust would misread.
        let version = metadata.file_format_version();
        ensure!(matches!(version, "" | "0.11" | "0.12"), "ORC version {version} is not supported");
        let (mut columns, mut leaves) = (Vec::new(), Vec::new());
        list_leaves(metadata.root_data_type().children(), "", &[], &mut columns, &mut leaves);
        let stripes = metadata.stripe_metadatas().iter();
        let groups = stripes.map(|it| RowGroup { offset: it.offset(), rows: it.number_of_rows() });
        let groups: Vec<_> = groups.collect();
        let rows = groups.iter().fold(0, |sum: u64, group| sum.saturating_add(group.rows));
        ensure!(rows == metadata.number_of_rows(), "its counts of rows differ");
        Ok(Self { source, metadata, columns, leaves, groups })
    }

    /// `roots` are the places of the wanted fields, in order. It also gives the writer's time zone.
    fn decoder(
        &self,
        group: usize,
        roots: &[usize],
    ) -> Result<(NaiveStripeDecoder, Option<TimeZone>)> {
        let all = self.metadata.root_data_type();
        let ids = roots.iter().map(|&root| all.children()[root].data_type().column_index());
        let wanted = all.project(&ProjectionMask::roots(all, ids));
        let schema = wanted.create_arrow_schema(&HashMap::new());
        let schema = Arc::new(Schema::new(with_nanoseconds(schema.fields())));
        guarded(|| {
            let stripe = &self.metadata.stripe_metadatas()[group];
            let stripe = Stripe::new(&mut self.source.clone(), &self.metadata, &wanted, stripe)?;
            let zone =
                stripe.writer_tz().and_then(|it| TimeZoneDatabase::bundled().get(it.name()).ok());
            Ok((NaiveStripeDecoder::new(stripe, schema, BATCH_ROWS)?, zone))
        })
    }

    fn array<'a>(
        &self,
        column: usize,
        batch: &RecordBatch,
        (roots, zone): (&[usize], Option<&TimeZone>),
        arena: &'a Bump,
    ) -> Result<Array<'a>> {
        let path = &self.leaves[column].path;
        let root = batch.column(roots.partition_point(|&root| root < path[0]));
        // orc-rust marks a field as missing wherever its struct is.
        let leaf = path[1..].iter().fold(root, |parent, &field| parent.as_struct().column(field));
        let Stored { of, is_utc, .. } = self.columns[column];
        let mut values = values_of(leaf, of == Ok(Type::Time), arena)?;
        if let Some(zone) = zone.filter(|_| of == Ok(Type::Time) && !is_utc) {
            let times = values.times().iter().map(|&time| with_summer_time(time, zone));
            values = convert::times(arena.alloc_slice_fill_iter(times), Unit::Microseconds)?;
        }
        let nulls = leaf.nulls().filter(|nulls| nulls.null_count() > 0);
        let nulls = nulls.map(|it| &*arena.alloc_slice_fill_with(it.len(), |row| it.is_null(row)));
        Ok(Array { nulls, ..values })
    }
}

impl ColumnarFile for OrcFile {
    fn columns(&self) -> &[Stored] {
        &self.columns
    }

    fn groups(&self) -> &[RowGroup] {
        &self.groups
    }

    fn summary<'a>(&self, group: usize, column: usize, arena: &'a Bump) -> Summary<'a> {
        let all = self.metadata.stripe_metadatas()[group].column_statistics();
        let Some(statistics) = all.get(self.leaves[column].id) else { return Summary::default() };
        let integer = |it: i64| Some(Values::Scaled(arena.alloc([it]), 0).into());
        let text =
            |it: &str| Some(Values::Text(arena.alloc([padded(it.as_bytes(), arena)])).into());
        let decimal = |it: &str| {
            let number = Fixed::exactly(Decimal::parse(it.as_bytes(), false)?)?;
            Some(Values::Wide(arena.alloc([number])).into())
        };
        let (least, most) = match (statistics.type_statistics(), self.columns[column].of) {
            (Some(TypeStatistics::Integer { min, max, .. }), Ok(Type::Number)) => {
                (integer(*min), integer(*max))
            }
            (Some(TypeStatistics::Decimal { min, max, .. }), Ok(Type::Number)) => {
                (decimal(min), decimal(max))
            }
            (Some(TypeStatistics::Date { min, max }), Ok(Type::Date)) => {
                (integer((*min).into()), integer((*max).into()))
            }
            // Old writers compared text by Java's characters, which order as bytes do only in ASCII.
            (Some(TypeStatistics::String { lower_bound, upper_bound, .. }), Ok(Type::Text))
                if lower_bound.is_ascii() && upper_bound.is_ascii() && !upper_bound.is_empty() =>
            {
                (text(lower_bound), text(upper_bound))
            }
            // The bounds of doubles leave out NaN, and those of times depend on the writer's zone.
            _ => (None, None),
        };
        // A count of 0 may only mean that the writer kept none.
        let values = Some(statistics.number_of_values()).filter(|&count| count > 0);
        let nulls = values.and_then(|count| self.groups[group].rows.checked_sub(count));
        Summary { least, most, nulls }
    }

    fn read(&self, group: usize, wanted: &[usize], take: &mut Rows<'_>) -> Result<()> {
        let mut roots: Vec<_> = wanted.iter().map(|&column| self.leaves[column].path[0]).collect();
        roots.sort_unstable();
        roots.dedup();
        let ((mut decoder, zone), mut arena, mut rows) =
            (self.decoder(group, &roots)?, Bump::new(), 0);
        while let Some(batch) = guarded(|| decoder.next().transpose())? {
            ensure!(batch.num_columns() == roots.len(), "a column ends too soon");
            let arrays = wanted.iter().map(|&column| {
                let array = self.array(column, &batch, (&roots, zone.as_ref()), &arena);
                array.with_context(|| format!("column {}", self.columns[column].name))
            });
            if !take(&arrays.collect::<Result<Vec<_>>>()?, batch.num_rows()) {
                return Ok(());
            }
            rows += batch.num_rows() as u64;
            recycle(&mut arena);
        }
        ensure!(rows == self.groups[group].rows, "a column ends too soon");
        Ok(self.source.file.verify()?)
    }
}

/// The start of the year 2100, in seconds.
const END_OF_RULES: i64 = 4_102_444_800;

/// ORC stores a time as an instant, which is read on the writer's clock. orc-rust knows summer time
/// only up to `END_OF_RULES`, and keeps that day's offset from then on. This corrects such a time.
fn with_summer_time(micros: i64, zone: &TimeZone) -> i64 {
    let offset =
        |second| Some(i64::from(zone.to_offset(Timestamp::from_second(second).ok()?).seconds()));
    let error = || {
        let second = Some(micros / SECOND).filter(|&it| it > END_OF_RULES)?;
        let assumed = offset(END_OF_RULES)?;
        Some(offset(second - assumed)? - assumed)
    };
    micros + error().unwrap_or(0) * SECOND
}

fn list_leaves(
    fields: &[NamedColumn],
    prefix: &str,
    parent: &[usize],
    columns: &mut Vec<Stored>,
    leaves: &mut Vec<Leaf>,
) {
    for (at, field) in fields.iter().enumerate() {
        let (name, path) = (format!("{prefix}{}", field.name()), [parent, &[at]].concat());
        let of = match field.data_type() {
            DataType::Struct { children, .. } => {
                list_leaves(children, &format!("{name}."), &path, columns, leaves);
                continue;
            }
            DataType::List { .. } | DataType::Map { .. } => Err("a list or a map"),
            DataType::Decimal { precision: 0, .. } => Err("a decimal of Hive 0.11, with no scale"),
            DataType::Union { .. } => Err("a union"),
            DataType::Boolean { .. } => Ok(Type::Boolean),
            DataType::Float { .. } | DataType::Double { .. } => Ok(Type::Double),
            DataType::Date { .. } => Ok(Type::Date),
            DataType::Timestamp { .. } | DataType::TimestampWithLocalTimezone { .. } => {
                Ok(Type::Time)
            }
            DataType::String { .. }
            | DataType::Varchar { .. }
            | DataType::Char { .. }
            | DataType::Binary { .. } => Ok(Type::Text),
            DataType::Byte { .. }
            | DataType::Short { .. }
            | DataType::Int { .. }
            | DataType::Long { .. }
            | DataType::Decimal { .. } => Ok(Type::Number),
        };
        let is_utc = matches!(field.data_type(), DataType::TimestampWithLocalTimezone { .. });
        columns.push(Stored { name, of, is_utc });
        leaves.push(Leaf { path, id: field.data_type().column_index() });
    }
}

fn with_nanoseconds(fields: &Fields) -> Fields {
    let changed = fields.iter().map(|field| {
        field.as_ref().clone().with_data_type(match field.data_type() {
            ArrowType::Timestamp(..) => NANOSECONDS,
            ArrowType::Struct(fields) => ArrowType::Struct(with_nanoseconds(fields)),
            other => other.clone(),
        })
    });
    changed.collect()
}

/// It does not mark the missing values.
fn values_of<'a>(array: &dyn ArrowArray, is_time: bool, arena: &'a Bump) -> Result<Array<'a>> {
    fn each<'a, A: arrow_types::ArrowPrimitiveType, T: Default>(
        array: &dyn ArrowArray,
        arena: &'a Bump,
        convert: impl Fn(A::Native) -> T,
    ) -> &'a mut [T] {
        let values = array.as_primitive::<A>().values();
        let converted = arena.alloc_slice_fill_with(values.len(), |row| convert(values[row]));
        // What lies under a missing value might not pass for a date or a number.
        if let Some(nulls) = array.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| converted[row] = T::default());
        }
        converted
    }
    use arrow_types::*;
    Ok(Array::from(match *array.data_type() {
        ArrowType::Boolean => {
            let truths = array.as_boolean();
            Values::Boolean(arena.alloc_slice_fill_with(truths.len(), |row| truths.value(row)))
        }
        ArrowType::Int8 => Values::Scaled(each::<Int8Type, _>(array, arena, i64::from), 0),
        ArrowType::Int16 => Values::Scaled(each::<Int16Type, _>(array, arena, i64::from), 0),
        ArrowType::Int32 => Values::Scaled(each::<Int32Type, _>(array, arena, i64::from), 0),
        ArrowType::Int64 => Values::Scaled(each::<Int64Type, _>(array, arena, i64::from), 0),
        ArrowType::Float32 => {
            Values::Double(each::<Float32Type, _>(array, arena, convert::double_of))
        }
        ArrowType::Float64 => Values::Double(each::<Float64Type, _>(array, arena, f64::from)),
        ArrowType::Utf8 => texts(array.as_string::<i32>(), arena),
        ArrowType::Binary => texts(array.as_binary::<i32>(), arena),
        ArrowType::Date32 => return convert::dates(each::<Date32Type, _>(array, arena, i64::from)),
        ArrowType::Decimal128(..) if is_time => {
            let micros = |nanos: i128| nanos.div_euclid(1000).try_into().unwrap_or(i64::MAX);
            return convert::times(
                each::<Decimal128Type, _>(array, arena, micros),
                Unit::Microseconds,
            );
        }
        ArrowType::Decimal128(_, scale) => {
            let digits = each::<Decimal128Type, _>(array, arena, i128::from);
            return convert::decimals(digits, scale as u8, arena);
        }
        ref other => bail!("its type {other} cannot be read"),
    }))
}

fn texts<'a, T: ByteArrayType<Offset = i32>>(
    array: &GenericByteArray<T>,
    arena: &'a Bump,
) -> Values<'a> {
    let (all, offsets) = (padded(array.value_data(), arena), array.value_offsets());
    let text = |row: usize| all.part(offsets[row] as usize, offsets[row + 1] as usize);
    Values::Text(arena.alloc_slice_fill_with(array.len(), text))
}

/// Calls orc-rust, which panics on some damaged files. Such a panic becomes an error, and is not
/// printed.
fn guarded<T>(call: impl FnOnce() -> orc_rust::error::Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    result.map_err(|_| anyhow!("its data cannot be decoded"))?.map_err(|error| anyhow!("{error}"))
}

#[derive(Clone)]
struct Source {
    file: Arc<dyn ReadAt>,
    len: u64,
}

impl ChunkReader for Source {
    type T = Box<dyn Read + Send>;

    fn len(&self) -> u64 {
        self.len
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        Ok(self.file.clone().stream(start..self.len))
    }

    fn get_bytes(&self, start: u64, len: u64) -> io::Result<Bytes> {
        match start.checked_add(len) {
            Some(end) if end <= self.len => Ok(self.file.read_range(start..end)?.into()),
            _ => Err(io::Error::other("a part of it lies outside the file")),
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Date32Array, Float32Array, Int64Array, StringArray};
    use arrow::array::{BooleanArray, TimestampMicrosecondArray};
    use orc_rust::ArrowWriterBuilder;

    use super::*;
    use crate::table::columnar::tests::{cells, survives_damage};

    /// It has two stripes, each with these rows.
    fn written(seeds: &[Option<i32>]) -> Vec<u8> {
        let each = || seeds.iter().copied();
        let columns: [ArrayRef; 6] = [
            Arc::new(Int64Array::from_iter(each().map(|it| it.map(i64::from)))),
            Arc::new(StringArray::from_iter(each().map(|it| it.map(|n| format!("北{n}"))))),
            Arc::new(BooleanArray::from_iter(each().map(|it| it.map(|n| n > 0)))),
            Arc::new(Float32Array::from_iter(each().map(|it| it.map(|_| 0.1)))),
            Arc::new(Date32Array::from_iter(each().map(|it| it.map(|n| n & 7)))),
            Arc::new(TimestampMicrosecondArray::from_iter(each().map(|it| it.map(|_| 1_500_000)))),
        ];
        let named = ["n", "s", "b", "f", "day", "t"].into_iter().zip(columns);
        let batch =
            RecordBatch::try_from_iter_with_nullable(named.map(|(name, it)| (name, it, true)));
        let (batch, mut bytes) = (batch.unwrap(), Vec::new());
        let mut writer = ArrowWriterBuilder::new(&mut bytes, batch.schema()).try_build().unwrap();
        for _ in 0..2 {
            writer.write(&batch).and_then(|()| writer.flush_stripe()).unwrap();
        }
        writer.close().unwrap();
        bytes
    }

    #[test]
    fn every_stripe_is_read() {
        let seeds: Vec<_> = (-1500..1500).map(|n| (n % 7 != 0).then_some(n)).collect();
        let row = |n: i32| {
            let cells =
                format!("{n},北{n},{},0.1,1970-01-0{},1970-01-01 00:00:01.5", n > 0, 1 + (n & 7));
            cells.split(',').map(String::from).collect()
        };
        let rows = seeds.iter().chain(&seeds).map(|seed| seed.map_or(vec!["∅".into(); 6], row));
        assert!(cells(&written(&seeds)).unwrap() == Vec::from_iter(rows));
    }

    #[test]
    fn summer_time_goes_on_after_2099() {
        let hours_added = |zone: &str, year, month| {
            let micros =
                crate::table::types::micros_of(jiff::civil::date(year, month, 15).at(0, 0, 0, 0));
            let zone = TimeZoneDatabase::bundled().get(zone).unwrap();
            (with_summer_time(micros, &zone) - micros) / (3600 * SECOND)
        };
        let dates = [(2099, 7), (2100, 1), (2100, 7), (9999, 7)];
        assert_eq!(dates.map(|(year, month)| hours_added("US/Pacific", year, month)), [0, 0, 1, 1]);
        assert_eq!(
            dates.map(|(year, month)| hours_added("Australia/Sydney", year, month)),
            [0, 0, -1, -1]
        );
    }

    #[test]
    fn damage_is_an_error_and_never_a_panic() {
        survives_damage(&written(&[Some(1), None, Some(-300), Some(70_000)]));
    }
}
