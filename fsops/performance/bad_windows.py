"""The earlier windows in which the model happened to do badly. They would make a fault look cheap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fsops.performance.falls import Fall, realised_fall
from fsops.performance.result import Performance
from fsops.windows import Window

_WILD = 10


def fresh_fall(series: Sequence[Performance], false_alarm_rate: float) -> Fall | None:
    """One that began in the last of these windows, which all have realised scores.

    One wild label sinks a score and widens its interval so far that no alert is sent. It spoils the window as a basis
    all the same, so the window is held to the interval of the one before.
    """
    *before, last = series
    if before:
        margin = min((each.realised or 0) - (each.realised_low or 0) for each in (before[-1], last))
        last = replace(last, realised_low=(last.realised or 0) - margin)
    fall = realised_fall([*before, last], false_alarm_rate)
    return fall if fall and not realised_fall(before, false_alarm_rate) else None


def has_wild_labels(past: Mapping[Window, Performance], window: Window, false_alarm_rate: float) -> bool:
    """Whether a user's model lost many times its whole score in it. No change in the world does that overnight."""
    if window not in past or past[window].own_model or past[window].realised is None:
        return False
    fall = fresh_fall(
        [each for own, each in past.items() if own <= window and each.realised is not None], false_alarm_rate
    )
    return fall is not None and fall.size > _WILD * abs(fall.before)


def passed_fall(past: Mapping[Window, Performance], false_alarm_rate: float) -> Window | None:
    """The last window before a lasting fault, if the score fell in it and would be back by now but for the fault."""
    judged = {window: found for window, found in past.items() if found.realised is not None}
    series = list(judged.values())
    at = max((at for at, each in enumerate(series) if not each.is_harmed), default=len(series))
    if at >= len(series) - 1 or not (fall := fresh_fall(series[: at + 1], false_alarm_rate)):
        return None
    mended = (series[-1].realised or 0) + (series[-1].cost_of_breaks or 0)
    return list(judged)[at] if mended > fall.before - fall.size / 2 else None
