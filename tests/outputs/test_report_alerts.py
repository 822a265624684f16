"""For every kind of alert, the numbers that the report draws are the numbers in its words."""

import re
from typing import get_args
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

import fsops
from fsops.alerts.figures import Quantity
from fsops.outputs.report.quantities import QUANTITIES
from fsops.pipeline.job import Job
from fsops.pipeline.review import report
from tests.support.pages import answers, chart, follow
from tests.support.tables import daily_monitor

# Names, and numbers that only follow from the quoted ones.
NOT_DRAWN = re.compile(
    r"^\[.*?\]|'.*?'|PSI [\d.]+|\([+-][\d.,]+ sd\)|[\d.,]+ times|over \d+ steps|and \d+ more|\d+% outside|"
    r"(where it is|share of) \S+( to \S+)?|is -999 |[\d,]+ infinite|(?<=rows )\([\d.]+%\)"
)
DRAWN = """() => [...document.querySelectorAll("[id^=quantity]")].map(figure => {
    const {labels, datasets} = Chart.getChart(figure.querySelector("canvas")).data;
    const history = datasets.find(set => set.label === "by window");
    return {
        title: figure.querySelector("h3").textContent,
        history: Object.fromEntries(labels.map((name, at) => [name, history?.data[at] ?? null])),
        levels: Object.fromEntries(datasets.filter(set => set !== history).map(set => [set.label, set.data[0]])),
    };
})"""


def one_day(day, rows=1200, positives=0.5, classes=2):
    random = np.random.default_rng(day)
    y = (random.random(rows) < positives).astype(int) if classes == 2 else random.integers(0, classes, rows)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 86400 + random.integers(0, 86400, rows), "s")
    return pd.DataFrame({"ts": times, "y": y, "signal": 1.5 * y + random.normal(size=rows)}), random


def broken_features(day):
    """Each column has a fault of its own from day 5, and two of them last."""
    rows, random = one_day(day)
    size, broken = len(rows), day >= 5
    some, common = (random.random(size) < 0.3) & broken, random.normal(size=size)
    normal = iter(random.normal(size=(16, size)))
    return rows.assign(
        shop=random.choice(["north", "south", "outlet"], size, p=[0.45, 0.45, 0.1]),
        gaps=np.where(some, np.nan, next(normal)),
        sentinel=np.where(some, -999, next(normal)),
        units=next(normal) * (100 if broken else 1),
        origin=next(normal) + 50 + 30 * broken,
        spike=next(normal) + np.where(some & (rows.index < 40), 500, 0),
        codes=random.choice(["x", "y", "z"] if broken else ["a", "b", "c"], size),
        first=common + next(normal) / 3,
        second=common + next(normal) / 3,
        shuffled=(next(normal) if broken else common) + next(normal) / 3,
        moved=next(normal) + 0.7 * broken,
        plan=random.choice(["free", "paid", "trial"], size, p=[0.3, 0.4, 0.3] if broken else [0.55, 0.25, 0.2]),
        flips=next(normal) + (rows["y"] - 0.5) * (-1 if broken else 1),
        infinite=np.where(some, np.inf, next(normal)),
        ruled=random.random(size) + 2 * ((rows.index < 3) & broken),
        local=lambda made: next(normal) + 2.0 * ((made["shop"] == "outlet") & broken),
    )


def changed_table(day):
    """The table as a whole changes in another way on each day from the fifth."""
    rows, random = one_day(day, rows=300 if day == 4 else 1200, positives=0.2 if day == 6 else 0.5)
    rows["extra"] = random.normal(size=len(rows))
    if day == 8:
        rows["y"] = rows["y"].mask(rows.index % 2 == 0)
    return pd.concat([rows, rows]) if day == 9 else rows


def creeping(day):
    rows, random = one_day(day, rows=3000)
    groups = max(0.3 - 0.04 * day, 0)
    market = random.choice(["Groups", "Direct", "Online"], len(rows), p=[groups, 0.3, 0.7 - groups])
    return rows.assign(market=market, price=random.normal(size=len(rows)) + 0.1 * day)


def many_classes(day):
    """Of seven gases, a rare one changes its sensor's response, and another comes only on the last day."""
    rows, random = one_day(day, rows=4000, classes=7)
    rows = rows[(rows["y"] != 0) | (day == 2)]
    swap = {5: 6, 6: 5} if day == 2 else {}
    sensor = rows["y"].replace(swap) + random.normal(size=len(rows)) / 2
    return rows.assign(y="gas " + rows["y"].astype(str), sensor=sensor)


def failing_model(day):
    rows, random = one_day(day)
    margin = random.normal(size=len(rows)) if day == 5 else 1.5 * rows["signal"] - 1.1
    return rows.assign(p=1 / (1 + np.exp(-margin)))


def outdated_model(day):
    """On the last day the label no longer follows the signal, though the predictions do."""
    rows, random = one_day(day)
    rows["p"] = 1 / (1 + np.exp(1.1 - 1.5 * rows["signal"]))
    return rows.assign(y=random.permutation(rows["y"])) if day == 5 else rows


def swapped_columns(day):
    rows, random = one_day(day)
    height, weight = random.normal([170, 70], [8, 12], (len(rows), 2)).T[:: -1 if day == 5 else 1]
    return rows.assign(height=height, weight=weight)


def stuck_model(day):
    return failing_model(day).assign(**{"p": 0.5} if day == 5 else {})


def unsure_model(day):
    """Its chances are true, and on the last day they are all near a half."""
    rows, random = one_day(day)
    chances = 1 / (1 + np.exp(-random.normal(size=len(rows)) * (0.6 if day == 6 else 2.5)))
    return rows.assign(p=chances, y=(random.random(len(rows)) < chances).astype(int))


RULES = {
    "ruled": {"max": 1.5},
    "sentinel": {"min": -10},
    "gaps": {"max_missing": 0.1},
    "codes": {"allowed": ["a", "b", "c"]},
}
CASES = {
    "features": (
        broken_features,
        7,
        {"segments": ["shop"], "alerts": {"features": RULES}},
        {"missing", "fill", "scale", "level", "outliers", "categories", "agreement", "values", "relationship"}
        | {"min", "max", "max_missing", "allowed"},
    ),
    "table": (changed_table, 10, {}, {"rows", "class_mix", "label_coverage", "duplicates"}),
    "creep": (creeping, 9, {}, {"values_creep"}),
    "classes": (many_classes, 3, {}, {"relationship", "class_mix"}),
    "model": (outdated_model, 6, {"model": {"prediction": "p", "min_score": 0.6}}, {"min_score"}),
    "scrambled": (failing_model, 6, {"model": {"prediction": "p"}}, {"predictions"}),
    "fall": (outdated_model, 6, {"model": {"prediction": "p"}}, {"fall"}),
    "own": (outdated_model, 6, {"features": {"exclude": ["p"]}}, {"own_model_fall"}),
    "stuck": (stuck_model, 6, {"model": {"prediction": "p"}}, {"predictions"}),
    "swap": (swapped_columns, 6, {}, {"swapped"}),
    "estimate": (unsure_model, 7, {"model": {"prediction": "p"}, "windows": {"label_delay": "1d"}}, {"expected_fall"}),
}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Gives a case's results from its third day on, and its last report."""
    made = {}

    def run(case):
        if case not in made:
            make, days, settings, _ = CASES[case]
            monitor = daily_monitor(tmp_path_factory.mktemp(case), pd.concat(map(make, range(days))), **settings)
            results = fsops.backfill(monitor, "2024-01-03", f"2024-01-{days + 1:02}", select=False)
            made[case] = results, results[-1].to_html()
        return made[case]

    return run


def quoted_numbers(message):
    """Each with half a unit of its last digit."""
    for text, percent in re.findall(r"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?)(%?)", NOT_DRAWN.sub("", message)):
        unit, whole = 0.01 if percent else 1, text.replace(",", "")
        last_digit = 10 ** -len(whole.partition(".")[2]) if "." in whole or percent else 1
        yield float(whole) * unit, max(0.51 * last_digit * unit, abs(float(whole)) * unit * 0.005)


def open_alert(frame, alert):
    view = {"window": alert.window_start[:10], "segment": alert.segment, "feature": alert.feature, "alert": alert.key}
    address = urlencode({name: value for name, value in view.items() if value})
    frame.evaluate("address => document.querySelector('.back').href = `#${address}`", address)
    follow(frame, ".back")


@pytest.mark.parametrize("case", CASES)
def test_the_numbers_drawn_are_the_numbers_in_the_words(history, show, case):
    results, text = history(case)
    alerts = [alert for result in results for alert in result.alerts]
    assert CASES[case][3] <= {alert.check for alert in alerts} | {alert.sign for alert in alerts}

    frame = show(text)
    for alert in alerts:
        open_alert(frame, alert)
        assert frame.inner_text("#words .answer") == alert.message
        quantities, window = frame.evaluate(DRAWN), alert.window_start[:10]
        drawn = [number for each in quantities for number in (each["history"][window], *each["levels"].values())]
        for number, slack in quoted_numbers(alert.message):
            assert any(each is not None and abs(each - number) <= slack for each in drawn), (alert.message, drawn)

        # The history is measured apart from the alert, and so are the bars.
        for quoted, each in zip(alert.figures, quantities, strict=False):
            if quoted["after"] is not None:
                assert each["history"][window] == pytest.approx(quoted["after"], rel=0.01, abs=0.005), each["title"]
            if quoted["quantity"] in ("share", "rate") or (quoted["quantity"] == "missing" and "reference" in quoted):
                bars = chart(frame, "rate" if quoted["quantity"] == "rate" else "distribution")
                named = np.isin(bars.pop("labels"), quoted.get("values", ["(missing)"]))
                assert [name[:10] for name in bars] == [quoted["reference"][0][:10], window]
                shares = [np.array(side, float)[named].sum() for side in bars.values()]
                assert shares == pytest.approx([quoted["before"], quoted["after"]]), alert.message


def test_every_quantity_that_an_alert_can_quote_has_a_history():
    assert set(QUANTITIES) == set(get_args(Quantity))


def test_one_click_on_a_lasting_break_shows_it_against_the_last_good_day_and_when_it_began(history, show):
    results, text = history("features")
    frame = show(text)
    for incident in results[-1].incidents:
        follow(frame, f".incidents li:has(.tag:text-is('{incident.id}')) > a")
        assert incident.summary in frame.inner_text("#words")
        assert f"fsops accept MONITOR.yaml {incident.id}" in frame.inner_text("#words")
        assert frame.inner_text("#detail h2") in incident.features
        follow(frame, ".back")

    follow(frame, "#features .name:text-is('sentinel')")
    assert list(chart(frame, "distribution"))[1:] == ["2024-01-05 to 2024-01-06", "2024-01-07 to 2024-01-08"]
    assert chart(frame, "quantity-0")["by window"] == pytest.approx([0] * 5 + [0.3] * 2, abs=0.04)


def test_creep_is_drawn_against_the_window_that_it_quotes(history, show):
    results, text = history("creep")
    alert = next(alert for alert in results[-1].alerts if alert.feature == "market")
    assert "'Groups' is gone" in alert.message
    frame = show(text)
    follow(frame, "#broken a:has-text('Groups')")
    labels, before, after = chart(frame, "distribution").values()
    assert before[labels.index("Groups")] > 0.1 > after[labels.index("Groups")] == 0
    shares = chart(frame, "quantity-0")["by window"]
    assert shares == pytest.approx([max(0.3 - 0.04 * day, 0) for day in range(9)], abs=0.03)


def test_a_relationship_opens_at_its_class_and_every_class_is_on_the_menu(history, show):
    results, text = history("classes")
    alert = next(alert for alert in results[-1].alerts if alert.feature == "sensor")
    frame = show(text)
    follow(frame, "#broken a:has-text('sensor: relation')")
    assert f"label '{frame.input_value('#detail [name=label]')}'" in alert.message
    assert frame.locator("#detail [name=label] option").count() == 7
    first = chart(frame, "rate")
    frame.select_option("#detail [name=label]", "gas 1")
    assert chart(frame, "rate") != first


@pytest.mark.parametrize(
    ("case", "answer"), [("creep", "Yes"), ("fall", "No, its score is down"), ("stuck", "No, its predictions fail")]
)
def test_the_first_answer_follows_the_models_score(history, show, case, answer):
    assert answers(show(history(case)[1]))[0] == answer


def test_a_label_that_stays_stuck_is_shown_against_its_last_good_day(tmp_path, show):
    days = [one_day(day, rows=400, positives=0.3 * (day < 3))[0] for day in range(5)]
    *_, result = fsops.backfill(daily_monitor(tmp_path, pd.concat(days)), "2024-01-03", "2024-01-06", select=False)
    frame = show(result.to_html())
    follow(frame, ".incidents a:has-text('The label is')")
    good = days[2]["y"].mean()
    assert chart(frame, "classes") == {
        "labels": ["0", "1"],
        "2024-01-03 to 2024-01-04": pytest.approx([1 - good, good]),
        "2024-01-05 to 2024-01-06": [1, 0],
    }
    assert chart(frame, "quantity-0")["by window"][2:] == pytest.approx([good, 0, 0])


def test_columns_that_went_came_or_changed_type_show_the_day_that_they_did(tmp_path, show):
    (folder := tmp_path / "days").mkdir()
    for day in range(4):
        rows, random = one_day(day, rows=300)
        rows["price"] = random.random(300) if day < 3 else np.where(rows.index < 60, "error", "0.5")
        rows.assign(**{"old" if day < 3 else "new": random.random(300)}).to_parquet(folder / f"{day}.parquet")
    monitor = daily_monitor(tmp_path, source={"path": str(folder)})
    *_, result = fsops.backfill(monitor, "2024-01-03", "2024-01-05", select=False)
    frame, drawn = show(result.to_html()), {}
    for alert in (alert for alert in result.alerts if alert.kind == "schema"):
        open_alert(frame, alert)
        assert frame.inner_text("#words .answer") == alert.message
        drawn[alert.check] = chart(frame, "quantity-0")["by window"]
    assert drawn == {"removed": [1, 1, 1, 0], "added": [0, 0, 0, 1], "type_changed": [0, 0, 0, 60]}


def test_a_model_that_fails_is_the_first_answer_and_opens_on_its_error(tmp_path, show):
    monitor = daily_monitor(tmp_path, model={"uri": str(tmp_path / "no_model")})
    with pytest.raises(fsops.FsopsError, match="no_model"):
        fsops.run(monitor, "2024-01-03", select=False)
    with Job(monitor) as job:
        frame = show(report(job, job.instant("2024-01-03")))
    assert answers(frame)[0] == "No, its predictions fail"
    follow(frame, ".incidents a:has-text('no_model')")
    assert "no_model" in frame.inner_text("#words .answer")


def test_segments_and_earlier_windows_open_as_themselves(history, show):
    frame = show(history("features")[1])
    frame.select_option("#heat [name=segment]", "shop=outlet")
    follow(frame, "#heat .alerted[aria-label^='local, 2024-01-06']")
    assert frame.inner_text("#words .answer").startswith("[shop=outlet] local")
    assert frame.input_value("#detail [name=segment]") == "shop=outlet"
    assert list(chart(frame, "distribution"))[-1] == "2024-01-06 to 2024-01-07"
    assert chart(frame, "history")["PSI"][5] > 1

    follow(frame, ".back")
    assert frame.input_value("header select") == "2024-01-06"
    assert "in a segment" in frame.inner_text("#features tr:has(.name:text-is('local'))")
    frame.select_option("header select", "2024-01-04")
    assert frame.inner_text("#broken .answer") == "Nothing"

    frame.select_option("header select", "2024-01-07")
    follow(frame, "#segments tr:has-text('shop=south') a")
    assert frame.input_value("#detail [name=segment]") == "shop=south"
    assert chart(frame, "distribution")


def test_every_view_has_an_address_and_back_works(history, page, show, tmp_path):
    text = history("features")[1]
    frame = show(text)
    follow(frame, "#features .name:text-is('plan')")
    frame.evaluate("history.back()")
    frame.wait_for_selector("#overview")

    (tmp_path / "report.html").write_text(text, encoding="utf-8")
    page.goto(f"{(tmp_path / 'report.html').as_uri()}#window=2024-01-04&feature=plan")
    page.select_option("#detail [name=segment]", "shop=north")
    drawn = chart(page, "distribution")
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert (page.inner_text("#detail h2"), chart(page, "distribution")) == ("plan", drawn)
    assert list(drawn)[-1] == "2024-01-04 to 2024-01-05"
    page.go_back()
    assert (page.input_value("#detail [name=segment]"), page.url.endswith("feature=plan")) == ("", True)

    page.goto(f"{(tmp_path / 'report.html').as_uri()}#window=1999&feature=nothing&segment=none")
    page.wait_for_selector("#unknown")
    assert "no counts" in page.inner_text("#distribution")


def test_the_keyboard_reaches_a_cell_and_comes_back_to_it(history, page, show):
    frame = show(history("features")[1])
    frame.focus("#heat [name=measure]")
    for key in ("Tab", "ArrowLeft", "ArrowDown"):
        page.keyboard.press(key)
    cell = frame.get_attribute(":focus", "aria-label")
    page.keyboard.press("Enter")
    assert cell.startswith(f"{frame.inner_text('h2:focus')}, 2024-01-06")
    frame.evaluate("history.back()")
    assert frame.get_attribute("#heat :focus", "aria-label") == cell


@pytest.mark.parametrize("width", [390, 768])
def test_it_fits_a_narrow_screen_in_the_dark(history, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.set_content(history("features")[1])
    page.wait_for_selector("body[data-ready]")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 23, 30)"
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for name in (page.locator("#heat .current").bounding_box(), page.locator("#heat tbody th").first.bounding_box()):
        assert 0 <= name["x"] < name["x"] + name["width"] <= width
    ticks = page.evaluate("Chart.getChart(document.querySelector('#rows canvas')).scales.x.ticks.map(t => t.label)")
    assert ticks[-1] == "2024-01-07"
