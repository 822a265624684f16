"""The rules for where a number's values lie. Each yields the breaks that it finds."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fsops.breaks.baseline import Baseline, filled, greatest, largest_step, least, mean
from fsops.breaks.fills import NINES, has_new_option
from fsops.breaks.signs import ALMOST, Break
from fsops.breaks.statistics import HUGE, TAIL_ROWS

_ROWS_FOR_TWENTIETHS = 20 * TAIL_ROWS


def sentinel(baseline: Baseline) -> Iterator[Break]:
    """One repeated value lies apart from all others, now and before."""
    policy, now = baseline.policy, baseline.now
    for sign, side in ((-1, "low"), (1, "high")):
        value, share = now[side], now[f"{side}_share"]
        rows = np.round(share * now["present"])
        # A few rows of it in a good window do not make many of them usual.
        few_before = rows >= 2 * TAIL_ROWS
        earlier = greatest(sign * np.where(few_before, baseline[f"tail_{side}"], baseline[side]))
        nearest = np.where(now["distinct"] > 1, np.maximum(earlier, sign * now[f"next_{side}"]), earlier)
        gap = sign * value - nearest
        extent = np.where(few_before, np.fmin(_extent(baseline, "tail_"), _extent(baseline)), _extent(baseline))
        severity = gap / (extent * policy.sentinel_gap * baseline.caution)
        # Nines, and a negative value among positive ones, need not lie as far out.
        is_negative = (sign < 0) & (value < 0) & (nearest <= 0) & (gap >= 1) & ~baseline.follows_clock
        severity = np.where(np.isin(value, NINES) | is_negative, 10 * severity, severity)
        severity[baseline.follows_clock & ~np.isin(value, NINES)] /= 10  # each of its values is a repeated one
        has_floor = greatest(baseline["low"]) - least(baseline["low"]) < mean(baseline["spread"]) / 4
        # Nor does a quantity that sinks below zero by itself leave out zero on its way.
        skips_zero = (nearest < 0) & (value % 1 == 0) & (now["distinct"] > policy.fewest_rows)
        has_floor |= skips_zero & (rows >= policy.expected_rows) & baseline.has_long_past
        severity = np.where(is_negative & has_floor, np.fmax(severity, 1), severity)
        # If the next value lies far out too, the unit has changed, and this is merely the end of the new range.
        stands_alone = ~(nearest - earlier > extent) | np.isin(value, NINES)
        is_sentinel, of_rows = stands_alone & (rows >= policy.sentinel_rows) & (severity >= 1), 1 - now["missing"]
        for at in baseline.suspects(np.where(is_sentinel, severity, 0)):
            yield baseline.to_break("fill", at, severity[at], (share * of_rows)[at], 0, share[at], _number(value[at]))


def scale(baseline: Baseline) -> Iterator[Break]:
    policy, spreads, now = baseline.policy, baseline["spread"], baseline.now["spread"]
    past = np.log(np.where(spreads > 0, spreads, np.nan))
    beyond = np.maximum(np.log(now) - greatest(past), least(past) - np.log(now))
    limit = (policy.scale_steps * largest_step(past) + policy.scale_margin) * baseline.caution
    # The spread of a sparse feature rests on its few events.
    events_before = np.nansum(baseline["present"] * (1 - np.maximum(baseline["low_share"], baseline["high_share"])), 0)
    noise = policy.noise * np.sqrt(1 / baseline.events + 1 / events_before)
    limit = np.where(baseline.follows_clock, policy.new_unit, np.minimum(limit, policy.new_unit)) + noise
    severity = np.where((now > 0) & ~baseline.is_calendar & ~has_new_option(baseline), beyond / limit, 0)
    # A mend of some rows brings a feature within its limits, and yet leaves it much as it was while it was broken.
    is_unmended = np.abs(np.log(now / baseline.last_broken["spread"])) < np.abs(np.log(baseline.stretch)) / 2
    is_unmended &= (beyond > largest_step(past) + noise) & ~baseline.follows_clock
    severity, before = np.fmax(severity, policy.suspect * is_unmended), np.exp(filled(past)[-1])
    for at in baseline.suspects(severity):
        yield baseline.to_break("scale", at, severity[at], 1, before[at], now[at])
    # A usual sentinel makes up most of the spread. The range of the other values still shows a smaller unit.
    ranges, inner = baseline["next_high"] - baseline["next_low"], baseline.now["next_high"] - baseline.now["next_low"]
    severity = np.log(least(ranges) / inner) / (policy.new_unit + noise)
    for at in baseline.suspects(np.where(baseline.now["distinct"] >= policy.fewest_rows, severity, 0)):
        found = baseline.to_break("scale", at, severity[at], 1, filled(ranges)[-1][at], inner[at])
        yield replace(found, stretch=found.after / found.before)


def level(baseline: Baseline) -> Iterator[Break]:
    """The middle of the values jumps, or one of their ends does, as when only some rows have a new unit."""
    policy, now, extent = baseline.policy, baseline.now, _extent(baseline)
    # A calendar number wraps round, so only a jump of several times its size counts.
    unit = np.where(baseline.follows_clock, extent, mean(baseline["spread"] * baseline.growth))
    # A quantity may well come near zero, so a fall must be larger than a rise.
    ratios = _multiplied(baseline, "upper", 1, policy.scale_margin), _multiplied(baseline, "lower", -1, policy.new_unit)
    middle, ends = _jump(baseline, "level", policy.level_margin * unit), _beyond_range(baseline, unit, extent)
    severity = np.fmax.reduce([middle, *ends.values(), *ratios, _lifted(baseline, unit), _renumbered(baseline)])
    # What is at rest in most windows, as visibility is without fog, has not shown how far it goes.
    before, lowest, highest = baseline.last_level, least(baseline["low"]), greatest(baseline["high"])
    is_event = baseline.has_bursts & (np.abs(now["level"] - before) < np.abs(before))
    severity = np.where(is_event, severity.clip(max=ALMOST), severity)
    for at in baseline.suspects(np.where((unit > 0) & ~has_new_option(baseline), severity, 0)):
        # After a change within the window, the mean is of old and new values. The new ones say more.
        new = [end for end in ("lower", "upper") if not lowest[at] <= now[end][at] <= highest[at]]
        new = new or [end for end in ("bottom", "top") if ends[end][at] > 0]
        value = float(now[new[0]][at]) if len(new) == 1 else None
        yield baseline.to_break("level", at, severity[at], 1, before[at], now["level"][at], value)


def _jump(baseline: Baseline, statistic: str, margin: np.ndarray) -> np.ndarray:
    """The severity of its change. `margin` is in the feature's unit."""
    policy, past, now = baseline.policy, baseline[statistic], baseline.now[statistic]
    growth = np.where(now > filled(past)[-1], baseline.growth, 1)
    spread = mean(baseline["spread"] * growth)
    largest = np.fmax(greatest(np.abs(np.diff(filled(past), axis=0)) * growth[:-1]), 0)
    limit = (policy.level_steps * largest + margin) * baseline.caution + spread * baseline.slow_noise
    beyond = np.maximum(now - greatest(past), least(past) - now)
    step = np.fmax(largest - spread * baseline.noise, spread * baseline.is_smooth)
    change = np.minimum(np.abs(now - filled(past)[-1]), 2 * beyond)
    return baseline.doubted(change, limit, policy.level_steps * baseline.caution * step)


def _beyond_range(baseline: Baseline, unit: np.ndarray, extent: np.ndarray) -> dict[str, np.ndarray]:
    """For each outer quantile, the severity of its jump to outside all earlier values."""
    policy, now, found = baseline.policy, baseline.now, {}
    tolerance = policy.bound * (greatest(baseline["high"]) - least(baseline["low"])) * baseline.has_long_past
    margin, has_rows = policy.end_margin * unit, now["present"] >= _ROWS_FOR_TWENTIETHS
    for sign, side, eighth, twentieth in ((-1, "low", "lower", "bottom"), (1, "high", "upper", "top")):
        edge = greatest(sign * baseline[side])
        # A percentage or an hour comes up to the same bound in every window. Passing that takes no further margin.
        is_bound = least(sign * baseline[side]) > edge - tolerance
        many, few = (sign * now[end] - edge for end in (eighth, twentieth))
        found[eighth] = np.minimum(_jump(baseline, eighth, margin * ~is_bound), many / (policy.end_gap * extent))
        found[twentieth] = has_rows * np.minimum(_jump(baseline, twentieth, margin), few / (policy.far_gap * extent))
    return found


def _lifted(baseline: Baseline, unit: np.ndarray) -> np.ndarray:
    """An offset lifts the floor of a skewed feature, whose middle moves as far by itself."""
    has_floor = (largest_step(baseline["tail_low"]) < mean(baseline["spread"]) / 10) & baseline.has_long_past
    floor_move, lower_move = (baseline.now[name] - filled(baseline[name])[-1] for name in ("tail_low", "lower"))
    severity = _jump(baseline, "tail_low", baseline.policy.level_margin * unit)
    return (has_floor & (lower_move / floor_move > 0.5)) * severity


def _renumbered(baseline: Baseline) -> np.ndarray:
    """Codes that are counted from 1 and no longer from 0 are as many as before, and both their ends move alike."""
    is_fixed = (largest_step(baseline["low"]) == 0) & (largest_step(baseline["high"]) == 0) & baseline.has_long_past
    low_move, high_move = (baseline.now[end] - filled(baseline[end])[-1] for end in ("low", "high"))
    return is_fixed & baseline.is_periodic & (low_move != 0) & (low_move == high_move)


def outliers(baseline: Baseline) -> Iterator[Break]:
    """Some values lie far outside all earlier ones."""
    policy, now = baseline.policy, baseline.now
    extent = _extent(baseline) * baseline.caution
    for sign, side, extreme in ((-1, "low", "least"), (1, "high", "greatest")):
        edge = sign * greatest(sign * baseline[extreme])
        several = sign * (now[f"tail_{side}"] - edge) / (policy.outlier_gap * extent)
        if sign > 0:
            several = np.fmax(
                several, _multiplied(baseline, "tail_high", 1, policy.scale_margin) * (now["tail_high"] > edge)
            )
        else:  # what has come down to zero in every window cannot go below it
            has_floor = (baseline["low"] == 0).sum(axis=0) >= baseline.good_windows.clip(policy.steady_windows)
            several = np.fmax(several, has_floor & (edge == 0) & (now["tail_low"] < 0))
        severity = np.fmax(several, sign * (now[extreme] - edge) / (policy.lone_outlier_gap * extent))
        for at in baseline.suspects(severity):
            share = TAIL_ROWS / now["present"][at] if several[at] >= policy.suspect else 1 / baseline.current.rows
            yield baseline.to_break("outliers", at, severity[at], share, edge[at], _number(now[extreme][at]))


def _multiplied(baseline: Baseline, end: str, sign: int, margin: float) -> np.ndarray:
    """The severity of a positive feature's rise or fall at that end, as a ratio.

    In a skewed feature, a new unit in some of the rows moves nothing far in terms of its range.
    """
    policy, now = baseline.policy, baseline.now
    is_judged = (least(baseline["low"]) >= 0) & (now["low"] >= 0) & (baseline.good_windows >= policy.steady_windows)
    is_judged &= ~baseline.follows_clock & (least(baseline["distinct"]) >= 2 * TAIL_ROWS) & ~baseline.is_sparse
    is_judged &= (now[end] > 0) & (least(baseline[end]) > 0)
    past = sign * np.log(baseline[end])
    edge = greatest(past + sign * np.log(baseline.growth))
    limit = (policy.scale_steps * largest_step(past) + margin) * baseline.caution + baseline.noise
    return np.where(is_judged, (sign * np.log(now[end]) - edge) / limit, 0)


def _extent(baseline: Baseline, of: str = "") -> np.ndarray:
    """The range of all earlier values, widened for a feature whose range says little.

    That is one that follows the clock, or whose extremes differ much from window to window, as rainfall's do.
    """
    lows, highs = baseline[f"{of}low"], baseline[f"{of}high"]
    low, high = least(lows), greatest(highs)
    may_wrap = (low % 1 == 0) & (high % 1 == 0)
    extent = baseline.follows_clock * np.maximum(np.abs(low), np.abs(high)) * np.where(may_wrap, 1, 1 / 4)
    extent = np.maximum(extent, high - low)
    at_rest = mean(np.maximum(baseline["low_share"], baseline["high_share"])) > baseline.policy.resting_share
    at_rest &= (greatest(lows) == low) | (least(highs) == high)
    typical = mean(highs - lows)
    unevenness = np.where(baseline.follows_clock & ~at_rest, 1, (high - low) / typical)
    extent = extent * np.nan_to_num(unevenness, nan=1).clip(1, 4)
    return np.where(extent > 0, extent, np.nan)


def _number(stored: float) -> float:
    return float(stored if abs(stored) < HUGE else stored * np.inf)
