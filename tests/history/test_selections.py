from contextlib import closing
from dataclasses import replace

import fsops
from fsops.history.database import Database
from fsops.history.selections import read_selection, read_selections, selection_in_use, write_selection
from fsops.selection.result import Selection, Step, no_selection
from tests.support.days import after

NAMES = ("it's", 'say "x"', "价格", "Age", "age", "age ", "n" * 300)
SELECTION = Selection(
    features=NAMES[::-2],
    reasons={name: f"because of {name}" for name in NAMES},
    changed=True,
    score=0.1 + 0.2,
    score_all_features=-1e-300,
    notes=("One.", "Two\nlines."),
    steps=(Step("forward", NAMES[:1], None), Step("fges", NAMES, 0.75)),
    candidate="forward",
)


def monitor(label="y"):
    return fsops.Monitor(name="shop", source={"path": "x.csv", "time": "ts", "label": label}, windows={"every": "1d"})


def window(day):
    return monitor().windows.current(after(day))


def test_a_selection_comes_back_exactly_and_a_rerun_leaves_no_stale_row(database_url):
    with closing(Database(database_url)) as db:
        assert read_selection(db, monitor(), window(1)) is None
        write_selection(db, monitor(), window(1), SELECTION)
        write_selection(db, monitor("other"), window(1), no_selection("No.", [], []))
        assert read_selection(db, monitor(), window(1)) == SELECTION
        smaller = replace(SELECTION, features=("a",), reasons={"a": "chosen"}, steps=())
        write_selection(db, monitor(), window(1), smaller)
        assert read_selection(db, monitor(), window(1)) == smaller


def test_the_selection_in_use_is_the_newest_earlier_one_that_selected_something(database_url):
    with closing(Database(database_url)) as db:
        for day, selection in [(5, replace(SELECTION, score=1.0)), (1, SELECTION), (2, no_selection("No.", [], []))]:
            write_selection(db, monitor(), window(day), selection)
        assert selection_in_use(db, monitor(), window(1)) is None
        assert selection_in_use(db, monitor(), window(5)) == SELECTION
        assert selection_in_use(db, monitor(), window(6)).score == 1
        assert list(read_selections(db, monitor(), after(4))) == [window(1), window(2)]
        assert list(read_selections(db, monitor(), after(9), since=window(2).start)) == [window(2), window(5)]
