import email
import email.policy
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import sqlalchemy as sa

from tests.support.databases import execute
from tests.support.programs import free_port, need_module

PASSWORD = "Kx7qZ@p/w%40 %Wv9mT"
HOSTILE = "{{ 6 * 7 }}<b>&<!channel>"
DRIFT_DAY = "2024-01-09T00:00Z"


def airflow_environment(home):
    """Whatever Airflow the developer has set up stays out of it."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    return env | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "NO_COLOR": "1",
        "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "0",
    }


def daily_rows(start="2024-01-01", days=8, rows=600):
    """`a` and `b` predict `y`. On the last day, which the run of DRIFT_DAY scores, the hostile column jumps."""
    random, count = np.random.default_rng(0), days * rows
    y = random.integers(2, size=count)
    return pd.DataFrame(
        {
            "ts": pd.date_range(start, periods=count, freq=pd.Timedelta(days=1) / rows),
            "y": y,
            "a": 1.5 * y + random.normal(size=count),
            "b": y + random.normal(size=count),
            HOSTILE: random.normal(size=count) + 3 * (np.arange(count) >= count - rows),
        }
    )


class Inbox:
    """Keeps the mails that it accepts. It turns its first `refusals` clients away, as a server in trouble would."""

    def __init__(self, refusals=0):
        self.mails, self.port = [], free_port()
        self._refusals, self._clients = refusals, []
        extra = {"disable_tls": True, "disable_ssl": True, "retry_limit": 1, "from_email": "fsops@example.com"}
        self.connection = {"conn_type": "smtp", "host": "127.0.0.1", "port": self.port, "extra": json.dumps(extra)}

    async def handle_DATA(self, server, session, envelope):
        self._clients = list(dict.fromkeys([*self._clients, session.peer]))
        if session.peer in self._clients[: self._refusals]:
            return "451 Try again later"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def smtp_server(refusals=0):
    need_module("aiosmtpd")
    from aiosmtpd.controller import Controller

    inbox = Inbox(refusals)
    controller = Controller(inbox, hostname="127.0.0.1", port=inbox.port, server_hostname="localhost")
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()


@contextmanager
def http_server(status=200, answer=b"ok"):
    """Its address, and the list that gets the path, headers and body of each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def add_role(url, name):
    """A PostgreSQL role with PASSWORD, and the Airflow connection that logs in as it."""
    execute(url, f"CREATE ROLE {name} LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
    server = sa.make_url(url)
    fields = {"host": server.host, "port": server.port, "schema": server.database}
    return {"conn_type": "postgres", "login": name, "password": PASSWORD, **fields}


def leaks(text):
    """The password's two ends stay as they are under any escaping."""
    return [part for part in ("Kx7qZ", "Wv9mT") if part in text]
