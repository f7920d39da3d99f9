"""Gower's family of biplots. Writes its figures into the folder given, or the current one."""

import sys
from pathlib import Path

import pandas as pd

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
data = jb.datasets
pots, iris, wine = data.pottery(), data.iris(), data.wine()
site, cultivar = pots.pop("Site"), wine.pop("cultivar")
arrests, classes = jb.pca(data.usarrests(), scale=True), jb.cva(iris, "Species")
graded = wine.iloc[:, [0, 1, 6, 9, 12]].apply(pd.qcut, q=3, labels=["low", "mid", "high"])
soil = data.varechem()[["Al", "P", "K"]]

figures = {
    "calibrated": arrests.plot(labels=["Ohio"]).calibrated_axes(shift="auto").projections("Ohio"),
    "ca": jb.bootstrap(jb.ca(data.smoke())).plot(),
    "mca": jb.mca(data.farms()).plot().prediction_regions("Manag"),
    "nonlinear": jb.nonlinear_pca(graded).plot(groups=cultivar).calibrated_axes(shift="auto"),
    "cva": classes.plot().prediction_regions().confidence_circles().calibrated_axes(),
    "one-axis": jb.cva(iris, "Species", 1).plot().calibrated_axes(predictivity=True),
    "ammi": jb.biadditive(data.barley()).plot(area=True).areas("Morris"),
    "log-ratio": jb.log_ratio(pots).plot(groups=site).hulls().calibrated_axes(),
    "cca": jb.cca(data.varespec(), soil).plot(),
    "rda": jb.rda(data.varespec(), soil).plot(arrows=6),
    "factors": jb.factor_analysis(wine).varimax().plot(groups=cultivar).bags().adequacy_circle(),
    "bimodel": jb.pca(wine, 3, scale=True).plot(dims=(0, 1, 2), groups=cultivar, arrows=7),
}
for name, figure in figures.items():
    figure.save(folder / f"{name}.png", dpi=150)
