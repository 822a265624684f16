import resource
import signal

import pytest

import fsops
from fsops.files import write_atomically


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    (page := tmp_path / "report.html").write_text("old")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(fsops.SettingsError, match="Cannot write"):
            write_atomically(page, "new" * 1000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("report.html", "old")]


def test_a_link_stays_a_link_and_the_file_keeps_its_mode(tmp_path):
    (page := tmp_path / "report.html").touch(0o640)
    (link := tmp_path / "latest.html").symlink_to(page)
    write_atomically(link, "größe")
    assert (link.is_symlink(), page.read_bytes(), page.stat().st_mode & 0o777) == (True, "größe".encode(), 0o640)
