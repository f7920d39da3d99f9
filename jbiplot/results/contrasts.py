"""Contrasts of a factor's levels, and general hypotheses about a linear model's coefficients."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError
from ..tables.align import find_name
from ..tables.convert import as_numbers
from ..tables.errors import listing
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
        M = _matrix(np.transpose(M), len(root), "Each column of M", "response").T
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
    return Hypothesis(
        name, combine.T @ estimate, root, model.error_df, basis @ directions, estimate, M
    )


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
    from formulaic.errors import FormulaicError
    from formulaic.utils.constraints import LinearConstraints

    names, constants = model.coefficient_names, np.zeros(())
    if isinstance(L, str) or (isinstance(L, list | tuple) and L and isinstance(L[0], str)):
        text = L if isinstance(L, str) else ", ".join(L)
        try:
            found = LinearConstraints.from_spec(_quoted(text, names), list(names))
        except (FormulaicError, KeyError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot read the hypothesis {text!r}: {str(error).splitlines()[0]} The "
                f"coefficients are {listing(names, 20)}."
            ) from None
        L, constants = found.constraint_matrix, found.constraint_values[:, None]
    matrix = _matrix(L, len(names), "Each row of L", "coefficient")
    return np.linalg.solve(model.design.reported.T, matrix.T).T, constants


def _quoted(text: str, names: tuple[str, ...]) -> str:
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"`[^`]*`|(?<![\w.])(?:{known})(?![\w.\[])"
    return re.sub(pattern, lambda x: x[0] if x[0][0] == "`" else f"`{x[0]}`", text)


def _matrix(values: Any, width: int, what: str, noun: str) -> np.ndarray:
    matrix = np.atleast_2d(as_numbers(values, what)).astype(float)
    if matrix.ndim != 2 or matrix.shape[1] != width or not np.isfinite(matrix).all():
        raise InputError(f"{what} needs {width} finite numbers, one for each {noun}.")
    return matrix
