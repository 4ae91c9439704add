//! Advertising: views by day, and click-through by day and area.

use anyhow::{Result, ensure};
use jiff::ZonedDateTime;

use super::options::{BOUNDARIES, COLUMNS, DATE_FORMAT, ENCODING, ORDER, Opt, Options, SKIP_BAD};
use super::{ConfiguredJob, Job, Sampler};
use crate::record::bad::BadRecord;
use crate::record::cells::{Cell, Cells, compact_date};
use crate::record::columns::{Column, ColumnOrder, Layout};
use crate::record::date::Dates;
use crate::record::field::Field;
use crate::record::header::Header;
use crate::record::key::{self, Texts};
use crate::record::number::{is_digits, whole};
use crate::record::row::{Row, filled};
use crate::record::show::Shown;
use crate::shapes::fold::{Fold, Sums, plain_row};
use crate::shapes::{foreign, order};
use crate::task::Tally;
use crate::task::emit::Emit;
use crate::task::logs::{Format, Logs};
use crate::task::wire::Protocol;

pub static AD_PV: Job = Job {
    name: "ad_pv",
    about: "Count ad views by day",
    reads: "area, user, type (1 view, 2 click), date",
    writes: "date, views; by date",
    passes: "date, views: partial sums",
    protocol: Protocol::Plain,
    options: &[DAY, COLUMNS, DATE_FORMAT, ENCODING, SKIP_BAD],
    prepare: fix_day,
    ..Job::usual(|options| {
        let events = Events::new(options)?;
        let only = events.days.only.map(u64::to_le_bytes);
        // A plain mapper cannot pass on its options, but its rows show whether it had --day.
        let fold = Fold::new(move |date, views: Sums<1>, cells| {
            ensure!(
                only.is_none_or(|day| day == date),
                "the mapper wrote a row for {}, so it was not given the same --day",
                Shown(date)
            );
            plain_row(date, views, cells)
        });
        let log = Views { layout: options.layout(AD_LOG, [TYPE, DATE])?, events };
        let configured = ConfiguredJob::new(options, Logs::new(log), fold);
        Ok(configured.columns(&["date", "#views"]).days("date", "views"))
    })
};

pub static AD_PV_SORT: Job = Job {
    name: "ad_pv_sort",
    about: "Rank days by their ad views",
    reads: "ad_pv's rows",
    writes: "the same rows; by views, then date",
    passes: "a key of the views and date",
    options: &[ORDER, DAY, COLUMNS, DATE_FORMAT, ENCODING, SKIP_BAD, BOUNDARIES],
    prepare: fix_day,
    ..Job::usual(|options| {
        let log = DailyViews {
            layout: options.layout(DailyViews::COLUMNS, [DATE, VIEWS])?,
            days: Days::new(options)?,
            descending: options.is_descending()?,
        };
        let order = order::TotalOrder(|rank: &[u8], day: &[u8], cells: &mut Cells<'_>| {
            cells.add(day).add(key::sole_number(rank)?);
            Some(())
        });
        let configured = ConfiguredJob::new(options, Logs::new(log), order);
        Ok(configured.columns(&["date", "#views"]).bars(&["date"], "views"))
    })
};

pub static AD_CTR: Job = Job {
    name: "ad_ctr",
    about: "Find the click-through rate of each day and area",
    reads: "area, user, type (1 view, 2 click), date",
    writes: "date, area, views, clicks, rate; by date, then area",
    passes: "a key of the date and area, then views, clicks",
    options: &[DAY, COLUMNS, DATE_FORMAT, ENCODING, SKIP_BAD],
    prepare: fix_day,
    ..Job::usual(|options| {
        let layout = options.layout(AD_LOG, [AREA, TYPE, DATE])?;
        let fold = Fold::new(|key, Sums([views, clicks]), cells| {
            let (date, area) = key.split_at_checked(8).ok_or_else(|| foreign(key, b""))?;
            cells.add(date).add(Texts(area)).add(views).add(clicks).add(Rate { views, clicks });
            Ok(())
        });
        let log = Clicks { layout, events: Events::new(options)? };
        let configured = ConfiguredJob::new(options, Logs::new(log), fold);
        Ok(configured
            .columns(&["date", "area", "#views", "#clicks", "rate"])
            .days("date", "views")
            .show_key(day_and_area))
    })
};

const DAY: Opt = Opt::new("day", "DATE", "Keep only this day, which may be `yesterday`");

const AREA: &Column = &Column::new(
    "area",
    "areaid areacode region regionid province city 地域 地域编码 地域id 地区 地区id 区域 区域id 省份",
);
pub const USER: &Column =
    &Column::new("user", "userid uid username userno owner 用户 用户id 用户名 用户编号 用户标识");
const TYPE: &Column = &Column::new(
    "type",
    "viewtype eventtype actiontype adtype event action 类型 浏览类型 行为类型 行为 事件类型",
);
const DATE: &Column = &Column::time("date", "day dt time datetime timestamp 日期 时间");
const VIEWS: &Column =
    &Column::new("views", "view pv pageviews impressions count 曝光量 曝光 浏览量 展示量 次数");
const AD_LOG: &[&Column] = &[AREA, USER, TYPE, DATE];

/// Tasks that start either side of midnight must mean the same day.
fn fix_day(options: &mut Options, sampler: &mut dyn Sampler) -> Result<()> {
    if options.text(&DAY)? == Some("yesterday") {
        if sampler.is_task() {
            return Err(DAY.refuse("a task needs the date itself, not `yesterday`"));
        }
        options.set(&DAY, ZonedDateTime::now().date().yesterday()?.to_string());
    }
    if let Some(day) = Days::new(options)?.only {
        options.set(&DAY, String::from_utf8_lossy(&day.to_le_bytes()).into_owned());
    }
    Ok(())
}

#[derive(Clone)]
struct Days {
    dates: Dates,
    only: Option<u64>,
}

impl Days {
    fn new(options: &Options) -> Result<Self> {
        let dates = options.dates()?;
        let read = |day| Dates::default().read("it", day).or_else(|_| dates.read("it", day));
        let refuse =
            |bad| DAY.refuse(format_args!("{bad}; write it as 2017-12-28, or `yesterday`"));
        let only = options.bytes(&DAY).map(read).transpose().map_err(refuse)?;
        Ok(Self { only: only.map(|stamp| u64::from_le_bytes(compact_date(stamp.date))), dates })
    }

    /// The day as `YYYYMMDD`, if it is kept.
    #[inline(always)]
    fn read(&self, field: Field<'_>) -> Result<Option<Day>, BadRecord> {
        let day = self.dates.read_compact("date", field)?;
        Ok(self.only.is_none_or(|only| only == day).then_some(Day(day)))
    }
}

/// The bytes of `YYYYMMDD`.
struct Day(u64);

impl Cell for Day {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0.to_le_bytes());
    }
}

/// Reads the type and date of an event.
#[derive(Clone)]
struct Events {
    days: Days,
    others: u64,
}

impl Events {
    fn new(options: &Options) -> Result<Self> {
        Ok(Self { days: Days::new(options)?, others: 0 })
    }

    /// The day, if it is kept, with its views and clicks.
    #[inline(always)]
    fn read(
        &mut self,
        kind: Field<'_>,
        date: Field<'_>,
    ) -> Result<Option<(Day, [u64; 2])>, BadRecord> {
        let kind = match *kind {
            [digit @ b'0'..=b'9'] => u64::from(digit - b'0'),
            [b'-', ..] if is_digits(kind.part(1, kind.len())) => 0,
            _ => whole("type", kind)?,
        };
        let Some(day) = self.days.read(date)? else { return Ok(None) };
        self.others += u64::from(kind != 1 && kind != 2);
        Ok(Some((day, [u64::from(kind == 1), u64::from(kind == 2)])))
    }

    fn report(&mut self, tally: &mut Tally) {
        tally.count("neither views nor clicks", std::mem::take(&mut self.others));
    }
}

#[derive(Clone)]
struct Views {
    layout: Layout<2>,
    events: Events,
}

impl Format for Views {
    type Value = Sums<1>;
    const COLUMNS: &[&Column] = AD_LOG;

    fn order_under(&self, _: &Header) -> ColumnOrder {
        self.layout.order.clone()
    }

    #[inline(always)]
    fn row(&mut self, row: Row<'_>, out: &mut Emit<'_, Sums<1>>) -> Result<(), BadRecord> {
        let [kind, date] = self.layout.pick(row)?;
        if let Some((day, [views, _])) = self.events.read(kind, date)? {
            out.key().raw(day);
            out.end(Sums([views]));
        }
        Ok(())
    }

    fn report(&mut self, tally: &mut Tally) {
        self.events.report(tally);
    }
}

#[derive(Clone)]
struct Clicks {
    layout: Layout<3>,
    events: Events,
}

impl Format for Clicks {
    type Value = Sums<2>;
    const COLUMNS: &[&Column] = AD_LOG;

    fn order_under(&self, _: &Header) -> ColumnOrder {
        self.layout.order.clone()
    }

    #[inline(always)]
    fn row(&mut self, row: Row<'_>, out: &mut Emit<'_, Sums<2>>) -> Result<(), BadRecord> {
        let [area, kind, date] = self.layout.pick(row)?;
        let area = filled("area", area)?;
        if let Some((day, counts)) = self.events.read(kind, date)? {
            out.key().raw(day).text(area);
            out.end(Sums(counts));
        }
        Ok(())
    }

    fn report(&mut self, tally: &mut Tally) {
        self.events.report(tally);
    }
}

#[derive(Clone)]
struct DailyViews {
    layout: Layout<2>,
    days: Days,
    descending: bool,
}

impl Format for DailyViews {
    type Value = ();
    const COLUMNS: &[&Column] = &[DATE, VIEWS];
    const WIDTH_HINT: Option<&str> =
        Some("ad_pv_sort reads the rows of ad_pv; for a log, run ad_pv,ad_pv_sort");

    fn order_under(&self, _: &Header) -> ColumnOrder {
        self.layout.order.clone()
    }

    #[inline(always)]
    fn row(&mut self, row: Row<'_>, out: &mut Emit<'_, ()>) -> Result<(), BadRecord> {
        let [date, views] = self.layout.pick(row)?;
        let views = whole("views", views)?;
        if let Some(day) = self.days.read(date)? {
            out.key().number(views, self.descending).row().add(day);
            out.end(());
        }
        Ok(())
    }
}

/// A percentage with two decimals, rounded half up in whole numbers.
struct Rate {
    views: u64,
    clicks: u64,
}

impl Cell for Rate {
    fn write(self, out: &mut Vec<u8>) {
        let (views, clicks) = (u128::from(self.views), u128::from(self.clicks));
        let Some(hundredths) = (clicks * 20_000 + views).checked_div(2 * views) else {
            return "n/a".write(out);
        };
        (hundredths / 100).write(out);
        let [tens, ones] = [hundredths / 10, hundredths].map(|digits| b'0' + (digits % 10) as u8);
        out.extend_from_slice(&[b'.', tens, ones, b'%']);
    }
}

fn day_and_area(key: &[u8]) -> Vec<u8> {
    let (day, area) = key.split_at("YYYYMMDD".len().min(key.len()));
    [day, b"\t", &key::texts(area)].concat()
}
