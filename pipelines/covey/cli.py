"""The `covey` command. Each command imports what it needs, so that help and mistakes answer at once."""

import atexit
import gc
import json
import os
import signal
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covey.console import log_to_terminal, with_progress, without_controls
from covey.errors import InputError, exit_status
from covey.forking import start_fork_server
from covey.job.secrets import without_secrets
from covey.notes import log
from covey.startup import loading, tune_libraries, tune_process
from covey.tracking import configured_api, quiet_defaults, require_server

if TYPE_CHECKING:
    from covey.job.schema import Job
    from covey.result import Result

app = typer.Typer(
    help="Cluster tables of any size.",
    epilog="Exit status: 0 done, 2 bad job or input, 3 a check failed, 1 anything else.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Target = Annotated[
    str, typer.Argument(metavar="JOB.yaml|DATA", help="A job file, or a data file, folder or glob.")
]
Stored = Annotated[
    str, typer.Argument(metavar="OUTPUT|RUN", help="An output, for its current run, or a run's folder.")
]
Folder = Annotated[str, typer.Argument(metavar="JOBS_FOLDER")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change a key of the job.")
]
Clusters = Annotated[int | None, typer.Option("-k", help="The number of clusters. By default it is chosen.")]
Output = Annotated[str | None, typer.Option("--output", "-o", help="For DATA, by default ./NAME-clusters.")]
RunDate = Annotated[str | None, typer.Option(metavar="DATE", help="Fills in {run_date}. By default today.")]
RunDates = Annotated[
    str | None,
    typer.Option(metavar="DATE|FROM..TO", help="Fills in {run_date}. A range backfills. By default today."),
]
Trial = Annotated[bool, typer.Option("--trial", help="Write a whole run, and publish nothing.")]
Host = Annotated[str, typer.Option(help="Beyond loopback, PREFECT_SERVER_API_AUTH_STRING is required.")]
Tracked = Annotated[bool, typer.Option("--prefect", help="Track the run even if no Prefect API is configured.")]


@app.command()
def run(
    target: Target,
    k: Clusters = None,
    output: Output = None,
    settings: Settings = None,
    run_date: RunDates = None,
    trial: Trial = False,
    prefect: Tracked = False,
) -> None:
    """Run a job, or cluster a data file with every choice inferred."""
    _run_dates(_job(target, k, output, settings), run_date, trial, prefect)


@app.command()
def plan(
    target: Target,
    k: Clusters = None,
    output: Output = None,
    settings: Settings = None,
    run_date: RunDate = None,
) -> None:
    """Profile the input, and print the job with its choices filled in and its projected cost."""
    job = _job(target, k, output, settings)
    from covey.stages import sequence

    if len(days := _days(job, run_date)) > 1:
        raise InputError("covey plan takes one run date, and no range.")
    print(sequence.plan(sequence.start(job, days[0]), job), end="")


@app.command()
def predict(
    model: Stored,
    data: Annotated[str, typer.Argument(metavar="DATA")],
    output: Annotated[str, typer.Option("--output", "-o", help="An output for labelling runs.")],
    k: Annotated[int | None, typer.Option("-k", help="Cut a stored hierarchy into this many clusters.")] = None,
    settings: Settings = None,
    run_date: RunDates = None,
    trial: Trial = False,
    prefect: Tracked = False,
) -> None:
    """Label new rows with a stored model."""
    from covey.job.loading import absolute, build_job
    from covey.runs.output import find_run, read_json

    trained = read_json(f"{find_run(absolute(model, Path.cwd()))}/manifest.json") or {}
    name = f"{trained.get('job', 'model').removesuffix('-labels')}-labels"
    values = {"name": name, "input": data, "model": model, "output": output, "cut": k}
    _run_dates(build_job(values, settings or (), "covey predict", Path.cwd()), run_date, trial, prefect)


@app.command()
def explain(
    model: Stored,
    data: Annotated[str, typer.Argument(metavar="DATA")],
    ids: Annotated[
        list[str],
        typer.Option("--id", metavar="VALUE", help="Once for each id column; without any, the row's number."),
    ],
    settings: Settings = None,
    run_date: RunDate = None,
) -> None:
    """Say why a row is in its cluster, and not in the runner-up."""
    from rich.console import Console

    from covey.job.loading import build_job
    from covey.stages.explaining import explain_rows
    from covey.stages.sequence import start

    job = build_job({"input": data, "model": model}, settings or (), "covey explain", Path.cwd())
    for explanation in explain_rows(start(job, _days(job, run_date)[-1]), ids):
        Console(highlight=False).print(explanation)


@app.command()
def serve(
    folder: Folder,
    host: Host = "127.0.0.1",
    port: int = 4200,
    parallel: Annotated[
        int, typer.Option(min=1, help="Jobs to run at once. Each takes all cores by default.")
    ] = 1,
) -> None:
    """Start Prefect's server and UI, with a deployment for each job, and run their schedules."""
    from covey.serving import commands

    commands.serve(folder, host, port, parallel)


@app.command()
def server(
    host: Host = "127.0.0.1",
    port: int = 4200,
    until_stdin_closes: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Start only Prefect's server and UI, with links to the runs' files, for work pools."""
    from covey.serving.server import run_server

    run_server(host, port, until_stdin_closes)


@app.command()
def deploy(folder: Folder, pool: Annotated[str, typer.Option(metavar="NAME", help="The work pool.")]) -> None:
    """Register each job on the configured Prefect server."""
    from covey.serving import commands

    commands.deploy(folder, pool)


@app.command()
def show(
    stored: Stored,
    as_json: Annotated[bool, typer.Option("--json", help="metrics.json, with the manifest.")] = False,
) -> None:
    """Print a run's summary."""
    from covey.job.loading import absolute
    from covey.runs.output import find_run, read_run

    folder = find_run(absolute(stored, Path.cwd()))
    metrics, manifest = read_run(folder)
    if as_json:
        print(
            json.dumps(
                {"run_id": manifest["run_id"], "path": folder, **metrics, "manifest": manifest}, indent=2
            )
        )
    else:
        _print_summary(metrics, manifest, folder)


@app.command()
def history(
    output: Annotated[str, typer.Argument(metavar="OUTPUT")],
    as_json: Annotated[bool, typer.Option("--json", help="With each run's largest clusters.")] = False,
) -> None:
    """List an output's runs, the latest first, and say which is current."""
    from covey.job.loading import absolute
    from covey.report.listing import history_table
    from covey.runs.rollback import finished_runs

    runs = finished_runs(absolute(output, Path.cwd()))
    print(json.dumps(list(map(vars, runs)), indent=2) if as_json else history_table(runs))


@app.command()
def rollback(
    output: Annotated[str, typer.Argument(metavar="OUTPUT")],
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id or folder, or its run date.")],
) -> None:
    """Make an older run, or a trial, current. The next run takes its ids from it."""
    from covey.job.loading import absolute
    from covey.runs.rollback import roll_back

    chosen = roll_back(absolute(output, Path.cwd()), run)
    print(f"Run {chosen.run_id}, for {chosen.run_date}, is current.")


@app.command()
def export(target: Annotated[str, typer.Argument(metavar="JOB.yaml|OUTPUT")]) -> None:
    """Write the current run's exports again, without a refit: the job's, or those that the run had."""
    from covey.job.loading import JOB_SUFFIXES, absolute, load_job
    from covey.runs.exports import export_current

    job = load_job(target) if target.lower().endswith(JOB_SUFFIXES) else None
    export_current(
        job.output if job and job.output else absolute(target, Path.cwd()), job.export if job else None
    )


@app.command()
def schema() -> None:
    """Print the JSON Schema of a job, for editors."""
    from covey.job.reference import editor_schema

    print(json.dumps(editor_schema(), indent=2))


@loading()
def _job(target: str, k: int | None, output: str | None, settings: list[str] | None) -> "Job":
    from covey.job.loading import JOB_SUFFIXES, absolute, job_for_data, load_job

    changes = [] if k is None else [f"cluster.n_clusters={k}"]
    if output:
        changes.append(f"output={json.dumps(absolute(output, Path.cwd()), ensure_ascii=False)}")
    load = load_job if target.lower().endswith(JOB_SUFFIXES) else job_for_data
    return load(target, [*(settings or ()), *changes])


def _days(job: "Job", given: str | None) -> list[date]:
    from covey.job.dates import parse_dates
    from covey.job.loading import date_of

    return [date_of(job, datetime.now(UTC))] if given is None else parse_dates(given)


def _run_dates(job: "Job", given: str | None, trial: bool, tracked: bool) -> None:
    """A date that fails stops no other."""
    from covey.job.dates import require_due

    job, days = job.model_copy(update={"publish": False}) if trial else job, _days(job, given)
    if job.publish:
        require_due(days[-1])
    if len(days) == 1:
        _run(job, days[0], tracked)
        return
    failed = {}
    for day in days:
        log.info("Run date %s.", day)
        try:
            _run(job, day, tracked)
        except Exception as error:
            if (status := exit_status(error)) is None:
                raise
            _print_error(error)
            failed[day] = status
    if failed:
        log.error("%s of %s dates failed: %s.", len(failed), len(days), ", ".join(map(str, failed)))
        raise typer.Exit(min(failed.values()))


def _run(job: "Job", day: date, tracked: bool) -> None:
    if job.compute.scheduler == "processes":
        start_fork_server()
    api = configured_api()
    if api or tracked:
        result = _run_in_prefect(job, day, api)
    else:
        with loading():
            if job.compute.scheduler == "threads":
                tune_process()
            from covey.result import Result
            from covey.stages.sequence import execute, start

        result = Result(execute(start(job, day), with_progress)).checked()
    _print_summary(result.metrics, result.manifest, result.path)


def _run_in_prefect(job: "Job", day: date, api: str | None) -> "Result":
    quiet_defaults()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # covey's own lines say it all
    if api:
        require_server(api)
    else:
        os.environ["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
    from covey import flows

    return flows.run_tracked(job, day)


def _print_summary(metrics: dict, manifest: dict, folder: str | None) -> None:
    from rich.console import Console

    from covey.report.summary import for_terminal

    Console(highlight=False).print(for_terminal(metrics, manifest, folder), crop=False)


def _print_error(error: Exception) -> None:
    print(without_secrets(without_controls(str(error))), file=sys.stderr)


def main() -> None:
    tune_libraries()
    log_to_terminal()
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # libraries go on loading as the work needs them
    atexit.register(gc.freeze)  # spares a last search for garbage
    for name in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that workers stop and scratch is removed
        if signal.getsignal(name) is signal.SIG_DFL:
            signal.signal(name, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="covey")
    except Exception as error:
        if (status := exit_status(error)) is None:
            raise
        _print_error(error)
        sys.exit(status)
