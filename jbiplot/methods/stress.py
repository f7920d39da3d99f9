"""SMACOF: the map with the least sum of squared errors in its distances."""

from __future__ import annotations

import numpy as np

from ..engine.pairs import Pairs

MOST_STEPS = 10_000


def least_stress(
    pairs: Pairs, first: np.ndarray, total: float, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The best map, each start's stress, and whether the best converged.

    Guttman's steps get Nesterov's momentum, which is dropped wherever it raises the stress.
    `total` is the sum of all squared distances.
    """
    n, size = len(first), np.sqrt(np.square(first).mean())
    trial = size * np.random.default_rng(seed).standard_normal((count, *first.shape))
    # A nudge parts objects that coincide, and fills an axis that classical scaling left empty.
    trial[0] = first + 1e-7 * trial[0]
    best, loss, age = trial.copy(), np.full(count, np.inf), np.zeros(count)
    done, eps = np.zeros(count, bool), float(np.finfo(pairs.runtime.wide).eps)
    for _ in range(MOST_STEPS):
        errors, moved = pairs.guttman(trial.swapaxes(0, 1), np.ascontiguousarray(trial.mT))
        found, moved = errors.sum(axis=0), moved.swapaxes(0, 1) / n
        taken = ((found <= loss) | (age == 0)) & ~done
        gain = 2 * n * np.square(moved - trial).sum(axis=(1, 2))
        done |= taken & (gain <= eps**0.65 * found + eps**1.5 * total)
        # A start that has all but stopped well behind a finished one will not overtake it.
        is_behind = found > 1.01 * loss.min(where=done & ~taken, initial=np.inf)
        done |= taken & is_behind & (gain <= 1e-6 * found)
        age, loss = np.where(taken, age + 1, 0), np.where(taken, found, loss)
        new = np.where(taken[:, None, None], moved, best)
        best, trial = new, new + (age / (age + 3))[:, None, None] * (new - best)
        if done.all():
            break
    return best[loss.argmin()], np.sqrt(loss / total), bool(done[loss.argmin()])
