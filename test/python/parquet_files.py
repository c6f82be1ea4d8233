"""usage: parquet_files.py FOLDER

Write the Parquet files of test/fixtures/parquet, by pyarrow and by Spark.  Beside each table is the
CSV file that it stands for, which Python's own csv module writes.
"""

import csv
import datetime
import math
import random
import sys
import uuid
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

ORDERS = """user string, amount decimal(10, 2), placed timestamp, items array<string>,
    address struct<city: string, zip: int>, coupon boolean, returned int, day date"""


def cell(value):
    if isinstance(value, list):
        return "[" + ", ".join(f'"{x}"' if "," in cell(x) else cell(x) for x in value) + "]"
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return "" if value is None else str(value)


def write_csv(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        out = csv.writer(file, lineterminator="\n")
        out.writerow(columns)
        out.writerows(map(cell, row) for row in zip(*columns.values(), strict=True))


def typed_columns(rows):
    """For each name, a type and values of which some are null."""
    draw = random.Random(1)
    start = datetime.datetime(1969, 12, 1, tzinfo=datetime.UTC)
    words = [
        "red",
        "Red",
        " green ",
        "café",
        "cafe\u0301",
        "NA",
        "",
        "7",
        "7.0",
        "a long name here",
    ]

    def moment(zone=None):
        time = start + datetime.timedelta(days=draw.randrange(30000), hours=draw.randrange(24))
        return time.astimezone(zone) if zone else time.replace(tzinfo=None)

    def tags():
        return draw.sample(["a", "B", "c, d", "é"], draw.randrange(4))

    def word():
        return draw.choice(words)

    india = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    makers = {
        "flag": (pa.bool_(), lambda: draw.random() < 0.5),
        "tiny": (pa.int8(), lambda: draw.randrange(-3, 4)),
        "byte": (pa.uint8(), lambda: draw.randrange(250, 256)),
        "short": (pa.int16(), lambda: draw.randrange(-30000, 30000)),
        "count": (pa.uint32(), lambda: draw.choice([0, 9, 10, 99999999, 10**8, 2**32 - 1])),
        "stamp": (pa.int64(), lambda: 20240101000 + draw.randrange(10**6)),
        "key": (pa.uint64(), lambda: 2**64 - draw.randrange(1, 5)),
        "half": (pa.float16(), lambda: draw.randrange(-99, 99) / 8),
        "single": (pa.float32(), lambda: draw.randrange(10**5) / 100),
        "double": (pa.float64(), lambda: draw.choice([draw.gauss(0, 1), math.nan, 1e-30, 2.0])),
        "whole": (pa.float64(), lambda: float(draw.randrange(-2, 3))),
        "price": (pa.decimal128(10, 2), lambda: Decimal(draw.randrange(-999, 9999)) / 100),
        "units": (pa.decimal128(9, 2), lambda: Decimal(draw.randrange(5))),
        "huge": (pa.decimal256(60, 30), lambda: Decimal(draw.randrange(-(10**20), 10**20)) / 10**9),
        "date": (pa.date32(), lambda: moment().date()),
        "naive": (pa.timestamp("ms"), moment),
        "nanos": (pa.timestamp("ns", "UTC"), lambda: moment(datetime.UTC)),
        "zoned": (pa.timestamp("us", "Asia/Tokyo"), lambda: moment(ZoneInfo("Asia/Tokyo"))),
        "offset": (pa.timestamp("us", "+05:30"), lambda: moment(india)),
        "clock": (pa.time64("us"), lambda: moment().time()),
        "wait": (pa.duration("ms"), lambda: datetime.timedelta(milliseconds=draw.randrange(9999))),
        "word": (pa.string(), word),
        "large": (pa.large_string(), word),
        "view": (pa.string_view(), word),
        "coded": (pa.dictionary(pa.int8(), pa.string()), word),
        "bytes": (pa.binary(), lambda: word().encode()),
        "plain": (pa.string(), lambda: f" Id{draw.randrange(40)}"),
        "say": (pa.string(), lambda: f"see you at {draw.randrange(999)}, or later\non"),
        "written": (pa.string(), lambda: moment().strftime("%d/%m/%Y")),
        "uuid": (pa.uuid(), lambda: uuid.UUID(int=draw.randrange(3) * 0x1234567890ABCDEF << 60)),
        "tags": (pa.list_(pa.string()), tags),
        "ids": (pa.large_list(pa.int64()), lambda: [draw.randrange(9), None]),
        "vector": (pa.list_(pa.float64()), lambda: [draw.gauss(0, 1), 0.0, 0.5]),
        "nothing": (pa.null(), lambda: None),
    }
    columns = {"y": (pa.int32(), [draw.randrange(2) for _ in range(rows)])}
    for name, (kind, make) in makers.items():
        columns[name] = kind, [make() if draw.random() < 0.85 else None for _ in range(rows)]
    return columns


def write_types(stem, rows, **options):
    columns = typed_columns(rows)
    arrays = {name: pa.array(values, kind) for name, (kind, values) in columns.items()}
    options.setdefault("use_dictionary", [name for name in arrays if name != "plain"])
    pq.write_table(pa.table(arrays), f"{stem}.parquet", **options)
    write_csv(f"{stem}.csv", {name: values for name, (_, values) in columns.items()})


def write_odd(folder):
    lines = [{"sku": "a", "n": 1}, {"sku": "b", "n": None}]
    table = {
        "y": [1, 0, 1],
        "zip": ["02134", "10001", "02134"],
        "user": [{"age": 30, "home": {"city": "Rome"}}, None, {"age": 41, "home": None}],
        "lines": [lines, [], None],
        "pair": pa.array([[0.5, 1], [2, 3], [4, 5]], pa.list_(pa.float32(), 2)),
        "extra": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
        "image": [b"ok", b"\xff\xd8", None],
        "__index_level_0__": [7, 8, 9],
    }
    pq.write_table(pa.table(table), folder / "odd.parquet")


def write_orders(spark, folder, rows):
    """Whether an order is returned depends most on its city, and on its amount."""
    draw, orders = random.Random(2), []
    for i in range(rows):
        day = datetime.date(2026, 3, 1 + 3 * i // rows)
        city, cents = draw.choice(["Oslo", "Lima", "São Paulo"]), draw.randrange(100, 20000)
        placed = datetime.datetime.combine(day, datetime.time(draw.randrange(24), 5), datetime.UTC)
        items = draw.sample(["hat", "coat", "shoes", "belt"], draw.randrange(1, 3))
        address = (city, draw.randrange(100, 104)) if draw.random() < 0.95 else None
        score = 4 * (city == "Lima") + cents / 10000 - 2.5
        returned = int(draw.random() < 1 / (1 + math.exp(-score)))
        user, coupon = f"u{draw.randrange(20)}", draw.choice([True, False, None])
        orders.append((user, Decimal(cents) / 100, placed, items, address, coupon, returned, day))
    frame = spark.createDataFrame(orders, ORDERS).coalesce(1)
    frame.write.partitionBy("day").parquet(str(folder / "orders"))
    flat = [(*o[:4], *(o[4] or (None, None)), *o[5:]) for o in orders]
    names = [*frame.columns[:4], "address.city", "address.zip", *frame.columns[5:]]
    write_csv(folder / "orders.csv", dict(zip(names, zip(*flat, strict=True), strict=True)))


if __name__ == "__main__":
    from pyspark.sql import SparkSession

    top = Path(sys.argv[1]).resolve()
    write_types(top / "types", 70, compression="zstd", write_statistics=False)
    write_odd(top)
    write_orders(SparkSession.builder.master("local[1]").getOrCreate(), top, 300)
