"""Agreement with R's prcomp, FactoMineR and biplotEZ."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jbiplot as jb
from oracle import reference, signs_towards

ARRESTS = jb.datasets.usarrests()


def close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("scale", [True, False])
def test_prcomp(scale):
    r = reference(f"pca_usarrests_{'' if scale else 'un'}scaled")
    full = jb.pca(ARRESTS, rank=4, scale=scale)
    signs = signs_towards(full.loadings, r["rotation"])
    close(full.loadings * signs, r["rotation"])
    close(full.scores * signs, r["scores"])
    close(full.singular_values, r["singular_values"])
    close(np.sqrt(full.eigenvalues), r["sdev"])
    close(full.explained, r["proportion"])
    close(full.transform.offset, r["center"])
    close(full.transform.scale, r["scale"])

    fit = jb.pca(ARRESTS, scale=scale)
    close(fit.reconstruct(), r["fitted_rank2"])
    close(fit.quality.overall, r["fit_rank2"]["quality"])
    for measure in ("adequacy", "axis_predictivity", "sample_predictivity"):
        close(getattr(fit.quality, measure), r["fit_rank2"][measure])
    # R's biplot puts sqrt(n / (n - 1)) on the columns, to the power of its `scale`.
    for scaling, case, power in [
        ("form", "scale_0", 0),
        ("sqrt", "scale_0.5", 0.5),
        ((0, 1), "scale_1", 1),
        ("covariance", "scale_1_pc_biplot", 0),
    ]:
        rows, columns = fit.markers(scaling, balance=(49 / 50) ** (power / 2))
        close(rows * signs[:2], r["biplot"][case]["rows"])
        close(columns * signs[:2], r["biplot"][case]["columns"])


@pytest.mark.parametrize("case", ["plain", "supplementary", "weighted"])
def test_factominer(case):
    r = reference("pca_usarrests_factominer")[case]
    fit = jb.pca(
        ARRESTS,
        rank=3,
        scale=True,
        row_weights=r.get("row_weights"),
        supplementary_rows=r.get("sup_rows"),
        supplementary_columns=r.get("sup_columns"),
    )
    n = len(fit.row_names)
    signs = signs_towards(fit.loadings, r["col_coord"])
    to_divisor_n = np.sqrt(n / (n - 1))
    close(fit.eigenvalues, r["eigenvalues"][:3])
    close(fit.scores * signs * to_divisor_n, r["row_coord"])
    close(fit.markers()[1] * signs, r["col_coord"])
    close(fit.quality.row_cos2, r["row_cos2"])
    close(fit.quality.column_cos2, r["col_cos2"])
    close(100 * fit.quality.row_contributions, r["row_contrib"])
    close(100 * fit.quality.column_contributions, r["col_contrib"])
    if case == "supplementary":
        close(fit.project(ARRESTS[45:]) * signs * to_divisor_n, r["sup_row_coord"])
        close(fit.markers(supplementary=True)[1] * signs, r["sup_col_coord"])
        for part, key in [("rows", "sup_row_cos2"), ("columns", "sup_col_cos2")]:
            close(fit.to_frame(part).query("supplementary").predictivity, np.sum(r[key], axis=1))


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("rank", [1, 2])
def test_biplotez(scale, rank):
    r = reference("pca_iris_biplotez")["scaled" if scale else "unscaled"][f"rank{rank}"]
    quality = jb.pca(jb.datasets.iris().iloc[:, :4], rank, scale=scale).quality
    close(quality.overall, r["quality"])
    for measure in ("adequacy", "axis_predictivity", "sample_predictivity"):
        close(getattr(quality, measure), r[measure])
