"""The data and models on which speed and accuracy targets are stated."""

import numpy as np
import pandas as pd


def table(n, p, seed=0):
    """Correlated features (at least 7), and a target in which they interact."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n, 4))
    X = 0.3 * factors @ rng.normal(size=(4, p)) + rng.normal(size=(n, p))
    slopes = rng.normal(size=p) / np.sqrt(np.arange(1, p + 1))
    y = np.tanh(X) @ slopes + X[:, 0] * X[:, 1] + np.sin(X[:, 2] * X[:, 3])
    y += 2 * (X[:, 4] > 0) * X[:, 5] * (X[:, 6] > 0) + 0.3 * rng.normal(size=n)
    X = X.astype("float32").astype("float64")
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(p)]), y


def tree_workload(kind, seed=0):
    """A model and 100,000 rows. Explain the last rows against the first."""
    X, y = table(100_000, 30, seed)
    if kind == "xgboost":
        from xgboost import XGBRegressor

        model, n = XGBRegressor(n_estimators=100, max_depth=6), 20_000
    elif kind == "lightgbm":
        from lightgbm import LGBMRegressor

        model, n = LGBMRegressor(verbose=-1), 20_000
    elif kind == "forest":
        from sklearn.ensemble import RandomForestRegressor

        model, n = RandomForestRegressor(20, max_features=0.3, random_state=0), 5_000
    else:
        raise ValueError(f"unknown workload {kind!r}")
    return model.fit(X[:n], y[:n]), X


SAMPLING_MODELS = [("gbm", 14), ("mlp", 14), ("gbm", 30), ("mlp", 30), ("gbm", 60)]


def sampling_workload(kind, p, seed=0):
    """A black box on arrays, 6 rows, 100 background rows, and two budgets."""
    X, y = table(6_000, p, seed)
    X = X.to_numpy()
    if kind == "gbm":
        from lightgbm import LGBMRegressor

        model = (
            LGBMRegressor(n_estimators=60, verbose=-1)
            .fit(X[:5_000], y[:5_000])
            .booster_
        )
    else:
        from sklearn.neural_network import MLPRegressor

        model = MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=60, random_state=0)
        model.fit(X[:5_000], y[:5_000])
    budgets = [rounds * 2 * (p + 1) * 100 for rounds in (4, 16)]
    return (lambda rows: model.predict(rows)), X[-6:], X[:100], budgets


def adult_workload(path):
    """A Pipeline on the census table: 14 columns, with strings and gaps."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    X = pd.read_csv(path)
    y = X.pop("income") == ">50K"
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    strings = list(X.select_dtypes(exclude="number"))
    model = make_pipeline(
        make_column_transformer((encoder, strings), remainder="passthrough"),
        HistGradientBoostingClassifier(max_iter=50, random_state=0),
    )
    return model.fit(X, y), X


def as_codes(table):
    """`table` as an array of numbers, for peers that need one, and the way back."""
    columns = [pd.factorize(table[c], use_na_sentinel=False) for c in table]

    def decode(rows):
        rows = np.asarray(rows).astype(int)
        return pd.DataFrame({c: columns[j][1][rows[:, j]] for j, c in enumerate(table)})

    return np.column_stack([codes for codes, _ in columns]).astype(float), decode


def ratios(table):
    return table.assign(
        gain_per_hour=table.capital_gain / (table.hours_per_week + 1),
        schooling=table.education_num / table.age,
    )


def census(path, seed=0):
    """The census table in a random order, and its target as 0 or 1."""
    X = pd.read_csv(path).sample(frac=1, random_state=seed)
    y = (X.pop("income") == ">50K").astype(int)
    return X, y


def credit_workload(path, kind, seed=0):
    """Classifiers as people build them, on the census table."""
    import category_encoders
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, TargetEncoder
    from xgboost import XGBClassifier

    X, y = census(path, seed)
    strings = list(X.select_dtypes(exclude="number"))
    known = make_column_transformer((TargetEncoder(), strings), remainder="passthrough")
    foreign = category_encoders.TargetEncoder(cols=strings)
    trees = XGBClassifier(n_estimators=200, max_depth=5, learning_rate=0.1)
    model = {
        "plain": make_pipeline(known, trees),
        "third party": make_pipeline(foreign, trees),
        "ratios": make_pipeline(FunctionTransformer(ratios), known, trees),
        "calibrated": CalibratedClassifierCV(make_pipeline(known, trees), cv=3),
    }[kind]
    return model.fit(X[:20_000], y[:20_000]), X


def probability_workload(seed=0):
    """A classifier on 30 continuous features: too many to enumerate."""
    from xgboost import XGBClassifier

    X, y = table(30_000, 30, seed)
    model = XGBClassifier(n_estimators=100, max_depth=6)
    return model.fit(X[:20_000], y[:20_000] > 0.5), X


def rare_workload(p, seed=0):
    """A forest for a 3% class, and its rows. As a function it is hard on error bars."""
    from sklearn.ensemble import RandomForestClassifier

    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2_000, p))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=2_000) > 3.3
    return RandomForestClassifier(10, random_state=seed).fit(X, y), X


def catboost_workload(path, seed=0):
    """CatBoost with all its defaults, on the census table with its categories."""
    from catboost import CatBoostClassifier

    X, y = census(path, seed)
    strings = list(X.select_dtypes(exclude="number"))
    X[strings] = X[strings].fillna("?")
    model = CatBoostClassifier(
        cat_features=strings, verbose=0, allow_writing_files=False
    )
    return model.fit(X[:4_000], y[:4_000]), X


def large_booster_workload(seed=0):
    """A thousand trees of depth 8, which take longer to read than to apply."""
    from xgboost import XGBRegressor

    X, y = table(10_000, 30, seed)
    model = XGBRegressor(
        n_estimators=1_000, max_depth=8, learning_rate=0.03, max_bin=32
    )
    return model.fit(X, y), X


def bag_of_words_workload(seed=0):
    """A logistic regression on 4,000 sparse TF-IDF rows of about 20,000 columns."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(seed)
    texts = [
        " ".join(f"w{i}" for i in rng.zipf(1.2, 100) % 20_000) for _ in range(4_000)
    ]
    X = TfidfVectorizer().fit_transform(texts)
    return LogisticRegression().fit(X, ["w17 " in text for text in texts]), X


def svm_workload(p=30, seed=0):
    """A support vector classifier with the default RBF kernel."""
    from sklearn.svm import SVC

    X, y = table(2_500, p, seed)
    return SVC().fit(X.to_numpy()[:2_000], y[:2_000] > 0), X.to_numpy()


class Rules:
    """A sum of rules. Each pays when all of its `width` features are over `cut`."""

    def __init__(self, p, count, seed=0, width=3, cut=1.0):
        rng = np.random.default_rng([seed, 1])
        self.columns = np.array([rng.choice(p, width, False) for _ in range(count)])
        self.amounts, self.cut = rng.normal(size=count), cut

    def __call__(self, rows):
        return (rows > self.cut)[:, self.columns].all(axis=2) @ self.amounts

    def values(self, X, background):
        """The closed form: a rule needs a players present, and b others absent."""
        from scipy.special import beta

        values = np.zeros(X.shape)
        rows, theirs = ((t > self.cut)[:, self.columns] for t in (X, background))
        for row, ours in zip(values, rows, strict=True):
            present, absent = ours & ~theirs, theirs & ~ours
            a, b = present.sum(2, keepdims=True), absent.sum(2, keepdims=True)
            by_rule = present * beta(a.clip(1), b + 1) - absent * beta(a + 1, b.clip(1))
            by_rule *= (ours | theirs).all(axis=2, keepdims=True)
            np.add.at(row, self.columns, by_rule.mean(axis=0) * self.amounts[:, None])
        return values
