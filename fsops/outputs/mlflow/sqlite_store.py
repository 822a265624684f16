"""A tracking store in a SQLite file, which has no server to set it up."""

from pathlib import Path

from filelock import FileLock

from fsops.databases import quiet_alembic


def artifact_root(file: Path) -> Path:
    return file.parent / "mlartifacts"


def prepare_store(file: Path) -> None:
    """Make MLflow's tables if they are missing. MLflow's own way survives neither a second process nor a kill."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"), quiet_alembic():
        if file.exists() and file.stat().st_size:
            _open(file, file)  # it may be history's database, so far without MLflow's tables
            return
        draft = file.with_name(f"{file.name}.fsops-new")
        draft.unlink(missing_ok=True)
        _open(draft, file)
        draft.replace(file)


def _open(database: Path, file: Path) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    SqlAlchemyStore(f"sqlite:///{database}", artifact_root(file).as_uri()).engine.dispose()
