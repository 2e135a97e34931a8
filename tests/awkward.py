"""Explanations that are hard to draw, for the tests of plots and reports."""

import numpy as np
import pandas as pd

from shapbook.explanation import Explanation


def explained(data, values, base=0.5, **fields):
    """An explanation of `data` with the given values, which add up."""
    values = np.asarray(values, dtype=float)
    predictions = base + values.sum(axis=1)
    return Explanation(
        values, np.full_like(predictions, base), predictions, data, **fields
    )


def named(names, rows=200, unit=1.0, base=0.5, **fields):
    """Numeric features of falling importance, of which the first two interact."""
    x = np.random.default_rng(0).normal(size=(rows, len(names)))
    values = x * 0.8 ** np.arange(len(names)) * (-1) ** np.arange(len(names))
    values[:, 0] *= 1 + 0.8 * (x[:, min(1, len(names) - 1)] > 0)
    data = pd.DataFrame(x.round(2), columns=names)
    return explained(data, unit * values, base, **fields)


def mixed(rows=300):
    """Every kind of column, with gaps, a group and sampled values."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "income": rng.lognormal(10.5, 0.5, rows).round(),
            "plan": rng.choice(["free", "$5 to $10", "_legacy", None], rows),
            "joined": pd.Timestamp("2020-01-01", tz="Asia/Seoul")
            + pd.to_timedelta(rng.integers(0, 1500, rows), "D"),
            "children": pd.array(rng.choice([0, 1, 2, 3, None], rows), dtype="Int64"),
            "place": rng.choice(["Korea, Seoul", "Korea, Busan", "Japan, Osaka"], rows),
            "member": rng.random(rows) < 0.4,
            "job": pd.Categorical(
                [f"job title number {i}" for i in rng.integers(0, 60, rows)]
            ),
            "notes": "1,024 columns",
        }
    )
    data.loc[3::11, "income"] = np.nan
    values = rng.normal(size=data.shape) * 0.03
    values[:, 0] += np.log(data["income"].fillna(15_000) / 36_000) * (
        1 + data["member"]
    )
    values[:, 1] += data["plan"].map({"free": -0.6, "$5 to $10": 0.4}).fillna(0.2)
    values[:, 2] += (data["joined"].dt.year - 2022) * 0.2
    values[:, 3] += data["children"].fillna(-2).to_numpy(float) * -0.1
    stderr = np.abs(values) * 0.08 + 0.01
    groups = {"place": ["country", "city"], "notes": [f"word{i}" for i in range(1024)]}
    return explained(
        data,
        values,
        stderr=stderr,
        groups=groups,
        scale="log-odds",
        method="permutation",
    )


def korean():
    e = named(
        [
            "나이",
            "연간 소득 (만원)",
            "거주 지역",
            "최근 일 년 동안의 평균 신용카드 사용 금액과 연체 횟수",
        ]
    )
    data = e.data.assign(
        **{"거주 지역": np.resize(["서울", "부산", "제주특별자치도"], len(e))}
    )
    return explained(
        data, e.values[:, [2, 1, 0, 3]], scale="probability", details={"output": "연체"}
    )


def classes(count=3):
    e = named(["bill", "flipper", "mass", "year"])
    values = e.values[:, :, None] * np.random.default_rng(2).normal(size=(4, count))
    names = [
        "Adelie",
        "_Chinstrap",
        "$Gentoo$",
        *(f"class {i}" for i in range(3, count)),
    ]
    return explained(e.data, values, output_names=names[:count], scale="log-odds")


LONG = "pipeline__average_monthly_balance_over_the_last_twelve_months_excluding_fees"
CASES = {
    "mixed": mixed,
    "long": lambda: named([f"{LONG}_{i}" for i in range(4)] + ["W" * 300, "age"]),
    "symbols": lambda: named(
        [
            "cost ($) per $1",
            "_private",
            r"$\frac{a$",
            "a_b^c %",
            "<b>x</b>",
            "two\nlines",
        ]
    ),
    "korean": korean,
    "one row": lambda: mixed()[3],
    "200 features": lambda: named([f"x{i}" for i in range(200)]),
    "one feature": lambda: named(["age"]),
    "zeros": lambda: named(["a", "b"], unit=0.0),
    "huge": lambda: named(["a", "b", "c"], unit=2e6, base=3.5e8),
    "tiny": lambda: named([1, (2, "b"), 0], unit=1e-7, base=1e-6),
}
COLUMNS = {
    "nullable": pd.array([1, None, 3, 4, 5, 6], dtype="Int64"),
    "arrow numbers": pd.array([1.5, None, 3, 4, 5, 6], dtype="double[pyarrow]"),
    "arrow text": pd.array(["a", None, "b"] * 2, dtype="string[pyarrow]"),
    "arrow dates": pd.array(pd.date_range("2024", periods=6))
    .astype("timestamp[s][pyarrow]")
    .astype("date32[pyarrow]"),
    "boolean": pd.array([True, None, False] * 2),
    "infinite": [1, np.inf, -np.inf, np.nan, 2, 3],
    "all missing": [np.nan] * 6,
    "constant": [7.0] * 6,
    "mixed": [1, "a", None, 2.5, (1, 2), True],
    "objects": np.array([1, 2.5, None, pd.NA, 5, 6], dtype=object),
    "lists": [[1], [2], None] * 2,
    "zoned": pd.date_range("2024-03-09", periods=6, freq="7h", tz="America/New_York"),
    "seconds": pd.date_range("2024", periods=6, freq="s").insert(0, None)[:6],
    "dates": pd.date_range("1600", periods=6, freq="1000D", unit="s").date,
    "durations": pd.to_timedelta([1, 2, None, 4, 5, 6], "h"),
    "periods": pd.period_range("2024-01", periods=6, freq="M"),
    "bands": pd.cut([1, 5, 9, np.nan, 2, 3], 3),
}
