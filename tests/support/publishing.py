"""Faults for tests of publishing: a proxy in front of a real MLflow server."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from fsops.history.selections import write_selection
from fsops.pipeline.job import Job
from fsops.pipeline.publish import publish
from fsops.pipeline.score import score
from fsops.selection.result import Selection, Step


def prepare(monitor, as_of, features=("strong", "weak"), **more):
    """Score, and store a known selection, which is quicker than a search."""
    steps = tuple(Step("fges", features[:size], 0.8 + size / 100) for size in range(1, len(features) + 1))
    selection = Selection(
        features, score=0.9, score_all_features=0.85, steps=steps, candidate="fges", changed=True, **more
    )
    with Job(monitor) as job:
        score(job, job.instant(as_of))
        write_selection(job.history, monitor, monitor.windows.mature(job.instant(as_of)), selection)


def publish_at(monitor, as_of, barrier=None):
    if barrier:
        barrier.wait()
    with Job(monitor) as job:
        return publish(job, job.instant(as_of))


@contextmanager
def proxy(server, before=lambda request: None, after=lambda request: None):
    """The address of a proxy. `before` may return a status to answer with, and `after` runs before the answer."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, answer = before(self), b"refused"
            if not status:
                with closing(http.client.HTTPConnection(urlsplit(server).netloc)) as upstream:
                    upstream.request(self.command, self.path, body, dict(self.headers))
                    response = upstream.getresponse()
                    status, answer = response.status, response.read()
                after(self)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
