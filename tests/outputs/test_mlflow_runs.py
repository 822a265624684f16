import csv
import io
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from mlflow import pyfunc

import fsops
from fsops.errors import InputError, SettingsError
from fsops.pipeline.job import Job
from fsops.pipeline.links import review_link
from fsops.settings.mlflow import MlflowSettings
from tests.support.mlflow import artifact, models_of, runs_of, tracking_at
from tests.support.publishing import prepare, proxy, publish_at
from tests.support.tables import daily_monitor, daily_rows
from tests.support.webhook import webhook_server


def curve(client, run):
    return [(point.step, point.value) for point in client.get_metric_history(run.info.run_id, "search_score")]


def test_a_run_holds_settings_features_scores_curve_report_and_model(make_monitor, client, server):
    rows = daily_rows().drop(columns="flips")
    rows.loc[rows["ts"] >= "2024-01-05", "noise"] += 3
    monitor = make_monitor(rows=rows, selection={"n_features": 3})
    result = fsops.run(monitor, "2024-01-06")

    (run,) = runs_of(client, monitor.name)
    assert (run.info.run_name, run.info.status) == (
        f"{monitor.name} 2024-01-05 (1 open incident, new selection)",
        "FINISHED",
    )
    page = f"{server}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
    assert result.publication.url == f"{page}?workflowType=machine_learning"
    assert json.loads(json.dumps(asdict(result.publication)))["run_id"] == run.info.run_id
    assert run.data.params["selection.n_features"] == "3"
    assert run.data.tags["fsops.window_end"] == "2024-01-06T00:00:00+00:00"
    assert "strong" in run.data.tags["mlflow.note.content"]
    assert run.data.metrics["score"] == result.selection.score
    assert run.data.metrics["alerts"] == len(result.alerts)
    assert curve(client, run) == [(step.size, step.score) for step in result.selection.curve]
    assert json.loads(artifact(client, run, "features.json")) == result.selected
    assert artifact(client, run, "report.html") == result.to_html()
    scores = pd.read_csv(io.StringIO(artifact(client, run, "scores.csv")), index_col="feature")
    np.testing.assert_allclose(scores["fges"], result.scores["fges"], rtol=1e-12)
    (model,) = models_of(client, run)
    assert [(metric.key, metric.value) for metric in model.metrics] == [("score", result.selection.score)]

    rows = daily_rows(seed=1)
    with tracking_at(server):
        for uri in (result.publication.model_uri, f"runs:/{run.info.run_id}/model"):
            assert (pyfunc.load_model(uri).predict(rows) == rows["y"]).mean() > 0.8


@pytest.mark.parametrize("estimator", [None, "sklearn.linear_model.LogisticRegression"])
def test_the_model_takes_raw_rows_with_nulls_and_unseen_categories(make_monitor, server, estimator):
    rows = daily_rows(days=3)
    rows = rows.assign(
        y=rows["y"].map({0: "no", 1: "yes"}),
        visits=np.arange(len(rows)) % 7,
        member=rows["noise"] > 0,
        tier=rows["shop"].astype("category"),
        wait=pd.to_timedelta(rows["weak"], "s"),
    )
    features = ("strong", "shop", "visits", "member", "tier", "wait")
    monitor = make_monitor(rows=rows, selection={"estimator": estimator})
    prepare(monitor, "2024-01-04", features)
    with tracking_at(server):
        model = pyfunc.load_model(publish_at(monitor, "2024-01-04").model_uri)

    assert model.metadata.get_input_schema().input_names() == list(features)
    clear = rows[abs(rows["strong"] - 1) > 2.5]
    expected = np.where(clear["strong"] > 1, "yes", "no")
    for variant in (
        clear,
        clear[list(features)[::-1]],
        clear.convert_dtypes(),
        clear.assign(shop="never seen", tier="neither", visits=clear["visits"].astype(float)),
        clear.assign(**dict.fromkeys(features[1:], None)),
        clear.assign(**dict.fromkeys(features[1:], np.nan)),
    ):
        assert (model.predict(variant) == expected).mean() > 0.97
    assert set(model.predict(clear.assign(strong=None))) <= {"no", "yes"}


def test_a_retry_finds_its_run_and_writes_nothing(make_monitor, client, server):
    requests = []
    with proxy(server, after=requests.append) as address:
        prepare(monitor := make_monitor({"tracking_uri": address}), "2024-01-04")
        first = publish_at(monitor, "2024-01-04")
        requests.clear()
        again = publish_at(monitor, "2024-01-04")

    assert again == first
    assert [request.path for request in requests if request.command != "GET" and "search" not in request.path] == []
    assert len(runs_of(client, monitor.name)) == 1


def test_another_selection_updates_the_run_and_other_settings_replace_it(make_monitor, client):
    monitor = make_monitor()
    prepare(monitor, "2024-01-04", ("strong",))
    first = publish_at(monitor, "2024-01-04")
    prepare(monitor, "2024-01-04", ("strong", "shop"))
    second = publish_at(monitor, "2024-01-04")

    (run,) = runs_of(client, monitor.name)
    assert run.info.run_id == first.run_id
    assert json.loads(artifact(client, run, "features.json")) == ["strong", "shop"]
    assert [size for size, _ in curve(client, run)] == [1, 2]
    assert [model.model_uri for model in models_of(client, run)] == [second.model_uri] != [first.model_uri]

    prepare(edited := make_monitor(selection={"max_rows": 2000}), "2024-01-04")
    third = publish_at(edited, "2024-01-04")
    assert [run.info.run_id for run in runs_of(client, monitor.name)] == [third.run_id] != [first.run_id]


def test_late_labels_bring_earlier_runs_up_to_date_and_a_replay_takes_nothing_back(make_monitor, client):
    monitor = make_monitor(windows={"label_delay": "2d"})
    prepare(monitor, "2024-01-05")
    early = publish_at(monitor, "2024-01-05")
    run = client.get_run(early.run_id)
    assert run.data.tags["fsops.labels"] == "awaited"
    assert not {"score", "labelled_rows"} & set(run.data.metrics)
    assert not models_of(client, run)

    prepare(monitor, "2024-01-07")
    late = publish_at(monitor, "2024-01-07")
    publish_at(monitor, "2024-01-05")
    run = client.get_run(early.run_id)
    assert (run.data.tags["fsops.labels"], run.data.metrics["score"]) == ("complete", 0.9)
    assert [model.model_uri for model in models_of(client, run)] == [late.model_uri]
    assert [run.data.tags["fsops.window_start"][5:10] for run in runs_of(client, monitor.name)] == [
        "01-02",
        "01-04",
        "01-06",
    ]


def test_a_backfill_never_moves_the_alias_backwards(make_monitor, client, server):
    monitor = make_monitor({"registered_model": "it's a shop", "alias": "champion"})
    holders = []
    for as_of in ("2024-01-04", "2024-01-03", "2024-01-03", "2024-01-05"):
        prepare(monitor, as_of)
        publish_at(monitor, as_of)
        holders.append(client.get_model_version_by_alias("it's a shop", "champion").tags["fsops.window_end"][:10])

    assert holders == ["2024-01-04", "2024-01-04", "2024-01-04", "2024-01-05"]
    assert client.get_registered_model("it's a shop").aliases == {"champion": "3"}
    with tracking_at(server):
        assert len(pyfunc.load_model("models:/it's a shop@champion").predict(daily_rows(days=1))) == 400


def test_a_list_that_is_worse_than_the_one_in_use_is_registered_without_the_alias(make_monitor, client):
    monitor = make_monitor({"registered_model": "no worse", "alias": "champion"})
    for as_of, no_worse in (("2024-01-03", True), ("2024-01-04", False)):
        prepare(monitor, as_of, no_worse=no_worse)
        assert publish_at(monitor, as_of).model_uri
    assert client.get_registered_model("no worse").aliases == {"champion": "1"}


def test_odd_names_come_back_exact_and_add_no_metric_keys(make_monitor, client):
    odd = ("a%b", "a@b", "a/b", "f[0]", "价格", "=1+1", "`<b>x</b>`\n# [a](http://b)", "n" * 300)
    rows = daily_rows(days=2)
    wide = rows.join(pd.DataFrame(dict.fromkeys([*odd, *map(str, range(200))], rows["weak"])))
    runs = []
    for monitor in (lambda: make_monitor(rows=rows), lambda: make_monitor(rows=wide, name='it\'s `odd` "100%"')):
        prepare(monitor := monitor(), "2024-01-03", odd if runs else ("strong",))
        runs.append(client.get_run(publish_at(monitor, "2024-01-03").run_id))
    narrow, run = runs

    assert run.data.metrics.keys() == narrow.data.metrics.keys()
    assert json.loads(artifact(client, run, "features.json")) == list(odd)
    names = {row["feature"] for row in csv.DictReader(io.StringIO(artifact(client, run, "scores.csv")))}
    assert names >= {*odd, "'=1+1"} - {"=1+1"}
    assert "=1+1" not in names
    spans = run.data.tags["mlflow.note.content"].split("`")[1::2]
    assert any("'<b>x</b>' # [a](http://b)" in span for span in spans)


def test_what_was_not_measured_is_left_out(make_monitor, client):
    monitor = make_monitor(source={"label": None})
    run = client.get_run(fsops.run(monitor, "2024-01-02").publication.run_id)
    assert not {"median_psi", "score", "labelled_rows", "search_score"} & set(run.data.metrics)
    assert run.data.metrics["rows"] == 400


def test_the_review_link_needs_no_server_and_holds_no_secret(make_monitor, server):
    monitor = make_monitor()
    offline = make_monitor({"tracking_uri": "https://ada:p@ss/w0rd@mlflow.invalid/base/"})

    def link(as_of):
        with Job(offline) as job:
            return review_link(job, offline.windows.current(job.instant(as_of)))

    search = f"experimentSearchFilter={monitor.name}&workflowType=machine_learning"
    assert link("2024-01-02") == f"https://mlflow.invalid/base/#/experiments?{search}"
    published = fsops.run(monitor, "2024-01-02", select=False).publication
    assert link("2024-01-02") == published.url.replace(server, "https://mlflow.invalid/base")
    assert link("2024-01-03") == link("2024-01-02").rpartition("/")[0] + "?workflowType=machine_learning"


def test_a_message_links_to_the_report_of_the_one_run_that_its_window_gets(make_monitor, client):
    with webhook_server() as hook:
        monitor = make_monitor(alerts={"webhook": hook.url, "features": {"strong": {"max": 0}}})
        published = fsops.run(monitor, "2024-01-03", select=False).publication
    assert hook.posts[0]["review_url"] == published.url.replace("?", "/artifacts/report.html?")
    (run,) = client.search_runs([client.get_experiment_by_name(monitor.name).experiment_id])
    assert (run.info.status, run.info.run_name) == ("FINISHED", f"{monitor.name} 2024-01-02 (2 open incidents)")
    assert "**What is broken, and what does it cost? 2 incidents.**" in run.data.tags["mlflow.note.content"]


def test_a_message_goes_out_while_mlflow_stalls(make_monitor):
    with webhook_server() as hook, webhook_server() as stalled:
        stalled.answering.clear()
        mlflow = {"tracking_uri": stalled.url, "timeout_seconds": 1}
        monitor = make_monitor(mlflow, alerts={"webhook": hook.url, "features": {"strong": {"max": 0}}})
        with pytest.raises(fsops.UnavailableError, match="not logged to MLflow yet"):
            fsops.run(monitor, "2024-01-03", select=False)
    assert "experimentSearchFilter" in hook.posts[0]["review_url"]


def test_a_deleted_run_is_made_anew_and_a_deleted_experiment_is_explained(make_monitor, client):
    monitor = make_monitor()
    first = fsops.run(monitor, "2024-01-02", select=False).publication
    client.delete_run(first.run_id)
    assert publish_at(monitor, "2024-01-02").run_id != first.run_id
    client.delete_experiment(client.get_experiment_by_name(monitor.name).experiment_id)
    with pytest.raises(SettingsError, match=r"was deleted.*Restore it"):
        publish_at(monitor, "2024-01-02")


@pytest.mark.parametrize(
    ("section", "error", "message"),
    [
        ({}, SettingsError, "There is no mlflow.tracking_uri"),
        ({"conn_id": "mlflow"}, SettingsError, "only inside Airflow"),
        ({"tracking_uri": "./mlruns"}, SettingsError, "neither a server nor a database"),
        ({"tracking_uri": "localhost:5000"}, SettingsError, "neither a server nor a database"),
        ({"tracking_uri": "sqlite://"}, SettingsError, "names no file"),
        ({"tracking_uri": "sqlite:///unused.db"}, InputError, "Score that window first"),
    ],
)
def test_what_cannot_be_published_is_explained(tmp_path, monkeypatch, section, error, message):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(error, match=message):
        publish_at(daily_monitor(tmp_path, mlflow=section), "2024-01-02")


@pytest.mark.parametrize(
    ("section", "message"),
    [({"alias": "champion"}, "Add registered_model"), ({"registered_model": "m", "alias": "v1"}, "reserves")],
)
def test_an_alias_that_cannot_work_is_refused(section, message):
    with pytest.raises(SettingsError, match=message):
        MlflowSettings(**section)
