"""The model that a monitor names, loaded once for each version that a run needs."""

from collections.abc import Sequence
from dataclasses import replace

from fsops.data.columns import Columns
from fsops.errors import FsopsError
from fsops.models.deployed import DeployedModel, ModelError
from fsops.monitor import Monitor
from fsops.performance.preparation import Watched
from fsops.settings.mlflow import MlflowSettings


class ModelVersions:
    def __init__(self, monitor: Monitor, names: Sequence[str], columns: Columns) -> None:
        """`names` are those of all the source's columns."""
        self._monitor, self._names, self._columns = monitor, names, columns
        self._known: dict[str | None, Watched | FsopsError] = {}

    def watched(self, version: str | None = None) -> Watched:
        """By default the version that the URI names now. A failure is remembered, so a server is waited for once."""
        if isinstance(named := self._known.get(None), Watched) and named.model and named.model.version == version:
            return named
        if version not in self._known:
            try:
                self._known[version] = self._load(version)
            except FsopsError as error:
                self._known[version] = error
        if isinstance(found := self._known[version], FsopsError):
            raise ModelError(str(found))
        return found

    def own(self) -> Watched:
        """fsops's own model, whatever the monitor names."""
        return self._completed(Watched(scoring=self._monitor.scoring))

    def _load(self, version: str | None) -> Watched:
        monitor, label = self._monitor, self._columns.label
        return self._completed(Watched.of(monitor.model, self._deployed(version), self._names, label, monitor.scoring))

    def _completed(self, watched: Watched) -> Watched:
        selection = self._monitor.selection
        watched = replace(watched, scorer=watched.scorer or selection.scorer, estimator=selection.estimator)
        return watched.with_features(self._columns.features, self._names)

    def _deployed(self, version: str | None) -> DeployedModel | None:
        if not self._monitor.model.uri:
            return None
        from fsops.outputs.mlflow.deployed import load_model  # MLflow takes a second to import

        return load_model(self._monitor.model.uri, self._monitor.mlflow or MlflowSettings(), version)
