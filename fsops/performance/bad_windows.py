"""The earlier windows in which the model happened to do badly. They would lower an estimate or a fault's cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import sqrt

from fsops.performance.falls import Fall, realised_fall
from fsops.performance.result import Performance
from fsops.windows import Window

_WILD = 10


def fresh_fall(series: Sequence[Performance], false_alarm_rate: float) -> Fall | None:
    """One that began or clearly deepened in the last of these windows, which all have realised scores.

    One wild label sinks a score and widens its interval so far that no alert is sent. It spoils the window as a basis
    all the same, so the window is held to the interval of the one before.
    """
    *before, last = series
    if before:
        margin = min((each.realised or 0) - (each.realised_low or 0) for each in (before[-1], last))
        last = replace(last, realised_low=(last.realised or 0) - margin)
    fall = realised_fall([*before, last], false_alarm_rate)
    if fall and realised_fall(before, false_alarm_rate):
        return realised_fall([replace(before[-1], reference=None), last], false_alarm_rate)
    return fall


def has_wild_labels(past: Mapping[Window, Performance], window: Window, false_alarm_rate: float) -> bool:
    """Whether a user's model lost many times its whole score in it. No change in the world does that overnight."""
    if window not in past or past[window].own_model or past[window].realised is None:
        return False
    fall = fresh_fall(
        [each for own, each in past.items() if own <= window and each.realised is not None], false_alarm_rate
    )
    return fall is not None and fall.size > _WILD * abs(fall.before)


def has_passed(past: Mapping[Window, Performance], window: Window, false_alarm_rate: float) -> bool:
    """Whether the score had fallen in that window and is halfway back by now, or would be but for a fault."""
    judged = {own: found for own, found in past.items() if found.realised is not None}
    if window not in judged or window == max(judged):
        return False
    newest, series = judged[max(judged)], [found for own, found in judged.items() if own <= window]
    mended = (newest.realised or 0) + (newest.cost_of_breaks or 0)
    if mended <= (series[-1].realised or 0):
        return False
    fall = fresh_fall(series, false_alarm_rate) or realised_fall(series, false_alarm_rate)
    return fall is not None and fall.kind == "sudden" and not fall.only_lasts and mended > fall.halfway


def possible_levels(series: Sequence[Performance], false_alarm_rate: float) -> tuple[float, ...]:
    """Where the score has just fallen: its least if the fall lasts, and its most if it passes. No row tells which."""
    judged = [each for each in series if each.realised is not None]
    if not judged or judged[-1] is not series[-1] or not (fall := fresh_fall(judged, false_alarm_rate)):
        return ()
    noise = sqrt(2) * (fall.after - (fall.shown_by.realised_low or 0))
    return fall.after - noise, fall.before + noise
