"""Other Python packages doing the same jobs. Each returns the numbers that must agree."""

from functools import partial

import numpy as np
import pandas as pd


def _variances(x, solver):
    from sklearn.decomposition import PCA

    model = PCA(2, svd_solver=solver)
    model.fit_transform(x)
    return model.explained_variance_


def pca(x):
    solvers = ["covariance_eigh", "arpack"] + ["full"] * (x.size < 10**6)
    return {"scikit-learn, " + solver: partial(_variances, x, solver) for solver in solvers}


def log_ratio(x):
    def peer():
        logs = np.log(x)
        return _variances(logs - logs.mean(axis=1, keepdims=True), "covariance_eigh")

    return {"scikit-learn": peer}


def biadditive(x):
    return {"scikit-learn": lambda: _variances(x - x.mean(axis=1)[:, None], "covariance_eigh")}


def pca_with_gaps(x):
    from statsmodels.multivariate.pca import PCA

    return {"statsmodels": lambda: PCA(x, 2, False, missing="fill-em", method="eig").eigenvals}


def ca(counts):
    import prince

    frame = pd.DataFrame(counts)
    return {"prince": lambda: prince.CA(2).fit(frame).eigenvalues_}


def mca(frame):
    import prince

    return {"prince": lambda: prince.MCA(2).fit(frame).eigenvalues_}


def cva(x, groups):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    def peer(solver):
        model = LinearDiscriminantAnalysis(solver, n_components=2)
        model.fit_transform(x, groups)
        return model.explained_variance_ratio_

    return {"scikit-learn, " + solver: partial(peer, solver) for solver in ("eigen", "svd")}


def constrained(name, y, x):
    from skbio.stats import ordination

    # For RDA, it calls the singular values eigenvalues.
    frames, power = (pd.DataFrame(y), pd.DataFrame(x)), 2 if name == "rda" else 1
    return {"scikit-bio": lambda: getattr(ordination, name)(*frames).eigvals[:2] ** power}


def factor_analysis(x):
    from sklearn.decomposition import FactorAnalysis

    # Its tolerance is on the whole likelihood. By default, 93 rows' uniquenesses are 15% off.
    tolerance = min(1e-7 * len(x), 1e-2)

    def peer():
        model = FactorAnalysis(2, tol=tolerance, svd_method="lapack")
        model.fit_transform(x)
        return model.noise_variance_ / x.var(axis=0)

    return {"scikit-learn": peer}


def mlm(formula, frame):
    from statsmodels.multivariate.manova import MANOVA

    def peer():
        return MANOVA.from_formula(formula, frame).mv_test().results["group"]["stat"].iloc[1, 0]

    return {"statsmodels": peer}


def cancor(y, x):
    from statsmodels.multivariate.cancorr import CanCorr

    return {"statsmodels": lambda: CanCorr(y, x).cancorr}


def ridge(x, y, penalties):
    from sklearn.linear_model import RidgeCV

    def peer():
        model = RidgeCV(penalties, store_cv_results=True).fit((x - x.mean(0)) / x.std(0), y)
        return model.cv_results_.mean(axis=0)

    return {"scikit-learn": peer}


def covariance(x):
    from sklearn.covariance import EmpiricalCovariance

    return {"scikit-learn": lambda: EmpiricalCovariance().fit(x).location_}


def mcd(x):
    from sklearn.covariance import MinCovDet

    return {"scikit-learn": lambda: MinCovDet(random_state=0).fit(x).location_}


def least_squares(x, y):
    import statsmodels.api as sm

    def peer():
        fit = sm.OLS(y, sm.add_constant(x)).fit()
        fit.cov_params()
        return fit.params[1:]

    return {"statsmodels": peer}


def parafac(cube):
    from tensorly.decomposition import parafac

    return {"TensorLy": lambda: parafac(cube, 2, tol=1e-12)}


def eigenvalues(make, x):
    """The two largest in size of the Hermitian matrix `make`(x)."""
    from scipy.linalg import eigh
    from scipy.sparse.linalg import eigsh

    def largest(solve):
        return np.sort(abs(solve(make(x))[0]))[:-3:-1]

    solvers = {"ARPACK": partial(eigsh, k=2)} | ({"LAPACK": eigh} if len(x) < 1000 else {})
    return {"SciPy, " + name: partial(largest, solve) for name, solve in solvers.items()}


def _kernel_pca(x, **options):
    from sklearn.decomposition import KernelPCA

    model = KernelPCA(2, **options)
    model.fit_transform(x)
    return model.eigenvalues_


def classical_scaling(d):
    options = {"kernel": "precomputed", "copy_X": False}
    return {"scikit-learn": lambda: _kernel_pca(-0.5 * d * d, **options)}


def kernel_pca(x):
    gamma = 1 / x.var(axis=0, ddof=1).sum()
    return {"scikit-learn": partial(_kernel_pca, x, kernel="rbf", gamma=gamma)}


def smacof(d):
    from sklearn.manifold import MDS

    model = MDS(metric="precomputed", init="classical_mds")
    return {"scikit-learn": lambda: np.sqrt(model.fit(d).stress_ / np.square(d).sum() * 2)}


def ics(x):
    from icspylab import ICS

    def peer(algorithm):
        model = ICS(algorithm=algorithm)
        model.fit_transform(x)
        return model.kurtosis_

    return {"icspylab, " + name: partial(peer, name) for name in ("eigh", "QR")[len(x) > 5000 :]}


def bootstrap(x, replicates):
    def peer():
        draws = np.random.default_rng(0).integers(len(x), size=(replicates, len(x)))
        return [_variances(x[rows], "covariance_eigh") for rows in draws]

    return {"scikit-learn, looped": peer}


def shuffles(x, replicates):
    def peer():
        rng = np.random.default_rng(0)
        return [_variances(rng.permuted(x, axis=0), "covariance_eigh") for _ in range(replicates)]

    return {"scikit-learn, looped": peer}


def transform(x):
    from sklearn.decomposition import PCA

    model = PCA(2).fit(x)
    return {"scikit-learn": lambda: model.transform(x)}


def transformer(x):
    from sklearn.decomposition import PCA

    return {"scikit-learn": lambda: PCA(2).fit_transform(x)}


def read_csv(path):
    return {"pandas": lambda: pd.read_csv(path, float_precision="round_trip").to_numpy()}
