"""Every model family, through every entry point, on 1, 100 and 10,000 rows.

    python -m bench.grid [FAMILY ...] [--entry NAME ...] [--seed N]

A cell is the fastest peer's time divided by shapbook's. A peer that claims exact values
counts only if they agree with shapbook's. A call that would take over `MAX_SECONDS` is
not made, unless most of that is preparation: its time is extrapolated from the largest
calls that were.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Iterator
from functools import cache, partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from bench import contenders as by
from bench.contenders import Case, Contender
from bench.families import FAMILIES, Family
from bench.measuring import best_time, show, silenced

N_BACKGROUND = 100
SHOWN_ROWS = 1, 100, 10_000
# The other sizes are timed to learn whether the next is affordable.
TIMED_ROWS = 1, 10, 100, 1_000, 10_000
# The sizes for a peer that takes longer than `MAX_SECONDS` on one row.
SLOW_TIMED_ROWS = 1, 1_000
MAX_SECONDS = 3.0
# The seconds for which a quick call is repeated.
PATIENCE = 0.25
# The relative difference within which values agree. Some peers work in 32 bits.
AGREEMENT = 1e-3


class Entry(NamedTuple):
    """One of shapbook's entry points."""

    ours: Contender
    peers: str  # The field of `Family` that lists them.
    is_prepared: bool = False


ENTRIES = {
    "explain": Entry(by.OUR_EXPLAIN, "value_peers"),
    "Explainer": Entry(by.OUR_EXPLAINER, "value_peers", is_prepared=True),
    "explain_interactions": Entry(by.OUR_PAIRS, "pair_peers"),
    "explain_loss": Entry(by.OUR_LOSS, "loss_peers"),
}


class Timing(NamedTuple):
    seconds: float
    name: str
    is_extrapolated: bool


class Runner:
    """Times one contender on ever more of the last rows of `X`."""

    def __init__(
        self, contender: Contender, case: Case, X: Any, is_prepared: bool
    ) -> None:
        self.contender = contender
        self.X = X
        self.seconds_by_rows: dict[int, float] = {}
        if is_prepared:
            self.explain = contender.prepare(case)
        else:
            self.explain = partial(contender.whole_call, case)
        start = perf_counter()
        result = self.explain(X[-1:])
        first_seconds = perf_counter() - start
        self.last_row_values = contender.unpack(result, X.shape[1])
        # We may have compiled code in that call, and a peer may have imported some.
        is_ours = contender.name == "shapbook"
        self.sizes = TIMED_ROWS
        if first_seconds > MAX_SECONDS and not is_ours:
            self.seconds_by_rows[1] = first_seconds
            self.sizes = SLOW_TIMED_ROWS

    def least_seconds(self) -> float:
        """What it has taken on fewer rows, and so will take at least."""
        return max(self.seconds_by_rows.values(), default=0.0)

    def forecast(self, n_rows: int) -> float:
        """The time on the line through the last two timings."""
        timings = list(self.seconds_by_rows.items())
        if self.contender.is_row_by_row:
            timings = [(0, 0.0), *timings[-1:]]
        if len(timings) < 2:  # One timing may be all preparation.
            return self.least_seconds()
        (few, few_seconds), (many, many_seconds) = timings[-2:]
        per_row = max(many_seconds - few_seconds, 0) / (many - few)
        return many_seconds + per_row * (n_rows - many)

    def time(self, n_rows: int) -> Timing:
        """Time ever larger calls up to `n_rows`, for as long as they are affordable."""
        for size in self.sizes:
            if size > n_rows or size in self.seconds_by_rows:
                continue
            # If a time is mostly preparation, its slope is mostly noise: go on.
            limit = max(MAX_SECONDS, 4 * self.least_seconds())
            if size > self.contender.min_timed_rows and self.forecast(size) > limit:
                break
            call = partial(self.explain, self.X[-size:])
            patience = PATIENCE if size in SHOWN_ROWS else PATIENCE / 10
            self.seconds_by_rows[size] = best_time(call, patience)
        is_extrapolated = n_rows not in self.seconds_by_rows
        seconds = self.seconds_by_rows.get(n_rows, self.forecast(n_rows))
        return Timing(seconds, self.contender.name, is_extrapolated)


class Cell(NamedTuple):
    ours: Timing
    peer: Timing

    @property
    def lead(self) -> float:
        return self.peer.seconds / self.ours.seconds

    def __str__(self) -> str:
        is_extrapolated = self.ours.is_extrapolated or self.peer.is_extrapolated
        lead = f"{'~' * is_extrapolated}{float(f'{self.lead:.2g}'):,g}"
        return f"**{lead}**" if self.lead < 1 else lead


def able_peers(
    peers: list[Contender], start: Any, ours: Runner, left_out: list[str]
) -> Iterator[Runner]:
    """A runner for each peer that can serve. The others are noted in `left_out`."""
    for peer in peers:
        try:
            runner = start(peer)
        except Exception as error:
            left_out.append(f"{peer.name} raises {type(error).__name__}")
            continue
        gap = np.linalg.norm(runner.last_row_values - ours.last_row_values)
        relative_gap = gap / np.linalg.norm(ours.last_row_values)
        if peer.is_exact and not relative_gap < AGREEMENT:
            left_out.append(f"{peer.name} differs by {relative_gap:.1%}")
            continue
        yield runner


def race(ours: Runner, peers: list[Runner]) -> Iterator[Cell]:
    """A cell for each of the `SHOWN_ROWS`. A peer that cannot win is not timed."""
    for n_rows in SHOWN_ROWS:
        our_timing = ours.time(n_rows)
        timings: list[Timing] = []
        for peer in sorted(peers, key=lambda peer: peer.forecast(n_rows)):
            if not timings or peer.least_seconds() < min(timings).seconds:
                timings.append(peer.time(n_rows))
        yield Cell(our_timing, min(timings))


@cache
def fitted(fit: Any, seed: int) -> Any:
    return fit(seed)


def measure(family: Family, entry: Entry, seed: int) -> tuple[list[Cell], list[str]]:
    """One line of a table, and the peers that were left out of it."""
    model, X, y = fitted(family.fit, seed)
    background = None if family.background == "paths" else X[:N_BACKGROUND]
    case = Case(model, background, family.background == "gaussian", y)
    start = partial(Runner, case=case, X=X, is_prepared=entry.is_prepared)
    ours = start(entry.ours)
    left_out: list[str] = []
    peers = list(able_peers(getattr(family, entry.peers), start, ours, left_out))
    return list(race(ours, peers)) if peers else [], left_out


def lines(names: list[str], entry_name: str, seed: int, notes: dict) -> Iterator[list]:
    """The lines of one entry point's table. Losses and absent peers go to `notes`."""
    entry = ENTRIES[entry_name]
    for name in names:
        if not getattr(FAMILIES[name], entry.peers):
            continue
        with silenced():
            cells, left_out = measure(FAMILIES[name], entry, seed)
        notes["left out"] += [[name, entry_name, reason] for reason in left_out]
        for n_rows, cell in zip(SHOWN_ROWS, cells, strict=False):
            if cell.lead < 1:
                times = [f"{1000 * timing.seconds:.3g}" for timing in cell]
                line = [name, entry_name, f"{n_rows:,}", *times, cell.peer.name, cell]
                notes["losses"].append(line)
        if cells:
            peers = ", ".join(dict.fromkeys(cell.peer.name for cell in cells))
            yield [name, *cells, peers]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("families", nargs="*", help=f"of {list(FAMILIES)}")
    parser.add_argument("--entry", nargs="*", choices=ENTRIES, default=list(ENTRIES))
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    names = asked.families or list(FAMILIES)
    if "ADULT_CSV" not in os.environ:
        print("Set ADULT_CSV to time the models of the census data.", file=sys.stderr)
        names = [name for name in names if not name.startswith("census")]

    notes: dict[str, list] = {"losses": [], "left out": []}
    header = ["Model", "1 row", "100 rows", "10,000 rows", "Fastest peers"]
    for entry_name in asked.entry:
        show(entry_name, header, lines(names, entry_name, asked.seed, notes))
    header = [
        "Model",
        "Entry point",
        "Rows",
        "shapbook (ms)",
        "Peer (ms)",
        "Peer",
        "Lead",
    ]
    show("Where shapbook loses", header, notes["losses"])
    show("Peers left out", ["Model", "Entry point", "Why"], notes["left out"])
