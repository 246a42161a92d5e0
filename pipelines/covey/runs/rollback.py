"""Making another of an output's runs current."""

from covey.errors import InputError
from covey.runs.exports import export_run, stored_targets
from covey.runs.history import Entry, history
from covey.runs.labels import label_files
from covey.runs.models import read_model
from covey.runs.output import Output, read_run
from covey.stores.filesystem import probe


def finished_runs(output: str) -> list[Entry]:
    probe(output)
    if not (runs := history(output)):
        raise InputError(f"{output} holds no finished run. Give the folder that a job names as its output.")
    return runs


def roll_back(output: str, run: str) -> Entry:
    """`run` is an id, a run's folder, or a run date. No run's files are changed."""
    chosen = _find(finished_runs(output), run.rstrip("/").rpartition("/")[2], output)
    if chosen.status == "failed":
        raise InputError(f"Run {chosen.run_id} failed its checks, so it can't become current.")
    manifest = read_run(chosen.folder)[1]
    read_model(chosen.folder)
    if not label_files(f"{chosen.folder}/labels"):
        raise InputError(f"{chosen.folder}/labels is missing. Restore it, or choose another run.")
    left = Output(output).current()
    Output(output).publish(chosen.run_id, manifest["job"], manifest["kind"], over_later=True)
    # The tables that hold the rows of the run that is left.
    export_run(chosen.folder, (left and stored_targets(f"{output}/{left['path']}")) or None)
    return chosen


def _find(runs: list[Entry], name: str, output: str) -> Entry:
    found = [run for run in runs if name == run.run_id or (name == run.run_date and run.good)]
    if len(found) > 1:
        raise InputError(
            f"{len(found)} runs are for {name}. Name one: {', '.join(r.run_id for r in found[:5])}."
        )
    if not found:
        raise InputError(f'{output} has no run "{name}". `covey history` lists its runs.')
    return found[0]
