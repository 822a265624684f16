"""Faults of a watched model, of its predictions and of the labels that judge it."""

import mlflow
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import get_scorer, r2_score, roc_auc_score

import fsops
from fsops.outputs.answers import answers
from tests.support.loans import FEATURES, fitted, loans
from tests.support.watched import MODEL, auc, changed_relation, day, days, run, save, stored

NUMBERS = ["income", "debt", "age"]


def replay(monitor, first, last):
    return fsops.backfill(monitor, day(first), day(last + 1), select=False)


def health(result):
    return answers(result.situation)["health"].headline


def strict(rows, features=NUMBERS):
    return LogisticRegression(max_iter=500).fit(rows[features], rows["label"])


@pytest.mark.parametrize(("placeholder", "every"), [(-9999, 200), (1e9, 20)])
def test_a_placeholder_among_predicted_numbers_is_sent_and_left_out(watch, placeholder, every):
    table = days(4, rows=800)
    table["p"] = table["income"] / 7 - table["debt"]
    table["label"] = table["p"] + np.random.default_rng(0).standard_normal(len(table))
    is_right = table.index % every > 0
    table["p"] = table["p"].where(is_right, placeholder)
    for number, result in enumerate(replay(watch(table), 1, 3), 1):
        rows = table[is_right & (table["ts"] == day(number))]
        assert result.performance.realised == pytest.approx(r2_score(rows["label"], rows["p"]))
        assert not result.performance.worth_retraining
        (incident,) = result.incidents
        assert f"impossible in {800 // every} rows" in incident.summary


def test_a_model_that_extrapolates_is_scored_on_it_and_is_not_called_all_right(watch):
    table = days(3, rows=800)
    table["label"] = table["income"] + np.random.default_rng(0).standard_normal(len(table))
    table["p"] = table["income"].where(table.index % 200 > 0, table["income"] * 100)
    result = run(watch(table), 2)
    assert result.performance.realised < -100
    assert health(result) == "No, a constant would score as well"


@pytest.mark.parametrize("with_logged", [False, True])
def test_rows_that_the_model_refuses_spoil_only_their_own_window(watch, tmp_path, with_logged):
    model, table = strict(loans()), days(8, rows=800, day4=changed_relation)
    table["p"] = model.predict_proba(table[NUMBERS])[:, 1]
    table.loc[[2400, 2700, 3100], "debt"] = np.nan
    settings = {"uri": save(model, tmp_path / "model"), "prediction": "p" if with_logged else ()}
    monitor, failures = watch(table, "2d", model=settings, features={"exclude": "p"}), {}
    for number in range(2, 8):
        try:
            run(monitor, number)
        except fsops.InputError as error:
            failures[number] = str(error)
    assert list(failures) == [3]
    assert "Values are missing in debt" in failures[3]
    assert any("In 2024-01-04: The model raised ValueError" in note for note in run(monitor, 5).notes)
    found = stored(monitor).set_index("window_start")
    assert found.loc[day(4).tz_localize("UTC"), "realised"] == pytest.approx(auc(table, 4))
    assert found["estimated"][-4:].notna().all()
    assert fsops.History(monitor.history.url).incidents("loans")["summary"].str.contains("AUC fell").any()


def test_a_new_version_is_not_failed_by_older_rows_that_lack_its_new_column(watch, tmp_path):
    uri, table = f"sqlite:///{tmp_path}/mlflow.db", days(7, rows=500).drop(columns="p")
    table["debt"] = table["debt"].where(table["ts"] >= day(3))
    client = mlflow.MlflowClient(uri, uri)
    client.create_registered_model("loans")
    source = save(strict(loans()), tmp_path / "model")
    client.create_model_version("loans", source, tags={"trained_until": f"{day(3):%Y-%m-%d}"})
    results = replay(watch(table, "1d", model={"uri": "models:/loans/1"}, mlflow={"tracking_uri": uri}), 3, 6)
    assert results[0].performance.why_not_estimated in ("trained_on", "no_labels")
    assert results[-1].performance.estimated == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("stray", [-1, 2, 99])
@pytest.mark.parametrize("given", ["uri", "chances", "classes", "nothing"])
def test_a_stray_label_is_named_and_changes_neither_metric_nor_score(watch, tmp_path, given, stray):
    table = days(3, rows=600).assign(label=lambda rows: (rows["label"] == "yes").astype(int))
    table["p"] = table["p"].round().astype(int) if given == "classes" else table["p"]
    model = {"prediction": "p", "metric": "roc_auc"} if given != "nothing" else {}
    if given == "uri":
        model = {"uri": save(fitted(loans().assign(label=lambda rows: (rows["label"] == "yes") * 1)), tmp_path / "m")}
    table.loc[1799, "label"] = stray
    result, rows = run(watch(table, model=model, features={"exclude": "p"}), 2), table[1200:1799]
    assert (result.performance.metric, result.incidents) == ("roc_auc", [])
    assert any(f"The label is '{stray}' in 1 row of 2024-01-03" in note for note in result.notes)
    if given != "nothing":
        assert result.performance.realised == pytest.approx(roc_auc_score(rows["label"], rows["p"]))


def test_many_labels_of_a_third_class_do_not_turn_chances_into_numbers():
    table = days(2, rows=600).assign(label=lambda rows: (rows["label"] == "yes").astype(int))
    table.loc[1100:, "label"] = -1
    with pytest.raises(fsops.InputError, match=r"The label has 3 classes \(-1, 0, 1\)"):
        fsops.estimate(table[:600], table[600:], "label", prediction="p")


def test_small_expected_counts_are_numbers():
    table = days(2).assign(p=lambda rows: rows["p"] / 3)
    table["label"] = np.random.default_rng(0).poisson(table["p"])
    assert fsops.estimate(table[:1500], table[1500:], "label", prediction="p").metric == "r2"


def test_classes_that_were_numbered_for_training_are_matched_in_order():
    model = fitted(loans().assign(label=lambda rows: (rows["label"] == "yes") * 1))
    table = days(2).assign(label=lambda rows: (rows["label"] == "yes") + 1)
    found = fsops.estimate(table[:1500], table[1500:], "label", model=model)
    assert found.realised == pytest.approx(roc_auc_score(table["label"][1500:], table["p"][1500:]))
    assert not found.worth_retraining


def test_classes_that_only_overlap_are_refused():
    table = days(2).replace({"label": {"no": "declined"}})
    with pytest.raises(fsops.InputError, match="classes no, yes, but the label has declined, yes"):
        fsops.estimate(table[:1500], table[1500:], "label", model=MODEL, features=FEATURES)


@pytest.mark.parametrize("metric", [None, "f1"])
@pytest.mark.parametrize("delay", ["0", "1d"])
def test_chances_of_the_other_class_are_one_incident_until_the_class_is_set(watch, delay, metric):
    model = {"prediction": "p", "metric": metric}
    table = days(5, rows=600).assign(p=lambda rows: 1 - rows["p"])
    results = replay(watch(table, delay, model=model), 2, 4)
    assert len({incident.id for result in results for incident in result.incidents}) == 1
    for result in results:
        assert "set scoring.positive" in result.incidents[0].summary
        assert (health(result), result.performance.worth_retraining) == ("No, it ranks the rows backwards", False)
    mended = run(watch(table, delay, model=model, scoring={"positive": "no"}), 4)
    assert mended.performance.score > 0.65
    assert mended.incidents == []


def test_predictions_that_go_missing_little_by_little_are_one_incident(watch, database_url):
    table = days(9, rows=800)
    lost = 0.03 * ((table["ts"] - day(2)).dt.days.clip(0)) * (table["ts"] < day(8))
    table["p"] = table["p"].mask(table.index % 100 < 100 * lost)
    *results, mended = replay(watch(table, history={"url": database_url}), 1, 8)
    assert [len(result.incidents) for result in results] == [0, 0, 0, 1, 1, 1, 1]
    assert len({incident.id for result in results for incident in result.incidents}) == 1
    assert "missing in more and more rows (0% -> 15%)" in results[-1].incidents[0].summary
    assert mended.incidents == []


def test_predictions_that_were_always_logged_in_part_open_nothing(watch):
    table = days(6, rows=800)
    table["p"] = table["p"].mask(np.random.default_rng(0).random(len(table)) < 0.4)
    assert not any(result.incidents for result in replay(watch(table, segments=["plan"]), 1, 5))


@pytest.mark.parametrize("every", [30, 5])
def test_a_segment_that_loses_its_predictions_is_named(watch, every):
    table = days(4).assign(shop=lambda rows: np.where(rows.index % every, "old", "kiosk"))
    table["p"] = table["p"].mask((table["shop"] == "kiosk") & (table["ts"] == day(3)))
    (incident,) = replay(watch(table, segments=["shop"]), 1, 3)[-1].incidents
    assert "shop=kiosk (100%)" in incident.summary


def test_advice_says_when_a_break_elsewhere_holds_the_event_back(watch):
    table = days(5, day3=changed_relation, day4=changed_relation)
    table["noise"] = table["noise"].mask(table["ts"] == day(4))
    table["label"] = table["label"].mask((table["ts"] >= day(3)) & (table["plan"] == "trial"), "yes")
    result = replay(watch(table, model={"prediction": "p", "features": FEATURES[:-1]}), 2, 4)[-1]
    assert result.performance.worth_retraining
    assert answers(result.situation)["advice"].lines[-1].endswith("until you mend or accept the fault in noise.")


@pytest.mark.parametrize(("metric", "offset"), [("recall", 1.3), ("recall", -1), ("precision", 1.3), ("f1", 1.3)])
def test_a_threshold_that_moves_by_chance_is_no_reason_to_retrain(watch, metric, offset):
    table = days(12, rows=1000)
    table["p"] = 1 / (1 + np.exp(offset - 0.15 * (table["income"] - 50) + 0.6 * table["debt"]))
    table["label"] = (np.random.default_rng(0).random(len(table)) < table["p"]).astype(int)
    results = replay(watch(table, model={"prediction": "p", "metric": metric}), 1, 11)
    assert not any(result.performance.worth_retraining for result in results)


@pytest.mark.parametrize("metric", ["recall", "precision", "f1", "accuracy"])
def test_a_changed_relation_is_a_reason_to_retrain_under_a_threshold_too(metric):
    table = days(2, day0=changed_relation, day1=changed_relation)
    assert fsops.estimate(table[:1500], table[1500:], "label", prediction="p", metric=metric).worth_retraining


@pytest.mark.parametrize("label", ["two", "many"])
@pytest.mark.parametrize(("effect", "is_advised"), [(1.5, False), (-0.5, True)])
def test_logged_classes_are_compared_with_a_refits_classes(label, effect, is_advised):
    table = loans(6000, 1, label, income_effect=effect)
    table["p"] = fitted(loans(10_000, label=label)).predict(table[FEATURES])
    found = fsops.estimate(table[:3000], table[3000:], "label", prediction="p")
    assert (found.worth_retraining, found.calibration_error) == (is_advised, None)


@pytest.mark.parametrize("spoil", [lambda p: 0.5, lambda p: p.mask(p.index % 10 < 6)])
@pytest.mark.parametrize("accepted", [lambda p: p.mask(p.index % 200 == 0, -1), lambda p: p.mask(p.index % 10 == 0)])
def test_an_accepted_fault_of_the_predictions_hides_no_worse_one(watch, accepted, spoil):
    table = days(5, rows=800)
    table.loc[1600:, "p"] = accepted(table["p"][1600:])
    table.loc[3200:, "p"] = spoil(table["p"][3200:])
    monitor = watch(table)
    (incident,) = replay(monitor, 1, 2)[-1].incidents
    fsops.accept(monitor, incident.id)
    assert [len(run(monitor, number).incidents) for number in (3, 4)] == [0, 1]


def test_windows_keep_their_version_when_its_columns_are_excluded_with_a_deployment(watch, tmp_path):
    uri, table = f"sqlite:///{tmp_path}/mlflow.db", days(6, rows=800)
    client = mlflow.MlflowClient(uri, uri)
    client.create_registered_model("loans")
    for model, exclude, numbers in ((MODEL, [], (2, 3)), (strict(loans(), NUMBERS[1:]), ["income"], (4, 5))):
        version = client.create_model_version("loans", save(model, tmp_path / str(numbers[0]))).version
        client.set_registered_model_alias("loans", "champion", version)
        settings = {"model": {"uri": "models:/loans@champion"}, "mlflow": {"tracking_uri": uri}}
        monitor = watch(table, "1d", features={"exclude": ["p", *exclude]}, **settings)
        result = [run(monitor, number) for number in numbers][-1]
    found = stored(monitor)
    assert "".join(found["model_version"]) == "111122"
    assert list(found["realised"][:4]) == pytest.approx([auc(table, number) for number in range(4)])
    assert answers(result.situation)["advice"].headline.startswith("Go back to version 1")


def test_a_first_run_passes_though_the_logging_began_after_its_first_windows(watch):
    table = days(6, rows=500)
    result = run(watch(table.assign(p=table["p"].where(table["ts"] >= day(3)))), 5)
    assert (result.incidents, result.performance.realised) == ([], pytest.approx(auc(table, 5)))


def with_rare_class_and_strays():
    """Of the classes 1 to 4, the last is rarer than the stray 9."""
    table = loans(6000, label="number")
    table["label"] = np.digitize(table["label"], table["label"].quantile([0.4, 0.7, 0.993])) + 1
    model = LogisticRegression(max_iter=2000).fit(table[NUMBERS], table["label"] - 1)
    table[["p_1", "p_2", "p_3", "p_4"]] = model.predict_proba(table[NUMBERS])
    return model, table.assign(label=table["label"].mask(table.index % 100 == 0, 9))


@pytest.mark.filterwarnings("ignore:The label is")
@pytest.mark.parametrize("given", ["model", "columns", "chance"])
def test_a_rare_class_is_not_taken_for_a_stray(given):
    model, table = with_rare_class_and_strays()
    columns = ["p_1", "p_2", "p_3", "p_4"]
    rows = table[3000:].query("label != 9")
    expected = roc_auc_score(rows["label"], rows[columns], multi_class="ovr")
    if given == "chance":
        table["label"] = table["label"].map({4: "yes", 9: "pending"}).fillna("no")
        expected = roc_auc_score(rows["label"] == 4, rows["p_4"])
    settings = {"model": model} if given == "model" else {"prediction": columns if given == "columns" else "p_4"}
    assert fsops.estimate(table[:3000], table[3000:], "label", **settings).realised == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:The label is")
@pytest.mark.parametrize(("label", "metric", "strays"), [("many", "f1_macro", 1), ("two", "f1", 6)])
def test_strays_are_left_out_beside_logged_classes(label, metric, strays):
    table = loans(2000, 1, label)
    table["p"] = fitted(loans(label=label)).predict(table[FEATURES])
    expected = fsops.estimate(table[:1000], table[1000:-strays], "label", prediction="p", metric=metric).realised
    table.loc[2000 - strays :, "label"] = "unknown"
    assert fsops.estimate(table[:1000], table[1000:], "label", prediction="p", metric=metric).realised == expected


@pytest.mark.parametrize("metric", ["neg_mean_poisson_deviance", "neg_mean_squared_log_error"])
def test_a_metric_for_counts_refuses_only_the_users_own_negative_predictions(metric):
    table = loans(3000, label="number")
    table["label"] = np.random.default_rng(0).poisson(np.exp(table["label"] / 2))
    model = PoissonRegressor().fit(table[NUMBERS], table["label"])
    reference, current = table[:1500], table[1500:].assign(debt=0.0)
    found = fsops.estimate(reference, current, "label", model=model, metric=metric)
    assert found.realised == pytest.approx(get_scorer(metric)(model, current[NUMBERS], current["label"]))
    assert found.low < found.realised < found.high
    flat = table.assign(p=table["label"].mean() + table["noise"] / 100)
    assert fsops.estimate(flat[:1500], flat[1500:], "label", prediction="p", metric=metric).worth_retraining
    with pytest.raises(fsops.SettingsError, match="cannot score this model"):
        fsops.estimate(reference, table[1500:], "label", prediction="debt", metric=metric)


@pytest.mark.filterwarnings("ignore:The (model's )?prediction")
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_a_negative_placeholder_beside_prices_is_left_out(share):
    table = loans(2000, label="number").eval("p = 6000 * income").eval("label = p + 20000 * debt")
    is_right = (table.index < 1000) | (table.index % 100 >= 100 * share)
    table["p"] = table["p"].where(is_right, -9999)
    found, rows = fsops.estimate(table[:1000], table[1000:], "label", prediction="p"), table[is_right][1000:]
    assert found.realised == pytest.approx(r2_score(rows["label"], rows["p"]))


def test_a_column_of_chances_may_be_for_a_class_that_has_not_come():
    table = with_rare_class_and_strays()[1].query("label < 4")
    found = fsops.estimate(table[:3000], table[3000:], "label", prediction=["p_1", "p_2", "p_3", "p_4"])
    each = [roc_auc_score(table["label"][3000:] == at, table[f"p_{at}"][3000:]) for at in (1, 2, 3)]
    assert found.realised == pytest.approx(np.mean(each))
