"""ONNX graphs that are written out here: their inputs, outputs, files and sessions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from brute import assert_values, brute_force

import shapbook as sb
from shapbook.models import adapter_for
from shapbook.models.onnx_adapter import read_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(3, 3)), columns=list("abc"))
Z = pd.DataFrame(RNG.normal(size=(7, 3)), columns=list("abc"))
WEIGHTS = "float[3, 1] W = {3, -1, 2}"


def parse(text):
    header = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3]>'
    return onnx.parser.parse_model(f"{header} model {text}")


def session_of(proto):
    return onnxruntime.InferenceSession(proto.SerializeToString())


def runtime(proto, output=0):
    """The graph as a function of a DataFrame, with none of our code."""
    session = session_of(proto)
    return lambda T: session.run(None, {"X": T.to_numpy(np.float32)})[output]


def linear(rows="N", weights=WEIGHTS):
    return parse(
        f"(float[{rows}, 3] X) => (float[{rows}, 1] y) <{weights}> {{y = MatMul(X, W)}}"
    )


def network(rows="N"):
    """Its Reshape holds the batch size, as an exported network's does."""
    return parse(f"""(float[{rows}, 3] X) => (float[{rows}, 1] y)
        <{WEIGHTS}, float[3, 3] V = {{1, 2, -1, 0, 1, 3, -2, 1, 1}},
         int64[2] shape = {{{-1 if rows == "N" else rows}, 3}}>
        {{h = MatMul(X, V)  r = Relu(h)  s = Reshape(r, shape)  y = MatMul(s, W)}}""")


def classifier(labels='"yes", "no"', first=1):
    return parse(f"""(float[N, 3] X) => (string[N] label, seq(map(string, float)) p) {{
        label, scores = ai.onnx.ml.LinearClassifier <
            classlabels_strings = [{labels}], post_transform = "LOGISTIC",
            coefficients = [{-first}.0, -2.0, 1.0, {first}.0, 2.0, -1.0],
            intercepts = [-0.5, 0.5]> (X)
        p = ai.onnx.ml.ZipMap <classlabels_strings = [{labels}]> (scores)}}""")


def named(zeros=1):
    return parse(f"""(float[N, 1] hours_a_week, int64[N, 1] _2nd, string[N] city)
        => (float[N, 1] y) <float[4, 1] W = {{5, 7, 2, 3}}> {{
        flags = ai.onnx.ml.OneHotEncoder
            <cats_strings = ["u", "v"], zeros = {zeros}> (city)
        number = Cast <to = 1> (_2nd)
        features = Concat <axis = 1> (flags, hours_a_week, number)
        y = MatMul(features, W)}}""")


PEOPLE = pd.DataFrame(
    {"city": ["u", "v", "w"], "2nd": [4, 1, 0], "hours a-week": [2.0, 0.5, 0.0]}
)


def saved(proto, folder, **options):
    path = folder / "model.onnx"
    onnx.save(proto, path, **options)
    return path


FORMS = {
    "proto": lambda proto, folder: proto,
    "file": lambda proto, folder: read_onnx(saved(proto, folder)),
    "bytes session": lambda proto, folder: session_of(proto),
    "file session": lambda proto, folder: onnxruntime.InferenceSession(
        saved(proto, folder)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_and_can_be_pickled(form, tmp_path):
    model = FORMS[form](classifier(), tmp_path)
    explainer = pickle.loads(pickle.dumps(sb.Explainer(model, Z)))
    e = explainer(X)
    assert (e.method, e.scale, e.details["output"]) == ("linear", "log-odds", "no")
    np.testing.assert_allclose(e.values, (X - Z.mean()) * [1, 2, -1], atol=1e-6)

    by_class = runtime(classifier(), 1)
    truth = brute_force(lambda T: np.array([row["no"] for row in by_class(T)]), X, Z)
    assert_values(sb.explain(model, X, Z, output="probability"), truth, 1e-6)


def test_workers_get_a_session():
    e = sb.explain(session_of(network()), X, Z, method="exact", n_jobs=2)
    assert_values(e, brute_force(runtime(network()), X, Z), 1e-5)


def test_a_session_answers_for_itself_and_lends_its_providers():
    session = session_of(network())
    calls = []
    run = session.run
    session.run = lambda *arguments: calls.append(1) or run(*arguments)
    model = adapter_for(session).model
    calls.clear()
    sb.explain(session, X, Z)
    assert calls
    assert [name for name, _ in model.graph.providers] == session.get_providers()


@pytest.mark.parametrize("change", ["refit", "delete"])
def test_a_session_outlives_its_file(change, tmp_path):
    path = saved(classifier('"no", "yes"'), tmp_path)
    session = onnxruntime.InferenceSession(path)
    if change == "refit":
        saved(classifier('"no", "yes"', first=4), tmp_path)
    else:
        path.unlink()
    e = sb.explain(session, X, Z)
    by_class = runtime(classifier('"no", "yes"'), 1)
    truth = brute_force(lambda T: np.array([row["yes"] for row in by_class(T)]), X, Z)
    assert (e.scale, e.details["output"]) == ("probability", "yes")
    assert "graph" in e.details["why"]
    assert_values(e, truth, 1e-6)


def test_an_edited_proto_is_read_again():
    proto = linear()
    before = sb.explain(proto, X, Z).values
    proto.graph.initializer[0].float_data[0] = 6
    np.testing.assert_allclose(sb.explain(proto, X, Z).values, before * [2, 1, 1])


def test_the_model_predicts(tmp_path):
    model = read_onnx(saved(classifier(), tmp_path))
    log_odds = X.to_numpy() @ [1, 2, -1] + 0.5
    assert model.classes_.tolist() == ["yes", "no"]
    assert model.predict(X).tolist() == np.where(log_odds > 0, "no", "yes").tolist()
    probabilities = 1 / (1 + np.exp(-log_odds))
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], probabilities, atol=1e-6)
    assert not hasattr(read_onnx(saved(linear(), tmp_path)), "predict_proba")

    e = sb.explain_loss(model, X, ["no"] * 3, Z)
    totals = e.values.sum(axis=1) + e.base_values
    np.testing.assert_allclose(totals, -np.log(probabilities), atol=1e-5)


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("make", [linear, network])
def test_fixed_batches(make, rows):
    truth = brute_force(runtime(make()), X, Z)
    for model in (make(rows), session_of(make(rows))):
        e = sb.explain(model, X, Z)
        assert e.method == ("linear" if make is linear else "exact")
        assert_values(e, truth, 1e-5)


def test_a_network_says_why_it_is_called():
    assert "Relu" in sb.explain(network(), X, Z).details["why"]


def test_named_inputs_in_any_order_and_spelling():
    e = sb.explain(named(), PEOPLE[:2], PEOPLE[2:].iloc[:, ::-1])
    assert e.method == "linear"
    values = pd.DataFrame(e.values, columns=e.feature_names)[PEOPLE.columns]
    assert values.to_numpy().tolist() == [[5, 12, 4], [7, 3, 1]]


def test_columns_and_their_types():
    adapter = adapter_for(named(zeros=0))
    assert adapter.columns() == ["hours_a_week", "_2nd", "city"]
    types = adapter.column_types()
    assert [types[j].kind for j in range(3)] == ["number", "integer", "text"]
    assert [types[j].takes_missing for j in range(3)] == [True, False, False]
    assert types[2].categories == ("u", "v") and not types[2].takes_unseen
    assert adapter_for(linear()).columns() is None


@pytest.mark.parametrize(
    ("column", "cells", "error", "message"),
    [
        ("2nd", [1, np.nan, 2], ValueError, "missing value in column '2nd'"),
        ("2nd", pd.array([1, None, 2]), ValueError, "missing value in column '2nd'"),
        ("2nd", [1, 2.5, 2], ValueError, "'2nd', which holds 2.5"),
        ("2nd", ["1", "2", "3"], TypeError, "numbers in column '2nd'"),
        ("2nd", pd.date_range("2020", periods=3), TypeError, "numbers in column '2nd'"),
        ("hours a-week", [1, 1e300, 2], ValueError, "too large for float32"),
        ("city", [1, 2, 3], TypeError, "text in column 'city'"),
        ("city", ["u", None, "v"], ValueError, "missing value in column 'city'"),
    ],
)
def test_no_cell_is_cast_to_another_meaning(column, cells, error, message):
    table = PEOPLE.assign(city="u").assign(**{column: cells})
    with pytest.raises(error, match=message):
        sb.explain(named(zeros=0), table, table)


def test_a_missing_text_is_a_new_label_if_those_are_allowed():
    table = PEOPLE.assign(city=["u", None, np.nan])
    assert adapter_for(named()).model.predict(table).tolist() == [21, 4, 0]


@pytest.mark.parametrize("make", [linear, network])
def test_tables_that_do_not_fit_one_input(make):
    with pytest.raises(ValueError, match="takes 3 columns, but the table has 2"):
        sb.explain(make(), X[["a", "b"]], Z[["a", "b"]])
    wide = X.assign(d=1.0)
    with pytest.raises(ValueError, match="takes 3 columns, but the table has 4"):
        sb.explain(make(), wide, wide)
    texts = X.assign(b="1.5")
    with pytest.raises(TypeError, match="numbers in column 'b'"):
        sb.explain(make(), texts, texts)
    categories = X.assign(b=pd.Categorical([10, 20, 10]))
    with pytest.raises(TypeError, match="'b' is a Categorical"):
        sb.explain(make(), categories, categories)


def test_a_wide_input_beside_a_named_one():
    proto = parse(f"""(float[N, 2] pair, double[N, 1] c) => (float[N, 1] y)
        <{WEIGHTS}> {{
        narrow = Cast <to = 1> (c)
        features = Concat <axis = 1> (narrow, pair)
        y = MatMul(features, W)}}""")
    e = sb.explain(proto, X, Z)
    assert e.method == "linear"
    np.testing.assert_allclose(e.values, (X - Z.mean()) * [-1, 2, 3], atol=1e-6)
    with pytest.raises(ValueError, match="column 'c' at position 2, not 0"):
        sb.explain(proto, X.iloc[:, ::-1], Z.iloc[:, ::-1])


def test_shaped_and_several_inputs():
    proto = parse("""(float[N, 2, 3] steps, int64[N, 1] gain) => (float[N, 1] y)
        <float[6, 1] W = {1, 2, 3, 4, 5, 6}> {
        flat = Flatten(steps)  total = MatMul(flat, W)
        number = Cast <to = 1> (gain)  y = Add(total, number)}""")
    rows = {"gain": np.array([[7], [8]]), "steps": RNG.normal(size=(2, 2, 3))}
    zeros = {name: 0 * array[:1] for name, array in rows.items()}
    values = sb.explain(proto, rows, zeros).unflatten()
    weights = np.arange(1, 7).reshape(2, 3)
    np.testing.assert_allclose(values["steps"], rows["steps"] * weights, atol=1e-5)
    np.testing.assert_allclose(values["gain"], rows["gain"], atol=1e-5)
    turned = rows | {"steps": rows["steps"].transpose(0, 2, 1)}
    with pytest.raises(ValueError, match=r"rows of the shape \(2, 3\), not \(3, 2\)"):
        sb.explain(proto, turned, turned)


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_labels_alone_are_refused(dtype):
    proto = parse(f"""(float[N, 3] X) => ({dtype}[N, 1] y) {{
        best = ArgMax <axis = 1> (X)
        y = Cast <to = {7 if dtype == "int64" else 1}> (best)}}""")
    with pytest.raises(TypeError, match="only labels"):
        sb.explain(proto, X, Z)


@pytest.mark.parametrize(
    "nodes",
    [
        "F = Gather <axis = 1> (X, order)",
        "T = Transpose(X)  G = Gather(T, order)  F = Transpose(G)",
        "G = ai.onnx.ml.ArrayFeatureExtractor(X, order)  F = Mul(X, G)",
        "B = Less(X, zero)  E = Exp(X)  F = Where(B, E, X)",
        "B = Less(X, zero)  G = Gather <axis = 1> (X, order)  F = Where(B, G, X)",
        'F = ai.onnx.ml.Normalizer <norm = "L2"> (X)',
        "F = Softmax(X)",
        "F = CumSum(X, one)",
    ],
)
def test_nodes_before_the_model(nodes):
    proto = parse(f"""(float[N, 3] X) => (float[N, 1] y)
        <{WEIGHTS}, int64[3] order = {{1, 2, 0}}, float zero = {{0}}, int64 one = {{1}}>
        {{{nodes}  y = MatMul(F, W)}}""")
    assert_values(sb.explain(proto, X, Z), brute_force(runtime(proto), X, Z), 1e-5)


@pytest.mark.parametrize(
    ("nodes", "method"),
    [
        ("y = Sub(two, s)", "linear"),
        ("y = Div(s, two)", "linear"),
        ("y = Softmax(s)", "linear"),
        ("p = Sigmoid(s)  y = Mul(p, s)", "linear"),
        ("e = Exp(s)  a = Add(e, two)  y = Div(two, a)", "linear"),
        ("p = Sigmoid(s)  y = LpNormalization <p = 1> (p)", "linear"),
        ("y = Gather <axis = 1> (s, order)", "linear"),
        ("y = ai.onnx.ml.Binarizer(s)", "exact"),
    ],
)
def test_nodes_after_the_model(nodes, method):
    proto = parse(f"""(float[N, 3] X) => (float[N, 2] y)
        <float[3, 2] W = {{1, -1, 2, 0.5, 0, 1}}, float two = {{2}},
         int64[2] order = {{1, 0}}>
        {{s = MatMul(X, W)  {nodes}}}""")
    e = sb.explain(proto, X, Z)
    assert e.method == method
    assert_values(e, brute_force(runtime(proto), X, Z), 1e-5)


def test_a_scaled_linear_model_under_a_normal():
    proto = parse(f"""(float[N, 3] X) => (float[N, 1] y) <{WEIGHTS}> {{
        F = ai.onnx.ml.Scaler <offset = [1.0, 2.0, 3.0], scale = [2.0, 1.0, 0.5]> (X)
        y = MatMul(F, W)}}""")
    e = sb.explain(proto, X, sb.Gaussian(Z))
    same = sb.explain(linear(weights="float[3, 1] W = {6, -1, 1}"), X, sb.Gaussian(Z))
    assert e.method == "linear"
    np.testing.assert_allclose(e.values, same.values, atol=1e-4)


def with_external_weights(folder):
    proto = linear()
    weights = onnx.numpy_helper.to_array(proto.graph.initializer[0])
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, "W"))
    folder.mkdir()
    options = {"location": "weights.bin", "size_threshold": 0}
    return saved(proto, folder, save_as_external_data=True, **options)


def test_weights_in_another_file(tmp_path):
    path = with_external_weights(tmp_path / "model")
    session = onnxruntime.InferenceSession(path)
    explainers = [sb.Explainer(model, Z) for model in (read_onnx(path), session)]
    with pytest.raises(ValueError, match="load_model"):
        sb.explain(onnx.load(path, load_external_data=False), X, Z)
    (path.parent / "weights.bin").unlink()
    for explainer in explainers:
        values = pickle.loads(pickle.dumps(explainer))(X).values
        np.testing.assert_allclose(values, (X - Z.mean()) * [3, -1, 2], atol=1e-6)
    with pytest.raises(ValueError, match=r"weights\.bin', which is missing"):
        read_onnx(path)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_weights_outside_the_folder_are_not_read(way, tmp_path):
    path = with_external_weights(tmp_path / "model")
    outside = (path.parent / "weights.bin").rename(tmp_path / "outside.bin")
    if way == "link":
        (path.parent / "weights.bin").symlink_to(outside)
    else:
        proto = onnx.load(path, load_external_data=False)
        location = "../outside.bin" if way == "relative" else str(outside)
        proto.graph.initializer[0].external_data[0].value = location
        path.write_bytes(proto.SerializeToString())
    with pytest.raises(ValueError, match="leads out of its folder"):
        read_onnx(path)


def test_files_that_are_no_model(tmp_path):
    path = tmp_path / "model.onnx"
    for content in (b"", b"age,city\n3,Oslo\n", linear().SerializeToString()[:40]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is not an ONNX model"):
            read_onnx(path)
    unknown = parse("(float[N, 3] X) => (float[N, 3] y) {y = Unheard(X)}")
    with pytest.raises(ValueError, match="onnxruntime cannot run"):
        read_onnx(saved(unknown, tmp_path))
