"""What the engines that count outside this process need of a source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:  # a monitor of files never loads these
    import pyarrow as pa
    import sqlalchemy as sa

    from fsops.sources.sql.dialects.standard import Expression
    from fsops.sources.sql.warehouse import Warehouse
    from fsops.windows import Window


@runtime_checkable
class SqlTable(Protocol):
    """A source that can be asked in SQL."""

    warehouse: Warehouse

    @property
    def name(self) -> str: ...

    @property
    def schema(self) -> pa.Schema: ...

    def within(self, windows: Sequence[Window]) -> Expression:
        """Holds for the rows of these windows and no others."""

    def rows_where(self, *conditions: Expression) -> sa.Select[Any]:
        """A SELECT that has no columns yet."""

    def value(self, name: str) -> Expression:
        """The column as `schema` types it."""

    def label_or_null(self, name: str) -> Expression: ...

    def select(self, names: Sequence[str], *conditions: Expression) -> sa.Select[Any]: ...

    def fetch(self, statement: sa.Select[Any], names: Sequence[str], *more: pa.Field) -> Iterator[pa.RecordBatch]:
        """The rows of a `select` whose first column is the time. `more` describes columns that follow `names`."""


@runtime_checkable
class SparkTable(SqlTable, Protocol):
    session: Any
