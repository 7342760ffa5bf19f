"""A symbol as a table or as a drawing."""

from opgraft._core.homes import adopt as _adopt
from opgraft.visualization._drawing import plot_network
from opgraft.visualization._table import print_summary

__all__ = ["plot_network", "print_summary"]

_adopt(__name__)
