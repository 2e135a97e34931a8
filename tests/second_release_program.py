"""A user's program, written against the second release. It must run on every later one.

That release is commit 3e77679, which added interactions, losses, texts and images.
`python tests/second_release_program.py FOLDER` stores what the program makes. The files
tests/data/second-release* came from that, run on the release with the oldest
dependencies that it allows, since newer ones can open their pickles. Never write them
again with a later release. The pickles name this module's functions and its masker.
"""

import pickle
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import Dataset, train
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression, Ridge

import shapbook as sb

steps = np.arange(1.0, 25)
X = pd.DataFrame({"a": np.sin(steps), "b": steps % 3, "c": np.cos(steps**2)})
y = 3 * X.a + X.b * X.c
kinds = pd.cut(y, 3, labels=["low", "middle", "high"]).astype(object)
wide = pd.DataFrame(np.sin(np.outer(steps, np.arange(1.0, 9)) ** 2)).add_prefix("x")
sparse = csr_matrix(X.where(X > 0, 0.0).to_numpy())
typed = pd.DataFrame(
    {
        "size": X.a,
        "rooms": pd.array([None if n == 2 else int(n) % 4 for n in steps], "Int64"),
        "town": pd.Categorical(np.tile(["Ulm", "Bath", "Kōbe"], 8)),
        "let": steps % 2 == 0,
        "built": pd.date_range("2001-01-01", periods=24, tz="UTC", unit="ns"),
    }
).set_axis(pd.Index([f"flat {n:.0f}" for n in steps], dtype=object, name="flat"))
texts = ["Not a good film. A good cast, though.", "good good bad"]
image = np.arange(8 * 8 * 3).reshape(8, 8, 3) * 37 % 256
worths = {("Ann",): 1, ("Bo",): 2, ("Cy",): 0, ("Ann", "Bo"): 6, ("Ann", "Cy"): 2}
worths |= {("Bo", "Cy"): 3, ("Ann", "Bo", "Cy"): 10}


def product(rows):
    return np.prod(np.asarray(rows), axis=1)


def wave(rows):
    return np.sin(np.asarray(rows).sum(axis=1))


def two_outputs(rows):
    return pd.DataFrame({"product": product(rows), "wave": wave(rows)})


def polars_product(rows):
    return rows.select(pl.col("a") * pl.col("b") * pl.col("c")).to_series().to_numpy()


def sparse_wave(rows):
    return wave(rows.toarray())


def rent(flats):
    rooms = flats.rooms.fillna(1).astype(float)
    in_town = (flats.town == "Ulm") * flats.let
    return flats["size"] * rooms + in_town * flats.built.dt.day


def praise(sentences):
    counts = np.array([[s.count(w) for w in ("good", "bad", "Not")] for s in sentences])
    return np.tanh(counts[:, 0] * (1 - counts[:, 2] / 2) - counts[:, 1])


def tones(images):
    left = np.mean(images[:, :, :4], axis=(1, 2, 3)) / 255
    top = np.mean(images[:, :4], axis=(1, 2, 3)) / 255
    return np.column_stack([left * top, left**2])


class Halved(sb.Masker):
    """A user's own masker: an absent feature shrinks to a share of its value."""

    def __init__(self, share):
        self.share = share

    def fill(self, row, present):
        return row * self.share


def maskers():
    return {
        "marginal": sb.Marginal(X),
        "weighted": sb.Marginal(X, steps),
        "array": sb.Marginal(X.to_numpy()),
        "polars": sb.Marginal(pl.from_pandas(X)),
        "sparse": sb.Marginal(sparse, steps),
        "typed": sb.Marginal(typed),
        "baseline": sb.Baseline(X.mean()),
        "baseline from a dict": sb.Baseline({"a": 0.5, "b": 1.0, "c": -0.5}),
        "conditional": sb.Conditional(X, discrete=["b"], neighbours=5, min_rows=2),
        "linked": sb.Linked(X, [["a", "b"]]),
        "gaussian": sb.Gaussian(X),
        "copula": sb.Gaussian(X, copula=True),
        "paths": sb.TreePaths(),
        "own": Halved(0.5),
    }


def booster(target, **settings):
    settings |= {"verbose": -1, "min_data_in_leaf": 2, "num_leaves": 4}
    return train(settings, Dataset(X, target), 3)


def arguments():
    """The model, rows, background and options of an Explainer of each kind."""
    trees = booster(y)
    classifier = booster(y > 0, objective="binary")
    classes = LogisticRegression().fit(X, kinds)
    rows = X[:3]
    for_masker = {
        "array": (product, rows.to_numpy(), {}),
        "polars": (polars_product, pl.from_pandas(rows), {}),
        "sparse": (sparse_wave, sparse[:3], {}),
        "typed": (rent, typed[:3], {}),
        "gaussian": (product, rows, {"budget": 2000}),
        "copula": (product, rows, {"budget": 2000}),
        "paths": (trees, rows, {}),
    }
    cases = {}
    for name, masker in maskers().items():
        model, explained, options = for_masker.get(name, (product, rows, {}))
        cases[name] = model, explained, masker, options
    walks = {"method": "permutation", "budget": 1500, "seed": 7}
    return cases | {
        "trees": (trees, rows, X, {"n_jobs": 1, "progress": False}),
        "probability": (classifier, rows, X, {"output": "probability"}),
        "linear": (Ridge().fit(X, y), rows, X, {}),
        "linear and sparse": (Ridge().fit(sparse, y), sparse[:3], sparse, {}),
        "classes": (classes, rows, X, {"output": "probability"}),
        "outputs": (two_outputs, rows, X, {}),
        "groups": (product, rows, X, {"groups": {"bc": ["b", "c"]}}),
        "owen": (product, rows, X, {"hierarchy": [["a", "b"]]}),
        "clustered": (wave, wide[:3], wide, {"hierarchy": "auto"}),
        "permutation": (wave, wide[:3], wide, walks),
        "kernel": (wave, wide[:3], wide, {"method": "kernel", "budget": 1500}),
        "tol": (wave, wide[:3], wide, {"budget": 3000, "tol": 0.5}),
    }


def explainers():
    return {
        name: sb.Explainer(model, background, **options)
        for name, (model, _, background, options) in arguments().items()
    }


def results():
    """An Explanation or Interactions of each kind."""
    cases = arguments()
    made = {
        name: sb.explain(model, rows, background, **options)
        for name, (model, rows, background, options) in cases.items()
    }
    trees = cases["trees"][0]
    classes = cases["classes"][0]
    pairs = sb.explain_interactions(two_outputs, X[:3], X)
    cohorts = sb.explain(trees, X).cohorts("b")
    text, second_text = sb.explain_text(praise, texts)
    explain_image = partial(sb.explain_image, tones, [image.astype(np.uint8)])
    return made | {
        "pairs of trees": sb.explain_interactions(trees, X[:3], X),
        "pairs of outputs": pairs,
        "pairs selected": pairs[1:, ..., "wave"],
        "pairs sampled": sb.explain_interactions(wave, wide[:2], wide, budget=3000),
        "squared error": sb.explain_loss(trees, X[:3], y[:3], X),
        "log loss": sb.explain_loss(classes, X[:3], kinds[:3], X),
        "difference": made["trees"] - made["linear"],
        "scaled": made["probability"] * 100,
        "slice": made["classes"][1:, ["c", "a"], "low"],
        "cohort": cohorts[1.0],
        "text": text,
        "text with repeats": second_text,
        "text by sentence": sb.explain_text(praise, texts[0], hierarchy="auto")[0],
        "sentences": sb.explain_text(praise, texts[0], split="sentences", fill="_")[0],
        "image": explain_image(regions=4)[0],
        "image sampled": explain_image(regions=16, fill=0, budget=300)[0],
    }


def games():
    return {
        "table": sb.Game.from_table(worths),
        "function": sb.Game(["Ann", "Bo", "Cy"], len),
        "vectorized": sb.Game(range(3), wave, vectorized=True),
    }


def tables(made):
    """The other things that public functions return, given the `results`."""
    game = games()["table"]
    cohorts = made["typed"].cohorts("let")
    return {
        "reasons": sb.reasons(made["typed"], k=2),
        "reasons of outputs": sb.reasons(made["outputs"], direction="for"),
        "compare": sb.compare(cohorts),
        "importance": made["trees"].importance(),
        "pair importance": made["pairs of trees"].importance(),
        "shapley": sb.shapley(game),
        "sampled": sb.sample_shapley(game),
        "owen": sb.owen(game, [["Ann", "Bo"]]),
        "banzhaf": sb.banzhaf(game),
        "pairs": sb.shapley_interactions(game),
        "axioms": sb.check_axioms(sb.banzhaf, game),
    }


# The results that are also stored by `save`.
SAVED = ["typed", "classes", "groups", "owen", "sparse", "conditional", "difference"]
SAVED += ["pairs of outputs", "pairs sampled", "log loss", "text", "image"]


def saved_path(folder, name):
    return Path(folder, f"second-release-{name.replace(' ', '-')}.shapbook")


def store(folder):
    made = results()
    used = explainers()
    for name, (_, rows, _, _) in arguments().items():
        used[name](rows)
    kept = {
        "results": made,
        "explainers": {"unused": explainers(), "used": used},
        "maskers": maskers(),
        "games": games(),
        "tables": tables(made),
    }
    for kind, objects in kept.items():
        Path(folder, f"second-release-{kind}.pickle").write_bytes(pickle.dumps(objects))
    for name in SAVED:
        sb.save(made[name], saved_path(folder, name))


if __name__ == "__main__":
    # Under its own name, so that the pickles do not refer to `__main__`.
    import_module("second_release_program").store(sys.argv[1])
