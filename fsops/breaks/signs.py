"""What a break is, and which signs show one."""

from dataclasses import dataclass
from typing import Literal

Sign = Literal[
    "missing",
    "swapped",
    "copied",
    "stale",
    "fill",
    "outliers",
    "categories",
    "lost_level",
    "scale",
    "level",
    "decimals",
    "spacing",
    "agreement",
    "duplicates",
    "rows",
]
# Of two features: their values, their changes from row to row, or the sizes of those. Or the other's means in this
# one's levels, with those of the window before.
Correlated = Literal["values", "changes", "sizes", "levels"]
# What breaks: a feature by its name, or None for the table's rows.
Subject = str | None
Value = float | str | None
# The severity of a break that passes its limit, and is still only suspected.
ALMOST = 0.99
# The share of its agreement that a feature has lost, from which it may have been turned round.
REVERSED = 1.5
# The signs, and causes, of values that are absent or have been replaced in some of the rows.
GAPS = ("missing", "fill")
_NEW_UNIT = 50
_CAUSES = {
    "scale": "units",
    "level": "units",
    "decimals": "units",
    "spacing": "units",
    "outliers": "units",
    "lost_level": "categories",
    "copied": "swapped",
    "duplicates": "rows",
}


def cause_of_sign(sign: str) -> str:
    """One fault may show by any of the signs of its cause."""
    return _CAUSES.get(sign, sign)


@dataclass(frozen=True)
class Break:
    """`before` and `after` are the quantity that broke.

    | Sign | Quantity | `value` |
    |---|---|---|
    | missing | The missing share | |
    | swapped, copied | None. The other column is in `partners` | |
    | stale | The mean, which has not changed | |
    | fill | The share of one value | That value |
    | outliers | The most extreme value | |
    | categories | The share of levels never seen before | The commonest of them |
    | lost_level | The share of the levels that have gone | The largest of them |
    | scale | The spread | |
    | level, decimals | The mean | If only some rows have left the earlier range, a value of theirs |
    | spacing | The distance between neighbouring values | |
    | agreement | The correlation with the first of `partners`, the clock, or the row before | The clock's period |
    | duplicates, rows | The share of repeated rows, the row count | |
    """

    sign: Sign
    feature: Subject
    severity: float  # the change as a multiple of the least that is a break
    share: float  # of the rows that it touched. Above 1, a feature's agreement has reversed
    before: float
    after: float
    value: Value = None
    partners: tuple[str, ...] = ()  # the features that it no longer agrees with
    correlated: Correlated = "values"  # with those
    idle: float = 0  # the seconds without rows, if that is what broke
    usual: float | None = None  # a number's last good level
    stretch: float = 1  # and its spread, as a multiple of the last good one
    began_earlier: bool = False  # it shows only against the windows before the last
    began_late: bool = False  # it shows only in the window's last rows, and its quantity is theirs
    is_rounded: bool = False  # it has lost decimals, and not gained them
    segments: tuple[str, ...] = ()  # those that it lies in, if they are only some

    @property
    def certain(self) -> bool:
        """Otherwise it is only suspected, and matters only if it would cost the model something."""
        return self.severity >= 1

    @property
    def is_in_some_rows(self) -> bool:
        """Whether only an end of the values, or of the window, has jumped. Its `share` is then not known."""
        return self.began_late or (self.sign == "level" and self.value is not None)

    @property
    def is_new_unit(self) -> bool:
        """Whether the spread has changed by a factor that no calendar or event would explain."""
        return cause_of_sign(self.sign) == "units" and not 1 / _NEW_UNIT < self.stretch < _NEW_UNIT

    @property
    def is_outage(self) -> bool:
        """Whether values were lost, replaced or repeated, which no change in the world would explain."""
        is_placeholder = self.sign == "fill" and (self.before == 0 or self.after == 1)
        return is_placeholder or self.sign in ("missing", "swapped", "copied", "duplicates")
