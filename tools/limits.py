"""Write the library's numbers into the limits page, or --check that they are current.

On the page, a number is followed by its key in a comment, which no reader sees:
`25<!--game_players-->`. A new one may stand as `?`. One that does not come from the
library, such as a year, has the key `fixed`.
"""

import argparse
import math
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping

from shapbook import engine, options
from shapbook.api import segmented_table
from shapbook.cli import explain as command
from shapbook.cli import report_sample, tables
from shapbook.data_files import csv_file, dtypes, workbook, writing
from shapbook.games import files, game
from shapbook.grouping import clustering
from shapbook.inputs import segmented, sparse, text_segments
from shapbook.methods import budget, dispatch, pacing
from shapbook.methods.agnostic import cached, imputation, repeatability, same_model
from shapbook.methods.agnostic.job import RESERVED_ROWS
from shapbook.methods.dispatch import break_even, gradient_costs, targets
from shapbook.methods.gradient.relaxed_game import MAX_PROBE_ROWS
from shapbook.methods.probing import covering_arrays, dependencies
from shapbook.methods.specific import efficiency, gaussian_linear
from shapbook.methods.specific.oblivious import interventional
from shapbook.models import (
    awaiting,
    losses,
    network_state,
    predictor,
    torch_gradient_flow,
    xgboost_adapter,
)
from shapbook.models.generation import greedy
from shapbook.plots import (
    answer_support,
    answer_view,
    decision_plot,
    formatting,
    output_panels,
    patterns,
    sequence_panel,
    style,
    text_highlight,
    word_bars,
)
from shapbook.running import result_arrays, review, time_estimate
from shapbook.sharing import (
    author_words,
    packing,
    report,
    room,
    row_selection,
    word_rankings,
)
from shapbook.solvers import background_sampling, designs, gaussian_process
from shapbook.solvers.gradient import check as gradient_check
from shapbook.solvers.gradient import lines
from shapbook.solvers.gradient.estimate import plan_for_pairs
from shapbook.solvers.interactions import sampling
from shapbook.solvers.variance import rare_events
from shapbook.textbook import exact as textbook_exact
from shapbook.trees import link_exact, shallow
from shapbook.trees.oblivious import cases
from tools import ROOT

Limits = Mapping[str, float | str]

PAGE = ROOT / "book" / "limits.qmd"
FIXED = "fixed"
NUMERAL = r"\d+(?:[,.]\d+)*"
MARKED = re.compile(rf"(?P<number>{NUMERAL}|\?)<!--(?P<key>\w+)-->")
# Code holds examples, and tools/form.py keeps the numbers in links.
CODE_AND_LINKS = re.compile(r"`[^`]*`|\[chapter\s\d+|\]\([^)]*\)")
FLOAT_BYTES = 8
EXAMPLE_BACKGROUND = 100  # The background rows in the page's examples.


def oldest(booster: str) -> str:
    """The oldest release of a boosting library that pyproject.toml allows."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = "\n".join(project["optional-dependencies"]["boosters"])
    return dict(re.findall(r"([\w-]+)>=([\d.]+)", requirements))[booster]


# In the order of the page. A literal is a number that the library has no constant for.
# tests/project/test_limits.py checks each of those against what the library does.
LIMITS: Limits = {
    # The limits that most users meet
    "example_background": EXAMPLE_BACKGROUND,
    "exact_players": 12,
    "exact_link_players": int(math.log2(link_exact.MAX_TABLED / EXAMPLE_BACKGROUND)),
    # Your model is refused, or explained on another scale
    "slight_jitter_percent": 100 * repeatability.SLIGHT_JITTER,
    "jitter_percent": 100 * repeatability.MAX_JITTER,
    "link_check_rows": predictor._LABEL_CHECK_ROWS,
    # Your table is refused, or converted
    "own_background": options.MIN_OWN_BACKGROUND,
    "reordered_rows": 2,
    # The values are estimated, or the run is slow
    "auto_exact_rows": budget.AUTO_EXACT_ROWS,
    "default_rows": budget.DEFAULT_ROWS,
    "min_rows_per_player": 2 * budget.MIN_SAMPLES,
    "max_rows_per_player": 2 * budget.MAX_SAMPLES,
    "imputed_rows_per_player": 2 * budget.MIN_SAMPLES * imputation.MAX_DRAWS,
    "restart_factor": rare_events.RESTART_FACTOR,
    "tol_factor": budget.TOL_FACTOR,
    "exact_million_rows": round(budget.MAX_EXACT_ROWS / 10**6),
    "exact_hierarchy_players": 83,
    "gp_budget": 2 * gaussian_process.MAX_GP_COALITIONS,
    "gp_players": gaussian_process._MAX_PLAYERS,
    "gp_rows_per_player": 3,
    "long_run_seconds": time_estimate.LONG,
    "block_rows": round(pacing.BLOCK_ROWS, -3),
    # What the standard errors leave out
    "stderr_samples": 4,
    "unbiased_features": designs._MAX_FULLY_CALIBRATED_PLAYERS,
    # Tree models and linear models
    "xgboost": oldest("xgboost"),
    "lightgbm": oldest("lightgbm"),
    "catboost": oldest("catboost"),
    "shallow_mib": shallow.MAX_CELLS * FLOAT_BYTES / 2**20,
    "sampled_background": dispatch.MIN_ROWS_TO_SAMPLE,
    "background_batches": background_sampling.MIN_BATCHES,
    "background_batch_rows": background_sampling.BATCH_ROWS,
    "rounding_percent": 100 * review._NOTICEABLE_SHARE,
    "enumerated_tree_players": interventional.MAX_TREE_PLAYERS,
    "enumerated_background": cases.MAX_ROWS,
    "enumerated_coalitions": interventional.MAX_COALITIONS,
    "counter_lookups": break_even.MAX_COUNTER_LOOKUPS,
    "link_cells": link_exact.MAX_TABLED,
    "probing_factor": break_even.PROBED_ROWS_PER_MODEL_ROW,
    "rule_players": covering_arrays.RULE_PLAYERS,
    "joined_players": dependencies.MAX_JOINED,
    "all_joined_players": 3,
    "joined_masked_rows": dependencies.MAX_MASKED_ROWS,
    # Maskers, groups and hierarchies
    "clustering_rows": clustering._MAX_SAMPLED_ROWS,
    "matrix_players": int(math.log2(break_even.MAX_MATRIX_COALITIONS)),
    "wide_matrix_players": int(math.log2(break_even._ALWAYS_EXACT_COALITIONS)),
    "matrix_columns": break_even._MAX_MATRIX_COLUMNS,
    "matrix_most_features": round(gaussian_linear._MAX_MATRIX_CELLS**0.5),
    "matrix_permutations": 2 * gaussian_linear.DEFAULT_PAIRS,
    # Sparse matrices
    "result_gb": result_arrays.MAX_VALUES * FLOAT_BYTES / 2**30,
    "sparse_samples": budget.MAX_SPARSE_SAMPLES,
    "sparse_coefficients": break_even.MAX_SPARSE_COEFFICIENTS,
    "sparse_background_cells": break_even.MAX_SPARSE_BACKGROUND_CELLS,
    "dense_cells": sparse._MAX_DENSE,
    # Texts and images
    "segments": segmented.MAX_SEGMENTS,
    "min_calls": budget.COSTLY_MIN_ROWS,
    "calls_per_segment": budget.COSTLY_ROWS_PER_PLAYER,
    "max_calls": budget.COSTLY_MAX_ROWS,
    "calls_tol_factor": budget.COSTLY_TOL_FACTOR,
    "exact_calls": budget.COSTLY_MAX_EXACT_ROWS,
    "min_repeats": cached.MIN_REPEATS,
    "max_repeats": cached.MAX_REPEATS,
    "flat_segments": segmented_table.MAX_FLAT_SEGMENTS,
    "union_segments": text_segments._MAX_UNION_SIZE,
    # Language models
    "new_tokens": greedy.MAX_NEW_TOKENS,
    # Models that cost money
    "cache_rechecks": same_model.N_CACHE_RECHECKS,
    "concurrent_calls": awaiting.MAX_CONCURRENT_CALLS,
    # PyTorch modules
    "restored_weights": network_state.MAX_COPIED_WEIGHTS,
    # Gradients
    "min_gradient_pairs": gradient_costs.MIN_DEFAULT_PAIRS,
    "max_gradient_pairs": gradient_costs.MAX_DEFAULT_PAIRS,
    "min_gradient_budget": (
        RESERVED_ROWS
        + MAX_PROBE_ROWS
        + gradient_check.QUICK_ROWS
        + gradient_costs.MIN_PAIRS * plan_for_pairs(1, 0).rows_per_pair
    ),
    # Unreliable gradients
    "gradient_check_rows": gradient_check.QUICK_ROWS,
    "steep_argument": torch_gradient_flow.STEEP_ARGUMENT,
    "checked_background": gradient_check.MAX_THOROUGH_LINES - lines.MAX_RANDOM_LINES,
    "rows_per_checked_line": round(
        gradient_check._COARSE_STEPS
        + 1
        + (gradient_check._FINE_STEPS + 1) / gradient_check._LINES_PER_FINE_LINE
    ),
    # Interactions
    "interaction_players": sampling._MAX_PLAYERS,
    "interaction_factor": 1.5,
    "interaction_min_background": budget.MIN_SAMPLES,
    "interaction_max_background": budget.MAX_SAMPLES,
    "regression_players": sampling._MAX_REGRESSION_PLAYERS,
    "regression_factor": sampling._MIN_REGRESSION_RATE,
    # Losses and differences
    "loss_cells": targets.MIN_LOSS_CELLS,
    "loss_samples": targets.LOSS_SAMPLES,
    "log_loss": round(-math.log(losses._MIN_PROBABILITY)),
    "loss_rounding_percent": 100 * efficiency._LOSS_RELATIVE_MARGIN,
    # An Explainer in a service
    "preparations": engine.MAX_KEPT_JOBS,
    # Plots
    "sequence_bins": sequence_panel._MAX_BINS,
    "image_outputs": output_panels._MAX_PANELS,
    "beeswarm_rows": 2000,
    "heatmap_rows": 400,
    "decision_lines": decision_plot._MAX_PATHS,
    "bar_cohorts": len(style.CATEGORIES),
    "word_bars": word_bars.MAX_WORD_BARS,
    "colour_candidates": patterns._SUSPECTS,
    "plotted_texts": text_highlight.MAX_TEXTS,
    "plotted_segments": text_highlight.MAX_TINTED,
    "cited_passages": answer_view.MAX_CITED,
    "quoted_parts": answer_view.MAX_QUOTED,
    "cited_change": answer_support.MIN_CHANGE,
    # Reports
    "report_mb": math.ceil(report.MAX_BYTES / 10**6),
    "texts_to_name": word_rankings.MIN_TEXTS_TO_NAME,
    "report_rows": room.MAX_ROWS,
    "report_outputs": room.MAX_OUTPUTS,
    "report_features": packing.MAX_FEATURES,
    "report_cohorts": row_selection.MAX_COHORTS,
    "report_notes": author_words.MAX_NOTES,
    "value_characters": formatting._MAX_NAME_LENGTH,
    # Data files
    "unseen_labels": dtypes.MAX_UNSEEN_LABELS,
    "workbook_mb": workbook.MAX_UNPACKED_MB,
    "csv_cell": csv_file.MAX_CELL_CHARACTERS,
    # The command
    "batch_rows": command.MAX_BATCH_ROWS,
    "batch_values": command.BATCH_VALUES,
    "report_values": report_sample.MAX_VALUES,
    "sheet_rows": writing.MAX_SHEET_ROWS,
    "command_reasons": tables.N_REASONS,
    # A second run gives other digits
    "few_rows_trees": break_even.MIN_TREES_FOR_SHORT_CUTS,
    "booster_rows": xgboost_adapter.MAX_OWN_ROWS,
    # Games that you define yourself
    "game_players": game.MAX_PLAYERS,
    "axiom_players": 16,
    "table_players": files.MAX_LISTED,
    "table_mb": files.MAX_BYTES / 10**6,
    # The textbook implementation
    "textbook_players": textbook_exact.MAX_PLAYERS,
}


def written(value: float | str) -> str:
    """A value as the page shows it: 32,768, 0.1 or 1.7.6."""
    return value if isinstance(value, str) else f"{value:,.12g}"


def filled(page: str, limits: Limits) -> str:
    """`page`, with each number that has a key in `limits` brought up to date."""

    def fill(match: re.Match[str]) -> str:
        key = match["key"]
        return f"{written(limits[key])}<!--{key}-->" if key in limits else match[0]

    return MARKED.sub(fill, page)


def faults(page: str, limits: Limits) -> Iterator[str]:
    """What `filled` cannot mend: unknown keys, unused keys, and numbers with no key."""
    used = {match["key"] for match in MARKED.finditer(page)}
    for key in sorted(used - limits.keys() - {FIXED}):
        yield f"the key {key} is not in tools/limits.py"
    for key in sorted(limits.keys() - used):
        yield f"no number has the key {key}"
    prose = CODE_AND_LINKS.sub(" ", MARKED.sub(" ", page))
    for number in re.findall(rf"\b{NUMERAL}", prose):
        yield f"{number} has no key: add one, or write {number}<!--{FIXED}-->"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing")
    check = parser.parse_args().check
    old = PAGE.read_text("utf-8")
    new = filled(old, LIMITS)
    problems = list(faults(old, LIMITS))
    if new != old and check:
        problems.append("some numbers are out of date. Run `make export`.")
    elif new != old:
        PAGE.write_text(new, "utf-8")
    if problems:
        sys.exit("\n".join(f"{PAGE.name}: {problem}" for problem in problems))
