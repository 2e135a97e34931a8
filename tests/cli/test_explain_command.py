"""`shapbook explain`: its files, held against brute force, and its failures."""

import csv
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost
from sklearn.neural_network import MLPRegressor

import shapbook as sb
from shapbook import textbook
from shapbook.cli import explain, main, progress, report_sample
from shapbook.data_files import writing

FEATURES = ["age", "income", "debt"]
N_ROWS = 60
READERS = {
    "parquet": pd.read_parquet,
    "csv": lambda path: pd.read_csv(path, dtype={"id": str}),
    "xlsx": lambda path: pd.read_excel(path, dtype={"id": str}),
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=FEATURES)
    table.loc[41, "debt"] = np.nan
    return table


@pytest.fixture(scope="module")
def model(rows):
    y = rows["age"] * rows["income"] + rows["debt"].fillna(2) > 0
    return xgboost.XGBClassifier(n_estimators=8, n_jobs=1).fit(rows, y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, rows, model):
    """Work in a folder with a model, a background, and data in another column order."""
    monkeypatch.chdir(tmp_path)
    model.save_model("model.json")
    rows[:15].to_parquet("background.parquet")
    data = rows[FEATURES[::-1]].assign(id=[f"{i:05}" for i in range(N_ROWS)])
    data.to_parquet("data.parquet")
    data.to_csv("data.csv", index=False)
    return tmp_path


def run(options, data="data.parquet", model="model.json"):
    line = f"explain {model} {data} --background background.parquet {options}"
    return main(line.split())


def refusal(capsys, *arguments, **options):
    assert run(*arguments, **options) == 1
    return capsys.readouterr().err.splitlines()[-1]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("data", ["data.parquet", "data.csv"])
@pytest.mark.parametrize("suffix", READERS)
def test_the_values_are_those_of_brute_force(rows, model, data, suffix):
    assert run(f"--keep id --out values.{suffix}", data) == 0
    values = READERS[suffix](f"values.{suffix}")
    assert list(values) == ["id", *FEATURES, "base_value", "prediction"]
    assert values["id"].tolist() == [f"{i:05}" for i in range(N_ROWS)]

    def margin(table):
        return model.predict(table, output_margin=True)

    np.testing.assert_allclose(values["prediction"], margin(rows), atol=1e-6)
    for row in (0, 41):
        expected = textbook.explain(margin, rows.iloc[row], rows[:15])
        np.testing.assert_allclose(
            values.loc[row, FEATURES].astype(float), expected, atol=1e-5
        )


def test_the_data_is_its_own_background_and_the_user_is_told(
    rows, model, monkeypatch, capsys
):
    monkeypatch.setattr(explain, "MAX_BATCH_ROWS", 7)
    assert main(["explain", "model.json", "data.csv", "--output", "probability"]) == 0
    printed = capsys.readouterr()
    assert "No --background" in printed.err and "all 60 rows" in printed.err
    assert "Explained 60 rows" in printed.err and "probability" in printed.err
    expected = sb.explain(model, rows, output="probability").values
    values = pd.read_csv(io.StringIO(printed.out))
    np.testing.assert_allclose(values[FEATURES], expected, atol=1e-12)


def test_a_short_file_cannot_be_its_own_background(capsys):
    assert main(["explain", "model.json", "background.parquet"]) == 1
    assert "Pass --background" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimates_do_not_depend_on_the_batches(monkeypatch, capsys):
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(9, 30))).add_prefix("x")
    network = MLPRegressor(hidden_layer_sizes=(4,), max_iter=5, random_state=0).fit(
        X, X["x0"]
    )
    joblib.dump(network, "network.joblib")
    X[:2].to_parquet("background.parquet")
    X[2:].to_parquet("data.parquet", row_group_size=2)
    assert "--trust" in refusal(capsys, "--out a.parquet", model="network.joblib")
    assert run("--trust --out a.parquet", model="network.joblib") == 0
    assert "7 rows are estimates" in capsys.readouterr().err
    monkeypatch.setattr(explain, "MAX_BATCH_ROWS", 3)
    assert run("--trust --stderr --out b.parquet", model="network.joblib") == 0
    e = sb.explain(network, X[2:], X[:2])
    for name in ("a.parquet", "b.parquet"):
        np.testing.assert_allclose(pd.read_parquet(name)[list(X)], e.values, atol=1e-12)
    np.testing.assert_allclose(pd.read_parquet("b.parquet").iloc[:, -30:], e.stderr)


def test_reasons_of_several_classes_are_the_librarys(rows, monkeypatch):
    classes = np.digitize(rows["age"] + rows["income"], [-0.5, 0.5])
    model = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(rows, classes)
    model.save_model("model.json")
    monkeypatch.setattr(explain, "MAX_BATCH_ROWS", 7)
    assert run("--keep id age --reasons reasons.parquet --out values.parquet") == 0
    e = sb.explain(model, rows, rows[:15])
    expected = sb.reasons(e).astype({"output": str, "value": float})
    written = pd.read_parquet("reasons.parquet")
    assert list(written) == ["id", "age", *expected]
    pd.testing.assert_frame_equal(
        written[list(expected)],
        pd.DataFrame(expected).reset_index(drop=True),
        check_dtype=False,
    )
    assert (written["id"].astype(int) == written["position"]).all()
    values = pd.read_parquet("values.parquet")
    np.testing.assert_allclose(values["income_2"], e.values[:, 1, 2], atol=1e-12)


def test_kept_columns_keep_their_types(rows):
    kept = {
        "account": pa.array([2**62 + 1, None] * 30),
        "region": pa.array(["01", "02"] * 30).dictionary_encode(),
        "tags": pa.array([[1], []] * 30),
        "wait": pa.array([3600] * 60, pa.duration("ms")),
        "share": pa.array([0.1] * 60, pa.float32()),
    }
    table = pa.table({name: rows[name] for name in FEATURES} | kept)
    pq.write_table(table, "data.parquet")
    assert (
        run("--keep account region --keep tags wait share age --out values.parquet")
        == 0
    )
    written = pq.read_table("values.parquet")
    assert written.select(list(kept)).to_pylist() == pa.table(kept).to_pylist()
    assert written["age_kept"].equals(table["age"])
    assert run("--keep account region share --out values.xlsx") == 0
    sheet = openpyxl.load_workbook("values.xlsx").active
    assert [cell.value for cell in sheet[2][:3]] == [str(2**62 + 1), "01", 0.1]
    assert run("--keep tags --out values.csv") == 1
    assert run("--keep wait --out values.csv") == 1


def test_text_never_becomes_a_formula(rows, capsys):
    texts = [
        "=1+1",
        "@SUM(A1)",
        " +A1",
        "-A1",
        "\t=2",
        "a;=3",
        "#N/A",
        "-5",
        "007",
        'a,"b"',
    ]
    rows.assign(**{"=id": texts * 6}).to_parquet("data.parquet")
    assert run("--keep =id --out values.csv --reasons reasons.xlsx") == 0
    assert "apostrophe was put into 37 texts" in capsys.readouterr().err
    with open("values.csv", newline="", encoding="utf-8") as file:
        written = [line[0] for line in csv.reader(file)][:11]
    escaped = ["'=id", "'=1+1", "'@SUM(A1)", "' +A1", "'-A1", "'\t=2", "a;'=3"]
    assert written == escaped + texts[6:]
    cells = openpyxl.load_workbook("reasons.xlsx").active["A"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {cell.value for cell in cells} == {"=id", *texts}


def test_a_workbook_that_would_lose_something_is_refused(rows, monkeypatch, capsys):
    rows.assign(id="x" * 40_000).to_parquet("long.parquet")
    assert "cannot hold" in refusal(capsys, "--keep id --out a.xlsx", "long.parquet")
    monkeypatch.setattr(writing, "MAX_SHEET_ROWS", 100)
    assert "needs 180 rows" in refusal(capsys, "--out a.xlsx --reasons b.xlsx")
    assert not list(Path().glob("*.xlsx"))


def test_the_report_is_of_one_sample_however_the_file_is_cut(monkeypatch):
    reported = []
    monkeypatch.setattr(
        "shapbook.sharing.report.report",
        lambda e, path, notes: reported.append((e, notes)),
    )
    monkeypatch.setattr(report_sample, "MAX_ROWS", 20)
    for batch_rows in (100, 7):
        monkeypatch.setattr(explain, "MAX_BATCH_ROWS", batch_rows)
        assert run("--keep id --report report.html --out values.parquet") == 0
    (whole, notes), (cut, _) = reported
    assert "random sample of 20 of the 60 rows" in notes
    assert whole.data.index.equals(cut.data.index)
    values = pd.read_parquet("values.parquet").set_index("id")
    np.testing.assert_allclose(cut.values, values.loc[cut.data.index, FEATURES])


def test_a_report_is_written(capsys):
    assert run("--keep id --report report.html") == 0
    assert "holds all 60 rows" in Path("report.html").read_text("utf-8")
    assert capsys.readouterr().out == ""


def test_a_file_of_no_rows_gives_the_columns(rows):
    rows[:0].to_parquet("data.parquet")
    assert run("--out values.parquet --reasons reasons.csv") == 0
    assert pd.read_parquet("values.parquet").shape == (0, 5)
    assert pd.read_csv("reasons.csv").shape == (0, 7)


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--out data.parquet", "would replace DATA"),
        ("--out link.parquet", "would replace DATA"),
        ("--reasons ./background.parquet", "would replace --background"),
        ("--out a.csv --reasons a.csv", "would replace --out"),
        ("--out a.txt", "must end in .parquet"),
        ("--report data.csv", "must end in .html"),
        ("--out absent/a.csv", "no folder"),
        ("--output prediction", "--output probability"),
        ("--keep ID --out a.csv", "'ID'"),
    ],
)
def test_a_slip_is_named_and_harms_no_file(folder, capsys, options, cause):
    os.link("data.parquet", "link.parquet")
    before = contents(folder)
    assert cause in refusal(capsys, options)
    assert contents(folder) == before


def test_a_result_may_not_become_part_of_the_data(rows, capsys):
    os.mkdir("parts")
    rows.to_parquet("parts/0.parquet")
    assert "lie in the folder of DATA" in refusal(
        capsys, "--out parts/1.parquet", "parts"
    )


@pytest.mark.parametrize(
    "step", ["shapbook.cli.outputs.reasons_table", "shapbook.concat"]
)
def test_a_late_failure_leaves_every_earlier_file(folder, monkeypatch, capsys, step):
    options = "--out values.xlsx --reasons reasons.parquet --report report.html"
    for name in options.split()[1::2]:
        Path(name).write_text("last night's")
    before = contents(folder)
    module, _, name = step.rpartition(".")
    works = getattr(sys.modules[module], name)

    def fail(e, *arguments):
        if len(e):
            raise OSError(28, "No space left on device")
        return works(e, *arguments)

    monkeypatch.setattr(step, fail)
    assert "No space left" in refusal(capsys, options)
    assert contents(folder) == before


SLOW_COMMAND = """
import sys, time
from shapbook.cli import main, outputs
def stall(*_):
    print("writing", file=sys.stderr, flush=True)
    time.sleep(60)
outputs.ReportSample.write = stall
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_killed_run_spoils_nothing(folder, name):
    Path("values.csv").write_text("last night's")
    before = contents(folder)
    line = (
        "explain model.json data.csv --out values.csv --reasons r.csv --report r.html"
    )
    command = [sys.executable, "-c", SLOW_COMMAND, *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "writing\n" in process.stderr
        process.send_signal(getattr(signal, name))
        assert process.wait() != 0
    after = contents(folder)
    if name == "SIGKILL":  # Nothing can clean up after it.
        after = {name: after[name] for name in after if not name.startswith(".")}
    assert after == before


def test_a_log_shows_progress_inside_a_batch(monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "_FIRST_WAIT", 0.001)
    monkeypatch.setattr(progress, "watched_stream", lambda: None)
    monkeypatch.setattr(progress, "say", lines.append)
    deadline = time.monotonic() + 30
    with progress.showing_progress(100) as shown:
        shown.count_batch(20)
        sb.explain(lambda table: table.prod(axis=1), np.eye(30)[:, :3])
        while "50 of 100 rows (50%)" not in " ".join(lines):
            assert time.monotonic() < deadline, lines
            time.sleep(0.01)


def test_the_help_names_every_format_and_an_example(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["explain", "--help"])
    text = capsys.readouterr().out
    for word in ("ONNX", "MLflow", "Parquet", "xlsx", "example:", "%d/%m/%Y"):
        assert word in text
