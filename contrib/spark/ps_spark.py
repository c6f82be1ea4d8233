"""Train on a Spark DataFrame by piping its partitions into ps-worker; ps-spark(7) is the manual.

    spark-submit ps_spark.py --format parquet -o m.psm clicks/ -- --label clicked --l1 2

One barrier stage is the whole cluster: every task runs a worker, the first few add a shard, and
task 0 adds the manager.  If a task fails, Spark starts them all afresh.
"""

import argparse
import csv
import io
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import BarrierTaskContext
from pyspark.sql import Column, DataFrame, Row, SparkSession, functions, types

CHUNK_BYTES = 1 << 24
STANDARD_CSV: dict[str, Any] = {
    "header": True,
    "escape": '"',
    "multiLine": True,
    "mode": "FAILFAST",
}


@dataclass(frozen=True)
class Job:
    header: str  # the first line of every pipe, so that an empty partition is no empty pipe
    options: list[str]
    shards: int
    model_url: str | None  # None: the model goes back to the driver


# On the executors.


@contextmanager
def running(command: list[str], log: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program that dies with this block, or with this process if Spark kills that."""
    command = ["setpriv", "--pdeathsig", "KILL", *command]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
    try:
        yield process
    finally:
        process.kill()  # before its pipe closes, which would pass for the end of the rows
        with suppress(BrokenPipeError), process:
            process.wait()


class Task:
    """One task's part of the cluster.  Its key, messages and results lie in a private folder."""

    def __init__(self, stack: ExitStack) -> None:
        self.context, self.stack = BarrierTaskContext.get(), stack
        self.rank = self.context.partitionId()
        places = [task.address for task in self.context.getTaskInfos()]
        self.workers, self.host = len(places), places[self.rank].rsplit(":", 1)[0]
        # In Spark's scratch space, which Spark clears even if it has killed this process.
        scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
        self.folder = Path(stack.enter_context(TemporaryDirectory("", "ps-spark.", scratch)))
        self.log = stack.enter_context((self.folder / "log").open("ab"))
        stack.callback(lambda: sys.stderr.write(self.messages()))

    def messages(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def failure(self, program: str) -> RuntimeError:
        last = self.messages().splitlines()[-3:]
        return RuntimeError(f"{program} failed on {self.host}: {' '.join(last)}")

    def serve(self, program: str, *options: str) -> str:
        """Start a server on this host, and return the address that it prints when it is ready."""
        command = [program, "--listen", f"{self.host}:0", *options]
        server = self.stack.enter_context(running(command, self.log))
        assert server.stdout
        if address := server.stdout.readline().decode().strip():
            return address
        raise self.failure(program)

    def join_cluster(self, shards: int) -> str:
        """Start this task's servers, and return the cluster's address."""
        key, invitation = self.folder / "key", ""
        if self.rank == 0:
            state = ["--state", str(self.folder / "state"), "--scratch", "--key", str(key)]
            address = self.serve("ps-manager", *state, "-s", str(shards), "-w", str(self.workers))
            invitation = f"{address.partition('?')[0]} {key.read_text()}"
        # The hosts share no files, so the key goes the way that the rows do: through Spark.
        manager, digits = max(self.context.allGather(invitation)).split()
        key.touch(mode=0o600)
        key.write_text(digits)
        cluster = f"{manager}?key={key}"
        if self.rank < shards:
            self.serve("ps-shard", "-c", cluster)
        return cluster

    def learn(self, cluster: str, options: list[str], header: str, rows: Iterable[Row]) -> None:
        settings = f"PS_RANK={self.rank}", "PS_LAUNCH=none", f"TMPDIR={self.folder}"
        command = ["env", *settings, "ps-worker", "-c", cluster, *options]
        worker = self.stack.enter_context(running(command, self.log))
        assert worker.stdin
        with suppress(BrokenPipeError):  # the worker has said why
            worker.stdin.write(f"{header}\n".encode())
            worker.stdin.writelines(f"{row[0]}\n".encode() for row in rows)
            worker.stdin.close()
        if worker.wait() != 0:
            raise self.failure("ps-worker")


def run_task(job: Job, rows: Iterable[Row]) -> Iterator[bytes]:
    """Task 0 yields the report, and then the model in chunks."""
    with ExitStack() as stack:
        task = Task(stack)
        model, report = task.folder / "model", task.folder / "report"
        results = ["--report", str(report), "-o", job.model_url or str(model)]
        cluster = task.join_cluster(job.shards)
        task.learn(cluster, job.options + (results if task.rank == 0 else []), job.header, rows)
        task.context.barrier()  # the servers stay until every worker has heard of the end
        if task.rank == 0:
            yield report.read_bytes()
        if task.rank == 0 and not job.model_url:
            with model.open("rb") as file:
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")


# On the driver.


def vectors_as_libsvm() -> Column:
    """Number the features from 1, as in the LIBSVM files that Spark reads and writes."""
    vector = functions.unwrap_udt("features")
    entries = functions.transform(
        vector["values"],
        lambda value, at: functions.concat_ws(
            ":", functions.coalesce(vector["indices"][at], at) + 1, value
        ),
    )
    line = functions.concat(
        functions.col("label"), functions.lit(" "), functions.array_join(entries, " ")
    )
    return functions.coalesce(line, functions.raise_error("a row's label or features are null"))


def as_text(frame: DataFrame) -> tuple[DataFrame, str, list[str]]:
    """Return a frame of lines, the line that heads them, and the options that read them."""
    kinds = {field.name: field.dataType for field in frame.schema}
    if "features" in kinds and kinds["features"].simpleString() == "vector":
        return frame.select(vectors_as_libsvm()), "# vectors", ["--format", "libsvm"]
    for name, kind in kinds.items():
        if not isinstance(kind, types.AtomicType):
            raise TypeError(f"column {name} is {kind.simpleString()}: expected numbers or text")
    header = io.StringIO()
    csv.writer(header, lineterminator="").writerow(frame.columns)
    lines = functions.to_csv(functions.struct("*"), {"escape": '"', "emptyValue": ""})
    return (
        frame.select(lines),
        header.getvalue(),
        ["--format", "csv", "--header", "--delimiter", ","],
    )


def save(chunks: Iterable[bytes], path: Path) -> None:
    """Replace the file only once the new one is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def run_stage(job: Job, lines: DataFrame) -> list[bytes]:
    """Spark retries a barrier stage only if it ends in a shuffle, so the results go through one."""
    results = lines.rdd.barrier().mapPartitions(lambda rows: enumerate(run_task(job, rows)))
    return [chunk for _, chunk in sorted(results.partitionBy(1).collect())]


def train(
    frame: DataFrame,
    model: str,
    options: Sequence[str] = (),
    workers: int | None = None,
    shards: int = 1,
) -> dict[str, float]:
    """Run ps-worker with these options on the frame, write the model, and return the report."""
    context = frame.sparkSession.sparkContext
    workers = context.defaultParallelism if workers is None else workers
    if not 1 <= shards <= workers:
        raise ValueError(f"{shards} shards: expected from 1 to the number of workers, {workers}")
    is_url = "://" in model
    if not is_url and (Path(model).is_dir() or not os.access(Path(model).parent, os.W_OK)):
        raise OSError(f"{model}: cannot be written")
    lines, header, text_options = as_text(frame)
    if lines.rdd.getNumPartitions() != workers:
        lines = lines.repartition(workers)
    job = Job(header, [*text_options, *options], shards, model if is_url else None)
    try:
        report, *chunks = run_stage(job, lines)
    except Py4JJavaError as error:
        # Before it runs anything, Spark refuses a barrier straight after a coalesce or a union.
        if "BarrierJobUnsupportedRDDChainException" not in str(error):
            raise
        report, *chunks = run_stage(job, lines.repartition(workers))
    if not is_url:
        save(chunks, Path(model))
    return {name: float(value) for name, value in map(str.split, report.decode().splitlines())}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [OPTION...] -o MODEL INPUT... [-- WORKER-OPTION...]",
        description="Train on what Spark reads, and print the job's report.",
        allow_abbrev=False,
    )
    parser.add_argument("-o", dest="model", required=True, help="a path on the driver, or a URL")
    parser.add_argument("-s", dest="shards", type=int, default=1, help="shards (1)")
    parser.add_argument(
        "-w", dest="workers", type=int, help="tasks (one for each of Spark's cores)"
    )
    parser.add_argument("--format", default="parquet", help="one of Spark's sources (parquet)")
    parser.add_argument("inputs", metavar="INPUT", nargs="+")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    given = parser.parse_args(arguments[:end])
    reading = STANDARD_CSV if given.format == "csv" else {}
    builder = SparkSession.builder.appName("ps").config("spark.dynamicAllocation.enabled", False)
    with builder.getOrCreate() as spark:
        frame = spark.read.load(given.inputs, given.format, **reading)
        report = train(frame, given.model, arguments[end + 1 :], given.workers, given.shards)
    for name, value in report.items():
        print(f"{name}\t{value:.15g}")


if __name__ == "__main__":
    main(sys.argv[1:])
