//! Rows as an aligned table, for a person at a terminal.

use std::io::{BufWriter, Write};

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use crate::engine::Spool;
use crate::jobs::Heading;
use crate::record::lines::lines;
use crate::record::show::Shown;

/// A longer cell pushes the rest of its own row aside, instead of widening every row.
const WIDEST_COLUMN: usize = 60;

pub fn print(rows: &Spool, columns: &[Heading], out: &mut impl Write) -> Result<()> {
    let mut widths: Vec<usize> = Vec::new();
    each_row(rows, |cells| {
        widths.resize(widths.len().max(cells.len()), 0);
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.width().min(WIDEST_COLUMN).max(*width);
        }
        Ok(())
    })?;
    let columns = Heading::of_row(columns, widths.len());
    let names: Vec<_> = columns.iter().map(|it| Shown(it.name.as_bytes()).to_string()).collect();
    for (width, name) in widths.iter_mut().zip(&names) {
        *width = name.width().max(*width);
    }
    let mut out = BufWriter::new(out);
    let mut print_row = |cells: &[String]| {
        let mut line = String::new();
        for (at, cell) in cells.iter().enumerate() {
            let padding = " ".repeat(widths[at].saturating_sub(cell.width()));
            let is_number = columns.get(at).is_some_and(|column| column.is_number);
            line.extend(if is_number { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
        }
        Ok(writeln!(out, "{}", line.trim_end_matches(' '))?)
    };
    if !names.is_empty() {
        print_row(&names)?;
        print_row(&widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>())?;
    }
    each_row(rows, print_row)?;
    Ok(out.flush()?)
}

/// Calls `take` with the cells of each row, made safe for a terminal.
fn each_row(rows: &Spool, mut take: impl FnMut(&[String]) -> Result<()>) -> Result<()> {
    let mut buffer = Vec::new();
    for chunk in 0..rows.chunk_count() {
        for line in lines(&rows.chunk(chunk, &mut buffer)?.0) {
            let cells = line.split(|&byte| byte == b'\t').map(|cell| Shown(cell).to_string());
            take(&cells.collect::<Vec<_>>())?;
        }
    }
    Ok(())
}
