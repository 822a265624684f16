"""The stored form of scores and counts: JSON, compressed with zlib. Changing it takes a migration."""

import json
import zlib
from typing import Any

import numpy as np
import pandas as pd

from fsops.profiles.bins import Bins, CategoryBins, FeatureBins, NumberBins
from fsops.profiles.classes import Classes
from fsops.profiles.profile import Comparison, Profile
from fsops.stats.moments import Moments

_TYPES = {"rank": "Int64", "comparisons": "int64", "kind": object, "status": object, "reason": object}


def plain_columns(scores: pd.DataFrame) -> dict[str, list[Any]]:
    """Each column as Python values, with None for what was not measured."""
    values = scores.to_numpy(dtype=object)
    values[pd.isna(values)] = None
    return {"feature": scores.index.tolist(), **dict(zip(scores.columns, values.T.tolist(), strict=True))}


def pack_scores(columns: dict[str, list[Any]]) -> bytes:
    return _pack(columns)


def unpack_columns(packed: bytes) -> dict[str, list[Any]]:
    """As `plain_columns` gave them."""
    return _unpack(packed)


def unpack_scores(packed: bytes) -> pd.DataFrame:
    columns = _unpack(packed)
    index = pd.Index(columns.pop("feature"), name="feature")
    typed = {
        name: pd.Series(values, index, _TYPES[name]) if name in _TYPES else np.array(values, float)
        for name, values in columns.items()
    }
    return pd.DataFrame(typed, index)


def pack_counts(comparison: Comparison) -> bytes:
    bins = comparison.bins
    sides = {"reference": comparison.reference, "current": comparison.current}
    return _pack(
        {
            "classes": vars(bins.classes),
            "features": {name: vars(feature) for name, feature in bins.features.items()},
            **{name: _plain_profile(profile) for name, profile in sides.items()},
        }
    )


def unpack_counts(packed: bytes) -> Comparison:
    stored = _unpack(packed)
    names, edges = stored["classes"]["names"], stored["classes"]["edges"]
    classes = Classes(tuple(names), None if edges is None else tuple(edges))
    bins = Bins({name: _feature_bins(feature) for name, feature in stored["features"].items()}, classes)
    return Comparison(bins, _profile(stored["reference"]), _profile(stored["current"]))


def _feature_bins(stored: dict[str, Any]) -> FeatureBins:
    if "edges" in stored:
        return NumberBins(tuple(stored["edges"]), tuple(stored["span"]))
    return CategoryBins(tuple(stored["levels"]), stored["identifier"])


def _plain_profile(profile: Profile) -> dict[str, Any]:
    plain = {name: getattr(profile, name).tolist() for name in ("rows", "counts", "unreadable", "outside")}
    return plain | {"moments": np.asarray(profile.moments[:-1]).tolist()}  # all but the means' rounding


def _profile(stored: dict[str, Any]) -> Profile:
    arrays: dict[str, Any] = {name: np.array(values) for name, values in stored.items()}
    n, mean, m2, low, high = arrays.pop("moments")
    return Profile(moments=Moments(n, mean, m2, low, high, np.zeros_like(mean)), **arrays)


def _pack(data: Any) -> bytes:
    return zlib.compress(json.dumps(data, separators=(",", ":")).encode(), level=1)


def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
