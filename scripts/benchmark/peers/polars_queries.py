"""The queries of queries.py as lazy Polars queries."""

from collections.abc import Callable
from datetime import date

import polars as pl
from polars import LazyFrame, col

from . import layouts
from .layouts import JSON, Layout, tables, with_tables
from .queries import find

TYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "int": pl.Int64(),
    "money": pl.Decimal(12, 2),
    "date": pl.Date(),
    "time": pl.Datetime(),
}
AMOUNT = col("amount")
LOAD = col("page").struct["load_ms"]


def type_of(kind: str | dict[str, str]) -> pl.DataType:
    if isinstance(kind, str):
        return TYPES[kind]
    return pl.Struct({name: TYPES[inner] for name, inner in kind.items()})


def scan(layout: Layout, path: str, sql: str) -> LazyFrame:
    if path.endswith(".parquet"):
        return pl.scan_parquet(path)
    if layout.separator == JSON:
        keys = {key: type_of(kind) for key, kind in layout.keys(sql).items()}
        return pl.scan_ndjson(path, schema=keys)
    table = pl.scan_csv(
        path,
        schema={name: TYPES[kind] for name, kind in layout.types().items()},
        has_header=layout.has_header,
        separator=layout.separator,
        quote_char='"' if layout.is_quoted else None,
        null_values=layout.null or None,
    )
    if layout is not layouts.ACCESS:
        return table
    url = col("request").str.split_exact(" ", 1).struct[1]
    return table.with_columns(
        time=col("stamp").str.to_datetime("[%d/%b/%Y:%H:%M:%S"),
        path=url.str.split_exact("?", 0).struct[0],
    )


def grouped(table: LazyFrame, by: list[str | pl.Expr], *totals: pl.Expr) -> LazyFrame:
    """One row for each key, in the keys' order."""
    groups = table.group_by(by).agg(total.alias(f"total{n}") for n, total in enumerate(totals))
    return groups.sort(pl.nth(range(len(by))))


def log_top_pages(log: LazyFrame) -> LazyFrame:
    pages = log.filter(status=200).group_by("path").agg(pl.len(), col("ip").n_unique())
    return pages.sort("len", "path", descending=[True, False]).head(10)


def log_regex(log: LazyFrame) -> LazyFrame:
    searches = log.filter(col("referer").str.contains("^https?://[^/]*(baidu|bing)[.]com/"))
    browser = col("agent").str.extract("(Chrome|Firefox|Version)/[0-9]+", 0).fill_null("")
    return grouped(searches, [browser], pl.len())


def log_visits(log: LazyFrame) -> LazyFrame:
    gap = col("time").diff().over("ip")
    starts = log.sort("time").filter((gap > pl.duration(minutes=30)).fill_null(True))
    return starts.group_by("ip").len().sort("len", "ip", descending=[True, False]).head(100)


def csv_filter(sales: LazyFrame) -> LazyFrame:
    kept = sales.filter(col("quantity") >= 3, col("state") != "returned")
    value = (AMOUNT * col("quantity")).sum()
    return grouped(kept, ["region", "state"], pl.len(), value, AMOUNT.max())


def csv_join(sales: LazyFrame, customers: LazyFrame) -> LazyFrame:
    joined = sales.join(customers.filter(col("age") >= 25), on="customer_id")
    return grouped(joined, ["city", "segment"], pl.len(), AMOUNT.sum())


def csv_lag(sales: LazyFrame) -> LazyFrame:
    in_order = sales.sort("customer_id", "sold_at", "id").with_columns(rise=AMOUNT - AMOUNT.shift())
    rises = in_order.filter(col("customer_id") == col("customer_id").shift(), col("rise") > 0)
    return grouped(rises, ["region"], pl.len(), col("rise").sum())


def csv_best_three(sales: LazyFrame) -> LazyFrame:
    columns = sales.select("product", "amount", "id")
    may_win = columns.filter((AMOUNT.top_k(3).min() <= AMOUNT).over("product"))
    ranked = may_win.sort("product", "amount", "id", descending=[False, True, False])
    return ranked.filter(pl.int_range(pl.len()).over("product") < 3)


def csv_line_breaks(reviews: LazyFrame) -> LazyFrame:
    refunds = col("body").str.contains("refund", literal=True).sum()
    return grouped(reviews, ["stars"], pl.len(), col("votes").sum(), refunds)


def json_group(events: LazyFrame) -> LazyFrame:
    keys: list[str | pl.Expr] = [col("geo").struct["country"], col("device").struct["os"]]
    return grouped(events.filter(col("event") != "scroll"), keys, pl.len(), LOAD.mean())


def hive_extract(plays: LazyFrame) -> LazyFrame:
    kept = plays.filter(
        col("played") >= date(2024, 10, 1), col("seconds") > 60, col("province").is_not_null()
    )
    pairs = kept.select("listener", col("artist").str.to_uppercase())
    return pairs.unique().sort("listener", "artist")


def log_referers(log: LazyFrame) -> LazyFrame:
    people = log.filter(~col("agent").str.starts_with("curl"))
    host = col("referer").str.split_exact("/", 2).struct[2]
    return grouped(people, [host], pl.len(), (col("status") >= 400).sum(), col("bytes").max())


def csv_running_sum(sales: LazyFrame, customers: LazyFrame) -> LazyFrame:
    kept = sales.join(customers.filter(segment="office"), on="customer_id", how="semi")
    days = grouped(kept, ["region", col("sold_at").dt.date()], AMOUNT.sum())
    return days.with_columns(running=col("total0").cum_sum().over("region"))


def csv_words(reviews: LazyFrame) -> LazyFrame:
    words = col("body").str.to_lowercase().str.extract_all("[a-z]+")
    counts = reviews.filter(col("stars") <= 2).select(words).explode("body").group_by("body").len()
    return counts.sort("len", "body", descending=[True, False]).head(50)


def json_funnel(events: LazyFrame) -> LazyFrame:
    visitors = events.group_by(col("visitor").struct["id"]).agg(
        buys=(col("event") == "buy").sum(), views=(col("event") == "view").sum()
    )
    return grouped(visitors.filter(col("views") > 0), ["buys"], pl.len(), col("views").sum())


def hive_export(plays: LazyFrame) -> LazyFrame:
    columns = ["artist", "played", "listener", "seconds"]
    return plays.filter(col("platform").is_in(["web", "car"])).select(columns).sort(columns)


def wide_buckets(wide: LazyFrame) -> LazyFrame:
    kept = wide.filter(col("f11").is_between(100, 800) | (col("f1") > 400))
    balance, product = col("f21") + col("f41") - col("f61"), col("f80") * col("f83")
    totals = [col("f62").n_unique(), balance.sum(), col("f90").min(), product.mean()]
    return grouped(kept, [col("f7") // 100], *totals)


PLANS: dict[str, Callable[..., LazyFrame]] = {
    "log-top-pages": log_top_pages,
    "log-hours": lambda log: grouped(
        log, [col("time").dt.hour(), "status"], pl.len(), col("bytes").sum()
    ),
    "log-regex": log_regex,
    "log-visits": log_visits,
    "csv-filter": csv_filter,
    "csv-many-groups": lambda sales: grouped(
        sales, ["customer_id", col("sold_at").dt.month()], pl.len(), AMOUNT.sum()
    ),
    "csv-join": csv_join,
    "csv-lag": csv_lag,
    "csv-best-three": csv_best_three,
    "csv-line-breaks": csv_line_breaks,
    "wide-group": lambda wide: grouped(
        wide.filter(col("f4") < 700), ["f50"], pl.len(), col("f13").sum(), col("f99").mean()
    ),
    "wide-top": lambda wide: (
        wide.filter(col("f3") < 500).sort("f97", "f0", descending=[True, False]).head(100)
    ),
    "json-group": json_group,
    "json-quantiles": lambda events: grouped(
        events, [col("geo").struct["city"]], LOAD.median(), LOAD.quantile(0.95, "linear")
    ),
    "hive-distinct": lambda plays: grouped(
        plays, ["platform"], col("listener").n_unique(), col("song").n_unique(), col("paid").sum()
    ),
    "hive-extract": hive_extract,
    "log-referers": log_referers,
    "csv-running-sum": csv_running_sum,
    "csv-words": csv_words,
    "json-funnel": json_funnel,
    "hive-export": hive_export,
    "wide-buckets": wide_buckets,
}


def rows(query: str, paths: list[str]) -> LazyFrame:
    sql = find(query).sql
    named = zip(tables(sql), paths, strict=True)
    frames = {name: scan(getattr(layouts, name), path, sql) for name, path in named}
    if query in PLANS:
        return PLANS[query](*frames.values())
    return pl.SQLContext(frames).execute(with_tables(sql, paths, lambda name, _: name))
