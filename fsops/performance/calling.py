"""Calls the user's model on a pool's rows, of which it may refuse those that are not being judged."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from fsops.models.deployed import DeployedModel, ModelError

_PARTS = 8


def predict_where_possible(model: DeployedModel, inputs: pa.Table, is_required: np.ndarray) -> pa.Table | None:
    """With nulls for the other rows that it raises on, and None if that is all of them.

    Earlier rows may hold a fault that has been mended, or lack a column that a new version takes.
    """
    try:
        return model.predict(inputs)
    except ModelError:
        if is_required.all():
            raise
    done = [np.flatnonzero(is_required)] if is_required.any() else []
    outputs = [model.predict(inputs.take(rows)) for rows in done]
    has_gap = np.any([column.is_null(nan_is_null=True).to_numpy() for column in inputs.columns], axis=0)
    for part in np.array_split(np.flatnonzero(~is_required), _PARTS):
        for rows in filter(len, (part, part[~has_gap[part]])):
            with suppress(ModelError):
                outputs.append(model.predict(inputs.take(rows)))
                done.append(rows)
                break
    if not outputs:
        return None
    positions = np.full(inputs.num_rows, -1)
    positions[np.concatenate(done)] = np.arange(sum(map(len, done)))
    return pa.concat_tables(outputs, promote_options="permissive").take(pa.array(positions, mask=positions < 0))
