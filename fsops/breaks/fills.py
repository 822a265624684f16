"""The rule for a value that has taken over many rows, as a default does."""

from collections.abc import Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle, greatest, largest_step, least, mean
from fsops.breaks.signs import ALMOST, Break
from fsops.breaks.statistics import MOST_DECIMALS, decimals_of

# What programs write where they have no value.
NINES = [sign * (10**digits - 1) for digits in range(2, 13) for sign in (-1, 1)]
_PLACEHOLDERS = {"", "-", "?", "default", "missing", "n/a", "na", "nan", "none", "null", "undefined", "unknown"}
_PLACEHOLDERS |= {str(nines) for nines in NINES if nines != 99}
_LONG_NINES = [str(nines) for nines in NINES if abs(nines) > 999]


def is_placeholder_text(text: str) -> bool:
    return text.strip().lower() in _PLACEHOLDERS


def fill(baseline: Baseline) -> Iterator[Break]:
    """One value takes far more of the rows than it ever did, as a default does."""
    policy, (owner, texts, now, listed, at_most) = baseline.policy, baseline.shares
    noise, before = baseline.slow_noise[owner], mean(listed)
    growth = angle(now) - angle(greatest(at_most))
    is_placeholder = growth > 0
    is_placeholder[is_placeholder] = list(map(is_placeholder_text, texts[is_placeholder]))
    # However restless a feature is, it does not by itself turn to a new placeholder or to a computed value, such as
    # its mean. Nor does it pile up at a new cap.
    is_unnatural = (is_placeholder | _is_computed(baseline, growth > 0)) & (greatest(listed) == 0)
    is_unnatural |= _is_new_bound(baseline) & (before < 0.5)
    # Nor does one that has always varied well, and from row to row, stand still.
    is_unnatural |= (now == 1) & (greatest(at_most) < policy.sparse) & ~baseline.is_smooth[owner]
    step = np.where(is_unnatural, 0, baseline.share_step[owner])
    step = np.where(greatest(listed) == 0, np.minimum(step, _largest_arrival(baseline)[owner]), step)
    limit = (policy.fill_steps * step + policy.fill_margin) * baseline.caution[owner] + noise
    unsure = np.fmax(step - baseline.noise[owner], policy.fill_margin * (baseline.is_smooth[owner] & ~is_unnatural))
    severity = baseline.doubted(growth, limit, policy.fill_steps * unsure, owner)
    severity = np.fmax.reduce([severity, _fills_gaps(baseline), _beyond_any_peak(baseline)])
    # Many nines are a sentinel, even within the range of a feature such as a revenue.
    rows = np.round(now * baseline.now["present"][owner])
    is_nines = np.isin(texts, _LONG_NINES) & is_unnatural & (rows >= policy.sentinel_rows)
    severity = np.fmax(severity, is_nines & (now > 2 * greatest(at_most)))
    # Snow in summer: the usual value of a sparse feature may take all the rows, unless its share was steady.
    may_rest = (before > 0.5) & (greatest(listed) > policy.sparse) & baseline.is_number[owner] & (step > noise)
    severity[may_rest & (severity < 1)] = 0
    severity[(before > 0.5) & (greatest(listed) >= policy.resting_share)] = 0
    # Events that were spread over every window, and have stopped, are still suspect.
    has_stopped = (now == 1) & (baseline.now["present"][owner] * (1 - greatest(listed)) > policy.expected_rows)
    has_stopped &= (before > 0.5) & ~(baseline.has_bursts | baseline.is_smooth)[owner]
    severity = np.fmax(severity, policy.suspect * has_stopped)
    # A constant that starts to vary has gained values, and lost none to a default.
    has_come_to_life = (greatest(baseline["distinct"]) == 1) & (baseline.now["distinct"] > 2)
    severity[(baseline.follows_clock | has_come_to_life)[owner] & ~is_placeholder] = 0
    # Nor has a sparse one whose rare events come in bursts, as rain does.
    has_bursts = baseline.has_bursts & (baseline.events < baseline.now["present"] / 2)
    severity[has_bursts[owner] & ~is_unnatural & (before < 0.5)] = 0
    severity[is_new_option(baseline)] = 0
    # Feeds that freeze, one for each site, fill a number with several values at once.
    together = np.sqrt(np.bincount(owner, np.nan_to_num(severity).clip(0) ** 2))[owner]
    together = np.where(np.bincount(owner, severity == ALMOST)[owner] > 0, together.clip(max=ALMOST), together)
    severity = np.where(baseline.is_number[owner] & (severity >= together / 2), np.fmax(together, severity), severity)
    for at in sorted(baseline.suspects(severity, owner), key=lambda at: before[at] - now[at]):
        yield to_fill(baseline, at, severity[at])


def to_fill(baseline: Baseline, at: int, severity: float) -> Break:
    """`at` is the value's position among the baseline's shares."""
    owner, texts, now, listed, _ = baseline.shares
    value, before = float(texts[at]) if baseline.is_number[owner[at]] else texts[at], np.nanmean(listed[:, at])
    present = 1 - baseline.now["missing"][owner[at]]
    # The few values of a mostly missing feature may all come from one event.
    severity = severity if present > baseline.policy.few_present else baseline.policy.suspect
    share = present * (now[at] - before) / (1 - before)
    is_new_level = isinstance(value, str) and not before and not is_placeholder_text(value)
    return baseline.to_break(
        "categories" if is_new_level else "fill", owner[at], severity, share, before, now[at], value
    )


def _fills_gaps(baseline: Baseline) -> np.ndarray:
    """(values,): the severity, where it has gained about as many rows as have stopped being missing."""
    policy, (owner, _, share, _, at_most) = baseline.policy, baseline.shares
    past, now = baseline.statistics["missing"][-policy.steady_windows :], baseline.now["missing"]
    filled = (least(past) - now)[owner]
    gained = share * (1 - now)[owner] - greatest(at_most * (1 - baseline["missing"][:, owner]))
    is_clear = (now < least(past) / 4) & (angle(least(past)) - angle(now) > policy.missing_margin + baseline.noise)
    has_gained = (gained > filled / 2) & (gained > policy.outage / 2) & (mean(at_most) < 0.5)
    return policy.late_start * (is_clear[owner] & has_gained)  # it is as sure against any earlier windows


def _beyond_any_peak(baseline: Baseline) -> np.ndarray:
    """(values,): the severity by the share of a number's commonest value, which is steady though that value moves."""
    policy, (owner, _, now, _, at_most) = baseline.policy, baseline.shares
    peaks = np.full((len(baseline.now), len(at_most)), np.nan)
    np.fmax.at(peaks, owner, angle(at_most.T))
    limit = (policy.fill_steps * largest_step(peaks.T) + policy.fill_margin) * baseline.caution + baseline.noise
    is_judged = baseline.is_number & baseline.has_long_past
    return is_judged[owner] * (angle(now) - greatest(peaks.T)[owner]) / limit[owner]


def is_new_option(baseline: Baseline) -> np.ndarray:
    """(values,): whether it is a newcomer among a number's few values, and like them, as a new price is.

    One may be added, and any may take the place of a value near them. A default would be 0, 1, the mean, or far from
    the others, or leave hardly any rows to them. Even a suspicion is priced as a fault, so there is none.
    """
    policy, (owner, texts, now, listed, _) = baseline.policy, baseline.shares
    has_few = baseline.is_number & (greatest(baseline["unlisted"]) == 0) & (least(baseline["distinct"]) > 2)
    # Values that are not repeated are not listed, so a measurement has few listed ones too.
    for shares in (now, mean(listed)):
        has_few &= np.bincount(owner, shares, len(has_few)) > policy.resting_share
    is_new = has_few[owner] & (greatest(listed) == 0) & (now > 0)
    is_lost = (least(listed[-policy.steady_windows :]) > 0) & (now == 0)
    is_odd = _is_computed(baseline, is_new) | (now > policy.sparse)
    for at in np.unique(owner[is_new]):
        own = owner == at
        new, lost = (texts[own & each].astype(float) for each in (is_new, is_lost))
        is_successor = np.isclose(new[:, None], lost, rtol=policy.repricing, atol=0)
        added = new[~is_successor.any(axis=1)]
        low, high = least(baseline["low"][:, at]), greatest(baseline["high"][:, at])
        is_mean = np.abs(added - baseline.last_level[at]) <= baseline.noise[at] * mean(baseline["spread"][:, at])
        is_like = (np.abs(added - (low + high) / 2) < high - low) & (added > 1) & ~is_mean & ~np.isin(added, NINES)
        has_successors = is_successor.any(axis=0).all() and len(lost) <= len(new)
        is_new[own] &= has_successors and len(added) <= 1 and is_like.all() and not is_odd[own & is_new].any()
    return is_new


def has_new_option(baseline: Baseline) -> np.ndarray:
    """(features,): such a number's unit is as it was, wherever the newcomer takes its mean and its spread."""
    return np.bincount(baseline.shares.owner, is_new_option(baseline), len(baseline.now)) > 0


def _largest_arrival(baseline: Baseline) -> np.ndarray:
    """(features,): the most, as Cohen's h, that a value has grown by in the first window in which it was common."""
    (owner, _, _, listed, at_most), largest = baseline.shares, np.zeros(len(baseline.now))
    growth = angle(at_most[1:]) - angle(np.fmax.accumulate(at_most, axis=0)[:-1])
    growth -= 2 / np.sqrt(baseline["present"][1:, owner])  # in a small window, chance gives that much
    np.fmax.at(largest, owner, greatest(np.where(np.fmax.accumulate(listed, axis=0)[:-1] == 0, growth, np.nan)))
    return largest


def _is_computed(baseline: Baseline, among: np.ndarray) -> np.ndarray:
    """(values,): whether it is one of those values, and has many decimals in a feature that never had."""
    owner, texts = baseline.shares.owner, baseline.shares.texts
    found = among & (greatest(baseline["most_decimals"]) < MOST_DECIMALS)[owner]
    found[found] = decimals_of(texts[found].astype(float)) == MOST_DECIMALS
    return found


def _is_new_bound(baseline: Baseline) -> np.ndarray:
    """(values,): whether it is a number's greatest or least value now, and every earlier window went beyond it."""
    (owner, _, share, _, _), now = baseline.shares, baseline.now
    caps = np.where(now["high"] < least(baseline["high"]), now["high_share"], np.nan)
    floors = np.where(now["low"] > greatest(baseline["low"]), now["low_share"], np.nan)
    return (share == caps[owner]) | (share == floors[owner])
