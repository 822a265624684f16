"""What a monitor keeps across edits and late rows: its source, each window's revision, and the state of deliveries."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from fsops.history.types import Blob, Name, Prose

revision = "0002"
down_revision = "0001"


def _add(table: str, *columns: sa.Column[Any]) -> None:
    # MySQL commits each statement of a migration, so a killed run may have added some of the columns.
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def upgrade() -> None:
    _add(
        "fsops_monitors",
        sa.Column("run_number", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("location", Prose),
    )
    _add(
        "fsops_windows",
        sa.Column("segment_column", Name(400)),
        sa.Column("notes", Prose),
        sa.Column("summary", Blob),
        sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
        sa.Column("outdated", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    _add("fsops_alerts", sa.Column("direction", Prose))
    _add("fsops_alert_checks", sa.Column("revision", sa.Integer, nullable=False, server_default="0"))
    _add(
        "fsops_deliveries",
        sa.Column("withdrawn", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("digest_id", Name(16)),
    )
    _add("fsops_selections", sa.Column("selection_settings", Prose))
    _number_the_settings(op.get_bind())
    _fill_in_segment_columns(op.get_bind())


def _number_the_settings(connection: sa.Connection) -> None:
    """Format 0001 lists each window under the settings that scored it last, so the newest window tells which."""
    newest = "SELECT monitor, settings FROM fsops_scores GROUP BY monitor, settings ORDER BY max(window_end)"
    update = "UPDATE fsops_monitors SET run_number = :number WHERE monitor = :monitor AND settings = :settings"
    for number, row in enumerate(connection.execute(sa.text(newest)).mappings().all(), 1):
        connection.execute(sa.text(update), {**row, "number": number})


def _fill_in_segment_columns(connection: sa.Connection) -> None:
    """Format 0001 has only a segment's name, such as 'country=DE' or 'country is missing'."""
    names = connection.scalars(sa.text("SELECT DISTINCT segment FROM fsops_windows WHERE segment <> ''")).all()
    update = "UPDATE fsops_windows SET segment_column = :column WHERE segment = :name"
    for name in names:
        column = name.partition("=")[0] if "=" in name else name.removesuffix(" is missing")
        connection.execute(sa.text(update), {"column": column, "name": name})
