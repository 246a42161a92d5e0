"""Before any row is read: whether a run may go ahead, and which stored run it builds on."""

from covey.errors import InputError
from covey.job.dates import require_due
from covey.job.loading import RUN_ID
from covey.runs.models import RunModel, read_model
from covey.runs.output import find_run, read_json
from covey.stages.values import Run


def admit(run: Run) -> None:
    if run.job.publish and run.job.output:
        require_due(run.run_date)
    run.workspace.output.check_access(run.job.name, run.job.kind)


def load_earlier(run: Run) -> tuple[str | None, RunModel | None]:
    """The model that labels the input, or the one whose ids are kept, with its run's folder."""
    job, output, folder = run.job, run.workspace.output, None
    key = "model" if job.model else "previous"
    try:
        if job.model:
            folder = find_run(job.model)
        elif job.previous == "current":
            current = output.current()
            folder = output.run(current["run_id"]) if current else None
            if job.names_from and not (folder and _descends(folder, job.names_from)):
                key = "names_from"
                folder = find_run(job.names_from)
        elif job.previous != "none":
            folder = find_run(output.run(job.previous) if RUN_ID.fullmatch(job.previous) else job.previous)
        return folder, read_model(folder) if folder else None
    except InputError as error:
        way_out = " To number the clusters afresh, set previous to none." * (key == "previous")
        raise InputError(f"{key}: {error}{way_out}") from None


def _descends(folder: str, named: str) -> bool:
    return (read_json(f"{folder}/manifest.json") or {}).get("names_from") == named
