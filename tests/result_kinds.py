"""One small result of each kind, nearly all from one table, so that little is compiled."""

from functools import cache, partial

import numpy as np
import pandas as pd

import jbiplot as jb
from oracle import DATA, noisy

N, P = 24, 5
X = pd.DataFrame(np.exp(noisy(N, P) / 12) * 20, [f"r{i}" for i in range(N)], list("abcde"))
GROUPS = pd.Series(list("uvw") * (N // 3), X.index, name="g")
OTHERS = pd.DataFrame(noisy(N, 2, seed=1), X.index, ["s", "t"])
GAPS = X.mask(np.random.default_rng(0).random(X.shape) < 0.06)
NOISIER = X + noisy(N, P, seed=2)
FACTORS = X.apply(pd.qcut, q=3, labels=["low", "mid", "high"])
FRAME = X.join(OTHERS).join(GROUPS)
STORED = """graph som symmetric skew hermitian diagnosis subtable bimodel reexpressions
    median-polish three-way triadditive"""

MAKERS = {
    "pca": lambda: jb.pca(X, scale=True),
    "stack": lambda: jb.pca([X, X * 2 + 1]),
    "gaps": lambda: jb.pca(GAPS),
    "robust": lambda: jb.pca(X, robust=True),
    "ca": lambda: jb.ca(X.round()),
    "mca": lambda: jb.mca(FACTORS),
    "nonlinear_pca": lambda: jb.nonlinear_pca(FACTORS),
    "log_ratio": lambda: jb.log_ratio(X),
    "cva": lambda: jb.cva(X, GROUPS),
    "ammi": lambda: jb.biadditive(X),
    "rda": lambda: jb.rda(X, OTHERS),
    "cca": lambda: jb.cca(X.round(), OTHERS),
    "factor_analysis": lambda: jb.factor_analysis(NOISIER, 1),
    "mds": lambda: jb.mds(X, distance="sqrt-manhattan"),
    "stress": lambda: jb.mds(X, distance="euclidean", method="smacof", starts=2),
    "kernel_pca": lambda: jb.kernel_pca(X, scale=True),
    "ics": lambda: jb.ics(X),
    "factors": lambda: jb.from_factors(OTHERS, OTHERS[:P]),
    "sklearn": partial(jb.load, DATA / "format-2-sklearn.jbiplot"),
    "pursuit": lambda: jb.pursuit(X, starts=3),
    "view": lambda: result("pursuit").view(),
    "tour": lambda: jb.tour(X, frames=4),
    "mlm": lambda: jb.mlm("a + b + c ~ g + s", FRAME),
    "hypothesis": lambda: result("mlm")["g"],
    "test": lambda: result("mlm").test("g"),
    "canonical": lambda: result("mlm").canonical("g"),
    "box_m": lambda: jb.box_m(X, GROUPS),
    "cancor": lambda: jb.cancor(X, OTHERS),
    "ridge": lambda: jb.ridge(X, OTHERS["s"], [0, 1, 10]),
    "ellipsoid": lambda: jb.Ellipsoid(X.mean()[:3], X.cov().iloc[:3, :3], 2, names=list("abc")),
    "data_ellipsoid": lambda: jb.data_ellipsoid(X),
    "bootstrap": lambda: jb.bootstrap(result("pca"), 40, groups=GROUPS),
    "ca_bootstrap": lambda: jb.bootstrap(result("ca"), 40),
    "ridge_bootstrap": lambda: jb.bootstrap(result("ridge"), 40),
    "axis_test": lambda: jb.permutation_test(result("pca"), 19),
    "constraint_test": lambda: jb.permutation_test(result("rda"), 19),
    "term_test": lambda: jb.bootstrap_test(result("mlm"), 19),
    "pursuit_test": lambda: jb.pursuit_test(result("pursuit"), 3),
    "rank_choice": lambda: jb.choose_rank(X, 2, folds=2),
}
# These have no method that reads the data, so stored ones serve, and compile nothing.
for _kind in STORED.split():
    MAKERS[_kind] = partial(jb.load, DATA / f"format-2-{_kind}.jbiplot")


@cache
def result(kind):
    return MAKERS[kind]()
