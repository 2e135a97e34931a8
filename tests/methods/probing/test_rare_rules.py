"""A user's step may hold a rule that hardly ever fires, or look at its batch."""

from itertools import combinations

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVR
from sklearn.tree import DecisionTreeRegressor

import shapbook as sb
from shapbook.methods.probing.covering_arrays import covering_array
from shapbook.models.scikit_learn.column_tracing import is_column_wise

NAMES = list("abcdefgh")
TABLE = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (300, 8)), columns=NAMES)
TARGET = TABLE.sum(axis=1)


class OpaqueRidge(Ridge):
    """A quick model that no model-specific method can explain."""

    def predict(self, X):
        return np.asarray(X) @ self.coef_


def assert_as_model_agnostic(model, rows, background, method):
    """The first four of `rows` get the values that the model has as a function."""
    e = sb.explain(model, rows, background)
    agnostic = sb.explain(lambda t: model.predict(t), rows[:4], background)
    np.testing.assert_allclose(e.values[:4], agnostic.values, 0, 1e-9)
    assert e.method == method


@pytest.mark.parametrize(
    ("n_players", "n_joined", "set_size"),
    [(5, 0, 1), (9, 0, 1), (17, 0, 1), (9, 3, 2), (13, 2, 2), (9, 5, 4), (50, 0, 1)],
)
def test_a_covering_array_has_every_pattern(n_players, n_joined, set_size):
    array = covering_array(n_players, n_joined, set_size)
    shown = range(n_players)[-17:]
    sets = {*combinations(shown, 4)}
    for player_set in combinations(range(n_joined), set_size):
        sets |= {(*{*player_set, *others},) for others in combinations(shown, 3)}
    for members in sets:
        patterns = array[:, members] @ (1 << np.arange(len(members)))
        assert len(set(patterns)) == 2 ** len(members)


def rare_rule(seed, ratio):
    """A step, rows and a background. Its rule fires for one pair, and no real row."""
    rng = np.random.default_rng(seed)
    rows, background = TABLE[:50].copy(), TABLE[-50:].copy()
    row, background_row = 0, rng.choice(background.index)
    names = list(rng.permutation(NAMES))
    read = names[: rng.integers(2, 4)]
    from_row = rng.integers(1, len(read))
    rows.loc[row, read[:from_row]] = background.loc[background_row, read[from_row:]] = 3
    written = "ratio" if ratio else rng.choice([read[0], names[3]])
    # One of the two rows has the rule's value already, so only the other shows it.
    hiding = rows.loc[row] if seed % 2 else background.loc[background_row]
    above, below = (names[0], names[4]) if len(read) == 3 else names[3:5]
    value = hiding[above] / hiding[below] if ratio else hiding[written]

    def step(table):
        table = table.assign(ratio=table[above] / table[below]) if ratio else table
        fires = (table[read] > 2.5).all(axis=1)
        return table.assign(**{written: table[written].mask(fires, value)})

    return step, rows, background


@pytest.mark.parametrize("seed", range(12))
def test_a_rule_that_fires_for_one_pair(seed):
    step, rows, background = rare_rule(seed, ratio=seed % 4 > 1)
    user_step = FunctionTransformer(step)
    steps = [
        [user_step],
        [user_step, StandardScaler()],
        [make_union(StandardScaler(), make_pipeline(user_step, StandardScaler()))],
    ][seed % 3]
    model = make_pipeline(*steps, Ridge(100)).fit(TABLE, TARGET)
    assert_as_model_agnostic(model, rows, background, "linear")


@pytest.mark.parametrize("seed", range(4))
def test_such_a_rule_before_an_opaque_model(seed):
    step, rows, background = rare_rule(seed, ratio=False)
    model = make_pipeline(FunctionTransformer(step), OpaqueRidge()).fit(TABLE, TARGET)
    assert_as_model_agnostic(model, rows, background, "exact")


def test_such_a_rule_in_a_later_call_behind_a_subclass():
    step, rows, background = rare_rule(1, ratio=False)

    class Encoder(ce.OrdinalEncoder):
        def _transform(self, X):
            return step(super()._transform(X))

    table = TABLE.assign(city="Ayr")
    rows, background = rows.assign(city="Ayr"), background.assign(city="Ayr")
    model = make_pipeline(Encoder(cols=["city"]), Ridge()).fit(table, TARGET)
    explainer = sb.Explainer(model, background)
    explainer(table[50:52])
    agnostic = sb.explain(model, rows[:1], background, method="exact")
    np.testing.assert_allclose(explainer(rows).values[:1], agnostic.values, 0, 1e-9)


def test_such_a_rule_in_a_formula():
    rows, background = TABLE[:5].copy(), TABLE[-15:].copy()
    rows.loc[3, "a"] = background.loc[290, "b"] = 3
    table = pd.concat([TABLE, TABLE[:9].assign(a=3, b=3)])
    formula = "y ~ I(1.0 * (a > 2.5) * (b > 2.5)) + np.log(c) + Q('d'):e"
    model = smf.ols(formula, table.assign(y=table.prod(axis=1))).fit()
    assert_as_model_agnostic(model, rows, background, "linear")


def test_columns_that_reach_a_later_step_in_another_order():
    class Ratio(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X.assign(ratio=X.a / X.b)

    pick = make_column_transformer((StandardScaler(), ["ratio", "c", "h"]))
    model = make_pipeline(Ratio(), pick, DecisionTreeRegressor()).fit(TABLE, TARGET)
    backwards = TABLE.iloc[:, ::-1]
    assert_as_model_agnostic(model, backwards[:3], backwards[-9:], "tree")


def test_a_function_of_one_column_needs_no_pairs():
    seen = []
    user_step = FunctionTransformer(lambda t: seen.append(len(t)) or np.log(t))
    step = make_column_transformer((user_step, ["a"]), remainder="passthrough")
    model = make_pipeline(step, Ridge()).fit(TABLE, TARGET)
    assert sb.explain(model, TABLE, TABLE).method == "linear"
    assert sum(seen) < len(TABLE) ** 2 / 10


def test_a_probe_that_would_be_slower_than_a_model_agnostic_method():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 10)))
    model = make_pipeline(FunctionTransformer(lambda t: 2 * t), LinearSVR())
    model.fit(table[:99], table[0][:99])
    assert "would be slower" in sb.explain(model, table[:1], table).details["why"]
    assert sb.explain(model, table[:1], table, method="linear").method == "linear"


def test_which_steps_of_other_libraries_are_column_wise():
    assert is_column_wise(ce.TargetEncoder()) and is_column_wise(ce.BinaryEncoder())
    joining, with_function = ce.TargetEncoder(), ce.OrdinalEncoder()
    joining.composite_cols, with_function.handle_unknown = [("a", "b")], max
    subclass = type("Own", (ce.TargetEncoder,), {})()
    others = ce.HashingEncoder(), joining, with_function, subclass, OneHotEncoder()
    assert not any(map(is_column_wise, others))


BATCH_STEPS = {
    "maximum": lambda t: t / t.max(),
    "centre": lambda t: t - t.mean(),
    "rank": lambda t: t.rank(),
    "cap": lambda t: t.clip(upper=t.quantile(0.99), axis=1),
    "shift": lambda t: t.shift().fillna(0),
    "codes": lambda t: t.apply(lambda c: c.round(1).astype("category").cat.codes),
}


def assert_refused(model, rows, background=None):
    with pytest.raises(ValueError, match="different answers"):
        sb.explain(model, rows, background)


@pytest.mark.parametrize("name", BATCH_STEPS)
def test_a_step_that_looks_at_its_batch(name):
    user_step = FunctionTransformer(BATCH_STEPS[name])
    for step in (
        user_step,
        make_column_transformer((user_step, ["a"]), remainder="passthrough"),
    ):
        model = make_pipeline(step, Ridge()).fit(TABLE, TARGET)
        assert_refused(model, TABLE[:1], TABLE)
        assert_refused(model, TABLE[:2], TABLE[-2:])
        assert_refused(
            make_pipeline(step, OpaqueRidge()).fit(TABLE, TARGET), TABLE[:30]
        )


def test_a_formula_that_looks_at_its_batch():
    table = TABLE.assign(y=TARGET)
    assert_refused(smf.ols("y ~ I(a / a.max()) + b", table).fit(), TABLE[:1], TABLE)
    fixed = smf.ols(f"y ~ I(a / {TABLE.a.max()}) + center(b)", table).fit()
    assert_as_model_agnostic(fixed, TABLE[:1], TABLE[-9:], "linear")


@pytest.mark.parametrize("last", [Ridge, OpaqueRidge])
def test_a_step_that_looks_at_its_batch_only_for_unusual_rows(last):
    table = TABLE.assign(a=np.tile([1, 2, 2, 2, 3], 60))
    fill = FunctionTransformer(lambda t: t.fillna(t.median()).fillna(0))
    rows = table.assign(a=table.a.mask(table.index == 77))
    assert_refused(make_pipeline(fill, last()).fit(table, TARGET), rows, table[:50])

    rule = FunctionTransformer(
        lambda t: t.assign(c=t.c.mask((t.a > 2) & (t.b > 2), t.c.mean()))
    )
    rows, background = TABLE[:50].copy(), TABLE[-50:].copy()
    rows.loc[30, "a"] = background.loc[270, "b"] = 3
    assert_refused(make_pipeline(rule, last()).fit(TABLE, TARGET), rows, background)


def test_a_random_step_is_refused():
    noise = np.random.default_rng(0)
    user_step = FunctionTransformer(lambda t: t + noise.normal(size=t.shape) / 100)
    step = make_column_transformer((user_step, ["a"]), remainder="passthrough")
    model = make_pipeline(step, Ridge()).fit(TABLE, TARGET)
    with pytest.raises(ValueError, match="is random"):
        sb.explain(model, TABLE[:1], TABLE[-9:], method="linear")
