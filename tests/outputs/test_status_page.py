import numpy as np
import yaml
from click.testing import CliRunner

import fsops
from fsops.cli import main
from tests.support.tables import daily_rows


def test_one_page_shows_a_teams_monitors_with_those_in_trouble_first(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    markup, rows = "<img src=x>", daily_rows(days=4).drop(columns="flips")
    tables = {"calm": rows, "new": rows, "worried": rows.assign(**{markup: np.where(rows.index < 1200, 1.0, np.nan)})}
    for name, table in tables.items():
        table.to_parquet(f"{name}.parquet")
        source = {"path": f"{name}.parquet", "time": "ts", "label": "y"}
        settings = {"name": name, "source": source, "windows": {"every": "1d"}, "history": {"url": "sqlite:///h.db"}}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(settings))
    calm, worried = (
        fsops.backfill(f"{name}.yaml", "2024-01-03", "2024-01-05", select=False) for name in ("calm", "worried")
    )

    def invoke(*arguments):
        return CliRunner().invoke(main, ["status", ".", *arguments])

    assert invoke("--html").exit_code == 0
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "status.html").as_uri())
    assert page.locator("h2").all_inner_texts() == ["worried", "calm", "new"]
    first, second, third = page.locator("section").all_inner_texts()
    assert markup in worried[-1].incidents[0].summary in first
    assert f"{calm[-1].performance.realised:.3f}" in second
    assert "have not been scored" in second
    assert "It has not run yet." in third
    assert (page.locator("img").count(), page.locator("polyline").count()) == (0, 2)
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    (tmp_path / "bad.yaml").write_text("name: [")
    printed = invoke("--html", "-o", "-")
    assert printed.exit_code == 2
    assert printed.output.index("bad.yaml") < printed.output.index("worried")
    assert "not both" in invoke("--html", "--json").output
