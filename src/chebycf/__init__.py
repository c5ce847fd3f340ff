"""Recommendations from a log of who interacted with what, by Chebyshev graph filtering."""

from importlib import import_module
from typing import TYPE_CHECKING

from chebycf.errors import (
    ChebyCFError,
    DataError,
    ModelFileError,
    OutputError,
    SettingError,
    UnknownIdError,
    UnmatchedIdsWarning,
)

if TYPE_CHECKING:
    from chebycf.comparison.compare import compare
    from chebycf.data.events import Events
    from chebycf.data.reading import read_events
    from chebycf.data.reading.catalogues import read_catalogue
    from chebycf.data.reading.ranked_lists import read_lists
    from chebycf.data.splits import split
    from chebycf.evaluation.evaluate import Evaluation, evaluate
    from chebycf.kernels.memory import NotEnoughMemoryError
    from chebycf.methods.bspm import BSPM
    from chebycf.methods.chebycf import ChebyCF, ChebyshevFilter
    from chebycf.methods.extended import ExtendedChebyCF
    from chebycf.methods.gfcf import GFCF
    from chebycf.methods.gte import GTE
    from chebycf.methods.learned import LearnedFilter
    from chebycf.methods.linear import LinearFilter
    from chebycf.methods.linkprop import LinkProp
    from chebycf.methods.pgsp import PGSP
    from chebycf.methods.popular import Popular, Trending
    from chebycf.methods.ranker import Ranker
    from chebycf.methods.registry import preset
    from chebycf.methods.sgfcf import SGFCF
    from chebycf.model.fit import fit
    from chebycf.model.model import Model, load
    from chebycf.tuning.tune import tune

__version__ = "0.1.0"

__all__ = [
    "BSPM",
    "GFCF",
    "GTE",
    "PGSP",
    "SGFCF",
    "ChebyCF",
    "ChebyCFError",
    "ChebyshevFilter",
    "DataError",
    "Evaluation",
    "Events",
    "ExtendedChebyCF",
    "LearnedFilter",
    "LinearFilter",
    "LinkProp",
    "Model",
    "ModelFileError",
    "NotEnoughMemoryError",
    "OutputError",
    "Popular",
    "Ranker",
    "SettingError",
    "Trending",
    "UnknownIdError",
    "UnmatchedIdsWarning",
    "compare",
    "evaluate",
    "fit",
    "load",
    "preset",
    "read_catalogue",
    "read_events",
    "read_lists",
    "split",
    "tune",
]

# Imported on first use, so that `chebycf --help` does not wait for NumPy, Numba and Arrow.
_HOMES = {
    "BSPM": "methods.bspm",
    "ChebyCF": "methods.chebycf",
    "ChebyshevFilter": "methods.chebycf",
    "Evaluation": "evaluation.evaluate",
    "Events": "data.events",
    "ExtendedChebyCF": "methods.extended",
    "GFCF": "methods.gfcf",
    "GTE": "methods.gte",
    "LearnedFilter": "methods.learned",
    "LinearFilter": "methods.linear",
    "LinkProp": "methods.linkprop",
    "Model": "model.model",
    "NotEnoughMemoryError": "kernels.memory",
    "PGSP": "methods.pgsp",
    "Popular": "methods.popular",
    "Ranker": "methods.ranker",
    "SGFCF": "methods.sgfcf",
    "Trending": "methods.popular",
    "compare": "comparison.compare",
    "evaluate": "evaluation.evaluate",
    "fit": "model.fit",
    "load": "model.model",
    "preset": "methods.registry",
    "read_catalogue": "data.reading.catalogues",
    "read_events": "data.reading",
    "read_lists": "data.reading.ranked_lists",
    "split": "data.splits",
    "tune": "tuning.tune",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'chebycf' has no attribute {name!r}")
    return getattr(import_module(f"chebycf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
