"""The rules for the levels that a category has gained or lost."""

import unicodedata
from collections.abc import Callable, Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, angle, filled, greatest, largest_step, least, mean
from fsops.breaks.signs import Break

_LEVELS_OF_A_FORM = 3
_INHERITED = 2 / 3


def new_levels(baseline: Baseline) -> Iterator[Break]:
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
    is_clear, is_likely = angle(least(past)) > churn + margin, angle(least(past)) > margin
    # The rows of a level that ends by itself go to many others, or nowhere.
    is_merged = _has_heir(baseline, before) & (angle(before) > churn + baseline.noise)
    # Levels that were fading already have ended by themselves, whichever level took their place.
    has_faded = filled(past)[-1] <= np.fmin(least(past), before / 2)
    severity = np.fmax(severity, np.select([(is_clear | is_merged) & ~has_faded, is_likely], [1, policy.suspect]))
    for at in baseline.suspects(severity):
        largest = texts[np.argmax(np.where(is_lost & (owner == at), least(listed), 0))]
        yield baseline.to_break("lost_level", at, severity[at], before[at], before[at], 0, largest)


def _has_heir(baseline: Baseline, lost: np.ndarray) -> np.ndarray:
    """(features,): whether one known level, and no other, has gained about that share and is larger than ever."""
    owner, _, now, listed, at_most = baseline.shares
    gain = np.nan_to_num(now - mean(listed))
    has_gained = gain > _INHERITED * lost[owner] / 2
    is_heir = (gain > _INHERITED * lost[owner]) & (now > greatest(at_most)) & (greatest(listed) > 0)
    is_heir &= angle(now) - angle(mean(listed)) > baseline.noise[owner]
    return (np.bincount(owner, is_heir, len(lost)) == 1) & (np.bincount(owner, has_gained, len(lost)) == 1)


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
