"""Cox and Gabriel's (1981) four diagnoses. Writes its figures into the folder given, or here."""

import sys
from pathlib import Path

import numpy as np

import jbiplot as jb

figures = {}

# Temperatures: two lines that are not at a right angle. Median polish needs a plot to say as much.
temperatures = jb.datasets.temperatures()
found, polish = jb.diagnose(temperatures), jb.median_polish(temperatures)
print(found, polish, jb.reexpress(temperatures), sep="\n\n")
figures |= {"temperatures": found.plot(), "polish": polish.plot()}

# Seven months are only an arc. Whole years, simulated here, close it into an ellipse.
rng, months = np.random.default_rng(0), np.arange(24)[:, None] * np.pi / 6
level, swing, lag = rng.uniform([[40], [8], [-0.4]], [[70], [28], [0.4]], (3, 50))
years = jb.diagnose_bimodel(level - swing * np.cos(months - lag) + rng.normal(0, 0.3, (24, 50)))
print(f"\n{years}")
figures["harmonic"] = years.plot()

# Telephones: the years lie on a line, and the continents' projections onto it give three slopes.
counts = jb.datasets.telephones()
logs = np.log(counts)
found = jb.diagnose(logs)
print(f"\n{found}")
figures |= {"telephones": found.plot(), "re-expressions": jb.reexpress(counts).plot()}
figures["telephones-effects"] = found.plot(projections="effects")

long = logs.stack().rename("y").rename_axis(["continent", "year"]).reset_index()
long["t"] = long.year.astype(int) - 1950
slopes = {"Europe": "Europe, Africa", "Africa": "Europe, Africa", "Asia": "Asia"}
long["slope"] = long.continent.map(slopes).fillna("others")
table_3a = jb.mlm("y ~ 0 + continent + slope:t", long)
total = np.square(long.y - long.y.mean()).sum()
gof_3a = 1 - table_3a.E[0, 0] / total
print(f"\nTable III A, goodness of fit {gof_3a:.4f}")
for name, value in zip(table_3a.coefficient_names, table_3a.coef[:, 0], strict=True):
    print(f"  {name:26}{value:7.3f}")
fitted = table_3a.fitted.reshape(logs.shape)
figures["telephones-residuals"] = jb.residual_biplot(fitted, logs).plot()

# The residuals from 1956 on follow a second line for each continent.
long["left"], later = table_3a.residuals[:, 0], long.t > 1
table_3b = jb.mlm("left ~ 0 + continent + continent:t", long[later])
long.loc[later, "left"] = table_3b.residuals[:, 0]
gof_3b = 1 - np.square(long.left).sum() / total
print(f"Table III B, goodness of fit {gof_3b:.4f}")
fitted = logs - long.left.to_numpy().reshape(logs.shape)
figures["telephones-residuals-again"] = jb.residual_biplot(fitted, logs).plot()

# Finger limens: three crossings, and the lattice of their models.
limens = jb.datasets.finger_limens()
limens["limen"] = np.log(limens.limen)
three = jb.three_way(limens)
print(f"\n{three}")
averaged = limens.pivot_table("limen", "person", "weight")
figures |= {"crossings": three.plot(), "crossing": three.plot("person", join="rate")}
figures |= {
    "lattice": three.plot_lattice(),
    "averaged": jb.pca(averaged, 2, "grand").plot(scaling="sqrt"),
}
figures["triplot"] = jb.triadditive(limens, center="main").plot()

# Ports: both leading eigenvalues are negative, so the axes are imaginary.
ports = jb.symmetric(jb.datasets.ports(), 3, "grand")
print(f"\n{ports}")
figures["ports"] = ports.plot()

# An asymmetric matrix, as in Saito's paper.
status = jb.datasets.occupational_status()
figures |= {"skew": jb.skew(status).plot(), "hermitian": jb.hermitian(status).plot()}

for name, figure in figures.items():
    figure.save(Path(sys.argv[1] if len(sys.argv) > 1 else ".") / f"{name}.png", dpi=150)
