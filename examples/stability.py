"""A stability study: which parts of the wine biplot would survive another sample?

Usage: python examples/stability.py [FOLDER]

Much the same from the command line:
    jbiplot pca jbiplot/datasets/wine.csv --scale --groups cultivar --strata cultivar \
        --bootstrap 5000 --permutations 999 -o wine-regions.png --scree wine-scree.png
"""

import sys
from pathlib import Path

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
wine = jb.datasets.wine()
cultivar = wine.pop("cultivar")
fit = jb.pca(wine, scale=True)

test = jb.permutation_test(fit)
test.plot().save(folder / "wine-axes.png")

# The numbers of wines of each cultivar were fixed by design, so every resample keeps them.
boot = jb.bootstrap(fit, 5000, strata=cultivar, groups=cultivar)
boot.plot().save(folder / "wine-regions.png")
boot.plot(level=None, clouds=True).save(folder / "wine-clouds.png")
boot.scree().save(folder / "wine-scree.png")
print(test, boot.summary(), sep="\n\n")

pair = ["flavanoids", "color_intensity"]
low, high = boot.interval("angles", method="bca", columns=pair)
print(f"\nThe angle between {' and '.join(pair)} is {low[0, 1]:.0f} to {high[0, 1]:.0f} degrees.")

# A third axis stands out from noise. Is it also separated from the fourth?
deeper = jb.bootstrap(jb.pca(wine, 3, scale=True), 5000, strata=cultivar, align="axes")
print(f"Three single axes: determined={deeper.determined}, swap rates {deeper.swap_rate}")

air = jb.bootstrap(jb.pca(jb.datasets.airquality(), scale=True), block_length=7)
air.plot().save(folder / "airquality-regions.png")
print("\nDaily readings with gaps, resampled by the week:", air.summary(), sep="\n")
