"""A tour of one fit: supplementary points, measures of fit, rotation, figures and saving.

Usage: python examples/usarrests.py [FOLDER]
"""

import sys
from pathlib import Path

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
arrests = jb.datasets.usarrests()

fit = jb.pca(arrests, scale=True, supplementary_rows=["Alaska", "Hawaii"])
print(fit.summary(), end="\n\n")
print("Worst represented:", fit.to_frame().nsmallest(3, "predictivity"), sep="\n", end="\n\n")
print("After varimax:", fit.varimax().to_frame("columns", "covariance").round(2), sep="\n")

fit.plot().save(folder / "usarrests.png")
fit.scree().save(folder / "usarrests-scree.png")

fit.save(folder / "usarrests.jbiplot")
town = {"Murder": 5, "Assault": 120, "UrbanPop": 90, "Rape": 15}
print("\nA new row:", jb.load(folder / "usarrests.jbiplot").project(town).round(2))
