"""What each kind of statsmodels fit predicts: which class, from which columns."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from brute import brute_force
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import shapbook as sb

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")

N = 150
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 3)), columns=["a", "b", "c"])
ROWS = X[:6]
BACKGROUND = X[-8:]
AMOUNT = X @ [1, -0.5, 0.2] + RNG.normal(size=N)
EXPOSURE = RNG.uniform(1, 4, N)
COUNT = pd.Series(RNG.poisson(EXPOSURE * np.exp(X["a"] / 2)))
GRADE = pd.Series(np.digitize(AMOUNT, [-0.5, 0.5]) + 1)
WORD = GRADE.map({1: "low", 2: "mid", 3: "high"})
RANKED = WORD.astype(pd.CategoricalDtype(["low", "mid", "high"], ordered=True))
WON = AMOUNT > 0
GROUPS = np.arange(N) % 30
BINOMIAL = sm.families.Binomial()
POISSON = sm.families.Poisson()


def fit(model):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        quiet = isinstance(model, sm.OLS | sm.GLM | sm.MixedLM | sm.PHReg | sm.RLM)
        return model.fit() if quiet else model.fit(disp=0)


def assert_explains(e, function, rows=ROWS, background=BACKGROUND):
    truth = brute_force(lambda table: np.asarray(function(table)), rows, background)
    expected = np.stack([truth[name] for name in rows.columns], axis=1)
    np.testing.assert_allclose(e.values, expected.reshape(e.values.shape), atol=1e-9)


BINARY_TARGETS = {
    "boolean": WON,
    "text": WON.map({True: "yes", False: "no"}),
    "brackets": WON.map({True: "[0, 9]", False: "[-9, 0)"}),
    "categories": WON.map({True: "win", False: "loss"}).astype(
        pd.CategoricalDtype(["win", "loss"])
    ),
    "intervals": pd.cut(AMOUNT, [-9, 0, 9]),
    "numbers": WON * 1,
    "coded numbers": WON + 1,
}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "glm") for name in BINARY_TARGETS),
        ("text", "gee"),
        ("boolean", "cloglog"),
    ],
)
def test_a_binomial_formula_is_about_the_models_own_class(name, kind):
    y = BINARY_TARGETS[name]
    formula = f"{'C(y)' if name == 'coded numbers' else 'y'} ~ a + b + c"
    link = sm.families.links.CLogLog() if kind == "cloglog" else None
    options = {"data": X.assign(y=y), "family": sm.families.Binomial(link)}
    options |= {"groups": GROUPS} if kind == "gee" else {}
    fitted = fit((smf.gee if kind == "gee" else smf.glm)(formula, **options))
    success = fitted.model.endog == 1
    own = y[success].iloc[0]
    named = sb.explain(fitted, ROWS, BACKGROUND).details["output"]
    assert named in (str(own), repr(own))

    probability = fitted.predict(ROWS).to_numpy()
    log_loss = -np.log(np.where(success[:6], probability, 1 - probability))
    squared_error = (success[:6] - probability) ** 2
    for model, asked, expected in [
        (fitted, {}, log_loss),
        (fitted, {"loss": "squared_error"}, squared_error),
        (fitted, {"output": "prediction"}, squared_error),
        (fitted.predict, {"loss": "log_loss"}, log_loss),
    ]:
        e = sb.explain_loss(model, ROWS, y[:6], BACKGROUND, **asked)
        np.testing.assert_allclose(e.predictions, expected)


def test_a_boolean_target_may_be_given_as_numbers_but_text_may_not():
    fitted = fit(smf.glm("y ~ a + b + c", X.assign(y=WON), family=BINOMIAL))
    e = sb.explain_loss(fitted, X, WON * 1, BACKGROUND)
    assert e.predictions.sum() == pytest.approx(-fitted.llf)
    table = X.assign(y=BINARY_TARGETS["text"])
    fitted = fit(smf.glm("y ~ a + b + c", table, family=BINOMIAL))
    with pytest.raises(ValueError, match="classes are 'yes', 'no'"):
        sb.explain_loss(fitted, X, WON * 1, BACKGROUND)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (sm.Logit(WON, X), "True"),
        (sm.Probit(WON * 1, X), "1"),
        (sm.GLM(pd.get_dummies(WON) * 1, X, BINOMIAL), "False"),
        (sm.GLM(pd.DataFrame({"won": WON, "lost": ~WON}) * 1, X, BINOMIAL), "won"),
    ],
)
def test_a_binary_target_without_a_formula(model, own):
    fitted = fit(model)
    assert sb.explain(fitted, ROWS, BACKGROUND).details["output"] == own
    e = sb.explain_loss(fitted, X, WON, BACKGROUND)
    assert e.predictions.sum() == pytest.approx(-fitted.llf)


def test_a_binary_target_once_the_data_is_removed():
    fitted = fit(sm.Logit(WON, X))
    expected = -fitted.model.loglikeobs(fitted.params)[:6]
    fitted.remove_data()
    e = sb.explain_loss(fitted, ROWS, WON[:6], BACKGROUND)
    np.testing.assert_allclose(e.predictions, expected)


def test_proportions_have_no_class():
    proportion = 1 / (1 + np.exp(-AMOUNT))
    fitted = fit(sm.GLM(proportion, X, BINOMIAL))
    assert "output" not in sb.explain(fitted, ROWS, BACKGROUND).details
    e = sb.explain_loss(fitted, X, proportion, BACKGROUND, loss="squared_error")
    np.testing.assert_allclose(e.predictions, (proportion - fitted.predict(X)) ** 2)


@pytest.mark.parametrize(
    ("model", "y", "names"),
    [
        (sm.MNLogit(GRADE, X), GRADE, "1 2 3"),
        (sm.MNLogit(WORD, X), WORD, "high low mid"),
        (sm.MNLogit(WON + 1, X), WON + 1, "1 2"),
        (smf.mnlogit("y ~ a + b + c", X.assign(y=GRADE)), GRADE, "1 2 3"),
        (OrderedModel(GRADE, X), GRADE, "1 2 3"),
        (OrderedModel(RANKED, X), WORD, "low mid high"),
        (OrderedModel.from_formula("y ~ a + b + c", X.assign(y=GRADE)), GRADE, "1 2 3"),
    ],
)
def test_several_classes(model, y, names):
    fitted = fit(model)
    for output in ("raw", "probability", "prediction"):
        e = sb.explain(fitted, ROWS, BACKGROUND, output=output)
        assert (list(e.output_names), e.scale) == (names.split(), "probability")
    assert_explains(e, fitted.predict)
    for given in (fitted, fitted.predict):
        e = sb.explain_loss(given, ROWS, y[:6], X[-1:], loss="log_loss")
        each_row = (
            model.loglikeobs(np.asarray(fitted.params)).reshape(N, -1).sum(axis=1)
        )
        np.testing.assert_allclose(e.predictions, -each_row[:6])


@pytest.mark.parametrize("by_formula", [False, True])
@pytest.mark.parametrize("kind", [sm.NominalGEE, sm.OrdinalGEE])
def test_gee_with_several_classes(kind, by_formula):
    model = kind(GRADE, X, GROUPS, cov_struct=sm.cov_struct.Independence())
    if by_formula:
        model = kind.from_formula("y ~ 0 + a + b + c", GROUPS, X.assign(y=GRADE))
    fitted = model.fit(maxiter=2)
    e = sb.explain(fitted, ROWS.iloc[:, ::-1], BACKGROUND.iloc[:, ::-1])
    assert list(e.output_names) == ["1", "2", "3"]
    own = np.asarray(fitted.fittedvalues).reshape(N, 2)[:6]
    above = 1 - e.predictions.cumsum(axis=1)
    probabilities = e.predictions if kind is sm.NominalGEE else above
    np.testing.assert_allclose(probabilities[:, :2], own)
    np.testing.assert_allclose(e.predictions.sum(axis=1), 1)


FITS = {
    "MNLogit": lambda t: fit(sm.MNLogit(GRADE, t)),
    "OrderedModel": lambda t: fit(OrderedModel(GRADE, t)),
    "MixedLM": lambda t: fit(sm.MixedLM(AMOUNT + GROUPS / 9, t, GROUPS)),
    "robust": lambda t: fit(sm.OLS(AMOUNT, t)).get_robustcov_results(),
    "RLM": lambda t: fit(sm.RLM(AMOUNT, t)),
    "ridge": lambda t: sm.OLS(AMOUNT, t).fit_regularized(alpha=0.1, L1_wt=0),
    "lasso GLM": lambda t: sm.GLM(COUNT, t, POISSON).fit_regularized(alpha=0.01),
    "negative binomial": lambda t: sm.NegativeBinomial(COUNT, t).fit(
        method="nm", disp=0
    ),
    "zero-inflated": lambda t: fit(sm.ZeroInflatedNegativeBinomialP(COUNT, t)),
    "hurdle": lambda t: fit(HurdleCountModel(COUNT, t)),
    "beta": lambda t: fit(BetaModel(1 / (1 + np.exp(-AMOUNT)), t)),
}


@cache
def fitted_on_names(name):
    return FITS[name](X)


@pytest.mark.parametrize("name", FITS)
def test_columns_go_by_name(name):
    fitted = fitted_on_names(name)
    order = ["c", "a", "b"]
    e = sb.explain(fitted, ROWS[order], BACKGROUND[order], output="prediction")
    assert_explains(
        e, lambda t: fitted.predict(t[X.columns]), ROWS[order], BACKGROUND[order]
    )


@pytest.mark.parametrize("name", ["MNLogit", "OrderedModel", "zero-inflated", "beta"])
def test_columns_go_by_name_once_the_data_is_removed(name):
    fitted = FITS[name](X)
    expected = np.asarray(fitted.predict(ROWS))
    fitted.remove_data()
    if name in ("zero-inflated", "beta"):  # They cannot predict, but keep their names.
        with pytest.raises(ValueError, match="'b'"):
            sb.explain(fitted, ROWS[["a", "c"]], BACKGROUND[["a", "c"]])
    else:
        e = sb.explain(fitted, ROWS.iloc[:, ::-1], BACKGROUND.iloc[:, ::-1])
        np.testing.assert_allclose(e.predictions, expected)


@pytest.mark.parametrize("names", [["a", "b", "c"], ["x3", "x1", "x2"]])
@pytest.mark.parametrize(
    "model", [sm.OLS(AMOUNT, X.values), sm.MNLogit(GRADE, X.values)]
)
def test_invented_names_do_not_count(model, names):
    fitted = fit(model)
    table = X.set_axis(names, axis=1)
    e = sb.explain(fitted, table[:6], table[-8:])
    np.testing.assert_allclose(e.predictions, fitted.predict(ROWS.values))


@pytest.mark.parametrize("names", [[0, 1, 2], ["x1", "x2", "x3"]])
def test_a_tables_own_names_count_however_plain(names):
    table = X.set_axis(names, axis=1)
    fitted = fit(sm.OLS(AMOUNT, table))
    e = sb.explain(fitted, table.iloc[:6, ::-1], table.iloc[-8:, ::-1])
    np.testing.assert_allclose(e.predictions, fitted.fittedvalues[:6])


def test_several_targets_go_by_name():
    y = pd.DataFrame({"u": AMOUNT, "v": AMOUNT + RNG.normal(size=N) / 9})
    fitted = fit(sm.OLS(y, X))
    assert list(sb.explain(fitted, ROWS, BACKGROUND).output_names) == ["u", "v"]
    e = sb.explain_loss(fitted, ROWS, y[["v", "u"]][:6], BACKGROUND)
    errors = y.to_numpy() - np.asarray(fitted.predict(X))
    np.testing.assert_allclose(e.predictions, (errors**2).mean(axis=1)[:6])


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (sm.GLM(COUNT, X, POISSON, exposure=EXPOSURE), "exposure"),
        (sm.GLM(COUNT, X, POISSON, offset=EXPOSURE), "offset"),
        (sm.GEE(COUNT, X, GROUPS, family=POISSON, exposure=EXPOSURE), "exposure"),
        (sm.Poisson(COUNT, X, exposure=EXPOSURE), "exposure"),
        (sm.NegativeBinomial(COUNT, X, offset=EXPOSURE), "offset"),
        (sm.ZeroInflatedPoisson(COUNT, X, exposure=EXPOSURE), "exposure"),
        (sm.Logit(WON, X, offset=EXPOSURE), "offset"),
    ],
)
def test_the_loss_of_a_fit_with_an_offset_is_refused(model, name):
    fitted = fit(model)
    y = model.endog[:6]
    table = X.assign(**{name: EXPOSURE})

    def advised(rows):
        return fitted.predict(rows[X.columns], **{name: rows[name]})

    e = sb.explain_loss(advised, table[:6], y, table[-8:])
    np.testing.assert_allclose(e.predictions, (y - fitted.predict()[:6]) ** 2)
    if not isinstance(model, sm.GEE):  # There it fails, in statsmodels 0.14.
        fitted.remove_data()
    for given in (fitted, fitted.predict):
        with pytest.raises(ValueError, match=rf"{name}=X\['{name}'\]"):
            sb.explain_loss(given, ROWS, y, BACKGROUND)


def test_an_exposure_of_one_is_no_offset():
    fitted = fit(sm.GLM(COUNT, X, POISSON, exposure=np.ones(N)))
    e = sb.explain_loss(fitted, ROWS, COUNT[:6], BACKGROUND)
    np.testing.assert_allclose(e.predictions, fitted.resid_response[:6] ** 2)


@pytest.mark.parametrize("kind", ["table", "formula", "regularised"])
def test_cox_regression(kind):
    time = np.exp(AMOUNT)
    model = sm.PHReg(time, X)
    if kind == "formula":
        model = smf.phreg("time ~ a + b + c", X.assign(time=time))
    fitted = model.fit_regularized(alpha=0.01) if kind == "regularised" else fit(model)
    coefficients = pd.Series(np.asarray(fitted.params), X.columns)
    given = ROWS.iloc[:, ::-1], BACKGROUND.iloc[:, ::-1]
    raw = sb.explain(fitted, *given)
    assert (raw.scale, raw.method) == ("log-hazard", "linear")
    assert_explains(raw, lambda t: t @ coefficients, *given)
    ratio = sb.explain(fitted, *given, output="prediction")
    assert_explains(ratio, lambda t: np.exp(t @ coefficients), *given)


def advised_function(fitted, cause, **names):
    """The function that the refusal of `fitted` offers."""
    with pytest.raises(TypeError, match=cause) as refusal:
        sb.explain(fitted, ROWS, BACKGROUND)
    return eval(str(refusal.value).split("`")[1], {"results": fitted, **names})


@pytest.mark.parametrize(
    "fitted",
    [
        lambda: fit(sm.tsa.SARIMAX(AMOUNT, X)),
        lambda: sm.tsa.AutoReg(AMOUNT, 1, exog=X).fit(),
        lambda: sm.RecursiveLS(AMOUNT, X).fit(),
    ],
)
def test_a_time_series_is_refused_with_a_way_out(fitted):
    fitted = fitted()
    e = sb.explain(advised_function(fitted, "span of time"), X[:1], X[-1:])
    expected = (X.iloc[0] - X.iloc[-1]) * fitted.params[X.columns]
    np.testing.assert_allclose(e.values[0], expected)


def test_other_time_series_are_refused():
    for model in (sm.tsa.VAR(X), sm.tsa.UnobservedComponents(AMOUNT, "llevel")):
        with pytest.raises(TypeError, match="span of time"):
            sb.explain(model.fit(), ROWS, BACKGROUND)


def test_a_predict_that_needs_more_than_the_table_is_refused_with_a_way_out():
    splines = sm.gam.BSplines(X[["c"]], df=[5], degree=[3])
    additive = fit(sm.GLMGam(AMOUNT, X[["a", "b"]], smoother=splines))
    inflated = fit(sm.ZeroInflatedPoisson(COUNT, X[["a", "b"]], X[["c"]]))
    conditional = fit(ConditionalLogit(WON * 1, X, groups=GROUPS))
    names = dict.fromkeys(["linear", "columns"], ["a", "b"])
    names |= dict.fromkeys(["smooth", "inflation_columns"], ["c"])
    for fitted, cause, expected in [
        (additive, "smooth columns", additive.fittedvalues),
        (inflated, "exog_infl", inflated.predict()),
        (conditional, "no predict", X @ conditional.params),
    ]:
        e = sb.explain(advised_function(fitted, cause, **names), ROWS, BACKGROUND)
        np.testing.assert_allclose(e.predictions, expected[:6])
