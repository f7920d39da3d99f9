"""The expressions in docs/conventions.md give what R and scikit-learn do."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import jbiplot as jb
from jbiplot import datasets
from oracle import reference

PAGE = (Path(__file__).parents[1] / "docs" / "conventions.md").read_text()
TABLES = [
    re.findall(r"\| (.*) \| `(.*)` \|", rows)
    for rows in re.findall(r"\| Theirs \| Ours \|\n.*\n((?:\|.*\n)+)", PAGE)
]


def pick(values, names):
    return [values[name] for name in names.split()]


def pca():
    X = datasets.usarrests()
    model, white = (PCA(2, whiten=whiten).fit(scale(X)) for whiten in (False, True))
    fit = jb.pca(X, scale=True)
    assert_allclose(fit.loadings.T, model.components_)  # with their signs
    return fit, [
        *pick(reference("pca_usarrests_scaled"), "scores rotation sdev"),
        *pick(
            reference("pca_usarrests_factominer")["plain"],
            "eigenvalues row_coord col_coord col_cos2 col_contrib",
        ),
        model.transform(scale(X)),
        model.components_,
        model.explained_variance_,
        model.explained_variance_ratio_,
        white.transform(scale(X)),
    ]


def biplot():
    drawn = pick(reference("pca_usarrests_scaled")["biplot"], "scale_0 scale_1 scale_1_pc_biplot")
    return pca()[0], [side for both in drawn for side in pick(both, "rows columns")]


def ca():
    names = "singular_values inertias row_standard col_standard row_principal col_principal"
    return jb.ca(datasets.smoke()), pick(reference("ca_smoke"), names)


def mca():
    names = "eigenvalues row_principal eta2 burt_inertias adjusted_inertias greenacre_proportion"
    return jb.mca(datasets.farms()), pick(reference("mca_farms"), names)


def cva():
    X = datasets.iris()
    y = X.pop("Species")
    return jb.cva(X, y), [
        *pick(reference("cva_iris"), "scaling lda_svd proportion"),
        *pick(reference("mlm_iris")["candisc"]["Species"], "eigenvalues canrsq"),
        LinearDiscriminantAnalysis().fit(X, y).explained_variance_ratio_,
    ]


def constrained(method, first):
    r = reference(f"{method.__name__}_varespec")
    return method(datasets.varespec(), datasets.varechem()[["Al", "P", "K"]]), [
        r["constrained_eigenvalues"],
        *pick(r["scaling_1"], first),
        *pick(r["scaling_2"], "sites_lc species"),
    ]


def rda():
    return constrained(jb.rda, "sites_lc sites_wa species")


def cca():
    return constrained(jb.cca, "sites_lc species")


def mds():
    r = reference("mds_eurodist")
    return jb.mds(datasets.eurodist()), [
        r["points"],
        r["eigenvalues"],
        pick(r, "gof_abs gof_positive"),
    ]


def kernel_pca():
    r, X = reference("kpca_usarrests"), datasets.usarrests()
    Z = np.delete(((X - X.mean()) / X.std()).to_numpy(), r["new_rows"], axis=0)
    model = KernelPCA(2, kernel="rbf", gamma=r["gamma"]).fit(Z)
    theirs = [r["kernlab_eig"], model.eigenvalues_, model.transform(Z)]
    return jb.kernel_pca(Z, gamma=r["gamma"]), theirs


def ics():
    r = reference("ics_iris")
    theirs = [r["kurtosis"], np.transpose(r["unmixing"]), r["kurtosis_product_one"]]
    return jb.ics(datasets.iris().drop(columns="Species")), theirs


def ridge():
    r, data = reference("ridge_longley"), datasets.longley()
    X, y = data[r["predictors"]], data[r["response"]]
    return jb.ridge(X, y, penalties=r["lambda"]), [
        *pick(r, "coef cov df GCV kHKB kLW vif_genridge"),
        [Ridge(alpha, solver="svd").fit(scale(X), y).coef_ for alpha in r["lambda"]],
    ]


CASES = pca, biplot, ca, mca, cva, rda, cca, mds, kernel_pca, ics, ridge


@pytest.mark.parametrize(
    ("case", "table"), list(zip(CASES, TABLES, strict=True)), ids=[x.__name__ for x in CASES]
)
def test_the_expressions_give_the_other_packages_numbers(case, table):
    fit, theirs = case()
    names = {"fit": fit, "sqrt": np.sqrt, "g": 3}
    if isinstance(fit, jb.Biplot):
        n = len(fit.row_names)
        names |= {"n": n, "c": fit.total**0.25}
    for (label, expression), values in zip(table, theirs, strict=True):
        ours = np.atleast_1d(eval(expression, names))
        expected = np.atleast_1d(values)[..., : ours.shape[-1]]
        if ours.ndim == 2 and case is not ridge:
            ours = ours * np.sign((ours * expected).sum(axis=0))
        assert_allclose(ours, expected, atol=1e-8 * abs(expected).max(), err_msg=label)
