"""Finding and running the real programs that tests need."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def missing(what):
    """Skip for want of something that CI installs, and so fail there."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, but CI must have it")
    pytest.skip(f"{what} is not installed", allow_module_level=True)


def need_program(name, *folders):
    """The program's path, from the given folders or else PATH."""
    return shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])) or missing(name)


def need_module(name):
    if not find_spec(name):
        missing(name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(ready, what, seconds=120):
    """Poll until `ready()` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := ready()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


@contextmanager
def running(command, log, stop=None, **options):
    """A background process that is ended on the way out, by SIGTERM unless `stop` names another signal."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        yield process
    finally:
        process.send_signal(stop) if stop else process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
