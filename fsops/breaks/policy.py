"""Every constant that decides what a break is. A benchmark switches a rule off by naming it in `off`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    """A change is a break once it passes `steps` times the largest earlier step, plus a margin, plus sampling noise.

    Changes of a share are measured by Cohen's h, in which sampling noise is the same at any share.
    """

    off: frozenset[str] = frozenset()
    segments: int = 1  # that are judged side by side
    memory: int = 16  # good windows of each feature that are looked at
    suspect: float = 0.7  # the severity from which a break is reported as suspected
    hint: float = 0.4  # and that from which a loss of agreement adds to the evidence of another kind
    late_start: float = 1.25  # that of a break in the last rows alone, or only against the windows before the last
    narrower: float = 3.0  # than any earlier spread, for values to be unlike all earlier ones
    beyond_doubt: float = 3.0  # and that from which no other change explains it
    fewest_rows: int = 20
    steady_windows: int = 3  # it takes this many to show that something is steady
    fewest_peers: int = 4  # and this many features to show a change that they have in common
    noise: float = 3.0  # standard errors
    short_past: float = 2.0  # limits are 1 + short_past / windows times as wide
    few_steps: float = 12.0  # and a certain break takes few_steps / steps² times the largest step more
    many_features: float = 0.15  # and wider by this much for each factor of e above ten features
    clustered: float = 0.6  # a serial correlation from which a few steps say little of the next
    sparse: float = 0.8  # the share of a sparse number's commonest value

    missing_steps: float = 1.5
    missing_margin: float = 0.3
    outage: float = 0.2  # losing this share of the values is a break, unless half as many were lost before
    slow_outage: float = 0.3  # likewise, for a share that is lost over many windows

    fill_steps: float = 1.5
    fill_margin: float = 0.3
    run_steps: float = 1.5  # of the longest earlier stretch of one value
    run_margin: float = 0.05  # of the rows
    few_present: float = 0.2  # in a feature with a smaller share of values, a fill is only suspected
    long_rest: float = 0.25  # a sparse feature that rests for this share of a window on end has its events in bursts
    repricing: float = 0.25  # the share of itself by which one of a few values may change, as a price does
    resting_share: float = 0.97  # a feature whose commonest value has had this share may come to rest on it

    sentinel_rows: int = 3
    sentinel_gap: float = 1.0  # from all other values, in ranges of the earlier values
    outlier_gap: float = 5.0  # likewise, for several different values
    lone_outlier_gap: float = 1000.0

    scale_steps: float = 1.5
    scale_margin: float = 0.7  # of the logarithm of the spread
    new_unit: float = 2.7  # a change of that logarithm that is a break however restless the feature is
    level_steps: float = 1.5
    level_margin: float = 1.5  # in spreads
    trend: float = 0.5  # a feature is growing if its rise is this share of all its steps, up or down
    end_margin: float = 2.0  # likewise, for the lowest or the highest eighth of the values
    end_gap: float = 0.2  # by which those must lie outside all earlier values, in ranges of them
    far_gap: float = 0.4  # likewise, for the lowest or the highest twentieth
    factor_deviations: float = 3.0  # of the logarithms of the quantiles, where one factor has changed them all
    factor_margin: float = 0.08
    restless_size: float = 0.15  # such a deviation from which a factor is only suspected
    close_correlation: float = 0.7  # from which two numbers may be expected to change their sizes alike
    bound: float = 0.1  # an extreme that has stayed within this share of that range is a bound
    grid: float = 0.15  # values lie on a grid if the logarithm of their spacing has never moved by this much
    spacing_steps: float = 1.5
    spacing_margin: float = 0.2  # of the logarithm of the distance between neighbouring values
    spacing_stretch: float = 0.5  # the share of that change which the spread must make too
    decimals_margin: float = 0.4  # in spreads, for a feature that has gained decimals
    many_fractions: float = 0.05  # of the values, in a feature that had only whole numbers

    category_steps: float = 1.5
    category_margin: float = 0.5
    expected_rows: int = 8  # of a level, for its absence to count

    least_foretold: float = 0.3  # standard deviations by which a partner should move in a change of population
    population_evidence: float = 2.0  # the logarithm of how much likelier that makes the partners' moves

    twin_correlation: float = 0.97  # of columns that may well be equal in a whole window
    stale_step: float = 0.2  # standard errors by which a mean must usually move, for its standing still to count

    swap_distance: float = 0.35  # from the other feature's past, as a share of the distance from its own
    swap_limit: float = 1.2  # and at most this, which is about a factor of three in the spread
    swap_evidence: float = 8.0  # standard deviations of the steady differences that have reversed

    agreement_windows: int = 1  # the fewest good windows against which agreement is judged
    weakest_correlation: float = 0.11
    firm_correlation: float = 0.3
    exact_correlation: float = 0.2  # a weaker one is firm too, if it has varied by less than this share of itself
    steadiest_pair: float = 0.04  # no correlation is taken to vary by less than this share of itself
    smoothing: float = 2.5  # the factor by which a feature's changes from row to row must shrink, beyond its steps
    exact_clock: float = 0.5  # lowers the limit of suspicion where a course through the day or week never varied
    single_cycle: float = 0.6  # the factor on the severity where a window holds just one day or week of that course
    smooth: float = 0.9  # a product of two serial correlations from which two features may part by themselves
    intact: float = 0.08  # the most that a feature may have lost of its correlations, and be in no doubt
    wandering: float = 1.0  # spreads by which a level usually moves, from which a window holds few observations
    few_observations: float = 0.5  # the factor on the severity there
    weak_evidence: float = 0.8  # the factor on the severity where correlations may vanish by themselves
    agreement_deviations: float = 3.6  # standard deviations of the earlier losses
    agreement_margin: float = 0.12  # of a feature's usual correlations
    own_margin: float = 0.2  # likewise, of those with its row before or the clock
    agreement_noise: float = 1.5  # standard errors
    unevenness: float = 0.5  # standard deviations of the losses among a feature's pairs, by which their mean is lowered

    familiar_steps: float = 1.5  # how far beyond all earlier windows a feature may lie, and still be as it has been

    duplicate_steps: float = 2.0
    duplicate_margin: float = 0.2
    bunched: float = 0.02  # a usual share of repeated rows from which rows come in bunches
    bunch: float = 0.33  # and the largest share of a window that one of them is taken to make up
    double_load: float = 0.35  # a rise of the repeated share that is a break however restless that share is
    row_steps: float = 2.0
    row_margin: float = 0.15  # of the logarithm of the row count
    gap_steps: float = 0.25  # of the longest earlier time without rows
    gap_margin: float = 0.08  # of the window's length
    final_gap_margin: float = 0.13  # wider at its end, where rows may still be on their way


POLICY = Policy()
