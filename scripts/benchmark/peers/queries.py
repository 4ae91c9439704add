"""The queries that `mr-sim sql` is timed on. $NAME stands for an input with that layout."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Query:
    sql: str
    """Every query orders its rows fully, so that the outputs can be compared."""
    duckdb: str = ""
    """A peer's own text, where its dialect differs or it has a faster form."""
    clickhouse: str = ""


USUAL = {
    "log-top-pages": Query(
        """SELECT path, count(*) AS n, count(DISTINCT ip) FROM $ACCESS WHERE status = 200
        GROUP BY path ORDER BY n DESC, path LIMIT 10"""
    ),
    "log-hours": Query(
        """SELECT hour(time) AS h, status, count(*), sum(bytes) FROM $ACCESS
        GROUP BY h, status ORDER BY h, status"""
    ),
    "log-regex": Query(
        """SELECT regexp_extract(agent, '(Chrome|Firefox|Version)/[0-9]+', 0) AS browser, count(*)
        FROM $ACCESS WHERE regexp_matches(referer, '^https?://[^/]*(baidu|bing)[.]com/')
        GROUP BY browser ORDER BY browser""",
        clickhouse="""SELECT extract(agent, '(?:Chrome|Firefox|Version)/[0-9]+') AS browser, count()
        FROM $ACCESS WHERE match(referer, '^https?://[^/]*(baidu|bing)[.]com/')
        GROUP BY browser ORDER BY browser""",
    ),
    "log-visits": Query(
        """SELECT ip, count(*) AS visits
        FROM (SELECT ip, time, lag(time) OVER (PARTITION BY ip ORDER BY time) AS last FROM $ACCESS)
        WHERE last IS NULL OR time > last + INTERVAL 30 MINUTE
        GROUP BY ip ORDER BY visits DESC, ip LIMIT 100""",
    ),
    "csv-filter": Query(
        """SELECT region, state, count(*), sum(amount * quantity), max(amount) FROM $SALES
        WHERE quantity >= 3 AND state <> 'returned' GROUP BY region, state ORDER BY region, state"""
    ),
    "csv-many-groups": Query(
        """SELECT customer_id, month(sold_at) AS m, count(*), sum(amount) FROM $SALES
        GROUP BY customer_id, m ORDER BY customer_id, m"""
    ),
    "csv-join": Query(
        """SELECT city, segment, count(*), sum(amount)
        FROM $SALES JOIN $CUSTOMERS USING (customer_id) WHERE age >= 25
        GROUP BY city, segment ORDER BY city, segment"""
    ),
    "csv-lag": Query(
        """SELECT region, count(*), sum(amount - previous) FROM (
            SELECT region, amount,
                lag(amount) OVER (PARTITION BY customer_id ORDER BY sold_at, id) AS previous
            FROM $SALES)
        WHERE amount > previous GROUP BY region ORDER BY region""",
        clickhouse="""SELECT region, count(), sum(amount - previous) FROM (
            SELECT region, amount, lag(amount, 1, amount)
                OVER (PARTITION BY customer_id ORDER BY sold_at, id) AS previous
            FROM $SALES)
        WHERE amount > previous GROUP BY region ORDER BY region""",
    ),
    "csv-best-three": Query(
        """SELECT product, amount, id FROM $SALES
        QUALIFY row_number() OVER (PARTITION BY product ORDER BY amount DESC, id) <= 3
        ORDER BY product, amount DESC, id""",
        clickhouse="""SELECT product, amount, id FROM $SALES
        ORDER BY product, amount DESC, id LIMIT 3 BY product""",
    ),
    "csv-line-breaks": Query(
        """SELECT stars, count(*), sum(votes), count(*) FILTER (WHERE body LIKE '%refund%')
        FROM $REVIEWS GROUP BY stars ORDER BY stars""",
        clickhouse="""SELECT stars, count(), sum(votes), countIf(body LIKE '%refund%')
        FROM $REVIEWS GROUP BY stars ORDER BY stars""",
    ),
    "wide-group": Query(
        """SELECT f50, count(*), sum(f13), avg(f99) FROM $WIDE WHERE f4 < 700
        GROUP BY f50 ORDER BY f50"""
    ),
    "wide-top": Query("SELECT * FROM $WIDE WHERE f3 < 500 ORDER BY f97 DESC, f0 LIMIT 100"),
    "json-group": Query(
        """SELECT geo.country AS c, device.os AS o, count(*), avg(page.load_ms) FROM $EVENTS
        WHERE event <> 'scroll' GROUP BY c, o ORDER BY c, o"""
    ),
    "json-quantiles": Query(
        """SELECT geo.city AS c, median(page.load_ms), quantile_cont(page.load_ms, 0.95)
        FROM $EVENTS GROUP BY c ORDER BY c""",
        duckdb="""SELECT c, q[1], q[2] FROM (
            SELECT geo.city AS c, quantile_cont(page.load_ms, [0.5, 0.95]) AS q
            FROM $EVENTS GROUP BY c) ORDER BY c""",
        clickhouse="""SELECT c, q[1], q[2] FROM (
            SELECT geo.city AS c, quantilesExactInclusive(0.5, 0.95)(page.load_ms) AS q
            FROM $EVENTS GROUP BY c) ORDER BY c""",
    ),
    "hive-distinct": Query(
        """SELECT platform, count(DISTINCT listener), count(DISTINCT song), sum(paid) FROM $PLAYS
        GROUP BY platform ORDER BY platform"""
    ),
    "hive-extract": Query(
        """SELECT DISTINCT listener, upper(artist) AS a FROM $PLAYS
        WHERE played >= DATE '2024-10-01' AND seconds > 60 AND province IS NOT NULL
        ORDER BY listener, a"""
    ),
    "log-referers": Query(
        """SELECT split_part(referer, '/', 3) AS host, count(*), count_if(status >= 400), max(bytes)
        FROM $ACCESS WHERE agent NOT LIKE 'curl%' GROUP BY host ORDER BY host""",
        clickhouse="""SELECT splitByChar('/', referer, 3)[3] AS host, count(),
            countIf(status >= 400), max(bytes)
        FROM $ACCESS WHERE agent NOT LIKE 'curl%' GROUP BY host ORDER BY host""",
    ),
    "csv-running-sum": Query(
        """SELECT region, d, total, sum(total) OVER (PARTITION BY region ORDER BY d) FROM (
            SELECT region, CAST(sold_at AS DATE) AS d, sum(amount) AS total FROM $SALES
            WHERE customer_id IN (SELECT customer_id FROM $CUSTOMERS WHERE segment = 'office')
            GROUP BY region, d)
        ORDER BY region, d"""
    ),
    "csv-words": Query(
        """SELECT word, count(*) AS n FROM (
            SELECT unnest(regexp_extract_all(lower(body), '[a-z]+')) AS word
            FROM $REVIEWS WHERE stars <= 2)
        GROUP BY word ORDER BY n DESC, word LIMIT 50""",
        clickhouse="""SELECT arrayJoin(extractAll(lower(body), '[a-z]+')) AS word, count() AS n
        FROM $REVIEWS WHERE stars <= 2 GROUP BY word ORDER BY n DESC, word LIMIT 50""",
    ),
    "json-funnel": Query(
        """SELECT buys, count(*), sum(views) FROM (
            SELECT visitor.id AS v, sum(CASE WHEN event = 'buy' THEN 1 ELSE 0 END) AS buys,
                sum(CASE WHEN event = 'view' THEN 1 ELSE 0 END) AS views
            FROM $EVENTS GROUP BY v)
        WHERE views > 0 GROUP BY buys ORDER BY buys"""
    ),
    "hive-export": Query(
        """SELECT artist, played, listener, seconds FROM $PLAYS
        WHERE platform IN ('web', 'car') ORDER BY artist, played, listener, seconds"""
    ),
    "wide-buckets": Query(
        """SELECT floor(f7 / 100) AS b, count(DISTINCT f62), sum(f21 + f41 - f61), min(f90),
            avg(f80 * f83)
        FROM $WIDE WHERE f11 BETWEEN 100 AND 800 OR f1 > 400 GROUP BY b ORDER BY b"""
    ),
}

# Nobody has tuned to these. Before you do, move them into USUAL and write a new batch here.
UNTUNED = {
    "untuned-heavy-clients": Query(
        """SELECT ip, count(*) AS n, sum(bytes) AS total, min(path) FROM $ACCESS
        WHERE status <> 304 GROUP BY ip HAVING count(*) >= 20 ORDER BY total DESC, ip LIMIT 200"""
    ),
    "untuned-idle-customers": Query(
        """SELECT segment, count(*), count(orders), max(orders) FROM $CUSTOMERS LEFT JOIN (
            SELECT customer_id, count(*) AS orders FROM $SALES
            WHERE month(sold_at) >= 11 AND note LIKE '%door%'
            GROUP BY customer_id) AS recent USING (customer_id)
        GROUP BY segment ORDER BY segment""",
        clickhouse="""SELECT segment, count(), countIf(orders > 0), max(orders)
        FROM $CUSTOMERS LEFT JOIN (
            SELECT customer_id, count() AS orders FROM $SALES
            WHERE month(sold_at) >= 11 AND note LIKE '%door%'
            GROUP BY customer_id) AS recent USING (customer_id)
        GROUP BY segment ORDER BY segment""",
    ),
    "untuned-ratings": Query(
        """SELECT product, count(*) AS n, avg(stars), max(written), sum(votes * stars) FROM $REVIEWS
        WHERE votes > 0 GROUP BY product HAVING count(*) >= 50 ORDER BY n DESC, product"""
    ),
    "untuned-slow-pages": Query(
        """SELECT id, page.url, page.load_ms AS ms, device.version FROM $EVENTS
        WHERE page.load_ms > 3000 AND device.os IN ('iOS', 'macOS') ORDER BY ms DESC, id"""
    ),
    "untuned-charts": Query(
        """SELECT m, artist, total, place FROM (
            SELECT m, artist, total, rank() OVER (PARTITION BY m ORDER BY total DESC) AS place
            FROM (SELECT month(played) AS m, artist, sum(seconds) AS total FROM $PLAYS
                GROUP BY m, artist))
        WHERE place <= 20 ORDER BY m, place, artist"""
    ),
    "untuned-spreads": Query(
        """SELECT substr(f2, 1, 1) AS initial, f8 % 10 AS digit, max(f5 - f9), sum(abs(f12 - f15)),
            count(DISTINCT f16)
        FROM $WIDE WHERE f6 <> f10 GROUP BY initial, digit ORDER BY initial, digit"""
    ),
}

RISES = """(SELECT customer_id,
        amount - lag(amount) OVER (PARTITION BY customer_id ORDER BY sold_at, id) AS rise
    FROM $SALES) JOIN $CUSTOMERS USING (customer_id) WHERE rise IS NOT NULL"""

HUGE = {
    "huge-query": Query(
        f"SELECT city, count(*), quantile_disc(rise, 0.95) FROM {RISES} GROUP BY city ORDER BY city"
    ),
    # DuckDB keeps a quantile's values in memory, but it can spill a window.
    "huge-query-by-rank": Query(
        f"""SELECT city, count(*) OVER (PARTITION BY city) AS n, rise FROM {RISES}
        QUALIFY row_number() OVER (PARTITION BY city ORDER BY rise) = ceil(n * 0.95)
        ORDER BY city"""
    ),
}


def find(name: str) -> Query:
    """The query of that name, or a file with a TPC-H query on tables such as 'lineitem.csv'."""
    if not name.endswith(".sql"):
        return (USUAL | UNTUNED | HUGE)[name]
    text = re.sub(r"--.*", "", Path(name).read_text()).strip().removesuffix(";")
    sql = re.sub(r"'(\w+)\.csv'", lambda it: f"$TPCH_{it[1].upper()}", text)
    return Query(sql, clickhouse=f"{sql} SETTINGS join_use_nulls = 1")
