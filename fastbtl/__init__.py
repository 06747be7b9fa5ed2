"""Rank items from pairwise comparisons in near-linear time. Start with `fit`."""

from importlib import import_module
from types import ModuleType

from fastbtl import resistance, simulate, theory
from fastbtl.api import fit, read
from fastbtl.choices import Choices
from fastbtl.comparisons import Comparisons
from fastbtl.design.schedules import first_pairs
from fastbtl.errors import ConvergenceError, DataError, DataWarning
from fastbtl.evaluation import Evaluation, evaluate
from fastbtl.laplacian.differences import least_squares
from fastbtl.laplacian.solver import LaplacianSolver
from fastbtl.result import Result, load
from fastbtl.theory import sin_error
from fastbtl.warming import warm_up

__version__ = "0.3.0"
__all__ = [
    "Choices",
    "Comparisons",
    "ConvergenceError",
    "DataError",
    "DataWarning",
    "Evaluation",
    "LaplacianSolver",
    "Result",
    "evaluate",
    "first_pairs",
    "fit",
    "least_squares",
    "load",
    "read",
    "resistance",
    "simulate",
    "sin_error",
    "theory",
    "warm_up",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("plot", "distributed"):  # these need extras, and load on first use
        return import_module(f"fastbtl.{name}")
    raise AttributeError(f"module 'fastbtl' has no attribute {name!r}")
