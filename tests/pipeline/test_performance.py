import re
from collections import Counter

import mlflow
import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from sklearn.metrics import r2_score

import fsops
from fsops.outputs.answers import answers
from fsops.pipeline.alert import alert as send_alerts
from fsops.pipeline.job import Job
from fsops.pipeline.review import situation
from fsops.pipeline.score import score
from fsops.sources.files.source import FileSource
from tests.support.loans import FEATURES, fitted, loans
from tests.support.watched import MODEL, auc, changed_relation, day, days, outage, run, save, stored


def test_the_estimate_is_kept_beside_the_score_that_comes_later(watch, database_url):
    table = days(6)
    monitor = watch(table, "2d", history={"url": database_url})
    early = run(monitor, 3)
    assert "p" not in early.scores.index
    assert early.performance.realised is None
    assert early.performance.low < auc(table, 3) < early.performance.high
    run(monitor, 5)
    assert run(monitor, 3).performance.realised is None
    row = stored(monitor).set_index("window_start").loc[day(3).tz_localize("UTC")]
    assert (row["estimated"], row["realised"]) == pytest.approx((early.performance.estimated, auc(table, 3)))
    assert row["reference"] == pytest.approx(early.performance.reference)


def test_a_lasting_outage_keeps_its_cost_and_the_estimate_recovers_with_the_feature(watch):
    table = days(8, day4=outage, day5=outage, day6=outage)
    monitor = watch(table, "1d")
    results = fsops.backfill(monitor, day(3), day(8), select=False)
    for number, result in enumerate(results, 3):
        found = result.performance
        assert found.estimated == pytest.approx(auc(table, number), abs=0.05)
        assert found.broken == (("income",) if 4 <= number <= 6 else ())
        assert (found.costs.get("income", 0) > 0.1) == (4 <= number <= 6)
        assert not found.worth_retraining
    assert f"Broken features cost it: income {results[1].performance.cost_of_breaks:.3f}." in repr(results[1])


def shuffled_labels(rows, seed):
    table = loans(rows, seed)
    return table.assign(label=table["label"].mask(table.index % 5 > 0, loans(rows, seed + 99)["label"]))


@pytest.mark.parametrize(("delay", "model"), [("0", {"prediction": "p"}), ("1d", {"prediction": "p"}), ("1d", {})])
def test_a_fault_costs_in_full_after_one_bad_window(watch, delay, model):
    table = days(9, rows=1000, day7=shuffled_labels, day8=outage)
    monitor = watch(table if model else table.drop(columns="p"), delay, model=model)
    found = fsops.backfill(monitor, day(2), day(9), select=False)[-1].performance
    assert found.cost_of_breaks == pytest.approx(auc(days(9, rows=1000), 8) - auc(table, 8), rel=0.25 if model else 0.4)


@pytest.mark.parametrize("delay", ["0", "1d"])
def test_a_fault_that_no_break_names_keeps_its_cost_until_it_is_mended(watch, monkeypatch, delay):
    def with_twin(rows, seed):
        return loans(rows, seed).eval("twin = income + 3 * noise")

    def partly_shuffled(rows, seed):
        table = with_twin(rows, seed)
        return table.assign(income=table["income"].mask(table.index % 5 < 2, loans(rows, seed + 99)["income"]))

    monkeypatch.setattr("fsops.pipeline.performance.window_breaks", lambda *_: [])
    table = days(8, **{f"day{at}": partly_shuffled if 3 <= at <= 6 else with_twin for at in range(8)})
    *during, after = (each.performance for each in fsops.backfill(watch(table, delay), day(3), day(8), select=False))
    loss = np.mean([auc(days(8), number) - auc(table, number) for number in range(3, 7)])
    for found in during:
        assert found.costs["income"] == pytest.approx(loss, rel=0.3)
        assert (found.blame.index[0], found.broken) == ("income", ())
    assert after.costs.get("income", 0) < 0.01


def with_close_twin(rows, seed):
    return loans(rows, seed).eval("twin = income + noise")


def shuffled_income(fifths, shift=0):
    def make(rows, seed):
        table = with_close_twin(rows, seed)
        table["income"] = table["income"].mask(table.index % 5 < fifths, loans(rows, seed + 99)["income"])
        return table.assign(income=table["income"] + shift, twin=table["twin"] + shift)

    return make


def test_a_fault_keeps_its_cost_when_a_new_season_begins(watch, monkeypatch):
    monkeypatch.setattr("fsops.pipeline.performance.window_breaks", lambda *_: [])
    by_day = {f"day{at}": shuffled_income(1, 5 * (at - 3)) if at > 2 else with_close_twin for at in range(7)}
    table = days(7, rows=1000, **by_day)
    first, *later = (each.performance for each in fsops.backfill(watch(table, "1d"), day(3), day(7), select=False))
    assert [found.costs["income"] for found in later] == pytest.approx([first.costs["income"]] * 3, rel=0.4)


@pytest.mark.parametrize("delay", ["0", "1d"])
def test_no_estimate_rests_on_a_fault_that_no_break_named_once_it_is_mended(watch, monkeypatch, delay):
    monkeypatch.setattr("fsops.pipeline.performance.window_breaks", lambda *_: [])
    table = days(6, rows=1000, **{f"day{at}": with_close_twin for at in range(6)} | {"day4": shuffled_income(2)})
    *_, faulty, result = fsops.backfill(watch(table, delay), day(2), day(6), select=False)
    assert (faulty.performance.blame.index[0], faulty.performance.prediction_fault) == ("income", None)
    assert result.performance.reference == pytest.approx(auc(table, 3))
    assert result.performance.estimated == pytest.approx(auc(table, 5), abs=0.03)
    assert "expected_fall" not in {alert.check for alert in result.alerts}


@pytest.mark.parametrize("delay", ["0", "1d"])
def test_the_interval_reaches_both_levels_until_labels_show_that_a_fall_has_passed(watch, delay):
    table = days(7, rows=1000, day4=shuffled_labels)
    *_, unknown, known = (
        each.performance for each in fsops.backfill(watch(table, delay), day(2), day(7), select=False)
    )
    assert unknown.low < auc(table, 4) < auc(table, 5) < unknown.high
    assert known.reference == pytest.approx(auc(table, 5))


def test_one_upheaval_does_not_widen_the_later_intervals_much(watch, tmp_path):
    def half_width(fourth, name):
        monitor = watch(days(10, rows=1000, day4=fourth), "1d", history={"url": f"sqlite:///{tmp_path}/{name}.db"})
        found = fsops.backfill(monitor, day(2), day(10), select=False)[-1].performance
        return found.estimated - found.low

    assert half_width(shuffled_labels, "a") < 2.5 * half_width(loans, "b")


def test_one_fault_has_one_cost_wherever_it_is_shown(watch):
    def two_outages(rows, seed):
        return outage(rows, seed).assign(debt=np.nan)

    table = days(3, day2=two_outages)
    result = run(watch(table, "1d"), 2)
    found, (incident,) = result.performance, result.incidents
    assert incident.cost == pytest.approx(found.cost_of_breaks) == found.costs["income"] + found.costs["debt"]
    assert incident.cost == pytest.approx(found.reference - found.estimated, abs=0.01)
    assert incident.cost == pytest.approx(auc(days(3), 2) - auc(table, 2), rel=0.2)
    assert f"{incident.cost:.3f} in all. Once mended, it would score about 0.8" in repr(result)


@pytest.mark.parametrize("placeholder", [np.nan, -999])
@pytest.mark.parametrize("rest", [lambda own: own, lambda own: own * 0.4, lambda own: own * 10, np.flip])
def test_an_outage_and_a_fault_in_the_other_rows_are_both_priced(watch, placeholder, rest):
    def spoilt(rows, seed):
        table = loans(rows, seed)
        return table.assign(income=np.where(table.index % 3 == 0, placeholder, rest(table["income"].to_numpy())))

    table = days(3, day2=spoilt)
    found = run(watch(table, "1d"), 2).performance
    assert found.cost_of_breaks == pytest.approx(auc(days(3), 2) - auc(table, 2), rel=0.2, abs=0.01)


def test_an_outage_that_grows_slowly_is_priced_in_full(watch):
    table = days(5, rows=2000).drop(columns="p")
    share = (table["ts"] - day(1)).dt.days.map({1: 0.1, 2: 0.2, 3: 0.3})
    spoiled = table.assign(income=table["income"].mask(np.random.default_rng(1).random(len(table)) < share))
    clean, spoiled = (rows.assign(p=MODEL.predict_proba(rows[FEATURES])[:, 1]) for rows in (table, spoiled))
    found = fsops.backfill(watch(spoiled, "1d", alerts={"min_cost": 0.1}), day(2), day(5), select=False)[-1].performance
    assert found.costs["income"] == pytest.approx(auc(clean, 4) - auc(spoiled, 4), rel=0.3)


def test_the_loss_from_a_break_that_was_accepted_is_no_fall(watch):
    def in_cents(rows, seed):
        return loans(rows, seed).eval("income = income * 100")

    monitor = watch(days(6, rows=600, day2=in_cents, day3=in_cents, day4=in_cents, day5=in_cents), "1d")
    (incident,) = fsops.backfill(monitor, day(1), day(4), select=False)[-1].incidents
    fsops.accept(monitor, incident.id)
    assert [run(monitor, number).incidents for number in (4, 5)] == [[], []]


def test_a_first_run_prices_a_break_that_began_the_day_before(watch):
    table = days(5, rows=800, day3=outage, day4=outage)
    (incident,) = run(watch(table), 4).incidents
    assert incident.cost == pytest.approx(auc(days(5, rows=800), 4) - auc(table, 4), abs=0.05)


@pytest.mark.parametrize("count", [3, 6])
def test_a_first_run_gives_one_incident_for_a_break_that_began_unseen_late_on_the_day_before(watch, count):
    def from_row(first):
        return lambda rows, seed: loans(rows, seed).eval(f"income = income.mask(index >= {first}, income / 100)")

    table = days(count, rows=1500, **{f"day{count - 2}": from_row(1050), f"day{count - 1}": from_row(0)})
    (incident,) = run(watch(table), count - 1).incidents
    assert incident.cause == "units"


def test_a_changed_relation_is_sent_though_its_feature_breaks_on_the_next_day(watch):
    table = days(4, rows=800, day2=changed_relation, day3=outage)
    incidents = fsops.backfill(watch(table, "1d"), day(2), day(4), select=False)[-1].incidents
    assert any("AUC fell" in each.summary for each in incidents)


def test_a_column_that_gives_the_label_away_is_no_reason_to_retrain(watch):
    found = run(watch(days(2, rows=600).assign(outcome=lambda rows: rows["label"].str.upper())), 1).performance
    assert found.retrained < 0.9
    assert not found.worth_retraining


def test_a_harmless_break_does_not_hide_that_retraining_would_gain(watch):
    table = days(4, rows=800, day1=changed_relation, day2=changed_relation, day3=changed_relation)
    result = run(watch(table.assign(noise=table["noise"].mask(table["ts"] == day(3))), "1d"), 3)
    assert not result.performance.worth_retraining
    assert result.answers()[2].headline == "Mend what is broken first"


def test_a_large_fall_is_not_put_down_to_a_cheap_break(watch):
    table = days(3, day2=lambda rows, seed: changed_relation(rows, seed).assign(debt=np.nan))
    results = fsops.backfill(watch(pd.concat([table, days(4)[-1500:]]), "1d"), day(2), day(4), select=False)
    assert [[each.features[:1] for each in result.incidents] for result in results] == [[["debt"]], [["income"]]]
    assert "AUC fell" in results[1].incidents[0].summary


def test_a_fall_names_the_feature_whose_relation_changed_for_as_long_as_it_lasts(watch):
    table = days(5, rows=800, **{f"day{at}": changed_relation for at in range(2, 5)})
    results = fsops.backfill(watch(table, "1d"), day(3), day(5), select=False)
    first, second = (alert.message for result in results for alert in result.alerts if alert.check == "fall")
    assert float(re.search(r"losing (\S+) through income", first)[1]) == pytest.approx(
        auc(table, 1) - auc(table, 2), abs=0.05
    )
    assert "at first through income" in second


NUMBERS = fitted(loans(label="number"))


def numbers(count, spoil):
    """`spoil` takes a day's rows and its number."""
    parts = [spoil(loans(1000, 10 + at, label="number"), at).assign(ts=day(at)) for at in range(count)]
    table = pd.concat(parts, ignore_index=True)
    return table.assign(p=NUMBERS.predict(table[FEATURES]))


def test_a_label_that_gains_an_offset_is_blamed_on_no_feature(watch):
    table = numbers(6, lambda rows, at: rows.assign(label=rows["label"] + 2 * (at >= 4)))
    for result in fsops.backfill(watch(table), day(1), day(6), select=False)[-2:]:
        (incident,) = result.incidents
        bias = re.search(r"predictions run (\S+) too low \(check the label", incident.summary)
        assert float(bias[1]) == pytest.approx(2, abs=0.15)
        assert incident.features == []


def test_one_wild_label_does_not_make_the_next_outage_free(watch):
    def spoil(rows, at):
        rows.loc[0, "label"] += 1e4 * (at == 4)
        return rows.assign(income=np.nan) if at >= 5 else rows

    table, intact = numbers(8, spoil), numbers(8, lambda rows, at: rows)
    for at, result in enumerate(fsops.backfill(watch(table, "1d"), day(2), day(8), select=False)[-3:], 5):
        good, bad = (r2_score(*each.loc[each["ts"] == day(at), ["label", "p"]].T.values) for each in (intact, table))
        assert result.performance.cost_of_breaks == pytest.approx(good - bad, rel=0.25)


@pytest.mark.parametrize("delay", ["0", "1d"])
def test_a_day_of_labels_in_another_unit_spoils_no_later_estimate(watch, delay):
    table = numbers(8, lambda rows, at: rows.assign(label=rows["label"] / (100 if at == 4 else 1)))
    for at, result in enumerate(fsops.backfill(watch(table, delay), day(2), day(8), select=False)[-3:], 5):
        truth = r2_score(*table.loc[table["ts"] == day(at), ["label", "p"]].T.values)
        assert result.performance.estimated == pytest.approx(truth, abs=0.1)


def without_income(rows, seed):
    return loans(rows, seed, income_effect=0)


def partly_missing(rows, seed):
    table = changed_relation(rows, seed)
    return table.assign(income=table["income"].mask(table.index % 10 == 0))


def random_labels(rows, seed):
    return loans(rows, seed).assign(label=loans(rows, seed + 99)["label"])


@pytest.mark.parametrize(
    ("fallen", "broken"),
    [
        (without_income, lambda rows, seed: without_income(rows, seed).assign(income=np.nan)),
        (random_labels, lambda rows, seed: random_labels(rows, seed).assign(income=np.nan)),
        (changed_relation, partly_missing),
        (loans, partly_missing),
    ],
)
def test_a_break_is_not_charged_for_what_mending_it_would_not_bring_back(watch, fallen, broken):
    table = days(6, rows=1000, day4=fallen, day5=broken)
    found = fsops.backfill(watch(table), day(1), day(6), select=False)[-1].performance
    assert found.broken == ("income",)
    assert found.cost_of_breaks < 0.02


def without_debt(rows, seed):
    return loans(rows, seed).assign(debt=0.0)


def test_a_bad_window_is_left_behind_while_a_break_lasts(watch):
    table = days(9, rows=1000, day5=shuffled_labels, **{f"day{at}": without_debt for at in range(6, 9)})
    results = fsops.backfill(watch(table, "1d"), day(2), day(9), select=False)
    assert any("AUC fell" in each.summary for each in results[-3].incidents)
    assert results[-1].performance.estimated == pytest.approx(auc(table, 8), abs=0.03)
    assert [each.features for each in results[-1].incidents] == [["debt"]]


def test_a_fall_that_a_break_hides_is_told_with_its_own_date(watch):
    def broken(rows, seed):
        return changed_relation(rows, seed).assign(plan="unknown", debt=0.0)

    table = days(6, day4=changed_relation, day5=broken)
    answer = fsops.backfill(watch(table), day(1), day(6), select=False)[-1].answers()[0]
    assert f"to {auc(table, 4):.3f} in 2024-01-05" in answer.lines[0]
    before = re.search(r"against (\S+) before the fall", answer.lines[1])
    assert float(before[1]) == pytest.approx(np.mean([auc(table, at) for at in range(4)]), abs=0.01)


def test_a_cost_that_the_labels_correct_is_told_and_survives_a_rerun(watch):
    def stronger(rows, seed):
        return loans(rows, seed, income_effect=6).eval("income = 100 - income")

    monitor, sent = watch(days(5, day3=stronger), "1d"), []
    for at in (2, 3, 4):
        with Job(monitor) as job:
            score(job, job.instant(day(at + 1)))
            send_alerts(job, job.instant(day(at + 1)), send=[sent.append])
    quoted, cost = sent[0].data["incidents"][0]["cost"], stored(monitor)["cost_of_breaks"].dropna().item()
    assert cost > 1.25 * quoted
    assert f"The labels have since put its cost at about {cost:.2g} AUC." in sent[1].text
    assert re.search(
        rf"cost of income at {cost:.3f}, where incident \w+ had quoted {quoted:.3f}", repr(run(monitor, 4))
    )
    assert "The newest rows that have labels were broken" in repr(run(monitor, 4))
    with Job(monitor) as job:
        then = " ".join(answers(situation(job, job.instant(day(4))))["health"].lines)
    assert f"income {quoted:.3f}." in then
    assert "fell" not in then
    assert "corrected" not in then
    run(monitor, 3)
    assert stored(monitor)["cost_of_breaks"].dropna().item() == cost


@pytest.mark.parametrize("newest", [loans, outage])
def test_a_fall_says_that_retraining_is_advised_unless_the_newest_rows_are_broken(watch, newest):
    table, sent = days(5, rows=800, day2=changed_relation, day3=changed_relation, day4=newest), []
    with Job(watch(table, "1d")) as job:
        score(job, job.instant(day(5)))
        send_alerts(job, job.instant(day(5)), send=[sent.append])
    assert "AUC fell" in sent[0].text
    assert ("retraining is advised, and would gain 0." in sent[0].text) == (newest is loans)


def test_retraining_is_advised_before_the_newest_labels_come(watch):
    monitor = watch(days(6, **{f"day{at}": changed_relation for at in range(2, 6)}), "2d")
    assert not run(monitor, 3).performance.worth_retraining
    assert run(monitor, 5).performance.worth_retraining
    assert stored(monitor)["worth_retraining"].iloc[[0, -1]].tolist() == [False, True]


def harder(rows, seed):
    table = loans(8 * rows, seed)
    chances = MODEL.predict_proba(table[FEATURES])[:, 1]
    return table[np.random.default_rng(seed).random(len(table)) < (4 * chances * (1 - chances)) ** 6][:rows]


@pytest.mark.parametrize(("delay", "fell"), [(1, 4), (2, 4), (3, 3)])
def test_an_estimated_fall_and_its_realised_one_are_one_incident(watch, delay, fell):
    """The rows get harder on day 4. Where the score fell on day 3, no estimate could see that."""
    by_day = {f"day{fell}": changed_relation} | {f"day{at}": harder for at in range(4, 9)}
    table, sent = days(9, rows=1000, **by_day), []
    monitor = watch(table, f"{delay}d", features={"include": ["noise"]})
    for result in fsops.backfill(monitor, day(3), day(fell + delay + 2), select=False)[1:]:
        (incident,) = result.incidents
        sent += [(alert.check, incident.id) for alert in result.alerts if alert.reason and alert.state == "new"]
    assert sent == [("expected_fall", incident.id), ("fall", incident.id)]
    assert incident.since == day(fell).tz_localize("UTC")
    assert len(fsops.History(monitor.history.url).incidents("loans")) == 1


@pytest.mark.parametrize(("trouble", "delay", "kept"), [(changed_relation, 2, 5), (outage, 2, 5), (outage, 0, 4)])
def test_a_fall_stays_in_its_incident_when_the_file_is_renamed_and_loses_its_old_rows(
    watch, tmp_path, trouble, delay, kept
):
    table = days(8, rows=500, **{f"day{at}": trouble for at in range(2, 8)})
    monitor = watch(table, f"{delay}d")
    (incident,) = fsops.backfill(monitor, day(1), day(5), select=False)[-1].incidents
    table[table["ts"] >= day(kept)].to_parquet(tmp_path / "new.parquet")
    monitor = watch(
        table, f"{delay}d", source=monitor.source.model_copy(update={"path": str(tmp_path / "new.parquet")})
    )
    (tmp_path / "rows.parquet").unlink()
    for result in fsops.backfill(monitor, day(5), day(6 + delay), select=False):
        assert [each.id for each in result.incidents] == [incident.id]
    assert result.incidents[0].cost > 0.05


def test_each_segment_has_its_score(watch):
    table = days(2)
    monitor = watch(table, segments=["plan"])
    run(monitor, 1)
    newest = stored(monitor, segment=None, since=day(1)).set_index("segment")
    for plan, rows in table.groupby("plan"):
        assert newest.loc[f"plan={plan}", "realised"] == pytest.approx(auc(rows, 1))
    assert newest["estimated"].notna().all()


def test_without_a_model_its_own_stands_in_and_is_called_that(watch):
    result = run(watch(days(3, day2=outage).drop(columns="p"), model={}), 2)
    assert result.performance.own_model
    assert result.performance.blame.index[0] == "income"
    assert result.performance.is_harmed
    assert "fsops's own model scored" in repr(result)


def test_without_a_label_the_predictions_drift_is_still_measured(watch):
    monitor = watch(days(2, day1=outage).drop(columns="label"))
    monitor = monitor.model_copy(update={"source": monitor.source.model_copy(update={"label": None})})
    found = run(monitor, 1).performance
    assert found.prediction_psi > 0.25
    assert (found.metric, found.realised, found.estimated) == (None, None, None)


def test_rows_that_the_model_was_trained_on_never_judge_it(watch):
    monitor = watch(days(3), model={"prediction": "p", "trained_until": "2024-01-03"})
    found = run(monitor, 2).performance
    assert (found.estimated, found.why_not_estimated) == (None, "trained_on")
    assert stored(monitor)["realised"].notna().tolist() == [False, False, True]


def test_a_model_reads_each_window_once_with_the_columns_that_are_no_features(watch, tmp_path, monkeypatch):
    table, reads, read = days(5), Counter(), FileSource.read
    monkeypatch.setattr(FileSource, "read", lambda self, own, names: reads.update([own]) or read(self, own, names))
    monitor = watch(table, "1d", model={"uri": save(MODEL, tmp_path / "model")}, features={"exclude": ["p", "debt"]})
    assert run(monitor, 4).performance.estimated == pytest.approx(auc(table, 4), abs=0.04)
    assert set(reads.values()) == {1}
    assert stored(monitor)["realised"].dropna().tolist() == pytest.approx([auc(table, at) for at in range(4)])


def test_a_warehouse_that_counts_gives_the_same_score(watch, postgres_url):
    table = days(2)
    engine = sa.create_engine(postgres_url)
    table.to_sql("loans", engine, index=False)
    engine.dispose()
    source = {"url": postgres_url, "table": "loans", "time": "ts", "label": "label"}
    assert run(watch(table, source=source, engine="pushdown"), 1).performance.realised == pytest.approx(auc(table, 1))


def test_an_alias_is_followed_and_a_window_is_judged_by_the_version_that_served_it(watch, tmp_path):
    uri, table = f"sqlite:///{tmp_path}/mlflow.db", days(4, rows=600)
    client = mlflow.MlflowClient(uri, uri)
    client.create_registered_model("loans")
    monitor = watch(
        table.drop(columns="p"), "1d", model={"uri": "models:/loans@champion"}, mlflow={"tracking_uri": uri}
    )
    for number, model in ((2, MODEL), (3, fitted(changed_relation(600, 0)))):
        version = client.create_model_version("loans", save(model, tmp_path / str(number))).version
        client.set_registered_model_alias("loans", "champion", version)
        result = run(monitor, number)
        assert result.performance.model_version == str(version)
    served = stored(monitor).iloc[2]
    assert (served["model_version"], served["realised"]) == ("1", pytest.approx(auc(table, 2)))

    client.set_registered_model_alias("loans", "champion", "1")
    again = run(monitor, 3)
    assert (again.performance.model_version, again.performance.estimated) == ("2", result.performance.estimated)
    assert "This window keeps version 2, which served it. To judge it by version 1, run with --replace." in again.notes
    assert fsops.run(monitor, day(4), select=False, replace=True).performance.model_version == "1"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"uri": "nowhere"}, "no MLflow model at nowhere"),
        ({"prediction": "score"}, "model.prediction: There is no column 'score'"),
        ({"prediction": "age"}, "lies outside 0 to 1"),
        ({"prediction": "p", "metric": "r3"}, "model.metric: Unknown scorer"),
    ],
)
def test_a_model_that_fails_holds_back_neither_scores_nor_alerts(watch, model, message):
    table = days(3, rows=600, day2=outage)
    monitor = watch(table, model=model)
    with pytest.raises(fsops.InputError, match=message):
        run(monitor, 2)
    history = fsops.History(monitor.history.url)
    assert "income" in set(history.alerts("loans")["feature"])
    summaries = history.incidents("loans")["summary"]
    assert summaries.str.contains(message).sum() == 1
    assert summaries.str.contains("income.*fsops's own model").sum() == 1
    assert stored(monitor)["estimated"].isna().all()
    assert run(watch(table), 2).performance.realised == pytest.approx(auc(table, 2))


def test_a_harmless_move_opens_no_incident_while_the_model_is_down(watch):
    table = days(3, rows=600, day2=lambda *given: loans(*given).eval("noise = noise + 0.9"))
    monitor = watch(table, model={"uri": "nowhere"}, features={"exclude": "p"})
    with pytest.raises(fsops.InputError):
        run(monitor, 2)
    history = fsops.History(monitor.history.url)
    assert "noise" in set(history.alerts("loans")["feature"])
    assert len(history.incidents("loans")) == 1


def test_an_hour_that_slips_against_the_clock_is_blamed_and_is_no_reason_to_retrain(watch):
    times, random = pd.date_range(day(0), periods=7 * 168, freq="h"), np.random.default_rng(0)
    table = pd.DataFrame({"ts": times, "hour": times.hour * 1.0, "rain": random.random(len(times))})
    table["label"] = np.cos(table["hour"] * np.pi / 12) - table["rain"] + 0.2 * random.standard_normal(len(times))
    table.loc[5 * 168 :, "hour"] = (table["hour"] + 9) % 24
    table["p"] = np.cos(table["hour"] * np.pi / 12) - table["rain"]
    monitor = watch(table, windows={"every": "1w", "label_delay": "1w"})
    for result in fsops.backfill(monitor, day(21), day(49), select=False)[-2:]:
        found = result.performance
        assert (found.broken, found.blame.index[0], found.worth_retraining) == (("hour",), "hour", False)
        assert found.estimated < found.reference - 0.5


def test_a_models_folder_lies_beside_the_monitor_file(tmp_path):
    rest = "name: a\nsource: {path: a.csv, time: ts}\nwindows: {every: 1d}\n"
    for uri, expected in (("model", str(tmp_path / "model")), ("models:/a@b", "models:/a@b")):
        (tmp_path / "a.yaml").write_text(f"{rest}model: {{uri: '{uri}'}}")
        assert fsops.Monitor.from_yaml(tmp_path / "a.yaml").model.uri == expected


PREDICTION_FAULTS = {
    "are reversed": lambda p: 1 - p,
    "no longer follow from the features": lambda p: np.random.default_rng(0).permutation(p),
    "one and the same value in 100%": lambda p: 0.5,
    "one and the same value in 60%": lambda p: p.mask(p.index % 5 < 3, 0.5),
    "far from what such features used to get": lambda p: p / 100,
    "missing or impossible in 40%": lambda p: p.mask(p.index % 5 < 2),
}


@pytest.mark.parametrize(
    ("words", "with_uri"),
    [*((words, False) for words in PREDICTION_FAULTS), ("no longer follow from the features", True)],
)
def test_faulty_predictions_are_an_incident_that_lasts_and_never_a_reason_to_retrain(watch, tmp_path, words, with_uri):
    table = days(6, rows=500)
    faulty = table["ts"].between(day(2), day(4))
    table.loc[faulty, "p"] = PREDICTION_FAULTS[words](table["p"][faulty])
    model = {"prediction": "p", "uri": save(MODEL, tmp_path / "model") if with_uri else None}
    *during, after = fsops.backfill(watch(table, "1d", model=model), day(2), day(6), select=False)
    for result in during:
        (incident,) = result.incidents
        assert words in incident.summary
        assert result.performance.estimated is None
        assert not result.performance.worth_retraining
    assert (after.incidents, after.performance.worth_retraining) == ([], False)


def test_a_lasting_break_keeps_its_cost_when_the_source_has_dropped_the_good_rows(watch):
    table, costs = days(6, rows=600, day3=outage, day4=outage, day5=outage), []
    for number in range(1, 6):
        monitor = watch(table[table["ts"].between(day(number - 1), day(number))])
        costs += [incident.cost for incident in run(monitor, number).incidents if incident.features == ["income"]]
    assert len(costs) == 3
    assert min(costs) > 0.05


def test_a_handful_of_rows_does_not_end_a_lasting_break(watch):
    table = days(7, rows=600, day3=outage, day4=lambda _, seed: outage(10, seed), day5=outage, day6=outage)
    for number, result in enumerate(fsops.backfill(watch(table), day(2), day(7), select=False)[-2:], 5):
        assert result.performance.estimated == pytest.approx(auc(table, number), abs=0.07)
        assert result.performance.costs["income"] > 0.05


def test_labels_in_a_new_unit_are_no_reason_to_retrain(watch):
    table = days(6, rows=600).assign(p=lambda rows: rows["income"])
    table["label"] = (table["income"] + 5 * table["debt"]) * np.where(table["ts"] < day(4), 1, 100)
    results = fsops.backfill(
        watch(table, model={"prediction": "p", "features": ["income"]}), day(3), day(6), select=False
    )
    assert not any(result.performance.worth_retraining for result in results)


def test_missing_predictions_are_named(watch):
    table = days(2)
    table.loc[table.index[-50:], "p"] = np.nan
    result = run(watch(table), 1)
    assert "The prediction is missing in 50 rows, which the model's scores leave out." in result.notes
    assert result.performance.realised == pytest.approx(auc(table.dropna(), 1))


def test_the_own_model_takes_a_rating_for_a_number_where_the_selection_does(watch):
    table = days(2).drop(columns="p").assign(label=lambda rows: (rows["income"] // 10).clip(3, 6).astype(int))
    selection = {"estimator": "sklearn.linear_model.Ridge", "scorer": "neg_mean_absolute_error"}
    assert -0.3 < run(watch(table, model={}, selection=selection), 1).performance.realised < 0


def test_adding_a_model_to_a_monitor_with_kept_samples_reads_its_columns(watch, tmp_path):
    table = days(4)
    history = {"url": f"sqlite:///{tmp_path}/history.db", "samples": str(tmp_path / "samples")}
    settings = {"history": history, "features": {"exclude": ["p", "debt"]}}
    run(watch(table, "1d", model={}, **settings), 2)
    monitor = watch(table, "1d", model={"uri": save(MODEL, tmp_path / "model")}, **settings)
    assert run(monitor, 3).performance.estimated == pytest.approx(auc(table, 3), abs=0.04)


def test_an_estimate_is_made_although_the_window_whose_labels_are_due_was_empty(watch):
    table = days(5)
    found = run(watch(table[table["ts"] != day(2)], "2d"), 4).performance
    assert found.estimated == pytest.approx(auc(table, 4), abs=0.04)


def test_the_estimate_goes_on_when_the_labels_stop(watch):
    table = days(5, rows=600)
    monitor = watch(table.assign(label=table["label"].where(table["ts"] < day(2))))
    assert run(monitor, 4).performance.estimated == pytest.approx(auc(table, 4), abs=0.06)


def test_an_edit_of_the_rows_is_no_fall(watch):
    table = days(4)
    monitor = watch(table)
    before = run(monitor, 2).performance.realised
    narrow = monitor.source.model_copy(update={"where": "income BETWEEN 45 AND 55"})
    result = run(watch(table[table["ts"] >= day(2)], source=narrow), 3)
    assert result.performance.realised < before - 0.05
    assert result.incidents == []


def test_a_min_score_that_cannot_be_reached_is_refused(watch):
    with pytest.raises(fsops.SettingsError, match="write -400"):
        watch(days(1, rows=10), model={"prediction": "p", "metric": "neg_mean_absolute_error", "min_score": 400})
