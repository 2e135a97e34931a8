"""Our reading of ONNX's scoring operators, against what onnxruntime computes."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_nodes import (
    MODES,
    N_COLUMNS,
    TRANSFORMS,
    edge_rows,
    ml_node,
    run,
    trees_by_id,
    trees_by_position,
)
from packaging.version import Version

from shapbook.methods.specific.kernel_machine import KernelMachineReader
from shapbook.methods.specific.linear import LinearReader
from shapbook.methods.specific.tree import TreeReader
from shapbook.models import (
    KernelMachine,
    Linear,
    Link,
    Opaque,
    Sum,
    Trees,
    UnsupportedModel,
    weigh,
)
from shapbook.models.onnx_graphs.scoring import read_scoring_node

READERS = {Trees: TreeReader, Linear: LinearReader, KernelMachine: KernelMachineReader}
RUNTIME = Version(onnxruntime.__version__)
SEEDS = 6


def evaluate(part, X):
    if isinstance(part, Link):
        return part.function(evaluate(part.part, X))
    if isinstance(part, Sum):
        terms = [evaluate(member, X) for member in part.parts]
        return sum(map(weigh, terms, part.weights)) + part.offset
    reader = READERS[type(part)](part)
    return reader.scores(reader.inputs(X))


def assert_reads(node, X, constants=None, atol=2e-6):
    """The raw scale, its link and the whole output all match onnxruntime's."""
    scoring = read_scoring_node(node, constants or {}, X.dtype)
    answers = run(node, X, constants).reshape(len(X), -1)
    np.testing.assert_allclose(evaluate(scoring.whole, X), answers, 0, atol)
    if isinstance(scoring.raw, Opaque):
        return scoring
    raw = evaluate(scoring.raw, X)
    assert raw.shape == (len(X), scoring.n_scores)
    raw_node = scoring.raw_node() if scoring.raw_node else node
    np.testing.assert_allclose(
        raw, scoring.raw_from(run(raw_node, X, constants)), 0, atol
    )
    if scoring.link:
        linked = scoring.link(raw)
        np.testing.assert_allclose(linked, answers[:, -linked.shape[1] :], 0, atol)
    return scoring


def regressor(rng, n_targets=1, targets_of=lambda tree: [0], trees=None, **attributes):
    trees = trees_by_id(rng, "target", targets_of, **(trees or {}))
    return ml_node("TreeEnsembleRegressor", n_targets=n_targets, **trees | attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("modes", [*[[mode] for mode in MODES], MODES], ids="-".join)
def test_every_mode_on_and_beside_its_threshold(modes, dtype):
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        node = regressor(rng, trees={"modes": modes}, base_values=[0.5])
        assert_reads(node, edge_rows(rng, 400, dtype))


def test_no_number_passes_a_test_against_nan():
    rng = np.random.default_rng(0)
    for mode in MODES[:6]:
        node = regressor(rng, trees={"modes": [mode], "thresholds": [np.nan, 1.0]})
        assert_reads(node, edge_rows(rng, 200, np.float32))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_are_compared_as_32_bit_floats(dtype):
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        trees = trees_by_id(rng, "class", lambda tree: [0, 1, 2])
        node = ml_node("TreeEnsembleClassifier", classlabels_int64s=[4, 5, 6], **trees)
        assert assert_reads(node, edge_rows(rng, 400, dtype)).classes == [4, 5, 6]


def test_thresholds_in_tensors_keep_64_bits():
    rng = np.random.default_rng(0)
    trees = trees_by_id(
        rng, "target", lambda tree: [0], thresholds=[0.1], modes=MODES[:6]
    )
    trees["base_values"] = [0.3]
    for name in ["nodes_values", "target_weights", "base_values"]:
        trees[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(trees.pop(name)))
    node = ml_node("TreeEnsembleRegressor", n_targets=1, **trees)
    assert_reads(node, edge_rows(rng, 400, np.float64))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE"])
@pytest.mark.parametrize(
    ("n_targets", "targets_of", "base_values"),
    [
        (1, lambda tree: [0], None),
        (1, lambda tree: [0, 0], [0.1]),  # Only a leaf's first weight counts.
        (3, lambda tree: [tree % 3], [0.1, 0.05, 0.15]),
        (3, lambda tree: [2, 0, 2, 1][tree:], None),  # Here all of them do.
    ],
)
def test_regressors(n_targets, targets_of, base_values, aggregate, transform):
    rng = np.random.default_rng(1)
    node = regressor(
        rng,
        n_targets,
        targets_of,
        {"low": 0.1},
        base_values=base_values,
        aggregate_function=aggregate,
        post_transform=transform,
    )
    # Near a half, onnxruntime's probit loses half of its 32 bits.
    atol = 2e-3 if transform == "PROBIT" else 2e-6
    assert_reads(node, edge_rows(rng, 100, np.float32), atol=atol)


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
@pytest.mark.parametrize("low", [-1, 0])
@pytest.mark.parametrize("base_values", [None, [0.1], [0.1, 0.3]])
@pytest.mark.parametrize("class_ids", [[0], [1], [0, 1]])
def test_binary_classifiers(class_ids, base_values, low, transform):
    has_one_score = class_ids == [0] and base_values != [0.1, 0.3]
    if (
        has_one_score
        and (low, transform) == (0, "LOGISTIC")
        and Version("1.32") > RUNTIME
    ):
        pytest.skip("older runtimes leave out the sigmoid if no weight is negative")
    rng = np.random.default_rng(2)
    node = ml_node(
        "TreeEnsembleClassifier",
        classlabels_strings=["no", "yes"],
        base_values=base_values,
        post_transform=transform,
        **trees_by_id(rng, "class", lambda tree: class_ids, low=low),
    )
    scoring = assert_reads(node, edge_rows(rng, 100, np.float32))
    assert (scoring.classes, scoring.n_scores) == (["no", "yes"], 1)


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
@pytest.mark.parametrize("base_values", [None, [0.1, 0.2, 0.3]])
@pytest.mark.parametrize(
    "targets_of", [lambda t: [t % 3], lambda t: [0, 1], lambda t: [2]]
)
def test_classifiers_of_three_classes(targets_of, base_values, transform):
    rng = np.random.default_rng(3)
    node = ml_node(
        "TreeEnsembleClassifier",
        classlabels_int64s=[0, 1, 2],
        base_values=base_values,
        post_transform=transform,
        **trees_by_id(rng, "class", targets_of),
    )
    assert_reads(node, edge_rows(rng, 100, np.float32))


@pytest.mark.skipif(Version("1.21") > RUNTIME, reason="it has no TreeEnsemble")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_targets", [1, 3])
def test_tree_ensemble(n_targets, dtype):
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        trees = trees_by_position(rng, n_targets, dtype)
        node = ml_node(
            "TreeEnsemble",
            aggregate_function=seed % 2,
            post_transform=seed % 3,
            **trees,
        )
        assert_reads(node, np.round(edge_rows(rng, 400, dtype)))


def test_a_fraction_is_not_read_where_the_runtime_may_truncate_it():
    trees = trees_by_position(np.random.default_rng(0), 1, np.float32)
    model = read_trees(ml_node("TreeEnsemble", **trees))
    model.encode(np.full((1, N_COLUMNS), 17.5))
    with pytest.raises(ValueError, match="not a whole number"):
        model.encode(np.full((1, N_COLUMNS), 40.5))


@pytest.mark.parametrize("aggregate", ["MIN", "MAX"])
def test_the_extreme_tree_is_not_a_sum(aggregate):
    node = regressor(np.random.default_rng(0), aggregate_function=aggregate)
    assert aggregate in read_scoring_node(node, {}, np.float32).raw.why


def listed_trees(if_true, if_false, mode="BRANCH_LEQ", n_leaves=2, **changes):
    """A regressor whose splits have these children. Its last nodes are leaves."""
    n_splits = len(if_true)
    zeros = [0] * n_leaves
    attributes = {
        "n_targets": 1,
        "nodes_treeids": [0] * n_splits + zeros,
        "nodes_nodeids": range(n_splits + n_leaves),
        "nodes_modes": [mode] * n_splits + ["LEAF"] * n_leaves,
        "nodes_featureids": [0] * n_splits + zeros,
        "nodes_values": np.r_[0.0:n_splits, zeros],
        "nodes_truenodeids": [*if_true, *zeros],
        "nodes_falsenodeids": [*if_false, *zeros],
        "target_treeids": zeros,
        "target_nodeids": range(n_splits, n_splits + n_leaves),
        "target_ids": zeros,
        "target_weights": 1.0 + np.arange(n_leaves),
    }
    return ml_node("TreeEnsembleRegressor", **attributes | changes)


def read_trees(node):
    return read_scoring_node(node, {}, np.float32).raw.read()


def test_a_shared_subtree_is_copied():
    node = listed_trees(
        [2, 2, 3], [1, 4, 5], n_leaves=3, nodes_featureids=[0, 1, 2, 0, 0, 0]
    )
    assert_reads(node, edge_rows(np.random.default_rng(0), 200, np.float32))


def test_a_chain_of_equalities_becomes_one_split():
    node = listed_trees([500] * 500, [*range(1, 500), 501], "BRANCH_EQ")
    assert len(read_trees(node).nodes) == 3
    assert_reads(node, edge_rows(np.random.default_rng(0), 200, np.float32))


@pytest.mark.parametrize(
    ("node", "fault"),
    [
        (listed_trees([1, 0], [2, 3]), "a loop"),
        (listed_trees([0], [0]), "a loop"),
        (listed_trees([3, 3, 3], [1, 2, 1], "BRANCH_EQ"), "a loop"),
        (listed_trees([2, 2], [1, 0], "BRANCH_EQ"), "a loop"),
        (listed_trees(range(1, 61), range(1, 61)), "share too many"),
        (listed_trees([1], [7]), "node that is not there"),
        (listed_trees([1], [-1]), "node that is not there"),
        (listed_trees([1], [2], target_nodeids=[1, 9]), "node that is not there"),
        (listed_trees([1], [2], nodes_nodeids=[0, 1, 1]), "same id"),
        (listed_trees([1], [2], nodes_featureids=[-1, 0, 0]), "column that is not"),
        (listed_trees([1], [2], nodes_featureids=[2**40, 0, 0]), "column that is not"),
        (listed_trees([1], [2], target_ids=[0, 1]), "output that is not"),
        (listed_trees([1], [2], target_ids=[0, -1]), "output that is not"),
        (listed_trees([1], [2], nodes_values=[0.0]), "unlike lengths"),
        (listed_trees([1], [2], nodes_modes=["LEAF"]), "a mode for each"),
        (listed_trees([1], [2], target_weights=[1.0, np.inf]), "not a finite"),
        (
            listed_trees(
                [2, 2],
                [1, 3],
                "BRANCH_EQ",
                nodes_missing_value_tracks_true=[0, 1, 0, 0],
            ),
            "missing category",
        ),
        # onnxruntime adds a base value only for the rows that have a weight.
        (
            listed_trees(
                [1], [2], n_targets=2, target_ids=[0, 1], base_values=[0.0, 1.0]
            ),
            "no score for output 1",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_trees_are_refused(node, fault):
    with pytest.raises(UnsupportedModel, match=fault):
        read_trees(node)


@pytest.mark.parametrize(
    "name", ["tree_roots", "nodes_truenodeids", "nodes_falsenodeids", "leaf_targetids"]
)
@pytest.mark.parametrize("position", [-1, 10_000])
def test_positions_out_of_range_are_refused(name, position):
    trees = trees_by_position(np.random.default_rng(0), 2, np.float32)
    trees[name] = [position, *trees[name][1:]]
    with pytest.raises(UnsupportedModel, match=r"not there|lack a root"):
        read_trees(ml_node("TreeEnsemble", **trees))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("has_intercepts", [False, True])
def test_linear_regressor(has_intercepts, n_targets, transform):
    node = ml_node(
        "LinearRegressor",
        targets=n_targets,
        coefficients=normal(n_targets * N_COLUMNS),
        intercepts=normal(n_targets) if has_intercepts else None,
        post_transform=transform,
    )
    assert_reads(node, normal(20, N_COLUMNS))


@pytest.mark.parametrize("transform", TRANSFORMS[:4])
@pytest.mark.parametrize(("n_scores", "n_classes"), [(1, 2), (2, 2), (3, 3)])
def test_linear_classifier(n_scores, n_classes, transform):
    if (n_scores, transform) == (1, "LOGISTIC") and Version("1.32") > RUNTIME:
        pytest.skip("older runtimes leave out the sigmoid of a single score")
    node = ml_node(
        "LinearClassifier",
        classlabels_ints=range(n_classes),
        coefficients=normal(n_scores * N_COLUMNS),
        intercepts=normal(n_scores),
        post_transform=transform,
    )
    assert_reads(node, normal(20, N_COLUMNS))


@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes"),
    [
        ("MatMul", [(4,)], {}),
        ("MatMul", [(4, 3)], {}),
        ("Gemm", [(4, 2)], {"alpha": 0.5}),
        ("Gemm", [(4, 4), (4,)], {"transB": 1, "beta": -2.0}),
        ("Gemm", [(4, 2), (1, 1)], {}),
    ],
)
def test_matrix_products(op_type, shapes, attributes):
    constants = {f"c{i}": normal(*shape) for i, shape in enumerate(shapes)}
    node = helper.make_node(op_type, ["x", *constants], ["y"], **attributes)
    assert_reads(node, normal(20, N_COLUMNS), constants)


def test_products_that_are_not_linear_in_each_row():
    constants = {"w": normal(4, 2), "by_row": normal(5, 2)}
    for node in [
        helper.make_node("MatMul", ["x", "x"], ["y"]),
        helper.make_node("MatMul", ["w", "x"], ["y"]),
        helper.make_node("MatMul", ["x", "w"], ["y"], domain="custom"),
        helper.make_node("Gemm", ["x", "w"], ["y"], transA=1),
        helper.make_node("Gemm", ["x", "w", "by_row"], ["y"]),
    ]:
        assert read_scoring_node(node, constants, np.float32) is None


def svm(op_type, kernel, **attributes):
    return ml_node(
        op_type,
        kernel_type=kernel,
        kernel_params=[0.3, 0.5, 2.0],
        support_vectors=normal(6 * N_COLUMNS),
        coefficients=normal(6),
        rho=[0.25],
        **attributes,
    )


@pytest.mark.parametrize("kernel", ["LINEAR", "RBF"])
def test_support_vector_machines(kernel):
    X = normal(50, N_COLUMNS)
    assert_reads(svm("SVMRegressor", kernel, n_supports=6), X, atol=1e-5)
    classes = {"vectors_per_class": [2, 4], "classlabels_ints": [0, 1]}
    node = svm("SVMClassifier", kernel, **classes)
    scoring = assert_reads(node, X, atol=1e-5)
    labels = run(node, X, output="label")
    assert 0 < labels.mean() < 1
    assert np.array_equal(evaluate(scoring.raw, X)[:, 0] > 0, labels)

    for unread in [
        svm("SVMRegressor", "POLY", n_supports=6),
        svm("SVMRegressor", kernel, n_supports=6, one_class=1),
        svm("SVMClassifier", kernel, prob_a=[1.0], prob_b=[0.0], **classes),
    ]:
        assert read_scoring_node(unread, {}, np.float32) is None
