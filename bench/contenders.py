"""shapbook and its peers, each called as its own documentation suggests.

A contender prepares for a `Case`, and gives a function that explains rows. Its `unpack`
turns that function's result into an array that can be compared with the others': a
value for each feature, or else an interaction index for each pair of features.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import shapbook as sb


class Case(NamedTuple):
    """A model, and what its rows are compared with."""

    model: Any
    # None stands for path-dependent TreeSHAP.
    background: Any
    # Whether absent features are drawn from a normal fit to the background.
    is_gaussian: bool = False
    # For a loss. The explained rows are always the last of their table.
    targets: np.ndarray | None = None

    @property
    def is_classifier(self) -> bool:
        return hasattr(self.model, "predict_proba")

    def targets_of(self, rows: Any) -> np.ndarray:
        return self.targets[-rows.shape[0] :]


Explain = Callable[[Any], Any]


def as_array(result: Any, n_features: int) -> np.ndarray:
    """Values (rows, features) for the last of any classes, without a base value."""
    values = np.asarray(getattr(result, "values", result))
    return (values[..., -1] if values.ndim == 3 else values)[:, :n_features]


def pairs_of_matrices(result: Any, n_features: int) -> np.ndarray:
    """Each pair's index, from matrices that split it in halves, as shap's do."""
    matrices = np.asarray(getattr(result, "values", result))
    first, second = np.triu_indices(n_features, 1)
    pairs = 2 * matrices[:, first, second]
    return pairs[..., -1] if pairs.ndim == 3 else pairs


def of_shapiq(order: int, results: Any, n_features: int) -> np.ndarray:
    """The entries of shapiq's results for all sets of `order` features."""
    sets = list(combinations(range(n_features), order))
    return np.array([[result[features] for features in sets] for result in results])


class Contender(NamedTuple):
    name: str
    prepare: Callable[[Case], Explain]
    unpack: Callable[[Any, int], np.ndarray] = as_array
    # If not, it estimates or approximates, and need not agree with the others.
    is_exact: bool = True
    # Whether it prepares next to nothing, so that one row's time gives that of many.
    is_row_by_row: bool = False
    # Its time is never extrapolated from fewer rows than this.
    min_timed_rows: int = 1

    def whole_call(self, case: Case, rows: Any) -> Any:
        """Explain `rows` from scratch, which includes reading the model."""
        return self.prepare(case)(rows)


# shapbook.


def our_background(case: Case) -> Any:
    if case.background is None:
        return sb.TreePaths()
    return sb.Gaussian(case.background) if case.is_gaussian else case.background


def our_function(entry_point: Callable, case: Case) -> Explain:
    return partial(entry_point, case.model, background=our_background(case))


def our_explainer(case: Case) -> Explain:
    return sb.Explainer(case.model, our_background(case))


def our_loss(case: Case) -> Explain:
    explain = our_function(sb.explain_loss, case)
    return lambda rows: explain(rows, case.targets_of(rows))


OUR_EXPLAIN = Contender("shapbook", partial(our_function, sb.explain))
OUR_EXPLAINER = Contender("shapbook", our_explainer)
OUR_PAIRS = Contender(
    "shapbook", partial(our_function, sb.explain_interactions), pairs_of_matrices
)
OUR_LOSS = Contender("shapbook", our_loss)


# The peers for trees.


def whole_background(case: Case) -> Any:
    """A masker for shap, which would otherwise keep only 100 rows."""
    import shap

    if case.background is None:
        return None
    return shap.maskers.Independent(case.background, case.background.shape[0])


def shap_trees(case: Case) -> Explain:
    import shap

    explainer = shap.TreeExplainer(case.model, whole_background(case))
    return partial(explainer.shap_values, check_additivity=False)


def shap_tree_pairs(case: Case) -> Explain:
    import shap

    return shap.TreeExplainer(case.model).shap_interaction_values


def shap_tree_loss(case: Case) -> Explain:
    """For a regressor, shap's "log_loss" is the squared error."""
    import shap

    masker = whole_background(case)
    explainer = shap.TreeExplainer(case.model, masker, model_output="log_loss")
    return lambda rows: explainer.shap_values(rows, 1.0 * case.targets_of(rows))


def shapiq_trees(case: Case, **options: Any) -> Explain:
    import shapiq

    if case.background is not None:
        options["mode"] = "interventional"
        options["reference_dataset"] = np.asarray(case.background)
    explainer = shapiq.TreeExplainer(case.model, **options)
    return lambda rows: explainer.explain_X(np.asarray(rows))


def woodelf(method: str, case: Case) -> Explain:
    from woodelf import WoodelfExplainer

    explainer = WoodelfExplainer(case.model, case.background)
    return partial(getattr(explainer, method), verbose=False)


def xgboost_routine(option: str, case: Case) -> Explain:
    from xgboost import DMatrix

    booster = case.model.get_booster()
    return lambda rows: booster.predict(DMatrix(rows), **{option: True})


def lightgbm_routine(case: Case) -> Explain:
    return partial(case.model.booster_.predict, pred_contrib=True)


def catboost_routine(kind: str, case: Case) -> Explain:
    from catboost import Pool

    pool = partial(Pool, cat_features=case.model.get_cat_feature_indices())
    explain = partial(case.model.get_feature_importance, type=kind)
    if case.background is None:
        return lambda rows: explain(pool(rows))

    def labelled(rows: Any) -> Any:
        """With a background it insists on labels, which do not change the values."""
        return pool(rows, np.zeros(len(rows)))

    reference = labelled(case.background)
    return lambda rows: explain(labelled(rows), reference_data=reference)


SHAP_TREES = Contender("shap", shap_trees)
SHAPIQ_TREES = Contender("shapiq", shapiq_trees, partial(of_shapiq, 1))
WOODELF = Contender("woodelf", partial(woodelf, "shap_values"))
XGBOOST = Contender("XGBoost", partial(xgboost_routine, "pred_contribs"))
LIGHTGBM = Contender("LightGBM", lightgbm_routine)
# It tabulates every leaf's values, but only if it is given enough rows.
catboost = partial(Contender, "CatBoost", min_timed_rows=1_000)
CATBOOST = catboost(partial(catboost_routine, "ShapValues"))

SHAP_TREE_PAIRS = Contender("shap", shap_tree_pairs, pairs_of_matrices)
SHAPIQ_TREE_PAIRS = Contender(
    "shapiq", partial(shapiq_trees, max_order=2, index="SII"), partial(of_shapiq, 2)
)
WOODELF_PAIRS = Contender(
    "woodelf", partial(woodelf, "shap_interaction_values"), pairs_of_matrices
)
XGBOOST_PAIRS = Contender(
    "XGBoost", partial(xgboost_routine, "pred_interactions"), pairs_of_matrices
)
CATBOOST_PAIRS = catboost(
    partial(catboost_routine, "ShapInteractionValues"), pairs_of_matrices
)

SHAP_TREE_LOSS = Contender("shap", shap_tree_loss, is_exact=False)


def behind_steps(contender: Contender) -> Contender:
    """`contender`, for a Pipeline whose steps keep each column in its place."""

    def prepare(case: Case) -> Explain:
        transform = case.model[:-1].transform
        final = case._replace(
            model=case.model[-1], background=transform(case.background)
        )
        explain = contender.prepare(final)
        return lambda rows: explain(transform(rows))

    return contender._replace(prepare=prepare)


# The peer for linear models.

# The permutations from which shap estimates values under a normal distribution.
IMPUTE_SAMPLES = 200


def shap_linear(case: Case) -> Explain:
    import shap

    if case.is_gaussian:
        masker = shap.maskers.Impute(case.background)
    else:
        masker = whole_background(case)
    return shap.LinearExplainer(case.model, masker, nsamples=IMPUTE_SAMPLES).shap_values


SHAP_LINEAR = Contender("shap", shap_linear)
SHAP_IMPUTE = SHAP_LINEAR._replace(is_exact=False)


# The peers that only call the model. They take arrays of numbers.


class Coded:
    """A case's model as a function of arrays, in which strings are codes."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.is_frame = isinstance(case.background, pd.DataFrame)
        self.strings: dict[str, pd.Index] = {}
        if self.is_frame:
            for name in case.background.select_dtypes(exclude="number"):
                self.strings[name] = pd.Index([], dtype=object)
        self.background = self.encode(case.background)

    def encode(self, rows: Any) -> np.ndarray:
        codes = {}
        for name, known in self.strings.items():
            self.strings[name] = known.append(pd.Index(rows[name])).unique()
            codes[name] = self.strings[name].get_indexer(rows[name])
        return np.asarray(rows.assign(**codes) if codes else rows, dtype=float)

    def decode(self, array: np.ndarray) -> Any:
        if not self.is_frame:
            return array
        rows = pd.DataFrame(array, columns=self.case.background.columns)
        for name, known in self.strings.items():
            rows[name] = known[rows[name].astype(int)]
        return rows

    def score(self, array: np.ndarray) -> np.ndarray:
        """The output that shapbook explains by default."""
        model = self.case.model
        if not self.case.is_classifier:
            return model.predict(self.decode(array))
        if hasattr(model, "decision_function"):
            return model.decision_function(self.decode(array))
        return model.predict(self.decode(array), prediction_type="RawFormulaVal")

    def loss(self, target: float, array: np.ndarray) -> np.ndarray:
        if not self.case.is_classifier:
            return (self.score(array) - target) ** 2
        probabilities = self.case.model.predict_proba(self.decode(array))
        return -np.log(probabilities[:, int(target)])


def shap_permutations(case: Case) -> Explain:
    import shap

    coded = Coded(case)
    explainer = shap.PermutationExplainer(coded.score, coded.background)
    return lambda rows: explainer(coded.encode(rows), silent=True)


def shap_loss_permutations(case: Case) -> Explain:
    import shap

    coded = Coded(case)

    def explain(rows: Any) -> np.ndarray:
        values = []
        for row, target in zip(coded.encode(rows), case.targets_of(rows), strict=True):
            loss = partial(coded.loss, target)
            explainer = shap.PermutationExplainer(loss, coded.background)
            values.append(explainer(row[None], silent=True).values)
        return np.vstack(values)

    return explain


# As many coalitions as shapbook's default pays for, with 30 features and 100 rows.
PAIR_COALITIONS = 2**19 // 100


def shapiq_sampled_pairs(case: Case) -> Explain:
    import shapiq

    coded = Coded(case)
    options = {"index": "SII", "max_order": 2}
    explainer = shapiq.TabularExplainer(coded.score, coded.background, **options)
    return lambda rows: explainer.explain_X(coded.encode(rows), budget=PAIR_COALITIONS)


sampler = partial(Contender, is_exact=False, is_row_by_row=True)
SHAP_SAMPLED = sampler("shap", shap_permutations)
SHAP_SAMPLED_LOSS = sampler("shap", shap_loss_permutations)
SHAPIQ_SAMPLED_PAIRS = sampler("shapiq", shapiq_sampled_pairs, partial(of_shapiq, 2))
