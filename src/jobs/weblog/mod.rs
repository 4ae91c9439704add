//! The web log of a course site: cleaned visits, visits by page, and the top pages.

#![expect(clippy::redundant_closure, reason = "only a closure can be forced inline at its call")]

mod raw;
mod visits;

use anyhow::Result;

use super::options::{
    BOUNDARIES, COLUMNS, DATE_FORMAT, ENCODING, Opt, Options, SKIP_BAD, TOP, columns_error,
};
use super::{ConfiguredJob, Job};
use crate::record::bad::BadRecord;
use crate::record::cells::Cells;
use crate::record::columns::{Column, ColumnOrder, Layout, wrong_width};
use crate::record::field::Known;
use crate::record::header::Header;
use crate::record::key::{self, Texts};
use crate::record::number::whole;
use crate::record::row::{Row, filled};
use crate::shapes::bars::Bars;
use crate::shapes::best::{Best, GroupLen};
use crate::shapes::fold::{Fold, Partial, Sums};
use crate::shapes::{order, whole_row};
use crate::task::emit::Emit;
use crate::task::logs::{Format, Logs};
use raw::{FROM, LOG_FORMAT};
use visits::{CITY, CityNeed, GEO, GEO_ENCODING, ID, LANG, TRAFFIC, TYPE, TYPES, Visit, Visits};

const ANY_LOG: &str = "an Apache or nginx log, an extract of one, or log_clean's rows";

pub static LOG_CLEAN: Job = Job {
    name: "log_clean",
    about: "List the visits in a web log, with their cities",
    reads: ANY_LOG,
    writes: "ip, city, time, day, traffic, type, id; by time",
    passes: "a key of the time and the row",
    options: &[
        TYPES,
        FROM,
        LOG_FORMAT,
        GEO,
        GEO_ENCODING,
        LANG,
        COLUMNS,
        DATE_FORMAT,
        ENCODING,
        SKIP_BAD,
        BOUNDARIES,
    ],
    ..Job::usual(|options| {
        let visits = Visits::new(
            options,
            CityNeed::Wanted,
            #[inline(always)]
            |visit, out| clean(visit, out),
        )?;
        let configured = ConfiguredJob {
            remark: visits::remark,
            ..ConfiguredJob::new(options, visits, order::TotalOrder(whole_row))
        };
        Ok(configured.columns(&["ip", "city", "time", "#day", "#traffic", "type", "id"]))
    })
};

pub static LOG_COUNT: Job = Job {
    name: "log_count",
    about: "Count the visits and traffic of each page",
    reads: ANY_LOG,
    writes: "[city,] type, id, visits, traffic; by those before visits",
    passes: "a key of the city, type and id, then visits, traffic",
    options: &[
        BY,
        TYPES,
        FROM,
        LOG_FORMAT,
        GEO,
        GEO_ENCODING,
        LANG,
        COLUMNS,
        DATE_FORMAT,
        ENCODING,
        SKIP_BAD,
    ],
    ..Job::usual(|options| {
        let need = options.choice(&BY, &[("city", CityNeed::Required)])?.unwrap_or(CityNeed::None);
        let fold = Fold::new(|key, totals: Sums<2>, cells| {
            totals.write(cells.add(Texts(key)));
            Ok(())
        });
        let configured = ConfiguredJob::new(
            options,
            Visits::new(
                options,
                need,
                #[inline(always)]
                |visit, out| count(visit, out),
            )?,
            fold,
        );
        Ok(described(ConfiguredJob { remark: visits::remark, ..configured }, "visits"))
    })
};

pub static LOG_TOP: Job = Job {
    name: "log_top",
    about: "Keep the most visited pages, overall or of each city",
    reads: "log_count's rows",
    writes: "the best of the same rows; by city, then most first",
    passes: "a key of the city, rank and row",
    options: &[MOST, RANK, REAL_TYPES, COLUMNS, ENCODING, SKIP_BAD],
    ..Job::usual(plan_top)
};

const BY: Opt = Opt::new("by", "city", "Count each city apart");
const MOST: Opt = TOP.or("10");
const RANK: Opt = Opt::new("rank", "visits|traffic", "What pages are ranked by").or("visits");
/// It has the same name as log_count's option, so that a chain gives it to both jobs.
const REAL_TYPES: Opt = Opt::new("types", "A,B", "Types of page, though named like `Total`");

/// A spreadsheet's row of totals would pass for the top page.
const TOTAL_LABELS: [&str; 5] = ["Total", "TOTAL", "Grand Total", "合计", "总计"];

const VISITS: &Column = &Column::new("visits", "count times pv views hits 访问次数 访问量 次数");

fn described(configured: ConfiguredJob, value: &'static str) -> ConfiguredJob {
    configured
        .columns(&["city", "type", "id", "#visits", "#traffic"])
        .bars(&["city", "type", "id"], value)
}

#[inline(always)]
fn clean(visit: &Visit<'_>, out: &mut Emit<'_, ()>) {
    let Visit { ip, city, time, traffic, kind, id } = *visit;
    let parts = [time.month(), time.day(), time.hour(), time.minute(), time.second()];
    let rank = parts.iter().fold(time.year() as u64, |rank, &part| rank << 6 | part as u64);
    let mut key = out.key();
    let mut row = key.number(rank, false).row();
    row.add(ip).add(city).add(time).add(time.day() as u64).add(traffic).add(kind).add(id);
    out.end(());
}

#[inline(always)]
fn count(visit: &Visit<'_>, out: &mut Emit<'_, Sums<2>>) {
    if !visit.city.is_empty() {
        out.key().text(visit.city);
    }
    out.key().text(visit.kind).text(visit.id);
    out.end(Sums([1, visit.traffic]));
}

fn plan_top(options: &Options) -> Result<ConfiguredJob> {
    let rank = options.choice(&RANK, &[("visits", "visits"), ("traffic", "traffic")])?;
    let rank = rank.unwrap_or_default();
    let mut orders = options.orders(Pages::COLUMNS)?;
    if orders.is_empty() {
        let order = |from: usize| Pages::COLUMNS[from..].iter().copied().map(Some).collect();
        orders = vec![order(1), order(0)];
    }
    let layout = |order: ColumnOrder| {
        let city = order.iter().position(|&column| column == Some(CITY));
        Ok((Layout::new(order, [TYPE, ID, VISITS, TRAFFIC]).map_err(columns_error)?, city))
    };
    let layouts = orders.into_iter().map(layout).collect::<Result<_>>()?;
    let count = options.top(&MOST)?;
    let total_labels = TOTAL_LABELS
        .map(str::as_bytes)
        .into_iter()
        .filter(|&label| !visits::types(options, &REAL_TYPES).any(|name| name == label))
        .map(Known::new)
        .collect();
    let by_traffic = rank == "traffic";
    let pages = Logs::new(Pages { layouts, total_labels, by_traffic, bars: Bars::new(count) });
    Ok(described(ConfiguredJob::new(options, pages, Best { count, row: top_page }), rank))
}

#[inline]
fn top_page(city: &[u8], page: &[u8], cells: &mut Cells<'_>) -> Option<()> {
    let (kind, rest) = key::cut_after_text(page)?;
    let (id, totals) = key::cut_after_text(rest)?;
    if *city != [key::MARK] {
        cells.add(Texts(city));
    }
    cells.add(Texts(kind)).add(Texts(id)).add(totals);
    Some(())
}

#[derive(Clone)]
struct Pages {
    /// Each with the place of its city.
    layouts: Vec<(Layout<4>, Option<usize>)>,
    total_labels: Vec<Known>,
    by_traffic: bool,
    bars: Bars,
}

impl Pages {
    fn layout(&self, width: usize) -> Option<&(Layout<4>, Option<usize>)> {
        self.layouts.iter().find(|(layout, _)| layout.fits(width))
    }
}

impl Format for Pages {
    type Value = GroupLen;
    const COLUMNS: &[&Column] = &[CITY, TYPE, ID, VISITS, TRAFFIC];
    const VERBATIM_WIDTHS: &[usize] = &[4, 5];
    const WIDTH_HINT: Option<&str> =
        Some("log_top reads the rows of log_count; for a log, run log_count,log_top");

    fn order_under(&self, header: &Header) -> ColumnOrder {
        self.layout(header.width()).unwrap_or(&self.layouts[0]).0.order.clone()
    }

    fn wider_layout(&self, width: usize) -> Option<usize> {
        self.layout(width)?;
        self.layouts.iter().map(|(layout, _)| layout.shortest()).find(|&other| other > width)
    }

    #[inline(always)]
    fn row(&mut self, row: Row<'_>, out: &mut Emit<'_, GroupLen>) -> Result<(), BadRecord> {
        let (layout, city) = self.layout(row.len()).ok_or_else(|| {
            wrong_width(row.len(), &self.layouts.iter().map(|it| &it.0.order).collect::<Vec<_>>())
        })?;
        let [kind, id, visits, traffic] = layout.pick(row)?;
        let first = row.field(0);
        if self.total_labels.iter().any(|label| label.is(first)) {
            return Err(BadRecord::cell("the first field", "marks a row of totals", &first)
                .hint("delete the row; if it is a type of page, name it in --types"));
        }
        let city = match *city {
            Some(place) => Some(filled("city", row.field(place))?),
            None => None,
        };
        let (kind, id) = (filled("type", kind)?, filled("id", id)?);
        let (visits, traffic) = (whole("visits", visits)?, whole("traffic", traffic)?);
        let amount = if self.by_traffic { traffic } else { visits };
        if self.bars.is_beaten(0, city.unwrap_or_default(), !amount) {
            return Ok(());
        }
        out.candidate(
            |group| _ = city.map(|city| _ = group.text(city)),
            |rank| {
                rank.number(amount, true).mark().text(kind).text(id);
                rank.raw(visits).raw("\t").raw(traffic);
            },
        );
        Ok(())
    }
}
