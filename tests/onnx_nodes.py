"""Random ONNX tree nodes, and graphs of a single node."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

N_COLUMNS = 4
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"]
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
THRESHOLDS = [-np.inf, -1.0, 0.0, 0.1, 1.0, 2.0, 3.0, 3.5, 40.0, 2.0**24, np.inf]


def ml_node(op_type, **attributes):
    outputs = ["label", "y"] if op_type.endswith("Classifier") else ["y"]
    return helper.make_node(op_type, ["x"], outputs, domain="ai.onnx.ml", **attributes)


def graph_of(node, dtype=np.float32, constants=None):
    """A model of one node, from "x" to "y"."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    keeps_dtype = node.op_type in ("TreeEnsemble", "MatMul", "Gemm")
    graph = helper.make_graph(
        [node],
        "graph",
        [helper.make_tensor_value_info("x", element, [None, N_COLUMNS])],
        [helper.make_tensor_value_info("y", element if keeps_dtype else 1, None)],
        [numpy_helper.from_array(v, name) for name, v in (constants or {}).items()],
    )
    version = 5 if node.op_type == "TreeEnsemble" else 3
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run(node, X, constants=None, output="y"):
    """onnxruntime's answer."""
    model = graph_of(node, X.dtype, constants)
    if output != "y":
        model.graph.output.append(helper.make_empty_tensor_value_info(output))
    return session_of(model).run([output], {"x": X})[0]


def edge_rows(rng, n_rows, dtype):
    """Rows whose values lie on the thresholds, just beside them, or are missing."""
    if np.issubdtype(dtype, np.integer):
        values = [-2, -1, 0, 1, 2, 3, 4, 40, 2**24, 2**24 + 1, 2**24 + 2]
    else:
        on = np.array([*THRESHOLDS, np.float32(0.1)], dtype)
        beside = [np.nextafter(on, dtype(side)) for side in (-np.inf, np.inf)]
        values = np.concatenate([on, on, *beside, [np.nan] * 5, [-0.0, 2.5]])
    return rng.choice(np.array(values, dtype), (n_rows, N_COLUMNS))


def _random_splits(rng, modes, thresholds, members):
    """A tree's nodes as dicts, root first, with children by position.

    A MEMBER node's `values` are its set. A leaf is an empty dict.
    """
    nodes = []

    def grow(depth):
        node = {}
        position = len(nodes)
        nodes.append(node)
        if depth == 0 or (depth < 4 and rng.random() < 0.75):
            node["mode"] = rng.choice(modes)
            node["column"] = int(rng.integers(N_COLUMNS))
            node["values"] = [rng.choice(thresholds)]
            if node["mode"] == "MEMBER":
                node["values"] = rng.choice(members, rng.integers(1, 5), replace=False)
            node["missing"] = int(rng.integers(2))
            node["true"] = grow(depth + 1)
            node["false"] = grow(depth + 1)
        return position

    grow(0)
    return nodes


def _as_chains(nodes):
    """Write each set as a chain of EQ nodes with one child, as converters do."""
    for node in nodes:  # The loop reaches the nodes that it appends, too.
        if node.get("mode") == "MEMBER":
            if len(node["values"]) > 1:
                nodes.append(node | {"values": node["values"][1:]})
                node["false"] = len(nodes) - 1
            node["mode"] = "EQ"
    return nodes


def trees_by_id(rng, prefix, targets_of, modes=MODES, thresholds=THRESHOLDS, low=-1):
    """The attributes of four trees, with shuffled nodes and gaps between the ids.

    `targets_of(tree)` gives a leaf's targets, and `low` is the least weight.
    """
    nodes = []
    weights = []
    for tree, tree_id in enumerate(rng.permutation(9)[:4].tolist()):
        splits = _as_chains(_random_splits(rng, modes, thresholds, THRESHOLDS))
        ids = rng.permutation(len(splits) + 2).tolist()
        for position in [0, *1 + rng.permutation(len(splits) - 1)]:
            node = splits[position]
            if node:
                test = ("BRANCH_" + node["mode"], node["column"], node["values"][0])
                branches = (ids[node["true"]], ids[node["false"]], node["missing"])
                nodes.append((tree_id, ids[position], *test, *branches))
                continue
            nodes.append((tree_id, ids[position], "LEAF", 0, 0.0, 0, 0, 0))
            for target in targets_of(tree):
                weights.append(
                    (tree_id, ids[position], target, rng.uniform(low, 1) / 5)
                )
    names = ["treeids", "nodeids", "modes", "featureids", "values"]
    names += ["truenodeids", "falsenodeids", "missing_value_tracks_true"]
    names = [f"nodes_{name}" for name in names]
    names += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    lists = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    return dict(zip(names, map(list, lists), strict=True))


def trees_by_position(rng, n_targets, dtype):
    """The attributes of a TreeEnsemble node with four trees."""
    splits = []
    roots = []
    sets = []
    n_leaves = 0
    for _ in range(4):
        # onnxruntime takes only integers in these sets.
        nodes = _random_splits(rng, MODES, THRESHOLDS, [-1.0, 0.0, 1.0, 2.0, 3.0, 40.0])
        is_leaf = np.array([not node for node in nodes])
        places = np.where(
            is_leaf, n_leaves + is_leaf.cumsum(), len(splits) + (~is_leaf).cumsum()
        )
        branch = list(zip((places - 1).tolist(), (1 * is_leaf).tolist(), strict=True))
        roots.append(len(splits))
        n_leaves += is_leaf.sum()
        for node in filter(None, nodes):
            test = (MODES.index(node["mode"]), node["values"][0], node["column"])
            branches = (*branch[node["true"]], *branch[node["false"]])
            splits.append((*test, *branches, node["missing"]))
            if node["mode"] == "MEMBER":
                sets += [*node["values"], np.nan]
    modes, thresholds, *lists = zip(*splits, strict=True)
    names = ["featureids", "truenodeids", "trueleafs", "falsenodeids", "falseleafs"]
    names = [f"nodes_{name}" for name in [*names, "missing_value_tracks_true"]]
    return dict(
        zip(names, lists, strict=True),
        n_targets=n_targets,
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.array(modes, np.uint8)),
        nodes_splits=numpy_helper.from_array(np.array(thresholds, dtype)),
        membership_values=numpy_helper.from_array(np.array(sets, dtype))
        if sets
        else None,
        leaf_targetids=rng.integers(n_targets, size=n_leaves).tolist(),
        leaf_weights=numpy_helper.from_array(rng.normal(size=n_leaves).astype(dtype)),
    )
