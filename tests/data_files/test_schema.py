"""A file's copy of a table is explained as the table is, or refused with the cause."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)

import shapbook as sb
from shapbook.data_files import FileFormat
from shapbook.data_files.labels import HashedLabels
from shapbook.data_files.reading import open_table
from shapbook.data_files.schema import schema_for

N_ROWS = 120
N_BACKGROUND = 8
# Pairs of formats, for the data and the background.
FORMATS = [
    ("csv", "csv"),
    ("xlsx", "xlsx"),
    ("parquet", "parquet"),
    ("csv", "parquet"),
    ("parquet", "csv"),
]


def draw(labels, seed):
    """A column that has each of `labels` equally often."""
    picks = np.random.default_rng(seed).permutation(N_ROWS) % len(labels)
    kinds = {type(label) for label in labels}
    is_plain = len(kinds) == 1 or kinds == {str, float}
    return pd.Series([labels[i] for i in picks], dtype=None if is_plain else object)


def category(labels, seed, ordered=False):
    """A categorical column whose codes follow the order of `labels`."""
    return pd.Categorical(draw(labels, seed), labels, ordered)


def table(**columns):
    """A table with a column of floats and `columns`, and a target made of all."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=N_ROWS).round(3), **columns})
    y = X["size"].to_numpy().copy()
    for name in columns:
        codes, labels = pd.factorize(X[name].map(repr))
        y += 2 * rng.permutation(len(labels))[codes]
    return X, y


def write(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False)
    return open_table(path, FileFormat())


@pytest.fixture
def read(tmp_path):
    """Saves two tables, and gives the schema and the data's batches as DataFrames."""

    def read(
        model, rows, background, formats=FORMATS[0], kept=(), max_rows=7, **options
    ):
        data = write(rows, tmp_path / f"data.{formats[0]}")
        stored = write(background, tmp_path / f"background.{formats[1]}")
        schema = schema_for(model, data, stored, list(kept), FileFormat(), **options)
        batches = data.batches(schema.columns_of(data), max_rows)
        return schema, [schema.frame(batch) for batch in batches]

    return read


@pytest.fixture
def check(read):
    """Holds the values for copies in each format against those for the table itself."""

    def check(model, X, rows=None, formats=FORMATS, **options):
        rows = X[-14:] if rows is None else rows
        background = X[:N_BACKGROUND]
        expected = sb.explain(model, rows, background, **options).values
        for pair in formats:
            schema, frames = read(model, rows.iloc[:, ::-1], background, pair)
            for frame in frames:
                assert repr(frame.dtypes.tolist()) == repr(frames[0].dtypes.tolist())
            explainer = sb.Explainer(model, schema.background(), **options)
            values = np.concatenate([explainer(frame).values for frame in frames])
            np.testing.assert_allclose(values, expected, atol=1e-9, err_msg=str(pair))

    return check


def with_cell(X, name, cell):
    """Five rows of a table, with `cell` in the fourth: row 5 of a CSV file."""
    rows = X[:5].astype({name: object})
    rows.loc[3, name] = cell
    return rows


def encoded(X, y, encoder=None, final=None):
    """A pipeline that encodes every column but the first."""
    encoder = encoder or OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (encoder, list(X.columns[1:])), remainder=StandardScaler()
    )
    return make_pipeline(columns, final or Ridge()).fit(X, y)


# XGBoost


def xgboost_model(X, y, **options):
    xgboost = pytest.importorskip("xgboost")
    options = {"n_estimators": 6, "enable_categorical": True, "n_jobs": 1, **options}
    return xgboost.XGBRegressor(**options).fit(X, y).get_booster()


def stores_labels():
    return hasattr(pytest.importorskip("xgboost").Booster, "get_categories")


def without_labels(booster):
    """A booster as a release before 3.1 would have saved it."""
    dump = json.loads(booster.save_raw("json"))
    empty = {"enc": [], "feature_segments": [], "sorted_idx": []}
    dump["learner"]["gradient_booster"]["model"]["cats"] = empty
    return type(booster)(model_file=bytearray(json.dumps(dump), "utf-8"))


def test_xgboost_gets_the_codes_of_its_fit(check, read):
    if not stores_labels():
        pytest.skip("This XGBoost stores no labels")
    X, y = table(
        zip=category(["20500", "NA", "01234"], 1),
        floor=draw([10, 1, 2], 2).astype("int16").astype("category"),
        city=category(["München", "Berlin", "Köln"], 3),
        member=draw([True, False], 4),
    )
    model = xgboost_model(X, y)
    X.loc[N_ROWS - 1, "zip"] = np.nan
    check(model, X)
    with pytest.raises(ValueError, match=r"row 5, column 'zip'.*takes no other"):
        read(model, with_cell(X, "zip", "99999"), X)


@pytest.mark.parametrize("formats", [("csv", "csv"), ("parquet", "parquet")])
@pytest.mark.parametrize("labels", [["b", "c", "a"], [1, 2, 3], [2, 0, 1]])
def test_labels_that_xgboost_has_not_stored_are_never_guessed(read, formats, labels):
    X, y = table(kind=category(labels, 1))
    model = without_labels(xgboost_model(X, y))
    with pytest.raises(ValueError, match="'kind'.*would be a guess"):
        read(model, X, X, formats)

    codes = X.assign(kind=X["kind"].cat.codes)
    options = {"as_numbers": ["kind"], "max_rows": N_ROWS}
    schema, (frame,) = read(model, codes, codes, formats, **options)
    values = sb.explain(model, frame, schema.background()).values
    np.testing.assert_allclose(values, sb.explain(model, X, X).values, atol=1e-9)
    with pytest.raises(ValueError, match="'kind' as the codes.*'-1'"):
        read(model, with_cell(codes, "kind", -1), codes, formats, **options)


def test_xgboost_that_was_fitted_on_an_array_takes_codes(check):
    X, y = table(kind=draw([0, 1, 5], 1))
    check(xgboost_model(X.to_numpy(), y, feature_types=["q", "c"]), X)


def test_a_label_that_xgboost_has_cut_off_is_never_guessed(read):
    xgboost = pytest.importorskip("xgboost")
    if not xgboost.__version__.startswith(("3.1.", "3.2.")):
        pytest.skip("This XGBoost cuts no labels")
    X, y = table(city=category(["東京", "b", "a"], 1))
    with pytest.raises(ValueError, match="lost some labels of 'city'"):
        read(xgboost_model(X, y), X, X)


# LightGBM


def lightgbm_model(X, y, **options):
    lightgbm = pytest.importorskip("lightgbm")
    settings = {"min_data_in_leaf": 3, "min_data_per_group": 3, "cat_smooth": 1}
    settings |= {"verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y, **options), 6)
    return lightgbm.Booster(model_str=booster.model_to_string())


def test_lightgbm_gets_the_codes_of_its_fit(check):
    X, y = table(
        **{"post code": category(["20500", "NA", "01234"], 1)},
        floor=category([10, 1, 2], 2),
        rate=category([0.5, 0.1], 3),
        member=category([True, False], 4),
    )
    model = lightgbm_model(X, y)
    X["post code"] = X["post code"].cat.add_categories("99999")
    X.loc[N_ROWS - 1, "post code"] = "99999"
    X.loc[N_ROWS - 2, ["floor", "member"]] = np.nan
    check(model, X)


@pytest.mark.parametrize("declared", ["auto", ["rooms", "floor"]])
def test_lightgbm_finds_the_column_of_each_list_of_labels(check, declared):
    X, y = table(
        flag=draw([0, 1], 1),
        grade=category(["low", "mid", "high"], 2, ordered=True),
        rooms=draw([0, 1, 2], 3),
        floor=category([3, 1, 2], 4, ordered=declared == "auto"),
    )
    check(lightgbm_model(X, y, categorical_feature=declared), X, formats=FORMATS[:3:2])


def test_lightgbm_is_refused_if_a_list_of_labels_fits_two_columns(read):
    X, y = table(rooms=draw([0, 1, 2], 1), floor=category([2, 0, 1], 2, ordered=True))
    for declared in ("auto", ["rooms"]):
        model = lightgbm_model(X, y, categorical_feature=declared)
        with pytest.raises(ValueError, match="'rooms'.*'floor'.*--as-numbers"):
            read(model, X, X)
        _, (frame,) = read(model, X, X, max_rows=N_ROWS, as_numbers=["rooms"])
        assert np.array_equal(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="No column can hold"):
        read(model, X, X, as_numbers=["rooms", "floor"])


def test_lightgbm_gets_its_own_codes_or_is_refused_however_it_was_fitted(read):
    pools = [[0, 1], [0, 1, 2], [1, 2, 3], [2, 0, 1], [1, 2], ["a", "b"], ["1", "0"]]
    rng = np.random.default_rng(0)
    n_read = 0
    for _ in range(40):
        columns = {}
        for seed, name in enumerate("abcd"):
            labels = pools[rng.integers(len(pools))]
            if isinstance(labels[0], str) or rng.random() < 0.5:
                columns[name] = category(labels, seed, ordered=rng.random() < 0.3)
            else:
                columns[name] = draw(labels, seed)
        X, y = table(**columns)
        declared = [name for name in columns if rng.random() < 0.4] or "auto"
        model = lightgbm_model(X, y, categorical_feature=declared)
        rows = X[: rng.choice([3, 30])]
        plain = rows.select_dtypes("number").columns.tolist()
        for as_numbers in ([], plain):
            try:
                _, (frame,) = read(
                    model, rows, rows, max_rows=30, as_numbers=as_numbers
                )
            except ValueError as error:
                assert "does not record" in str(error)
                assert not as_numbers
            else:
                assert np.array_equal(model.predict(frame), model.predict(rows))
                n_read += not as_numbers
    assert n_read > 20


def test_codes_in_place_of_labels_do_not_move_a_list_to_another_column(read):
    X, y = table(flag=draw([0, 1], 1), zip=category(["20500", "10115", "80331"], 2))
    model = lightgbm_model(X, y)
    codes = X.assign(zip=X["zip"].cat.codes)
    with pytest.raises(ValueError, match="No column can hold"):
        read(model, codes, codes, as_numbers=["zip"])
    with pytest.raises(ValueError, match="column 'zip'.*looks like a code"):
        read(model, codes, codes)


def test_lightgbm_at_the_end_of_a_pipeline(check):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = table(flag=draw([0, 1], 1), grade=category(["b", "a"], 2, ordered=True))
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), remainder="passthrough"
    )
    final = lightgbm.LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1)
    model = make_pipeline(columns.set_output(transform="pandas"), final).fit(X, y)
    check(model, X, formats=FORMATS[:1])


def test_a_label_that_lightgbm_never_saw_keeps_its_name(read):
    X, y = table(city=category(["Rome", "Oslo"], 1))
    _, frames = read(lightgbm_model(X, y), with_cell(X, "city", "Bern"), X, max_rows=2)
    assert frames[0]["city"].cat.categories.tolist() == ["Rome", "Oslo", "Bern"]
    assert frames[1]["city"][1] == "Bern"


# CatBoost


def catboost_model(X, y, **options):
    catboost = pytest.importorskip("catboost")
    model = catboost.CatBoostRegressor(
        iterations=30,
        depth=3,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        cat_features=list(X.columns[1:]),
        **options,
    )
    return model.fit(X, y)


def test_catboost_hashes_the_texts_of_its_fit(check):
    X, y = table(
        agent=draw(["007", "12", "NA", "7.0"], 1),
        floor=draw([10, 1, 2], 2),
        member=draw([True, False], 3),
    )
    model = catboost_model(X, y)
    X.loc[N_ROWS - 1, "agent"] = "new"
    check(model, X)


@pytest.mark.parametrize("one_hot_max_size", [2, 10])
def test_catboost_refuses_near_misses_and_missing_labels(read, one_hot_max_size):
    X, y = table(agent=draw(["007", "Bond", "12"], 1))
    model = catboost_model(X, y, one_hot_max_size=one_hot_max_size)
    for cell, cause in [
        ("7", "'007'"),
        ("bond ", "'Bond'"),
        ("12.0", "'12'"),
        (None, "missing value"),
    ]:
        with pytest.raises(ValueError, match=f"row 5, column 'agent'.*{cause}"):
            read(model, with_cell(X, "agent", cell), X)


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        ("McDonald", "Mcdonald"),
        ("7.50", "7.5"),
        ("000000000042", "42"),
        ("True", "1"),
        ("nan", "NA"),
    ],
)
def test_catboost_refuses_other_spellings_of_a_label(read, label, cell):
    X, y = table(agent=draw([label, "Bond", "12"], 1))
    with pytest.raises(ValueError, match=f"row 5, column 'agent'.*'{label}'"):
        read(catboost_model(X, y), with_cell(X, "agent", cell), X)


def test_a_boolean_is_refused_if_catboost_shows_none_of_its_labels():
    labels = HashedLabels(lambda texts: set(), shows_its_labels=False)

    def refusal(position, cause):
        return ValueError(cause)

    assert labels.match(["Rome", "7"], False, refusal) == ["Rome", "7"]
    for cell in ("True", "7.0"):
        with pytest.raises(ValueError, match="a text or for an integer"):
            labels.match([cell], False, refusal)


# scikit-learn


def test_an_encoder_gets_labels_of_the_types_of_its_fit(check):
    X, y = table(
        zip=draw(["20500", "01234", np.nan], 1),
        country=draw(["NA", "NZ", None], 2),
        floor=draw([10, 1, 2], 3),
        member=draw([True, False], 4),
        rate=draw([0.1, 0.7], 5).astype("float32"),
    )
    model = encoded(X, y)
    X.loc[N_ROWS - 1, ["zip", "floor"]] = ["99999", 77]
    check(model, X, formats=[pair for pair in FORMATS if "xlsx" not in pair])


@pytest.mark.parametrize("missing", [np.nan, None, "?"])
def test_labels_are_found_behind_an_imputer(check, missing):
    X, y = table(zip=draw(["20500", "10115", missing], 1).astype(object))
    imputer = SimpleImputer(missing_values=missing, strategy="constant")
    encoder = make_pipeline(imputer, OrdinalEncoder())
    check(encoded(X, y, encoder), X)


def test_integers_and_texts_share_an_imputer(check):
    X, y = table(floor=draw([1, 2, np.nan], 1), city=draw(["Rome", "Oslo"], 2))
    imputer = SimpleImputer(strategy="most_frequent")
    check(encoded(X, y, make_pipeline(imputer, OneHotEncoder())), X)


def test_numbers_that_an_encoder_knows_as_objects(check):
    X, y = table(floor=draw([1, 2, None], 1), member=draw([True, False, np.nan], 2))
    check(encoded(X, y), X, formats=FORMATS[:3:2])


def test_a_missing_value_that_the_model_would_fail_on_is_placed(read):
    X, y = table(floor=draw([1, 2], 1))
    rows = with_cell(X, "floor", None)
    with pytest.raises(ValueError, match="row 5, column 'floor'.*missing value"):
        read(make_pipeline(StandardScaler(), Ridge()).fit(X, y), rows, X)
    with pytest.raises(ValueError, match="row 5, column 'floor'.*infinite"):
        read(Ridge().fit(X, y), with_cell(X, "floor", np.inf), X)
    for strategy in ("mean", "constant"):
        model = make_pipeline(SimpleImputer(strategy=strategy), Ridge()).fit(X, y)
        assert np.isnan(read(model, rows, X)[1][0]["floor"][3])


def test_text_is_refused_for_a_model_that_was_fitted_on_codes(read):
    X, y = table(city=draw(["Rome", "Oslo"], 1))
    model = Ridge().fit(X.assign(city=X["city"] == "Rome"), y)
    with pytest.raises(ValueError, match="row 2, column 'city'.*those same codes"):
        read(model, X, X)


def test_histogram_boosting(check):
    X, y = table(zip=category(["20500", "10115", "NA"], 1), floor=category([9, 1], 2))
    model = HistGradientBoostingRegressor(
        max_iter=5, min_samples_leaf=3, categorical_features="from_dtype"
    )
    check(model.fit(X, y), X)


@pytest.mark.parametrize("wrapper", ["vote", "search", "calibration"])
def test_labels_are_found_inside_a_meta_estimator(read, wrapper):
    X, y = table(zip=draw(["20500", "10115"], 1))
    if wrapper == "vote":
        model = VotingRegressor([("a", encoded(X, y)), ("b", encoded(X, y))]).fit(X, y)
    elif wrapper == "search":
        model = GridSearchCV(encoded(X, y), {"ridge__alpha": [1]}, cv=2).fit(X, y)
    else:
        inner = encoded(X, y > 1, final=LogisticRegression())
        model = CalibratedClassifierCV(inner, cv=2).fit(X, y > 1)
    pd.testing.assert_frame_equal(read(model, X, X)[0].background(), X)


@pytest.mark.parametrize("name", ["OneHotEncoder", "TargetEncoder", "CountEncoder"])
def test_category_encoders(check, name):
    encoders = pytest.importorskip("category_encoders")
    X, y = table(zip=draw(["20500", "20500", "10115"], 1), floor=draw([1, 1, 5], 2))
    encoder = getattr(encoders, name)(cols=["zip", "floor"])
    check(make_pipeline(encoder, Ridge()).fit(X, y), X, formats=FORMATS[:1])


def test_a_vectorizer_takes_an_empty_cell_for_an_empty_text(check):
    X, y = table(note=draw(["good stay", "", "404", "NA"], 1))
    columns = make_column_transformer(
        (CountVectorizer(), "note"), remainder="passthrough"
    )
    check(make_pipeline(columns, Ridge()).fit(X, y), X, formats=FORMATS[:3])


def fill_gaps(X):
    return X.fillna({"zip": "none"})


def test_labels_behind_a_function_show_that_digits_are_text(read):
    X, y = table(zip=draw(["20500", "10115"], 1))
    model = make_pipeline(FunctionTransformer(fill_gaps), encoded(X, y)).fit(X, y)
    assert read(model, X, X)[1][0]["zip"].tolist() == X["zip"][:7].tolist()
    with pytest.raises(ValueError, match="row 5, column 'zip'.*category '20500'"):
        read(model, with_cell(X, "zip", "20500.0"), X)


def as_text(X):
    return X.astype(str)


def test_labels_behind_a_function_show_that_whole_numbers_are_floats(read):
    X, y = table(rate=draw([1.0, 2.0], 1))
    model = encoded(X, y, make_pipeline(FunctionTransformer(as_text), OneHotEncoder()))
    assert read(model, X, X, ("xlsx", "xlsx"))[1][0]["rate"].dtype == float


def parts_of(X):
    parts = [X["day"].dt.hour, X["visits"] * 1.0, X["city"].cat.codes]
    return np.column_stack([X["size"], *parts])


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_the_background_says_what_a_function_takes(check, zone):
    days = pd.date_range("2024-01-30", periods=N_ROWS, freq="7h", tz=zone)
    X, y = table(day=days, visits=draw([1, 2], 1), city=category(["b", "c", "a"], 2))
    model = make_pipeline(FunctionTransformer(parts_of), Ridge()).fit(X, y)
    check(model, X, formats=FORMATS[2:4])


def test_a_late_fraction_or_gap_gives_every_batch_floats(read):
    X, y = table(visits=draw([1, 2], 1), member=draw([True, False], 2))
    model = make_pipeline(FunctionTransformer(np.asarray), Ridge()).fit(X, y)
    rows = with_cell(with_cell(X, "visits", 1.5), "member", None)
    _, frames = read(model, rows, X, max_rows=2)
    assert {frame["visits"].dtype.name for frame in frames} == {"float64"}
    assert {frame["member"].dtype.name for frame in frames} == {"object"}
    assert frames[1]["visits"][1] == 1.5


def test_sampled_values_are_those_of_the_table(check):
    X, y = table(
        zip=draw(["20500", "01234", np.nan], 1),
        floor=draw([10, 1, 2], 2),
        **{f"flag{i}": draw([True, False], i) for i in range(3, 8)},
    )
    model = encoded(X, y, final=KNeighborsRegressor())
    check(model, X, rows=X[-8:], formats=FORMATS[:3], method="permutation", budget=40)


@pytest.mark.parametrize("step", [MinMaxScaler(), SimpleImputer()])
def test_text_is_read_as_float32_for_a_step_that_was_fitted_on_that(check, step):
    X, y = table(rate=draw([0.1, 0.2, 0.3, 0.7], 1))
    X = X.astype("float32")
    final = pytest.importorskip("xgboost").XGBRegressor(n_estimators=6, n_jobs=1)
    model = make_pipeline(step, StandardScaler(), final).fit(X, y)
    check(model, X, formats=FORMATS[:1])


def test_a_label_that_a_workbook_has_rounded(check):
    X, y = table(rate=draw([0.1 + 0.2, 2.5], 1))
    check(encoded(X, y), X, formats=FORMATS[1:2])


def test_stored_types_of_numbers(read):
    X, y = table(
        narrow=draw([0.1, 0.7], 1).astype("float32"),
        nullable=draw([1, 2], 2).astype("Int64"),
        price=draw([Decimal("0.10"), Decimal("2.35")], 3),
        member=draw([True, False], 4),
    )
    model = HistGradientBoostingRegressor(max_iter=1).fit(X.astype(float), y)
    X.loc[3, "nullable"] = pd.NA
    expected = X.astype({"nullable": float, "price": float})
    for formats in FORMATS[2:]:
        schema, (frame,) = read(model, X, X, formats, max_rows=N_ROWS)
        pd.testing.assert_frame_equal(frame, expected, check_exact=True)
        pd.testing.assert_frame_equal(schema.background(), expected, check_exact=True)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("berlin", "category 'Berlin'"),
        (" Berlin", "category 'Berlin'"),
        ("Ko\u0308ln", "category 'Köln'"),
        ("1", "looks like a code"),
    ],
)
def test_a_near_miss_does_not_pass_as_an_unknown_label(read, cell, cause):
    X, y = table(city=draw(["Berlin", "Köln"], 1))
    with pytest.raises(ValueError, match=f"data.csv, row 5, column 'city'.*{cause}"):
        read(encoded(X, y), with_cell(X, "city", cell), X)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_lost_leading_zeros_are_refused(read, suffix):
    X, y = table(zip=draw(["20500", "01234"], 1))
    with pytest.raises(ValueError, match="column 'zip'.*category '01234'"):
        read(encoded(X, y), X.astype({"zip": int}), X, (suffix, "parquet"))


def test_an_empty_cell_that_may_be_two_labels_is_refused(read):
    X, y = table(city=draw(["Rome", "", np.nan], 1))
    with pytest.raises(ValueError, match="missing value or an empty text"):
        read(encoded(X, y), X, X)


def test_an_empty_cell_is_the_empty_label_if_no_value_was_missing(check):
    X, y = table(city=draw(["Rome", ""], 1))
    check(encoded(X, y), X, formats=FORMATS[:3])


def test_a_column_that_the_model_drops_may_hold_anything(read):
    X, y = table(day=draw(["01/02/2024", "03/04/2024"], 1))
    columns = make_column_transformer(("passthrough", ["size"]))
    schema, _ = read(make_pipeline(columns, Ridge()).fit(X, y), X, X)
    assert schema.notes == []


def test_statsmodels(check):
    formulas = pytest.importorskip("statsmodels.formula.api")
    X, y = table(city=draw(["Rome", "Oslo"], 1), floor=draw([1, 5], 2))
    model = formulas.ols("y ~ size + city + C(floor)", X.assign(y=y)).fit()
    check(model, X, rows=X[-14:], formats=FORMATS[:1])


# Names


def test_other_columns_are_ignored_with_a_note(read):
    X, y = table(**{"Café": draw([1, 2], 1)})
    rows = X.assign(id="007", price=y).rename(columns={"Café": "Cafe\u0301"})
    schema, frames = read(Ridge().fit(X, y), rows, X, kept=["id", "size"])
    assert frames[0].columns.tolist() == ["size", "Café"]
    assert len(schema.notes) == 1
    assert "Ignoring 'price' in" in schema.notes[0]


def test_a_missing_column_is_refused_with_its_likely_spelling(read, tmp_path):
    X, y = table(floor=draw([1, 2], 1))
    model = Ridge().fit(X, y)
    with pytest.raises(ValueError, match="data.csv lacks 'floor'.*It has 'Floors'"):
        read(model, X.rename(columns={"floor": "Floors"}), X)
    with pytest.raises(ValueError, match="background.csv lacks 'floor'"):
        read(model, X, X[["size"]])
    with pytest.raises(ValueError, match="--keep names 'id', which"):
        read(model, X, X, kept=["id"])


def test_names_that_are_integers(read):
    X, y = table(floor=draw([1, 2], 1))
    X.columns = [7, 3]
    _, frames = read(xgboost_model(X, y), X[[3, 7]], X)
    assert np.array_equal(frames[0], X[:7])


def test_a_kept_identifier_does_not_stand_in_for_a_missing_feature(tmp_path):
    X, y = table(floor=draw([1, 2], 1))
    data = write(X[["size"]].assign(key=7), tmp_path / "data.csv")
    with pytest.raises(ValueError, match="1 column .*takes 2. Add what is missing"):
        schema_for(Ridge().fit(X.to_numpy(), y), data, data, ["key"], FileFormat())


def test_a_model_without_names_takes_the_backgrounds_columns(read):
    X, y = table(floor=draw([1, 2], 1))
    model = Ridge().fit(X.to_numpy(), y)
    rows = X.assign(key=1, price=y).iloc[:, ::-1]
    schema, frames = read(model, rows, X.assign(key=2), kept=["key"])
    assert np.array_equal(frames[0], X[:7])
    assert "in the order of" in schema.notes[0]
    assert read(model, X, X, kept=["floor"])[0].features == ["size", "floor"]

    with pytest.raises(ValueError, match="3 columns.*takes 2"):
        read(model, rows, X.assign(price=y))
    with pytest.raises(ValueError, match="make 'id' a feature"):
        read(model, X, X.rename(columns={"floor": "id"}))
    with pytest.raises(ValueError, match="1 column .*takes 2"):
        read(model, X, X.rename(columns={"floor": "Unnamed: 0"}))
