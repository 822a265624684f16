"""Incidents from opening to closing, as the person on call meets them."""

import json
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import fsops
from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.alerts.triage import Circumstances, Costs, triage
from fsops.cli import main
from fsops.pipeline.alert import open_incidents
from fsops.pipeline.job import Job
from tests.support.days import Days, after, one_day

GOOD = [{}] * 5


@pytest.fixture
def days(tmp_path, sqlite_url):
    return Days(tmp_path, sqlite_url)


def fahrenheit(day):
    return one_day(day).assign(x=lambda rows: rows["x"] * 1.8 + 32)


def told(days, first=4, last=None):
    """Run the days in turn, and give what happened to incidents by day."""
    events = {}
    for day in range(first, days.count if last is None else last + 1):
        before = len(days.sent)
        days.run(day)
        for digest in days.sent[before:]:
            events[day] = [(each["event"], *each["features"]) for each in digest.data["incidents"]]
    return events


def open_at(days, day):
    with Job(days.monitor) as job:
        return open_incidents(job, after(day))


def test_an_incident_is_sent_when_it_opens_worsens_and_closes(tmp_path, database_url):
    days = Days(tmp_path, database_url).write([*GOOD, *({"missing": share} for share in (0.3, 0.3, 0.9, 0.9, 0, 0))])
    assert told(days) == {5: [("new", "x")], 7: [("worse", "x")], 9: [("closed", "x")]}
    assert [len(open_at(days, day)) for day in range(4, 11)] == [0, 1, 1, 1, 1, 0, 0]
    (row,) = fsops.History(database_url).incidents("shop").itertuples()
    assert (row.state, row.since, row.window_end) == ("closed", after(4), after(8))


def test_columns_that_break_together_are_one_incident_and_other_faults_are_others(days):
    names = [f"weather{at}" for at in range(9)]
    frames = [
        one_day(day).assign(**dict(zip(names, np.random.default_rng(day).random((9, 1500)), strict=True)))
        for day in range(6)
    ]
    frames[5].loc[:209, names] = -999
    frames[5]["noise"] *= 100
    days.write(frames).run(5)
    columns, unit = sorted((each.summary for each in open_at(days, 5)), key=len, reverse=True)
    assert columns.startswith(
        f"The 9 columns {', '.join(names)} are -999 together in 14% of rows, since 6 January 2024."
    )
    assert re.match(r"noise is spread 1\d0 times wider than before, as if its unit had changed", unit)


def test_a_fault_is_held_against_the_last_good_data_through_edits_and_pruning(days):
    frames, settings = (
        [*GOOD, *map(fahrenheit, range(5, 13)), {}],
        {"alerts": {"memory": 3}, "windows": {"lookback": 2}},
    )
    assert told(days.write(frames, **settings), last=9) == {5: [("new", "x")]}
    (incident,) = open_at(days, 9)
    fsops.History(days.history_url).prune("shop", after(9))
    days.write(frames, features={"exclude": "noise"}, **settings)
    assert told(days, 10) == {13: [("closed", "x")]}
    assert [each.id for each in open_at(days, 12)] == [incident.id]


def test_an_accepted_change_is_the_new_normal(days):
    days.write([*GOOD, *map(fahrenheit, range(5, 10)), {}])
    told(days, last=6)
    fsops.accept(days.monitor, fsops.incidents(days.monitor)[0].id)
    assert told(days, 6, 9) == {}
    assert open_at(days, 6) == open_at(days, 9) == []
    assert told(days, 10) == {10: [("new", "x")]}


def test_one_feature_of_an_incident_can_be_accepted(days):
    planned = [one_day(day).assign(noise=lambda rows: rows["noise"] * 1000) for day in range(5, 10)]
    days.write([*GOOD, *(rows.assign(x=rows["x"] + 50) for rows in planned[:3]), *planned[3:]])
    told(days, last=6)
    (both,) = fsops.incidents(days.monitor)
    with pytest.raises(fsops.InputError, match=r"no feature 'noize'.*'noise'"):
        fsops.accept(days.monitor, both.id, features=["noize"])
    assert fsops.accept(days.monitor, both.id, features=["noise"]).features == ["noise"]
    assert fsops.incidents(days.monitor)[0].summary.startswith("The change of noise has been accepted.")
    assert told(days, 6, 7) == {}
    assert [(each.id, each.features) for each in open_at(days, 7)] == [(both.id, ["x"])]
    assert told(days, 8, 9) == {8: [("closed", "x")]}


@pytest.mark.parametrize("level", [0, 750])
@pytest.mark.parametrize("factor", [133, 1 / 133])
def test_a_known_event_does_not_hide_a_far_larger_unit(days, level, factor):
    event = {"start": "2024-01-06", "end": "2024-01-08"}
    frames = [one_day(day).assign(x=lambda rows: rows["x"] + level) for day in range(6)]
    frames[5]["x"] *= factor
    days.write(frames, alerts={"known_events": [event]})
    assert told(days, last=5) == {5: [("new", "x")]}


@pytest.mark.parametrize("cause", ["units", "missing"])
def test_a_fault_and_the_outage_that_hides_it_are_told_and_accepted_apart(days, cause):
    days.write([*GOOD, fahrenheit(5), *[{"missing": 1}] * 3])
    told(days, last=6)
    incidents = {each.cause: each for each in fsops.incidents(days.monitor)}
    assert "missing" not in incidents["units"].summary
    fsops.accept(days.monitor, incidents[cause].id)
    assert "new" not in [event for events in told(days, 7, 8).values() for event, *_ in events]
    assert [each.cause for each in open_at(days, 8)] == ["missing"] * (cause == "units")


def test_a_shuffle_stays_open_while_its_partner_is_missing(days):
    def day(at, **spoilt):
        return (
            one_day(at)
            .assign(noise=lambda rows: rows["x"] + rows["noise"] / 3, twin=lambda rows: rows["x"].round(1))
            .assign(**spoilt)
        )

    shuffled = {"noise": lambda rows: rows["noise"].to_numpy()[::-1]}
    days.write([*map(day, range(5)), day(5, **shuffled), day(6, **shuffled, x=np.nan, twin=np.nan), day(7, **shuffled)])
    events = told(days, last=7)
    assert not [event for event in events[6] + events[7] if "noise" in event], events
    assert [each.features for each in open_at(days, 7)] == [["noise"]]


def test_an_outage_becomes_usual_only_once_it_is_accepted(days):
    days.write([*GOOD, *[{"missing": 1}, {}] * 4])
    assert [day for day, (event,) in told(days, last=10).items() if event[0] == "new"] == [5, 7, 9]
    fsops.accept(days.monitor, fsops.incidents(days.monitor, closed=True)[0].id)
    days.run(11)
    assert not [alert for alert in days.sent[-1].data["alerts"] if alert["sign"] and alert["window_end"] > "2024-01-12"]


def test_a_snoozed_incident_is_silent_and_stays_open(days):
    days.write([*GOOD, {"missing": 0.3}, *[{"missing": 0.9}] * 3])
    told(days, last=5)
    fsops.snooze(days.monitor, fsops.incidents(days.monitor)[0].id, after(8))
    assert told(days, 6, 7) == {}
    assert [each.state for each in open_at(days, 7)] == ["snoozed"]
    assert told(days, 8) == {8: [("worse", "x")]}


def test_what_happens_each_weekend_becomes_usual_and_is_still_a_fault_on_a_tuesday(days):
    days.write([{"missing": 1, "rows": 500} if day % 7 >= 5 else {"missing": day == 22} for day in range(23)])
    assert set(told(days)) == {5, 7, 12, 14, 22}


def test_a_known_event_hides_moves_and_row_counts_but_no_outage_or_rule(days):
    event = {"known_events": [{"start": "2024-01-06", "end": "2024-01-08", "note": "sale"}]}
    sale = one_day(6, rows=5000, shift=6)
    days.write([*GOOD, {"rows": 5000, "shift": 6}, sale, {}, {"shift": 6}], alerts=event)
    assert told(days) == {8: [("new", "x")]}
    frames = [*GOOD, {"rows": 5000, "shift": 6}, sale.assign(noise=np.nan)]
    days.write(frames, alerts=event | {"features": {"x": {"max": 5}}}).run(6)
    assert {each.cause for each in open_at(days, 6)} == {"missing", "rule"}


def test_one_row_breaks_a_rule_until_it_is_mended_even_in_a_muted_feature(days):
    frames = [one_day(day) for day in range(8)]
    frames[5].loc[7, "x"] = frames[6].loc[7, "x"] = 6.5
    days.write(frames, alerts={"features": {"x": {"max": 6, "mute": True}}})
    assert told(days) == {5: [("new", "x")], 7: [("closed", "x")]}
    assert "x is above its max of 6 in 1 row (0.067%), up to 6.5" in days.sent[0].text


def test_a_misspelt_rule_is_refused_before_anything_is_stored(days):
    with pytest.raises(fsops.SettingsError, match="steady"):
        days.write(GOOD, alerts={"features": {"stedy": {"min": 0}}}).run(4)
    assert fsops.History(days.history_url).monitors() == []


def test_a_removed_column_stays_an_incident_until_it_returns_even_if_muted(days):
    settings = {"alerts": {"features": {"noise": {"mute": True}}}}
    told(days.write(GOOD, **settings))
    days.write([one_day(day).drop(columns="noise") for day in range(7)], **settings)
    assert told(days, 5) == {5: [("new", "noise")]}
    assert len(open_at(days, 6)) == 1
    days.write([{}] * 8, **settings).run(7)
    assert open_at(days, 7) == []


def test_a_rerun_on_mended_rows_closes_the_incident_and_one_on_broken_rows_opens_it_again(days):
    for rows, event in [({"missing": 0.5}, "new"), ({}, "closed"), ({"missing": 0.5}, "new")]:
        assert told(days.write([*GOOD, rows]), 5) == {5: [(event, "x")]}
        assert told(days, 5) == {}


def test_under_send_all_a_move_gates_for_its_one_window(days):
    days.write([*GOOD, {"shift": 0.6}, {"shift": 0.6}], alerts={"send": "all"})
    assert told(days) == {5: [("new", "x")]}
    assert [len(open_at(days, day)) for day in (5, 6)] == [1, 0]


@pytest.mark.parametrize(
    ("label", "min_cost", "reason"), [("y", 0.001, "cost"), ("y", 0.2, ""), (None, 0.2, "no_cost")]
)
def test_a_move_is_sent_if_it_costs_enough_or_no_cost_can_be_had(days, label, min_cost, reason):
    narrower = [one_day(day).assign(x=lambda rows: rows["x"] * 0.6) for day in (5, 6)]
    days.write([*GOOD, *narrower], alerts={"min_cost": min_cost})
    days.monitor = days.monitor.model_copy(update={"source": days.monitor.source.model_copy(update={"label": label})})
    assert [alert.reason for alert in days.run(5) if alert.feature == "x"] == [reason]
    days.run(6)
    assert len(days.sent) == len(open_at(days, 6)) == bool(reason)


def test_a_digest_counts_the_findings_that_it_does_not_tell(days):
    harmless = one_day(5, missing=0.5).assign(noise=lambda rows: rows["noise"] + 0.5)
    days.write([*GOOD, harmless]).run(5)
    (digest,) = days.sent
    assert "noise" not in digest.text
    assert "in history and the report" in digest.text
    assert "noise" in {alert["feature"] for alert in digest.data["alerts"]}
    assert "Costs about" in digest.text


@pytest.mark.parametrize(
    "spoil", [lambda y: y * np.nan, lambda y: y * 0, lambda y: y + 5], ids=["gone", "stuck", "recoded"]
)
def test_a_broken_label_is_an_incident_until_it_is_back(days, spoil):
    broken = [one_day(day).assign(y=lambda rows: spoil(rows["y"])) for day in (3, 4, 5)]
    assert told(days.write([{}] * 3 + broken + [{}]), 2) == {3: [("new",)], 6: [("closed",)]}


def test_labels_that_always_come_late_are_sent_once(days):
    for today in range(3, 7):
        frames = [one_day(day) for day in range(today + 1)]
        days.write([*frames[:-2], *(rows.assign(y=np.nan) for rows in frames[-2:])]).run(today)
    assert (len(days.sent), len(open_at(days, 6))) == (1, 1)


@pytest.mark.parametrize(
    "edit",
    [{"features": {"exclude": "x"}}, {"windows": {"every": "2d"}}, {"windows": {"timezone": "America/New_York"}}],
    ids=["excluded", "length", "zone"],
)
def test_an_outage_stays_one_incident_through_an_edit_and_back(days, edit):
    frames = [
        one_day(day, missing=day >= 5).assign(ts=after(day) - pd.to_timedelta(np.arange(1, 1501) * 57, "s"))
        for day in range(10)
    ]
    days.write(frames).run(5)
    (incident,) = open_at(days, 5)
    days.write(frames, **edit).run(7)
    days.write(frames).run(9)
    assert [each.id for each in open_at(days, 9)] == [incident.id]
    assert len(days.sent) == 1


def test_an_open_incident_holds_the_gate_after_an_edit_to_longer_windows(days):
    frames = [*[{}] * 9, {"missing": 1}, {"missing": 1}]
    days.write(frames).run(9)
    (incident,) = open_at(days, 9)
    days.write(frames, windows={"every": "1w"}).run(10)  # that week ended before the outage began
    assert [each.id for each in open_at(days, 10)] == [incident.id]
    assert open_at(days, 8) == []


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(np.random.default_rng(0).permutation, "no longer agrees with"), (lambda x: x * 0 + 0.5, "is 0.5 in all rows")],
    ids=["shuffled", "frozen"],
)
def test_a_break_within_one_segment_is_an_incident_until_it_is_mended(days, spoil, words):
    def shops(day):
        rows = one_day(day, rows=4000).assign(shop=np.where(np.arange(4000) < 160, "kiosk", "store"))
        rows = rows.assign(twin=rows["x"] + rows["noise"] / 2, triplet=rows["x"] + rows["steady"] / 2)
        if day in (5, 6):
            rows.loc[:159, "x"] = spoil(rows.loc[:159, "x"].to_numpy())
        return rows

    days.write(list(map(shops, range(8))), segments=["shop"])
    assert told(days) == {5: [("new", "x")], 7: [("closed", "x")]}
    assert ("[shop=kiosk] x" in days.sent[0].text, words in days.sent[0].text) == (True, True)


def test_a_numeric_label_in_a_new_unit_is_told_by_its_mean(days):
    frames = [one_day(day).assign(y=lambda rows: 50 + 5 * rows["steady"]) for day in range(8)]
    for rows in frames[5:7]:
        rows["y"] *= 10
    assert told(days.write(frames)) == {5: [("new",)], 7: [("closed",)]}
    means = re.search(r"The label's mean (\S+) -> (\S+), .* as if its unit had changed", days.sent[0].text).groups()
    assert list(map(float, means)) == pytest.approx([frames[4]["y"].mean(), frames[5]["y"].mean()], abs=0.05)


def test_a_fall_of_fsopss_own_model_is_sent_as_the_relation_that_changed(days):
    days.write([*[{}] * 7, one_day(7).assign(y=lambda rows: 1 - rows["y"])])
    assert told(days) == {7: [("new", "steady", "x")]}
    assert "own_model_fall" not in [alert["check"] for alert in days.sent[0].data["alerts"] if alert["reason"]]
    assert "x: relation to the label reversed" in days.sent[0].text
    assert "lower than expected" in days.sent[0].text


@pytest.mark.parametrize(
    ("margin", "relations", "is_sent"), [(0.04, 1, True), (0.06, 1, False), (0.06, 4, True), (0.2, 4, False)]
)
def test_one_lost_relation_under_a_loose_estimate_needs_a_larger_shortfall(margin, relations, is_sent):
    costs = Costs("roc_auc", True, 0.01, {}, shortfall=0.07, margin=margin)
    alerts = [Alert(f"x{at}", "relationship", "", "", "relationship", direction="down") for at in range(relations)]
    assert {each.reason for each in triage(alerts, Circumstances(costs={"": costs}))} == {"cost" * is_sent}


def test_the_relation_of_a_dates_part_to_the_label_opens_no_incident():
    alerts = [Alert(name, "relationship", "", "", "relationship", direction="down") for name in ("month", "age")]
    costs, familiar = {"": Costs("roc_auc", True, 0.01, {}, shortfall=0.07)}, {"": {("month", "calendar")}}
    assert [each.reason for each in triage(alerts, Circumstances(costs=costs, familiar=familiar))] == ["", "cost"]


def test_a_few_missing_values_do_not_make_a_seasonal_move_news(days):
    shifts = (0, 0.4, 0.8, 1.2, 1.6, 2.0, 2.4, 2.8)
    frames = [*({"shift": shift} for shift in shifts), {"shift": 0.5, "missing": 0.01}]
    days.write(frames)
    days.monitor = days.monitor.model_copy(update={"source": days.monitor.source.model_copy(update={"label": None})})
    days.run(7)
    assert [(each.feature, each.check, each.reason) for each in days.run(8)] == [("x", "values", "")]


def test_findings_during_a_double_load_belong_to_its_incident(days):
    twice = [pd.concat([rows, rows]) for rows in (one_day(5), one_day(6).assign(y=lambda rows: 1 - rows["y"]))]
    assert told(days.write([*GOOD, *twice])) == {5: [("new",)]}
    (incident,) = open_at(days, 6)
    assert "x" in {alert.feature for alert in incident.alerts}


@pytest.mark.parametrize("labelled", [0, 50])
def test_a_fall_stays_open_through_a_window_with_few_labels_or_none(days, labelled):
    frames = [one_day(day, rows=800) for day in range(6)]
    frames = [
        rows.assign(p=1 / (1 + np.exp(-rows["steady" if day < 3 else "noise"]))) for day, rows in enumerate(frames)
    ]
    frames[4]["y"] = frames[4]["y"].where(frames[4].index < labelled)
    days.write(frames, model={"prediction": "p"}, features={"include": "x"})
    told(days, 2, 3)
    (fall,) = (each.id for each in open_at(days, 3) if any(alert.check == "fall" for alert in each.alerts))
    told(days, 4)
    assert fall in {each.id for each in open_at(days, 4)}
    assert [each.id for each in open_at(days, 5) if any(alert.check == "fall" for alert in each.alerts)] == [fall]


def test_a_fall_that_outlasts_a_known_event_is_sent_in_the_first_window_after_it(days):
    frames = [one_day(day, rows=800) for day in range(6)]
    frames = [rows.assign(p=1 / (1 + np.exp(-rows["steady"]))) for rows in frames]
    frames[4:] = [rows.assign(y=rows["y"].to_numpy()[::-1]) for rows in frames[4:]]
    event = {"known_events": [{"start": "2024-01-05", "end": "2024-01-06"}]}
    days.write(frames, model={"prediction": "p"}, alerts=event)
    assert list(told(days, 3)) == [5]
    assert "AUC fell" in days.sent[0].text


def test_a_new_unit_on_every_saturday_never_becomes_a_rhythm(days):
    frames = [one_day(day, rows=300) for day in range(20)]
    days.write([rows.assign(x=rows["x"] * (100 if day % 7 == 5 else 1)) for day, rows in enumerate(frames)])
    assert [day for day, events in told(days).items() if ("new", "x") in events] == [5, 12, 19]


def test_a_costly_rise_of_missing_values_is_sent_though_the_share_is_restless(days):
    highest_lost = one_day(6).assign(steady=lambda rows: rows["steady"].mask(rows["steady"] > 1.55))
    frames = [
        one_day(day).assign(steady=lambda rows, day=day: rows["steady"].mask(rows.index < 45 * (day % 2)))
        for day in range(6)
    ]
    alerts = days.write([*frames, highest_lost], alerts={"min_cost": 0.002}).run(6)
    assert [(each.feature, each.reason) for each in alerts if each.check == "missing"] == [("steady", "break")]


def test_incidents_come_in_the_order_of_their_cost(days):
    days.write([*GOOD, one_day(5, missing=0.3).assign(noise=np.nan, steady=-999.0)]).run(5)
    order = [["steady"], ["x"], ["noise"]]
    assert [each.features for each in open_at(days, 5)] == order
    assert [each["features"] for each in days.sent[0].data["incidents"]] == order


def test_an_unknown_cost_ranks_between_a_loss_and_none_and_a_fault_before_a_move():
    ranked = [(0.2, "moves"), (0.1, "fill"), (None, "rows"), (None, "moves"), (-0.1, "missing"), (0.0, "moves")]
    made = [
        Incident(str(-at), "", [], cost, after(0), after(1), cause=cause) for at, (cost, cause) in enumerate(ranked)
    ]
    assert all(first.urgency < second.urgency for first, second in pairwise(made))


def test_worse_is_sent_at_twice_what_was_last_sent_and_not_before(days):
    days.write([*GOOD, *({"missing": share} for share in (0.25, 0.4, 0.55, 0.3, 0.7))])
    assert told(days) == {5: [("new", "x")], 7: [("worse", "x")]}


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_sentinel_right_after_an_accepted_change_is_an_incident_of_its_own(days, share):
    def filled(day):
        return fahrenheit(day).assign(x=lambda rows: rows["x"].mask(rows.index < share * len(rows), -999))

    days.write([*GOOD, fahrenheit(5), filled(6), filled(7), fahrenheit(8)])
    told(days, last=5)
    fsops.accept(days.monitor, open_at(days, 5)[0].id)
    assert told(days, 6) == {6: [("new", "x")], 8: [("closed", "x")]}


def test_a_new_unit_stays_open_while_most_rows_have_it(days):
    def day(at, share):
        miles = (3 * one_day(at)["x"] + 12).round()
        return one_day(at).assign(x=miles.mask(miles.index < share * len(miles), (miles * 1.609).round()))

    days.write([day(at, share) for at, share in enumerate([0] * 5 + [1, 0.8, 0.8, 0])])
    assert told(days) == {5: [("new", "x")], 8: [("closed", "x")]}


def test_an_incident_that_another_takes_over_from_is_closed_aloud(days):
    days.write([*GOOD, {"missing": 0.5}, fahrenheit(6)])
    assert told(days) == {5: [("new", "x")], 6: [("new", "x"), ("closed", "x")]}


def test_a_default_that_began_in_the_last_window_is_found(days):
    def day(at):
        rows = one_day(at, missing=0.15).assign(x=lambda rows: (40 + 5 * rows["x"]).round())
        rows["ts"] += pd.to_timedelta(rows.index * 57, "s")
        return rows.assign(x=rows["x"].mask(rows["x"].isna() & (rows["ts"] > "2024-01-08 18:00"), 38))

    days.write(list(map(day, range(9))))
    assert told(days) == {8: [("new", "x")]}
    assert "x is 38 in " in open_at(days, 8)[0].summary


def test_what_changes_in_every_window_holds_no_incident_open(tmp_path, sqlite_url):
    def day(at):
        return one_day(at, 300).assign(counter=np.arange(300) + 300.0 * at, batch=[f"{at}a", f"{at}b", f"{at}c"] * 100)

    pd.concat(map(day, range(7))).drop(columns="y").to_parquet(tmp_path / "rows.parquet")
    source = {"path": str(tmp_path / "rows.parquet"), "time": "ts"}
    monitor = fsops.Monitor(name="shop", source=source, windows={"every": "1d"}, history={"url": sqlite_url})
    held = [
        {name for each in fsops.run(monitor, after(at), select=False).incidents for name in each.features}
        for at in range(1, 7)
    ]
    assert held[0] == {"counter", "batch"}
    assert not held[-1]


def test_a_move_under_min_cost_stays_out_of_the_incident_of_a_costly_one(days):
    moved = one_day(5).assign(steady=lambda rows: rows["steady"] * 0.55 + 0.2, noise=lambda rows: rows["noise"] + 0.6)
    alerts = days.write([*GOOD, moved], alerts={"min_cost": 0.005}).run(5)
    assert {each.feature: each.reason for each in alerts if each.feature} == {"steady": "cost", "noise": ""}
    assert [each.features for each in open_at(days, 5)] == [["steady"]]


def test_a_second_fault_of_a_broken_feature_and_a_total_outage_are_worse(days):
    days.write([*GOOD, fahrenheit(5), one_day(6).assign(x=-999.0), {"missing": 0.6}, {"missing": 1}])
    events = told(days)
    assert (events[6], events[8]) == ([("worse", "x")], [("worse", "x")])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x: x * 100, "x has changed again, and now has jumped from about"),
        (lambda x: x.mask(x.index % 20 == 0, -9999), "x has changed again, and now is -9999 in 5% of rows"),
    ],
)
def test_a_further_fault_is_sent_once_while_the_first_is_still_open(days, spoil, words):
    again = [fahrenheit(day).assign(x=lambda rows: spoil(rows["x"])) for day in (9, 10)]
    events = told(days.write([*GOOD, *map(fahrenheit, range(5, 9)), *again]))
    assert list(events) == [5, 9]
    assert words in days.sent[-1].text
    assert len(open_at(days, 10)) == 1


def test_a_step_on_the_way_back_is_no_further_fault(days):
    assert list(told(days.write([*GOOD, *({"shift": shift} for shift in (40, 40, 40, 20))]))) == [5]


def test_a_relation_that_is_as_in_an_earlier_season_is_no_incident(days):
    slopes = [0, 0.3, 0.6, 1, 1.3, 1.6, 2, 2, 2, 2, 2, 2]
    events = told(days.write([*({"slope": slope} for slope in slopes), {"slope": 0.3}, {"slope": 2}, {"slope": -2}]), 7)
    assert list(events) == [14]


def half(day, spoil, late=True):
    rows = one_day(day)
    return rows.assign(x=rows["x"].mask((rows.index >= 750) == late, spoil(rows["x"])))


def test_a_mend_within_a_window_is_no_further_fault(days):
    broken = [one_day(day).assign(x=lambda rows: rows["x"] / 1000) for day in (5, 6, 7)]
    events = told(days.write([*GOOD, *broken, half(8, lambda x: x / 1000, late=False), {}]))
    assert [event for (event, _), *_ in events.values()] == ["new", "closed"]


def test_a_change_that_began_within_its_window_stays_accepted(days):
    days.write([*GOOD, half(5, lambda x: x + 1000), *[{"shift": 1000}] * 3]).run(5)
    fsops.accept(days.monitor, fsops.incidents(days.monitor)[0].id)
    assert told(days, 6) == {}


def test_a_rising_feature_has_no_jump_after_a_long_partial_outage(days):
    frames = [{"shift": day, "missing": 0.35 * (5 <= day < 13)} for day in range(15)]
    assert told(days.write(frames, alerts={"min_cost": 0.5})) == {5: [("new", "x")], 13: [("closed", "x")]}


def test_an_outage_of_the_segments_column_is_one_incident_that_closes(days):
    frames = [one_day(day).assign(shop=["a", "b"] * 750) for day in range(8)]
    frames[5]["shop"] = None
    assert told(days.write(frames, segments=["shop"])) == {5: [("new", "shop")], 6: [("closed", "shop")]}


def test_a_row_count_that_returns_from_a_peak_is_no_incident(days):
    counts = [1000, 900, 1300, 1000, 1400, 1100, 2000, 950]
    assert 7 not in told(days.write([{"rows": count} for count in counts]))


def test_a_rerun_of_a_mended_window_passes_the_gate(days):
    told(days.write([*GOOD, {"missing": 1}, {"missing": 1}]), 5)
    days.write([{}] * 7).run(5)
    assert open_at(days, 5) == []


def test_a_segment_that_stops_arriving_is_an_incident_until_it_is_back(days):
    frames = [one_day(day).assign(shop=np.arange(1500) % 10) for day in range(5)]
    frames[2:4] = (rows[rows["shop"] > 0] for rows in frames[2:4])
    days.write(frames, segments=["shop"], features={"exclude": "shop"})
    assert told(days, 1) == {2: [("new",)], 4: [("closed",)]}


def test_the_commands(days, tmp_path):
    days.write([*GOOD, {"missing": 0.5}])
    (folder := tmp_path / "monitors").mkdir()
    source = {"path": str(days.path), "time": "ts", "label": "y"}
    settings = {"source": source, "windows": {"every": "1d"}, "history": {"url": days.history_url}}
    for name in ("shop", "unused"):
        (folder / f"{name}.yaml").write_text(yaml.safe_dump({"name": name, **settings}))
    file = str(folder / "shop.yaml")

    def command(*words):
        return CliRunner().invoke(main, words)

    run = ["run", file, "--as-of", "2024-01-07", "--no-select", "--fail-on-drift"]
    assert command(*run).exit_code == 3
    (incident,) = json.loads(command("incidents", file, "--json").stdout)
    shop, unused = command("status", str(folder)).stdout.splitlines()[-2:]
    assert "2024-01-06 to 2024-01-07" in shop
    assert "x is missing in" in shop
    assert "not run yet" in unused

    before = fsops.History(days.history_url).incidents("shop")
    for words in (["accept", file, "nope"], ["snooze", file, incident["id"], "--until", "2020-01-01"]):
        refused = command(*words)
        assert (refused.exit_code, incident["id"] in refused.output) == (2, True)
    pd.testing.assert_frame_equal(fsops.History(days.history_url).incidents("shop"), before)

    assert command("snooze", file, incident["id"], "--until", "2099-01-01").exit_code == 0
    assert "snoozed until 2099" in command("incidents", file).stdout
    assert command(*run).exit_code == 3
    assert command("accept", file, incident["id"]).exit_code == 0
    assert command(*run).exit_code == 0

    (folder / "broken.yaml").write_text("name: [")
    assert fsops.status(folder)["error"].notna().tolist() == [True, False, False]


@pytest.mark.parametrize("label_delay", ["0d", "1d"])
def test_the_answer_for_a_past_time_tells_an_incident_as_it_was_then(days, label_delay):
    frames = [one_day(day) for day in range(9)]
    frames[5].loc[:449, ["x", "steady"]] = -999
    frames[6].loc[:599, "x"] = -999
    days.write(frames, windows={"label_delay": label_delay})
    then = {}
    for day in range(4, 9):
        days.run(day)
        then[day] = [(each.summary, each.features, each.cost, each.until) for each in open_at(days, day)]
    assert then[5][0][0].startswith("steady and x are -999 together in 30% of rows")
    for day, told_then in then.items():
        assert [(each.summary, each.features, each.cost, each.until) for each in open_at(days, day)] == told_then


def test_labels_that_were_reversed_while_runs_were_skipped_are_sent(days):
    frames = [one_day(day) for day in range(11)]
    frames[9]["y"] = 1 - frames[9]["y"]
    told(days.write(frames, windows={"label_delay": "1d"}), last=7)
    ((event, *features),) = told(days, 10)[10]
    assert (event, sorted(features)) == ("new", ["steady", "x"])


def test_new_decimals_are_a_further_fault_though_the_values_keep_their_range(days):
    frames = [one_day(day, shift=50 * (day >= 5)).round({"x": 1}) for day in range(11)]
    frames[10]["x"] += (frames[10].index % 2) / 3 + 0.5
    assert told(days.write(frames)) == {5: [("new", "x")], 10: [("worse", "x")]}
