"""Villa-Vialaneix and Ruiz-Gazen's examples. Writes its figures into the folder given, or here."""

import sys
from pathlib import Path

import networkx as nx

import jbiplot as jb

wine = jb.datasets.wine()
cultivar = wine.pop("cultivar")
search = jb.pursuit(wine, "kurtosis-min", starts=100)
test = jb.pursuit_test(search, 19)

novel = jb.graph(nx.les_miserables_graph())
net = jb.som(novel, (5, 5))
print(search, test, novel, net, sep="\n\n")

arrests = jb.mds(jb.datasets.usarrests(), distance="clark")
figures = {
    "wine-average": search.average(3).plot(groups=cultivar),
    "wine-search": search.plot(),
    "wine-line-up": test.plot(),
    "wine-ics": jb.ics(wine, components="last").plot(groups=cultivar),
    "wine-tour": jb.tour(wine, "holes", 30).animate(cultivar).show(-1),
    "novel": novel.plot("Valjean"),
    "novel-trees": novel.plot_dendrograms(),
    "novel-som": net.plot(),
    "novel-paths": net.plot_paths(),
    "cities": jb.mds(jb.datasets.eurodist()).plot(),
    "trajectories": arrests.plot_trajectories(),
    "circular": arrests.plot_trajectories(row="Florida"),
}
for name, figure in figures.items():
    figure.save(Path(sys.argv[1] if len(sys.argv) > 1 else ".") / f"{name}.png", dpi=150)
