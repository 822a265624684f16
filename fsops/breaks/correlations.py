"""A window's correlations, in blocks of neighbouring terms, so that cost and size grow linearly with the features."""

from collections.abc import Mapping

import numpy as np

# They are stored as int8.
_UNKNOWN, _ONE = -128, 127
RESOLUTION = 1 / _ONE
_DECODED = np.roll(np.append(np.nan, np.arange(-_ONE, _ONE + 1) / _ONE), _UNKNOWN).astype(np.float32)
_WIDE_BLOCK, _NARROW_BLOCK, _MOST_WIDE_BLOCKS = 160, 64, 4
_FEWEST_ROWS, _GROUPED_ROWS = 10, 3000
_MOST_KURTOSIS = 6
_LARGEST_CHANGE = 4  # times the usual one
SECONDS = {"day": 86_400, "week": 7 * 86_400, "year": 365.2425 * 86_400}
# A sine and a cosine for each period. A window must span most of a period for them to be measured.
CLOCK_TERMS, _LEAST_SPAN = [period for period in SECONDS for _ in range(2)], 0.8


def correlate(terms: np.ndarray, groupings: Mapping[int, np.ndarray], *, in_time_order: bool) -> np.ndarray:
    """(terms, rows) -> (blocks, width, width), over the rows in which both terms are present.

    The diagonal holds each term's serial correlation: that with its own value in the row before. `groupings` has the
    codes of the terms that are whole categories, whose correlation with another term is the correlation ratio.
    """
    count, rows = terms.shape
    widest = _WIDE_BLOCK if count <= _MOST_WIDE_BLOCKS * _WIDE_BLOCK else _NARROW_BLOCK
    blocks = max(-(-count // widest), 1)
    width = -(-count // blocks)
    values, present = np.zeros((2, blocks * width, rows), np.float32)
    values[:count], present[:count] = centred(terms)
    values, present = (each.reshape(blocks, width, rows) for each in (values, present))
    total = np.einsum("btr,btr->bt", values, values)
    has_gaps = np.isnan(terms).any()
    squares = values**2 @ present.swapaxes(1, 2) if has_gaps else total[:, :, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        matrix = values @ values.swapaxes(1, 2) / np.sqrt(squares * squares.swapaxes(1, 2))
        serial = np.einsum("btr,btr->bt", values[..., 1:], values[..., :-1]) / total
    step = rows // _GROUPED_ROWS + 1
    for term, codes in groupings.items():
        block, place = divmod(term, width)
        matrix[block, place] = matrix[block, :, place] = _correlation_ratios(codes[::step], values[block, :, ::step])
    matrix[:, np.arange(width), np.arange(width)] = serial if in_time_order else np.nan
    return encoded(matrix)


def correlate_changes(changes: np.ndarray) -> np.ndarray:
    """(terms, rows) of each term's change from the row before -> (2, blocks, width, width).

    The first are the correlations of the changes, and the second those of their sizes. Two smooth features may go
    together for a whole window by chance, whereas each of their changes is an observation of its own.
    """
    sizes = np.abs(changes)
    usual = np.nansum(sizes, axis=1, keepdims=True) / np.count_nonzero(sizes > 0, axis=1, keepdims=True).clip(1)
    damped = np.sqrt(np.minimum(sizes / np.where(usual > 0, usual, 1), _LARGEST_CHANGE), dtype=np.float32)
    signed = np.where(changes < 0, -damped, damped)
    return np.array([correlate(each, {}, in_time_order=False) for each in (signed, damped)])


def _correlation_ratios(codes: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The root of the share of each term's variance that the groups explain, less what chance gives (Kelley's epsilon).

    It is negative where they explain less than that, so that it is 0 on average for an unrelated term.
    """
    order, rows = np.argsort(codes, kind="stable"), len(codes)
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    if rows - len(starts) < 2 * _FEWEST_ROWS:
        return np.full(len(terms), np.nan)
    deviations = terms.T[order] - terms.mean(axis=1)
    between = (1 / np.diff(starts, append=rows)) @ np.add.reduceat(deviations, starts) ** 2
    squares = deviations**2
    total = squares.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = 1 - (1 - between / total) * (rows - 1) / (rows - len(starts))
        # The variance of a rare level, or of a mostly missing feature, lies in a few rows, and so in a few groups.
        is_spread_out = rows * np.einsum("rt,rt->t", squares, squares) / total**2 < _MOST_KURTOSIS
    return np.where(is_spread_out, np.sign(share) * np.sqrt(np.abs(share)), np.nan)


def correlate_with_clock(terms: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(terms, rows) and each row's time -> (terms, CLOCK_TERMS)."""
    periods = np.array([SECONDS[name] for name in CLOCK_TERMS])[:, None]
    waves = np.sin(2 * np.pi * (seconds / periods % 1 + np.arange(len(periods))[:, None] % 2 / 4))
    is_spanned = seconds.max(initial=-np.inf) - seconds.min(initial=np.inf) >= _LEAST_SPAN * periods
    (values, present), (waves, _) = centred(terms), centred(np.where(is_spanned, waves.round(3), np.nan))
    with np.errstate(divide="ignore", invalid="ignore"):
        return encoded(
            values @ waves.T / np.sqrt(np.einsum("tr,tr->t", values, values)[:, None] * (present @ waves.T**2))
        )


def centred(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With 0 for a missing value, and throughout a term that has few values. Also marks the values that are present."""
    present = ~np.isnan(terms)
    count = np.count_nonzero(present, axis=1)
    values = np.where(present, terms, 0).astype(np.float32, copy=False)
    values -= (values.sum(axis=1, dtype=float) / count.clip(1)).astype(np.float32)[:, None]
    values *= present
    values[count < _FEWEST_ROWS] = 0
    return values, present


def encoded(matrix: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(matrix), np.round(matrix.clip(-1, 1) * _ONE), _UNKNOWN).astype(np.int8)


def decoded(matrix: np.ndarray) -> np.ndarray:
    return _DECODED[matrix]


def look_up(correlations: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(n,) positions of terms, -1 for none -> their (n, n) correlations, NaN where unknown."""
    if not correlations.size:
        return np.full((len(positions), len(positions)), np.nan, np.float32)
    block, place = np.divmod(positions, correlations.shape[1])
    is_stored = (block[:, None] == block) & (block >= 0)
    return _DECODED[np.where(is_stored, correlations[block, place][:, place], _UNKNOWN)]


def look_up_own(correlations: np.ndarray, clock: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Likewise -> (n, 1 + CLOCK_TERMS): each term's serial correlation, and then those with the clock."""
    serial = np.diagonal(correlations, axis1=1, axis2=2).ravel()
    own = np.full((len(serial) + 1, 1 + len(CLOCK_TERMS)), _UNKNOWN, np.int8)
    own[:-1, 0], own[: len(clock), 1:] = serial, clock
    return _DECODED[own[positions]]
