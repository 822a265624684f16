"""Keeps each result of the selection benchmark under a digest of the code that it depends on."""

import hashlib
import pickle
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from environments import ROOT

Result = TypeVar("Result")


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def _folder(*patterns: str) -> Path:
    sources = [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]
    libraries = [version(name) for name in ("lightgbm", "numpy", "pandas", "scikit-learn")]
    return ROOT / ".peers/selection-results" / _digest([sources, libraries])


_INPUTS = ("benchmarks/selection_data.py", "benchmarks/selection_methods.py", "benchmarks/selection_peers.py")
_MODELS = ("fsops/models/*.py", "fsops/data/*.py", "fsops/selection/backtest.py", "fsops/selection/validation.py")
OF_PEERS = _folder(*_INPUTS)
OF_SCORES = _folder(*_INPUTS, *_MODELS)
OF_FSOPS = _folder(*_INPUTS, "benchmarks/real_tables.py", "fsops/**/*.py")


def cached(folder: Path, key: object, measure: Callable[[], Result]) -> Result:
    path = folder / _digest(key)
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (unfinished := path.with_suffix(".part")).write_bytes(pickle.dumps(measure()))
        unfinished.rename(path)
    return pickle.loads(path.read_bytes())
