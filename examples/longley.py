"""Longley's collinear series: what a little ridge shrinkage buys, in seven views.

Usage: python examples/longley.py [FOLDER]
"""

import sys
from pathlib import Path

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
fit = jb.ridge("Employed ~ .", jb.datasets.longley(), penalties=[0, 0.005, 0.01, 0.02, 0.04, 0.08])
print(fit.summary())

fit.plot_trace().save(folder / "longley-trace.png")
fit.plot(dims=["GNP", "Unemployed"]).save(folder / "longley-ellipses.png")
fit.pairs().save(folder / "longley-pairs.png")
fit.plot(dims=["GNP", "Population", "Year"]).save(folder / "longley-3d.png")
fit.pairs(space="principal").save(folder / "longley-principal.png")
fit.biplot().save(folder / "longley-biplot.png")
fit.plot_precision().save(folder / "longley-precision.png")

boot = jb.bootstrap(fit, 2000, scheme="residual")
boot.plot(dims=["GNP", "Year"]).save(folder / "longley-bootstrap.png")
print(f"\n{boot.summary()}")
