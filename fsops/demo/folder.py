"""The folder that holds everything the demo makes."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from fsops.demo.flights import build_warehouse, read_flights
from fsops.errors import SettingsError

# A wheel carries the repository's dags/ inside this package.
_PACKAGE = Path(__file__).parent
_EXAMPLES = _PACKAGE / "dags" if (_PACKAGE / "dags").is_dir() else _PACKAGE.parents[1] / "dags"


@dataclass(frozen=True)
class DemoFolder:
    root: Path

    @property
    def dags(self) -> Path:
        return self.root / "dags"

    @property
    def monitor_file(self) -> Path:
        return self.dags / "flights.yaml"

    def add_dags(self) -> None:
        """What is there already stays, so that edits to it count."""
        try:
            self.dags.mkdir(parents=True, exist_ok=True)
            for example in _EXAMPLES.iterdir():
                if example.is_file() and not (self.dags / example.name).exists():
                    shutil.copyfile(example, self.dags / example.name)
        except OSError as error:
            raise SettingsError(f"Cannot write to {self.root}: {error.strerror}. Choose another --dir.") from None

    def add_warehouse(self) -> None:
        if not (warehouse := self.root / "warehouse.duckdb").exists():
            build_warehouse(warehouse)

    def add_model(self) -> None:
        if not (model := self.root / "model").exists():
            from fsops.demo.model import deploy_model  # MLflow and scikit-learn take seconds to import

            deploy_model(read_flights(), model)
