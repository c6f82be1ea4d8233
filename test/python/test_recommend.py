"""Compare ps-eval's recommendations with NumPy's from --vectors, in the current directory."""

import subprocess
import unittest
from pathlib import Path

import numpy as np

USERS, ITEMS, TOP = 3300, 300, 10  # more users than two threads take at once
MODELS = {"ratings": ["--label", "rating"], "ranking": []}


def run(*words):
    output = subprocess.run(words, check=True, capture_output=True, text=True).stdout
    return [line.split("\t") for line in output.splitlines()]


def evaluate(*options, seen=()):
    return run("ps-eval", "--threads", "2", "--top", str(TOP), *options, "m.psm", *seen)


def draw(path, count, seed):
    """Write pairs, some of them twice, and return whether each user has each item."""
    random = np.random.default_rng(seed)
    users = np.append(np.arange(USERS), random.integers(USERS, size=count - USERS))
    items = (ITEMS * random.random(count) ** 2).astype(int)
    rows = (f"u{u},i{i},{1 + (u + i) % 3 + i % 2}\n" for u, i in zip(users, items, strict=True))
    Path(path).write_text("user,item,rating\n" + "".join(rows))
    has = np.zeros((USERS, ITEMS), bool)
    has[users, items] = True
    return has


def load(kind):
    """The vectors, in the order of the numbers in their names."""
    vectors = np.load(f"out/{kind}.npy")
    assert vectors.dtype == np.float32 and vectors.flags.c_contiguous
    names = Path(f"out/{kind}.txt").read_text().split()
    assert len(names) == len(vectors)
    return vectors[np.argsort([int(name[1:]) for name in names])].astype(float)


def numbers(lines, column):
    return np.array([int(line[column][1:]) for line in lines])


def check_top(scores):
    """Return the lists.  Rounding may order items of nearly one score either way."""
    lines = evaluate(seen=["seen.csv"])
    np.testing.assert_array_equal(numbers(lines, 0), np.repeat(np.arange(USERS), TOP))
    best = numbers(lines, 1).reshape(USERS, TOP)
    wanted = -np.sort(-scores)[:, :TOP]
    np.testing.assert_allclose(np.take_along_axis(scores, best, 1), wanted, atol=1e-5)
    Path("best.csv").write_text("user,item\n" + "".join(f"{u},{i}\n" for u, i, _ in lines))
    assert run("ps-eval", "--predict", "m.psm", "best.csv") == [line[2:] for line in lines]
    return best


def check_figures(best, truth):
    hits, counts = np.take_along_axis(truth, best, 1), truth.sum(1)
    gains = 1 / np.log2(np.arange(TOP) + 2)
    ideal = np.cumsum(gains)[np.minimum(counts, TOP) - 1]
    wanted = [USERS, np.mean(hits.sum(1) / counts), np.mean(hits @ gains / ideal)]
    figures = evaluate("--truth", "truth.csv", seen=["seen.csv"])
    assert [name for name, _ in figures] == ["users", "recall", "ndcg"]
    np.testing.assert_allclose([float(value) for _, value in figures], wanted, rtol=1e-7)


def check_similar(items):
    units = items[:, :-1] / np.linalg.norm(items[:, :-1], axis=1, keepdims=True)
    cosines = units @ units[5]
    wanted = np.argsort(-cosines)[1 : TOP + 1]
    lines = evaluate("--similar", "i5")
    np.testing.assert_array_equal(numbers(lines, 1), wanted)
    np.testing.assert_allclose([float(line[2]) for line in lines], cosines[wanted], atol=1e-6)


class Recommend(unittest.TestCase):
    def test_every_answer_follows_from_the_vectors(self):
        seen, truth = draw("seen.csv", 30000, 1), draw("truth.csv", 25000, 2)
        train = "ps-worker --model mf --categorical user,item --factors 12 --passes 3 -o m.psm"
        for name, options in MODELS.items():
            with self.subTest(name):
                run(*train.split(), *options, "seen.csv")
                run("ps-eval", "--vectors", "out", "m.psm")
                users, items = load("users"), load("items")
                check_figures(check_top(np.where(seen, -np.inf, users @ items.T)), truth)
                check_similar(items)
                popular = np.argsort(-items[:, -1], kind="stable")[:TOP]
                listed = numbers(evaluate("--user", "stranger"), 1)
                np.testing.assert_allclose(items[listed, -1], items[popular, -1], atol=1e-6)


if __name__ == "__main__":
    unittest.main()
