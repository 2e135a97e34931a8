"""A booster's own file explains as the model that was saved, or is refused."""

import json

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from stored_models import COUNT, MIXED, PRICE, THREE, TWO, X, assert_explained_alike

import shapbook as sb

QUERIES = np.arange(len(X)) // 15
QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}


def xgb(kind, y, table=MIXED, fit=None, **options):
    options = {"n_estimators": 4, "max_depth": 3, "enable_categorical": True} | options
    return kind(**options).fit(table, y, **fit or {})


def stopped_early():
    fit = {"eval_set": [(MIXED, TWO[::-1])], "verbose": False}
    model = xgb(
        xgboost.XGBClassifier, TWO, fit=fit, n_estimators=20, early_stopping_rounds=3
    )
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    return model


XGBOOST = {
    "binary": lambda: xgb(xgboost.XGBClassifier, TWO, base_score=0.3),
    "multiclass": lambda: xgb(xgboost.XGBClassifier, THREE),
    "multilabel": lambda: xgb(xgboost.XGBClassifier, np.c_[TWO, THREE == 1]),
    "poisson": lambda: xgb(xgboost.XGBRegressor, COUNT, objective="count:poisson"),
    "ranker": lambda: xgb(xgboost.XGBRanker, THREE, fit={"qid": QUERIES}),
    "dart": lambda: xgb(xgboost.XGBRegressor, PRICE, booster="dart"),
    "pruned": lambda: xgb(
        xgboost.XGBRegressor,
        PRICE,
        X,
        tree_method="exact",
        gamma=9,
        max_depth=6,
        enable_categorical=False,
    ),
    "linear": lambda: xgboost.XGBRegressor(n_estimators=3, booster="gblinear").fit(
        X, PRICE
    ),
    "wrapper stopped early": stopped_early,
    "booster stopped early": lambda: stopped_early().get_booster(),
}


@pytest.mark.filterwarnings("ignore:.*(gblinear|dart)")
@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("case", XGBOOST)
def test_xgboost(case, suffix, tmp_path):
    model = XGBOOST[case]()
    model.save_model(tmp_path / f"model.{suffix}")
    loaded = sb.load_model((tmp_path / f"model.{suffix}").rename(tmp_path / "m.bst"))
    assert type(loaded) is type(model)
    table = X if case in ("linear", "pruned") else MIXED
    assert_explained_alike(loaded, model, table.iloc[:, ::-1])


def lgb(kind, y, **options):
    return kind(n_estimators=4, verbose=-1, **options).fit(MIXED, y)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (lightgbm.LGBMClassifier, TWO),
        (lightgbm.LGBMClassifier, THREE),
        (lightgbm.LGBMRegressor, PRICE),
    ],
)
def test_lightgbm(kind, y, newline, tmp_path):
    model = lgb(kind, y)
    file = tmp_path / "model.json"
    file.write_text(model.booster_.model_to_string() + "\n\n", newline=newline)
    recoded = MIXED.assign(city=MIXED.city.cat.set_categories(["Rome", "Oslo", "Bern"]))
    assert_explained_alike(sb.load_model(file), model, recoded)


@pytest.mark.filterwarnings("ignore:.*linear")
def test_lightgbm_with_linear_leaves(tmp_path, capfd):
    model = lgb(lightgbm.LGBMRegressor, PRICE, linear_tree=True)
    model.booster_.save_model(tmp_path / "model")
    loaded = sb.load_model(tmp_path / "model")
    assert_explained_alike(loaded, model, MIXED)
    sb.Explainer(loaded, MIXED[:5])(MIXED[:1])
    assert capfd.readouterr().err == ""


def cat(kind, y, fit=None, **options):
    model = kind(iterations=4, depth=3, cat_features=["city"], **QUIET, **options)
    return model.fit(MIXED, y, **fit or {})


CATBOOST = {
    "binary": lambda: cat(catboost.CatBoostClassifier, np.array(["no", "yes"])[TWO]),
    "multiclass": lambda: cat(catboost.CatBoostClassifier, 10 * THREE + 5),
    "poisson": lambda: cat(catboost.CatBoostRegressor, COUNT, loss_function="Poisson"),
    "lossguide": lambda: cat(
        catboost.CatBoostRegressor, PRICE, grow_policy="Lossguide"
    ),
    "ranker": lambda: cat(catboost.CatBoostRanker, THREE, fit={"group_id": QUERIES}),
}


@pytest.mark.parametrize("file_format", ["cbm", "json"])
@pytest.mark.parametrize("case", CATBOOST)
def test_catboost(case, file_format, tmp_path):
    model = CATBOOST[case]()
    model.save_model(tmp_path / "model.bin", format=file_format)
    loaded = sb.load_model(tmp_path / "model.bin")
    assert type(loaded) is type(model)
    assert_explained_alike(loaded, model, MIXED)
    np.testing.assert_array_equal(loaded.classes_, model.classes_)


def test_a_sum_of_catboost_models(tmp_path):
    member = catboost.CatBoostRegressor(3, **QUIET).fit(X, PRICE)
    model = catboost.sum_models([member, member])
    model.save_model(tmp_path / "model")
    assert_explained_alike(sb.load_model(tmp_path / "model"), model)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boosters")
    for suffix in ("json", "ubj"):
        XGBOOST["binary"]().save_model(folder / f"xgboost.{suffix}")
    lgb(lightgbm.LGBMRegressor, PRICE).booster_.save_model(folder / "lightgbm.txt")
    for suffix in ("cbm", "json"):
        CATBOOST["binary"]().save_model(folder / f"catboost.{suffix}", format=suffix)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_file_that_is_cut_short_is_refused_quietly(files, tmp_path, capfd):
    for data in files.values():
        for size in [*range(0, len(data) - 2, len(data) // 40), len(data) - 2]:
            (tmp_path / "model").write_bytes(data[:size])
            with pytest.raises(ValueError, match="again|known format") as caught:
                sb.load_model(tmp_path / "model")
            assert "Stack trace" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("field", ["left_children", "split_indices"])
def test_an_xgboost_index_out_of_range_is_refused(files, field, tmp_path):
    content = json.loads(files["xgboost.json"])
    content["learner"]["gradient_booster"]["model"]["trees"][1][field][0] = 10**6
    (tmp_path / "model").write_text(json.dumps(content))
    with pytest.raises(ValueError, match="that is not there"):
        sb.load_model(tmp_path / "model")


@pytest.mark.parametrize(
    "field", [b"split_feature=", b"left_child=", b"num_leaves=", b"leaf_value"]
)
def test_a_damaged_lightgbm_tree_is_refused(files, field, tmp_path, capfd):
    damaged = files["lightgbm.txt"].replace(b"\n" + field, b"\n" + field + b"9", 1)
    (tmp_path / "model").write_bytes(damaged)
    with pytest.raises(ValueError, match="cannot be read as a LightGBM model"):
        sb.load_model(tmp_path / "model")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "damaged"),
    [
        (b"[boosting: gbdt]", b"[boost"),
        (b"[boosting: gbdt]", b"\0\0"),
        (b"feature_names=age ", b"feature_names="),
        (b"\nleaf_count=", b"\nleaf_count=1 "),
    ],
)
def test_other_damage_to_a_lightgbm_file(files, text, damaged, tmp_path, capfd):
    (tmp_path / "model").write_bytes(files["lightgbm.txt"].replace(text, damaged, 1))
    with pytest.raises(ValueError, match="cannot be read as a LightGBM model"):
        sb.load_model(tmp_path / "model")
    assert capfd.readouterr() == ("", "")
