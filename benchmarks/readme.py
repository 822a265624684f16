"""Rewrites the README's figures from the tables that the other benchmarks have written."""

import re
from collections.abc import Iterator

from pages import read_table, write_table

ESTIMATES, ALERTS, SELECTION, SPEED = (
    f"docs/benchmarks{end}.md" for end in ("-performance", "-alerts", "-selection", "")
)


def row(page: str, table: str, *cells: str) -> dict[str, str]:
    """The first row that has all these cells, by column."""
    header, *rows = read_table(page, table)
    return dict(zip(header, next(each for each in rows if set(cells) <= set(each)), strict=True))


def quality() -> Iterator[list[str]]:
    yield ["", "fsops", "Beside it"]
    for windows, title in (("With a fault", "when a feature is broken"), ("Untouched", "when nothing is broken")):
        found = row(ESTIMATES, "estimate", "Classes", windows)
        others = f"NannyML {found['NannyML']}; the last known score {found['Last realised']}"
        yield [f"[Error of the estimated AUC]({ESTIMATES}) {title}, in points", found["fsops"], others]

    for name, title in (
        ("Harmful faults caught", "[Harmful planted faults]({}) that are named before labels come"),
        ("Untouched windows that send", "[Untouched windows]({}) that send a message"),
    ):
        found = row(ALERTS, "real", name)
        ours, *others = (re.findall(r"\d+%", found[tool])[0] for tool in ("fsops", "Evidently", "NannyML"))
        yield [title.format(f"{ALERTS}#real-tables"), ours, "Evidently {}; NannyML {}".format(*others)]

    default, fixed = (row(SELECTION, table, "Mean") for table in ("all features", "fixed size"))
    faults = row(SELECTION, "faults", "Held-out")
    yield [
        f"[The selection's score]({SELECTION}#against-all-features) on the next window, in points over all features",
        f"{float(default['Default']):+.2f}",
        f"It keeps {float(default['Kept, %']):.0f}% of the features",
    ]
    yield [
        f"[The cost of unstable features]({SELECTION}#with-unstable-features) that it wins back",
        faults["Won back"],
        f"A method that is told which they are {faults['Won back by the oracle']}",
    ]
    yield [
        f"[A list of fixed size]({SELECTION}#a-fixed-size), in points over mutual information",
        f"{float(fixed['fsops']):+.2f}",
        f"LightGBM's importances {float(fixed['Importances']):+.2f}; all features {float(fixed['All features']):+.2f}",
    ]


def speed() -> Iterator[list[str]]:
    def ratio(table: str, *cells: str) -> str:
        return re.findall(r"[\d.]+x", row(SPEED, table, *cells)["Ratio, wall / CPU"])[0]

    size, frouros, script = "2 x 100,000 x 100", "frouros, drift alone", "`read_sql`, NannyML and scikit-learn"
    yield ["Job", "How much faster"]
    yield [
        f"[All scores]({SPEED}#two-tables-in-memory) of two windows of 100,000 rows and 100 features",
        f"{ratio('compare', size, 'Evidently')} Evidently, {ratio('compare', size, 'NannyML')} NannyML, and "
        f"{ratio('compare', size, frouros)} frouros's drift alone "
        f"({ratio('compare', '2 x 10,000 x 50')} on small tables)",
    ]
    yield [
        f"[A daily DAG run]({SPEED}#whole-runs) from PostgreSQL",
        f"{ratio('dag', 'Without', script)} a script of {script}, and "
        f"{ratio('dag', 'With `history.samples`', script)} with `history.samples`",
    ]


if __name__ == "__main__":
    write_table("README.md", "quality", quality())
    write_table("README.md", "speed", speed())
