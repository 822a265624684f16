"""Which features would alert."""

import pandas as pd

from fsops.scoring.profile import Comparison
from fsops.settings.alerts import AlertSettings


def mark_drift(scores: pd.DataFrame, comparison: Comparison, settings: AlertSettings) -> pd.DataFrame:
    """The scores with `drifted` and `drift_kind`."""
    drifted = scores["psi"] >= settings.psi
    return scores.assign(drifted=drifted, drift_kind=drifted.map({True: "distribution", False: None}))
