"""Decides which features of the current rows are faulty enough to be mended, and mends them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fsops.breaks.signs import ALMOST, REVERSED, Break
from fsops.performance.changes import Changes
from fsops.performance.mending import mend
from fsops.performance.pool import Donors, generator
from fsops.performance.population import has_truly_shifted
from fsops.performance.regression import FOLDS
from fsops.performance.rough_costs import RoughCost, rough_costs
from fsops.performance.seasons import fits_in_a_new_way
from fsops.performance.suspicion import find_suspect
from fsops.performance.what_if import WhatIf

_MENDING_RUNS = 16
# A new season can weaken correlations too, and of two equal columns either may be the copy.
_DOUBTFUL_SIGNS = ("agreement", "copied")


@dataclass(frozen=True, eq=False)
class Faults:
    donors: Donors = field(default_factory=dict)
    """They mend the drawn current rows."""
    rough: dict[str, RoughCost] = field(default_factory=dict)
    """Of each feature that was looked at, mended or not."""
    broken: tuple[str, ...] = ()
    """The mended features that break detection has named."""
    certain: tuple[str, ...] = ()
    """Those of them that nothing but a fault would explain."""
    suspect: str | None = None
    """A feature that only the rows cast doubt on."""
    are_served: bool = True
    """False where the logged predictions were made before the features were spoilt."""

    @property
    def rough_costs(self) -> dict[str, float]:
        return {name: each.cost for name, each in self.rough.items()}

    @property
    def overlooked(self) -> float:
        """The part of the mended features' costs that calibration misses."""
        return sum(self.rough[name].overlooked for name in self.donors)


def find_faults(what_if: WhatIf, changes: Changes, min_cost: float, *, searches_rows: bool) -> Faults:
    """A break that is only suspected counts if it would cost `min_cost`."""
    found = {name: changes.breaks[name] for name in what_if.pool.kinds if name in changes.breaks}
    breaks, faults = _without_shifts(what_if, found), Faults()
    searches_rows &= breaks == found
    breaks = {name: each for name, each in breaks.items() if not _is_seasonal(what_if, each, changes.moved, breaks)}
    breaks |= {name: each for name, each in found.items() if name in changes.lasting}
    if breaks:
        donors = _mended(what_if, breaks)
        are_served = what_if.predictions.have_seen(what_if.earlier_drawn, what_if.current_drawn, donors)
        costs = rough_costs(what_if, donors) if are_served else dict.fromkeys(donors, RoughCost())
        broken = tuple(name for name, each in breaks.items() if each.certain or costs[name].cost >= min_cost)
        certain = tuple(name for name in broken if breaks[name].certain and breaks[name].sign not in _DOUBTFUL_SIGNS)
        faults = Faults({name: donors[name] for name in broken}, costs, broken, certain, None, are_served)
    if not (searches_rows and faults.are_served and (suspect := _suspect(what_if, changes.moved, faults.broken))):
        return faults
    ((name, own),) = rough_costs(what_if, suspect).items()
    # One that would cost little is left as it is, since a false suspicion would only blur the forecast.
    donors = {**faults.donors, **suspect} if own.cost >= min_cost / 2 else faults.donors
    return replace(faults, donors=donors, rough=faults.rough | {name: own}, suspect=name)


def _mended(what_if: WhatIf, breaks: Mapping[str, Break]) -> Donors:
    """A feature that needs no mending, such as the source of a copy, helps to mend the others."""
    donors = mend(what_if.regression(breaks, _MENDING_RUNS), breaks)
    changed = {name: each for name, each in breaks.items() if (donors[name] != what_if.current_drawn).any()}
    return {**donors, **_mended(what_if, changed)} if 0 < len(changed) < len(breaks) else donors


def _without_shifts(what_if: WhatIf, breaks: Mapping[str, Break]) -> Mapping[str, Break]:
    """In rows of another kind, features also agree in other ways. So no lost agreement is a fault there."""
    if not breaks:
        return breaks
    of_values = {name: each for name, each in breaks.items() if each.sign != "agreement"}
    witnesses, sides = what_if.telling(of_values), (what_if.pool, what_if.earlier_drawn, what_if.current_drawn)
    shifted = {name for name, each in breaks.items() if has_truly_shifted(*sides, each, witnesses)}
    return {name: each for name, each in of_values.items() if name not in shifted} if shifted else breaks


def _is_seasonal(what_if: WhatIf, found: Break, moved: Collection[str], broken: Collection[str]) -> bool:
    """A season moves a number's values too. One that is turned round, or slips against the clock, also fits anew."""
    name = str(found.feature)
    may_be = found.sign == "agreement" and found.value is None and found.share < REVERSED and name in moved
    return may_be and what_if.pool.kinds[name] == "number" and fits_in_a_new_way(what_if, name, broken)


def _suspect(what_if: WhatIf, moved: Collection[str], broken: Collection[str]) -> Donors:
    """For one feature or none. They mend as large a share of the rows as its chance to be faulty."""
    regression, rows = what_if.regression(broken, FOLDS), what_if.current_drawn
    if not (misfit := find_suspect(regression, what_if.strongest(regression))):
        return {}
    name = misfit.feature
    found = Break("agreement", name, ALMOST, misfit.lost_share or 1, 0, 0)
    misfit = misfit.beyond_season() if _is_seasonal(what_if, found, moved, broken) else misfit
    if misfit.chance <= 0 or not _without_shifts(what_if, {name: found}):
        return {}
    found = found if misfit.lost_share else replace(found, sign="scale")
    donors = mend(what_if.regression([*broken, name], _MENDING_RUNS), {name: found})[name]
    return {name: np.where(generator("suspect rows").random(len(rows)) < misfit.chance, donors, rows)}
