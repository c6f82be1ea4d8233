"""usage: test_spark.py, in a folder with train.svm

The Spark example in local mode.  All is in one session, which takes seconds to start.
"""

import contextlib
import csv
import io
import subprocess
import unittest
from pathlib import Path

import ps_spark
from parquet_files import write_orders
from pyspark import SparkContext
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession, functions

# One step on all the rows: from weights of 0, each becomes the mean of label * value.
ONE_STEP = ["--loss=squared", "--solver=sgd", "--rate=1", "--no-bias", "--no-scaling"]
# For so few rows, generating code costs more than it saves.
SETTINGS = {
    "spark.stage.maxConsecutiveAttempts": 2,
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.sql.codegen.wholeStage": False,
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}

spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def in_partitions(*parts, schema):
    rows = spark.sparkContext.parallelize(parts, len(parts)).flatMap(list)
    return spark.createDataFrame(rows, schema)


class Spark(unittest.TestCase):
    def test_a_table_gives_the_same_bytes_as_its_partitions_do_under_ps_run(self):
        awkward = ['say "hi"', "a,b", "two\nlines", "back\\slash", "naïve", None]
        parts = [
            [(i % 3 % 2, i * 0.25 - part, awkward[(i + part) % 6]) for i in range(60)]
            for part in range(2)
        ]
        for number, rows in enumerate(parts):
            with open(f"{number}.csv", "w", newline="") as file:
                csv.writer(file).writerows([("clicked", "price", "the, word"), *rows])
        frame = in_partitions(*parts, schema="clicked int, price double, `the, word` string")
        report = ps_spark.train(frame, "spark.psm", ["--label", "clicked"], shards=2)
        self.assertEqual([report[name] for name in ("rows", "workers", "shards")], [120, 2, 2])
        worker = "ps-worker --quiet --label clicked -o run.psm <$PS_RANK.csv"
        output_of("ps-run", "-w", "2", "sh", "-c", worker)
        weights = output_of("ps-cat", "spark.psm")
        self.assertIn("bias", weights)
        self.assertEqual(weights, output_of("ps-cat", "run.psm"))

    def test_vectors_of_both_kinds_and_an_empty_partition(self):
        rows = [(2.0, Vectors.dense(1, 0, 3)), (4.0, Vectors.sparse(3, {1: 5e-5, 2: -1}))]
        frame = in_partitions([], rows, schema=["label", "features"])
        ps_spark.train(frame, "vectors.psm", ONE_STEP)
        weights = dict(line.split()[1:] for line in output_of("ps-cat", "vectors.psm").splitlines())
        self.assertEqual(weights.keys(), {"1", "2", "3"})
        for key, total in ("1", 2 * 1), ("2", 4 * 5e-5), ("3", 2 * 3 - 4 * 1):
            self.assertAlmostEqual(float(weights[key]), total / 2)

    def test_a_failure_names_its_cause_and_keeps_the_old_model(self):
        Path("old.psm").write_text("old")
        rows = spark.range(0, 40000, 1, 2).selectExpr("id % 2 AS label", "id AS x")
        broken = rows.where(functions.assert_true(rows.x != 39000, "a bad disk").isNull())
        for frame, options, cause in (
            (broken, [], "a bad disk"),
            (rows, ["--rate", "fast"], 'ps-worker failed on .*--rate "fast"'),
        ):
            with self.assertRaisesRegex(Exception, cause):
                ps_spark.train(frame, "old.psm", options)
        self.assertRaisesRegex(ValueError, "3 shards", ps_spark.train, rows, "old.psm", shards=3)
        self.assertRaisesRegex(OSError, "absent/m", ps_spark.train, rows, "absent/m")
        nested = rows.selectExpr("label", "array(x) AS list")
        self.assertRaisesRegex(TypeError, "column list", ps_spark.train, nested, "old.psm")
        self.assertEqual(Path("old.psm").read_text(), "old")

    def test_a_task_that_fails_once_is_retried_and_no_row_counts_twice(self):
        def fail_at_first(row):
            if row[1] == 30 and not Path("failed").exists():
                Path("failed").touch()
                raise OSError("a passing fault")
            return row

        rows = spark.sparkContext.parallelize([(2.0, float(x)) for x in range(40)], 2)
        frame = spark.createDataFrame(rows.map(fail_at_first), "label double, x double")
        report = ps_spark.train(frame, "retried.psm", ONE_STEP)
        self.assertTrue(Path("failed").exists())
        self.assertEqual(report["rows"], 40)

    def test_a_frame_that_was_coalesced_is_taken(self):
        frame = spark.range(0, 40, 1, 4).selectExpr("id % 2 AS label", "id AS x").coalesce(2)
        self.assertEqual(ps_spark.train(frame, "coalesced.psm", ONE_STEP)["rows"], 40)

    def test_a_parquet_directory_that_spark_writes_has_the_rows_of_its_csv(self):
        write_orders(spark, Path.cwd(), 30)
        self.assertEqual(*(output_of("ps-cat", name) for name in ("orders", "orders.csv")))

    def test_z_the_command_finds_the_optimum_that_one_process_does(self):
        solver = ["--solver", "lbfgs", "--l2", "10"]
        spark.stop()
        for name in "enabled", "testing":  # as a site's default; local mode wants the second
            SparkContext._jvm.System.setProperty(f"spark.dynamicAllocation.{name}", "true")
        for name, value in {**SETTINGS, "spark.master": "local[2]"}.items():
            SparkContext._jvm.System.setProperty(name, str(value))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            ps_spark.main(["--format", "libsvm", "-o", "m.psm", "train.svm", "--", *solver])
        output_of("ps-worker", "--quiet", *solver, "--report", "report", "-o", "1.psm", "train.svm")
        ours, alone = (
            dict(map(str.split, text.splitlines()))
            for text in (printed.getvalue(), Path("report").read_text())
        )
        self.assertAlmostEqual(float(ours["objective"]) / float(alone["objective"]), 1, 5)
        self.assertEqual(ours["workers"], "2")
        scores = (output_of("ps-eval", model, "train.svm").split() for model in ("m.psm", "1.psm"))
        self.assertAlmostEqual(*(float(score[score.index("logloss") + 1]) for score in scores), 3)


if __name__ == "__main__":
    unittest.main()
