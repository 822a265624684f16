"""How time is cut, and what each window is compared with."""

from datetime import date, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fsops.settings.base import LengthText, Settings, ZoneName
from fsops.windows import Calendar, Length, Window, to_utc


def _moment_text(moment: Any) -> Any:
    text = moment.isoformat() if isinstance(moment, date) else moment
    to_utc(text, ZoneInfo("UTC"))
    return text


MomentText = Annotated[str, BeforeValidator(_moment_text)]


class ReferenceSettings(Settings):
    lag: LengthText | None = None
    """Compare with the window this long before: 7d for the same weekday, 1y for the same month last year."""
    last: int = Field(1, ge=1, le=400)
    """Compare with this many windows together."""
    start: MomentText | None = None
    """Compare with a fixed period that starts here."""
    end: MomentText | None = None
    """The end of the fixed period, which is not part of it."""

    @model_validator(mode="before")
    @classmethod
    def _read_word(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "previous":
            raise ValueError("Write `previous`, {lag: 7d}, {last: 4} or {start: 2024-01-01, end: 2024-02-01}.")
        return {} if value == "previous" else value

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if bool(self.start) != bool(self.end) or (self.start and (self.lag or self.last > 1)):
            raise ValueError("A fixed period needs both `start` and `end`, and neither `lag` nor `last`.")
        return self


class WindowSettings(Settings):
    every: LengthText
    """Length of a window: 15min, 6h, 1d, 7d, 1mo, 1y. Weeks start on Monday."""
    timezone: ZoneName = "UTC"
    """Zone whose calendar the windows follow."""
    origin: MomentText | None = None
    """The start of any one window, to move them all: a Sunday, say, or 2024-01-01T06:00."""
    reference: ReferenceSettings = ReferenceSettings()
    """What each window is compared with. By default, the previous one."""
    lookback: int = Field(6, ge=1, le=400)
    """Features are ranked on a decaying mean of FGES over this many comparisons."""
    data_delay: LengthText = "0"
    """How long after its end a window has all its rows."""
    label_delay: LengthText = "0"
    """How long after its end a window has all its labels. Until then only drift is scored."""

    @field_validator("every")
    @classmethod
    def _check_not_zero(cls, every: str) -> str:
        if not Length.parse(every).typical:
            raise ValueError("A window cannot be 0 long. Write a length such as 1d.")
        return every

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        reference = self.reference
        if reference.lag and Length.parse(reference.lag).typical < self.calendar.every.typical:
            raise ValueError(
                f"reference.lag is shorter than a window, so they would overlap. Use {self.every} or more."
            )
        if self.fixed_reference and self.fixed_reference.start >= self.fixed_reference.end:
            raise ValueError("reference.start must come before reference.end.")
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def calendar(self) -> Calendar:
        return Calendar(Length.parse(self.every), self.zone, self.origin)

    @property
    def fixed_reference(self) -> Window | None:
        start, end = self.reference.start, self.reference.end
        return Window(to_utc(start, self.zone), to_utc(end, self.zone)) if start and end else None

    def current(self, as_of: datetime) -> Window:
        """The last window whose rows are all there at `as_of`."""
        return self.calendar.last_complete(self.calendar.shift(as_of, Length.parse(self.data_delay), -1))

    def mature(self, as_of: datetime) -> Window:
        """The last window whose rows and labels are all there at `as_of`."""
        labelled = self.calendar.last_complete(self.calendar.shift(as_of, Length.parse(self.label_delay), -1))
        return min(labelled, self.current(as_of))

    def due(self, window: Window) -> datetime:
        """The earliest `as_of` at which this is the current window."""
        as_of = self.calendar.shift(window.end, Length.parse(self.data_delay))
        while self.current(as_of) < window:  # 31 January plus a month, less a month, is not 31 January
            as_of = self.calendar.shift(as_of, Length.parse("1h"))
        return as_of

    def labels_due(self, window: Window) -> datetime:
        """The earliest `as_of` at which this is the mature window."""
        as_of = max(self.due(window), self.calendar.shift(window.end, Length.parse(self.label_delay)))
        while self.mature(as_of) < window:
            as_of = self.calendar.shift(as_of, Length.parse("1h"))
        return as_of

    def lookback_of(self, window: Window) -> list[Window]:
        """The windows that its ranking draws on, oldest first, ending with itself."""
        return self.calendar.ending_with(window, self.lookback)

    def model_windows(self, window: Window) -> list[Window]:
        """Those that the search samples and the model is fitted on: the lookback's pairs, ending with `window`."""
        return self.calendar.ending_with(window, self.lookback + 1)

    def references(self, window: Window) -> list[Window]:
        """The periods that `window` is compared with, oldest first. All of them end before it starts."""
        if fixed := self.fixed_reference:
            return [fixed] if fixed.end <= window.start else []
        calendar = self.calendar
        newest = calendar.before(window)
        if self.reference.lag:
            # By its middle, so that a lag that is no whole number of windows finds the nearest one.
            middle = window.start + (window.end - window.start) / 2
            newest = min(newest, calendar.containing(calendar.shift(middle, Length.parse(self.reference.lag), -1)))
        return calendar.ending_with(newest, self.reference.last)
