"""usage: test_parquet.py, in an empty folder

Parquet as pyarrow and pandas write it in all their ways, and tables too large to keep as fixtures.
"""

import random
import subprocess
import unittest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from parquet_files import write_types


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def train(model, *arguments):
    run("ps-worker", "--quiet", "-o", model, *arguments)
    return Path(model).read_bytes()


def labels_of_part(part, *inputs):
    script = 'ps-partition --part "$0" "$@" 2>/dev/null | ps-cat | cut -d " " -f 1'
    return list(map(int, run("sh", "-c", script, part, *inputs).split()))


def figure(name, *arguments):
    return float(dict(map(str.split, run("ps-eval", *arguments).splitlines()))[name])


class Parquet(unittest.TestCase):
    def test_every_way_of_writing_gives_the_rows_of_the_csv(self):
        ways = [
            {"row_group_size": 97, "compression": "gzip"},
            {"use_dictionary": False, "data_page_size": 100, "write_batch_size": 10},
            {"data_page_version": "2.0", "compression": "lz4", "write_page_checksum": True},
            {"dictionary_pagesize_limit": 20, "write_batch_size": 10, "compression": "brotli"},
            {"store_decimal_as_integer": True, "use_compliant_nested_type": False},
        ]
        for way in ways:
            with self.subTest(way):
                write_types("t", 300, **way)
                for options in [], ["--categorical", "tiny,word", "--cross", "tiny:word"]:
                    self.assertEqual(*(run("ps-cat", *options, f) for f in ("t.parquet", "t.csv")))

    def test_batches_of_a_large_row_group_follow_each_other(self):
        rows = np.arange(70000)
        table = pa.table(
            {
                "y": rows,
                "few": np.array(["a", "b", "c"])[rows % 7 % 3],
                "many": rows.astype(str),
                "late": pa.array(np.char.add("k", (rows // 9000).astype(str))).dictionary_encode(),
            }
        )
        pq.write_table(table, "t.parquet")
        pyarrow.csv.write_csv(table, "t.csv")
        rows = [run("ps-cat", "--categorical", "many", f) for f in ("t.parquet", "t.csv")]
        self.assertTrue(rows[0] == rows[1] and rows[0].count("\n") == 70000)

    def test_parts_have_each_row_once_and_whole_row_groups_where_there_are_many(self):
        table = pa.table({"y": np.arange(5000), "x": np.arange(5000) / 7})
        for size in 50, 5000:
            pq.write_table(table, "t.parquet", row_group_size=size)
            parts = [labels_of_part(f"{i}/3", "t.parquet") for i in range(3)]
            self.assertEqual(sum(parts, []), list(range(5000)))
            self.assertLess(max(map(len, parts)), 1.1 * 5000 / 3)
            self.assertEqual(all(part[0] % 50 == 0 for part in parts), size == 50)

    def test_a_large_table_sorted_by_its_label_is_learned_as_from_csv(self):
        x = np.random.default_rng(1).normal(size=(280000, 2))
        frame = pd.DataFrame({"y": 30 * x[:, 0] + x[:, 1], "a": x[:, 0], "b": 100 * x[:, 1]})
        table = pa.Table.from_pandas(frame.sort_values("y"), preserve_index=False)
        pyarrow.csv.write_csv(table, "t.csv")
        train("csv.psm", "t.csv")
        for size in 280000, 60000:
            pq.write_table(table, "t.parquet", row_group_size=size)
            train("m.psm", "t.parquet")
            self.assertLess(
                *(figure("rmse", m, "t.csv") * k for m, k in (("m.psm", 1), ("csv.psm", 2)))
            )
        subprocess.run(
            ["ps-partition", "-o", "records", "t.parquet"], check=True, capture_output=True
        )
        self.assertEqual(
            train("r.psm", "--no-shuffle", "records"), train("m.psm", "--no-shuffle", "t.parquet")
        )

    def test_a_data_frame_with_an_index_and_partitions(self):
        towns = ["New York", "a/b=c", "50%+", None]
        frame = pd.DataFrame({"y": [0, 1] * 20, "x": np.arange(40) / 3, "town": towns * 10})
        frame = frame.sample(frac=1, random_state=1)
        frame.to_parquet("towns", partition_cols=["town"])
        frame.to_csv("towns.csv")
        rows = (sorted(run("ps-cat", "--names", f).splitlines()) for f in ("towns", "towns.csv"))
        self.assertEqual(*rows)

    def test_a_boolean_label_is_learned_as_from_the_csv_of_pandas(self):
        x = np.random.default_rng(2).normal(size=(400, 3)).round(3)
        frame = pd.DataFrame({"y": x.sum(axis=1) > 0, "a": x[:, 0], "b": x[:, 1]})
        frame.to_parquet("t.parquet")
        frame.to_csv("t.csv", index=False)
        train("p.psm", "t.parquet")
        train("c.psm", "t.csv")
        self.assertEqual(*(run("ps-eval", "--predict", m, "t.csv") for m in ("p.psm", "c.psm")))

    def test_files_that_gain_and_lose_columns_are_one_table(self):
        frame = pd.DataFrame({"y": [0, 1, 1] * 10, "a": np.arange(30) / 7, "b": ["u", "v"] * 15})
        parts = [frame[:0][[]], frame[:10][["y", "a"]], frame[10:20], frame[20:][["y", "b"]]]
        Path("changed").mkdir()
        for number, part in enumerate(parts):
            part.to_parquet(f"changed/{number}", index=False)
        frame[:2].assign(a=pd.array([None] * 2, "string")).to_parquet("changed/4")
        pd.concat([*parts[1:], frame[:2][["y", "b"]]]).to_csv("changed.csv", index=False)
        train("m.psm", "changed")
        self.assertEqual(*(run("ps-cat", name) for name in ("changed", "changed.csv")))
        self.assertEqual(*(run("ps-eval", "m.psm", name) for name in ("changed", "changed.csv")))

    def test_long_strings_that_repeat_are_decoded_a_few_at_a_time(self):
        notes = pa.array([f"{i:0100000}x" for i in range(12)]).take(np.arange(3000) % 12)
        pq.write_table(
            pa.table({"y": np.arange(3000) % 2, "id": notes}),
            "t.parquet",
            compression="none",
            dictionary_pagesize_limit=1 << 24,
        )
        run(
            "measure",
            "measured",
            "ps-worker",
            "--quiet",
            "--passes",
            "1",
            "--categorical",
            "id",
            "t.parquet",
        )
        peak = dict(map(str.split, Path("measured").read_text().splitlines()))["peak_mib"]
        self.assertLess(float(peak), 3000 * 100000 / 2**20)

    def test_describe_agrees_with_pandas(self):
        write_types("t", 300)
        frame = pq.read_table("t.parquet").to_pandas()
        lines = {
            c[0]: c[2:]
            for c in (
                line.split("\t") for line in run("ps-cat", "--describe", "t.parquet").splitlines()
            )
        }
        for name in "tiny", "short", "stamp", "double", "plain", "zoned":
            column = frame[name]
            self.assertEqual(
                lines[name][:2],
                [f"{column.isna().mean():.1%} missing", f"{column.nunique()} distinct"],
            )
        short, plain = frame["short"], frame["plain"].value_counts()
        self.assertEqual(
            lines["short"][2], f"{short.min():.0f} to {short.max():.0f}, mean {short.mean():.6g}"
        )
        self.assertIn(f" ({plain.iloc[0] / plain.sum():.1%}), ", lines["plain"][2])

    def test_a_damaged_byte_gives_the_same_rows_or_an_error_that_names_the_file(self):
        table = pa.table(
            {"y": [0, 1] * 50, "word": ["a", "b", None, "c"] * 25, "tags": [["x"], []] * 50}
        )
        pq.write_table(table, "t.parquet", write_page_checksum=True)
        good, rows, draw = (
            Path("t.parquet").read_bytes(),
            run("ps-cat", "t.parquet"),
            random.Random(1),
        )
        footer = len(good) - 8 - int.from_bytes(good[-8:-4], "little")
        refused = 0
        for place in draw.sample(range(4, footer), 30):
            Path("t.parquet").write_bytes(
                good[:place] + bytes([good[place] ^ 0x55]) + good[place + 1 :]
            )
            done = subprocess.run(
                ["ps-cat", "t.parquet"],
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            )
            refused += done.returncode != 0
            if done.returncode:
                self.assertEqual(done.returncode, 1)
                self.assertRegex(done.stderr, r'^ps-cat: t.parquet: .*column "\w+": .+\n$')
            else:
                self.assertEqual(done.stdout, rows, place)
        self.assertGreater(refused, 10)


if __name__ == "__main__":
    unittest.main()
