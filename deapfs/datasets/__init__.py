"""Data sets by name, and tables from files as people save them."""

from deapfs.datasets._dataset import Dataset
from deapfs.datasets._load import load
from deapfs.datasets._named import names

__all__ = ["Dataset", "load", "names"]
