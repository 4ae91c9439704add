//! Finds a table's format, separator, title and header from its sample.
//!
//! Where the sample gives evidence, it is followed. Where the sample could fairly be read in two
//! ways, the job stops and names the option that decides.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use bumpalo::Bump;

use super::cells::is_value;
use super::delimited::is_title;
use super::infer::Evidence;
use super::json;
use super::layout::{Format, Head, Header, Layout, Sample, by_number};
use super::number::Readings;
use super::settings::{CONTROL_A, Settings, refuse, separator_name};
use super::split::{Cell, Dialect, is_blank};
use crate::record::access_log::{AccessLog, is_log_line};
use crate::record::field::Field;
use crate::record::header::TITLE_LINES;
use crate::record::index::lines_from;
use crate::record::json::{ARRAY_HINT, is_array, is_object};
use crate::record::lines::first_line;
use crate::record::row::{COLONS, COMMA, SEMICOLON, TAB};
use crate::record::show::Shown;
use crate::task::Usage;

/// So many rows decide the separator.
const ROWS_FOR_SEPARATOR: usize = 200;

type Record<'a> = Vec<Cell<'a>>;

pub fn layout(settings: &Settings, sample: &Sample, wanted: &[Vec<u8>]) -> Result<Layout> {
    let arena = Bump::new();
    let heads: Vec<_> = sample.heads.iter().map(Head::text).collect();
    let lines = || {
        let lines = heads.iter().flat_map(|&head| lines_from(head, 0)).map(|(_, line)| line);
        lines.filter(|line| !line.trim_ascii().is_empty())
    };
    let first = lines().next().unwrap_or_default();
    let file = Shown::path(&sample.heads[0].file);
    let format = match settings.format()? {
        Some(format) => format,
        None if is_array(&first) => bail!("{file}: {ARRAY_HINT}"),
        None if is_object(&first) => Format::Json,
        // A log that was cut out of a longer one may start in the middle of a line.
        None if lines().take(2).any(is_log_line) => {
            Format::AccessLog(AccessLog::usual(), "combined".into())
        }
        None => Format::Delimited(settings.dialect(separator(settings, sample, heads[0])?)),
    };
    let mut layout = settings.layout_in(format)?;
    let evidence = match layout.format.clone() {
        Format::Delimited(mut dialect) => {
            if settings.flag("quotes", "no-quotes").is_none() {
                dialect.quotes |= shows_quotes(dialect.separator, &sample.heads[0].file, heads[0]);
            }
            layout.format = Format::Delimited(dialect);
            let records = |head| records(head, dialect, usize::MAX, &arena);
            let mut rows = records(heads[0]);
            let first_row = header(&mut layout, settings, &rows, wanted, &sample.heads[0].file)?;
            rows.drain(..first_row);
            for more in heads[1..].iter().copied().map(records) {
                // A first row of words only may be a header, which must not make its columns text.
                let is_words = |row: &Record<'_>| !row.iter().any(|cell| is_value(&cell.text));
                let skipped = more.len() > 1 && is_words(&more[0]);
                rows.extend(more.into_iter().skip(skipped.into()));
            }
            evidence_of(&rows, &layout)
        }
        Format::Columnar => {
            bail!("{file} is neither Parquet nor ORC, unlike what --separator says")
        }
        Format::Json => json::columns(&mut layout, lines()),
        Format::AccessLog(log, _) => {
            let rows = lines().filter_map(|line| {
                let mut cells = vec![Field::default(); layout.width];
                log.parse(line, u64::MAX, &mut cells).ok()?;
                Some(cells.into_iter().map(|text| Cell { text, is_quoted: false }).collect())
            });
            evidence_of(&rows.collect::<Vec<_>>(), &layout)
        }
        Format::Lines => evidence_of(&[vec![Cell { text: first, is_quoted: true }]], &layout),
    };
    let mut columns = std::mem::take(&mut layout.columns);
    evidence.iter().zip(&mut columns).for_each(|(seen, column)| seen.decide(column, &layout));
    Ok(Layout { columns, ..layout })
}

/// The first records that are well formed and not blank.
fn records<'a>(
    mut text: Field<'a>,
    dialect: Dialect,
    most: usize,
    arena: &'a Bump,
) -> Vec<Record<'a>> {
    let mut records = Vec::new();
    while !text.is_empty() && records.len() < most {
        let mut cells = Vec::new();
        if dialect.split(&mut text, &mut cells, arena).is_ok() && !is_blank(&cells) {
            records.push(cells);
        }
    }
    records
}

fn evidence_of(rows: &[Record<'_>], layout: &Layout) -> Vec<Evidence> {
    let mut evidence = vec![Evidence::default(); layout.width];
    let is_header = |row: &Record<'_>| match &layout.header {
        Header::Cells(names) => names.iter().zip(row).all(|(name, cell)| **name == *cell.text),
        _ => false,
    };
    for row in rows.iter().filter(|row| row.len() == layout.width && !is_header(row)) {
        for (seen, cell) in evidence.iter_mut().zip(row) {
            if cell.is_quoted || *cell.text != *b"\\N" {
                seen.add(&cell.text, layout);
            }
        }
    }
    evidence
}

/// The width that most rows have, and how many have it. A tie goes to the earlier rows, though not
/// to those of one cell, which may be a title.
fn usual_width(rows: &[Record<'_>]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.len()).or_insert(0) += 1);
    let titles = rows.iter().take(TITLE_LINES).take_while(|row| row.len() == 1).count();
    let rest = &rows[titles..];
    if rest.iter().filter(|row| row.len() > 1).count() * 2 > rest.len() {
        counts.remove(&1);
    }
    let widths = rows.iter().rev().filter_map(|row| Some((row.len(), *counts.get(&row.len())?)));
    widths.max_by_key(|&(width, count)| (count, width > 1)).unwrap_or((1, 0))
}

/// The separator that cuts most rows to one width. With none, the table has one column.
fn separator(settings: &Settings, sample: &Sample, head: Field<'_>) -> Result<u8> {
    let arena = &Bump::new();
    let named = settings.list("columns")?.map(|names| names.len());
    let mut candidates = Vec::new();
    for separator in [CONTROL_A, TAB, COLONS, SEMICOLON, COMMA, b'|'] {
        let rows = records(head, settings.dialect(separator), ROWS_FOR_SEPARATOR, arena);
        let (width, count) = usual_width(&rows);
        if width > 1 {
            let cut = rows.iter().filter(|row| row.len() > 1).count();
            // People do not type these two, so they are separators even where rows differ in width.
            let score = if matches!(separator, CONTROL_A | TAB) { cut } else { count };
            candidates.push(((named == Some(width), score), separator, rows));
        } else if rows.is_empty() && first_line(&head).0.contains(&separator) {
            // The first record is damaged, which the job will report.
            candidates.push(((false, 0), separator, rows));
        }
    }
    let is_hidden = |separator: u8, rows: &[Record<'_>]| {
        let byte = if separator == COLONS { b':' } else { separator };
        let mut cells = rows.iter().flatten().filter(|cell| cell.text.contains(&byte));
        cells.all(|cell| cell.is_quoted || Readings::of(&cell.text).is_number())
    };
    // One that occurs only in another's quoted cells and numbers is no separator.
    let hidden: Vec<u8> = (candidates.iter())
        .filter(|(_, own, _)| {
            candidates.iter().any(|(_, other, rows)| {
                let is_rival =
                    other != own && !(*own == SEMICOLON && *other == COMMA && named.is_some());
                is_rival && is_hidden(*own, rows)
            })
        })
        .map(|(_, separator, _)| *separator)
        .collect();
    if hidden.len() < candidates.len() && named.is_none() {
        candidates.retain(|(_, separator, _)| !hidden.contains(separator));
    }
    let best = candidates.iter().map(|(score, ..)| *score).max();
    candidates.retain(|(score, ..)| Some(*score) == best);
    let tied: Vec<u8> = candidates.iter().map(|(_, separator, _)| *separator).collect();
    match tied[..] {
        [] if has_csv_name(&sample.heads[0].file) => Ok(COMMA),
        [] => Ok(TAB),
        [separator] | [separator @ (CONTROL_A | TAB | COLONS), ..] => Ok(separator),
        [first, second, ..] if hidden.contains(&second) => Ok(first),
        [first, second, ..] => bail!(Usage(format!(
            "{}: the separator could be {} or {}; name it with --separator",
            Shown::path(&sample.heads[0].file),
            separator_name(first),
            separator_name(second)
        ))),
    }
}

/// Whether quotes enclose cells in a file of a kind that usually has none.
pub fn shows_quotes(separator: u8, file: &Path, head: Field<'_>) -> bool {
    let arena = &Bump::new();
    if matches!(separator, CONTROL_A | COLONS) || is_part_file(file) {
        return false;
    }
    let [bare, quoted] =
        [false, true].map(|quotes| records(head, Dialect { separator, quotes }, usize::MAX, arena));
    let misfits = |rows: &[Record<'_>]| rows.len() - usual_width(rows).1;
    let cells = || quoted.iter().flatten();
    let is_quoted = |cell: &Cell<'_>| cell.is_quoted;
    let has_doubled_quote = |cell: &Cell<'_>| {
        cell.is_quoted && cell.text.contains(&b'"') && !cell.text.contains(&b'\n')
    };
    let is_all_quoted = |at: usize| {
        let mut column = quoted.iter().skip(1).filter_map(|row| row.get(at));
        column.clone().any(is_quoted) && column.all(|cell| cell.is_quoted || cell.text.is_empty())
    };
    let is_stray = |cell: &Cell<'_>| !cell.is_quoted && cell.text.starts_with(b"\"");
    let is_whole = || {
        let last = bare.last().and_then(|row| row.last()).map(|cell| cell.text.trim_ascii());
        let own = cells().last().map(|cell| cell.text.trim_ascii());
        own.zip(last).is_some_and(|(own, last)| last.ends_with(b"\"") || own == last)
    };
    !cells().any(is_stray)
        && is_whole()
        && (misfits(&quoted) < misfits(&bare) && cells().any(is_quoted)
            || cells().any(has_doubled_quote)
            || quoted.len() > 2 && (0..usual_width(&quoted).0).any(is_all_quoted)
            || quoted.first().is_some_and(|row| row.iter().all(is_quoted)))
}

fn has_csv_name(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').skip(1).any(|suffix| suffix.eq_ignore_ascii_case("csv"))
}

/// Hadoop and Hive never quote.
fn is_part_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().as_encoded_bytes();
    let number =
        [&b"part-r-"[..], b"part-m-", b"part-"].iter().find_map(|it| name.strip_prefix(*it));
    let stem = number.unwrap_or(name).split(|&byte| byte == b'.').next().unwrap_or_default();
    stem.len() >= 5
        && stem.iter().all(|&byte| byte.is_ascii_digit() || byte == b'_')
        && (number.is_some() || stem.ends_with(b"_0"))
}

/// Sets the header and the columns, and returns the number of the first row below the header.
fn header(
    layout: &mut Layout,
    settings: &Settings,
    rows: &[Record<'_>],
    wanted: &[Vec<u8>],
    file: &Path,
) -> Result<usize> {
    let has_names = layout.width > 0;
    let mut names: Vec<_> =
        wanted.iter().filter(|name| by_number(name).is_none()).cloned().collect();
    if has_names {
        names = layout.columns.iter().map(|column| column.name.clone()).collect();
    }
    let holds_names = |row: &Record<'_>| {
        let is_held = |name: &Vec<u8>| row.iter().any(|cell| cell.text.eq_ignore_ascii_case(name));
        if has_names { names.iter().all(is_held) } else { names.iter().any(is_held) }
    };
    let mut width = usual_width(&rows[..rows.len().min(ROWS_FOR_SEPARATOR)]).0;
    if let Some(first) = rows.first().filter(|first| first.len() > 1 && holds_names(first)) {
        width = first.len();
    }
    if has_names && width != layout.width && !rows.is_empty() {
        bail!(refuse("columns", format_args!("{} names for rows of {width} cells", layout.width)));
    }
    let given = settings.flag("header", "no-header");
    let mut verdict = None;
    let is_asked = given != Some(false) && !matches!(layout.header, Header::Cells(_));
    for (at, row) in rows.iter().enumerate().take(TITLE_LINES + 1).filter(|_| is_asked) {
        let is_title = is_title(row, width);
        if row.len() == width {
            let is_header = match (above_values(row, &rows[at + 1..], layout), holds_names(row)) {
                _ if given == Some(true) => Some(true),
                // The first row is a header by its own words, whatever a later row holds.
                (_, true) if !is_title || at + 1 == rows.len() => Some(true),
                ((true, false), _) => Some(true),
                ((false, true), _) => Some(false),
                ((true, true), _) => bail!(ambiguous(file, row)),
                ((false, false), _) => None,
            };
            if !is_title || verdict.is_none() && is_header == Some(true) && at + 1 == rows.len() {
                verdict = Some((at, is_header));
            }
        }
        if !is_title {
            break;
        }
    }
    let is_csv =
        matches!(layout.format, Format::Delimited(Dialect { separator: COMMA | SEMICOLON, .. }));
    let by_position = |name: &Vec<u8>| name.strip_prefix(b"c").and_then(by_number).is_some();
    let first_row = match verdict {
        Some((at, Some(true))) => {
            layout.header = Header::Cells(rows[at].iter().map(|cell| cell.text.to_vec()).collect());
            at + 1
        }
        Some((at, None)) if is_csv && !has_names && !wanted.iter().any(by_position) => {
            bail!(ambiguous(file, &rows[at]))
        }
        _ => 0,
    };
    match &layout.header {
        _ if has_names => {}
        Header::Cells(cells) => layout.name_columns(cells.clone()),
        _ => layout.name_columns(vec![Vec::new(); width]),
    }
    Ok(first_row)
}

/// Whether `row` has a word above a column of numbers or dates, and whether it has a value there.
/// With no rows below, any number or date shows that it is a row.
fn above_values(row: &Record<'_>, below: &[Record<'_>], layout: &Layout) -> (bool, bool) {
    let is_missing = |text: &[u8]| layout.could_be_missing(text);
    let is_value = |text: &[u8]| is_value(text) || layout.dates.read("", text).is_ok();
    let below: Vec<_> =
        below.iter().filter(|it| it.len() == row.len()).take(ROWS_FOR_SEPARATOR).collect();
    let (mut has_word, mut has_value, mut has_lone_value) = (false, false, false);
    for (at, cell) in row.iter().enumerate().filter(|(_, cell)| !is_missing(&cell.text)) {
        let column = below.iter().map(|row| row[at].text).filter(|text| !is_missing(text));
        let column: Vec<_> = column.filter(|text| **text != *cell.text || is_value(text)).collect();
        if column.iter().filter(|text| is_value(text)).count() * 2 > column.len() {
            *if is_value(&cell.text) { &mut has_value } else { &mut has_word } = true;
        } else {
            has_lone_value |= is_value(&cell.text);
        }
    }
    (has_word, has_value || has_lone_value && !has_word)
}

fn ambiguous(file: &Path, row: &Record<'_>) -> Usage {
    let cells = bstr::join(", ", row.iter().map(|cell| cell.text.bytes()));
    Usage(format!(
        "{}: the first row may or may not be a header: {}\n  hint: pass --header or --no-header",
        Shown::path(file),
        Shown(&cells)
    ))
}
