"""scikit-learn transformers. Each keeps its whole result, to draw or resample, in `biplot_`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "jbiplot.sklearn needs scikit-learn: pip install 'jbiplot[sklearn]'", name="sklearn"
    )

from .categories import CA, MCA
from .invariant import ICS
from .measurements import CVA, PCA

__all__ = ["CA", "CVA", "ICS", "MCA", "PCA"]
