"""The rules that look at one feature's values at a time. Each takes a baseline and yields the breaks that it finds."""

from collections.abc import Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle, filled, greatest, largest_step, least, mean
from fsops.breaks.signs import Break, Sign
from fsops.breaks.statistics import HUGE, TAIL_ROWS

_PLACEHOLDERS = {"", "-", "?", "default", "missing", "n/a", "na", "nan", "none", "null", "undefined", "unknown"}
_NINES = [sign * (10**digits - 1) for digits in range(2, 13) for sign in (-1, 1)]
_PLACEHOLDERS |= {str(nines) for nines in _NINES if nines != 99}


def missing(baseline: Baseline) -> Iterator[Break]:
    policy, past, now = baseline.policy, baseline.statistics["missing"], baseline.now["missing"]
    before, most = mean(past), greatest(past)
    noise = policy.noise * np.sqrt(1 / baseline.current.rows + 1 / np.sum([each.rows for each in baseline.past]))
    limit = (policy.missing_steps * largest_step(angle(past)) + policy.missing_margin) * baseline.caution
    severity = (angle(now) - angle(most)) / (limit + noise)
    share = (now - before) / (1 - before)
    is_outage = (share >= policy.outage) & (now - most >= (now - before) / 2) & (angle(now) - angle(before) > 2 * noise)
    is_outage &= (before < 0.5) | (now == 1)
    severity = np.where(is_outage, np.fmax(severity, 1), severity)
    for at in np.flatnonzero(severity >= policy.suspect).tolist():
        yield _break(baseline, "missing", at, severity[at], share[at], before[at], now[at])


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
        severity = np.where(np.isin(value, _NINES) | is_negative, 10 * severity, severity)
        has_floor = (greatest(baseline["low"]) == least(baseline["low"])) & (mean(baseline["distinct"]) > 1)
        severity = np.where(is_negative & has_floor, np.fmax(severity, 1), severity)
        for at in _found(baseline, np.where((rows >= policy.sentinel_rows) & (severity >= 1), severity, 0)):
            yield _break(baseline, "fill", at, severity[at], share[at], 0, share[at], _number(value[at]))


def fill(baseline: Baseline) -> Iterator[Break]:
    """One value takes far more of the rows than it ever did, as a default does."""
    policy, values = baseline.policy, baseline.current.values
    owner, now = values["feature"], values["share"]
    listed, at_most = baseline.shares
    step = np.nan_to_num(greatest(baseline.turnover[0]))
    is_placeholder = _is_placeholder(baseline)
    step = np.where(is_placeholder & (greatest(listed) == 0), 0, step[owner])
    limit = (policy.fill_steps * step + policy.fill_margin) * baseline.caution[owner] + baseline.noise[owner]
    severity = (angle(now) - angle(greatest(at_most))) / limit
    before = mean(listed)
    # Snow in summer: the usual value of a sparse feature may take all the rows, unless its share was steady.
    severity[(before > 0.5) & baseline.is_number[owner] & (step > baseline.noise[owner]) & (severity < 1)] = 0
    severity[(before > 0.5) & (greatest(listed) >= policy.resting_share)] = 0
    by_clock = baseline.follows_clock[owner] & ~is_placeholder
    severity[by_clock | (baseline.now["present"] < policy.fewest_rows)[owner]] = 0
    for at in sorted(np.flatnonzero(severity >= policy.suspect).tolist(), key=lambda at: before[at] - now[at]):
        text, share = baseline.current.value_texts[at], (now[at] - before[at]) / (1 - before[at])
        value = float(text) if baseline.is_number[owner[at]] else text
        yield _break(baseline, "fill", owner[at], severity[at], share, before[at], now[at], value)


def categories(baseline: Baseline) -> Iterator[Break]:
    """Levels that no earlier window held take the place of the known ones."""
    policy, values = baseline.policy, baseline.current.values
    owner = values["feature"]
    listed, at_most = baseline.shares
    is_new = greatest(listed) == 0
    share: np.ndarray = np.bincount(owner, np.where(is_new, values["share"], 0), len(baseline.now))
    surely_new = np.bincount(owner, np.where(is_new, (values["share"] - least(at_most)).clip(0), 0), len(share))
    usual = angle(np.nan_to_num(greatest(baseline.turnover[1])))
    limit = (policy.category_steps * usual + policy.category_margin) * baseline.caution + baseline.noise
    severity = np.where(baseline.is_number | baseline.follows_clock, 0, angle(surely_new) / limit)
    for at in _found(baseline, severity):
        commonest = baseline.current.value_texts[np.argmax(is_new & (owner == at))]
        yield _break(baseline, "categories", at, severity[at], share[at], 0, share[at], commonest)


def scale(baseline: Baseline) -> Iterator[Break]:
    policy, spreads, now = baseline.policy, baseline["spread"], baseline.now["spread"]
    past = np.log(np.where(spreads > 0, spreads, np.nan))
    beyond = np.maximum(np.log(now) - greatest(past), least(past) - np.log(now))
    limit = (policy.scale_steps * largest_step(past) + policy.scale_margin) * baseline.caution
    # The spread of a sparse feature rests on its few events.
    events = baseline.now["present"] * (1 - np.maximum(baseline.now["low_share"], baseline.now["high_share"]))
    events_before = np.nansum(baseline["present"] * (1 - np.maximum(baseline["low_share"], baseline["high_share"])), 0)
    noise = policy.noise * np.sqrt(1 / events + 1 / events_before)
    limit = np.where(baseline.follows_clock, policy.new_unit, np.minimum(limit, policy.new_unit)) + noise
    severity = np.where(now > 0, beyond / limit, 0)
    before = np.exp(filled(past)[-1])
    for at in _found(baseline, severity):
        yield _break(baseline, "scale", at, severity[at], 1, before[at], now[at])


def level(baseline: Baseline) -> Iterator[Break]:
    policy, past, now = baseline.policy, baseline["level"], baseline.now["level"]
    before, spread = filled(past)[-1], mean(baseline["spread"])
    # A calendar number wraps round, so only a jump of several times its size counts.
    unit = np.where(baseline.follows_clock, _extent(baseline), spread)
    limit = (policy.level_steps * largest_step(past) + policy.level_margin * unit) * baseline.caution
    beyond = np.maximum(now - greatest(past), least(past) - now)
    severity = np.minimum(np.abs(now - before), 2 * beyond) / (limit + spread * baseline.noise)
    for at in _found(baseline, np.where(unit > 0, severity, 0)):
        yield _break(baseline, "level", at, severity[at], 1, before[at], now[at])


def bounds(baseline: Baseline) -> Iterator[Break]:
    """The floor or ceiling that every window reached has moved, as when an offset is added."""
    policy, now = baseline.policy, baseline.now
    spread, steady = mean(baseline["spread"]), baseline.has_values.sum(axis=0) >= policy.steady_windows
    for side in ("low", "high"):
        bound, share = least(baseline[side]), least(baseline[f"{side}_share"])
        held = steady & (bound == greatest(baseline[side])) & (share * now["present"] >= policy.bound_rows)
        held &= (
            ~baseline.follows_clock
            & (now["distinct"] >= least(baseline["distinct"]) / 2)
            & (least(baseline["distinct"]) > 2)
        )
        moved = np.minimum(np.abs(now[side] - bound), np.abs(now[f"tail_{side}"] - bound))
        gap = greatest(np.abs(baseline[f"next_{side}"] - bound))
        severity = moved / (policy.bound_margin * spread + 2 * gap)
        levels, before = baseline["level"], filled(baseline["level"])[-1]
        level_follows = np.where(now[side] > bound, now["level"] > greatest(levels), now["level"] < least(levels))
        for at in _found(baseline, np.where(held & level_follows & (spread > 0), severity, 0)):
            yield _break(baseline, "level", at, severity[at], 1, before[at], now["level"][at])


def outliers(baseline: Baseline) -> Iterator[Break]:
    """Some values lie far outside all earlier ones."""
    policy, now = baseline.policy, baseline.now
    extent = _extent(baseline) * baseline.caution
    for sign, side, extreme in ((-1, "low", "least"), (1, "high", "greatest")):
        edge = sign * greatest(sign * baseline[extreme])
        several = sign * (now[f"tail_{side}"] - edge) / (policy.outlier_gap * extent)
        severity = np.fmax(several, sign * (now[extreme] - edge) / (policy.lone_outlier_gap * extent))
        for at in _found(baseline, severity):
            share = TAIL_ROWS / now["present"][at] if several[at] >= policy.suspect else 1 / baseline.current.rows
            yield _break(baseline, "outliers", at, severity[at], share, edge[at], _number(now[extreme][at]))


def _is_placeholder(baseline: Baseline) -> np.ndarray:
    """(values,): whether it is what programs write where they have no value."""
    return np.array([text.strip().lower() in _PLACEHOLDERS for text in baseline.current.value_texts], bool)


def _extent(baseline: Baseline, of: str = "") -> np.ndarray:
    """The range of all earlier values, widened for a feature whose range says little.

    That is one that follows the clock, or whose extremes differ much from window to window, as rainfall's do.
    """
    lows, highs = baseline[f"{of}low"], baseline[f"{of}high"]
    low, high = least(lows), greatest(highs)
    extent = np.where(baseline.follows_clock, np.maximum(np.abs(low), np.abs(high)), 0)
    extent = np.maximum(extent, high - low)
    at_rest = mean(np.maximum(baseline["low_share"], baseline["high_share"])) > baseline.policy.resting_share
    typical = mean(highs - lows)
    unevenness = np.where(baseline.follows_clock & ~at_rest, 1, (high - low) / typical)
    extent = extent * np.nan_to_num(unevenness, nan=1).clip(1, 4)
    return np.where(extent > 0, extent, np.nan)


def _found(baseline: Baseline, severity: np.ndarray) -> list[int]:
    policy = baseline.policy
    return np.flatnonzero((severity >= policy.suspect) & (baseline.now["present"] >= policy.fewest_rows)).tolist()


def _break(
    baseline: Baseline,
    sign: Sign,
    at: int,
    severity: float,
    share: float,
    before: float,
    after: float,
    value: float | str | None = None,
) -> Break:
    name = baseline.current.features[at]
    return Break(sign, name, min(float(severity), 100), float(share), float(before), float(after), value)


def _number(stored: float) -> float:
    return float(stored if abs(stored) < HUGE else stored * np.inf)
