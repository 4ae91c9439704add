//! Reads JSON lines, and finds their columns.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use bumpalo::Bump;

use super::array::{Array, BATCH_ROWS, Values, recycle};
use super::infer::Evidence;
use super::layout::Layout;
use super::lines::filled_lines;
use super::reader::{Format, Output, Part};
use crate::record::bad::{self, BadRecord};
use crate::record::field::{Field, PADDING};
use crate::record::json::{Extractor, Kind, Value, members};
use crate::record::lines::release_long_line;

/// A batch of a very wide table has fewer rows, so that it has no more cells than this.
const BATCH_CELLS: usize = 64 << 10;

pub struct JsonLines {
    extractor: Extractor,
    /// For each part, the number of its path, or none for the whole line.
    paths: Vec<Option<usize>>,
    is_whole: bool,
    /// The values of a batch, row after row.
    values: Vec<Value>,
    decoded: Vec<u8>,
    arena: Bump,
}

impl JsonLines {
    pub fn new(layout: &Layout, parts: Vec<Part>, is_whole: bool) -> Self {
        let mut names = Vec::new();
        let paths = parts.iter().map(|part| {
            let Part::Cell(at) = *part else { return None };
            names.push(&layout.columns[at].name);
            Some(names.len() - 1)
        });
        let paths = paths.collect();
        if is_whole {
            names.extend(layout.columns[..layout.width].iter().map(|column| &column.name));
        }
        let (values, decoded, arena) = Default::default();
        Self { extractor: Extractor::new(&names), paths, is_whole, values, decoded, arena }
    }
}

impl Format for JsonLines {
    fn read(&mut self, text: Field<'_>, out: &mut Output<'_, '_>) -> Result<()> {
        let Self { extractor, paths, is_whole, values, decoded, arena } = self;
        let width = paths.iter().flatten().count();
        let (mut lines, mut rows, mut origins) =
            (filled_lines(text).peekable(), Vec::new(), Vec::new());
        while lines.peek().is_some() {
            for (offset, line) in
                lines.by_ref().take((BATCH_CELLS / width.max(1)).clamp(1, BATCH_ROWS))
            {
                if let Err(bad) = extractor.read(line, decoded) {
                    out.reject(offset, bad);
                } else if *is_whole && let Some(key) = extractor.other_key(line) {
                    let bad = BadRecord::cell("a key", "is not among the columns", &key);
                    out.reject(
                        offset,
                        bad.hint("name every key with --columns").of_kind(bad::Kind::Fatal),
                    );
                } else {
                    values.extend((0..width).map(|path| extractor.get(path)));
                    rows.push(line);
                    origins.push(offset as u32);
                }
            }
            let strings = Field::of_buffer(decoded);
            let columns = paths.iter().map(|path| {
                let Some(path) = *path else { return Values::Text(&rows).into() };
                let nulls = arena.alloc_slice_fill_default(rows.len());
                let texts = arena.alloc_slice_fill_with(rows.len(), |row| {
                    let value = values[row * width + path];
                    nulls[row] = matches!(value.kind, Kind::Absent | Kind::Null);
                    value.text(rows[row], strings)
                });
                Array::new(Values::Text(texts), nulls)
            });
            out.send(&columns.collect::<Vec<_>>(), &origins)?;
            values.clear();
            decoded.clear();
            rows.clear();
            origins.clear();
            release_long_line(decoded);
            recycle(arena);
        }
        Ok(())
    }
}

/// Names the columns by the keys of the sample, in order of first mention, unless they are given.
pub fn columns<'a>(layout: &mut Layout, lines: impl Iterator<Item = Field<'a>>) -> Vec<Evidence> {
    let mut names: Vec<_> = layout.columns.iter().map(|column| column.name.clone()).collect();
    let mut places: HashMap<_, _> = names.iter().cloned().zip(0..).collect();
    let (are_given, mut evidence) = (!names.is_empty(), vec![Evidence::default(); names.len()]);
    let lines: Vec<_> = lines.collect();
    // A bad line is reported when the job reaches it, with its place.
    for member in lines.iter().flat_map(|&line| members(line).unwrap_or_default()) {
        if !are_given && !places.contains_key(&member.key) {
            places.insert(member.key.clone(), names.len());
            names.push(member.key.clone());
            evidence.push(Evidence::default());
        }
        if let Some(&at) = places.get(&member.key) {
            evidence[at].add_json(member.kind, &member.text, layout);
        }
    }
    for (name, seen) in names.iter().zip(&mut evidence) {
        if are_given && name.iter().any(|byte| b".[".contains(byte)) {
            *seen = Evidence::default();
            each_value(lines.iter().copied(), name, |kind, text| seen.add_json(kind, text, layout));
        }
    }
    layout.name_columns(names);
    layout.is_empty = layout.width == 0;
    let mut objects = bstr::join("\n", lines.iter().map(|line| line.bytes()));
    objects.extend_from_slice(&[0; PADDING]);
    layout.objects = Some(Objects(objects.into()));
    evidence
}

/// The lines of a sample, with padding after them. They give the types of nested keys.
#[derive(Clone)]
pub struct Objects(Arc<Vec<u8>>);

impl Objects {
    pub fn each_value(&self, path: &[u8], take: impl FnMut(Kind, &[u8])) -> Option<()> {
        let text = Field::new(&self.0, self.0.len() - PADDING).expect("it was padded");
        each_value(filled_lines(text).map(|(_, line)| line), path, take)
    }
}

/// Calls `take` with each value that the objects have at `path`. None if none has the path.
fn each_value<'a>(
    objects: impl Iterator<Item = Field<'a>>,
    path: &[u8],
    mut take: impl FnMut(Kind, &[u8]),
) -> Option<()> {
    let (mut extractor, mut found) = (Extractor::new(&[path]), None);
    for line in objects {
        let mut decoded = Vec::new();
        if extractor.read(line, &mut decoded).is_ok() && extractor.get(0).kind != Kind::Absent {
            let value = extractor.get(0);
            take(value.kind, &value.text(line, Field::of_buffer(&mut decoded)));
            found = Some(());
        }
    }
    found
}
