"""Keeps the alerts of open incidents going until the data is back, though the reference has the trouble too."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime

from fsops.alerts.alert import Alert
from fsops.alerts.life import Tracked, is_same_event
from fsops.data.columns import match_columns
from fsops.data.schema import ColumnKinds
from fsops.settings.source import FeatureSettings


def with_lasting_moves(
    alerts: Sequence[Alert], previous: Sequence[Tracked], differences: Callable[[str, datetime], Sequence[Alert]]
) -> list[Alert]:
    """`differences` tells how a segment differs from what it was before a time."""
    merged = {alert.key: alert for alert in alerts}
    for tracked in previous:
        old = tracked.alert
        if old.sign or old.kind not in ("distribution", "relationship", "volume"):
            continue
        if new := next((each for each in differences(old.segment, tracked.since) if each.key == old.key), None):
            step = merged.get(old.key)
            # A step the other way is a new event, even if the count is still wrong.
            new = step if step and old.check == "row_count" and not is_same_event(step, old) else new
            if old.check == "row_count" or is_same_event(new, old):
                merged[old.key] = replace(new, reason=old.reason, cost=old.cost)
    return list(merged.values())


def with_unjudged_breaks(
    alerts: Sequence[Alert], previous: Sequence[Tracked], small: Collection[str], empty: Collection[str | None]
) -> list[Alert]:
    """The `small` segments and the `empty` features have too few values in this window to show that they are mended."""
    breaks = [each.alert for each in previous if each.alert.sign]
    unjudged = [alert for alert in breaks if alert.segment in small and (alert.check == "values" or alert.segment)]
    unjudged += [alert for alert in breaks if alert.feature in empty and alert.check == "values"]
    return list({alert.key: alert for alert in (*alerts, *unjudged)}.values())


def with_lasting_columns(
    alerts: Sequence[Alert],
    previous: Sequence[Tracked],
    now: ColumnKinds | None,
    columns_by: Callable[[datetime], ColumnKinds],
    empty: Collection[str | None],
    settings: FeatureSettings,
) -> list[Alert]:
    """A column that went or changed its type keeps its alert until it is as it was, or the monitor leaves it out.

    `now` is None where this window's columns are not known, and `empty` are those that have no values in it.
    """
    merged = {alert.key: alert for alert in alerts}
    for tracked in (each for each in previous if each.alert.check in ("removed", "type_changed")):
        old, name = tracked.alert, str(tracked.alert.feature)
        if now is None:
            lasts = True
        elif old.check == "removed":
            lasts = name not in now or name in empty
        else:
            lasts = name in now and columns_by(tracked.since).get(name, now[name]) != now[name]
        if lasts and is_watched(name, settings):
            merged = {key: each for key, each in merged.items() if each.feature != name or each.kind != "distribution"}
            merged.setdefault(old.key, old)
        elif now and columns_by(old.window.end).get(name) not in (None, now.get(name)):
            merged.pop(old.key, None)  # this change of type is the way back
    return list(merged.values())


def is_watched(name: str, settings: FeatureSettings) -> bool:
    included, excluded = (
        match_columns(patterns, [name], "features", strict=False)
        for patterns in (settings.include or ["*"], settings.exclude)
    )
    return bool(included - excluded)
