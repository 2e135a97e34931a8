"""A model of each family that shapbook serves, and the peers that serve it too."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVR

from bench import contenders as by
from bench import workloads
from bench.contenders import Contender

N_ROWS = 20_000
N_FEATURES = 30

# A fitted model, a table of at least 10,000 rows, and their targets.
Fitted = tuple[Any, Any, np.ndarray]


class Family(NamedTuple):
    fit: Callable[[int], Fitted]
    # The peers for SHAP values, for interactions and for losses. No peers, no timing.
    value_peers: list[Contender]
    pair_peers: list[Contender] = []
    loss_peers: list[Contender] = []
    # "rows" for 100 background rows, "paths" for `TreePaths`, or "gaussian".
    background: str = "rows"


def fit(model: Any, n_fitted: int, seed: int) -> Fitted:
    """Fit `model` to the synthetic table's first rows."""
    X, y = workloads.table(N_ROWS, N_FEATURES, seed)
    if type(model).__name__.endswith(("Classifier", "LogisticRegression")):
        y = (y > 0.5).astype(int)
    return model.fit(X[:n_fitted], y[:n_fitted]), X, y


def fit_trees(kind: str, seed: int) -> Fitted:
    model, X = workloads.tree_workload(kind, seed)
    return model, X, workloads.table(*X.shape, seed)[1]


def fit_catboost(seed: int) -> Fitted:
    from catboost import CatBoostRegressor

    return fit(CatBoostRegressor(verbose=0, allow_writing_files=False), 4_000, seed)


def fit_categories(seed: int) -> Fitted:
    path = os.environ["ADULT_CSV"]
    model, X = workloads.catboost_workload(path, seed)
    return model, X, workloads.census(path, seed)[1].to_numpy()


def fit_pipeline(seed: int) -> Fitted:
    """A target encoder and XGBoost. Strings come first, as the encoder puts them."""
    from xgboost import XGBClassifier

    X, y = workloads.census(os.environ["ADULT_CSV"], seed)
    strings = list(X.select_dtypes(exclude="number"))
    X = X[strings + list(X.select_dtypes("number"))]
    steps = make_column_transformer((TargetEncoder(), strings), remainder="passthrough")
    model = make_pipeline(steps.set_output(transform="pandas"), XGBClassifier())
    return model.fit(X[:N_ROWS], y[:N_ROWS]), X, y.to_numpy()


def fit_words(seed: int) -> Fitted:
    """The table's 4,000 rows are repeated, to have 10,000 to explain."""
    model, X = workloads.bag_of_words_workload(seed)
    X = X[np.arange(10_000) % X.shape[0]]
    return model, X, model.predict(X)


TREE_PEERS = [by.SHAP_TREES, by.SHAPIQ_TREES, by.WOODELF]
TREE_PAIR_PEERS = [by.SHAPIQ_TREE_PAIRS, by.WOODELF_PAIRS]
TREE_LOSS_PEERS = [by.SHAP_TREE_LOSS, by.SHAP_SAMPLED_LOSS]


def tree_families(
    name: str,
    fit: Callable[[int], Fitted],
    own: Sequence[Contender] = (),
    own_pairs: Sequence[Contender] = (),
    own_interventional: Sequence[Contender] = (),
) -> dict[str, Family]:
    """A tree model against background rows, and under `TreePaths`.

    `own` and `own_pairs` are its library's path-dependent routines.
    """
    peers = [*own_interventional, *TREE_PEERS]
    path_peers = [*own, *TREE_PEERS]
    path_pair_peers = [*own_pairs, by.SHAP_TREE_PAIRS, *TREE_PAIR_PEERS]
    return {
        name: Family(fit, peers, TREE_PAIR_PEERS, TREE_LOSS_PEERS),
        f"{name}, paths": Family(fit, path_peers, path_pair_peers, background="paths"),
    }


SAMPLED_PAIRS = [by.SHAPIQ_SAMPLED_PAIRS]
SAMPLED_LOSS = [by.SHAP_SAMPLED_LOSS]
SAMPLERS = [by.SHAP_SAMPLED], SAMPLED_PAIRS, SAMPLED_LOSS
fit_ridge = partial(fit, Ridge(), N_ROWS)
fit_logistic = partial(fit, LogisticRegression(), N_ROWS)
fit_boosting = partial(fit, HistGradientBoostingClassifier(random_state=0), N_ROWS)
network = MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=60, random_state=0)
fit_network = partial(fit, network, 5_000)

FAMILIES = {
    "ridge": Family(fit_ridge, [by.SHAP_LINEAR], SAMPLED_PAIRS, SAMPLED_LOSS),
    "ridge, Gaussian": Family(fit_ridge, [by.SHAP_IMPUTE], background="gaussian"),
    "logistic": Family(fit_logistic, [by.SHAP_LINEAR], SAMPLED_PAIRS, SAMPLED_LOSS),
    "bag of words": Family(fit_words, [by.SHAP_LINEAR]),
    **tree_families(
        "XGBoost", partial(fit_trees, "xgboost"), [by.XGBOOST], [by.XGBOOST_PAIRS]
    ),
    **tree_families("LightGBM", partial(fit_trees, "lightgbm"), [by.LIGHTGBM]),
    **tree_families(
        "CatBoost", fit_catboost, [by.CATBOOST], [by.CATBOOST_PAIRS], [by.CATBOOST]
    ),
    **tree_families("gradient boosting", fit_boosting),
    **tree_families("forest", partial(fit_trees, "forest")),
    "census Pipeline": Family(
        fit_pipeline,
        [by.behind_steps(peer) for peer in TREE_PEERS],
        [by.behind_steps(peer) for peer in TREE_PAIR_PEERS],
        [by.behind_steps(by.SHAP_TREE_LOSS)],
    ),
    "census CatBoost": Family(fit_categories, *SAMPLERS),
    # Its own routine takes many minutes over this model's interactions.
    "census CatBoost, paths": Family(fit_categories, [by.CATBOOST], background="paths"),
    "SVR": Family(partial(fit, SVR(), 500), *SAMPLERS),
    "neural net": Family(fit_network, *SAMPLERS),
}

# woodelf takes many minutes over the interactions of trees as deep as a forest's.
for name in ("forest", "forest, paths"):
    others = [peer for peer in FAMILIES[name].pair_peers if peer.name != "woodelf"]
    FAMILIES[name] = FAMILIES[name]._replace(pair_peers=others)
