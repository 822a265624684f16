"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from fsops.history.types import Blob, Instant, Name, Prose

revision = "0001"
down_revision = None


def _create(name: str, *columns: sa.Column[Any]) -> None:
    # MySQL commits each statement of a migration, so a killed run may have made some of the tables.
    op.create_table(name, *columns, if_not_exists=True)


def _window_key(*, settings_in_key: bool = True) -> list[sa.Column[Any]]:
    return [
        sa.Column("monitor", Name(120), primary_key=True),
        sa.Column("settings", Name(16), primary_key=settings_in_key, nullable=False),
        sa.Column("window_end", Instant, primary_key=True),
        sa.Column("window_start", Instant, primary_key=True),
    ]


def upgrade() -> None:
    _create(
        "fsops_monitors",
        sa.Column("monitor", Name(120), primary_key=True),
        sa.Column("settings", Name(16), primary_key=True),
        sa.Column("definition", Prose, nullable=False),
    )
    _create(
        "fsops_windows",
        *_window_key(),
        sa.Column("segment", Name(200), primary_key=True),
        sa.Column("stage", Name(16), nullable=False),
        sa.Column("reference_start", Instant),
        sa.Column("reference_end", Instant),
        sa.Column("row_count", sa.BigInteger, nullable=False),
        sa.Column("labelled_count", sa.BigInteger),
        sa.Column("reference_count", sa.BigInteger, nullable=False),
        sa.Column("scores", Blob, nullable=False),
        sa.Column("counts", Blob),
    )
    _create(
        "fsops_scores",
        *_window_key(settings_in_key=False),
        sa.Column("segment", Name(200), primary_key=True),
        sa.Column("feature", Name(400), primary_key=True),
        sa.Column("rank", sa.Integer),
        sa.Column("kind", Name(16)),
        sa.Column("status", Name(32), nullable=False),
        sa.Column("reason", Prose),
        sa.Column("frs", sa.Double),
        sa.Column("fss", sa.Double),
        sa.Column("fges", sa.Double),
        sa.Column("mutual_info", sa.Double),
        sa.Column("reference_mutual_info", sa.Double),
        sa.Column("current_mutual_info", sa.Double),
        sa.Column("reference_signed_auc", sa.Double),
        sa.Column("signed_auc", sa.Double),
        sa.Column("information_loss", sa.Double),
        sa.Column("conditional_kl", sa.Double),
        sa.Column("conditional_moments", sa.Double),
        sa.Column("psi", sa.Double),
        sa.Column("kl", sa.Double),
        sa.Column("moments", sa.Double),
        sa.Column("reference_missing_share", sa.Double),
        sa.Column("missing_share", sa.Double),
        sa.Column("reference_mean", sa.Double),
        sa.Column("mean", sa.Double),
        sa.Column("reference_variance", sa.Double),
        sa.Column("variance", sa.Double),
        sa.Column("standardised_mean_change", sa.Double),
        sa.Column("unseen_share", sa.Double),
        sa.Column("infinite_rows", sa.Double),
        sa.Column("unreadable_rows", sa.Double),
        sa.Column("mean_fges", sa.Double),
        sa.Column("comparisons", sa.Integer, nullable=False),
    )
    _create(
        "fsops_deliveries",
        *_window_key(),
        sa.Column("channel", Name(32), primary_key=True),
        sa.Column("alert_key", Name(16), primary_key=True),
        sa.Column("since", Instant, nullable=False),
        sa.Column("severity", sa.Double, nullable=False),
        sa.Column("alert", Prose, nullable=False),
        sa.Column("sent_at", Instant),
    )
    _create(
        "fsops_alerts",
        *_window_key(),
        sa.Column("alert_key", Name(16), primary_key=True),
        sa.Column("segment", Name(200), nullable=False),
        sa.Column("feature", Name(400)),
        sa.Column("kind", Name(16), nullable=False),
        sa.Column("check_name", Name(32), nullable=False),
        sa.Column("message", Prose, nullable=False),
        sa.Column("severity", sa.Double, nullable=False),
        sa.Column("state", Name(16), nullable=False),
        sa.Column("selected", sa.Boolean, nullable=False),
        sa.Column("needs_labels", sa.Boolean, nullable=False),
        sa.Column("since", Instant, nullable=False),
        sa.Column("announced_severity", sa.Double, nullable=False),
    )
    _create(
        "fsops_alert_checks",
        *_window_key(),
        sa.Column("needs_labels", sa.Boolean, primary_key=True),
        sa.Column("column_kinds", Prose),
    )
    _create(
        "fsops_selections",
        *_window_key(),
        sa.Column("candidate", Name(32)),
        sa.Column("changed", sa.Boolean, nullable=False),
        sa.Column("metric", Prose, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("score_all_features", sa.Double),
        sa.Column("score_in_use", sa.Double),
        sa.Column("features", Prose, nullable=False),
        sa.Column("notes", Prose, nullable=False),
    )
    _create(
        "fsops_selection_features",
        *_window_key(),
        sa.Column("feature", Name(400), primary_key=True),
        sa.Column("position", sa.Integer),
        sa.Column("reason", Prose, nullable=False),
    )
    _create(
        "fsops_selection_steps",
        *_window_key(),
        sa.Column("step", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("candidate", Name(32), nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("features", Prose, nullable=False),
    )
    _create(
        "fsops_publications",
        *_window_key(),
        sa.Column("state", Name(16), nullable=False),
        sa.Column("experiment_id", Name(64)),
        sa.Column("run_id", Name(64)),
    )
