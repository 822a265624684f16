"""Has the label, given a feature, changed?

In the table of window x class x bin, a move of the feature and a change of class mix are both two-way effects. So
the test is against the model without a three-way interaction, which allows both, alone or together.
"""

import numpy as np

from fsops.profiles.bins import Bins
from fsops.profiles.profile import Comparison
from fsops.scoring.relevance import class_shares, class_totals, mutual_info, signed_auc
from fsops.stats.significance import TINY, bonferroni, chi_square, directed_chi_square, p_value

# Two classes that are d standard deviations apart have an AUC of about 1/2 + this * d.
_AUC_PER_DEVIATION = 1 / (2 * np.sqrt(np.pi))
_MOST_ROUNDS = 200
# The fit is done when each class's rows are matched to within this many standard errors.
_CLOSE_ENOUGH = 0.02
# A feature has a relation if its mutual information is this many standard errors above chance.
_RELATED = 2.5
# Windows that share less than this of their values say too little about an interaction.
_LITTLE_OVERLAP = 0.2
# Of a relation's strength before and after, the weaker over the stronger.
_GONE, _WEAKER = 0.35, 0.65
# A strength below this is next to none. It is about 0.7 for classes that are a standard deviation apart.
_SLIGHT = 0.2
# Two relations are opposed below this correlation, or where their AUCs lie this far to either side of 1/2.
_OPPOSED, _LEAN = -0.3, 0.05


def rank_of_bins(counts: np.ndarray, bins: Bins) -> np.ndarray:
    """(bins,): each bin's middle rank among a number's values, from -1/2 to 1/2. 0 for missing, and for categories."""
    present = counts * bins.is_present
    below = present.cumsum() - present
    middle = (below - bins.spread(below[bins.starts]) + present / 2) / bins.spread(np.maximum(bins.total(present), 1))
    return (middle - 0.5) * (bins.is_present & bins.spread(bins.is_number))


def interaction_test(comparison: Comparison) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per feature: a p-value, the size of the change in about the unit of AUC, and a weight for the test."""
    bins, tables = comparison.bins, comparison.shared_tables.astype(float)
    sizes = tables[..., : bins.sizes[0]].sum(axis=-1)
    pooled, per_window = tables.sum(axis=0), tables.sum(axis=1)
    fitted = fit_without_interaction(tables, bins)

    # A bin tells of an interaction only through the classes in it, and only if both windows reach it.
    rows, informative = per_window.sum(axis=0), (pooled > 0) & (per_window.min(axis=0) > 0)
    informative &= informative.sum(axis=0) > 1
    freedom = bins.total((informative.sum(axis=0) - 1).clip(0)) - ((bins.total(informative) > 0).sum(axis=0) - 1)
    freedom *= bins.total(informative.any(axis=0)) > 1
    overall = bins.total(chi_square(tables, fitted).sum(axis=0) * (1 - 1 / np.maximum(rows, 1)))
    tests = [(overall, freedom)]
    tests += [(np.minimum(value, overall), few) for value, few in _directed(tables, fitted, comparison)]

    information = (1 / (1 / sizes + 1 / (sizes.sum(axis=1, keepdims=True) - sizes)).sum(axis=0)).sum() / 2
    excess = np.max([value - few for value, few in tests], axis=0).clip(0)
    effect = _AUC_PER_DEVIATION * np.sqrt(excess / information)
    p_values = np.where(freedom > 0, bonferroni(*(p_value(*test) for test in tests)), 1.0)
    if len(pooled) == 2:
        flip_p, flip = _negated(tables, comparison)
        p_values, effect = np.where(flip > 0, bonferroni(p_values, flip_p), p_values), np.maximum(effect, flip)
    return p_values, effect, _weights(pooled, freedom, bins)


def _weights(pooled: np.ndarray, freedom: np.ndarray, bins: Bins) -> np.ndarray:
    """Only a relation that is there can vanish, so half of all the weight goes to the features that have one.

    They are told by both windows together. That is a margin of the table, so choosing by it biases no test.
    """
    excess = 2 * class_totals(pooled, bins).sum() * mutual_info(pooled, bins)
    related = excess > _RELATED * np.sqrt(2 * freedom.clip(1))
    return (1 + related / related.mean()) / 2 if related.any() else np.ones(len(related))


def fit_without_interaction(tables: np.ndarray, bins: Bins) -> np.ndarray:
    """The expected counts that match all three pairs of margins, by iterative proportional fitting."""
    pooled, per_window, sizes = tables.sum(axis=0), tables.sum(axis=1), bins.total(tables)[..., :1]
    fitted = part = pooled * (sizes / sizes.sum(axis=0))
    places, widths = np.arange(fitted.shape[-1]), bins.sizes
    for _ in range(_MOST_ROUNDS):
        part *= (per_window / (part.sum(axis=1) + TINY))[:, None]
        reached = np.add.reduceat(part, widths.cumsum() - widths, axis=-1)
        part *= np.repeat(sizes / reached, widths, axis=-1)
        part *= pooled / (part.sum(axis=0) + TINY)
        unsettled = ((reached - sizes) ** 2 / sizes).max(axis=(0, 1)) > _CLOSE_ENOUGH**2
        if not unsettled.any():
            break
        # Only a strong feature that has moved takes many rounds, so go on without the rest.
        if unsettled.mean() < 0.5:
            fitted[..., places] = part
            kept, widths = np.repeat(unsettled, widths), widths[unsettled]
            part, pooled, per_window, places = (
                array.compress(kept, -1) for array in (part, pooled, per_window, places)
            )
    if part is not fitted:
        fitted[..., places] = part
    return fitted


def _directed(tables: np.ndarray, fitted: np.ndarray, comparison: Comparison) -> list[tuple[np.ndarray, int]]:
    """Tests of few degrees of freedom for the likeliest changes: of a class's slope, and of the relation's strength.

    Each class is taken against the rest. The strength is along the relation of both windows together, which is a
    margin of the table, so that using it biases nothing.
    """
    bins, pooled = comparison.bins, tables.sum(axis=0)
    classes = len(pooled)
    rank = rank_of_bins(pooled.sum(axis=0), bins)
    shape = np.log(class_shares(pooled, bins))
    shape -= shape.mean(axis=0)
    # With two classes, test only the positive one.
    kept = slice(classes == 2, None)
    inverse = 1 / (np.array([fitted[:, kept], fitted.sum(axis=1, keepdims=True) - fitted[:, kept]]) + 1e-9)
    variance = 1 / inverse.sum(axis=(0, 1))
    inverse *= inverse
    skew = variance * variance * variance * (inverse[0, 1] + inverse[1, 0] - inverse[0, 0] - inverse[1, 1])
    residual, weight = (tables[1] - fitted[1])[kept], bins.total(variance)

    def along(scores: np.ndarray) -> np.ndarray:
        scores = scores - bins.spread(bins.total(scores * variance) / weight)
        squares = scores * scores
        return np.array([bins.total(part) for part in (scores * residual, squares * variance, squares * scores * skew)])

    slopes, strength = along(rank), along(shape[kept])
    if classes == 2:
        return [(directed_chi_square(*slopes)[0], 1), (directed_chi_square(*strength)[0], 1)]
    # The classes' residuals add up to 0. So their sum of squares has a degree of freedom less, and their sum along
    # the relation has more variance than its parts, by at most this.
    share = class_totals(pooled, bins) / class_totals(pooled, bins).sum()
    strength[1] /= 1 - share
    return [
        ((directed_chi_square(*slopes) * (1 - share)).sum(axis=0), classes - 1),
        (directed_chi_square(*strength.sum(axis=1)), 1),
    ]


def _negated(tables: np.ndarray, comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """A p-value and a change of AUC for a number whose sign flipped, so that few bins hold rows of both windows."""
    bins = comparison.bins
    apart = comparison.reference.overall.mean * comparison.current.overall.mean < 0
    shares = tables.sum(axis=1) * bins.is_present
    overlap = (shares / bins.spread(bins.total(shares) + TINY)).min(axis=0)
    # Without the bin that they share most, which for a mostly-zero feature is that of its zeros.
    apart &= bins.total(overlap) - np.maximum.reduceat(overlap, bins.starts) < _LITTLE_OVERLAP
    if not apart.any():
        return np.ones(len(apart)), np.zeros(len(apart))
    lean = np.array([signed_auc(table, bins) for table in tables]) - 0.5
    variance = (1 / bins.total(tables * bins.is_present)).sum(axis=1) / 12
    flipped = apart & (lean[0] * lean[1] < 0)
    return p_value(np.where(flipped, (lean**2 / variance).min(axis=0), 0)), np.where(flipped, abs(lean[1] - lean[0]), 0)


def name_changes(comparison: Comparison) -> np.ndarray:
    """Per feature, in a word, what became of its relation. 'changed' is all that can be said of the rest."""
    bins, tables = comparison.bins, comparison.shared_tables.astype(float)
    strengths, leanings = [], []
    for table in tables:
        sizes = class_totals(table, bins)
        mix = sizes / sizes.sum()
        strengths.append(np.sqrt(mutual_info(table, bins) / (mix * (1 - mix)).sum()))
        leanings.append((table - mix * table.sum(axis=0)) / np.sqrt(mix * (tables.sum(axis=(0, 1)) + 1)))
    (before, after), (old, new) = strengths, leanings
    old_old, old_new, new_new = (bins.total((a * b).sum(axis=0)) for a, b in ((old, old), (old, new), (new, new)))
    aucs = [signed_auc(table, bins) - 0.5 for table in tables]
    opposed = (old_new < _OPPOSED * np.sqrt(old_old * new_new)) | (
        (np.min(aucs, axis=0) < -_LEAN) & (np.max(aucs, axis=0) > _LEAN)
    )
    words = {
        "vanished": (after < _GONE * before) & (after < _SLIGHT),
        "appeared": (before < _GONE * after) & (before < _SLIGHT),
        "reversed": opposed,
        "weakened": after < _WEAKER * before,
        "strengthened": before < _WEAKER * after,
    }
    return np.select(list(words.values()), list(words), "changed")
