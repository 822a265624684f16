"""Holds a stored window against the windows before it. It reads history alone."""

from fsops.breaks.detection import find_breaks
from fsops.breaks.signs import Break
from fsops.history.summaries import read_summary, summarised_windows
from fsops.pipeline.job import Job
from fsops.windows import Window


def window_breaks(job: Job, window: Window) -> list[Break]:
    db, monitor = job.history, job.monitor
    own = [each for each, key in summarised_windows(db, monitor, window.end).items() if key == monitor.settings_key]
    if window not in own:
        return []
    *past, current = (
        read_summary(db, monitor, each, monitor.settings_key) for each in own[-monitor.alerts.memory - 1 :]
    )
    return find_breaks(current, past)
