//! Records as people save them.

use rand::seq::SliceRandom;

use super::{Row, Trial};

impl Trial {
    /// A line in which a cell is quoted where it must be, and now and then quoted or padded anyway.
    pub fn line(&mut self, cells: &[String], separator: &str, is_tidy: bool) -> String {
        let cells = cells.iter().map(|cell| {
            let must_quote =
                cell.contains(separator) || cell.contains('\t') || cell.starts_with('"');
            let quoted =
                must_quote || separator == " " && cell.is_empty() || !is_tidy && self.one_in(4);
            let cell =
                if quoted { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.clone() };
            if !is_tidy && self.one_in(6) { format!(" {cell}  ") } else { cell }
        });
        cells.collect::<Vec<_>>().join(separator)
    }

    /// Saves lines with any line end, and perhaps a byte-order mark, blank lines and no final end.
    pub fn save(&mut self, name: &str, lines: &[String]) {
        let end = self.pick(&["\n", "\n", "\r\n", "\r"]);
        let mut text = self.pick(&["", "", "\u{FEFF}"]).to_owned();
        for (number, line) in (1..).zip(lines) {
            text += line;
            text += &end.repeat(match () {
                _ if number == lines.len() && self.one_in(2) => 0,
                _ if self.one_in(40) => 2,
                _ => 1,
            });
        }
        self.scratch.write(name, text);
    }

    /// Shares a log's records among some files, whose names it returns. Each file has its own
    /// separator, and may have a title, headers, empty rows and lines with other separators.
    pub fn log(&mut self, stem: &str, header: &str, mut records: Vec<Row>) -> String {
        records.shuffle(&mut self.random);
        let header: Row = header.split(',').map(str::to_owned).collect();
        let size = records.len().div_ceil(self.number(1..=3) as usize).max(1);
        let mut names = Vec::new();
        for (number, records) in records.chunks(size).enumerate() {
            let separators = ["\t", ",", ";", " "];
            let (usual, is_tidy) = (self.pick(&separators), self.one_in(2));
            let mut lines = Vec::new();
            if self.one_in(2) {
                if records.len() > 50 && self.one_in(2) {
                    lines.push(
                        "Exported on 2024-01-31 at noon by the front office of shop 7, floor 2"
                            .into(),
                    );
                }
                lines.push(self.line(&header, usual, is_tidy));
            }
            for record in records {
                let separator = if self.one_in(30) { self.pick(&separators) } else { usual };
                // An unquoted text with an earlier separator in it might be cut there.
                let is_ambiguous = |cell: &String| match separator {
                    "," => cell.contains(';'),
                    " " => cell.contains([';', ',']),
                    _ => false,
                };
                let separator = if record.len() == 2 && record.iter().any(is_ambiguous) {
                    "\t"
                } else {
                    separator
                };
                let padding = if !is_tidy && self.one_in(10) { separator } else { "" };
                // Between tabs, quotes are text in a job's own rows.
                let is_own = separator == "\t" && header.contains(&"city".into());
                lines.push(self.line(record, separator, is_tidy || is_own) + padding);
                if self.one_in(60) {
                    let choices = [usual.repeat(3), self.line(&header, usual, is_tidy)];
                    lines.push(self.pick(&choices));
                }
            }
            names.push(format!("{stem}{number}"));
            self.save(&names[number], &lines);
        }
        names.join(" ")
    }

    /// A day of the 2010s in one of the forms that need no `--date-format`.
    pub fn date(&mut self, (year, month, day): (u64, u64, u64)) -> String {
        let name = &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * month as usize - 3..][..3];
        self.pick(&[
            format!("{year}{month:02}{day:02}"),
            format!("{year}-{month:02}-{day:02}"),
            format!("{year}/{month}/{day}"),
            format!("{year}.{month:02}.{day}"),
            format!("{year}年{month}月{day}日"),
            format!("{day} {name} {year}"),
            format!("{year}-{month}-{day} 9:05"),
            format!("{day:02}/{name}/{year}:23:59:59 -0800"),
        ])
    }
}
