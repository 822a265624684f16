"""A window's correlations, in blocks of neighbouring terms, so that cost and size grow linearly with the features."""

import numpy as np

UNKNOWN = -128
_ONE = 127
_WIDE_BLOCK, _NARROW_BLOCK, _MOST_WIDE_BLOCKS = 160, 64, 4
_FEWEST_ROWS = 10


def correlate(terms: np.ndarray, *, in_time_order: bool) -> np.ndarray:
    """(terms, rows) -> (blocks, width, width), over the rows in which both terms are present.

    The diagonal holds each term's correlation with itself one row earlier, which wrongly paired rows lose too.
    """
    count, rows = terms.shape
    widest = _WIDE_BLOCK if count <= _MOST_WIDE_BLOCKS * _WIDE_BLOCK else _NARROW_BLOCK
    blocks = max(-(-count // widest), 1)
    width = -(-count // blocks)
    values = np.pad(terms, [(0, blocks * width - count), (0, 0)], constant_values=np.nan).reshape(blocks, width, rows)
    present = (~np.isnan(values)).astype(np.float32)
    values = np.nan_to_num(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        values -= values.sum(axis=2, keepdims=True) / present.sum(axis=2, keepdims=True).clip(1) * present
        varies = (np.abs(values) > 1e-5).sum(axis=2) > 0
        squares = values**2
        energy = squares @ present.swapaxes(1, 2) if _has_gaps(present) else squares.sum(axis=2)[:, :, None]
        matrix = values @ values.swapaxes(1, 2) / np.sqrt(energy * energy.swapaxes(1, 2))
        serial = (values[..., 1:] * values[..., :-1]).sum(axis=2) / squares.sum(axis=2)
    matrix[:, np.arange(width), np.arange(width)] = serial if in_time_order else np.nan
    usable = varies & (present.sum(axis=2) >= _FEWEST_ROWS)
    known = np.isfinite(matrix) & usable[:, :, None] & usable[:, None, :]
    return np.where(known, np.round(matrix.clip(-1, 1) * _ONE), UNKNOWN).astype(np.int8)


def _has_gaps(present: np.ndarray) -> bool:
    return bool((present.min(axis=2, initial=1) < present.max(axis=2, initial=0)).any())


def look_up(correlations: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(n,) positions of terms, -1 for none -> their (n, n) correlations, NaN where unknown."""
    if not correlations.size:
        return np.full((len(positions), len(positions)), np.nan, np.float32)
    block, place = np.divmod(positions, correlations.shape[1])
    stored = correlations[block, place][:, place]
    known = (block[:, None] == block) & (block >= 0) & (stored != UNKNOWN)
    return np.where(known, stored / np.float32(_ONE), np.float32("nan"))
