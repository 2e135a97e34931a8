"""The code that the book shows, but cannot run without Spark."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
CELLS = json.loads((ROOT / "nbs/how_to/spark.ipynb").read_text("utf-8"))["cells"]
SOURCES = ["".join(cell["source"]) for cell in CELLS]
BLOCKS = re.findall(r"```python\n(.*?)```", "\n".join(SOURCES), re.DOTALL)


@pytest.fixture(scope="module")
def names(spark, tmp_path_factory):
    """What the page's first cell, and its blocks without pandas on Spark, define."""
    # Spark finds a relative path from the folder in which it was started.
    table = (tmp_path_factory.mktemp("page") / "big_table").as_posix()
    names = {}
    exec(next(source for source in SOURCES if "sb.Explainer(" in source), names)
    for block in BLOCKS:
        if "pandas_api" not in block:
            exec(block.replace("big_table", table), names)
    return names


def test_the_page_does_what_it_says(names):
    X, species = names["X"], names["penguins"]["species"]
    values = names["explainer"](X).values
    stored = names["stored"].toPandas().sort_values("id")
    assert list(stored)[:7] == ["id", "species", *X, "base_value", "prediction"]
    np.testing.assert_allclose(stored[X.columns], values, 0, 1e-9)
    importance = names["importance"].set_index("species")
    expected = abs(values[species == "Gentoo"]).mean(axis=0)
    np.testing.assert_allclose(importance.loc["Gentoo"], expected)


def test_pandas_on_spark_keeps_its_index(names):
    # It cannot be imported beside pandas 3.1. `make test-spark` has an older one.
    pytest.importorskip("pyspark.pandas", exc_type=ImportError)
    (block,) = (block for block in BLOCKS if "pandas_api" in block)
    exec(block, names)
    predictions = names["indexed"]["prediction"].to_pandas()[names["X"].index]
    np.testing.assert_allclose(predictions, names["model"].predict(names["X"]))
    with pytest.raises(TypeError, match=r"to_spark\(index_col='id'\)"):
        names["sb"].explain_spark(names["explainer"], names["table"])


def test_the_references_example_prints_what_it_shows(spark, capsys):
    text = (ROOT / "book/examples.py").read_text("utf-8")
    pattern = r"# %% sb.explain_spark\n(.*?)# prints:\n(.*?\n)\n"
    code, shown = re.search(pattern, text, re.DOTALL).groups()
    exec(code, {})
    assert capsys.readouterr().out == re.sub(r"^# ", "", shown, flags=re.M)
