"""usage: trials.py FIRST LAST [JOBS]

For each seed, run a job under ps-run and kill or stop its processes at random moments, from their
start to the model's arrival.  It must end with a fault-free run's bytes and status 0, or with a
message, status 1 and no model; and then, if it took checkpoints, resume to those bytes.
"""

import collections
import concurrent.futures
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT = 120  # seconds; the longest time-out of a job is 30
MODELS = [["--batch", "64"], ["--batch", "64", "--model", "fm"], ["--solver", "lbfgs"]]
TRAIN = ["ps-worker", "--quiet", "--passes", "3", "--lanes", "3", "-o", "m.psm"]


def wait_for(path, run):
    while not path.exists() and run.poll() is None:
        time.sleep(0.0001)


def send_signal(folder, victim, number):
    """Return the victim's descriptor, or None if it had ended."""
    try:
        process = os.pidfd_open(int((folder / "state" / f"{victim}.pid").read_text()))
        signal.pidfd_send_signal(process, number)
    except (FileNotFoundError, ProcessLookupError):
        return None
    return process


def inject_fault(folder, run, draw, members, seconds):
    """Return what was done."""
    victim = draw.choice(draw.choice(members))
    moment = draw.choice(["start", "middle", "middle", "end", "model"])
    fault = draw.choice(["kill", "kill", "stop", "pause"])
    wait_for(folder / "state" / f"{victim}.pid", run)
    if moment == "model":
        wait_for(folder / "m.psm", run)
    else:
        least, most = {"start": (0, 0.15), "middle": (0, 1), "end": (0.8, 1.1)}[moment]
        time.sleep(seconds * draw.uniform(least, most))
    process = send_signal(folder, victim, signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
    if process is None:
        return "missed"
    if fault == "pause":
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.wait(draw.uniform(0, draw.choice([2, 12])))
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(process, signal.SIGCONT)
    os.close(process)
    return f"{fault} {victim} at the {moment}"


def judge(folder, status, expected, all_writers_hit):
    """Return the outcome, which starts with "WRONG" if that is not allowed."""
    model, log = folder / "m.psm", (folder / "log").read_text()
    if model.exists() and model.read_bytes() != expected:
        return "WRONG bytes"
    if status == 0:
        return "same bytes" if model.exists() else "WRONG: status 0 and no model"
    if status != 1 or not log.strip():
        return f"WRONG: status {status} and no message"
    if not model.exists():
        return "clear failure"
    # A writer that is killed between its rename and its report can tell nobody.
    if all_writers_hit and "to write the model is gone" in log:
        return "same bytes, last writer lost"
    return "WRONG: a model and status 1"


def run_trial(seed, data, references):
    draw = random.Random(seed)
    replicas, workers = draw.randint(0, 1), draw.randint(1, 3)
    shards, kind = replicas + draw.randint(1, 2), draw.randrange(len(MODELS))
    checkpoint = ["--checkpoint", "20"] if draw.random() < 0.4 else []
    command = ["ps-run", "--state", "state", f"-s{shards}", f"-r{replicas}", f"-w{workers}"]
    command += [*TRAIN, *MODELS[kind], *checkpoint, data]
    members = [["manager"], [f"shard-{i}" for i in range(shards)]]
    members.append([f"worker-{i}" for i in range(workers)])
    expected, seconds = references[kind]
    with tempfile.TemporaryDirectory() as name, open(Path(name, "log"), "w") as log:
        folder = Path(name)
        run = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stderr=log)
        faults = [
            inject_fault(folder, run, draw, members, seconds) for _ in range(draw.choice([1, 1, 2]))
        ]
        victims = {word for fault in faults for word in fault.split() if word.startswith("worker")}
        try:
            outcome = judge(folder, run.wait(LIMIT), expected, len(victims) == workers)
        except subprocess.TimeoutExpired:
            run.send_signal(signal.SIGHUP)
            run.wait()
            outcome = "WRONG: it hangs"
        if outcome == "clear failure" and checkpoint:
            again = subprocess.run([*command, "--resume"], cwd=folder, stderr=log, timeout=LIMIT)
            same = judge(folder, again.returncode, expected, False) == "same bytes"
            outcome = "clear failure, resumed" if same else "WRONG: it does not resume"
        if outcome.startswith("WRONG"):
            print(f"seed {seed}: {outcome}: {faults}: {command}", file=sys.stderr)
            print((folder / "log").read_text(), file=sys.stderr, flush=True)
    return "missed" if set(faults) == {"missed"} and outcome == "same bytes" else outcome


def train_baseline(folder, data, options):
    started = time.monotonic()
    subprocess.run(["ps-run", "-s2", "-w2", *TRAIN, *options, data], cwd=folder, check=True)
    return Path(folder, "m.psm").read_bytes(), time.monotonic() - started


def main():
    first, last, jobs = map(int, [*sys.argv[1:], "4"][:3])
    with tempfile.TemporaryDirectory() as folder:
        data = f"{folder}/clicks.svm"
        Path(data).write_bytes(subprocess.check_output(["gen-clicks", "6000", "1"]))
        references = [train_baseline(folder, data, options) for options in MODELS]
        with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
            seeds = range(first, last + 1)
            outcomes = collections.Counter(
                pool.map(lambda s: run_trial(s, data, references), seeds)
            )
    for outcome, count in outcomes.most_common():
        print(f"{outcome}\t{count}")
    return any(outcome.startswith("WRONG") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
