"""The rules that look at the share of each of a feature's common values."""

import unicodedata
from collections.abc import Callable, Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle, greatest, largest_step, least, mean
from fsops.breaks.signs import ALMOST, Break
from fsops.breaks.statistics import MOST_DECIMALS, decimals_of

# What programs write where they have no value.
NINES = [sign * (10**digits - 1) for digits in range(2, 13) for sign in (-1, 1)]
_PLACEHOLDERS = {"", "-", "?", "default", "missing", "n/a", "na", "nan", "none", "null", "undefined", "unknown"}
_PLACEHOLDERS |= {str(nines) for nines in NINES if nines != 99}
_LEVELS_OF_A_FORM = 3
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
    severity = np.fmax(severity, _fills_gaps(baseline))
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


def categories(baseline: Baseline) -> Iterator[Break]:
    """Levels that no earlier window held take the place of the known ones."""
    policy, (owner, texts, now, listed, at_most) = baseline.policy, baseline.shares
    features = len(baseline.now)
    is_new = (greatest(listed) == 0) & (now > 0) & ~baseline.is_number[owner]
    # A calendar brings new levels, such as a season's name. It does not spell an old one anew.
    for at in np.flatnonzero(is_new & (baseline.follows_clock & ~_keeps_a_level(baseline))[owner]).tolist():
        is_new[at] = any(_is_respelt(texts[at], old) for old in texts[(owner == owner[at]) & (greatest(listed) > 0)])
    share = np.bincount(owner, is_new * now, features)
    surely_new = np.bincount(owner, np.where(is_new, (now - least(at_most)).clip(0), 0), features)

    # In each earlier window but a feature's first, the share of the values that were new then.
    is_first_sight = (np.nancumsum(listed, axis=0) == listed) & ((~np.isnan(listed)).cumsum(axis=0) > 1)
    arrived = np.where(is_first_sight, (listed - baseline["unlisted"][:, owner]).clip(0), 0)
    # At first, many levels are new just because few have been seen.
    recent = arrived[-max(len(arrived) // 2, policy.steady_windows + 1) :]
    usual = angle(np.max([np.bincount(owner, row, features) for row in recent], axis=0))
    usual[baseline.follows_clock] = 0
    limit = (policy.category_steps * usual + policy.category_margin) * baseline.caution + baseline.noise
    # However often new levels arrive, they are written as the old ones are.
    respelt = angle(np.bincount(owner, _is_written_otherwise(baseline, is_new) * now, features))
    severity = np.fmax(
        angle(surely_new) / limit, respelt / (policy.category_margin * baseline.caution + baseline.noise)
    )
    for at in baseline.suspects(severity):
        commonest = texts[np.argmax(is_new & (owner == at))]
        yield baseline.to_break(
            "categories", at, severity[at], share[at] * (1 - baseline.now["missing"][at]), 0, share[at], commonest
        )


def lost_level(baseline: Baseline) -> Iterator[Break]:
    """Levels that had a steady share of every window have gone, as when codes are merged or sites stop reporting."""
    policy, (owner, texts, now, listed, at_most) = baseline.policy, baseline.shares
    is_judged = ~baseline.is_number & (baseline.good_windows >= policy.steady_windows)
    is_judged &= ~baseline.follows_clock | _keeps_a_level(baseline)
    # Of many small levels, some are absent by chance.
    is_expected = (
        least(listed) >= np.maximum(policy.expected_rows / baseline.now["present"], 2 * baseline.now["unlisted"])[owner]
    )
    is_lost = is_judged[owner] & is_expected & (now == 0)
    past = np.array([np.bincount(owner, np.where(is_lost, row, 0), len(is_judged)) for row in listed], float)
    # Where levels come and go, as campaigns do, the loss must be larger than the earlier ones.
    went = np.where((listed[1:] == 0) & (listed[:-1] > 2 * at_most[1:]), listed[:-1], 0)
    churn = angle(np.max([np.bincount(owner, row, len(is_judged)) for row in went], axis=0, initial=0))
    step = np.maximum(policy.fill_steps * largest_step(angle(past)), churn)
    limit = (step + policy.fill_margin) * baseline.caution + baseline.noise
    severity, before = angle(least(past)) / limit, mean(past)
    # However restless their share was, they had always been there. Amid churn, their loss is only suspected.
    margin = policy.fill_margin + baseline.noise
    is_lost_share = [angle(least(past)) > churn + margin, angle(least(past)) > margin]
    severity = np.fmax(severity, np.select(is_lost_share, [1, policy.suspect]))
    for at in baseline.suspects(severity):
        largest = texts[np.argmax(np.where(is_lost & (owner == at), least(listed), 0))]
        yield baseline.to_break("lost_level", at, severity[at], before[at], before[at], 0, largest)


def _fills_gaps(baseline: Baseline) -> np.ndarray:
    """(values,): whether it has gained about as many rows as have stopped being missing."""
    policy, (owner, _, share, _, at_most) = baseline.policy, baseline.shares
    past, now = baseline.statistics["missing"][-policy.steady_windows :], baseline.now["missing"]
    filled = (least(past) - now)[owner]
    gained = share * (1 - now)[owner] - greatest(at_most * (1 - baseline["missing"][:, owner]))
    is_clear = (now < least(past) / 4) & (angle(least(past)) - angle(now) > policy.missing_margin + baseline.noise)
    return is_clear[owner] & (gained > filled / 2) & (gained > policy.outage / 2) & (mean(at_most) < 0.5)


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


def _keeps_a_level(baseline: Baseline) -> np.ndarray:
    """(features,): whether a level has stayed while others came and went, as 'workday' does and 'May' does not."""
    has_stayed = np.bincount(baseline.shares.owner, least(baseline.shares.listed) > 0, len(baseline.now)) > 0
    return has_stayed & (greatest(baseline["distinct"][1:-1]) > 1)


def _is_written_otherwise(baseline: Baseline, is_new: np.ndarray) -> np.ndarray:
    """(values,): whether it is new, and is a known one in other case or spaces, or has a form that no known one has."""
    owner, texts = baseline.shares.owner, baseline.shares.texts
    (among,) = np.nonzero(np.isin(owner, owner[is_new]))

    def is_known(key: Callable[[str], object]) -> np.ndarray:
        keys = {at: (owner[at], key(texts[at])) for at in among}
        known = {own for at, own in keys.items() if not is_new[at]}
        return np.isin(np.arange(len(owner)), [at for at, own in keys.items() if own in known])

    is_odd = is_new & ~is_known(_form)
    # One newcomer may have a name of any form.
    is_odd &= np.bincount(owner, is_odd)[owner] >= np.fmin(least(baseline["distinct"]), _LEVELS_OF_A_FORM)[owner]
    return is_odd | (is_new & is_known(lambda text: text.strip().casefold()))


def _form(text: str) -> tuple[str, ...]:
    """What its first and last characters are, such as capitals, digits or spaces."""
    return tuple(map(unicodedata.category, text[:1] + text[-1:]))


def _is_respelt(new: str, old: str) -> bool:
    """As 'yes', 'Y' and 'code Yes' are of 'Yes'."""
    shorter, longer = sorted((new.strip().casefold(), old.strip().casefold()), key=len)
    return shorter in longer and not shorter[-1:].isdigit()
