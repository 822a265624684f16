"""Threads for work that releases the GIL. None outlives the call that needs it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Each thread holds working memory, and past this many they mostly wait for the GIL.
_MOST_THREADS = 8


@cache
def cpu_count() -> int:
    """The CPUs that this process may use, given its affinity and its container's quota."""
    import joblib

    return min(joblib.cpu_count(), _MOST_THREADS)


def thread_map(work: Callable[[Task], Outcome], tasks: Sequence[Task], *, worthwhile: bool = True) -> list[Outcome]:
    if not worthwhile or len(tasks) < 2 or cpu_count() < 2:
        return list(map(work, tasks))
    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(work, tasks))
