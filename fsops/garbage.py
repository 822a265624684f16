"""Python's garbage collector, set for a process that fsops has to itself: a command, or an Airflow task."""

import atexit
import gc

# New objects between two collections. Python's default is 700 or 2,000.
_THRESHOLD = 50_000


def collect_less_often() -> None:
    """Importing scikit-learn and MLflow makes a million objects that all stay alive.

    By default the collector searches them many times, and again at exit, which takes a fifth of a small run.
    """
    gc.set_threshold(_THRESHOLD)
    atexit.register(gc.freeze)
