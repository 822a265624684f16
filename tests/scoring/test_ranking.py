import numpy as np
import pandas as pd
import pytest

from fsops.scoring.ranking import rank_scores


def scores(was=0.1, now=0.1, status="ok", **fges):
    columns = {"frs": 0.1, "psi": 0.0, "status": status, "reference_mutual_info": was, "current_mutual_info": now}
    return pd.DataFrame({"fges": pd.Series(fges, dtype=float), **columns})


def test_the_mean_decays_and_skips_what_was_not_measured():
    ranked = rank_scores(scores(a=0.03), [scores(a=0.02), None, scores(a=np.nan), scores(gone=1)], decay=0.5)
    assert ranked.mean_fges["a"] == pytest.approx((0.03 + 0.02 / 16) / (1 + 1 / 16))
    assert ranked.comparisons.to_dict() == {"a": 2}


def test_one_good_pair_does_not_redeem_a_feature_that_reverses():
    assert rank_scores(scores(steady=0.1, flips=0.2), [scores(steady=0.1, flips=-0.3)]).index[0] == "steady"


def test_a_leak_that_stopped_ranks_on_what_is_left():
    past = [scores(was=[0.6, 0.05], leak=0.6, real=0.05)] * 5
    ranked = rank_scores(scores(was=[0.6, 0.05], now=[0.01, 0.05], leak=-0.1, real=0.05), past, labelled_rows=1000)
    assert ranked.index.tolist() == ["real", "leak"]
    assert 0 < ranked.mean_fges["leak"] <= 0.01


def test_no_feature_lives_off_its_past():
    now = scores(status=["became_constant", "type_changed", "ok"], a=0, b=np.nan, c=-0.2)
    assert rank_scores(now, [scores(a=1, b=1, c=0)])["rank"].to_dict() == {"c": 1, "a": 2, "b": 3}


def test_ties_go_by_name_in_spite_of_rounding():
    assert rank_scores(scores(b=0.1 + 2e-17, c=0.1, a=0.1 - 2e-17)).index.tolist() == ["a", "b", "c"]
