"""Every constant that decides what is selected."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    # Relevance
    noise_table: float = 0.002  # the chance that a table of pure noise is taken to have a relevant feature
    false_discoveries: float = 0.1  # the share of the features called relevant that may be noise
    sure: float = 0.01  # a larger p-value earns a feature a try, but no place where the folds can do without it
    pair_features: int = 500  # the most promising, which are also tested in pairs

    # Broken rows
    sparse_share: float = 0.5  # a feature whose commonest value has this share may rest on it for a whole window
    repeated_breaks: int = 2  # so many separate breaks make a feature unstable,
    broken_share: float = 0.1  # if together they touch this share of the rows
    stray_share: float = 0.05  # a number stays usable if no more of its newest values are words
    brief_share: float = 0.25  # of the sample. A change that lasts longer is no passing fault

    # Instability. Harm is the squared error that a feature adds on later rows, as a share of the label's variance.
    least_harm: float = 0.08
    deviations_to_fail: float = 3.5
    misleading: float = 0.25  # on earlier rows, a table must explain less than nothing by this part of its strength
    severe_loss: float = 0.3  # a feature that falls this far short is unstable, and for less the model decides
    deviations_off_loss: float = 1.5  # the shortfall is first lowered by so many standard errors
    drift: float = 0.01  # of the shortfall is forgiven for each period between learning and applying
    lapse_periods: int = 3  # of 16. A relation that was absent for no longer, and only once, is forgiven
    trials: int = 6  # if more features than this are to be tried in the model, they are tried in groups
    trial_features: int = 20  # beside this many stable ones

    # Candidates. Likeness is symmetric uncertainty.
    pool: int = 64  # so many features are measured one by one in models, or three times n_features if that is more
    copy_likeness: float = 0.8  # above this, two features are one in different units
    repeating_likeness: float = 0.6  # above this, the weaker of two features stays only if it shows in the errors
    shared_likeness: float = 0.4  # above this, a feature that is left out is called redundant
    negligible_reliance: float = 0.002  # features that together make this share of the predictions are dropped
    negligible_evidence: float = 0.08  # beyond the pool, so are those with this share of the summed -log p
    swapped: int = 2  # at a fixed size, so many runners-up are tried in place of each of so many last features

    # Comparing lists
    fitted_folds: int = 4
    search_rounds: int = 16
    decisive_rows: int = 150  # outside the commonest class. With fewer, an AUC's standard error is over 0.03
    expected_rows: int = 20  # a class that should have this many on a side of a fold, and has none, comes in runs
    least_skill: float = 0.08  # twice the AUC less 1, or a correlation. With less, a model is no better than chance
    deviations_to_win: float = 2
    least_gain: float = 0.0025  # as a share of the score. Less than this does not matter
    shortening: float = 0.7  # each list that is tried is this share of the one before


POLICY = Policy()
