"""Every constant that decides what is selected. A benchmark passes a changed copy to see what a rule earns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    # Relevance
    false_discoveries: float = 0.1  # the share of the features called relevant that may be noise
    sure: float = 0.01  # a larger p-value earns a feature a try, but no place where the folds can do without it
    pair_features: int = 500  # the most promising, which are also tested in pairs
    pair_chance: float = 0.01  # that any pair of noise features passes

    # Leaks, by the share of the label's entropy that they explain. Honest features come nearer to a number's classes.
    leak_share: float = 0.9
    numeric_leak_share: float = 0.97

    # Broken rows
    sparse_share: float = 0.5  # a feature whose commonest value has this share may rest on it for a whole window
    repeated_breaks: int = 2  # so many separate breaks make a feature unstable,
    broken_share: float = 0.1  # if together they touch this share of the rows
    brief_share: float = 0.25  # of the sample. A change that lasts longer is no passing fault

    # Instability. Shares are of the label's variance: alone, and of what a model of the stable features leaves.
    failed_to: float = 0.2  # a relation has failed when less than this part of it holds on later rows
    lost_share_alone: float = 0.04
    deviations_alone: float = 3.5
    lost_share_beside: float = 0.02
    deviations_beside: float = 3.0
    severe_share: float = 0.1  # a feature that loses this much, and repeatedly, is unstable without more ado
    retrials: int = 8  # so many of the others are then tried in the model
    retrial_features: int = 20  # beside this many stable ones
    loss_aversion: float = 2  # there, a fold on which a feature hurts counts this many times

    # Candidates. Likeness is symmetric uncertainty.
    pool: int = 64  # so many features are tried one by one in models, or three times n_features if that is more
    copy_likeness: float = 0.8  # above this, two features are one in different units
    shared_likeness: float = 0.4  # above this, the model relies on two features for much the same
    doubted_likeness: float = 0.3  # above this, a feature must prove that it adds to the chosen one
    doubted_reliance: float = 0.05  # an irrelevant feature is tried if it makes this share of the predictions
    negligible_reliance: float = 0.01  # features that together make this share of the predictions are dropped
    newest_fold: float = 0.3  # a feature that does worse on the newest fold loses this much of the difference
    own_merit: float = 0.03  # where gains are mostly noise, a feature that is good alone is the safer choice
    odds_against_noise: float = 20
    comparable_share: float = 0.1  # a gain counts without proof if it is this share of all that is explained

    # Comparing lists
    fitted_folds: int = 4
    search_rounds: int = 16
    decisive_rows: int = 150  # outside the commonest class. With fewer, an AUC's standard error is over 0.03
    common_class: float = 0.1  # a class with this share of the rows is missing from a fold only if classes come in runs
    least_skill: float = 0.08  # twice the AUC less 1, or a correlation. With less, a model is no better than chance
    deviations_to_win: float = 2
    deviations_if_doubted: float = 3  # for a list that wins by features that are irrelevant alone
    least_gain: float = 0.0025  # as a share of the score. Less than this does not matter
    shortening: float = 0.7  # with a tolerance, each list that is tried is this share of the one before


POLICY = Policy()
