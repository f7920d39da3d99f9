"""Each fitting call, with an ordinary input and a short independent check of its result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.linalg import eigvalsh
from scipy.sparse.csgraph import floyd_warshall
from scipy.spatial.distance import cdist

import jbiplot as jb
from oracle import noisy

N, P = 18, 5
TABLE = np.exp(noisy(N, P) / 12) * 20
GROUPS = np.arange(N) % 3
OTHERS = noisy(N, 2, seed=1)
RESPONSE = OTHERS[:, 0]
PENALTIES = [0.1, 10]


def close(ours, theirs, tol, size=None):
    """Relative to the largest of `theirs`, or to a `size`."""
    ours, theirs = np.asarray(ours, np.longdouble), np.asarray(theirs, np.longdouble)
    size = (abs(theirs).max(initial=0) if size is None else size) or 1
    assert_allclose((ours / size).astype(float), (theirs / size).astype(float), atol=tol, rtol=0)


def centred(x, w=None):
    z = np.asarray(x, np.longdouble)
    z = z - z[0 if w is None else w.argmax()]
    return z - np.average(z, axis=0, weights=w)


def unit_columns(z):
    lengths = np.sqrt((z * z).sum(axis=0))
    return (z / np.where(lengths > 0, lengths, 1)).astype(float)


def singular_values(z):
    size = abs(z).max() or 1
    return np.linalg.svd((z / size).astype(float), compute_uv=False) * np.longdouble(size)


def basis(z):
    u, s, _ = np.linalg.svd(unit_columns(z), full_matrices=False)
    return u[:, s > 1e-7]


def squares(x):
    return np.nansum(np.square(np.asarray(x, np.longdouble)))


def leads(ours, theirs, tol):
    close(ours, theirs[: len(ours)], tol)


def is_fit_of(fit, x, z, tol):
    """The SVD of z; with gaps, a fit whose loss is what it leaves of the other cells."""
    if np.isnan(x).any():
        close(
            np.longdouble(fit.loss), squares(x - fit.reconstruct()), tol, squares(x - np.nanmean(x))
        )
    else:
        leads(fit.singular_values, singular_values(z), tol)


def pca(fit, x, tol):
    is_fit_of(fit, x, centred(x), tol)


def biadditive(fit, x, tol):
    is_fit_of(fit, x, centred(centred(x).T), tol)


def residual_biplot(fit, x, tol):
    is_fit_of(fit, x, x.astype(np.longdouble), tol)


def log_ratio(fit, x, tol):
    logs = np.log(x.astype(np.longdouble))
    if np.isnan(x).any():
        close(fit.loss * np.float64(x.size), squares(logs - np.log(fit.reconstruct())), tol, x.size)
    else:
        close(
            fit.singular_values,
            singular_values(centred(centred(logs).T))[: fit.rank] / x.size**0.5,
            tol,
        )


def pearson(counts):
    """The standardised residuals, and the rows' masses."""
    shares = counts.astype(np.longdouble) / counts.sum(dtype=np.longdouble)
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    return (shares - expected) / np.sqrt(np.where(expected > 0, expected, 1)), shares.sum(axis=1)


def ca(fit, x, tol):
    leads(fit.singular_values, singular_values(pearson(x)[0]), tol)


def cca(fit, x, tol):
    z, masses = pearson(x)
    constraints = basis(centred(OTHERS, masses) * np.sqrt(masses)[:, None])
    leads(fit.singular_values, singular_values(constraints.T @ z), tol)


def rda(fit, x, tol):
    leads(fit.singular_values, singular_values(basis(centred(OTHERS)).T @ centred(x)), tol)


def mca(fit, x, tol):
    if np.isnan(x[:, (x != x.round()).any(axis=0, where=x == x)]).any():
        return close(fit.loadings.T * fit.column_weights @ fit.loadings, np.eye(fit.rank), tol)
    parts = []
    for column in x.T:
        if (column != column.round()).any(where=column == column):
            parts.append(unit_columns(centred(column[:, None])))
        else:
            marks = pd.get_dummies(column, dummy_na=np.isnan(column).any()).to_numpy(float)
            parts.append(centred(marks) / np.sqrt(marks.sum(axis=0)))
    leads(fit.eigenvalues, singular_values(np.hstack(parts)) ** 2 / x.shape[1], tol)


def nonlinear_pca(fit, x, tol):
    """Any values for the first column's categories do no better than those found."""
    values = np.array(list(dict(fit.quantifications[0]).values()))
    first = values[np.unique(x[:, 0], return_inverse=True)[1]]
    best = singular_values(unit_columns(centred(np.column_stack([first, x[:, 1:]])))) ** 2
    leads(fit.eigenvalues, best, tol)
    plain = singular_values(unit_columns(centred(np.nan_to_num(x)))) ** 2
    assert fit.eigenvalues.sum() >= plain[: fit.rank].sum() - tol


def within(x, groups=GROUPS):
    left = np.empty(x.shape, np.longdouble)
    for group in set(groups):
        left[group == groups] = centred(x[group == groups])
    return left


def cva(fit, x, tol):
    left = within(x)
    lengths = np.sqrt((left * left).sum(axis=0))
    between = ((centred(x) - left)[:, lengths > 0] / lengths[lengths > 0]).astype(float)
    white = between @ np.linalg.pinv(unit_columns(left[:, lengths > 0]), rcond=1e-5)
    leads(fit.eigenvalues, singular_values(white) ** 2, tol)


def mlm(fit, x, tol):
    complete = ~np.isnan(x).any(axis=1)
    x, left = x[complete], within(x[complete], GROUPS[complete])
    lengths = np.sqrt((left * left).sum(axis=0))
    close(fit.E / lengths / lengths[:, None], unit_columns(left).T @ unit_columns(left), tol)
    pillai = x.shape[1] - squares(
        left / np.sqrt((centred(x) ** 2).sum(axis=0)) @ np.linalg.pinv(unit_columns(centred(x)))
    )
    close(np.float64(fit.test("g").value), pillai, tol, 1)


def box_m(fit, x, tol):
    z = unit_columns(within(x))
    parts = [z[int(name) == GROUPS] for name in fit.group_names]
    freedom = np.array([len(part) - 1 for part in parts])
    logs = [np.linalg.slogdet(part.T @ part / (len(part) - 1))[1] for part in parts]
    pooled = np.linalg.slogdet(sum(part.T @ part for part in parts) / freedom.sum())[1]
    close(np.float64(fit.M), freedom.sum() * pooled - freedom @ logs, 100 * tol)


def cancor(fit, x, tol):
    close(fit.correlations, singular_values(basis(centred(x)).T @ basis(centred(OTHERS))), tol)


def factor_analysis(fit, x, tol):
    z = unit_columns(centred(x))
    model = fit.factor_loadings @ fit.factor_loadings.T + np.diag(fit.uniquenesses)
    roots = eigvalsh(z.T @ z, model)
    close(np.float64(fit.discrepancy), (roots - np.log(roots) - 1).sum(), tol + 1e-5, 1)
    assert_allclose(model.diagonal()[fit.uniquenesses > 0.0051], 1, atol=1e-4)


def data_ellipsoid(fit, x, tol):
    z = centred(x)
    close(fit.center, (x - z)[0], tol, abs(x).max())
    close(fit.matrix, z.T @ z / (len(x) - 1), tol)


def ridge(fit, x, tol):
    z = unit_columns(centred(x)) * len(x) ** 0.5
    for ours, penalty in zip(fit.scaled_coef, PENALTIES, strict=True):
        close(ours, np.linalg.solve(z.T @ z + penalty * np.eye(len(z.T)), z.T @ RESPONSE), tol)


def confidence_ellipsoid(fit, x, tol):
    z = centred(x)
    close(z @ fit.center, basis(z) @ (basis(z).T @ RESPONSE), tol)


def ics(fit, x, tol):
    z = basis(centred(x)) * (len(x) - 1) ** 0.5
    fourth = z.T * (z * z).sum(axis=1) @ z / len(x) / (x.shape[1] + 2)
    close(fit.kurtoses, eigvalsh(fourth)[::-1], tol)


def pursuit(fit, x, tol):
    y = unit_columns(centred(fit.view(0).scores))[:, 0]
    close(fit.values[0], (y**4).sum() * len(x), tol)
    close(np.linalg.norm(basis(centred(x)).T @ y), 1, tol)


def tour(fit, x, tol):
    close(fit.cells, unit_columns(centred(x)) * (len(x) - 1) ** 0.5, tol)
    assert_allclose(fit.bases.mT @ fit.bases - np.eye(2), 0, atol=1e-9)


def mirrored(x):
    return np.where(x == x, x, x.T)


def eigenvalues(matrix):
    size = abs(matrix).max() or 1
    return eigvalsh((matrix / size).astype(complex))[::-1] * np.longdouble(size)


def mds(fit, x, tol):
    d = np.nan_to_num(mirrored(x)).astype(np.longdouble)
    leads(fit.eigenvalues, eigenvalues(centred(centred(-0.5 * np.maximum(d, d.T) ** 2).T)), tol)


def kernel_pca(fit, x, tol):
    z = centred(x)
    z = (z / np.sqrt(squares(z) / (len(x) - 1))).astype(float)
    leads(fit.eigenvalues, eigenvalues(centred(centred(np.exp(-(cdist(z, z) ** 2))).T)), tol)


def by_size(ours, matrix, tol):
    values = eigenvalues(matrix)
    leads(abs(ours), np.sort(abs(values))[::-1], tol)
    close(abs(ours[:, None] - values).min(axis=1), 0, tol, abs(values).max())


def symmetric(fit, x, tol):
    by_size(fit.eigenvalues, mirrored(x), tol)


def hermitian(fit, x, tol):
    by_size(fit.eigenvalues, (x + x.T) / 2 + 0.5j * (x - x.T), tol)


def skew(fit, x, tol):
    leads(fit.singular_values, singular_values(np.nan_to_num(x - x.T) / 2)[::2], tol)


def graph(fit, x, tol):
    edges = np.nan_to_num(mirrored(x))
    size = edges.max()
    paths = floyd_warshall(np.divide(size, edges, where=edges > 0, out=np.zeros(x.shape)))
    close(fit.distances["shortest-path"] * size, paths, tol)


def som(fit, x, tol):
    d = np.nan_to_num(mirrored(x))
    d, weights = np.maximum(d, d.T) ** 2, fit.prototypes
    assert_allclose(weights.sum(axis=1), 1)
    close(fit.squares, weights @ d - 0.5 * (weights @ d * weights).sum(axis=1)[:, None], tol)


def diagnose(fit, x, tol):
    seen = x == x
    design = np.hstack([np.eye(size)[at] for size, at in zip(x.shape, seen.nonzero(), strict=True)])
    y = centred(x[seen])
    unit = (y / np.sqrt(squares(y))).astype(float)
    left = squares(unit - design @ np.linalg.lstsq(design, unit)[0])
    close(fit.fits["additive"].loss / squares(y), left, tol, 1)
    for model in fit.fits.values():
        close(np.longdouble(model.loss), squares(x - model.fitted), tol + 1e-6, squares(y))


def diagnose_subtable(fit, x, tol):
    diagnose(fit.whole, x, tol)
    diagnose(fit.rest, x[fit.kept_rows][:, fit.kept_columns], tol)


def diagnose_bimodel(fit, x, tol):
    is_fit_of(fit.biplot, x, centred(x.ravel()).reshape(x.shape), tol)


def reexpress(fit, x, tol):
    diagnose(fit.best, x**fit.power if fit.power else np.log(x), tol)


def median_polish(fit, x, tol):
    size = np.nanmax(abs(x))
    effects = fit.overall + fit.row_effects[:, None] + fit.column_effects
    close(effects + fit.residuals, x, 1e-12, size)
    close(np.nanmedian(fit.residuals, axis=0), 0, 1e-12, size)


def three_way(fit, x, tol):
    total = squares(x - np.nanmean(x))
    close(fit.loss, [squares(x - fitted) for fitted in fit.fits], tol, total)
    close(np.longdouble(fit.total), total, tol)


def triadditive(fit, x, tol):
    fitted = np.einsum("r,ir,jr,kr->ijk", fit.sizes, *fit.vectors)
    close(np.longdouble(fit.loss), squares(x - fitted), tol, squares(x))
    assert fit.loss <= squares(x - np.nanmean(x)) + tol * squares(x)


def distances(x):
    return abs(x[:, None] - x).max(axis=2)


def flows(x):
    return x[:P]


def cube(x):
    """In the finger limens' shape, for which the fits with gaps are compiled anyway."""
    return x[:9, :4].reshape(3, 3, 4)


def categories(x):
    """The first column becomes one of three categories."""
    return np.column_stack([GROUPS + 1, x[:, 1:]])


def by_formula(data, formula="y ~ g", **options):
    frame = {"y": data, "g": np.array(list("abc"))[GROUPS]}
    if isinstance(data, pd.DataFrame) and len(data) == N:
        frame, formula = (
            data.assign(g=frame["g"]),
            formula.replace("y", "+".join(map("`{}`".format, data))),
        )
    return jb.mlm(formula, frame, **options)


class Case(NamedTuple):
    check: Callable
    """Of the result, the input as float64, and a tolerance."""
    options: dict = {}  # noqa: RUF012
    made: Callable = np.asarray
    """The input, from an N x P table."""
    call: Callable | None = None
    """By default, the public one that has the check's name."""

    @property
    def name(self):
        return self.check.__name__

    def fit(self, given, /, **options):
        return (self.call or getattr(jb, self.name))(given, **self.options | options)


def residuals(data, fitted=0 * TABLE, **options):
    return jb.residual_biplot(fitted, data, **options)


CASES = [
    Case(biadditive),
    Case(box_m, {"groups": GROUPS}),
    Case(ca),
    Case(cancor, {"Y": OTHERS}),
    Case(cca, {"X": OTHERS}),
    Case(confidence_ellipsoid, {"y": RESPONSE}),
    Case(cva, {"groups": GROUPS}),
    Case(data_ellipsoid),
    Case(diagnose),
    Case(diagnose_bimodel),
    Case(diagnose_subtable),
    Case(factor_analysis),
    Case(graph, made=lambda x: np.minimum(x[:, :1], x[:, 0])),
    Case(hermitian, made=flows),
    Case(ics),
    Case(kernel_pca),
    Case(log_ratio),
    Case(mca, made=categories),
    Case(mds, made=distances),
    Case(median_polish),
    Case(mlm, call=by_formula),
    Case(nonlinear_pca, {"nominal": [0]}, categories),
    Case(pca),
    Case(pursuit, {"starts": 4}),
    Case(rda, {"X": OTHERS}),
    Case(reexpress, {"powers": [0, 1]}),
    Case(residual_biplot, call=residuals),
    Case(ridge, {"y": RESPONSE, "penalties": PENALTIES}),
    Case(skew, made=flows),
    Case(som, {"shape": (2, 2), "epochs": 5}, distances),
    Case(symmetric, made=lambda x: x[:, :1] / 2 + x[:, 0] / 2 - distances(x)),
    Case(three_way, made=cube),
    Case(tour, {"frames": 5}),
    Case(triadditive, {"starts": 2}, cube),
]


def column(x):
    return x[:, 1]


def scaled_pca(fit, x, tol):
    if not np.isnan(x).any():
        leads(fit.eigenvalues, singular_values(unit_columns(centred(x))) ** 2, tol)


def stacked_pca(fit, x, tol):
    pca(fit[0], x[0], tol)
    pca(fit[1], x[1], tol)


def pca_of_weighted_rows(fit, w, tol):
    leads(fit.singular_values, singular_values(centred(TABLE, w) * np.sqrt(w)[:, None]), tol)


def pca_of_weighted_cells(fit, w, tol):
    close(fit.loss, squares((TABLE - fit.reconstruct()) * np.sqrt(w)), tol, squares(np.sqrt(w)))


def scaled_rda(fit, x, tol):
    z = basis(centred(OTHERS)).T @ unit_columns(centred(x))
    leads(fit.eigenvalues, singular_values(z) ** 2, tol)


def rda_constraints(fit, x, tol):
    leads(fit.singular_values, singular_values(basis(centred(x)).T @ centred(OTHERS)), tol)


def mlm_covariates(fit, x, tol):
    complete = ~np.isnan(x).any(axis=1)
    span, y = basis(centred(x[complete])), centred(OTHERS[complete])
    close(fit.E, y.T @ y - y.T @ span @ span.T @ y, tol)


def ridge_response(fit, y, tol):
    z = unit_columns(centred(TABLE)) * N**0.5
    close(fit.scaled_coef[0], np.linalg.inv(z.T @ z + 0.1 * np.eye(P)) @ z.T @ centred(y), tol)


def grouped_ellipsoids(fit, x, tol):
    for group, matrix in enumerate(fit.matrix):
        z = centred(x[group == GROUPS])
        close(matrix, z.T @ z / (len(z) - 1), tol)


def euclidean_map(fit, x, tol):
    leads(fit.singular_values, singular_values(centred(x)), tol)


def scaled_map(fit, x, tol):
    leads(fit.eigenvalues, singular_values(unit_columns(centred(x))) ** 2 * (N - 1), tol)


def gower_map(fit, x, tol):
    ranges = np.fmax.reduce(x) - np.fmin.reduce(x)
    mds(fit, np.nanmean(abs(x[:, None] - x) / np.where(ranges > 0, ranges, 1), axis=2), tol)


def bray_curtis_map(fit, x, tol):
    mds(fit, np.nan_to_num(cdist(x, x, "braycurtis")), tol)


def corrected_map(fit, x, tol):
    d = np.nan_to_num(mirrored(x))
    d = np.maximum(d, d.T) + fit.constant * (1 - np.eye(N))
    mds(fit, d, tol)
    assert eigenvalues(centred(centred(-0.5 * d**2).T))[-1] > -tol * fit.eigenvalues[0]


def least_stress_map(fit, x, tol):
    d = np.nan_to_num(mirrored(x))
    d = np.maximum(d, d.T)
    close(fit.stress, np.sqrt(squares(d - cdist(fit.scores, fit.scores)) / squares(d)), 1e-5, 1)


def map_variables(fit, x, tol):
    whole = ~np.isnan(x).any(axis=0)
    z = unit_columns(centred(np.nan_to_num(x))) * (N - 1) ** 0.5
    close(fit.loadings[whole], np.linalg.lstsq(fit.scores, z)[0].T[whole], tol)


def polynomial_kernel(fit, x, tol):
    z = x.astype(np.longdouble)
    kernel = (z @ z.T * (N - 1) / squares(centred(x)) + 1) ** 3
    values = eigenvalues(centred(centred(kernel).T))
    close(fit.eigenvalues, values[: fit.rank], tol, values[0] + 1e-6 * abs(kernel).max())


VARIANTS = [
    Case(scaled_pca, {"scale": True}, call=jb.pca),
    Case(stacked_pca, made=lambda x: np.stack([x, TABLE]), call=jb.pca),
    Case(pca_of_weighted_rows, made=column, call=lambda w: jb.pca(TABLE, row_weights=w)),
    Case(pca_of_weighted_cells, call=lambda w: jb.pca(TABLE, weights=w)),
    Case(scaled_rda, {"X": OTHERS, "scale": True}, call=jb.rda),
    Case(rda_constraints, call=lambda x: jb.rda(OTHERS, x)),
    Case(mlm_covariates, call=lambda x: jb.mlm("y ~ x", {"y": OTHERS, "x": x})),
    Case(ridge_response, made=column, call=lambda y: jb.ridge(TABLE, y, PENALTIES)),
    Case(grouped_ellipsoids, {"groups": GROUPS}, call=jb.data_ellipsoid),
    Case(euclidean_map, {"distance": "euclidean"}, call=jb.mds),
    Case(scaled_map, {"distance": "euclidean", "scale": True}, call=jb.mds),
    Case(gower_map, {"distance": "gower"}, call=jb.mds),
    Case(bray_curtis_map, {"distance": "bray-curtis"}, call=jb.mds),
    Case(corrected_map, {"correction": "cailliez"}, distances, jb.mds),
    Case(least_stress_map, {"method": "smacof", "starts": 1}, distances, jb.mds),
    Case(map_variables, call=lambda x: jb.mds(distances(TABLE), variables=x)),
    Case(polynomial_kernel, {"kernel": "polynomial"}, call=jb.kernel_pca),
]
"""Options that take another path, and the other arguments that hold data."""
