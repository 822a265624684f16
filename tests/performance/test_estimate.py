import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score

import fsops
from fsops.breaks.signs import ALMOST, Break
from fsops.performance.result import Gap
from fsops.performance.sentences import describe_performance
from tests.support.loans import FEATURES, fitted, loans

REFERENCE, CURRENT = loans(4000, seed=1), loans(4000, seed=2)
SOME = np.random.default_rng(0).random(len(CURRENT)) < 0.5


@pytest.fixture(scope="module")
def model():
    return fitted(loans())


def logged(model, rows):
    return rows.assign(p=model.predict_proba(rows[FEATURES])[:, 1])


def auc(model, rows):
    return roc_auc_score(rows["label"] == "yes", logged(model, rows)["p"])


def shuffled(values):
    return np.random.default_rng(0).permutation(values)


FAULTS = {
    "missing": ("income", lambda values: values * np.nan),
    "sentinel in half": ("income", lambda values: values.mask(SOME, -999)),
    "new unit": ("income", lambda values: values * 100),
    "new unit in half": ("income", lambda values: values.mask(SOME, values * 100)),
    "new unit in the last rows": ("income", lambda values: values.mask(values.index >= 1200, values / 100)),
    "new unit within the range, in half": ("income", lambda values: values.mask(SOME, values / 2.2)),
    "missing when high": ("income", lambda values: values.mask(values > 48)),
    "shuffled": ("income", shuffled),
    "shuffled in half": ("income", lambda values: values.mask(SOME, shuffled(values))),
    "default for one plan": ("income", lambda values: values.mask(CURRENT["plan"] == "trial", 0)),
    "offset": ("income", lambda values: values + 50),
    "frozen": ("income", lambda values: values.iloc[0]),
    "mirrored": ("income", lambda values: 100 - values),
    "new code book": ("plan", lambda values: values.str.upper()),
    "levels exchanged": ("plan", lambda values: values.replace({"free": "trial", "trial": "paid", "paid": "free"})),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("given", ["model", "prediction"])
def test_a_broken_feature_is_blamed_and_the_estimate_falls_with_the_score(model, fault, given):
    feature, spoil = FAULTS[fault]
    broken = CURRENT.assign(**{feature: spoil(CURRENT[feature])})
    options = {"model": model} if given == "model" else {"prediction": "p"}
    found = fsops.estimate(logged(model, REFERENCE), logged(model, broken).drop(columns="label"), "label", **options)
    loss = auc(model, CURRENT) - auc(model, broken)
    assert loss > 0.02
    assert found.estimated == pytest.approx(auc(model, broken), abs=0.04)
    assert found.blame.index[0] == feature
    assert found.blame.iloc[0] == pytest.approx(loss, abs=0.015, rel=0.3)
    assert (found.broken, found.realised, found.why_not_realised) == ((feature,), None, Gap.NO_LABELS)


def test_a_suspected_break_costs_in_full_in_a_feature_that_the_model_makes_too_little_of(monkeypatch):
    model = LogisticRegression().fit(REFERENCE[["income", "debt"]], REFERENCE["label"])
    model.coef_[0] = [0.008, -0.6]
    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: [Break("agreement", "income", ALMOST, 1, 0, 0)])
    broken = CURRENT.assign(income=shuffled(CURRENT["income"]))
    clean, faulty = (
        get_scorer("roc_auc")(model, rows[["income", "debt"]], rows["label"]) for rows in (CURRENT, broken)
    )
    found = fsops.estimate(REFERENCE, broken.drop(columns="label"), "label", model=model)
    assert found.broken == ("income",)
    assert found.cost_of_breaks == pytest.approx(clean - faulty, rel=0.25)


def test_swapped_columns_are_both_taken_for_broken(model):
    swapped = CURRENT.rename(columns={"income": "debt", "debt": "income"})
    found = fsops.estimate(REFERENCE, swapped, "label", model=model)
    assert found.broken == ("debt", "income")
    assert found.estimated == pytest.approx(found.realised, abs=0.015)


def test_of_two_equal_columns_the_one_that_still_fits_its_rows_costs_nothing(model):
    reference = REFERENCE.assign(noise=50 + 10 * REFERENCE["noise"])
    found = fsops.estimate(
        reference, CURRENT.assign(noise=CURRENT["income"]).drop(columns="label"), "label", model=model
    )
    assert "noise" in found.broken
    assert found.costs.get("income", 0) < 0.01


def test_a_new_unit_that_stays_within_the_range_costs_what_it_takes_though_it_begins_late():
    def shares(rows):
        return rows.assign(income=(4 * rows["income"] - 150).clip(0, 100).round())

    model, reference, current = fitted(shares(loans())), shares(REFERENCE), shares(CURRENT)
    broken = current.assign(income=current["income"].mask(current.index >= 1200, current["income"] / 100))
    found = fsops.estimate(reference, broken.drop(columns="label"), "label", model=model)
    assert found.cost_of_breaks == pytest.approx(auc(model, current) - auc(model, broken), rel=0.2)


def test_a_fault_that_no_summary_shows_is_found_in_the_rows(monkeypatch):
    def with_twin(rows):
        return rows.assign(age=rows["income"] + 3 * rows["noise"])

    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: [])
    model, reference, current = fitted(loans()), with_twin(REFERENCE), with_twin(CURRENT)
    assert fsops.estimate(reference, current.drop(columns="label"), "label", model=model).blame.empty
    broken = current.assign(income=shuffled(current["income"]))
    found = fsops.estimate(reference, broken.drop(columns="label"), "label", model=model)
    assert (found.blame.index[0], found.broken) == ("income", ())
    assert found.estimated == pytest.approx(auc(model, broken), abs=0.04)


@pytest.mark.parametrize("with_model", [False, True])
def test_a_column_that_was_lost_only_after_the_model_had_scored_costs_nothing(model, with_model):
    current = logged(model, CURRENT).assign(income=np.nan).drop(columns="label")
    with warnings.catch_warnings(action="ignore"):
        found = fsops.estimate(
            logged(model, REFERENCE), current, "label", prediction="p", model=model if with_model else None
        )
    assert (found.costs["income"], found.prediction_fault) == (0, None)
    assert found.estimated == pytest.approx(auc(model, CURRENT), abs=0.03)


def test_a_model_that_refuses_rows_which_never_occur_is_still_judged(model):
    class Strict:
        classes_, feature_names_in_ = model.classes_, (*FEATURES, "net")

        def predict_proba(self, rows):
            if (rows["net"] > rows["income"]).any():
                raise ValueError("Net income exceeds gross income")
            return model.predict_proba(rows[FEATURES])

    reference, current = (rows.eval("net = income - 1") for rows in (REFERENCE, loans(4000, 2, spread=0.6)))
    found = fsops.estimate(reference, current, "label", model=Strict())
    assert found.realised == pytest.approx(auc(model, current))
    assert found.blame.sum() == pytest.approx(auc(model, REFERENCE) - found.realised, abs=0.03)


def test_a_cost_is_no_more_than_the_labels_show_to_be_lost(model):
    """The model has been denied a feature that no longer matters."""
    current = loans(4000, 2, income_effect=0).assign(income=50.0)
    current["label"] = np.where(logged(model, current)["p"] + 0.2 * current["noise"] > 0.5, "yes", "no")
    foreseen, found = (
        fsops.estimate(REFERENCE, rows, "label", model=model) for rows in (current.drop(columns="label"), current)
    )
    assert foreseen.cost_of_breaks > 0.05
    assert found.cost_of_breaks <= max(found.reference - found.realised_low, 0) + 0.01


@pytest.mark.parametrize("label", ["two", "number"])
def test_the_labels_name_a_feature_whose_relation_changed_but_none_for_mere_noise(label):
    model, reference = fitted(loans(label=label)), loans(3000, 1, label)
    found = fsops.estimate(reference, loans(3000, 2, label, income_effect=0), "label", model=model)
    assert found.blame.index[0] == "income"
    assert found.blame.iloc[0] == pytest.approx(found.reference - found.realised, rel=0.4)
    noisy = loans(4000, 2, label).assign(label=lambda rows: rows["label"].mask(SOME, shuffled(rows["label"])))
    assert fsops.estimate(reference, noisy, "label", model=model).blame.empty


@pytest.mark.parametrize("label", ["two", "number"])
def test_noisy_labels_are_not_put_down_to_a_feature_that_the_model_rests_on(label):
    model, reference, current = (
        fitted(loans(1500, 0, label, 6)),
        loans(1500, 1, label, 6),
        loans(1500, 2, label, 6, 1.6),
    )
    noisy = current.assign(label=current["label"].mask(SOME[:1500], shuffled(current["label"])))
    assert fsops.estimate(reference, noisy, "label", model=model).costs.get("income", 0) < 0.01


def test_a_change_that_was_foretold_in_the_earlier_rows_and_never_came_is_not_expected_again():
    def period(seed, confidence):
        """The chances grow bolder or more timid, and rank the rows as well as ever."""
        random = np.random.default_rng(seed)
        margin = random.standard_normal(1500)
        label = margin + random.standard_normal(1500) > 0
        return pd.DataFrame({"x": margin * confidence, "p": 1 / (1 + np.exp(-margin * confidence)), "label": label})

    reference, current = pd.concat([period(1, 2), period(2, 0.8)]), period(3, 0.4)
    found = fsops.estimate(reference, current, "label", prediction="p")
    assert found.estimated == pytest.approx(found.realised, abs=0.05)


@pytest.mark.parametrize("change", ["season", "shuffled", "wrong inputs"])
def test_a_feature_that_agrees_with_the_others_in_a_new_way_is_in_a_new_season(model, monkeypatch, change):
    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: [Break("agreement", "income", 0.9, 1, 0.8, 0)])
    reference = REFERENCE[:1500].eval("age = income + 4 * noise").assign(noise=shuffled(REFERENCE["noise"][:1500]))
    current = CURRENT[:1500].eval("noise = (income - 50) / 11 + 0.4 * noise")
    incomes = {"season": current["income"], "shuffled": shuffled(current["income"])}
    current["income"] = 7 + incomes.get(change, 50 + 10 * current["debt"])
    found = fsops.estimate(reference, current.drop(columns="label"), "label", model=model)
    assert found.broken == (() if change == "season" else ("income",))


def test_rows_that_join_with_a_default_are_mended(model):
    many = loans(8000, seed=3)
    joined = pd.concat([CURRENT[:1400], many[many["age"] > 50][:700].assign(income=0.0)]).sample(frac=1, random_state=0)
    found = fsops.estimate(REFERENCE[:2000], joined, "label", model=model)
    assert found.broken == ("income",)
    assert found.estimated == pytest.approx(found.realised, abs=0.06)


@pytest.mark.parametrize("leak", ["label - p", "label // 0.5"])
def test_a_column_that_nearly_gives_a_number_away_is_no_reason_to_retrain(leak):
    reference, current = (loans(800, seed, "number").eval("p = 0.15 * (income - 50) - 0.6 * debt") for seed in (1, 2))
    honest = fsops.estimate(reference, current, "label", prediction="p")
    found = fsops.estimate(*(rows.eval(f"leak = {leak}") for rows in (reference, current)), "label", prediction="p")
    assert found.retrained < honest.retrained + 0.02


def test_half_the_rows_shuffled_cost_in_full_where_another_feature_shows_which(model):
    reference, current = (rows.eval("age = income + 2 * noise") for rows in (REFERENCE, CURRENT))
    broken = current.assign(income=current["income"].mask(SOME, shuffled(current["income"])))
    found = fsops.estimate(reference, broken.drop(columns="label"), "label", model=model)
    assert found.costs["income"] == pytest.approx(auc(model, current) - auc(model, broken), rel=0.25)


def test_rows_that_join_with_a_new_level_are_no_fault_but_a_renamed_level_is(model):
    found = fsops.estimate(REFERENCE.query("plan != 'trial'"), CURRENT, "label", model=model)
    assert not found.broken
    assert fsops.estimate(REFERENCE, CURRENT.replace("trial", "test"), "label", model=model).broken == ("plan",)


def test_a_real_shift_that_is_taken_for_a_break_does_not_spoil_the_estimate(monkeypatch):
    many = loans(30_000, seed=3, label="number")
    poor, rich = many[many["age"] < 38][:2000], many[many["age"] > 46][:2000]
    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: [Break("level", "income", 2, 1, 0, 0)])
    found = fsops.estimate(poor, rich, "label", model=fitted(many[-3000:]), metric="neg_mean_absolute_error")
    assert found.estimated == pytest.approx(found.realised, rel=0.1)
    assert not found.is_harmed


@pytest.mark.parametrize(
    ("label", "metric", "tolerance"),
    [
        ("two", "roc_auc", 0.02),
        ("two", "accuracy", 0.02),
        ("two", "neg_log_loss", 0.03),
        ("many", "roc_auc_ovr", 0.02),
        ("many", "f1_macro", 0.03),
        ("number", "r2", 0.05),
        ("number", "neg_mean_absolute_error", 0.05),
    ],
)
def test_the_realised_score_is_scikit_learns_and_the_estimate_follows_an_ordinary_move(label, metric, tolerance):
    model, current = fitted(loans(label=label)), loans(4000, 2, label, spread=0.6)
    found = fsops.estimate(loans(4000, 1, label), current, "label", model=model, metric=metric)
    truth = get_scorer(metric)(model, current[FEATURES], current["label"])
    assert found.metric == metric
    assert found.realised == pytest.approx(truth)
    assert found.realised_low < truth < found.realised_high
    assert found.estimated == pytest.approx(truth, abs=tolerance)
    assert not found.broken


def test_an_ordinary_move_costs_what_the_score_is_expected_to_lose(model):
    current = loans(4000, 2, spread=0.6)
    found = fsops.estimate(REFERENCE, current, "label", model=model)
    assert found.blame.index[0] == "income"
    assert found.blame.iloc[0] == pytest.approx(auc(model, REFERENCE) - auc(model, current), abs=0.02)
    assert found.prediction_psi > 0.05


def test_a_move_gains_no_more_than_the_score_is_expected_to_rise(model):
    current = loans(4000, 2, spread=0.6).eval("debt = 1.5 * debt")
    found = fsops.estimate(REFERENCE, current.drop(columns="label"), "label", model=model)
    assert found.estimated < found.reference
    assert found.costs["debt"] >= 0


def test_the_current_labels_have_no_say_in_the_estimate(model):
    with_labels, without = (
        fsops.estimate(REFERENCE, rows, "label", model=model) for rows in (CURRENT, CURRENT.drop(columns="label"))
    )
    assert (with_labels.estimated, with_labels.low, with_labels.high) == (without.estimated, without.low, without.high)
    assert without.low < with_labels.realised < without.high
    assert without.blame.empty
    assert not with_labels.worth_retraining


def test_swapped_labels_are_no_reason_to_retrain(model):
    reference, current = (
        rows.assign(label=rows.label.map({"yes": "no", "no": "yes"})) for rows in (REFERENCE, CURRENT)
    )
    found = fsops.estimate(reference, current, "label", model=model)
    assert found.retraining_gain > 0.3
    assert not found.worth_retraining


def test_retraining_is_worth_it_when_the_relation_changed_but_not_while_a_feature_is_broken(model):
    reference, current = (loans(seed=seed, income_effect=-0.5) for seed in (1, 2))
    found = fsops.estimate(reference, current, "label", model=model)
    assert found.retrained == pytest.approx(auc(fitted(reference), current), abs=0.015)
    assert found.retraining_gain == pytest.approx(found.retrained - auc(model, current))
    assert found.worth_retraining
    assert not fsops.estimate(reference, current.assign(debt=np.nan), "label", model=model).worth_retraining


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize("others", [FEATURES, []])
def test_a_column_that_gives_the_label_away_is_no_reason_to_retrain(model, has_labels, others):
    reference, current = (
        logged(model, rows[:600])[[*others, "p", "label"]].assign(outcome=rows["label"].str.upper())
        for rows in (REFERENCE, CURRENT)
    )
    found = fsops.estimate(reference, current if has_labels else current.drop(columns="label"), "label", prediction="p")
    assert found.retrained < 0.9
    assert not found.worth_retraining


def test_calibration_shows_chances_that_are_too_high(model):
    reference, current = (rows.assign(p=np.sqrt(logged(model, rows)["p"])) for rows in (REFERENCE, CURRENT))
    found = fsops.estimate(reference, current, "label", prediction="p")
    assert found.mean_predicted == pytest.approx(current["p"].mean())
    assert found.mean_actual == pytest.approx((current["label"] == "yes").mean())
    assert found.calibration_error == pytest.approx(found.mean_predicted - found.mean_actual, abs=0.01)
    assert any("chances are too high" in line for line in describe_performance(found))


@pytest.mark.filterwarnings("ignore:The logged predictions")
@pytest.mark.parametrize(
    "spoil", [lambda p: p * 100, lambda p: p + 2, lambda p: p.mask(SOME & (p.index % 2 == 0), shuffled(p))]
)
def test_logged_numbers_that_leave_their_features_get_no_estimate(spoil):
    reference, current = (loans(4000, seed, "number").eval("p = 0.15 * (income - 50) - 0.6 * debt") for seed in (1, 2))
    assert not fsops.estimate(reference, current, "label", prediction="p").prediction_fault
    found = fsops.estimate(reference, current.assign(p=spoil(current["p"])), "label", prediction="p")
    assert (found.prediction_fault, found.estimated, found.retrained) == ("departs", None, None)


@pytest.mark.filterwarnings("ignore:The logged predictions")
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_logged_predictions_may_follow_their_features_in_another_way_in_rows_of_a_new_kind(is_shuffled):
    reference, current = (
        loans(1000, seed, "number").assign(noise=lambda rows, storm=storm: rows["noise"] + storm)
        for seed, storm in ((1, 0), (2, 0.8))
    )
    reference["p"], current["p"] = (
        reference["income"] / 10 - 5,
        shuffled(current["debt"]) if is_shuffled else current["debt"],
    )
    found = fsops.estimate(reference, current, "label", prediction="p")
    assert found.prediction_fault == ("disagrees" if is_shuffled else None)


def test_a_gain_from_one_spell_of_odd_rows_is_no_reason_to_retrain():
    reference, current = (loans(1600, seed, "number").eval("p = 0.15 * (income - 50) - 0.6 * debt") for seed in (1, 2))
    reference, current = (rows.drop(columns=["plan", "age", "income"]) for rows in (reference, current))
    for rows, spell in ((reference, slice(1000, None)), (current, slice(0, 199))):
        rows["is_odd"] = rows.index.isin(rows.loc[spell].index) * 1.0
        rows["label"] += 3 * rows["is_odd"]
    found = fsops.estimate(reference, current, "label", prediction="p")
    assert found.retraining_gain > 0.05
    assert found.retraining_gain_low < 0


def test_without_a_model_its_own_stands_in():
    found = fsops.estimate(pl.from_pandas(REFERENCE), pl.from_pandas(CURRENT.assign(income=0.0)), "label")
    assert found.own_model
    assert found.blame.index[0] == "income"
    assert found.estimated == pytest.approx(found.realised, abs=0.03)
    assert found.retrained is None


@pytest.mark.parametrize(
    "prediction", [["p_top", "p_low", "p_middle"], {"top": "p_top", "low": "p_low", "middle": "p_middle"}]
)
def test_logged_chances_are_matched_to_their_classes_by_name(prediction):
    model = fitted(loans(label="many"))
    reference, current = (
        rows.join(pd.DataFrame(model.predict_proba(rows[FEATURES]), columns=["p_low", "p_middle", "p_top"]))
        for rows in (loans(600, 1, "many"), loans(600, 2, "many"))
    )
    found = fsops.estimate(reference, current, "label", prediction=prediction)
    assert found.realised == pytest.approx(get_scorer("roc_auc_ovr")(model, current[FEATURES], current["label"]))


def test_logged_classes_are_scored_as_classes(model):
    reference, current = (rows.assign(p=model.predict(rows[FEATURES])) for rows in (REFERENCE, CURRENT))
    found = fsops.estimate(reference, current, "label", prediction="p", metric="accuracy")
    assert found.realised == pytest.approx((current["p"] == current["label"]).mean())


def test_a_rating_is_a_number_to_a_model_that_predicts_between_its_values():
    rated = [loans(600, seed, "number").assign(p=lambda rows: rows["label"].clip(-2, 2) / 2) for seed in (1, 2)]
    reference, current = (rows.assign(label=rows["label"].clip(-2, 2).round().astype(int)) for rows in rated)
    assert fsops.estimate(reference, current, "label", prediction="p").metric == "r2"


def test_a_few_missing_or_impossible_predictions_are_named_and_left_out(model):
    current = logged(model, CURRENT)
    current.loc[:99, "p"], current.loc[100:104, "p"] = np.nan, 7
    with pytest.warns(UserWarning, match="missing in 100 rows and impossible in 5 rows"):
        found = fsops.estimate(logged(model, REFERENCE), current, "label", prediction="p")
    assert found.realised == pytest.approx(auc(model, CURRENT[105:]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda p: p * 100, "lies outside 0 to 1"), (lambda p: p - 0.5, "not margins"), (lambda p: None, "is missing")],
)
def test_a_column_that_holds_no_chances_is_refused(model, spoil, message):
    current = logged(model, CURRENT)
    with pytest.raises(fsops.InputError, match=message):
        fsops.estimate(logged(model, REFERENCE), current.assign(p=spoil(current["p"])), "label", prediction="p")


def test_a_text_column_that_is_empty_in_both_tables_still_reaches_the_model(model):
    reference, current = (rows[:600].assign(plan=pd.Series(np.nan, dtype=object)) for rows in (REFERENCE, CURRENT))
    assert fsops.estimate(reference, current, "label", model=model).realised == pytest.approx(auc(model, current))


def test_a_text_column_may_be_empty_in_the_reference_alone(model):
    found = fsops.estimate(REFERENCE[:600].assign(plan=np.nan), CURRENT[:600], "label", model=model)
    assert found.realised == pytest.approx(auc(model, CURRENT[:600]))


def test_too_few_labels_give_no_figure_and_a_reason(model):
    found = fsops.estimate(REFERENCE[:20], CURRENT[CURRENT["label"] == "no"], "label", model=model)
    assert (found.estimated, found.realised, found.low) == (None, None, None)
    assert found.why_not_estimated == found.why_not_realised == Gap.FEW_LABELS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"current": CURRENT.drop(columns="debt")}, "There is no column 'debt'"),
        ({"current": CURRENT[:0]}, "has no rows"),
        ({"current": CURRENT.assign(debt="many")}, "'debt' held numbers and now holds text"),
        ({"model": LogisticRegression()}, "The model raised NotFittedError"),
        ({"reference": REFERENCE.assign(label=None)}, "No row of the reference has a value"),
        ({"reference": REFERENCE.assign(label=REFERENCE["plan"])}, "predictions are for the classes no, yes"),
        ({"model": object()}, "cannot predict"),
        ({"prediction": "score"}, "model.prediction: There is no column 'score'"),
        ({"metric": "rocauc"}, "Did you mean 'roc_auc'"),
    ],
)
def test_bad_input_is_named(model, change, message):
    arguments = {"reference": REFERENCE, "current": CURRENT.drop(columns="label"), "label": "label", "model": model}
    with pytest.raises(fsops.FsopsError, match=message):
        fsops.estimate(**arguments | change)


@pytest.mark.parametrize("kept", ["income < 42", "income > 55", "45 < income < 55", "plan == 'paid'"])
def test_rows_that_were_chosen_by_one_feature_are_not_mended(model, kept):
    found = fsops.estimate(REFERENCE, loans(16_000, seed=3).query(kept), "label", model=model)
    assert not found.broken
    assert found.estimated == pytest.approx(found.realised, abs=0.03)


def test_a_level_that_has_gone_with_its_rows_costs_nothing(model, monkeypatch):
    reference = REFERENCE.assign(plan=REFERENCE["plan"].mask(REFERENCE.index % 12 == 0, "staff"))
    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: [Break("lost_level", "plan", 1, 0.08, 0.08, 0)])
    assert fsops.estimate(reference, CURRENT.drop(columns="label"), "label", model=model).costs["plan"] < 0.003


def test_rows_of_another_kind_are_no_fault_but_a_default_is(model):
    many = loans(16_000, seed=3)
    others = many[(many["plan"] == "paid") | (np.arange(len(many)) % 20 == 0)]
    found = fsops.estimate(REFERENCE, others, "label", model=model)
    assert not found.broken
    assert found.estimated == pytest.approx(found.realised, abs=0.02)
    assert fsops.estimate(REFERENCE, CURRENT.assign(plan="paid"), "label", model=model).broken == ("plan",)


@pytest.mark.parametrize("seed", range(3))
def test_a_sentinel_in_a_few_rows_costs_little_though_no_other_feature_agrees_with_its_column(model, seed):
    reference, current = loans(1000, 10 + seed), loans(1000, 20 + seed)
    spoiled = current.assign(debt=current["debt"].mask(current.index % 20 == 0, -999))
    found = fsops.estimate(reference, spoiled, "label", model=model)
    assert found.costs["debt"] == pytest.approx(auc(model, current) - auc(model, spoiled), abs=0.015)


@pytest.mark.parametrize("sign", ["missing", "fill"])
def test_a_break_in_a_few_rows_is_not_charged_for_the_others(model, monkeypatch, sign):
    """`income` has also stopped agreeing with the other features, though the label follows it as ever."""
    others = loans(4000, seed=3)
    intact = CURRENT.assign(age=others["age"], plan=others["plan"])
    value = np.nan if sign == "missing" else -999.0
    broken = intact.assign(income=intact["income"].mask(intact.index % 25 == 0, value))
    found = Break(sign, "income", 2, 0.04, 0, 0.04, None if sign == "missing" else value)
    monkeypatch.setattr("fsops.estimate_tables.find_breaks", lambda *_: [found])
    cost = fsops.estimate(REFERENCE, broken.drop(columns="label"), "label", model=model).cost_of_breaks
    assert cost == pytest.approx(auc(model, intact) - auc(model, broken), abs=0.01)


def test_a_small_loss_of_agreement_counts_in_a_feature_that_closely_follows_another():
    training, reference, current = (rows.eval("age = income + noise") for rows in (loans(), REFERENCE, CURRENT))
    model, place = fitted(training.assign(age=0.0)), current.index % 5
    spoilt = current.assign(income=current["income"].mask(place == 1, shuffled(current["income"])).mask(place == 0))
    found = fsops.estimate(reference, spoilt.drop(columns="label"), "label", model=model)
    assert found.cost_of_breaks == pytest.approx(auc(model, current) - auc(model, spoilt), rel=0.25)
