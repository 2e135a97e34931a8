"""A whole call of `explain` on an ONNX file's model, beside the native model's.

    python -m bench.onnx_models

scikit-learn's models are left out where skl2onnx cannot be imported.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm, convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import shapbook as sb
from bench.measuring import best_time, show
from bench.workloads import table
from shapbook.utils.messages import counted

ROW_COUNTS = (1, 100, 10_000)


def converted(X: np.ndarray, y: np.ndarray, path: Path) -> Iterator[tuple[str, Any]]:
    """Each fitted model by its name, while its ONNX form is at `path`."""
    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    for name, model, convert in [
        ("XGBoost", XGBClassifier(), convert_xgboost),
        ("LightGBM", LGBMClassifier(verbose=-1), convert_lightgbm),
    ]:
        graph = convert(model.fit(X, y), initial_types=inputs)
        path.write_bytes(graph.SerializeToString())
        yield name, model

    model = CatBoostClassifier(300, verbose=0, allow_writing_files=False).fit(X, y)
    model.save_model(str(path), format="onnx")
    yield "CatBoost", model

    to_onnx = None
    with suppress(ImportError):
        from skl2onnx import to_onnx
    if to_onnx is None:
        return
    for name, model in [
        ("Random forest", RandomForestClassifier(50, random_state=0)),
        ("Scaler and logistic", make_pipeline(StandardScaler(), LogisticRegression())),
    ]:
        path.write_bytes(to_onnx(model.fit(X, y), X[:1]).SerializeToString())
        yield name, model


def lines(path: Path) -> Iterator[list[str]]:
    X, y = table(20_000, 20, 0)
    X = X.to_numpy(np.float32)
    y = np.asarray(y > np.median(y), int)
    for name, native in converted(X[:5_000], y[:5_000], path):
        stored = sb.load_model(path)
        cells = []
        for n_rows in ROW_COUNTS:
            explain = partial(sb.explain, X=X[-n_rows:], background=X[:100])
            gap = np.abs(explain(stored).values - explain(native).values).max()
            seconds = best_time(partial(explain, stored), 1)
            ratio = seconds / best_time(partial(explain, native), 1)
            cells.append(f"{ratio:.2f} ({1000 * seconds:,.1f} ms)")
        yield [name, *cells, f"{gap:.0e}"]


if __name__ == "__main__":
    header = ["Model", *(counted(n, "row") for n in ROW_COUNTS), "Largest difference"]
    with TemporaryDirectory() as folder:
        show(
            "ONNX's time over the native model's", header, lines(Path(folder, "m.onnx"))
        )
