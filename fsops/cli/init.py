"""`fsops init`."""

import os
import shlex
from pathlib import Path

import click

from fsops.errors import InputError, NeedsSettingError

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("location", metavar="SOURCE")
@click.option("--table", metavar="NAME", help="The table or view, where SOURCE is a database.")
@click.option("--time", metavar="COLUMN", help="The column that places each row in time.")
@click.option("--label", metavar="COLUMN", help="The column to predict, or '' for drift alone.")
@click.option("--every", metavar="LENGTH", help="The length of a window: 6h, 1d, 7d, 1mo.")
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Such as source.csv.encoding=cp1252.")
@click.option("--name", help="The monitor's name.  [default: the table's or the file's]")
@click.option("-o", "--output", type=_FILE, help="Where to write the monitor.  [default: NAME.yaml]")
@click.option("--dag", is_flag=True, help="Also write its Airflow DAG, beside the monitor.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def init(
    location: str,
    every: str | None,
    settings: tuple[str, ...],
    name: str | None,
    output: Path | None,
    dag: bool,
    force: bool,
    **columns: str | None,
) -> None:
    """Write a monitor for a table or a file.

    SOURCE is a database URL, a CSV or Parquet file, a folder of them, or a Delta or Iceberg table, on this machine or
    in s3://, gs:// or abfs://. What you do not give is proposed, with the reason in a comment. A URL that holds a
    password is never written to the file.
    """
    from fsops.cli.terminal import say
    from fsops.onboarding import scaffold
    from fsops.onboarding.proposal import propose

    section = scaffold.source_section(location, settings, **columns)
    name = name or scaffold.default_name(section)
    output = output or Path(f"{scaffold.identifier(name)}.yaml")
    # Not NAME.py, which in Airflow's DAG folder could shadow a module of that name.
    dag_file = output.with_name(f"{output.stem}_dag.py")
    if not force:
        scaffold.refuse_existing([output, dag_file] if dag else [output])
    try:
        proposal = propose(section, every)
    except NeedsSettingError as error:
        raise InputError(f"{error} Here, give such a setting as --set source.KEY=VALUE.") from None

    scaffold.write(output, scaffold.monitor_text(proposal, name, output))
    say(f"Wrote {output}, for the monitor {name!r}", "bold")
    for setting, value in {**proposal.source, **proposal.source.get("csv", {}), "every": proposal.every}.items():
        if reason := proposal.reasons.get(setting):
            say(f"  {setting}: {reason}" if value is None else f"  {setting}: {value}  ({reason})")
    for setting in ("exclude", "categorical", "numeric"):
        for column, reason in getattr(proposal.advice, setting).items():
            say(f"  {setting}: {column}  ({reason})")
    if proposal.prediction:
        say(f"  model.prediction: {', '.join(proposal.prediction)}  (by name and values, predictions of the label)")
    if proposal.positive:
        say(f"  scoring.positive: {proposal.positive}  (the predictions are higher in the rows of this class)")
    if dag:
        scaffold.write(dag_file, scaffold.dag_text(proposal, name, dag_file, output))
        say(
            f"Wrote {dag_file}. Both files belong in Airflow's DAG folder, and the monitor's paths start beside it.",
            "bold",
        )
        say(f"  To try one run there: {scaffold.dag_command(name, proposal.as_of)}")
    say("Next:", "bold")
    url = section.get("url")
    if url and (variable := scaffold.url_variable(url)) and os.environ.get(variable) != url:
        say(f"  export {variable}='...'  # the URL, which the file leaves out because it holds a password")
    say(f"  fsops check {shlex.quote(str(output))}")
    say(f"  {scaffold.run_command(output, proposal.as_of)}")
