"""Compare --loss poisson with scikit-learn, in the current directory."""

import subprocess
import unittest

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

COLUMNS = ["a", "b", "c", "d"]


def run(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def draw(rows, mean, seed):
    """Rates of events, each observed for an exposure."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=COLUMNS)
    table["exposure"] = random.uniform(0.1, 1, rows).round(2)
    rate = mean * np.exp(table[COLUMNS] @ [0.5, -0.3, 0.1, 0])
    table["rate"] = random.poisson(rate * table.exposure) / table.exposure
    return table


def train(table, *options):
    table.to_csv("train.csv", index=False)
    columns = ["--label", "rate", "--weight", "exposure"]
    run("ps-worker", "--quiet", "--loss", "poisson", *columns, *options, "-o", "m.psm", "train.csv")


def score(table, *options):
    table.to_csv("test.csv", index=False)
    return run("ps-eval", *options, "m.psm", "test.csv")


def predict(table):
    return np.array(score(table, "--predict").split(), dtype=float)


def figure(table, name):
    return float(dict(line.split("\t") for line in score(table).splitlines())[name])


def fit(table, alpha):
    peer = PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-10)
    return peer.fit(table[COLUMNS], table.rate, sample_weight=table.exposure)


def deviance(table, means):
    return mean_poisson_deviance(table.rate, means, sample_weight=table.exposure)


class Poisson(unittest.TestCase):
    def test_a_given_penalty_gives_the_same_coefficients(self):
        table = draw(500, 3, 1)
        units = pd.DataFrame(np.vstack([np.zeros(4), np.eye(4)]), columns=COLUMNS)
        # Only the full-batch solvers take the weights as they are.
        for solver, total in [
            ([], len(table)),
            (["--solver", "lbfgs"], table.exposure.sum()),
            (["--solver", "block", "--tol", "1e-9"], table.exposure.sum()),
        ]:
            train(table, "--no-scaling", "--l2", "50", *solver)
            wanted = np.log(fit(table, 50 / total).predict(units))
            np.testing.assert_allclose(np.log(predict(units)), wanted, atol=2e-4)

    def test_defaults_do_as_well_on_held_out_rows(self):
        for mean in 0.05, 5, 50000:
            table, held_out = draw(5000, mean, 2), draw(5000, mean, 3)
            train(table)
            ours = figure(held_out, "deviance")
            np.testing.assert_allclose(ours, deviance(held_out, predict(held_out)), rtol=1e-4)
            for alpha in 1, 1e-4:
                theirs = deviance(held_out, fit(table, alpha).predict(held_out[COLUMNS]))
                self.assertLess(ours, 1.005 * theirs)


if __name__ == "__main__":
    unittest.main()
