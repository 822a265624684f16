"""Throwaway PostgreSQL and MariaDB servers on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from tests.support.programs import free_port, need_module, need_program, running, wait_until


@contextmanager
def _data_folder(account):
    """A folder, and the account to run in it: neither server will run as root."""
    user = account if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        yield Path(folder), {"user": user, "cwd": folder}


def execute(url, *statements):
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def _answers(url):
    try:
        execute(url, "SELECT 1")
    except sa.exc.OperationalError:
        return False
    return True


@contextmanager
def postgres_server():
    """Yields the superuser's URL. Only that role is trusted; any other needs its password."""
    need_module("psycopg")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, postgres = need_program("initdb", *debian), need_program("postgres", *debian)
    with _data_folder("postgres") as (folder, account):
        create = [initdb, "-D", "data", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **account)
        (folder / "data/pg_hba.conf").write_text(
            "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        port = free_port()
        url = f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
        serve = [postgres, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(serve, folder / "log", stop=signal.SIGINT, **account):
            wait_until(lambda: _answers(url), "PostgreSQL")
            yield url


@contextmanager
def mariadb_server():
    """MySQL in its place, where FSOPS_TEST_MYSQLD names that program."""
    need_module("pymysql")
    if server := os.environ.get("FSOPS_TEST_MYSQLD"):
        install, install_options, options = server, ["--initialize-insecure"], ["--mysqlx=0", "--skip-log-bin"]
    else:
        install, server, options = need_program("mariadb-install-db"), need_program("mariadbd", "/usr/sbin"), []
        install_options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
    with _data_folder("mysql") as (folder, account):
        common = ["--no-defaults", f"--datadir={folder / 'data'}", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run([install, *common, *install_options], check=True, capture_output=True, **account)
        port = free_port()
        url = f"mysql+pymysql://root@127.0.0.1:{port}/mysql"
        listen = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder / 'socket'}"]
        serve = [server, *common, *listen, *options, "--character-set-server=utf8mb4"]
        with running(serve, folder / "log", **account):
            wait_until(lambda: _answers(url), "MariaDB")
            yield url


@contextmanager
def pgbouncer(url, connections):
    """The URL of that database through PgBouncer in transaction mode, with this many connections to the server."""
    program, target, port = need_program("pgbouncer", "/usr/sbin"), sa.make_url(url), free_port()
    with _data_folder("postgres") as (folder, account):
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={target.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\nquery_wait_timeout = 60\n"
        )
        with running([program, "pgbouncer.ini"], folder / "log", stop=signal.SIGKILL, **account):
            wait_until(lambda: _answers(target.set(port=port)), "PgBouncer")
            yield str(target.set(port=port))


def new_database(server_url):
    """The URL of a new, empty database on that server."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    execute(server_url, f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"
