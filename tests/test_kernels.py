"""The kernels inside a caller's own transformations, and lowered for CUDA and TPU."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jbiplot_kernels as kernels
from jbiplot.engine import steps
from jbiplot.engine.blocks import Layout
from jbiplot.engine.executor import block_function
from jbiplot.engine.resample import steps as resample_steps
from jbiplot.engine.weighted import sheet
from jbiplot.engine.weighted import steps as weighted_steps
from jbiplot_kernels import (
    Status,
    factors,
    manova,
    mcd,
    pairs,
    pursuit,
    replicates,
    ridge,
    scaling,
    strips,
    tiles,
    triadditive,
    twoway,
)
from jbiplot_kernels.centering import ChiSquare
from jbiplot_kernels.numerics import decay, logarithm
from oracle import noisy, with_spectrum


def test_pca_under_the_callers_jit_and_vmap_in_float32():
    x = noisy(6, 30, 5).astype(np.float32)
    svd = jax.jit(jax.vmap(functools.partial(kernels.pca, rank=2)))(x).svd
    expected = np.linalg.svd(x - x.mean(axis=1, keepdims=True), compute_uv=False)[:, :2]
    assert svd.scores.dtype == np.float32
    assert_allclose(svd.singular_values, expected, rtol=1e-5)
    assert (svd.status == Status.CERTIFIED).all()


def test_statuses():
    good, tied = with_spectrum(9, 4, [3, 2, 1]), with_spectrum(9, 4, [3, 3, 1])
    z = np.stack([good, tied, np.where(np.eye(9, 4), np.inf, good)])
    with jax.enable_x64(True):
        fast, exact = (
            jax.jit(f, static_argnums=1)(z, 2) for f in (kernels.gram_svd, kernels.exact_svd)
        )
    assert fast.status.tolist() == [Status.CERTIFIED, Status.UNCERTIFIED, Status.INVALID]
    assert exact.status.tolist() == [Status.CERTIFIED, Status.CERTIFIED, Status.INVALID]
    assert_allclose(np.asarray(exact.singular_values)[:2], [[3, 2], [3, 3]], rtol=1e-14)


def lowered(function, platform, dtype, *shapes):
    with jax.enable_x64(True):
        specs = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
        return jax.export.export(jax.jit(function), platforms=[platform])(*specs).mlir_module()


def one_krylov_step(guess, product):
    return kernels.krylov_step(kernels.krylov_start(guess, 0 * guess, 48), product, guess)


def block_of(kernel, by_column):
    """A pass as the executor compiles it, on lines of length 40."""

    def run(buffer, vectors, weights):
        static = {"axis": 0, "by_column": by_column, "wide": buffer.dtype, "dtype": buffer.dtype}
        layouts = [Layout((40,), 256, by_column)]
        block = block_function(steps.standardized, {"kernel": kernel, **static}, layouts, 64)
        extra = weights[:, None] * vectors[:, 0] if kernel is steps.project_across else weights
        short = vectors[0] if kernel is steps.moments_of_lines else vectors
        sides = steps.Side(weights, weights, extra), steps.Side(vectors[0], vectors[0], short)
        carry = np.zeros((40, 40), buffer.dtype) if kernel is steps.triangle else None
        return block(carry, [buffer], np.zeros(2, np.int32), *sides)

    return run, (40, 264) if by_column else (256 * 40 + 8,), (4, 40), (256,)


PASSES = [
    steps.moments_of_lines,
    steps.sums,
    steps.gram,
    steps.normal_product,
    steps.triangle,
    steps.project_lines,
    steps.project_across,
    steps.other_axes,
    steps.residual_squares,
]
partial = functools.partial


def weighted(kernel, argument, **static):
    """An operation of the weighted fit on a stack, with both offsets and a tied one."""

    def run(x, w, axes):
        rows, columns = w[:, :, 0], w[:, 0]
        long, short = sheet.Margin(rows, rows, rows, rows), sheet.Margin(*[columns] * 5)
        along = long, (short, w[:, 0, 0], w[:, 0, 1], argument(axes))
        options = {"kernel": kernel, "static": tuple(static.items()), "axis": 0, "dtype": x.dtype}
        return sheet.for_members([x, w], np.ones(4, bool), along, None, **options)

    return run, (4, 50, 40), (4, 50, 40), (4, 5, 40)


def an_attempt(axes):
    return weighted_steps.Attempt(axes, np.ones(4, np.int32), axes[:, 0, 0], np.ones(4, np.int32))


def resampled(iterate):
    """Draws, sums and axes of a batch of resamples, then their groups' sums."""

    def run(z, leading):
        urns = kernels.Urns(np.arange(64), np.zeros(64, np.int32), np.full(64, 64))
        key, ones = jax.numpy.uint64(1), np.ones(64, z.dtype)
        counts = kernels.draw_counts(key, np.arange(8), urns, 64).astype(z.dtype)
        given = leading if iterate else None
        sums = replicates.resample_sums(z.T, ones, counts, given)
        options = {"rank": 2, "center": "columns", "scale": True, "dtype": z.dtype, "size": 8}
        shift, found = resample_steps.solve(sums, steps.Side(z[0], z[1]), given, **options)
        if iterate:
            product = replicates.resample_product(z, counts, found[0].block)
            found = resample_steps.descend(found[0], product, shift, found[1], leading, 8).axes
        return replicates.group_sums(z, ones, counts, found.loadings, counts[:3])

    return run, (64, 60), (24, 60)


def resampled_with_gaps(z, counts, start):
    cells, one = kernels.Cells.of(z, z, z[..., 0]), z[0, 0, 0]

    def fit(counts):
        return kernels.resampled_als(cells, counts, start, one, one, 9, z, centred=True, scale=True)

    return jax.vmap(fit)(counts)


def concentrated(z):
    return mcd.concentrate(z, z[0] > 0, mcd.scatter_of(z, z[0]), 20, 5)


def left_out(z, y):
    path = ridge.Path(z[:4], z[0], y[:, :4], y[0], y[0, 0])
    return ridge.leave_one_out(z, y, y[0], ridge.Weights.of(path))


def sparse_products(values, vectors):
    places, line = jnp.zeros(values.shape, int), jnp.arange(len(values)) // 2
    values = strips.cut(values.ravel(), line, line, values.shape[1])
    panel = strips.Panel(values, places, line)
    return strips.across_lines(panel, strips.along_lines(panel, vectors, 8, True), vectors)


def scaled(covariance, share):
    levels = scaling.Levels(covariance, share, share > 0, share[:, 0] > 1)
    return scaling.optimal_scaling(levels, share, 2, 1e-6, 9)


def null_statistics(scheme, statistic):
    def run(basis, residuals):
        static = {"tested": 2, "scheme": scheme, "statistic": statistic}
        return manova.null_statistics(
            jnp.uint64(1), jnp.int64(0), basis, residuals, jnp.int32(30), **static
        )

    return run, (32, 3), (32, 4)


KERNELS = {
    **{
        x: (partial(pairs.pairwise, kind=x), (8, 4), (4, 9), (4,))
        for x in ("rbf", "gower", "polynomial")
    },
    "som": (
        lambda d, apart, radii: pairs.relational_som(d, jnp.zeros(9, int), apart, radii),
        (9, 9),
        (4, 4),
        (5,),
    ),
    "pursuit": (partial(pursuit.ascend, limit=9, index="friedman"), (4, 30), (3, 2, 4)),
    "two-way": (twoway.fit_complete, (4, 5, 7)),
    "two-way, gaps": (twoway.fit_incomplete, (2, 6, 5)),
    "triples": (partial(triadditive.fit_triples, limit=9), (4, 5, 6), (4, 5, 6), (2, 5), (2, 6)),
    "permutations": null_statistics("permutation", "roy"),
    "wild": null_statistics("wild", "wilks"),
    "redrawn residuals": null_statistics("bootstrap", "pillai"),
    "t scatter": (partial(manova.t_step, freedom=5), (32, 4), (4, 4)),
    "strips": (sparse_products, (16, 4), (30, 4)),
    "scaling": (scaled, (3, 4, 3, 4), (3, 4)),
    "factors": (partial(factors.fit_factors, rank=2, tolerance=1e-6, limit=9), (6, 6), (6,)),
    "ca": (partial(kernels.pca, scale=ChiSquare()), (16, 30, 8), (16, 30)),
    "mcd": (concentrated, (3, 40)),
    "leave one out": (left_out, (40, 4), (2, 40)),
    "resampled products": resampled(iterate=False),
    "resampled iteration": resampled(iterate=True),
    "resampled als": (resampled_with_gaps, (2, 32, 6), (4, 2, 32), (3, 6)),
    "pca": (partial(kernels.pca, center="both", scale=True), (16, 100, 64), (16, 100)),
    "pca, wide": (kernels.pca, (16, 8, 100)),
    "pca, exact": (partial(kernels.pca, exact=True), (16, 100, 8)),
    "rows": (partial(kernels.project_rows, center="both"), (4, 9, 5), (4, 5), (4, 5), (4, 5, 2)),
    "columns": (
        partial(kernels.project_columns, center="columns", scale=True),
        (9, 5),
        (9,),
        (9, 2),
    ),
    "als": weighted(weighted_steps.search, an_attempt, newton=False),
    "newton": weighted(weighted_steps.search, an_attempt, newton=True),
    "sweep": weighted(weighted_steps.sums, lambda axes: axes),
    "measure": weighted(weighted_steps.measure, lambda axes: (axes, axes[:, 0]), unbounded=True),
    "census": weighted(weighted_steps.census, lambda _: None, weighted=True),
    "moments": weighted(weighted_steps.moments, lambda _: None, of_lines=False, binary=False),
    "krylov": (one_krylov_step, (4, 500), (4, 500)),
    "dense_eigh": (partial(kernels.dense_eigh, count=3), (50, 50)),
    "times_symmetric": (tiles.times_symmetric, (4, 50), (50, 50)),
    **{
        f"{kernel.__name__}, {by_column=}": block_of(kernel, by_column)
        for kernel in PASSES
        for by_column in (False, True)
    },
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("platform", "dtype"), [("cuda", "float64"), ("cuda", "float32"), ("tpu", "float32")]
)
def test_every_product_is_at_full_precision(name, platform, dtype):
    function, *shapes = KERNELS[name]
    text = lowered(function, platform, dtype, *shapes)
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert all("HIGHEST" in line for line in products)
    assert not re.search(r"\bf32>|xf32>" if dtype == "float64" else r"xf64>", "\n".join(products))
    assert "lapack" not in text


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_fast_stack_route_calls_no_solver_and_builds_nothing_square_on_the_long_side(platform):
    for shape in [(16, 1000, 8), (16, 8, 1000)]:
        text = lowered(kernels.pca, platform, "float32", shape)
        assert "custom_call" not in text
        assert "1000x1000" not in text
        assert "16x8x8xf32" in text


@pytest.mark.parametrize("shape", [(100, 1000, 8), (100, 8, 1000)])
def test_cudas_svd_sees_only_the_square_triangle(shape):
    text = lowered(partial(kernels.exact_svd, rank=2), "cuda", "float64", shape)
    (call,) = [line for line in text.splitlines() if "custom_call" in line and "gesvd" in line]
    assert "(tensor<100x8x8xf64>) ->" in call
    assert "1000x1000" not in text


def test_the_compiled_logarithm_is_within_two_steps_of_numpys():
    x = np.exp(np.random.default_rng(0).normal(0, [[1e-6], [1], [150]], (3, 2000))).ravel()
    with jax.enable_x64(True):
        found = np.asarray(jax.jit(logarithm)(np.r_[x, 1, np.inf, np.nan]))
    np.testing.assert_array_max_ulp(found[:-3], np.log(x), 2)
    np.testing.assert_array_equal(found[-3:], [0, np.inf, np.nan])


def test_the_compiled_decay_is_within_two_steps_of_numpys():
    t = np.exp(np.random.default_rng(0).normal(0, [[1], [8]], (2, 3000))).ravel()
    with jax.enable_x64(True):
        found = np.asarray(jax.jit(decay)(np.r_[t, 0, np.inf, np.nan]))
    np.testing.assert_array_max_ulp(found[:-3], np.expm1(-t), 2)
    np.testing.assert_array_equal(found[-3:], [0, -1, np.nan])
