//! Each fast parser agrees with its tolerant twin, and keys order as their values do.

use std::cmp::Ordering;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::cells::{Cell, compact_date, dashed_date};
use super::date::{self, Dates};
use super::decimal::Decimal;
use super::field::Field;
use super::fixed::Fixed;
use super::index::{Dialect, Index, Visitor, lines_from};
use super::instant::Moment;
use super::key::{self, Key, Texts};
use super::lines::{BYTE_ORDER_MARK, lines};
use super::number;
use super::row::{COMMA, Row, SEMICOLON, SPACES, TAB};
use super::split::Splitter;
use super::words::each_word;
use crate::fuzz::mutations;

const NUMBERS: &[&str] = &[
    "0",
    "-7",
    "12345678",
    "123456789.0625",
    "-0.000100",
    "18446744073709551615",
    "1.5e3",
    "007.50",
    "99999999999999.9999",
    "-1234.123456789012345678",
    "1e-25",
    "-3E+30",
];

fn written(cell: impl Cell) -> Vec<u8> {
    let mut out = Vec::new();
    cell.write(&mut out);
    out
}

fn cells(row: Row<'_>) -> Vec<Vec<u8>> {
    row.fields().map(|field| field.to_vec()).collect()
}

/// Calls `check` with `bytes` followed by digits, which no parser may take in.
fn as_field<T>(bytes: &[u8], check: impl FnOnce(Field<'_>) -> T) -> T {
    check(Field::new(&[bytes, &[b'1'; 40]].concat(), bytes.len()).unwrap())
}

/// A number of any length in bits.
fn any_size(random: &mut Pcg64Mcg) -> u64 {
    random.random::<u64>() >> random.random_range(0..64)
}

/// Holds each indexed row against the splitter's cut of the next line.
struct Against<'a> {
    dialect: Dialect,
    lines: std::vec::IntoIter<(usize, Field<'a>)>,
    rows: usize,
}

impl Visitor for Against<'_> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn row(&mut self, row: Row<'_>) -> bool {
        let (_, line) = self.lines.next().unwrap();
        let Dialect { separator, foreign, mark, quotes } = self.dialect;
        assert!(mark.is_none_or(|mark| !line.contains(&mark)));
        assert!(!line.iter().any(|byte| foreign.contains(byte) || !quotes && *byte == b'"'));
        let mut splitter = Splitter::default();
        let split = splitter.split(line, separator).unwrap();
        assert_eq!(cells(row.without_trailing_blanks()), cells(split.without_trailing_blanks()));
        assert!(separator == SPACES || row.len() == split.len());
        self.rows += 1;
        true
    }

    fn line(&mut self, offset: usize, line: Field<'_>) -> anyhow::Result<()> {
        let (expected_offset, expected) = self.lines.next().unwrap();
        assert_eq!((offset, &*line), (expected_offset, &*expected));
        Ok(())
    }
}

/// How many lines were indexed.
fn index_agrees(text: &[u8], dialect: Dialect) -> usize {
    as_field(text, |text| {
        let lines = lines_from(text, 0).collect::<Vec<_>>().into_iter();
        let mut against = Against { dialect, lines, rows: 0 };
        Index::default().visit(text, 0, &mut against).unwrap();
        assert_eq!(against.lines.len(), 0);
        against.rows
    })
}

#[test]
fn the_index_cuts_lines_as_the_splitter_does() {
    const BY_PRECEDENCE: &[u8] = &[TAB, SEMICOLON, COMMA, SPACES];
    let samples = [
        "a|bb|ccc\nd||f\r\n13726230503|00-FD-07-A4-72-B8:CMCC|120.196.100.82|24|27|2481|24681|200\n",
        "\"a|b\"|\"\"|c\r x | y |\n\n\u{FEFF}z|\"a long quoted text that goes on past the first 64 bytes\"|1\n",
    ];
    mutations(&samples, |bytes| {
        let rank = bytes.len() % 4;
        let (separator, foreign) = (BY_PRECEDENCE[rank], &BY_PRECEDENCE[..rank]);
        let text = bytes.iter().map(|&byte| if byte == b'|' { separator } else { byte });
        let text: Vec<u8> = text.chain(*b"\n").collect();
        let mark = bytes.len().is_multiple_of(3).then_some(b'c');
        index_agrees(&text, Dialect { separator, foreign, mark, quotes: bytes.len() % 5 > 0 });
    });
}

#[test]
fn a_line_may_end_anywhere_around_the_edge_of_a_window() {
    for lead in 0..8 {
        let text = "x".repeat(lead) + &"a,\"b\"\r\n".repeat(2500);
        let dialect = Dialect { separator: COMMA, foreign: &[TAB], mark: None, quotes: true };
        assert!(index_agrees(text.as_bytes(), dialect) > 2490);
    }
}

#[test]
fn words_are_those_of_a_plain_split() {
    let long = "a long text\x0bthat\u{A0}crosses a window\r\n".repeat(110);
    mutations(&["\u{FEFF}a  b\tc\r\n\u{FEFF} d\x0c\u{FEFF}e\n", "a b", "x\n", &long], |text| {
        let unmarked = lines(text).map(|line| line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line));
        let plain = unmarked.flat_map(|line| line.split(|byte| b" \t\x0b\x0c".contains(byte)));
        let mut plain = plain.filter(|word| !word.is_empty());
        as_field(text, |text| each_word(text, |word| assert_eq!(Some(&*word), plain.next())));
        assert_eq!(plain.next(), None);
    });
}

#[test]
fn usual_dates_are_read_as_any_are() {
    let samples = [
        "20171228",
        "2016-02-29 23:59:59",
        "28/Dec/2017:00:01:02 +0800",
        "01/May/9999:10:00:00 +2359",
        "2016-02-29",
        "2016-02-29T23:59:59",
        "2016-02-29T23:59:59Z",
        "2017年12月28日 9:05",
        "Dec 28, 2017 12:00:01 PM",
        "2021-03-02T07:00:00.123456789-07:00",
        "01/02/2017",
        "99991231235959",
        "1614729600000",
    ];
    assert!(samples[..7].iter().all(|sample| date::usual(sample.as_bytes()).is_some()));
    let formatted = Dates { format: Some("%d/%m/%Y".into()) };
    let zone = jiff::tz::TimeZone::get("America/New_York").unwrap();
    mutations(&samples, |text| {
        let any = date::parse(text);
        assert!(date::usual(text).is_none_or(|stamp| any == Ok(stamp)));
        if let Ok(stamp) = any {
            assert_eq!(date::parse(&dashed_date(stamp.date)).map(|it| it.date), Ok(stamp.date));
        }
        let compact = as_field(text, |text| Dates::default().read_compact("date", text));
        assert_eq!(
            compact.ok().map(u64::to_le_bytes),
            any.ok().map(|stamp| compact_date(stamp.date))
        );
        let moment = as_field(text, |text| Moment::read("time", text, &formatted));
        if let Ok((_, day)) = moment.and_then(|moment| moment.place(Some(&zone))) {
            assert!(dashed_date(day).iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-')));
        }
    });
}

#[test]
fn plain_numbers_are_read_as_any_are() {
    mutations(NUMBERS, |text| {
        let is_digits = !text.is_empty() && text.iter().all(u8::is_ascii_digit);
        let value = str::from_utf8(text).ok().and_then(|it| it.parse().ok()).filter(|_| is_digits);
        let decimal = Decimal::parse(text, false);
        let exact = decimal.and_then(Fixed::exactly);
        as_field(text, |field| {
            assert_eq!((number::is_digits(field), number::digits(field)), (is_digits, value));
            assert_eq!(number::short_digits(text), value);
        });
        if let (Some(decimal), Some(exact)) = (decimal, exact) {
            assert_eq!(written(exact), written(decimal));
            assert_eq!(exact.checked_add(-exact), Some(Fixed::default()));
            assert!(
                exact
                    .to_digits()
                    .is_none_or(|(digits, scale)| Fixed::from_digits(digits, scale) == Some(exact))
            );
            assert_eq!(Ok(exact.over(1)), str::from_utf8(text).unwrap().parse());
        }
    });
}

#[test]
fn whole_numbers_are_written_as_the_standard_library_does() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let edges = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
    for value in edges.chain([u64::MAX]).chain((0..20_000).map(|_| any_size(&mut random))) {
        assert_eq!(written(value), value.to_string().as_bytes());
    }
}

#[test]
fn a_mean_is_the_nearest_double() {
    let mut random = Pcg64Mcg::seed_from_u64(2);
    for _ in 0..5000 {
        // Both terms are exact as doubles, so their quotient is rounded once. The factor makes the
        // numbers too long for the quick way.
        let (sum, count) = (any_size(&mut random) >> 11, (any_size(&mut random) >> 34).max(1));
        let long = Fixed::from_digits(i128::from(sum) * 1_000_000_007, 0).unwrap();
        assert_eq!(
            long.over(count * 1_000_000_007),
            sum as f64 / count as f64,
            "{sum} over {count}"
        );
    }
}

/// Whatever follows each part, it must hold no mark, and decide the order unless the values tie.
fn assert_orders<T: std::fmt::Debug>(
    values: [T; 2],
    order: Ordering,
    encode: impl Fn(&mut Key<'_>, &T, bool),
) {
    for descending in [false, true] {
        let [first, second] = values.each_ref().map(|value| {
            let mut key = Vec::new();
            encode(&mut Key(&mut key), value, descending);
            assert_eq!(key::cut_at_mark(&key), None, "{value:?}");
            key
        });
        for (one, other) in [(0, 0xFF), (0xFF, 0)] {
            let keys = [&first[..], &[one]].concat().cmp(&[&second[..], &[other]].concat());
            let wanted = if descending { order.reverse() } else { order };
            assert_eq!(keys, wanted.then(one.cmp(&other)), "{values:?}, descending: {descending}");
        }
    }
}

#[test]
fn keys_of_numbers_texts_and_instants_keep_their_order() {
    let mut random = Pcg64Mcg::seed_from_u64(3);
    for _ in 0..3000 {
        let number = any_size(&mut random);
        let numbers = [number, number ^ any_size(&mut random) >> 1];
        assert_orders(numbers, numbers[0].cmp(&numbers[1]), |key, &number, descending| {
            key.number(number, descending);
            assert!(descending || key::take_number(key.0) == Some((number, b"")));
            assert_eq!(key::sole_number(&[key.0, &[key::MARK][..]].concat()), Some(number));
        });

        let texts = [(); 2].map(|()| -> Vec<u8> {
            let bytes = [0, 1, 2, 3, b'0', b'a', 0xFC, 0xFD, 0xFE, 0xFF];
            (0..random.random_range(0..4)).map(|_| *bytes.choose(&mut random).unwrap()).collect()
        });
        assert_orders(texts.clone(), texts[0].cmp(&texts[1]), |key, text, descending| {
            if descending {
                key.text_descending(text);
            } else {
                as_field(text, |text| _ = key.text(text));
                assert_eq!(written(Texts(key.0)), *text);
            }
        });

        let instants = [(); 2].map(|()| {
            let size = i128::from(any_size(&mut random));
            jiff::Timestamp::from_nanosecond(if random.random() { size } else { -size }).unwrap()
        });
        let [first, second] = instants.map(|instant| {
            let mut key = Vec::new();
            Key(&mut key).newest_first(instant);
            key
        });
        assert_eq!(first.cmp(&second), instants[1].cmp(&instants[0]), "{instants:?}");
    }
}

#[test]
fn keys_of_decimals_keep_their_order() {
    let mut last = b"0".to_vec();
    mutations(NUMBERS, |text| {
        let Some(number) = Decimal::parse(text, false) else { return };
        let earlier = std::mem::replace(&mut last, text.to_vec());
        let [double, other] =
            [text, &earlier].map(|it| str::from_utf8(it).unwrap().parse::<f64>().unwrap());
        let numbers = [number, Decimal::parse(&earlier, false).unwrap()];
        let order = numbers[0].compare(&numbers[1]);
        assert!(double == other || double.partial_cmp(&other) == Some(order));
        assert_orders(numbers, order, |key, &number, descending| {
            _ = key.decimal(number, descending)
        });
    });
}
