"""What the alerts need of the model's stored scores."""

from fsops.alerts.alert import Alert
from fsops.alerts.triage import Costs
from fsops.pipeline.job import Job
from fsops.windows import Window


def costs_and_falls(job: Job, window: Window) -> tuple[dict[str, Costs], list[Alert]]:
    return {}, []
