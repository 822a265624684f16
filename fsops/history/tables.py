"""The tables that hold scores, and the key columns that all of history's tables share."""

from typing import Any

import sqlalchemy as sa

from fsops.data.columns import MAX_NAME_LENGTH
from fsops.history.types import Blob, Instant, Name, Prose
from fsops.monitor import Monitor
from fsops.scoring.scores import MEASURES
from fsops.windows import Window

# With a monitor's and a feature's name, this still fits the 768 characters of a MySQL key.
MAX_SEGMENT_LENGTH = 200

metadata = sa.MetaData()


def window_key(*, settings_in_key: bool = True) -> list[sa.Column[Any]]:
    """The leading columns of a table with rows for each window of a monitor."""
    return [
        sa.Column("monitor", Name(120), primary_key=True),
        sa.Column("settings", Name(16), primary_key=settings_in_key, nullable=False),
        sa.Column("window_end", Instant, primary_key=True),
        sa.Column("window_start", Instant, primary_key=True),
    ]


def key_values(monitor: Monitor, window: Window) -> dict[str, Any]:
    return {
        "monitor": monitor.name,
        "settings": monitor.settings_key,
        "window_end": window.end,
        "window_start": window.start,
    }


def of_monitor(table: sa.Table, monitor: Monitor, key: str | None = None) -> sa.ColumnElement[bool]:
    """The rows made by this monitor under one settings key, by default its present one."""
    return sa.and_(table.c.monitor == monitor.name, table.c.settings == (key or monitor.settings_key))


def window_of(row: Any) -> Window:
    return Window(row.window_start, row.window_end)


def of_window(table: sa.Table, window: Window) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.window_end == window.end, table.c.window_start == window.start)


# The record. It keeps each window under every settings key that scored it.
windows = sa.Table(
    "fsops_windows",
    metadata,
    *window_key(),
    sa.Column("segment", Name(MAX_SEGMENT_LENGTH), primary_key=True),
    sa.Column("stage", Name(16), nullable=False),
    sa.Column("reference_start", Instant),
    sa.Column("reference_end", Instant),
    sa.Column("row_count", sa.BigInteger, nullable=False),
    sa.Column("labelled_count", sa.BigInteger),
    sa.Column("reference_count", sa.BigInteger, nullable=False),
    sa.Column("scores", Blob, nullable=False),
    sa.Column("counts", Blob),
    sa.Column("summary", Blob),  # what breaks are found from
    sa.Column("violations", Prose),  # of the user's rules, a JSON list
    sa.Column("segment_column", Name(MAX_NAME_LENGTH)),
    sa.Column("notes", Prose),  # a JSON list
    # Goes up when the window is scored again on other rows, which tells the alerts to check it again.
    sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
    # Set where a window that these scores were derived from has changed since. The next run scores it again.
    sa.Column("outdated", sa.Boolean, nullable=False, server_default=sa.false()),
)

# For dashboards: one row for each monitor, segment, window and feature, from the settings that scored that time last.
scores = sa.Table(
    "fsops_scores",
    metadata,
    *window_key(settings_in_key=False),
    sa.Column("segment", Name(MAX_SEGMENT_LENGTH), primary_key=True),
    sa.Column("feature", Name(MAX_NAME_LENGTH), primary_key=True),
    sa.Column("rank", sa.Integer),
    sa.Column("kind", Name(16)),
    sa.Column("status", Name(32), nullable=False),
    sa.Column("reason", Prose),
    *(sa.Column(name, sa.Double) for name in MEASURES),
    sa.Column("mean_fges", sa.Double),
    sa.Column("comparisons", sa.Integer, nullable=False),
)
