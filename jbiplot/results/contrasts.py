"""Contrasts of a factor's levels, and general hypotheses about a linear model's coefficients."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError
from ..tables.align import find_name
from ..tables.convert import as_numbers
from ..tables.errors import listing
from ..tables.expressions import evaluate
from ..transforms.bases import basis_of, triangle_of
from .hypotheses import Hypothesis
from .records import frozen

if TYPE_CHECKING:
    from .linear import LinearModel


def general(
    model: LinearModel, name: str, rows: np.ndarray, M: Any = None, rhs: Any = 0
) -> Hypothesis:
    """That `rows` (h, q), in the design's own columns, times the solution and M are `rhs`."""
    check_estimable(model, rows, f"The hypothesis {name!r}")
    (basis, turn), root, estimate = model.span, model.error_root, rows @ model.solution
    if M is not None:
        M = _matrix(as_numbers(M, "M").T, len(root), "Each column of M", "response").T
        if basis_of(root @ M)[1].any(axis=0).sum() < M.shape[1]:
            raise InputError("The columns of M must be independent.")
        root, estimate = triangle_of(root @ M), estimate @ M
    try:
        rhs = np.broadcast_to(as_numbers(rhs, "rhs"), estimate.shape)
    except ValueError:
        raise InputError(f"rhs must be a number, or have the shape {estimate.shape}.") from None
    directions, combine = basis_of((rows @ turn).T)
    if not (kept := combine.any(axis=0)).any() or not np.isfinite(rhs).all():
        raise InputError(f"The hypothesis {name!r} needs finite numbers that are not all 0.")
    directions, combine = directions[:, kept], combine[:, kept]
    if not np.allclose(rows @ turn @ directions @ combine.T @ rhs, rhs, atol=1e-7 * abs(rhs).max()):
        raise InputError(f"The equations of {name!r} contradict each other.")
    estimate = frozen(estimate - rhs)
    factor = combine.T @ estimate / np.sqrt(model.inflation)
    if (abs(factor) / 1e100 > np.linalg.norm(root, axis=0)).any():
        raise InputError(f"{name!r} is off by more than the limit of 1e100 standard errors.")
    return Hypothesis(name, factor, root, model.error_df, basis @ directions, estimate, M)


def check_estimable(model: LinearModel, rows: np.ndarray, what: str) -> None:
    null = model.design.reported @ model.dependences[0].T
    rounding = 1e-13 * abs(rows).max(axis=1, keepdims=True) * abs(null).max(axis=0)
    if (abs(rows @ null) > 1e-6 * (abs(rows) @ abs(null)) + rounding).any():
        raise InputError(
            f"{what} cannot be estimated: it needs an empty cell, or tells apart the aliased "
            f"{listing(model.aliased)}."
        )


def of_levels(model: LinearModel, factor: Any, weights: Any) -> tuple[np.ndarray, str]:
    """The rows of a contrast among a factor's adjusted means, and a name for it."""
    design = model.design
    if not design.factors:
        raise InputError(f"The model has no factor. Write C({factor}) if its numbers are labels.")
    factor = design.find(factor, "factor")
    levels = design.levels[design.factors.index(factor)]

    def listed(own: Any) -> Any:
        if not hasattr(own, "items"):
            return own
        given = {find_name(levels, level, "level"): weight for level, weight in own.items()}
        return [given.get(level, 0) for level in levels]

    several = isinstance(weights, list | tuple)
    weights = [listed(own) for own in weights] if several else listed(weights)
    matrix = _matrix(weights, len(levels), "A contrast", f"level ({listing(levels)})")
    if (abs(matrix.sum(axis=1)) > 1e-9 * abs(matrix).sum(axis=1)).any():
        raise InputError(
            f"A contrast's weights must sum to 0, not {abs(matrix.sum(axis=1)).max():g}. "
            "Whole numbers, such as 3, -1, -1, -1, avoid rounding."
        )
    sides = (" + ".join(np.array(levels)[x]) for x in (matrix[0] > 0, matrix[0] < 0))
    name = " vs ".join(sides) if len(matrix) == 1 else f"{len(matrix)} contrasts of {factor}"
    means = design.marginal(factor, model.cells.products)
    rows = matrix @ means
    return rows * (abs(rows) > 1e-9 * (abs(matrix) @ abs(means))), name


def of_coefficients(model: LinearModel, L: Any) -> tuple[np.ndarray, Any]:
    """The rows of a hypothesis about the reported coefficients, and its right-hand side."""
    names, constants = model.coefficient_names, np.zeros(())
    if isinstance(L, str) or (isinstance(L, list | tuple) and L and isinstance(L[0], str)):
        found = _equations(L if isinstance(L, str) else ", ".join(map(str, L)), names)
        L, constants = found[:, :-1], -found[:, -1:]
    matrix = _matrix(L, len(names), "Each row of L", "coefficient")
    return np.linalg.solve(model.design.reported.T, matrix.T).T, constants


def _equations(text: str, names: tuple[str, ...]) -> np.ndarray:
    """(equations, q + 1): each one's left side less its right, with the constant last."""
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    simple = re.sub(rf"`?(?<![\w.])({known})(?![\w.\[])`?", lambda x: f"v{names.index(x[1])}", text)
    # An equation is read off its values at 0 and at each unit vector, and checked at one more.
    points = np.vstack([np.eye(len(names) + 1, len(names)), np.full(len(names), -2.5)])
    columns, rows = {f"v{j}": x for j, x in enumerate(points.T)}, []
    try:
        for equation in simple.split(","):
            left, _, right = equation.replace("==", "=").partition("=")
            sides = (evaluate(x.strip(), columns.__getitem__, {}) for x in (left, right or "0"))
            values = np.subtract(*(x + 0 * points[:, 0] for x in sides))
            if not np.isfinite(values).all():
                raise ValueError
            rows.append(np.r_[values[:-2] - values[-2], values[-2]])
            if_linear = rows[-1] @ np.r_[points[-1], 1]
            if not np.isclose(values[-1], if_linear, atol=1e-9 * abs(values).max()):
                raise ValueError
    except SyntaxError, TypeError, ValueError:
        raise InputError(
            f"Cannot read {text!r} as linear equations. The coefficients are {listing(names, 20)}."
        ) from None
    return np.array(rows)


def _matrix(values: Any, width: int, what: str, noun: str) -> np.ndarray:
    matrix = np.atleast_2d(as_numbers(values, what)).astype(float)
    if matrix.shape[1:] != (width,) or not len(matrix) or not np.isfinite(matrix).all():
        raise InputError(f"{what} needs {width} finite numbers, one for each {noun}.")
    if (sizes := abs(matrix[matrix != 0])).size and not 1e-100 < sizes.max() < 1e100:
        raise InputError(f"{what} needs numbers of a size between 1e-100 and 1e100.")
    return matrix
