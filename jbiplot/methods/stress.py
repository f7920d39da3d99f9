"""SMACOF: the map with the least sum of squared errors in its distances."""

from __future__ import annotations

from collections import deque

import numpy as np

from ..engine import reciprocal
from ..engine.pairs import Pairs

MOST_STEPS = 10_000
_MEMORY = 6


def least_stress(
    pairs: Pairs, first: np.ndarray, total: float, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The best map, each start's stress, and whether the best converged.

    Guttman's step is a scaled gradient, which L-BFGS lengthens and turns. Wherever that raises the
    stress, shorter leaps follow, and then the plain step, which cannot. `total` is the sum of all
    squared distances.
    """
    (n, k), size = first.shape, np.sqrt(np.square(first).mean())
    starts = size * np.random.default_rng(seed).standard_normal((count, n, k))
    # A nudge parts objects that coincide, and fills an axis that classical scaling left empty.
    starts[0] = first + 1e-7 * starts[0]
    trial = (starts - starts.mean(axis=1, keepdims=True)).mT.reshape(count, -1)
    best, step, loss = trial, 0 * trial, np.full(count, np.inf)
    done, plain = np.zeros(count, bool), np.ones(count, bool)
    reach = np.ones(count)
    eps, history = float(np.finfo(pairs.runtime.wide).eps), deque[tuple](maxlen=_MEMORY)
    with pairs.runtime.running():
        for _ in range(MOST_STEPS):
            maps = trial.reshape(count, k, n)
            errors, moved = pairs.guttman(maps.transpose(2, 0, 1), maps)
            found, new = errors.sum(axis=0), moved.reshape(n, -1).T.reshape(count, -1) / n - trial
            taken = ((found <= loss) | plain) & ~done
            gain = 2 * n * np.vecdot(new, new)
            done |= taken & (gain <= eps**0.65 * found + eps**1.5 * total)
            # A start that has all but stopped well behind a finished one will not overtake it.
            is_behind = found > 1.01 * loss.min(where=done & ~taken, initial=np.inf)
            done |= taken & is_behind & (gain <= 1e-6 * found)

            move, bend = trial - best, step - new
            curvature = np.vecdot(move, bend)
            history.append((move, bend, reciprocal(curvature * (curvature > 0))))
            best, step = np.where(taken[:, None], trial, best), np.where(taken[:, None], new, step)
            reach = np.where(taken, np.minimum(2 * reach, 1), reach / 3)
            loss, plain = np.where(taken, found, loss), reach < 0.1
            if done.all():
                break
            leap = _quasi_newton(step, history) * reach[:, None]
            trial = best + np.where(plain[:, None], step, leap)
    winner = loss.argmin()
    return (best + step)[winner].reshape(k, n).T, np.sqrt(loss / total), bool(done[winner])


def _quasi_newton(step: np.ndarray, history: deque[tuple]) -> np.ndarray:
    """The two loops of L-BFGS, for each row of `step`."""
    shares = []
    for move, bend, inverse in reversed(history):
        shares.append(inverse * np.vecdot(move, step))
        step = step - shares[-1][:, None] * bend
    _, bend, inverse = history[-1]
    step = step / np.clip(inverse * np.vecdot(bend, bend), 0.1, 1)[:, None]
    for (move, bend, inverse), share in zip(history, reversed(shares), strict=True):
        step += (share - inverse * np.vecdot(bend, step))[:, None] * move
    return step
