"""What each method and its parts are called."""

from typing import NamedTuple


class Words(NamedTuple):
    title: str
    axis: str
    """The prefix of its axes' names."""
    eigenvalue: str = "Eigenvalue"
    columns_are_points: bool = False
    has_shares: bool = True
    """Whether the table is known, and with it `explained`, `quality` and `loss`."""


WORDS = {
    "pca": Words("PCA", "PC"),
    "residuals": Words("Residual biplot", "PC"),
    "mds": Words("MDS", "Dim"),
    "kernel_pca": Words("Kernel PCA", "KPC"),
    "ics": Words("ICS", "IC", "Kurtosis"),
    "pursuit": Words("Projection pursuit", "PP", "Weight"),
    "ca": Words("CA", "Dim", "Inertia", True),
    "mca": Words("MCA", "Dim", "Inertia", True),
    "nonlinear_pca": Words("Nonlinear PCA", "PC"),
    "cva": Words("CVA", "CV"),
    "ammi": Words("AMMI", "IPC"),
    "gge": Words("GGE", "PC"),
    "log_ratio": Words("Log-ratio analysis", "Dim", "Variance"),
    "rda": Words("RDA", "RDA"),
    "cca": Words("CCA", "CCA", "Inertia", True),
    "factor_analysis": Words("Factor analysis", "Factor", "Variance"),
    "factors": Words("Given factors", "Factor", has_shares=False),
    "sklearn_pca": Words("scikit-learn's PCA", "PC"),
    "sklearn_svd": Words("scikit-learn's SVD", "Dim", "Mean square"),
}
