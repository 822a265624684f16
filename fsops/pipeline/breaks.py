"""Finds a stored window's breaks. It reads history alone."""

from functools import partial

from fsops.alerts.good_data import BreakFinder, Records
from fsops.breaks.signs import Break
from fsops.history.alerts import checked_until, checked_windows, incident_alerts, read_rhythms
from fsops.history.incidents import accepted_incidents
from fsops.history.summaries import read_summary, summarised_windows
from fsops.pipeline.job import Job
from fsops.windows import Window


def window_breaks(job: Job, window: Window) -> list[Break]:
    return break_finder(job, window).of(window).breaks


def break_finder(job: Job, last: Window) -> BreakFinder:
    """For the windows up to a last one."""
    db, monitor = job.history, job.monitor
    keys = summarised_windows(db, monitor, last.end)
    records = Records(
        settings_keys=keys,
        accepted=accepted_incidents(db, monitor.name),
        summary=lambda window: read_summary(db, monitor, window, keys[window]),
        incident_alerts=partial(incident_alerts, db, monitor),
        rhythms=partial(read_rhythms, db, monitor),
        checked_until=lambda by: checked_until(db, monitor, by=by),
        checked=partial(checked_windows, db, monitor),
    )
    return BreakFinder(monitor, records)
