"""The alerting stage."""

from dataclasses import dataclass
from datetime import datetime

from fsops.pipeline.job import Job


@dataclass(frozen=True)
class Alert:
    feature: str | None
    kind: str
    segment: str
    message: str


def alert(job: Job, as_of: datetime, *, backfill: bool = False) -> list[Alert]:
    """Judge the windows scored for `as_of`, store the verdicts, and deliver what is new."""
    return []
