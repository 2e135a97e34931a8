"""What the tests of stored models share: a table, a comparison, and MLflow folders."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import shapbook as sb

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # Before any test imports MLflow.

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(150, 3)), columns=["age", "pay", "debt"])
MIXED = X.assign(city=pd.Categorical(rng.choice(["Oslo", "Bern", "Rome"], len(X))))
PRICE = X.age * X.pay + X.debt + 2 * (MIXED.city == "Rome") + rng.normal(size=len(X))
TWO = (PRICE > 0.5).astype(int)
THREE = np.digitize(PRICE, [-0.5, 1])
COUNT = np.round(np.exp(PRICE / 3))


def assert_explained_alike(loaded, original, table=X, **options):
    """Both give the same values, names, scale and method. Returns the explanation."""
    rows, background = table[:5], table[5:15]
    found = sb.explain(loaded, rows, background, **options)
    expected = sb.explain(original, rows, background, **options)
    assert np.abs(expected.values).max() > 0
    np.testing.assert_allclose(found.values, expected.values, atol=1e-9)
    np.testing.assert_allclose(found.base_values, expected.base_values, atol=1e-9)
    for name in ("feature_names", "output_names", "scale", "method"):
        assert getattr(found, name) == getattr(expected, name)
    return found


class Payload:
    """Creates the file at `path` when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def saved_by(flavor, model, folder, **options):
    """An MLflow folder. Given no requirements, MLflow takes seconds to infer them."""
    flavor.save_model(model, str(folder), pip_requirements=[], **options)
    return folder
