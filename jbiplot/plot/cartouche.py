"""One line on how to read a biplot."""

from __future__ import annotations

from ..results import Biplot
from ..results.scaling import Scaling


def cartouche(fit: Biplot, scaling: Scaling, factor: float, area: bool = False) -> str:
    if fit.method in _TERMINAL and not area and (scaling.alpha, scaling.beta) == (1, 0):
        reading = _TERMINAL[fit.method]
        if stress := getattr(fit, "stress", None):
            reading += f" Stress {stress:.3f}."
        elif getattr(fit, "lowest_eigenvalue", 0) < -1e-3 * fit.eigenvalues[0]:
            reading += " Shares are of the trace, which negative eigenvalues lower."
        arrows = (
            f" Arrows are regressions on the axes; points × {factor:.12g}, arrows ÷ {factor:.12g}."
        )
        return reading + arrows * bool(len(fit.column_names))
    if area or fit.words.columns_are_points:
        reading = _AREA if area else _of_points(fit, scaling)
        return reading + f" Rows × {factor:.12g}, columns ÷ {factor:.12g}." * (factor != 1)
    return f"{_of_arrows(fit, scaling)} Points × {factor:.12g}, arrows ÷ {factor:.12g}."


def distances(fit: Biplot, scaling: Scaling) -> str:
    """What the points alone show."""
    if scaling.alpha != 1 or not fit.words.has_shares:
        return ""
    kinds = {"cva": "Mahalanobis", "log_ratio": "log-ratio", "rda": "fitted"}
    kind = "chi-square" if fit.transform.chi_square else kinds.get(fit.method, "row")
    return f"Distances ≈ {kind} distances."


_TERMINAL = {
    "mds": "Distances ≈ the given distances.",
    "kernel_pca": "Distances ≈ those in the kernel's space.",
    "ics": "Invariant coordinates, of variance 1 under the first scatter.",
    "pursuit": "A projection of the sphered data.",
}
_AREA = (
    "Area biplot: twice the area of a row's and a column's triangle with the origin ≈ their cell, "
    "which is positive if the column lies anticlockwise from the row."
)


def _of_points(fit: Biplot, scaling: Scaling) -> str:
    noun = "categories" if fit.method == "mca" else "columns"
    if not fit.transform.scaled and scaling.alpha == 1:
        return (
            "Extended matching coefficient: squared distances among rows ≈ twice their mismatches."
        )
    if scaling.masses[0]:
        return "Inner products ≈ Pearson residuals, over the root of the total count."
    if scaling.masses[1]:
        return f"Contribution biplot: distances ≈ chi-square; {noun} lie at √contributions."
    if (scaling.alpha, scaling.beta) == (1, 1):
        return (
            f"Symmetric map: distances among rows, and among {noun}, ≈ chi-square distances. "
            "Those between the two sets have no such meaning."
        )
    if not scaling.keeps_inner_products:
        return f"{scaling.name} scaling: inner products do not give the data."
    products = "nner products ≈ observed / expected − 1."
    if scaling.alpha in (0, 1):
        return f"Distances among {'rows' if scaling.alpha else noun} ≈ chi-square; i{products}"
    return f"I{products}"


def _of_arrows(fit: Biplot, scaling: Scaling) -> str:
    shares = scaling.alpha, scaling.beta
    if not fit.words.has_shares and scaling.keeps_inner_products:
        return "Given factors: point–arrow inner products are these axes' part of their product."
    if fit.method == "cva" and shares == (1, 0):
        return "Distances ≈ Mahalanobis distances; arrows are correlations within the classes."
    if fit.method == "log_ratio" and shares == (0, 1):
        return "Log-ratio biplot: the link between two arrows' tips ≈ the SD of their log-ratio."
    if fit.method == "factor_analysis" and scaling.name == "covariance":
        return "Factor biplot: arrows are loadings, and their inner products ≈ correlations."
    data = {
        "ammi": "interactions",
        "rda": "fitted values",
        "cva": "class means",
        "residuals": "residuals",
    }.get(fit.method, "data")
    if shares == (0, 1) and fit.method != "cva":
        centred = fit.transform.center in ("columns", "both")
        size = "SDs" if centred else "RMS values"
        size = size if scaling.name == "covariance" else "column norms"
        angle = "correlations" if centred else "congruences"
        of = f", of the {data}" * (data != "data")
        return f"Covariance biplot: arrow lengths ≈ {size}, cosines ≈ {angle}{of}."
    if shares == (1, 0):
        return f"Form biplot: distances ≈ row distances, inner products ≈ {data}."
    if scaling.keeps_inner_products:
        return f"Biplot with α = {scaling.alpha:g}: point–arrow inner products ≈ {data}."
    kind = "Principal" if scaling.name == "principal" else scaling.name
    return f"{kind} scaling: inner products do not give the data."
