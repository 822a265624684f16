"""The errors that users see. Each names a cause and a mend, and none holds a secret."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

from fsops.redaction import redact
from fsops.text import printable


class FsopsError(Exception):
    """A run failed for a reason that fsops can explain."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class SettingsError(FsopsError, ValueError):
    """The monitor or the arguments are wrong. Trying again cannot help."""

    exit_code = 2


class InputError(FsopsError, ValueError):
    """The data cannot be used as it is."""

    exit_code = 2


class NeedsSettingError(InputError):
    """The data leaves a doubt that a setting under `source` settles. The message names that setting."""


class EmptyWindowError(InputError):
    """The window holds no rows. They may still arrive."""


class UnavailableError(FsopsError):
    """A server could not be reached, or dropped the connection. Trying again may help."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest known name, or else the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    if close := get_close_matches(name.casefold(), by_folded):
        # Swapped letters are the likeliest slip: 'lable' is as near to 'table' as to 'label'.
        nearest = min(close, key=lambda candidate: sorted(candidate) != sorted(name.casefold()))
        return f"Did you mean {by_folded[nearest]!r}?"
    names = [printable(known[:60]) for known in by_folded.values()]
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise SettingsError(
            f"This needs {module}, which cannot be imported ({error}). Install it with: pip install 'fsops[{extra}]'"
        ) from None
