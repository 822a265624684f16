"""The `fsops` command. Each subcommand is the object of its name in the module of its name."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from fsops.errors import FsopsError
from fsops.garbage import collect_less_often
from fsops.redaction import redact
from fsops.text import printable

_COMMANDS = [
    "init",
    "check",
    "run",
    "backtest",
    "status",
    "incidents",
    "accept",
    "snooze",
    "history",
    "report",
    "prune",
    "demo",
]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"fsops.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        collect_less_often()
        if isinstance(sys.stdout, TextIOWrapper):  # a letter that the terminal lacks must not fail a finished run
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except FsopsError as error:
            click.echo("\n".join(map(printable, f"Error: {error}".split("\n"))), err=True)
            ctx.exit(error.exit_code)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception:
            import traceback

            # Unforeseen, so the traceback is worth having, but a driver may have quoted a password in it.
            click.echo(redact(traceback.format_exc()), err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fsops")
def main() -> None:
    """Drift-aware feature selection and monitoring.

    Exit codes: 0 done, 1 failed, 2 wrong settings or input, 3 an open incident under --fail-on-drift.
    """
