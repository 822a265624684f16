"""Writes the stack's secrets at its first start, where only their owner can read them."""

import base64
import json
import os
import secrets
import sys
from pathlib import Path


def make_secrets(folder: Path) -> None:
    os.umask(0o077)
    folder.mkdir(parents=True, exist_ok=True)
    values = {
        "postgres": secrets.token_hex(24),
        "api": secrets.token_hex(32),
        "jwt": secrets.token_hex(64),
        "fernet": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        "logins.json": json.dumps({"admin": secrets.token_urlsafe(12)}),
    }
    for name, value in values.items():
        if not (folder / name).exists():
            (folder / name).write_text(value)


if __name__ == "__main__":
    make_secrets(Path(sys.argv[1]))
