"""A booster's checksum is kept between calls, and must still follow every change."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xgboost

from shapbook.models.snapshot import Snapshot

X = np.random.default_rng(0).normal(size=(200, 3))
y = X[:, 0] * X[:, 1]
DATA = xgboost.DMatrix(X, y)


def trained(data=DATA, **params):
    return xgboost.train({"nthread": 1, "max_depth": 3, **params}, data, 4)


def move_one_threshold(booster):
    dump = json.loads(booster.save_raw("json"))
    forest = dump["learner"]["gradient_booster"]
    forest.get("gbtree", forest)["model"]["trees"][3]["split_conditions"][1] += 0.1
    booster.load_model(bytearray(json.dumps(dump).encode()))


CHANGES = {
    "threshold": move_one_threshold,
    "round": lambda booster: booster.update(DATA, 4),
    "best round": lambda b: b.set_attr(best_iteration=f"1{b.attr('best_iteration')}"),
}


@pytest.mark.parametrize(
    ("name", "kind"), [*((name, "gbtree") for name in CHANGES), ("threshold", "dart")]
)
def test_a_change_is_noticed_each_time(name, kind):
    booster = trained(booster=kind)
    for _ in range(3):
        snapshot = Snapshot(booster)
        booster.predict(DATA)
        assert not snapshot.has_changed()
        CHANGES[name](booster)
        assert snapshot.has_changed()


@pytest.mark.parametrize(
    "data",
    [xgboost.DMatrix(X[:, :2], y), xgboost.DMatrix(X, np.c_[y, y])],
    ids=["fewer columns", "more outputs"],
)
def test_a_model_of_another_shape_is_loaded(data):
    snapshot = Snapshot(booster := trained())
    booster.load_model(trained(data).save_raw("ubj"))
    assert snapshot.has_changed()


@pytest.mark.filterwarnings("ignore:.*manually specified")
@pytest.mark.parametrize("restores_config", [False, True])
@pytest.mark.parametrize("base_score", [0, 1e7])
def test_covers_that_are_refreshed_in_place(restores_config, base_score):
    """No prediction changes, and XGBoost keeps its cache."""
    data = xgboost.DMatrix(X, y + base_score)
    snapshot = Snapshot(booster := trained(data, base_score=base_score))
    config = booster.save_config()
    booster.set_param("refresh_leaf", 0)
    booster.set_param({"updater": "refresh", "process_type": "update"})
    for i in range(4):
        booster.update(xgboost.DMatrix(X[:99], y[:99]), i)
    booster.set_param("process_type", "default")
    if restores_config:
        booster.load_config(config)
    assert snapshot.has_changed()


def test_trees_with_vectors_in_their_leaves():
    pytest.importorskip("xgboost", "2.0", reason="it must have such trees")
    options = {"multi_strategy": "multi_output_tree"}
    booster = trained(xgboost.DMatrix(X, np.c_[y, -y]), **options)
    snapshot = Snapshot(booster)
    assert not snapshot.has_changed()
    move_one_threshold(booster)
    assert snapshot.has_changed()


def test_a_change_in_another_thread():
    snapshot = Snapshot(booster := trained())
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(snapshot.has_changed).result()
        pool.submit(move_one_threshold, booster).result()
        assert snapshot.has_changed()
        assert pool.submit(snapshot.has_changed).result()


def test_a_booster_that_stays_as_it_is_is_written_out_once(monkeypatch):
    pytest.importorskip("xgboost", "2.1", reason="it must clear its cache on loading")
    snapshot = Snapshot(trained())
    monkeypatch.setattr(xgboost.Booster, "save_raw", None)
    assert not snapshot.has_changed()
