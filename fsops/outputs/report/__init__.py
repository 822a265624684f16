"""The report: one HTML file that needs no network."""

import base64
import json
import zlib
from functools import cache
from importlib.resources import files

import jinja2
import pandas as pd

from fsops.outputs.report.charts import chart_data
from fsops.outputs.report.tables import feature_table, segment_table
from fsops.outputs.review import Review, count
from fsops.performance.sentences import describe_performance


def render(review: Review) -> str:
    """The same review always gives the same page."""
    features = feature_table(review)
    data = json.dumps(chart_data(review, features), separators=(",", ":"), allow_nan=False)
    return _template().render(
        review=review,
        features=features.reset_index().to_dict("records"),
        places={name: at for at, name in enumerate(features.index)},
        model=describe_performance(review.performance) if review.performance else [],
        segments=segment_table(review),
        # Compressed for size. As base64, no name or value in it can end the script that holds it.
        data=base64.b64encode(zlib.compress(data.encode())).decode(),
    )


@cache
def _template() -> jinja2.Template:
    def asset(name: str) -> str:
        return files(__name__).joinpath(name).read_text(encoding="utf-8")

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(number=_number, counted=count)
    return environment.from_string(asset("page.html"), {"asset": cache(asset)})


def _number(value: float | None, style: str = ",.4f") -> str:
    return "\N{EN DASH}" if value is None or pd.isna(value) else format(float(value), f"z{style}")
