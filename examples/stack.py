"""How much does the wine biplot move from sample to sample? Fit 5,000 half-samples at once.

Usage: python examples/stack.py [FOLDER]
"""

import sys
import time
from pathlib import Path

import numpy as np

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
wine = jb.datasets.wine().drop(columns="cultivar").to_numpy()
rows = np.random.default_rng(0).permuted(np.tile(np.arange(len(wine)), (5000, 1)), axis=1)
stack = wine[rows[:, : len(wine) // 2]]

for call in ("first call, with compilation", "second call"):
    start = time.perf_counter()
    fits = jb.pca(stack, scale=True)
    print(f"{len(fits):,} tables in {time.perf_counter() - start:.3f} s ({call})")
print(f"\n{fits.summary()}\n")

fits.align(jb.pca(wine, scale=True)).plot(members=range(6)).save(folder / "halves.png")
print(f"Wrote {folder / 'halves.png'}")
