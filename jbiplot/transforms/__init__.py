"""What a method does to a table before decomposing it, kept as plain data."""

from .standardization import Standardization, parse_center

__all__ = ["Standardization", "parse_center"]
