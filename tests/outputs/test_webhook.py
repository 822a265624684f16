import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from fsops.errors import UnavailableError
from fsops.outputs import webhook


def test_an_answer_that_trickles_in_is_given_up_on(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.3)
    given_up = threading.Event()

    def trickle():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.recv(65536)
            for byte in b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n":
                connection.sendall(bytes([byte]))
                given_up.wait(0.1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (server := threading.Thread(target=trickle)).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(UnavailableError, match="no answer"):
            webhook.post_digest(url, {}, SimpleNamespace(slack="text", data={}))
        given_up.set()
        server.join()
