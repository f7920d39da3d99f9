"""Missing cells and gross errors: choose a rank, fill the gaps, and fit robustly.

Usage: python examples/airquality.py [FOLDER]
"""

import sys
from pathlib import Path

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
air = jb.datasets.airquality()

choice = jb.choose_rank(air, scale=True)
choice.plot().save(folder / "airquality-rank.png")
fit = jb.pca(air, scale=True)
print(choice, fit.summary(), f"The fifth day, filled in: {fit.impute()[4].round(1)}", sep="\n\n")
fit.plot().save(folder / "airquality.png")

wine = jb.datasets.wine()
cultivar = wine.pop("cultivar")
wine.loc[[10, 70, 150], "alcohol"] *= 10
wine.loc[40] = wine.loc[40].to_numpy()[::-1].round()
robust = jb.pca(wine, scale=True, robust=True)
print(
    "\nWine with three slipped decimal points and a row typed backwards:",
    robust.summary(),
    sep="\n",
)
robust.plot(groups=cultivar).save(folder / "wine-robust.png")
robust.plot_weights().save(folder / "wine-weights.png")
