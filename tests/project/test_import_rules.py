"""The package's shape: layers, privacy, names, and imports that wait until needed."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "shapbook"
# From the ground up. A module has the layer of the longest prefix of its name.
LAYERS = [
    "utils version details display shap_hints migration datasets games textbook "
    "result_fields scale_labels",
    "inputs",
    "models masking grouping explanation interactions differences corpus text_results "
    "batch_checks concatenation",
    "plots sharing",
    "indices",
    "solvers trees",
    "methods",
    "running",
    "options engine explainer api",
    "running.cluster running.partitions running.spark running.spark_columns "
    "running.spark_task data_files loading __init__ __main__ "
    "cli demo precompile teaching",
]
HEAVY = "matplotlib scipy sklearn numba joblib tqdm jinja2 openpyxl regex"
POWER = r"(2 \*\*|1 <<) \d\d"
NOT_REQUIRED = (
    "nbdev fastcore IPython xgboost lightgbm catboost dask shap polars torch "
    "onnx onnxruntime skops mlflow pyspark"
)


def module_name(path):
    name = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
    return name.removesuffix(".__init__")


PATHS = {module_name(p): p for p in PACKAGE.rglob("*.py") if p.stem != "_modidx"}
TEXTS = {name: path.read_text("utf-8") for name, path in PATHS.items()}
TREES = {name: ast.parse(text) for name, text in TEXTS.items()}


def imported(module):
    """All that `module` imports, inside functions too, as dotted names."""
    package = ".".join(PATHS[module].relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{source}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant):  # As given to import_module.
            yield from re.findall(r"^shapbook(?:\.\w+)+$", str(node.value))


def ours(name):
    """The module of ours that a dotted name is in, if any."""
    package, _, rest = name.partition(".")
    if package == "shapbook":
        return rest if rest in PATHS else rest.rpartition(".")[0] or "__init__"


def top(module):
    return module.partition(".")[0]


def layer(module):
    known = {name: i for i, names in enumerate(LAYERS) for name in names.split()}
    return known.get(module, known.get(top(module)))


def chapter(module):
    """The number of the chapter that exports `module`; None if it is not one."""
    match = re.search(r"File to edit: \S*nbs/(\d+)", TEXTS[module])
    return match and int(match[1])


IMPORTS = sorted({(a, b) for a in PATHS for b in map(ours, imported(a)) if b})


def test_the_imports_are_found():
    assert ("games.exact", "games.game") in IMPORTS
    assert (
        "methods.specific.reading",
        "methods.specific.tree",
    ) in IMPORTS  # Inside a function.
    assert ("__init__", "sharing.report") in IMPORTS
    assert (chapter("textbook.games"), chapter("textbook.exact")) == (1, 3)


def test_every_module_has_a_layer():
    assert [module for module in PATHS if layer(module) is None] == []


def test_no_layer_imports_a_higher_one():
    assert [(a, b) for a, b in IMPORTS if layer(b) > layer(a)] == []


def test_no_imports_run_in_a_circle():
    graph = {module: {b for a, b in IMPORTS if a == module != b} for module in PATHS}
    assert len(list(TopologicalSorter(graph).static_order())) == len(PATHS)


@pytest.mark.parametrize(
    ("packages", "unseen", "but"),
    [
        ("indices solvers trees methods running engine", "plots sharing", []),
        # The dendrogram draws a table's clusters, before there is any explanation.
        ("plots sharing", "models masking grouping", ["grouping.clustering"]),
        (
            "solvers trees",
            "inputs masking models",
            ["models.cbm", "models.tree_ensemble"],
        ),
    ],
    ids=["computing shows nothing", "views see results", "arithmetic sees no table"],
)
def test_what_a_package_does_not_see(packages, unseen, but):
    seen = {b for a, b in IMPORTS if top(a) in packages.split()}
    assert sorted(b for b in seen if top(b) in unseen.split()) == but


def test_the_textbook_and_the_engine_share_no_code():
    """Else a fault could be in both, and the tests of one against the other miss it."""
    crossing = [(a, b) for a, b in IMPORTS if [top(a), top(b)].count("textbook") == 1]
    assert crossing == [("__init__", "textbook")]


def test_the_textbook_needs_only_numpy_and_pandas():
    modules = [module for module in PATHS if top(module) == "textbook"]
    packages = {top(name) for module in modules for name in imported(module)}
    assert packages - sys.stdlib_module_names == {"numpy", "pandas", "shapbook"}


def test_solvers_and_kernels_do_not_import_pandas():
    arithmetic = [module for module in PATHS if top(module) in ("solvers", "trees")]
    assert [m for m in arithmetic if "pandas" in map(top, imported(m))] == []


def test_standard_errors_are_put_together_in_one_package():
    computing = [m for m in PATHS if top(m) in ("solvers", "methods", "masking")]
    combining = r"hypot|stdtrit|\.sem\(|sqrt\(\w*variance\b"
    modules = [m for m in computing if re.search(combining, TEXTS[m])]
    assert modules == ["solvers.variance.core"]


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_only_its_adapter_and_the_loader_know_a_booster(library):
    def knows(module):
        nodes = ast.walk(TREES[module])
        texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
        return library in [*texts, *map(top, imported(module))]

    assert set(filter(knows, PATHS)) <= {
        f"models.{library}_adapter",
        f"loading.{library}_files",
        "loading.refusals",  # It names the extra that installs each.
    }
    assert f"models.{library}_adapter" in PATHS


def test_no_chapter_imports_a_later_chapter():
    chapters = [(a, b) for a, b in IMPORTS if chapter(a) and chapter(b)]
    assert [(a, b) for a, b in chapters if chapter(a) < chapter(b)] == []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def members(module):
    """The private attributes and methods that a module's classes define."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ClassDef):
            yield from (m.name for m in node.body if isinstance(m, ast.FunctionDef))
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield node.attr


def test_no_module_reads_the_private_members_of_another():
    """A subclass may use what it inherits, through `self`."""
    defined = {module: set(filter(is_private, members(module))) for module in PATHS}
    anywhere, uses = set().union(*defined.values()), []
    assert {"_table", "_jobs"} <= anywhere
    for module, tree in TREES.items():
        foreign = anywhere - defined[module]
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
                uses += [(module, node.attr)] * (node.attr in foreign)
            elif isinstance(node, ast.Constant) and module != "migration":
                uses += [(module, node.value)] * (node.value in foreign)  # getattr
        names = (name for name in imported(module) if ours(name))
        uses += [(module, n) for n in names if is_private(n.rpartition(".")[2])]
    assert uses == []


@pytest.mark.parametrize("module", PATHS)
def test_a_module_opens_by_saying_what_its_job_is(module):
    assert re.match(r".{20,}", ast.get_docstring(TREES[module]) or "")


def test_limits_have_names():
    inline = [
        (module, ast.unparse(node))
        for module, tree in TREES.items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.BinOp) and re.fullmatch(POWER, ast.unparse(node))
    ]
    assert inline == []


def loaded_by(code):
    """The packages that `code` loads, beyond those that pandas does."""
    script = f"import sys, pandas; old = set(sys.modules); {code}; "
    script += "print(*set(sys.modules) - old)"
    names = subprocess.check_output(
        [sys.executable, "-c", script], cwd=PACKAGE.parent, text=True
    )
    return set(map(top, names.split()))


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import shapbook", f"{HEAVY} {NOT_REQUIRED}"),
        ("from shapbook import *", NOT_REQUIRED),
    ],
    ids=["the package", "every public name"],
)
def test_importing_leaves_other_libraries_alone(code, unwanted):
    loaded = loaded_by(code)
    assert "shapbook" in loaded
    assert loaded & set(unwanted.split()) == set()
