import base64
import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import mlflow
import pytest

import fsops
from fsops.errors import SettingsError, UnavailableError
from fsops.pipeline.job import Job
from fsops.pipeline.score import score
from tests.support.forks import processes
from tests.support.mlflow import artifact, models_of, runs_of, tracking_at
from tests.support.programs import free_port
from tests.support.publishing import prepare, proxy, publish_at
from tests.support.tables import daily_monitor, daily_rows, stored_scores

PASSWORD = "p@ss/w%rd:7x"
BASIC = "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode()


def assert_whole(client, run):
    assert run.info.status == "FINISHED"
    assert [model.status for model in models_of(client, run)] == ["READY"]
    assert len(client.get_metric_history(run.info.run_id, "search_score")) == 2
    assert len(client.search_model_versions(f"run_id = '{run.info.run_id}'")) == 1


@pytest.mark.parametrize("store", ["server", "empty sqlite"])
def test_eight_runs_at_once_leave_one_experiment_and_one_run_a_window(make_monitor, server, tmp_path, store):
    uri = server if store == "server" else f"sqlite:///{tmp_path / 'store/mlflow.db'}"
    section = {"tracking_uri": uri, "experiment": "shared"}
    first = make_monitor(section | {"registered_model": "first", "alias": "champion"})
    second = make_monitor(section | {"registered_model": "second"}, name="second")
    work = [(first, "2024-01-03"), (first, "2024-01-04"), (second, "2024-01-03")]
    for monitor, as_of in work:
        prepare(monitor, as_of)

    barrier = processes.Barrier(8)
    publishers = [processes.Process(target=publish_at, args=[*work[at % 3], barrier]) for at in range(8)]
    for publisher in publishers:
        publisher.start()
    for publisher in publishers:
        publisher.join()

    assert [publisher.exitcode for publisher in publishers] == [0] * 8
    client = mlflow.MlflowClient(uri, uri)
    assert len(client.search_experiments(filter_string="name = 'shared'")) == 1
    runs = runs_of(client, "shared")
    assert len(runs) == 3
    for run in runs:
        assert_whole(client, run)
    assert client.get_model_version_by_alias("first", "champion").run_id == runs[-1].info.run_id
    if store != "server":
        assert runs[0].info.artifact_uri.startswith((tmp_path / "store/mlartifacts").as_uri())
        with tracking_at(uri):
            assert len(mlflow.pyfunc.load_model("models:/first@champion").predict(daily_rows(days=1))) == 400


def test_a_publisher_killed_after_every_write_in_turn_still_ends_with_one_whole_run(make_monitor, client, server):
    """Each attempt dies at the first kind of write that no earlier attempt died at."""
    fatal = set()

    def kill(request):
        write = (request.command, request.path.rpartition("/")[2] if request.command != "PATCH" else "finalize")
        is_read = request.command == "GET" or write[1] == "search"
        if not is_read and request.path not in fatal and write not in fatal:
            fatal.add(request.path if write[1] == "create" else write)
            publisher.kill()

    with proxy(server, after=kill) as address:
        monitor = make_monitor({"tracking_uri": address, "registered_model": "killed", "alias": "champion"})
        prepare(monitor, "2024-01-03")
        exit_codes = []
        while 0 not in exit_codes:
            (publisher := processes.Process(target=publish_at, args=[monitor, "2024-01-03"])).start()
            publisher.join()
            assert publisher.exitcode in (0, -9)
            exit_codes.append(publisher.exitcode)

    assert len(exit_codes) > 10
    (run,) = runs_of(client, monitor.name)
    assert_whole(client, run)
    assert client.get_model_version_by_alias("killed", "champion").run_id == run.info.run_id


def test_with_mlflow_down_history_and_alerts_stand_and_a_later_run_publishes_what_was_missed(make_monitor, client):
    rows = daily_rows()
    rows.loc[rows["ts"] >= "2024-01-03", "noise"] += 3
    down = make_monitor({"tracking_uri": f"http://127.0.0.1:{free_port()}"}, rows=rows)
    with pytest.raises(UnavailableError, match=r"Connection refused.*2024-01-03 to 2024-01-04 is not logged"):
        fsops.run(down, "2024-01-04")
    assert len(stored_scores(down)) == 3 * 5

    fsops.run(make_monitor(rows=rows), "2024-01-06", select=False)
    missed, newest = runs_of(client, down.name)
    assert [missed.data.tags["fsops.window_start"][5:10], newest.data.tags["fsops.window_start"][5:10]] == [
        "01-03",
        "01-05",
    ]
    assert "noise" in artifact(client, missed, "alerts.json")
    assert len(models_of(client, missed)) == 1


def test_a_backfill_goes_on_scoring_through_an_outage(make_monitor, client):
    down = make_monitor({"tracking_uri": f"http://127.0.0.1:{free_port()}"})
    with pytest.raises(UnavailableError, match=r"2024-01-01 to 2024-01-02 is not logged.*later windows"):
        fsops.backfill(down, "2024-01-01", "2024-01-04", select=False)
    assert stored_scores(down).window_end.nunique() == 3
    fsops.run(make_monitor(), "2024-01-05", select=False)
    assert len(runs_of(client, down.name)) == 4


def test_a_missed_window_whose_rows_are_gone_is_published_with_the_model_of_its_run(make_monitor, client, server):
    with proxy(server, before=lambda request: 404) as address, pytest.raises(SettingsError, match="refused a request"):
        fsops.run(make_monitor({"tracking_uri": address}), "2024-01-03")
    monitor = make_monitor(rows=daily_rows().query("ts >= '2024-01-05'"))
    fsops.run(monitor, "2024-01-07", select=False)
    missed, _ = runs_of(client, monitor.name)
    assert (missed.info.status, len(models_of(client, missed))) == ("FINISHED", 1)
    assert "strong" in artifact(client, missed, "features.json")


def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path):
    (file := tmp_path / "notes.db").write_text("not a database, " * 20)
    with pytest.raises(SettingsError, match="cannot be used: file is not a database"):
        fsops.run(daily_monitor(tmp_path, mlflow={"tracking_uri": f"sqlite:///{file}"}), "2024-01-02", select=False)
    assert file.read_text() == "not a database, " * 20


@pytest.mark.parametrize("stalls_at", ["get-by-name", "report.html"])
def test_a_stalled_server_is_given_up_on_by_all_who_wait_for_it(make_monitor, client, server, stalls_at):
    stalled, over = threading.Event(), threading.Event()

    def stall(request):
        if not over.is_set() and (stalls_at in request.path or stalled.is_set()):
            stalled.set()
            over.wait(60)
            return 400
        return None

    with proxy(server, before=stall) as address, ThreadPoolExecutor(3) as pool:
        monitor = make_monitor({"tracking_uri": address, "timeout_seconds": 3})
        prepare(monitor, "2024-01-03")
        attempts = [pool.submit(publish_at, monitor, "2024-01-03") for _ in range(3)]
        assert stalled.wait(60)
        with Job(monitor) as job:
            score(job, job.instant("2024-01-04"))  # history takes writes meanwhile
        errors = [attempt.exception() for attempt in attempts]
        over.set()
        publish_at(make_monitor({"tracking_uri": address}), "2024-01-04")

    assert all(isinstance(error, UnavailableError) and "no answer in 3 s" in str(error) for error in errors)
    assert [run.info.status for run in runs_of(client, monitor.name)] == ["FINISHED"] * 2


def test_one_publisher_at_a_time_holds_up_no_writer_of_history(tmp_path, database_url):
    monitor = daily_monitor(tmp_path, history=database_url)

    def give_up():
        raise TimeoutError

    with Job(monitor) as first, Job(monitor) as second:
        with first.history.exclusive(monitor.name, "publish", give_up):
            score(second, second.instant("2024-01-02"))
            with pytest.raises(TimeoutError), second.history.exclusive(monitor.name, "publish", give_up):
                pass
        with second.history.exclusive(monitor.name, "publish", lambda: None):
            assert len(stored_scores(monitor)) == 5


@pytest.mark.parametrize(
    ("in_uri", "section", "header"),
    [
        (f"ada:{quote(PASSWORD, safe='')}@", {}, BASIC),
        (f"ada:{PASSWORD}@", {}, BASIC),
        ("", {"username": "ada", "password": PASSWORD}, BASIC),
        ("", {"token": PASSWORD}, f"Bearer {PASSWORD}"),
    ],
    ids=["encoded", "raw", "password", "token"],
)
def test_credentials_reach_the_server_and_nothing_else(
    make_monitor, client, server, tmp_path, monkeypatch, caplog, capfd, in_uri, section, header
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "someone")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "else")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///the-callers.db")
    monkeypatch.chdir(tmp_path)
    environment = dict(os.environ)
    with proxy(server, before=lambda request: None if request.headers["Authorization"] == header else 401) as address:
        with pytest.raises(SettingsError, match="refused access"):
            fsops.run(make_monitor({"tracking_uri": address}), "2024-01-02", select=False)
        monitor = make_monitor({"tracking_uri": address.replace("//", f"//{in_uri}"), **section})
        publication = publish_at(monitor, "2024-01-02")
        run = client.get_run(publication.run_id)
        files = [artifact(client, run, file.path) for file in client.list_artifacts(run.info.run_id)]

    assert dict(os.environ) == environment
    assert (mlflow.get_tracking_uri(), mlflow.active_run()) == ("sqlite:///the-callers.db", None)
    assert not list(tmp_path.glob("the-callers.db")) + list(tmp_path.glob("mlruns"))
    history = (tmp_path / "history.db").read_bytes().decode("latin-1")
    seen = "".join([*files, str(run), str(publication), repr(monitor), caplog.text, *capfd.readouterr(), history])
    assert "w%rd" not in seen
    assert "w%25rd" not in seen
