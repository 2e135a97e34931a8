"""More fitted tree models: one for each setting that changes what a library stores.

Importing this module adds them to ``tree_cases.BUILDERS``.
"""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, tree
from tree_cases import (
    BUILDERS,
    PLANTED,
    N,
    _case,
    _case_since_sklearn_1_10,
    _cat,
    _classes,
    _data,
    _data_with_categories,
    _holes,
    _lgb,
    _reordered,
    _weights,
    _xgb,
)

X, y = _data()
TWO, THREE, POSITIVE = _classes(y, 2), _classes(y, 3), np.exp(y / 4)
LABELS = np.c_[TWO, X.e > 0]
PAIR = np.c_[y, 5 + X.e * X.c]
QUERIES = np.arange(N) // 30


def cases(**builders):
    BUILDERS.update(builders)


def then(case, change):
    """The same model, of which we expect `change(raw output)`."""
    model, table, raw = case
    return model, table, lambda frame: change(raw(frame))


def on(case, table):
    return case[0], table, case[2]


def difference(scores):
    return scores[:, 1] - scores[:, 0]


def second(scores):
    return scores[:, 1]


def infinite():
    table = X.copy()
    table.loc[PLANTED[::3], "a"], table.loc[PLANTED[1::4], "b"] = np.inf, -np.inf
    return table


def nullable():
    """pandas' own types, with gaps."""
    table = _holes(X).assign(c=X.c > 0, d=_holes(X).d.mul(3).round())
    return table.astype({"a": "Float64", "b": "float32", "d": "Int64"})


def with_codes(odd=()):
    """Column e holds 70 category codes; `odd` values are planted after fitting."""
    codes = np.random.default_rng(7).integers(0, 70, N)
    table, seen = X.assign(e=codes * 1.0), X.assign(e=codes * 1.0)
    seen.loc[PLANTED[::2], "e"] = np.resize(odd, len(PLANTED[::2]))
    return table, y + 3 * np.sin(codes * 7.0), seen


def squared_error(truth, guess):
    return guess - truth, np.ones(len(truth))


# -------------------------------------------------------------------- scikit-learn


def sk(kind, target=y, method="predict", table=X, fit=None, **params):
    model = getattr(ensemble, kind, None) or getattr(tree, kind)
    sizes = {"n_estimators": 4, "max_iter": 5, "max_depth": 4, "random_state": 0}
    known = model().get_params()
    model = model(**{k: v for k, v in sizes.items() if k in known} | params)
    return model.fit(table, target, **(fit or {})), table, getattr(model, method)


def isolation(**params):
    model, _, score = sk("IsolationForest", None, "score_samples", **params)
    n = model.max_samples_
    typical = 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n if n > 2 else 1
    return model, X, lambda frame: -np.log2(-score(frame)) * typical


GBR, GBC = "GradientBoostingRegressor", "GradientBoostingClassifier"
HGBR, HGBC = f"Hist{GBR}", f"Hist{GBC}"
SCORE, PROBA = "decision_function", "predict_proba"
cases(
    sk_single_leaf=lambda: sk("DecisionTreeRegressor", np.full(N, 3.0)),
    sk_one_class=lambda: sk("RandomForestClassifier", np.zeros(N), PROBA),
    sk_some_single_leaves=lambda: then(
        sk("RandomForestClassifier", np.arange(N) == 0, PROBA, n_estimators=9), second
    ),
    sk_large_offset=lambda: sk("RandomForestRegressor", y + 1e6),
    sk_tiny_values=lambda: sk(HGBR, y * 1e-12),
    sk_extra_two_targets=lambda: sk("ExtraTreesRegressor", PAIR, max_depth=None),
    sk_forest_text_labels=lambda: then(
        sk("RandomForestClassifier", np.array(["no", "yes"])[TWO], PROBA), second
    ),
    sk_forest_mixed_targets=lambda: then(
        sk("RandomForestClassifier", np.c_[TWO, THREE], PROBA),
        lambda parts: np.c_[parts[0][:, 1], parts[1]],
    ),
    sk_pruned_zero_weights=lambda: sk(
        "DecisionTreeRegressor",
        fit={"sample_weight": _weights().round() % 3},
        max_depth=None,
        ccp_alpha=0.02,
    ),
    sk_best_first=lambda: sk("ExtraTreeRegressor", max_depth=None, max_leaf_nodes=30),
    sk_nullable=lambda: sk("RandomForestRegressor", table=nullable()),
    sk_gb_exponential=lambda: sk(GBC, TWO, SCORE, loss="exponential"),
    sk_gb_huber_from_zero=lambda: sk(GBR, loss="huber", init="zero"),
    sk_gb_quantile=lambda: sk(GBR, loss="quantile"),
    sk_gb_early_stopping=lambda: sk(
        GBR, n_estimators=50, learning_rate=1.0, n_iter_no_change=1
    ),
    sk_hgb_multiclass=lambda: sk(HGBC, THREE, SCORE, early_stopping=True),
    sk_hgb_gamma=lambda: then(sk(HGBR, POSITIVE, loss="gamma"), np.log),
    sk_hgb_infinity=lambda: on(sk(HGBC, TWO, SCORE, table=_holes(X)), infinite()),
    sk_isolation_two_rows=lambda: isolation(max_samples=2),
    sk_isolation_bootstrap=lambda: isolation(bootstrap=True, max_samples=32),
)


@_case
def sk_hgb_odd_codes():
    table, target, seen = with_codes([np.nan, -1, 500, 69])
    table = table.assign(e=table.e // 5 - 1)
    params = {"categorical_features": ["e"], "min_samples_leaf": 3}
    return on(sk(HGBR, target, table=table, **params), seen.assign(e=seen.e // 4))


@_case_since_sklearn_1_10
def sk_tree_unseen_categories():
    table, target = _data_with_categories()
    params = {"table": table, "categorical_features": "from_dtype"}
    case = then(sk("DecisionTreeClassifier", target > 0, PROBA, **params), second)
    city = _reordered(table).city.cat.rename_categories({"ely": "york"})
    return on(case, table.assign(city=city))


# ------------------------------------------------------------------------- XGBoost


def bare_xgb(params, label=y, rounds=5, info=None, **options):
    data = xgboost.DMatrix(X, label, **(info or {}))
    model = xgboost.train(
        {"max_depth": 3, "nthread": 1} | params, data, rounds, **options
    )
    return (
        model,
        X,
        lambda rows: model.predict(xgboost.DMatrix(rows), output_margin=True),
    )


XGBC = "XGBClassifier"
cases(
    xgb_parallel_multiclass=lambda: _xgb(X, THREE, XGBC, num_parallel_tree=2),
    xgb_vector_multiclass=lambda: _xgb(
        X, THREE, XGBC, multi_strategy="multi_output_tree"
    ),
    xgb_two_class_softmax=lambda: then(
        _xgb(X, TWO, XGBC, objective="multi:softmax", num_class=2), difference
    ),
    xgb_two_labels=lambda: _xgb(X, LABELS, XGBC),
    xgb_two_targets=lambda: _xgb(X, PAIR),
    xgb_forest=lambda: _xgb(X, TWO, "XGBRFClassifier"),
    xgb_ranker=lambda: _xgb(X, THREE, "XGBRanker", {"qid": QUERIES}),
    xgb_logitraw=lambda: _xgb(X, TWO, XGBC, objective="binary:logitraw"),
    xgb_hinge=lambda: _xgb(X, TWO, XGBC, objective="binary:hinge"),
    xgb_rare_class=lambda: _xgb(X, TWO, XGBC, base_score=0.9999),
    xgb_custom_objective=lambda: _xgb(X, y, objective=squared_error),
    xgb_quantiles=lambda: _xgb(
        X, y, objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]
    ),
    xgb_pruned=lambda: _xgb(X, y, tree_method="exact", gamma=8, max_depth=6),
    xgb_single_leaves=lambda: _xgb(X, y, gamma=1e9),
    xgb_pruned_to_the_root=lambda: _xgb(X, y, gamma=1e9, tree_method="exact"),
    xgb_leaf_wise=lambda: _xgb(X, y, grow_policy="lossguide", max_depth=0),
    xgb_infinity=lambda: on(_xgb(X, y), infinite()),
    xgb_nullable=lambda: _xgb(nullable(), y),
    xgb_zero_is_missing=lambda: _xgb(_holes(X, 0.0), y, missing=0),
    xgb_bare=lambda: bare_xgb({"objective": "binary:logistic"}, TWO),
    xgb_bare_no_trees=lambda: bare_xgb({"base_score": 2}, rounds=0),
    xgb_bare_early_stopping=lambda: bare_xgb(
        {},
        rounds=30,
        evals=[(xgboost.DMatrix(X, -y), "opposite")],
        early_stopping_rounds=3,
        verbose_eval=False,
    ),
    xgb_bare_aft=lambda: bare_xgb(
        {"objective": "survival:aft"},
        None,
        info={"label_lower_bound": POSITIVE, "label_upper_bound": 2 * POSITIVE},
    ),
)
for goal in [
    "count:poisson",
    "reg:gamma",
    "reg:tweedie",
    "survival:cox",
    "reg:logistic",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:squaredlogerror",
]:
    BUILDERS[f"xgb_{goal.partition(':')[2]}"] = lambda goal=goal: _xgb(
        X, POSITIVE / POSITIVE.max(), objective=goal
    )


@_case
def xgb_categories_reordered():
    case = _xgb(*_data_with_categories(), enable_categorical=True, max_cat_to_onehot=9)
    return on(case, _reordered(case[1]))


@_case
def xgb_categories_outside_ascii():
    table, target = _data_with_categories()
    city = table.city.cat.rename_categories({"ayr": "Zürich", "cork": "東京"})
    return _xgb(table.assign(city=city), target, enable_categorical=True)


@_case
def xgb_odd_codes():
    table, target, seen = with_codes([np.nan, -1, -0.5, 2.7, 500])
    types = {"feature_types": list("qqqqc"), "enable_categorical": True}
    model, _, raw = _xgb(table.to_numpy(), target, **types)
    return model, seen, raw


# ------------------------------------------------------------------------ LightGBM

LGBC = "LGBMClassifier"
BAGGED = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
cases(
    lgb_multiclass=lambda: _lgb(X, THREE, LGBC),
    lgb_one_against_all=lambda: _lgb(X, THREE, LGBC, objective="multiclassova"),
    lgb_two_class_softmax=lambda: then(
        _lgb(X, TWO, LGBC, objective="multiclass", num_class=2), difference
    ),
    lgb_steep_sigmoid=lambda: _lgb(X, TWO, LGBC, sigmoid=2.0),
    lgb_rf_multiclass=lambda: then(_lgb(X, THREE, LGBC, **BAGGED), lambda s: s / 6),
    lgb_dart=lambda: _lgb(X, y, boosting_type="dart", drop_rate=0.5, skip_drop=0),
    lgb_tweedie=lambda: _lgb(X, POSITIVE, objective="tweedie"),
    lgb_square_root=lambda: _lgb(X, y, reg_sqrt=True),
    lgb_custom_objective=lambda: _lgb(X, y, objective=squared_error),
    lgb_ranker=lambda: _lgb(X, THREE, "LGBMRanker", {"group": [30] * 10}),
    lgb_single_leaf=lambda: _lgb(X, y, min_child_samples=N),
    lgb_new_nan=lambda: on(_lgb(X, y), _holes(X)),
    lgb_gaps_ignored=lambda: _lgb(_holes(X), y, use_missing=False),
    lgb_nearly_zero=lambda: on(_lgb(X.round(), y), X * 1e-35),
    lgb_infinity=lambda: on(_lgb(_holes(X), y + 9 * _holes(X).a.isna()), infinite()),
    lgb_nullable=lambda: _lgb(nullable(), y),
    lgb_spaces_in_names=lambda: _lgb(X.add_suffix(" in cm"), y),
    lgb_continued=lambda: _lgb(X, y, fit={"init_model": _lgb(X, -y)[0]}),
)


@_case
def lgb_bare_early_stopping():
    data = lightgbm.Dataset(X[:200], y[:200])
    model = lightgbm.train(
        {"learning_rate": 0.9, "num_leaves": 6, "verbose": -1, "num_threads": 1},
        data,
        valid_sets=[data.create_valid(X[200:], y[200:])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert model.best_iteration < model.num_trees()
    return model, X, model.predict


@_case
def lgb_ordered_categories():
    table, target = _data_with_categories()
    table = table.assign(city=table.city.cat.as_ordered())
    return on(_lgb(table, target), _reordered(table))


@_case
def lgb_odd_codes():
    table, target, seen = with_codes([np.nan, -1, -0.5, 2.7, 500, np.inf])
    small = {"min_data_per_group": 2, "cat_smooth": 1, "min_data_in_bin": 1}
    return on(_lgb(table, target, fit={"categorical_feature": ["e"]}, **small), seen)


# ------------------------------------------------------------------------ CatBoost

CATC = "CatBoostClassifier"


def cat_labelled(**params):
    table, target = _data_with_categories(missing=False)
    case = _cat(table, target, cat_features=["city", "size"], **params)
    city = table.city.cat.rename_categories({"ely": "york"})
    return on(case, table.assign(city=city))


cases(
    cat_binary=lambda: _cat(_holes(X), TWO, CATC),
    cat_multiclass=lambda: _cat(X, THREE, CATC),
    cat_multiclass_nested=lambda: _cat(X, THREE, CATC, grow_policy="Lossguide"),
    cat_two_class_softmax=lambda: then(
        _cat(X, TWO, CATC, loss_function="MultiClass"), difference
    ),
    cat_two_labels=lambda: _cat(X, LABELS, CATC, loss_function="MultiLogloss"),
    cat_two_targets=lambda: _cat(X, PAIR, loss_function="MultiRMSE"),
    cat_uncertainty=lambda: _cat(X, y, loss_function="RMSEWithUncertainty"),
    cat_poisson=lambda: _cat(X, POSITIVE, loss_function="Poisson"),
    cat_new_nan=lambda: on(_cat(X, y), _holes(X)),
    cat_infinity=lambda: on(_cat(_holes(X), y), infinite()),
    cat_unused_columns=lambda: _cat(X.assign(a=1.0), y, ignored_features=["c"]),
    cat_counters=lambda: cat_labelled(max_ctr_complexity=1),
    cat_counters_nested=lambda: cat_labelled(grow_policy="Depthwise"),
    cat_one_hot_nested=lambda: cat_labelled(
        grow_policy="Lossguide", one_hot_max_size=9
    ),
)


@_case
def cat_multiclass_counters():
    table, target = _data_with_categories(missing=False)
    table = table.assign(
        city=table.city.astype(str) + "é", size=table["size"].astype(int)
    )
    params = {"cat_features": ["city", "size"], "max_ctr_complexity": 1}
    return _cat(
        table, pd.Series(_classes(target, 3)).map("xyz".__getitem__), CATC, **params
    )


@_case
def cat_ranker():
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostRanker(iterations=4, depth=10, **quiet)
    return model.fit(X, THREE / 2, group_id=QUERIES), X, model.predict


@_case
def cat_sum_of_models():
    model = catboost.sum_models([_cat(X, y)[0], _cat(X, POSITIVE)[0]], [0.3, 2.0])
    return model, X, model.predict
