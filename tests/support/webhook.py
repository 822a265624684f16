"""A real HTTP server on loopback that records what is posted to it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hook = self.server
        hook.requests.append((self.path, self.headers))
        hook.answering.wait()
        if hook.status == 200:
            hook.posts.append(json.loads(body))
        self.send_response(hook.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def webhook_server():
    """Has `url`, the `posts` that it accepted and all `requests`. Set `status`, or clear `answering` to stall it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hook:
        hook.url = f"http://127.0.0.1:{hook.server_port}/hooks/s3cret-path"
        hook.posts, hook.requests, hook.status, hook.answering = [], [], 200, threading.Event()
        hook.answering.set()
        threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hook
        finally:
            hook.answering.set()
            hook.shutdown()
