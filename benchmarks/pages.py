"""The tables in the docs that benchmarks write. Each stands between <!-- name --> and <!-- end -->."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def write_table(page, name, rows):
    """`page` is a path from the project's root, and the first row is the header. Each row is printed as it comes."""
    lines = []
    for row in rows:
        lines.append(f"| {' | '.join(map(str, row))} |")
        print(lines[-1], flush=True)
    lines.insert(1, "|---" * len(row) + "|")
    text, (start, end) = (ROOT / page).read_text(), _find(page, name).span(1)
    (ROOT / page).write_text(text[:start] + "\n".join(lines) + "\n" + text[end:])


def read_table(page, name):
    """The rows as lists of cells, with the header first."""
    header, _, *rows = _find(page, name)[1].splitlines()
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in (header, *rows)]


def _find(page, name):
    return re.search(rf"<!-- {re.escape(name)} -->\n(.*?)<!-- end -->", (ROOT / page).read_text(), re.DOTALL)
