"""The first tables."""

import importlib
import pkgutil

from alembic import op

import fsops.history
from fsops.history.tables import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    for module in pkgutil.iter_modules(fsops.history.__path__):
        importlib.import_module(f"fsops.history.{module.name}")
    metadata.create_all(op.get_bind())
