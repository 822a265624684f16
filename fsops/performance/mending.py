"""Gives the current rows the values that their broken features most likely should have, whatever the fault was.

Imputation says which values those rows should hold. The faulty values may still say which row should hold which: a new
unit keeps their order, a flipped sign reverses it, and after a swap the order is in the other column. So the imputed
values are handed out in the order that agrees best with the intact features. As far as none does, they stay as drawn.
"""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from scipy.special import logit

from fsops.breaks.onset import first_row
from fsops.breaks.signs import Break
from fsops.data.values import as_text
from fsops.performance.imputation import Imputation
from fsops.performance.pool import Donors, Pool, generator
from fsops.performance.regression import Regression
from fsops.performance.scores import FEWEST_ROWS
from fsops.performance.terms import deviations
from fsops.profiles.bins import MISSING

# A value is foreign once its share has grown by this much beyond noise, or it lies this far outside the expected range.
_GROWN_SHARE, _OUTSIDE_RANGE = 0.03, 0.25
_TAIL = 0.05
_GROUPS = 8  # of numbers, whose shares are compared
# The other values count as intact while their shares are off by less than this, beside half the foreign share.
_USUAL_MOVE = 0.05
# A fault has hit random rows if the groups that lost rows held this share of them, and none kept less than this share
# of what they kept together.
_MOST_VALUES, _EVEN = 0.7, 0.4
# A feature's agreement may be off by this much, and by so many standard errors, with no fault at all.
_USUAL_LOSS, _NOISE = 0.2, 3.5
_UNSTEADY_ERROR, _LEAST_MARGIN = 0.6, 0.25  # with a smaller error of the imputation, only a share of that counts
_SHARE_ERROR = 0.3  # of the share of rows that a break is said to touch
_RECODED_SHARE = 0.1  # a known value that gains this share of the rows may have changed places with the others
# Beside an outage, numbers have a fault of their own if they lie this many errors of the imputation from their place.
_FAR_OFF, _LEAST_ERROR = 2.5, 0.3
_LARGE_OUTAGE = 0.1  # of the rows
_CALENDAR_STEP = 1.5  # standard deviations between the halves of the earlier rows, in a feature that moves on by itself
_MOST_SWAPPED = 4  # among more broken features, one of them would fit by chance
# The signs of foreign values among the true ones, and those of values that say nothing about the true ones.
_FOREIGN, _REPLACED = ("fill", "outliers", "categories"), ("copied", "stale")


def mend(regression: Regression, breaks: Mapping[str, Break]) -> Donors:
    """Donors for the current rows."""
    # All features share these draws, so that columns which failed together are mended in the same rows.
    luck = generator("unrelated rows").random(len(regression.current))
    return {name: _mend_feature(regression, found, breaks.keys() - {name}, luck) for name, found in breaks.items()}


def _mend_feature(regression: Regression, found: Break, others: Collection[str], luck: np.ndarray) -> np.ndarray:
    """A feature has one break, but may have two faults: some values are lost, and the rest are wrong."""
    pool, current, name = regression.pool, regression.current, str(found.feature)
    is_sound = _sound_rows(regression, found)
    imputation = Imputation(regression, name, is_sound)
    if found.sign in _REPLACED:
        twins = set(others).intersection(found.partners)
        return current if twins and _is_source(regression, imputation, twins) else imputation.donors
    is_marked, is_missing = _marked(pool, found, current), pool.binned[pool.positions[name]] == MISSING
    was_missing = is_missing[regression.earlier]
    is_outage = is_marked.any() and (found.is_outage or found.share < _RECODED_SHARE)
    is_lost = is_missing[current] | (is_marked & is_outage)
    has_lost = is_outage or (found.sign != "swapped" and is_lost.mean() - was_missing.mean() > _USUAL_MOVE)
    if has_lost and min(np.count_nonzero(~is_lost), np.count_nonzero(is_sound & ~was_missing)) >= FEWEST_ROWS:
        present = Imputation(regression, name, is_sound & ~was_missing) if was_missing.any() else imputation
        if of_rest := _fault_of_rest(regression, name, present, ~is_lost) if is_outage else found:
            return np.where(is_lost, imputation.donors, _reorder(regression, of_rest, present, ~is_lost, others, luck))
    if is_outage:
        feature = _Feature(pool, name, current, imputation.donors)
        return feature.in_order(feature.ranks, feature.faulty(found) * is_marked)
    return _reorder(regression, found, imputation, np.ones(len(current), bool), others, luck)


def _is_source(regression: Regression, imputation: Imputation, twins: Collection[str]) -> bool:
    """Where any of some equal columns may be the copy, the source still fits its rows, and better than the others."""
    margin, every = _margin(imputation.noise), np.ones(len(regression.earlier), bool)
    fits_best = all(imputation.error_ratio < Imputation(regression, twin, every).error_ratio for twin in twins)
    return fits_best and imputation.agreement(regression.current) > max(1 - margin, margin)


def _fault_of_rest(regression: Regression, name: str, imputation: Imputation, is_left: np.ndarray) -> Break | None:
    """Of the values that an outage has left. It may have taken only some kinds of row, so each is held to its own."""
    values, earlier, current = regression.pool.values(name), regression.earlier, regression.current
    if regression.pool.kinds[name] == "number":
        numbers = deviations(values, values[earlier])
        older, newer = np.array_split(numbers[earlier], 2)
        if abs(older.mean() - newer.mean()) > _CALENDAR_STEP:
            return None
        distance = np.abs(np.sort(numbers[current[is_left]]) - np.sort(numbers[imputation.donors[is_left]])).mean()
        if distance > _FAR_OFF * max(imputation.error, _LEAST_ERROR):
            return Break("outliers", name, 1, 1, 0, 0)
    # The other features may as well be the ones that have changed. A few gaps are too common to point to this one.
    if is_left.mean() > 1 - _LARGE_OUTAGE:
        return None
    lost = (1 - imputation.agreement(np.where(is_left, current, imputation.donors))) / is_left.mean()
    least = _margin(imputation.noise / is_left.mean()) * _unsteadiness(imputation)
    return Break("agreement", name, 1, lost, 0, 0) if lost > least else None


def _reorder(
    regression: Regression,
    found: Break,
    imputation: Imputation,
    is_left: np.ndarray,
    others: Collection[str],
    luck: np.ndarray,
) -> np.ndarray:
    """Donors that hand out the imputed values in the best order to the rows that have values left."""
    own = _ways(regression.pool, regression.current[is_left], found, imputation.donors[is_left], others)
    ways = np.tile(imputation.donors, (len(own), 1))
    ways[:, is_left] = own
    # The imputed rows agree as usual, so all that is lost has been lost in the others.
    losses = ((1 - np.array([imputation.agreement(way) for way in ways])) / is_left.mean()).clip(0, 1)
    noise = imputation.noise / is_left.mean()
    # What the sign of the break suggests stands, unless the rows clearly say otherwise.
    # The second way differs from it only in how many rows are faulty, so it needs less of a lead.
    best = np.argmin(losses + _margin(noise) * np.array([0, 1 / 3, *[1] * len(ways)])[: len(ways)])
    lost = losses[best]
    if found.sign == "agreement" and not best:  # the sign's own share counts as far as the rows say little
        trust = _SHARE_ERROR**2 / (_SHARE_ERROR**2 + (_NOISE * noise) ** 2)
        lost = trust * lost * (lost > _USUAL_LOSS / 2) + (1 - trust) * min(found.share, 1)
    elif lost <= _margin(noise) * _unsteadiness(imputation):
        lost = 0
    # The rows whose values fit worst are the likeliest to be the unrelated ones.
    places = np.argsort(np.argsort(np.where(is_left, logit(luck) - imputation.misfits(ways[best]), np.inf)))
    return np.where(places < lost * is_left.sum(), imputation.donors, ways[best])


def _margin(noise: float) -> float:
    return _USUAL_LOSS + _NOISE * noise


def _unsteadiness(imputation: Imputation) -> float:
    """The share of the margin that applies. The closer a feature follows the others, the steadier is its agreement."""
    return float(np.clip((imputation.error / _UNSTEADY_ERROR) ** 2, _LEAST_MARGIN, 1))


def _sound_rows(regression: Regression, found: Break) -> np.ndarray:
    """Marks the earlier rows that may lend their values. An outage that grows slowly has hit some of those too."""
    is_hit = _marked(regression.pool, found, regression.earlier)
    is_unusual = 2 * found.before < is_hit.mean() and np.count_nonzero(~is_hit) >= FEWEST_ROWS
    return ~(is_hit & is_unusual)


def _marked(pool: Pool, found: Break, rows: np.ndarray) -> np.ndarray:
    """Marks the rows that hold the break's one value. None do, if its sign names no value."""
    name = str(found.feature)
    if found.sign == "missing":
        return pool.binned[pool.positions[name], rows] == MISSING
    if found.sign == "fill" and isinstance(found.value, float):
        return pool.values(name)[rows] == found.value
    if found.sign == "fill" and isinstance(found.value, str):
        return as_text(pool.rows[name].take(rows)).to_numpy(zero_copy_only=False) == found.value
    return np.zeros(len(rows), bool)


def _ways(
    pool: Pool, current: np.ndarray, found: Break, imputed: np.ndarray, others: Collection[str]
) -> list[np.ndarray]:
    """Donors for each way in which the faulty values may have come from the true ones. The likeliest is first."""
    name = str(found.feature)
    feature = _Feature(pool, name, current, imputed)
    alike = sorted(other for other in others if pool.kinds[other] == pool.kinds[name])
    if found.sign == "swapped" and found.partners[0] in alike:
        return [feature.in_order(_ranks(pool, found.partners[0], current))]
    orders = [feature.ranks, *([-feature.ranks] if pool.kinds[name] == "number" else [])]
    orders += [_ranks(pool, other, current) for other in alike if len(alike) < _MOST_SWAPPED]
    # Where a number has jumped within the window, the time tells which rows are faulty.
    has_jumped = found.sign in ("scale", "level", "decimals", "spacing")
    onset = first_row(found, pool.rows.select([name]).take(current)) if has_jumped else None
    if onset:
        late = _Feature(pool, name, current[onset:], imputed[onset:])
        likeliest = np.append(current[:onset], late.in_order(late.ranks))
    else:
        likeliest = feature.in_order(feature.ranks, feature.faulty(found))
    return [likeliest, *map(feature.in_order, orders)]


def moved(pool: Pool, name: str, rows: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Donors that give `rows` the feature's distribution in the rows `like`, with the least change."""
    feature = _Feature(pool, name, rows, like[np.linspace(0, len(like) - 1, len(rows)).astype(int)])
    return feature.in_order(feature.ranks, feature.surplus(1) if pool.kinds[name] == "category" else None)


class _Feature:
    """The values that `rows` hold, and those that they should hold, which are those of as many `lenders`."""

    def __init__(self, pool: Pool, name: str, rows: np.ndarray, lenders: np.ndarray) -> None:
        self._rows, self._lenders, self._random = rows, lenders, generator("faulty rows")
        self._is_category = pool.kinds[name] == "category"
        self.ranks, self._lent_ranks = _ranks(pool, name, rows), _ranks(pool, name, lenders)
        self._distinct, codes = np.unique(pool.values(name)[np.concatenate([rows, lenders])], return_inverse=True)
        self._held, self._lent = np.split(codes, 2)

    def in_order(self, ranks: np.ndarray, chances: np.ndarray | None = None) -> np.ndarray:
        """Donors. Rows are drawn by their `chances`, or all. In the order of `ranks`, they take the values that the
        other rows lack. Of rows that tie, the one whose own lender has the larger value takes the larger one."""
        is_hit = np.ones(len(ranks), bool) if chances is None else self._random.random(len(ranks)) < chances
        held, lent = self._groups
        kept, wanted = self._shares(held, ~is_hit), self._shares(lent)
        (hit,), (lacking,) = np.nonzero(is_hit), np.nonzero(self._random.random(len(lent)) * wanted[lent] >= kept[lent])
        donors = self._rows.copy()
        if len(hit) and len(lacking):
            lacking = lacking[np.argsort(self._lent_ranks[lacking], kind="stable")]
            places = ((np.arange(len(hit)) + 0.5) * len(lacking) / len(hit)).astype(int)
            donors[hit[np.lexsort((self._lent_ranks[hit], ranks[hit]))]] = self._lenders[lacking[places]]
        return donors

    def faulty(self, found: Break) -> np.ndarray:
        """For each row, the chance that its value is not the true one."""
        held, lent = self._groups
        now, wanted = self._shares(held), self._shares(lent)
        is_foreign = self._shares(held, self._is_foreign[self._held]) > now / 2
        intact = min(now[~is_foreign].sum() / max(wanted[~is_foreign].sum(), 1e-9), 1)
        foreign = self.surplus(intact) * is_foreign[held]
        unexplained = (now - wanted)[~is_foreign].clip(0).sum()
        usual = foreign.mean() / 2 + _USUAL_MOVE * (found.sign in _FOREIGN)
        # A level may have gone with its rows. Only a level that has clearly grown can have taken them in.
        keeps_values = found.sign in ("missing", "lost_level") or (found.sign == "agreement" and not self._has_widened)
        if keeps_values or unexplained < usual:
            return foreign
        # A fault in some of the rows leaves the same share of every group as it was. One in all rows empties a group.
        is_foreign |= now > wanted
        ratios = (now / wanted.clip(1e-9))[~is_foreign & (wanted > 0.5 / _GROUPS)]
        intact = now[~is_foreign].sum() / max(wanted[~is_foreign].sum(), 1e-9)
        if wanted[~is_foreign].sum() > _MOST_VALUES and ratios.min(initial=1) > _EVEN * intact:
            return self.surplus(intact) * is_foreign[held]
        return self.surplus(ratios.min(initial=1))

    def surplus(self, intact: float) -> np.ndarray:
        """For each row, the share of its group that is too many, if that share of all rows is as it should be."""
        held, lent = self._groups
        return (1 - intact * self._shares(lent)[held] / self._shares(held)[held]).clip(0)

    @property
    def _has_widened(self) -> bool:
        """Whether it reaches too far at both ends, as when noise was added."""
        low, high = np.quantile(self._lent, [_TAIL, 1 - _TAIL])
        return not self._is_category and min(np.mean(self._held < low), np.mean(self._held > high)) > 2 * _TAIL

    @cached_property
    def _is_foreign(self) -> np.ndarray:
        """For each distinct value."""
        now, wanted, distinct = self._shares(self._held), self._shares(self._lent), self._distinct
        now, wanted = now[: len(distinct)], wanted[: len(distinct)]
        has_grown = now - wanted > _GROWN_SHARE + 4 * np.sqrt(wanted / len(self._held))
        known = distinct[np.isfinite(distinct) & (wanted > 0)]
        if self._is_category or not len(known):
            return has_grown | (wanted == 0)
        margin = _OUTSIDE_RANGE * np.ptp(known)
        return has_grown | (distinct < known.min() - margin) | (distinct > known.max() + margin)

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows and of the lenders. A level or a foreign number is a group, and other numbers go by quantile."""
        if self._is_category:
            return self._held, self._lent
        now, wanted = (self._shares(each)[: len(self._distinct)] for each in (self._held, self._lent))
        groups = ((wanted.cumsum() - wanted / 2) * _GROUPS).astype(int).clip(max=_GROUPS - 1)
        # The stretch of values with the largest surplus is set apart, so that no group mixes it with true values.
        surplus = np.append(0, (now - wanted).cumsum())
        end = np.argmax(surplus - np.minimum.accumulate(surplus))
        groups[np.argmin(surplus[: end + 1]) : end] += _GROUPS
        is_alone = self._is_foreign | np.isnan(self._distinct)
        groups = np.where(is_alone, 2 * _GROUPS + np.arange(len(is_alone)), groups)
        return groups[self._held], groups[self._lent]

    def _shares(self, codes: np.ndarray, counted: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(codes, counted, len(self._distinct) + 2 * _GROUPS) / len(codes)


def _ranks(pool: Pool, name: str, rows: np.ndarray) -> np.ndarray:
    """A number's values. Levels are ranked by their frequency, so one that is renamed keeps its place."""
    values = pool.values(name)[rows]
    if pool.kinds[name] == "number":
        return values
    return np.argsort(np.argsort(-np.bincount(values), kind="stable"))[values]
