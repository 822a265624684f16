"""What can be checked without a Docker engine."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import ROOT, need_program

DOCKER = ROOT / "docker"
BESIDE_PYTHON = Path(sys.executable).parent


@pytest.fixture(scope="module")
def services():
    command = [
        need_program("docker-compose", BESIDE_PYTHON),
        "-f",
        DOCKER / "compose.yaml",
        "config",
        "--format",
        "json",
    ]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [(port["host_ip"], port["target"]) for service in services.values() for port in service.get("ports", ())]

    assert sorted(ports) == [("127.0.0.1", 5000), ("127.0.0.1", 8080)]


def test_every_server_has_a_health_check_and_no_service_waits_on_one_that_is_missing(services):
    servers = {name for name, service in services.items() if "healthcheck" in service}

    assert set(services) - servers == {"secrets", "init"}
    for service in services.values():
        for name, wait in service.get("depends_on", {}).items():
            assert wait["condition"] == ("service_healthy" if name in servers else "service_completed_successfully")


def test_the_dockerfile_passes_hadolint_and_copies_only_what_is_there():
    done = subprocess.run(
        [need_program("hadolint", BESIDE_PYTHON), DOCKER / "Dockerfile"], capture_output=True, text=True
    )
    copies = [
        line.split()[2:-1] for line in (DOCKER / "Dockerfile").read_text().splitlines() if line.startswith("COPY")
    ]

    assert (done.returncode, done.stdout) == (0, "")
    for source in (source for sources in copies for source in sources):
        assert (ROOT / source).exists()
        assert f"!{source}" in (DOCKER / "Dockerfile.dockerignore").read_text().splitlines()


def test_secrets_are_made_once_and_only_their_owner_can_read_them(tmp_path):
    def start(folder):
        env = os.environ | {"STACK_DIR": str(folder), "PATH": f"{BESIDE_PYTHON}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run([DOCKER / "start", "secrets"], env=env, check=True)
        return {file.read_text() for file in (folder / "secrets").iterdir()}

    first = start(tmp_path / "one")

    assert len(first) == 5
    assert start(tmp_path / "one") == first
    assert not start(tmp_path / "other") & first
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "one/secrets").iterdir()} == {0o600}
