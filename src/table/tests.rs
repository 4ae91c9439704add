use std::cmp::Ordering;

use bumpalo::Bump;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::array::{Array, LONG_BYTES, Numbers, Values, padded};
use super::cells::{CellReader, ReadAs};
use super::encoding::{Direction, Encoder, Piece, put, take};
use super::layout::{Dialect, Head, Layout, Sample};
use super::number::{Marks, Readings, is_code, simple, write_double, write_scaled};
use super::reader::{Part, Reader};
use super::settings::Settings;
use super::split::is_blank;
use super::types::Type;
use crate::fuzz::mutations;
use crate::record::cells::Cell;
use crate::record::decimal::Decimal;
use crate::record::fixed::Fixed;
use crate::record::key::MARK;
use crate::record::place::Place;
use crate::storage::Block;
use crate::task::Tally;
use crate::task::scan::Scan;

const TABLES: &[&str] = &[
    "id,name,amount\n1,\"Lovelace, Ada\",1.50\n2,\"two\nlines \"\"here\"\"\",\\N\r\n3, Bob ,NA\n,,\n",
    "Sales\n\nday;amount\n2024-05-01;2,5\n2024/5/2;1.250,75\n",
    "a\t1\t2024-05-01 09:30:00+08:00\n\"b\t2\t2024-05-01T09:30:00Z\n",
    "1::x|y::3\n2::z::4\n",
    "{\"a\":1,\"m\":{\"k\":[true,\"x\"]}}\n{\"a\":\"2\",\"b\":null}\n",
    "203.0.113.1 - - [10/Nov/2016:00:01:02 +0800] \"GET /a?x=1 HTTP/1.1\" 200 5 \"-\" \"Bot\"\n",
];

/// The rows that the reader gives under `--skip-bad`, or none if it stops. Every cell is also parsed.
fn read(layout: &Layout, text: &[u8]) -> Option<Vec<Vec<Vec<u8>>>> {
    let (arena, place, mut tally) = (Bump::new(), Place::top(0, "in"), Tally::default());
    let mut scan = Scan::new(Block::new(padded(text, &arena), &place), &mut tally, true).ok()?;
    let (mut reader, mut rows) =
        (Reader::new(layout, (0..layout.width).map(Part::Cell).collect(), false), Vec::new());
    let read = reader.read(&mut scan, &|_| true, &mut |batch, _, _| {
        for (cells, column) in batch.columns.iter().zip(&layout.columns) {
            for read_as in
                [ReadAs::Value, ReadAs::Number, ReadAs::Label, ReadAs::Rank { descending: true }]
            {
                let values = CellReader::new(column, &layout.dates, read_as).read(
                    *cells,
                    &arena,
                    &mut |_, _| {},
                );
                assert_eq!(
                    values.to_texts(CellReader::output_type(column, read_as), &arena).len(),
                    batch.len()
                );
            }
        }
        rows.extend(
            (0..batch.len())
                .map(|row| batch.columns.iter().map(|it| it.texts()[row].to_vec()).collect()),
        );
        Ok(())
    });
    read.ok().map(|()| rows)
}

#[test]
fn a_layout_gives_the_same_rows_as_the_options_that_pin_it() {
    mutations(TABLES, |text| {
        let text = [text, b"\n"].concat();
        let sample =
            Sample { heads: vec![Head::new(text.clone(), "in".as_ref())], ..Sample::default() };
        if let Ok(layout) = Layout::new(&Settings::default(), Some(&sample), &[b"id".to_vec()]) {
            let pinned = Layout::new(&Settings::of(&layout), None, &[]).unwrap();
            assert_eq!(Settings::of(&pinned), Settings::of(&layout));
            assert_eq!(read(&pinned, &text), read(&layout, &text));
        }
    });
}

#[test]
fn the_index_finds_the_cells_that_splitting_does() {
    let rows =
        "1,\"a, b\",x\r\n2,\"two\nlines \"\"here\"\"\",\"\"\n3, Bob ,\\N\n\n4,,5\n".repeat(4);
    for (quotes, flag) in [(true, "quotes"), (false, "no-quotes")] {
        let values = [("separator", ","), ("columns", "a,b,c"), (flag, "")]
            .map(|(name, it)| (name, it.into()));
        let layout =
            Layout::new(&Settings { values: values.into(), are_shared: false }, None, &[]).unwrap();
        mutations(&[&rows], |text| {
            let (text, arena) = ([b"0,0,0\n", text, b"\n"].concat(), Bump::new());
            let (mut rest, mut cells, mut expected) =
                (padded(&text, &arena), Vec::new(), Some(Vec::new()));
            while !rest.is_empty() {
                match (Dialect { separator: b',', quotes }).split(&mut rest, &mut cells, &arena) {
                    Err(_) => expected = None,
                    Ok(()) if cells.len() != 3 || is_blank(&cells) => {}
                    Ok(()) => expected
                        .iter_mut()
                        .for_each(|it| it.push(cells.iter().map(|it| it.text.to_vec()).collect())),
                }
            }
            assert_eq!(read(&layout, &text), expected);
        });
    }
}

#[test]
fn simple_numbers_are_read_as_any_are() {
    mutations(
        &["0", "-12.50", "1,250.5", "1.250,75", "123456789.123456789", "007", "1e3", "0.5", "1,25"],
        |text| {
            for marks in [Marks::Usual, Marks::Either, Marks::Point, Marks::Comma] {
                if let Some((digits, scale)) = simple(padded(text, &Bump::new()), marks) {
                    let plain = Readings::of(text).choose(marks).unwrap();
                    assert!(!is_code(&plain));
                    assert_eq!(
                        Decimal::parse(&plain, false).and_then(Fixed::exactly),
                        Some(Fixed::from_scaled(digits, scale))
                    );
                }
            }
        },
    );
}

/// The two values of `array` sort as `order` says, and decode to what they were.
fn assert_encodes(of: Type, array: Array<'_>, order: Ordering) {
    let arena = Bump::new();
    let shown = |array: Array<'_>| {
        let texts = array.to_texts(of, &arena);
        [0, 1].map(|row| (!texts.is_null(row)).then(|| texts.texts()[row].to_vec()))
    };
    for (descending, nulls_first) in [(false, false), (false, true), (true, false), (true, true)] {
        let direction = Direction { descending, nulls_first };
        let keys = [0, 1].map(|row| {
            let mut key = Vec::new();
            put(&array, row, direction, &mut key);
            key
        });
        let mut encoder = Encoder::default();
        let rows = encoder.encode(2, &[Piece::Column(array, direction)]);
        assert!(rows.iter().map(|row| row.bytes()).eq(&keys));
        let expected = match (array.is_null(0), array.is_null(1)) {
            (false, false) if descending => order.reverse(),
            (false, false) => order,
            (first, second) if nulls_first => second.cmp(&first),
            (first, second) => first.cmp(&second),
        };
        assert_eq!(keys[0].cmp(&keys[1]), expected, "{:?}", shown(array));
        assert!(
            expected.is_eq() || !keys[0].starts_with(&keys[1]) && !keys[1].starts_with(&keys[0])
        );
        assert!(!keys.concat().contains(&MARK));
        let mut rows = keys.map(|key| padded(&key, &arena));
        assert_eq!(shown(take(of, direction, &mut rows, &arena).unwrap()), shown(array));
        assert!(rows.iter().all(|rest| rest.is_empty()));
    }
}

#[test]
fn a_long_text_is_encoded_as_a_short_one_is() {
    let (arena, text) = (Bump::new(), b"\xFF\0a\xFE".repeat(LONG_BYTES / 2 + 1));
    let texts = [padded(&text, &arena), padded(&text[1..], &arena)];
    assert_encodes(Type::Text, Values::Text(&texts).into(), Ordering::Greater);
}

#[test]
fn short_decimals_are_written_as_long_ones_are() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    for _ in 0..20_000 {
        let digits = (random.random::<i32>() >> random.random_range(0..32)).into();
        let (scale, mut texts) = (random.random_range(0..10), [Vec::new(), Vec::new()]);
        write_scaled(digits, scale, &mut texts[0]);
        Decimal::parse(format!("{digits}e-{scale}").as_bytes(), false)
            .unwrap()
            .write(&mut texts[1]);
        assert_eq!(texts[0], texts[1]);
    }
}

#[test]
fn doubles_with_few_places_are_written_as_any_are() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let mut quotient = || {
        let dividend = random.random::<i64>() >> random.random_range(0..64);
        dividend as f64 / [1.0, 3.0, 8.0, 100.0, 1e4, 1e5][random.random_range(0..6)]
    };
    let quotients: Vec<_> = (0..50_000).map(|_| quotient()).collect();
    for number in quotients.into_iter().chain([-0.0, 1e-300, f64::MAX, f64::NEG_INFINITY]) {
        let mut texts = [Vec::new(), Vec::new()];
        write_double(number, &mut texts[0]);
        number.write(&mut texts[1]);
        assert_eq!(texts[0], texts[1], "{number}");
    }
}

#[test]
fn encoded_values_sort_as_the_values_do_and_decode_unchanged() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    for _ in 0..3000 {
        let (arena, nulls) = (Bump::new(), [0, 1].map(|_| random.random_ratio(1, 10)));
        let exact = [0, 1].map(|_| {
            let (digits, scale) = (
                random.random::<i128>() >> random.random_range(6..128),
                random.random_range(0..=36),
            );
            Fixed::from_digits(digits, scale >> random.random_range(0..6)).unwrap()
        });
        let mut numbers = Numbers::new(2, &arena);
        (0..2).for_each(|row| numbers.set(row, Some(exact[row])));
        assert_encodes(
            Type::Number,
            Array::new(numbers.finish().values, &nulls),
            exact[0].cmp(&exact[1]),
        );
        let doubles = exact.map(|number| number.over(3));
        assert_encodes(
            Type::Double,
            Array::new(Values::Double(&doubles), &nulls),
            doubles[0].total_cmp(&doubles[1]),
        );
        let texts = [0, 1].map(|_| {
            let bytes = (0..random.random_range(0..4))
                .map(|_| b"\0\x01\x02/a\xFD\xFE\xFF"[random.random_range(0..8)]);
            padded(&bytes.collect::<Vec<_>>(), &arena)
        });
        assert_encodes(
            Type::Text,
            Array::new(Values::Text(&texts), &nulls),
            texts[0].bytes().cmp(&texts[1]),
        );
        let truths = [random.random(), random.random()];
        assert_encodes(
            Type::Boolean,
            Array::new(Values::Boolean(&truths), &nulls),
            truths[0].cmp(&truths[1]),
        );
    }
}
