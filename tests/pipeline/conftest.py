import pytest

import fsops


@pytest.fixture
def watch(tmp_path):
    def make(table, delay="0", **settings):
        table.to_parquet(tmp_path / "rows.parquet")
        defaults = {
            "source": {"path": str(tmp_path / "rows.parquet"), "time": "ts", "label": "label"},
            "windows": {"every": "1d", "label_delay": delay},
            "history": {"url": f"sqlite:///{tmp_path}/history.db"},
            "model": {"prediction": "p"},
        }
        return fsops.Monitor(name="loans", **defaults | settings)

    return make
