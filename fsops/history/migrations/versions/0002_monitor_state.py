"""What a monitor keeps across edits and late rows: its source, each window's revision, and the state of deliveries."""

import hashlib
import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from fsops.history.types import Blob, Instant, Name, Prose

revision = "0002"
down_revision = "0001"

_NEEDING_LABELS = ("relationship", "class_mix", "label_coverage")
_DELIVERY_KEY = ("monitor", "settings", "window_end", "channel", "alert_key")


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
        sa.Column("violations", Prose),
        sa.Column("revision", sa.Integer, nullable=False, server_default="0"),
        sa.Column("outdated", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    _add(
        "fsops_alerts",
        sa.Column("direction", Prose),
        sa.Column("figures", Prose),
        sa.Column("cost", sa.Double),
        *(sa.Column(name, Name(16), nullable=False, server_default="") for name in ("sign", "reason", "incident")),
    )
    _add("fsops_alert_checks", sa.Column("rhythms", Prose))
    _add("fsops_alert_checks", sa.Column("revision", sa.Integer, nullable=False, server_default="0"))
    _add(
        "fsops_deliveries",
        sa.Column("withdrawn", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("digest_id", Name(16)),
        sa.Column("incident", Name(16), nullable=False, server_default=""),
    )
    _add(
        "fsops_selections",
        sa.Column("selection_settings", Prose),
        sa.Column("margin", sa.Double),
        sa.Column("margin_all_features", sa.Double),
        sa.Column("margin_in_use", sa.Double),
        sa.Column("noise_all_features", sa.Double),
        sa.Column("noise_in_use", sa.Double),
        sa.Column("no_worse", sa.Boolean, nullable=False, server_default=sa.true()),
        sa.Column("note_codes", Prose),
    )
    _add("fsops_selection_features", sa.Column("code", Name(32)))
    _create_performance()
    op.create_table(
        "fsops_models",
        sa.Column("monitor", Name(120), primary_key=True),
        sa.Column("settings", Name(16), primary_key=True),
        sa.Column("window_end", Instant, primary_key=True),
        sa.Column("window_start", Instant, primary_key=True),
        sa.Column("selection", Name(16), nullable=False),
        sa.Column("model", Blob, nullable=False),
        if_not_exists=True,
    )
    _number_the_settings(op.get_bind())
    _fill_in_segment_columns(op.get_bind())
    _make_incidents(op.get_bind())


def _create_performance() -> None:
    scores = (
        *("realised", "realised_low", "realised_high", "calibration_error", "mean_predicted", "mean_actual"),
        *("class_mix_cost", "retrained", "retraining_gain", "retraining_gain_low", "estimated", "low", "high"),
        *("reference", "prediction_psi", "cost_of_breaks", "min_cost"),
    )
    op.create_table(
        "fsops_performance",
        sa.Column("monitor", Name(120), primary_key=True),
        sa.Column("settings", Name(16), nullable=False),
        sa.Column("window_end", Instant, primary_key=True),
        sa.Column("window_start", Instant, primary_key=True),
        sa.Column("segment", Name(200), primary_key=True),
        *(sa.Column(name, Prose) for name in ("label", "model", "model_version", "metric")),
        *(sa.Column(name, sa.Double) for name in scores),
        *(sa.Column(name, Name(16)) for name in ("why_not_realised", "why_not_estimated")),
        *(sa.Column(name, Prose, nullable=False) for name in ("costs", "broken")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("missing_predictions", "invalid_predictions")),
        sa.Column("prediction_fault", Name(16)),
        sa.Column("prediction_fault_size", sa.Double),
        sa.Column("error", Prose),
        if_not_exists=True,
    )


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


def _make_incidents(connection: sa.Connection) -> None:
    """The alerts that were sent, or were due, and that began in one window become one incident."""
    metadata = sa.MetaData()
    incidents = sa.Table(
        "fsops_incidents",
        metadata,
        sa.Column("monitor", Name(120), primary_key=True),
        sa.Column("id", Name(16), primary_key=True),
        sa.Column("state", Name(16), nullable=False),
        sa.Column("summary", Prose, nullable=False),
        sa.Column("features", Prose, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("cause", Name(16), nullable=False),
        sa.Column("since", Instant, nullable=False),
        sa.Column("window_end", Instant, nullable=False),
        sa.Column("needs_labels", sa.Boolean, nullable=False),
        sa.Column("snoozed_until", Instant),
        sa.Column("is_new_normal", sa.Boolean, nullable=False),
    )
    incidents.create(connection, checkfirst=True)
    connection.execute(incidents.delete())

    def table(name: str, *others: str) -> sa.TableClause:
        times = (sa.column(column, Instant) for column in ("window_end", "since"))
        return sa.table(name, *times, *map(sa.column, ("monitor", "alert_key", "incident", *others)))

    alerts, deliveries = table("fsops_alerts", "reason"), table("fsops_deliveries", "alert", "channel", "settings")
    checks = table("fsops_alert_checks", "needs_labels")
    newest = sa.select(checks.c.monitor, checks.c.needs_labels, sa.func.max(checks.c.window_end))
    checked = {tuple(key): end for *key, end in connection.execute(newest.group_by(*newest.selected_columns[:2]))}

    groups = defaultdict(list)
    for row in connection.execute(deliveries.select().order_by(deliveries.c.window_end, deliveries.c.alert_key)).all():
        groups[row.monitor, row.since, json.loads(row.alert)["check"].startswith(_NEEDING_LABELS)].append(row)
    for (monitor, since, needs_labels), rows in groups.items():
        id_ = hashlib.sha256(json.dumps([monitor, since.isoformat(), needs_labels]).encode()).hexdigest()[:8]
        marks, sent = {"reason": "earlier", "incident": id_}, {row.alert_key: json.loads(row.alert) for row in rows}
        for row in rows:
            same = (deliveries.c[name] == row._mapping[name] for name in _DELIVERY_KEY)
            marked = json.dumps(json.loads(row.alert) | marks)
            connection.execute(deliveries.update().where(*same).values(incident=id_, alert=marked))
        own = (alerts.c.monitor == monitor) & (alerts.c.since == since) & alerts.c.alert_key.in_(list(sent))
        connection.execute(alerts.update().where(own).values(marks))
        until = connection.scalar(sa.select(sa.func.max(alerts.c.window_end)).where(own)) or rows[-1].window_end
        messages = [alert["message"] for alert in sorted(sent.values(), key=lambda alert: -alert["severity"])]
        values = {
            "state": "open" if until >= checked.get((monitor, needs_labels), until) else "closed",
            "summary": "; ".join(messages[:3]) + (f"; and {len(messages) - 3:,} more." if messages[3:] else "."),
            "features": json.dumps(sorted({alert["feature"] for alert in sent.values()} - {None})),
            "cause": "moves",
            "is_new_normal": False,
        }
        key = {"monitor": monitor, "id": id_, "since": since, "window_end": until, "needs_labels": needs_labels}
        connection.execute(incidents.insert(), key | values)
