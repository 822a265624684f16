"""Threads for work that releases the GIL, and for calls that must end in time."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from threading import Thread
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


def call_within(seconds: float, work: Callable[[], Outcome]) -> Future[Outcome]:
    """Wait so long at most. If the result is not done by then, the work is left behind on a daemon thread.

    A socket's timeout is no such limit: it starts anew with each byte, and does not cover looking up the host.
    """
    outcome: Future[Outcome] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=copy_context().run, args=[run], daemon=True).start()
    wait([outcome], seconds)
    return outcome
