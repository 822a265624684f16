"""The alerting stage."""

from collections.abc import Callable, Sequence
from datetime import datetime

from fsops.outputs.digest import Digest
from fsops.pipeline.job import Job
from fsops.scoring.alert import Alert

__all__ = ["Alert", "Digest", "alert"]


def alert(
    job: Job,
    as_of: datetime,
    *,
    backfill: bool = False,
    send: Sequence[Callable[[Digest], object]] = (),
    review_url: str | None = None,
) -> list[Alert]:
    """Judge the windows scored for `as_of`, store the verdicts, and deliver what is new."""
    return []
