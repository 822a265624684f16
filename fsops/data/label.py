"""The label's values as classes."""

import pyarrow as pa
import pyarrow.compute as pc

MAX_CLASSES = 200


def class_names(labels: pa.Array) -> pa.Array:
    """Text labels as the names of their classes: 'Yes' and 'yes ' are one class, and a blank is no label."""
    names = pc.utf8_lower(pc.utf8_trim_whitespace(labels))
    return pc.if_else(pc.equal(names, ""), None, names)
