"""The schemas that the peers are given, so that they spend no time on guessing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    paths: list[str]
    separator: str
    """In place of the layout's own."""
    quoted: bool
    memory: str


@dataclass(frozen=True)
class Layout:
    columns: str
    """Words of NAME or NAME:TYPE, where a type is int, money or time."""
    separator: str = "\t"
    has_header: bool = False

    def types(self) -> dict[str, str]:
        pairs = (word.partition(":") for word in self.columns.split())
        return {name: kind or "text" for name, _, kind in pairs}


LINES = Layout("line")
FLOW = Layout("time phone:int ap ip host category sent received up:int down:int status")
TOTALS = Layout("phone:int up:int down:int total:int")
ADS = Layout("area:int viewer type:int date:int")
VIEWS = Layout("date:int views:int")
SCORES = Layout("name age:int gender score:int")
OWNERS = Layout("owner:int device", ",")
CLICKS = Layout("device ad time:time", ",")
JOINED = Layout("owner:int ad time:time")
VISITS = Layout("ip time day:int traffic:int type id:int", ",")
PAGES = Layout("type id:int visits:int traffic:int")
RANGES = Layout("first last country area province city isp", "|")
ORDERS = Layout("order_id:int user_id:int region product amount:money score:int date", ",", True)
USERS = Layout("id:int name city age:int", ",", True)
RECORDS = Layout("key number filler")

NGINX = Layout("ip dash user time zone request status traffic:int host referer a b c d e f g", " ")
"""The generated lines never hold a space outside quotes, so they can be read as quoted fields."""
PAGE = r"^https?://[^/]*/(video|article)/(\d+)(?:$|[/?#])"
