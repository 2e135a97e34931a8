"""Values and interactions by their definition, using nothing of ours."""

from itertools import permutations, product
from math import comb

import numpy as np
import pandas as pd


def orders(union):
    """Every order of the players that keeps each nested list whole."""
    if not isinstance(union, list):
        return [[union]]
    turns = (product(*map(orders, turn)) for turn in permutations(union))
    return [sum(parts, []) for turn in turns for parts in turn]


def masked_answers(function, X, Z, groups=None):
    """Each player's bit, and the answers: (rows, coalitions, len(Z), outputs)."""
    players = dict(groups or {})
    players |= {c: [c] for c in X if c not in sum(players.values(), [])}
    bit = {name: 1 << j for j, name in enumerate(players)}
    pool = pd.concat([X, Z[X.columns]], ignore_index=True)
    shape = (len(X), 2 ** len(players), len(Z))
    row, coalition, background_row = np.indices(shape).reshape(3, -1)
    background_row += len(X)  # Its place in the pool.
    columns = {
        c: pool[c].iloc[np.where(coalition & bit[name], row, background_row)].array
        for name in players
        for c in players[name]
    }
    answers = np.asarray(function(pd.DataFrame(columns)[X.columns]), float)
    return bit, answers.reshape(*shape, -1)


def brute_force(function, X, Z, weights=None, groups=None, hierarchy=None, loss=None):
    """{player: (rows, outputs)} for a function of a DataFrame.

    A `loss` takes a row's position and all of its answers.
    """
    bit, answers = masked_answers(function, X, Z, groups)
    if loss:
        answers = np.array([*map(loss, range(len(X)), answers)])[..., None]
    worths = np.average(answers, axis=2, weights=weights)
    every, values = orders(hierarchy or list(bit)), dict.fromkeys(bit, 0)
    for order in every:
        ahead = 0
        for name in order:
            values[name] += (worths[:, ahead | bit[name]] - worths[:, ahead]) / len(
                every
            )
            ahead |= bit[name]
    return values


def matrices(worths, bits):
    """Interactions (rows, players, players, outputs), from worths by coalition."""
    n = len(bits)
    interactions = np.zeros((len(worths), n, n, worths.shape[2]))
    for (i, a), (j, b), coalition in product(
        enumerate(bits), enumerate(bits), range(2**n)
    ):
        if not coalition & (a | b):
            size, gain = (
                coalition.bit_count(),
                worths[:, coalition | a] - worths[:, coalition],
            )
            if i == j:
                interactions[:, i, i] += gain / (n * comb(n - 1, size))
                continue
            synergy = worths[:, coalition | a | b] - worths[:, coalition | b] - gain
            half = synergy / (2 * (n - 1) * comb(n - 2, size))
            interactions[:, i, j] += half
            interactions[:, i, i] -= half
    return interactions


def assert_values(e, truth, atol, names=None):
    """`e` has the values of `truth`, by name, or in the order of `names`."""
    wanted = np.stack([truth[name] for name in names or e.feature_names], axis=1)
    assert np.abs(wanted).max() > 100 * atol and not e.stderr.any()
    np.testing.assert_allclose(e.values.reshape(wanted.shape), wanted, 0, atol)
