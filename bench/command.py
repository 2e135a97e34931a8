"""`shapbook explain` on Parquet files, beside the library and beside peers' scripts.

    python -m bench.command

Everything runs in a new process, with the code already compiled. The library's time is
that of one call of `explain` on rows that are already in memory. The command's is from
its start to its end. It needs 8 GB of memory and 4 GB of disk.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

from bench.measuring import show
from bench.workloads import table

MILLION = 1_000_000
N_FEATURES = 12
PEER_ROWS = 10_000
MODELS = {
    "XGBoost": "xgboost.json",
    "LightGBM": "lightgbm.txt",
    "Linear": "ridge.joblib",
}
LIBRARY = """
import sys, time, pandas as pd, shapbook as sb
model = sb.load_model(sys.argv[1], trust=True)
rows = pd.read_parquet(sys.argv[2]).drop(columns="id")
background = pd.read_parquet("background.parquet")
start = time.perf_counter()
sb.explain(model, rows, background)
print(time.perf_counter() - start)
"""
# The script that a user of another library would write for the same file.
PEER = """
import sys, pandas as pd, xgboost
from {} import {} as Explainer
model = xgboost.XGBRegressor()
model.load_model("xgboost.json")
rows = pd.read_parquet(sys.argv[1]).set_index("id")
explainer = Explainer(model, pd.read_parquet("background.parquet"))
values = explainer.shap_values(rows, {})
values = pd.DataFrame(values, columns=rows.columns).set_axis(rows.index)
values.to_parquet("peer.parquet")
"""
PEERS = {
    "shap": PEER.format("shap", "TreeExplainer", "check_additivity=False"),
    "woodelf": PEER.format("woodelf", "WoodelfExplainer", "verbose=False"),
}
# Run by a small parent, since on Linux a child starts with its parent's peak memory.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write_inputs() -> None:
    """The models, a background of 100 rows, and data files of three lengths."""
    X, y = table(20_000, N_FEATURES, 0)
    X[:100].to_parquet("background.parquet")
    XGBRegressor().fit(X, y).save_model(MODELS["XGBoost"])
    LGBMRegressor(verbose=-1).fit(X, y).booster_.save_model(MODELS["LightGBM"])
    joblib.dump(Ridge().fit(X, y), MODELS["Linear"])
    rows, _ = table(10 * MILLION, N_FEATURES, 0)
    rows = pa.Table.from_pandas(rows)
    ids = pa.array(np.arange(len(rows))).cast(pa.string())
    rows = rows.append_column("id", ids)
    for n_rows in (PEER_ROWS, MILLION, 10 * MILLION):
        pq.write_table(rows[:n_rows].replace_schema_metadata(), f"{n_rows}.parquet")


def python(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, *arguments], text=True)


def whole_process(*arguments: str) -> tuple[float, float]:
    """The seconds that a Python process takes, and its peak memory in MB."""
    start = time.perf_counter()
    peak = float(python("-c", PEAK, sys.executable, *arguments))
    return time.perf_counter() - start, peak / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def command(model: str, n_rows: int) -> tuple[float, float]:
    Path("values.parquet").unlink(missing_ok=True)
    options = "--background background.parquet --trust --keep id --out values.parquet"
    line = f"-m shapbook explain {model} {n_rows}.parquet {options}"
    return whole_process(*line.split())


def beside_the_library() -> Iterator[list[str]]:
    for name, model in MODELS.items():
        command(model, PEER_ROWS)  # Compiles what the model needs.
        for n_rows in (MILLION, 10 * MILLION):
            seconds, peak = command(model, n_rows)
            library = float(python("-c", LIBRARY, model, f"{n_rows}.parquet"))
            times = f"{seconds:.1f}", f"{library:.2f}", f"{seconds / library:.2f}"
            yield [name, f"{n_rows:,}", *times, f"{peak:.0f}"]


def beside_the_peers() -> Iterator[list[str]]:
    for n_rows, peers in {PEER_ROWS: PEERS, MILLION: ["woodelf"]}.items():
        ours, our_peak = command(MODELS["XGBoost"], n_rows)
        values = pd.read_parquet("values.parquet")
        for peer in peers:
            seconds, peak = whole_process("-c", PEERS[peer], f"{n_rows}.parquet")
            theirs = pd.read_parquet("peer.parquet")
            gaps = np.abs(values[theirs.columns].to_numpy() - theirs.to_numpy())
            times = f"{ours:.1f}", f"{seconds:.1f}", f"{seconds / ours:.1f}"
            memory = f"{our_peak:.0f} / {peak:.0f}"
            share_off = (gaps.max(axis=1) > 1e-4).mean()
            yield [f"{n_rows:,}", peer, *times, memory, f"{share_off:.3%}"]


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        header = ["Model", "Rows", "Command (s)", "Library (s)", "Ratio", "Peak (MB)"]
        show("Beside the library", header, beside_the_library())
        header = ["Rows", "Peer", "Command (s)", "Script (s)", "Times faster"]
        show("Beside a script", [*header, "Peak (MB)", "Rows off"], beside_the_peers())
