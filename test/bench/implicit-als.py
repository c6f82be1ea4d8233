"""usage: implicit-als.py TRAIN TEST

Fit implicit's ALS to user,item lines on two threads, and rank 20 new items for every user.  Print
the seconds that each took, and the recall and NDCG on the other pairs.
"""

import sys
import time

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

TOP = 20


def load(*paths):
    """A matrix of ones for each file, all with the same users and items."""
    tables = [pd.read_csv(path).drop_duplicates(["user", "item"]) for path in paths]
    users, items = (pd.Index(pd.concat(tables)[name].unique()) for name in ("user", "item"))
    for table in tables:
        cells = users.get_indexer(table.user), items.get_indexer(table.item)
        yield csr_matrix((np.ones(len(table), np.float32), cells), (len(users), len(items)))


def timed(name, function):
    start = time.perf_counter()
    result = function()
    print(f"{name}\t{time.perf_counter() - start:.3f}")
    return result


def rank(model, seen):
    users = np.arange(seen.shape[0])
    return model.recommend(users, seen, N=TOP, filter_already_liked_items=True)[0]


def print_figures(best, truth):
    counts = np.diff(truth.indptr)
    users = np.flatnonzero(counts)
    hits = np.asarray(truth[np.repeat(users, TOP), best[users].ravel()]).reshape(-1, TOP)
    gains = 1 / np.log2(np.arange(TOP) + 2)
    ideal = np.cumsum(gains)[np.minimum(counts[users], TOP) - 1]
    print(f"recall\t{np.mean(hits.sum(1) / counts[users]):.6f}")
    print(f"ndcg\t{np.mean(hits @ gains / ideal):.6f}")


train, test = load(*sys.argv[1:3])
threadpool_limits(1, "blas")  # as it advises: its own threads are then faster
als = AlternatingLeastSquares(64, alpha=50, regularization=60, num_threads=2, random_state=0)
timed("training_seconds", lambda: als.fit(train, show_progress=False))
print_figures(timed("ranking_seconds", lambda: rank(als, train)), test)
