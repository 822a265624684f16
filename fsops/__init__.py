"""Drift-aware feature selection and monitoring for Airflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fsops.compare_tables import compare
    from fsops.errors import FsopsError, InputError, SettingsError, UnavailableError
    from fsops.estimate_tables import estimate
    from fsops.history import History
    from fsops.monitor import Monitor
    from fsops.on_call import accept, incidents, snooze, status
    from fsops.pipeline.backtest import backtest
    from fsops.pipeline.result import Result
    from fsops.pipeline.runner import backfill, run
    from fsops.pipeline.training import training_rows
    from fsops.selection.selectors import FCBFSelector, FGESSelector

__all__ = [
    "FCBFSelector",
    "FGESSelector",
    "FsopsError",
    "History",
    "InputError",
    "Monitor",
    "Result",
    "SettingsError",
    "UnavailableError",
    "accept",
    "backfill",
    "backtest",
    "compare",
    "estimate",
    "incidents",
    "run",
    "snooze",
    "status",
    "training_rows",
]

# Airflow parses DAG files every 30 seconds, so nothing loads before it is used.
_HOMES = {
    "FCBFSelector": "fsops.selection.selectors",
    "FGESSelector": "fsops.selection.selectors",
    "FsopsError": "fsops.errors",
    "History": "fsops.history",
    "InputError": "fsops.errors",
    "Monitor": "fsops.monitor",
    "Result": "fsops.pipeline.result",
    "SettingsError": "fsops.errors",
    "UnavailableError": "fsops.errors",
    "accept": "fsops.on_call",
    "backfill": "fsops.pipeline.runner",
    "backtest": "fsops.pipeline.backtest",
    "compare": "fsops.compare_tables",
    "estimate": "fsops.estimate_tables",
    "incidents": "fsops.on_call",
    "run": "fsops.pipeline.runner",
    "snooze": "fsops.on_call",
    "status": "fsops.on_call",
    "training_rows": "fsops.pipeline.training",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fsops")
    if name not in _HOMES:
        raise AttributeError(f"module 'fsops' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
