"""usage: gen-parquet.py clicks|readings ROWS, with gen-table on PATH

Write one table to standard output, as Parquet with pyarrow's defaults.  "clicks" is gen-table's.
"readings" has a label, 12 doubles, an amount, a time, a count and 5 categories.
"""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq


def clicks(rows):
    text = subprocess.run(["gen-table", str(rows), "1"], check=True, stdout=subprocess.PIPE).stdout
    counts, ids = [f"i{i}" for i in range(13)], [f"c{i}" for i in range(26)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=["label", *counts, *ids]),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(ids, pa.string()), strings_can_be_null=True
        ),
    )


def readings(rows):
    draw = np.random.default_rng(1)
    table = {f"x{i}": draw.normal(size=rows) * 10 ** (i % 4) for i in range(12)}
    table["amount"] = draw.lognormal(3, 1, rows).round(2)
    table["at"] = np.datetime64("2026-01-01", "s") + np.sort(draw.integers(3 * 10**7, size=rows))
    table["n"] = draw.poisson(3, rows)
    for i in range(5):
        table[f"c{i}"] = np.char.add(
            "Value_", draw.integers(10 ** (1 + i % 4), size=rows).astype(str)
        )
    table["label"] = (table["x0"] + table["x1"] / 10 + draw.normal(size=rows) > 0).astype(int)
    return pa.table(table)


if __name__ == "__main__":
    made = {"clicks": clicks, "readings": readings}[sys.argv[1]](int(sys.argv[2]))
    pq.write_table(made, sys.stdout.buffer)
