"""Writes users' files."""

import os
import shutil
from pathlib import Path
from uuid import uuid4

from fsops.errors import SettingsError


def write_atomically(path: str | os.PathLike[str], data: str | bytes) -> None:
    """Replace a file whole, so that a full disk or a kill leaves the old one as it was. Text is written as UTF-8."""
    content = data.encode() if isinstance(data, str) else data
    target = Path(path).resolve()
    draft = target.with_name(f".fsops-{uuid4().hex}.tmp")
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():  # such as /dev/stdout, which must not be replaced
            Path(path).write_bytes(content)
            return
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SettingsError(f"Cannot write {path}: {error.strerror}. Make room, or choose another file.") from None
