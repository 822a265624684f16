"""Finds features that stop agreeing with the others, as when a join pairs the wrong rows.

A feature's agreement is the share of its usual correlations that it keeps: 1 as a rule, 0 once it is shuffled, and -1
once it is reversed. A pair counts by how steady its correlation has been. A broken feature loses all its pairs and its
partners lose one each, so the worst is named first and the rest are judged again without it.
"""

from collections.abc import Collection, Iterator

import numpy as np

from fsops.breaks.baseline import Baseline, least, mean, positions
from fsops.breaks.correlations import look_up
from fsops.breaks.signs import Break

_PARTNERS_NAMED = 3
# Features that lose this nearly as much as the worst, and only with it, cannot be told from it.
_TIE = 0.9


def agreement(baseline: Baseline, broken: Collection[str | None]) -> Iterator[Break]:
    """`broken` are the features that other signs have named. They are nobody's partners."""
    current = baseline.current
    usable = np.array([name not in broken for name in current.features], bool)
    usable &= (baseline.now["present"] >= baseline.policy.fewest_rows) & ~baseline.follows_clock
    usable &= baseline.has_values.sum(axis=0) >= baseline.policy.agreement_windows
    places = [positions(current.terms["key"], summary.terms["key"]) for summary in baseline.past]
    width = current.correlations.shape[1]
    for start in range(0, len(current.terms), max(width, 1)):
        terms = np.arange(start, min(start + width, len(current.terms)))
        terms = terms[usable[current.terms["feature"][terms]]]
        owner = current.terms["feature"][terms]
        past = [
            look_up(summary.correlations, np.where(good[owner], at[terms], -1))
            for summary, at, good in zip(baseline.past, places, baseline.has_values, strict=True)
        ]
        yield from _in_block(baseline, owner, np.array(past), look_up(current.correlations, terms))


def _in_block(baseline: Baseline, owner: np.ndarray, past: np.ndarray, now: np.ndarray) -> Iterator[Break]:
    """`past` is (windows, terms, terms), and `owner` the feature of each term."""
    policy, names = baseline.policy, baseline.current.features
    usual, windows = mean(past), (~np.isnan(past)).sum(axis=0)
    rows, rows_before = baseline.now["present"][owner], mean(baseline["present"])[owner]
    sampling = 1 / np.minimum.outer(rows, rows)
    error = np.maximum(mean((past - usual) ** 2), 1 / np.minimum.outer(rows_before, rows_before))
    # Features that change slowly have few independent rows, and correlate by chance. A longer past shows that itself.
    slow = np.outer(*[np.nan_to_num(np.diag(usual)).clip(0, 0.99)] * 2)
    error = np.maximum(error, (1 + slow) / (1 - slow) * (1 - usual**2) ** 2 / rows_before / windows**2)
    counts = np.abs(usual) > np.maximum(policy.weakest_correlation, np.sqrt(error) * (1 + 4 / np.sqrt(windows)))
    counts &= ~np.isnan(now) & (2 * windows > baseline.has_values.sum(axis=0)[owner][:, None])
    counts &= (owner[:, None] != owner) | np.eye(len(owner), dtype=bool)
    term, partner = np.nonzero(counts)
    feature, other, usual = owner[term], owner[partner], usual[counts]
    kept_before, kept_now = past[:, term, partner] / usual, now[counts] / usual
    noise = sampling[counts] / usual**2
    weight = 1 / (error[counts] / usual**2 + noise + policy.steadiest_pair**2)
    known = ~np.isnan(kept_before)
    # Weak correlations, and those of a few events such as showers, do vanish by themselves. That is only suspect.
    is_sparse = np.maximum(baseline.now["low_share"], baseline.now["high_share"]) > policy.sparse_share

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(feature, weight * values, len(names))

    while weight.any():
        weights = total(np.ones(len(weight)))
        lost = 1 - total(kept_now) / weights
        before = np.array(
            [total(np.nan_to_num(row)) / total(seen) for row, seen in zip(kept_before, known, strict=True)]
        )
        limit = (policy.agreement_steps * (1 - least(before)) + policy.agreement_margin) * baseline.caution
        # A feature's pairs are not independent, so their errors are taken to average out only slowly.
        pairs = weights**2 / total(weight)
        limit += policy.noise * np.sqrt(total(noise) / weights / np.sqrt(pairs))
        severity = np.nan_to_num(lost / limit)
        is_firm = (total(np.abs(usual) >= policy.firm_correlation) > 0) & ~is_sparse
        severity = np.where(is_firm, severity, (severity * policy.suspect).clip(max=0.99))
        candidates = np.flatnonzero(severity >= policy.suspect)
        if not candidates.size:
            return
        candidates = candidates[(severity[candidates] >= 1) == (severity.max() >= 1)]
        worst = candidates[np.argmax(lost[candidates])]
        with_worst = total((other == worst) * (1 - kept_now)) / weights
        named = {worst, *candidates[with_worst[candidates] >= _TIE * lost[worst]]}
        for at in sorted(named):
            (own,) = np.nonzero((feature == at) & (weight > 0))
            own = own[np.lexsort((-weight[own] * (1 - kept_now[own]) * np.abs(usual[own]), other[own] == at))]
            partners = tuple(dict.fromkeys(names[each] for each in other[own] if each != at))[:_PARTNERS_NAMED]
            figures = severity[at], lost[at], usual[own[0]], (usual * kept_now)[own[0]]
            severe, share, was, is_now = map(float, figures)
            yield Break("agreement", names[at], severe, share, was, is_now, partners=partners)
        weight[np.isin(feature, list(named)) | np.isin(other, list(named))] = 0
