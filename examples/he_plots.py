"""HE plots and their relatives. Writes its figures into the folder given, or the current one."""

import sys
from pathlib import Path

import jbiplot as jb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
pots, oxides = jb.datasets.pottery(), "Al + Fe + Mg + Ca + Na ~ Site"
wales = {"Llanedyrn": 1, "Caldicot": 1, "IsleThorns": -1, "AshleyRails": -1}
model = jb.mlm(oxides, pots, contrasts={"Site": {"Wales": wales}})
robust = jb.mlm(oxides, pots, robust=True)
print(model, jb.permutation_test(model, 9999), model.canonical(), sep="\n\n")

figures = {
    "he": model.plot(dims=["Al", "Fe"]),
    "he-pairs": model.pairs(["Al", "Fe", "Mg"]),
    "he-solid": model.plot(dims=["Al", "Fe", "Ca"]),
    "canonical": model.canonical().plot(),
    "canonical-he": model.canonical().plot_he(size="effect"),
    "robust-weights": robust.plot_weights(),
    "robust-he": model.plot(terms="Site", compare=robust),
    "covariances": jb.box_m(jb.datasets.iris(), "Species").plot(),
}
for name, figure in figures.items():
    figure.save(folder / f"{name}.png", dpi=150)
