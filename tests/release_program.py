"""A user's program, written against release 0.1.0. It must run on every later one.

`python tests/release_program.py FOLDER` stores what it makes. The pickles in tests/data
came from that, run on the release with the oldest dependencies that it allows, since
newer ones can open their pickles. Never write them again with a later release.
"""

import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import Dataset, train
from sklearn.linear_model import Ridge

import shapbook as sb

steps = np.arange(1.0, 41)
X = pd.DataFrame({"a": np.sin(steps), "b": steps % 3, "c": np.cos(steps**2)})
y = 3 * X.a + X.b * X.c
product = partial(np.prod, axis=1)


def arguments():
    """The model, background and options of an Explainer of each kind."""
    settings = {"verbose": -1, "min_data_in_leaf": 2, "num_leaves": 4}
    trees, line = train(settings, Dataset(X, y), 3), Ridge().fit(X, y)
    return {
        "trees": (trees, sb.Marginal(X, steps), {"groups": {"bc": ["b", "c"]}}),
        "trees on an array": (trees, X.to_numpy(), {}),
        "paths": (trees, sb.TreePaths(), {}),
        "linear": (line, sb.Baseline(X.mean()), {"n_jobs": 1, "progress": False}),
        "exact": (product, X, {"hierarchy": [["a", "b"]]}),
        "walks": (product, X, {"method": "permutation", "budget": 400, "seed": 7}),
        "conditional": (product, sb.Conditional(X, discrete=["b"], neighbours=5), {}),
        "linked": (product, sb.Linked(X, [["a", "b"]]), {}),
        "gaussian": (product, sb.Gaussian(X, copula=True), {"budget": 2000}),
    }


def game():
    return sb.Game.from_table({("Ann",): 1, ("Ben",): 3, ("Ann", "Ben"): 10})


def rows_for(name):
    return X[:3].to_numpy() if "array" in name else X[:3]


if __name__ == "__main__":
    explainers = {
        name: sb.Explainer(model, background, **options)
        for name, (model, background, options) in arguments().items()
    }
    explanations = {name: e(rows_for(name)) for name, e in explainers.items()}
    stored = {"explainers": explainers, "explanations": explanations, "game": game()}
    for name, made in stored.items():
        Path(sys.argv[1], f"release-{name}.pickle").write_bytes(pickle.dumps(made))
