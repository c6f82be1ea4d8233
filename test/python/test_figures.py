"""ps-eval's figures, curves and importance against scikit-learn."""

import io
import os
import subprocess
import unittest
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.calibration import calibration_curve

SVG = "{http://www.w3.org/2000/svg}"


def run(*words, table):
    text = table.to_csv(index=False)
    return subprocess.run(words, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def train(table, *options):
    run("ps-worker", "--quiet", "--passes", "3", "-o", "m.psm", *options, table=table)


def figures(table, *options):
    lines = run("ps-eval", *options, "m.psm", table=table).splitlines()
    return {name: float(value) for name, value in (line.split("\t") for line in lines)}


def predictions(table):
    """A number for each row; or with more classes, a label and their probabilities."""
    return np.loadtxt(io.StringIO(run("ps-eval", "--predict", "m.psm", table=table)))


def make_table(rows, seed):
    """The features, and a noisy score that follows them."""
    random = np.random.default_rng(seed)
    a, b, day = random.integers(4, size=(3, rows))
    x = random.normal(size=rows).round(1)
    table = pd.DataFrame({"a": [f"A{i}" for i in a], "b": [f"b{i}" for i in b], "x": x})
    table.loc[random.random(rows) < 0.1, "a"] = None
    table.loc[random.random(rows) < 0.1, "x"] = None
    return table, x + (a + b) % 2 + day / 2 - 1.5 + random.normal(size=rows) / 2, day


def labelled(rows, seed, label):
    table, score, _ = make_table(rows, seed)
    weights = np.random.default_rng(seed).integers(5, size=rows) / 2
    return table.assign(y=label(score), w=weights)


def two_classes(score):
    return (score > 0).astype(int)


def three_classes(score):
    return np.digitize(score, [-1, 0.5])


def counts(score):
    return np.exp(score / 2).round()


class Figures(unittest.TestCase):
    def test_two_classes_with_ties_weights_and_groups(self):
        test = labelled(3000, 2, two_classes)
        test["user"] = np.random.default_rng(3).zipf(1.3, size=len(test)) % 60
        for loss, threshold in ("logistic", 0.5), ("hinge", 0):
            train(labelled(2000, 1, two_classes), "--weight", "w", "--loss", loss)
            got = figures(test, "--group", "user")
            t = test.assign(p=predictions(test.drop(columns="user")))
            groups = [g for _, g in t[t.w > 0].groupby("user") if g.y.nunique() == 2]
            aucs = [metrics.roc_auc_score(g.y, g.p, sample_weight=g.w) for g in groups]
            wanted = {
                "pr_auc": metrics.average_precision_score(t.y, t.p, sample_weight=t.w),
                "f1": metrics.f1_score(t.y, t.p > threshold, sample_weight=t.w),
                "group_auc": np.average(aucs, weights=[g.w.sum() for g in groups]),
            }
            for name, value in wanted.items():
                assert_allclose(got[name], value, rtol=1e-6, err_msg=name)

    def test_macro_f1(self):
        train(labelled(2000, 1, three_classes), "--weight", "w")
        t = labelled(3000, 2, three_classes)
        wanted = metrics.f1_score(t.y, predictions(t)[:, 0], average="macro", sample_weight=t.w)
        assert_allclose(figures(t)["macro_f1"], wanted, rtol=1e-6)

    def test_mae(self):
        t = labelled(3000, 2, counts)
        for loss in "squared", "poisson":
            train(labelled(2000, 1, counts), "--weight", "w", "--loss", loss)
            wanted = metrics.mean_absolute_error(t.y, predictions(t), sample_weight=t.w)
            assert_allclose(figures(t)["mae"], wanted, rtol=1e-6)


def read_curve(svg, name):
    """A panel's points, in the units of its ticks' labels."""
    panel = svg.find(f"{SVG}g[@id='{name}']")
    frame = {key: float(panel.find(SVG + "rect").get(key)) for key in ("x", "y", "width", "height")}
    pairs = panel.find(SVG + "polyline").get("points").split()
    x, y = np.array([pair.split(",") for pair in pairs], float).T
    shares = (x - frame["x"]) / frame["width"], 1 - (y - frame["y"]) / frame["height"]
    ticks = ([float(t.text) for t in panel.find(f"{SVG}g[@class='{axis}']")] for axis in "xy")
    return np.column_stack(
        [t[0] + share * (t[-1] - t[0]) for share, t in zip(shares, ticks, strict=True)]
    )


def farthest(points, others):
    """The greatest distance from one of the points to the nearest of the others."""
    return np.abs(points[:, None] - others[None]).max(axis=2).min(axis=1).max()


class Plot(unittest.TestCase):
    def test_curves(self):
        label = "yes <&é\x01\uffff"
        table, score, _ = make_table(3000, 1)
        table["x"] += np.random.default_rng(2).normal(size=len(table)) / 100
        y = score > 1
        table["y"] = np.where(y, label, "no")
        train(table)
        got = figures(table, "--plot", "p.svg")
        p = predictions(table)
        svg = ElementTree.parse("p.svg").getroot()
        text = "".join(svg.itertext())
        self.assertIn("yes <&é\\x01\ufffd in 3000 rows", text)
        self.assertIn(f"pr_auc {got['pr_auc']:.3f}", text)
        self.assertLess(os.path.getsize("p.svg"), 50000)

        roc = read_curve(svg, "roc")
        wanted = np.column_stack(metrics.roc_curve(y, p, drop_intermediate=False)[:2])
        self.assertLess(farthest(roc, wanted), 1e-4)
        assert_allclose(metrics.auc(*roc.T), got["auc"], atol=1e-3)

        steps = read_curve(svg, "precision-recall")
        precision, recall, _ = metrics.precision_recall_curve(y, p)
        self.assertLess(farthest(steps[1::2], np.column_stack([recall, precision])), 1e-4)
        assert_allclose(metrics.auc(*steps.T), got["pr_auc"], atol=1e-3)

        observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
        assert_allclose(read_curve(svg, "calibration").T, [predicted, observed], atol=1e-4)


def of_every_kind(rows, seed, label):
    table, score, day = make_table(rows, seed)
    table["when"] = [f"2024-03-0{1 + d} 1{d}:30" for d in day]
    table["note"] = [f"it was day number{d} of the week" for d in day]
    table["tags"] = ["red|green" if s > 0.5 else "blue" for s in score]
    return table.assign(y=label(score))


def log_loss(y, p):
    return metrics.log_loss(y, p if p.ndim == 1 else p[:, 1:] / p[:, 1:].sum(axis=1)[:, None])


class Importance(unittest.TestCase):
    def check(self, label, loss, *options, columns=None):
        """So few rows are each paired with every other, which makes the figures exact."""

        def make(rows, seed):
            table = of_every_kind(rows, seed, label)
            return table[[*columns, "y"]] if columns else table

        train(make(1000, 1), *options)
        test = make(24, 2)
        got = figures(test, "--importance")
        names = [name for name in test if name != "y"]
        self.assertCountEqual(got, names)
        self.assertEqual(list(got.values()), sorted(got.values(), reverse=True))

        rows = pd.concat([test] * len(test))
        donors = test.loc[test.index.repeat(len(test))]
        tables = [rows] + [rows.assign(**{name: donors[name].to_numpy()}) for name in names]
        before, *after = (
            loss(rows.y, p) for p in np.split(predictions(pd.concat(tables)), len(tables))
        )
        wanted = np.array(after) - before
        assert_allclose([got[name] for name in names], wanted, rtol=1e-4, atol=1e-5)

    def test_each_loss(self):
        self.check(two_classes, log_loss, "--cross", "a:b")
        self.check(three_classes, log_loss, "--cross", "a:b,b:a:b")
        self.check(two_classes, metrics.hinge_loss, "--loss", "hinge")
        self.check(counts, metrics.root_mean_squared_error, "--loss", "squared")
        self.check(counts, metrics.mean_poisson_deviance, "--loss", "poisson")

    def test_each_model(self):
        self.check(two_classes, log_loss, "--model", "fm", "--cross", "a:b")
        self.check(two_classes, log_loss, "--model", "deepfm", "--hidden", "8", "--cross", "a:b")
        self.check(three_classes, log_loss, "--model", "mlp", "--hidden", "8")
        mf = "--model", "mf", "--categorical", "a,b", "--loss", "squared"
        self.check(counts, metrics.root_mean_squared_error, *mf, columns=["a", "b"])

    def test_a_weight_counts_as_copies(self):
        t = labelled(2000, 1, two_classes)
        train(t, "--weight", "w")
        t["w"] = np.where(t.y, 8, t.w > 0)
        weighted = figures(t, "--importance")
        copied = figures(t.loc[t.index.repeat(t.w)].assign(w=1), "--importance")
        assert_allclose(weighted["x"], copied["x"], rtol=0.03)


if __name__ == "__main__":
    unittest.main()
