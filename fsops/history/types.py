"""Column types that behave alike on every history database. Migrations use them too, so they never change."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

_MYSQL = ("mysql", "mariadb")


class Instant(sa.TypeDecorator[datetime]):
    """An aware time, stored in UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if dialect.name == "postgresql" else value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Name(sa.TypeDecorator[str]):
    """Short text that may be part of a key. Case and trailing spaces count, which by default they do not on MySQL."""

    impl = sa.String
    cache_ok = True

    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.length = length

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[Any]:
        if dialect.name not in _MYSQL:
            return sa.String(self.length)
        exact = "utf8mb4_nopad_bin" if getattr(dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
        return sa.String(self.length, collation=exact)


class Prose(sa.TypeDecorator[str]):
    """Text of any length and script. It may quote users' values, and PostgreSQL cannot hold a NUL."""

    impl = sa.Text().with_variant(sa.Text(2**24, collation="utf8mb4_bin"), *_MYSQL)
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\\0")


class Blob(sa.TypeDecorator[bytes]):
    """Bytes of any length. Unless told a length, MySQL stops at 64 KB."""

    impl = sa.LargeBinary().with_variant(sa.LargeBinary(2**24), *_MYSQL)
    cache_ok = True
