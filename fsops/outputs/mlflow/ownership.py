"""Tells what fsops wrote to a run from what people added or changed, so that it overwrites only its own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Run

from fsops.outputs.mlflow.content import CURVE, DESCRIPTION_TAG, MONITOR_TAG, NAME_TAG, RunContent, digest

WRITTEN_TAG = "fsops.written"
_FINGERPRINT_LENGTH = 10
_LONGEST_DESCRIPTION = 5000

# A run that was logged before there was such a record is read by what fsops wrote then.
_UNRECORDED = {
    "name": r" \d{4}-[\d-]+( \d\d:\d\d \S+)?( \([\d,]+ alerts?\))?",
    "tag": r"fsops\..+|mlflow\.source\.(name|type)",
    "line": r"([\d,]+ alerts?|No alerts|Not checked for alerts|Nothing to compare with yet)"
    r"( · [^·]*(labels|features?|chosen|before|yet))*|\*\*Alerts:\*\*|(- |\*\*Chosen:\*\* )(` .* `|.*and [\d,]+ more)"
    r"|[\d,]+ rows? from .* The full review is report\.html, under Artifacts\.",
    "metric": r"(labelled_)?rows|(drifted_|selected_)?features|alerts|median_psi|selection_changed"
    r"|score(_all_features|_in_use)?|search_score",
    "file": r"report\.html|scores\.csv|(settings|alerts|features|selection)\.json",
}

# A kind of thing, its name and its value. A metric is fsops's own by its name alone.
_Item = tuple[str, str, str]


class Ownership:
    """The run's record of what fsops wrote is a tag that lists a fingerprint of each item."""

    def __init__(self, client: MlflowClient, run: Run) -> None:
        self._client, self._run = client, run
        self._record = run.data.tags.get(WRITTEN_TAG, "").split()
        self._monitor = run.data.tags.get(MONITOR_TAG, "")

    @property
    def is_a_copy(self) -> bool:
        """Whether this is someone else's run, to which the tags of one of fsops's were copied."""
        return bool(self._record) and not self._wrote(("run", self._run.info.run_id, ""))

    def own_metrics(self) -> set[str]:
        return {key for key in self._run.data.metrics if self._wrote(("metric", key, ""))}

    def users_tags(self) -> dict[str, str]:
        """Those that people added or changed, the name among them. Of the description, only their own lines."""
        tags = self._run.data.tags
        found = {key: tags[key] for key in tags.keys() - {DESCRIPTION_TAG} if not self._wrote_tag(key, tags[key])}
        return found | ({DESCRIPTION_TAG: note} if (note := self.description("")) else {})

    def description(self, summary: str) -> str:
        """The run's description with a new summary in the place of the old one, which may be cut to make room."""
        before: list[str] = []
        after: list[str] = []
        lines = before
        for line in self._run.data.tags.get(DESCRIPTION_TAG, "").splitlines():
            if line.strip() and self._wrote(("line", line.strip(), "")):
                lines = after
            else:
                lines.append(line)
        first, last = ("\n".join(note).strip("\n") for note in (before, after))
        for text in (summary, summary.partition("\n")[0], ""):
            if len(whole := "\n\n".join(filter(None, [first, text, last]))) <= _LONGEST_DESCRIPTION:
                break
        return whole

    def files(self) -> tuple[dict[str, str], set[str]]:
        """fsops's own files with their text, and the names of all others."""
        run_id, own, others = self._run.info.run_id, {}, set()
        with TemporaryDirectory() as folder:
            for file in self._client.list_artifacts(run_id):
                # By name first, so that none of the user's large files is downloaded.
                if not file.is_dir and self._wrote(("file", file.path, "")):
                    path = Path(self._client.download_artifacts(run_id, file.path, folder))
                    if self._wrote(("file", file.path, text := path.read_bytes().decode(errors="replace"))):
                        own[file.path] = text
                        continue
                others.add(file.path)
        return own, others

    def record(self, content: RunContent, old_files: Mapping[str, str] | None = None) -> str:
        """The record of `content`. With `old_files`, also of what it replaces, for the time in which both may stand."""
        metrics = {*content.metrics, CURVE, *self.own_metrics()}
        items = [("run", self._run.info.run_id, ""), *(("metric", key, "") for key in metrics)]
        items += self._items(content.tags, content.files)
        if old_files is not None:
            items += filter(self._wrote, self._items(self._run.data.tags, old_files))
        return " ".join(sorted(set(map(_fingerprint, items))))

    def _wrote_tag(self, key: str, value: str) -> bool:
        return key == WRITTEN_TAG or all(map(self._wrote, self._items({key: value}, {})))

    def _wrote(self, item: _Item) -> bool:
        if self._record:
            return _fingerprint(item) in self._record
        return re.fullmatch(_UNRECORDED[item[0]], item[1]) is not None

    def _items(self, tags: Mapping[str, str], files: Mapping[str, str]) -> Iterator[_Item]:
        for key, value in tags.items():
            if key == DESCRIPTION_TAG:
                yield from (("line", line.strip(), "") for line in value.splitlines() if line.strip())
            elif key != WRITTEN_TAG:
                yield ("name", value.removeprefix(self._monitor), "") if key == NAME_TAG else ("tag", key, value)
        for name, text in files.items():
            yield from [("file", name, ""), ("file", name, text)]


def _fingerprint(item: Iterable[str]) -> str:
    return digest(item)[:_FINGERPRINT_LENGTH]
