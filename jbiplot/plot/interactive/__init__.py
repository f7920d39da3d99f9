"""Figures as pages for a browser or a notebook, drawn by plotly.

A view is translated from the artists of a drawn figure, so that it cannot differ from that figure.
Only the rows are placed by the page itself, from coordinates that all its views share.
"""

from .document import Page, has_plotly, require_plotly

__all__ = ["Page", "has_plotly", "require_plotly"]
