"""A graph's dissimilarities side by side, and the relational self-organising map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import Names
from .maps import Map
from .records import frozen, plain, plain_values
from .storage import Saved, storable
from .summary import Sheet, Summarised, cells

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Graph(Summarised, Saved):
    names: Names
    edges: np.ndarray
    """(m, 2)"""
    layout: np.ndarray
    """(n, 2): by forces."""
    kinds: tuple[str, ...]
    matrices: np.ndarray
    fits: tuple[Map, ...]

    @property
    def distances(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        return {
            k: pd.DataFrame(x, self.names, self.names)
            for k, x in zip(self.kinds, self.matrices, strict=True)
        }

    @property
    def maps(self) -> dict[str, Map]:
        return dict(zip(self.kinds, self.fits, strict=True))

    def to_dict(self) -> dict[str, Any]:
        maps = {
            kind: {"scores": plain(x.scores), "explained": plain(x.explained)}
            for kind, x in self.maps.items()
        }
        return {"names": list(self.names), "layout": plain(self.layout), "maps": maps}

    def sheet(self) -> Sheet:
        pairs = self.matrices[:, *np.triu_indices(len(self.names), 1)]
        with np.errstate(all="ignore"):
            agreement = np.atleast_2d(np.corrcoef(pairs))
        rows = [["Dissimilarity", "In the plane", *(f"r with {x}" for x in self.kinds)]]
        for (kind, fit), own in zip(self.maps.items(), agreement, strict=True):
            rows.append([kind, f"{fit.explained.sum():.1%}", *cells(own, ".2f")])
        return Sheet(
            f"A graph of {len(self.names):,} nodes and {len(self.edges):,} edges", [rows], []
        )

    def plot(self, node: Any = None) -> Display:
        """Shade the nodes by their distance from one, by default that with the most edges."""
        from .. import plot

        return plot.graph_views(self, node)

    def plot_dendrograms(self, method: str = "complete") -> Display:
        """`method` is one of SciPy's linkages."""
        from .. import plot

        return plot.dendrograms(self, method)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class SelfOrganisingMap(Summarised, Saved):
    """Unit u is in row u // columns and column u % columns of the grid."""

    names: Names
    shape: tuple[int, int]
    history: np.ndarray
    """(stages, units, n): the `prototypes` during training."""
    epochs: np.ndarray
    squares: np.ndarray
    """(units, n): the squared distances of the objects from the prototypes."""
    prototype_distances: np.ndarray
    layout: np.ndarray
    """(n, 2): the graph's, or the classical map."""
    edges: np.ndarray

    @property
    def prototypes(self) -> np.ndarray:
        """(units, n): each is a convex combination of the objects."""
        return self.history[-1]

    @property
    def units(self) -> np.ndarray:
        """(n,): each object's nearest."""
        return frozen(self.squares.argmin(axis=0))

    @property
    def occupancy(self) -> np.ndarray:
        return frozen(np.bincount(self.units, minlength=len(self.squares)).reshape(self.shape))

    @property
    def quantisation_error(self) -> float:
        """The mean squared distance of the objects from their prototypes."""
        return float(self.squares.min(axis=0).clip(0).mean())

    @property
    def topographic_error(self) -> float:
        """The share of the objects whose two nearest prototypes are not neighbours."""
        places = np.divmod(np.argsort(self.squares, axis=0, kind="stable")[:2], self.shape[1])
        return float((abs(np.diff(places, axis=1)).max(axis=0) > 1).mean())

    def to_dict(self) -> dict[str, Any]:
        names = "units", "occupancy", "prototypes", "quantisation_error", "topographic_error"
        return {"names": list(self.names)} | plain_values(self, *names)

    def sheet(self) -> Sheet:
        rows = [["Objects", *map(str, range(self.shape[1]))]]
        rows += [[str(i), *map(str, own)] for i, own in enumerate(self.occupancy)]
        remark = (
            f"Quantisation error {self.quantisation_error:.4g}, topographic error "
            f"{self.topographic_error:.1%}."
        )
        return Sheet(
            f"A {self.shape[0]} x {self.shape[1]} map of {len(self.names):,} objects",
            [rows],
            [remark],
        )

    def plot(self, ax: Any = None) -> Display:
        """Draw each unit as a polygon that shrinks away from dissimilar neighbours."""
        from .. import plot

        return plot.unit_polygons(self, ax)

    def plot_paths(self) -> Display:
        """Draw the grid of prototypes over the objects, at each stage of the training."""
        from .. import plot

        return plot.prototype_paths(self)
