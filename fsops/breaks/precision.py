"""The rules for how finely a number's values are given, which a conversion of its unit changes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fsops.breaks.baseline import Baseline, filled, greatest, largest_step, least
from fsops.breaks.signs import Break
from fsops.breaks.statistics import TAIL_ROWS


def decimals(baseline: Baseline) -> Iterator[Break]:
    """Many values have more decimals than ever, or all have fewer, and they have moved: they were converted.

    This finds a new unit in a feature that moves as far by itself, such as a temperature.
    """
    policy, past, now = baseline.policy, baseline["most_decimals"], baseline.now
    # One value a window does not show how many decimals a feature may have.
    is_known = np.isfinite(past).sum(axis=0) >= policy.steady_windows
    is_known &= (least(baseline["distinct"]) > 2) | ((least(baseline["distinct"]) == 2) & ~baseline.follows_clock)
    # Unless it is another value each time, as a month's number is.
    always_moves = ~(np.diff(baseline["level"], axis=0) == 0).any(axis=0)
    is_known |= baseline.has_long_past & baseline.follows_clock & always_moves
    has_more = is_known & (now["decimals"] > greatest(past))
    has_more &= now["fractions"] * now["present"] >= policy.many_fractions * baseline.events
    before, spread = baseline.last_level, filled(baseline["spread"])[-1]
    move = np.abs(now["level"] - before) / spread + np.abs(np.log(now["spread"] / spread))
    severity = has_more * np.fmax(move / (policy.decimals_margin + 2 * baseline.noise), policy.suspect)
    # Counts and codes do not come in fractions by themselves.
    are_many = now["fractions"] >= np.maximum(policy.many_fractions, policy.expected_rows / now["present"])
    severity = np.fmax(severity, is_known & (greatest(baseline["fractions"]) == 0) & are_many)
    for at in baseline.suspects(severity):
        yield baseline.to_break("decimals", at, severity[at], 1, before[at], now["level"][at])
    # A conversion may as well be rounded. Rounding alone moves nothing.
    has_fewer = (now["most_decimals"] < least(baseline["decimals"])) & (now["distinct"] > 2 * TAIL_ROWS)
    has_fewer &= baseline.good_windows >= policy.steady_windows
    severity = has_fewer * move / (policy.decimals_margin + 2 * baseline.noise)
    for at in baseline.suspects(severity):
        found = baseline.to_break("decimals", at, severity[at], 1, before[at], now["level"][at])
        yield replace(found, is_rounded=True)


def spacing(baseline: Baseline) -> Iterator[Break]:
    """The values lie on a wider grid, as whole miles do after they have been converted to whole kilometres."""
    policy, past, now = baseline.policy, np.log(baseline["spacing"]), baseline.now["spacing"]
    step, before = largest_step(past), np.exp(filled(past)[-1])
    severity = (np.log(now) - greatest(past)) / (
        (policy.spacing_steps * step + policy.spacing_margin) * baseline.caution
    )
    is_judged = np.isfinite(past).sum(axis=0) >= np.maximum(policy.steady_windows, baseline.good_windows / 2)
    is_judged &= (step < policy.grid) & ~baseline.follows_clock
    # A new unit stretches the spread too, and moves an end. Coarser rounding does not, nor a price that is dropped.
    is_judged &= baseline.stretch > (now / before) ** policy.spacing_stretch
    is_judged &= np.any([baseline.now[end] != filled(baseline[end])[-1] for end in ("low", "high")], axis=0)
    for at in baseline.suspects(np.where(is_judged, severity, 0)):
        yield baseline.to_break("spacing", at, severity[at], 1, before[at], now[at])
