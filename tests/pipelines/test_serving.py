"""What `covey serve` and the flow decide, without a server."""

import asyncio
import io
import logging
import uuid
from datetime import date
from pathlib import Path

import httpx
import jsonschema
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

import covey as api
from clustering.blocks import Runtime
from clustering.registry import ALGORITHMS
from covey.errors import InputError
from covey.flows import run_job
from covey.job.changes import Changes
from covey.job.loading import load_job
from covey.job.schedule import Schedule
from covey.report import artifacts
from covey.runs.history import history
from covey.serving.description import describe, describe_fault
from covey.serving.files import file_routes
from covey.serving.folder import Folder
from covey.serving.patience import patient
from covey.tracking import form, logs
from covey.tracking.naming import run_name
from covey.tracking.request import changed_job
from tests.pipelines.support import blobs, wait_for, write_job

DAY = date(2026, 1, 2)
KMEANS = {"algorithm": "kmeans", "n_clusters": 3}


def changed(changes, **keys):
    return changed_job(load_job(write_job(**{"cluster": KMEANS} | keys)), Path.cwd(), DAY, changes)


def ask(app, path, method="GET", host="127.0.0.1", **options):
    async def request():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=f"http://{host}") as client:
            return await client.request(method, path, **options)

    return asyncio.run(request())


def test_the_form_is_flat_optional_and_offers_every_algorithm():
    schema = run_job.parameters.model_dump(exclude_unset=True)
    types = {name: field["type"] for name, field in schema["properties"].items()}
    assert types == {
        "run_date": "string",
        "algorithm": "string",
        "k": "integer",
        "overrides": "array",
        "publish": "string",
    }
    assert not schema.get("required")
    assert set(schema["properties"]["algorithm"]["enum"]) >= set(ALGORITHMS)


@pytest.mark.parametrize(
    "setting",
    [
        "output=ftp://me:hunter2@host/x",
        "input.path=https://host/x?token=hunter2",
        "input.database=host=a password=hunter2",
    ],
)
def test_the_form_refuses_a_secret(setting):
    schema = run_job.parameters.model_dump(exclude_unset=True)
    jsonschema.validate({"overrides": ["columns.token=nominal", "compute.scheduler=tcp://host:8786"]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"overrides": [setting]}, schema)
    assert form.without_secret(setting) == f"{setting.partition('=')[0]}=***"


@pytest.mark.parametrize(
    ("changes", "own", "publishes"),
    [
        (Changes(), True, True),
        (Changes(), False, False),
        (Changes(publish=False), True, False),
        (Changes(k=4), True, False),
        (Changes("birch"), True, False),
        (Changes(overrides=["seed=1"]), True, False),
        (Changes(k=4, publish=True), False, True),
        (Changes(k=4, overrides=["publish=true"]), True, True),
    ],
)
def test_a_changed_run_is_a_trial_unless_told_otherwise(changes, own, publishes):
    assert changed(changes, publish=own).publish == publishes


@pytest.mark.parametrize("name", ALGORITHMS)
def test_another_algorithm_keeps_k_and_drops_the_settings_of_the_first(name):
    cluster = changed(Changes(name), cluster=KMEANS | {"n_init": 7}).cluster
    assert (cluster.entry.name, getattr(cluster, "n_clusters", 3)) == (name, 3)
    assert (getattr(cluster, "n_init", None) == 7) == (name == "kmeans")


def test_an_algorithm_is_picked_from_a_comparison_and_keeps_the_metric():
    several = {"cluster": [KMEANS, {"algorithm": "birch", "n_clusters": 5}], "choose_by": "silhouette"}
    assert changed(Changes("birch"), **several).cluster.n_clusters == 5
    assert (
        changed(Changes("hdbscan"), cluster={"algorithm": "kmedoids", "metric": "manhattan"}).metric
        == "manhattan"
    )


def test_k_cuts_a_stored_tree():
    assert changed(Changes(k=4), cluster=None, model="trained").cut == 4


def test_an_overrides_path_starts_at_the_job_file():
    job = Changes(overrides=["input.path=other.csv"]).applied(load_job(write_job()), Path("/jobs"))
    assert job.input.path == ["/jobs/other.csv"]


@pytest.mark.parametrize("setting", ["columns.b=ordinal", "columns.b.type=ordinal"])
def test_changing_an_inferred_columns_type_keeps_the_others(setting):
    blobs().to_csv("data.csv", index=False)
    columns = changed(Changes(overrides=[setting])).columns
    assert {name: spec.type for name, spec in columns.items()} == {
        "a": "interval",
        "b": "ordinal",
        "c": "interval",
    }


def test_a_generated_name_is_replaced_and_a_chosen_one_is_kept():
    from prefect.utilities.names import generate_slug

    for present in (
        *(generate_slug(2) for _ in range(300)),
        "Licensed-Insect",
        "job 2026-01-02 k=4 · It failed",
    ):
        assert run_name(present, "job", DAY, ["k=4"]) == "job 2026-01-02 k=4", present
    for present in ("my-test", "price-check", "Small-sample", "For Dana"):
        assert run_name(present, "job", DAY) == present


@given(st.lists(st.text(min_size=1, max_size=8), min_size=2, max_size=2, unique=True))
def test_each_job_has_artifact_keys_of_its_own(names):
    from prefect.client.schemas.actions import ArtifactCreate

    assert len({ArtifactCreate(key=artifacts.artifact_key(name, "summary")).key for name in names}) == 2


@pytest.mark.parametrize(
    "cron",
    [
        "0 3 * * 5L",
        "0 3 * * L5",
        "0 3 LW * *",
        "0 3 L * *",
        "0 3 * * MON-SUN",
        "0 3 * * 1#2",
        "@daily",
        "H 3 * * *",
        "61 3 * * *",
    ],
)
def test_cron_is_judged_as_prefect_does(cron):
    from prefect.schedules import Cron

    def accepts(make):
        try:
            return bool(make(cron))
        except ValueError:
            return False

    assert accepts(lambda text: Schedule(cron=text)) == accepts(Cron)


def test_a_schedule_that_never_falls_due_is_refused():
    with pytest.raises(InputError, match="never comes"):
        load_job(write_job(schedule={"cron": "0 3 30 2 *"}))


def test_a_folder_tells_jobs_from_broken_jobs_and_other_files():
    write_job("good")
    write_job("a copy")
    Path("typo.yaml").write_text("inptu: x\noutput: y", "utf-16")
    Path("unclosed.yml").write_text("input: [x")
    Path("compose.yaml").write_text("services: {a: {input: 1}}")
    Path("pods.yaml").write_text("kind: Pod\n---\nkind: !Ref x")
    Path("folder.yaml").mkdir()
    contents = Folder(".").read(favoured=[str(Path("good.yaml").absolute())])
    assert [job.name for job in contents.jobs.values()] == ["good"]
    assert {Path(file).name for file in contents.faults} == {"a copy.yaml", "typo.yaml", "unclosed.yml"}


def test_an_edit_is_taken_once_the_file_is_at_rest():
    write_job()
    (folder := Folder(".")).read()
    assert not folder.has_changed()
    write_job(seed=12)
    assert (folder.has_changed(), folder.has_changed()) == (False, True)
    assert ([job.seed for job in folder.read().jobs.values()], folder.has_changed()) == ([12], False)


def test_mistakes_are_reported_before_a_server_starts(covey):
    assert "no usable job" in covey("serve", ".", status=2).err
    write_job()
    for command in (("serve", "."), ("server",)):
        assert "PREFECT_SERVER_API_AUTH_STRING" in covey(*command, "--host", "0.0.0.0", status=2).err


def test_a_description_keeps_users_text_as_text():
    job = load_job(write_job(columns={"<b>[x](y)": "interval"}, checks={"min_rows": 5}))
    for text in (describe(job, "<b>.yaml"), describe_fault("<b>[x](y)\n# z")):
        assert not any(markup in text for markup in ("<b>", "[x]", "# z"))


def test_a_long_stage_shows_its_progress(monkeypatch, caplog):
    shown = []
    monkeypatch.setattr(logs, "TICK_SECONDS", 0.01)
    monkeypatch.setattr(logs, "create_progress_artifact", lambda *_: "id")
    monkeypatch.setattr(logs, "update_progress_artifact", lambda _, *update: shown.append(update))
    monkeypatch.setattr(logs.log, "handlers", [caplog.handler])
    runtime = Runtime()
    with caplog.at_level(logging.INFO, "covey"), logs.shown_progress("job", "cluster", runtime):
        runtime.passes += 2
        runtime.progress(1, 4)
        wait_for(lambda: any(percent == 25 and "pass 2, block 1 of 4" in text for percent, text in shown))
    wait_for(lambda: shown[-1][0] == 100)
    assert ("so far" in caplog.text, runtime.progress) == (True, None)


@pytest.mark.parametrize(("busy", "status"), [(0, 200), (2, 200), (99, 503)])
def test_a_request_that_meets_a_busy_database_is_repeated(busy, status):
    bodies = []

    async def echo(request):
        bodies.append(await request.body())
        if len(bodies) <= busy:
            raise TimeoutError
        return Response(bodies[-1])

    app = Starlette(
        routes=[Route("/", echo, methods=["POST"])],
        exception_handlers={TimeoutError: lambda *_: Response(status_code=503)},
    )
    assert ask(patient(app), "/", "POST", content=b"run").status_code == status
    assert bodies == [b"run"] * min(busy + 1, 4)


@pytest.fixture
def result():
    frame = blobs().assign(id=lambda rows: "=" + rows.id.astype(str))
    keys = {"input": {"id": "id", "truth": "truth"}, "cluster": KMEANS, "compute": {"block_rows": 256}}
    return api.run(frame, output="out", run_date=DAY, **keys)


def link(folder, name, password=None, **options):
    async def folder_of(_):
        return str(folder)

    app = Starlette(routes=file_routes("/api", password, folder_of))
    return ask(app, f"/api/covey/files/{uuid.uuid4()}/{name}", **options)


def test_links_give_a_runs_files_to_those_who_may_use_the_ui_and_nothing_else(result):
    assert {link(result.path, name).status_code for name in artifacts.LINKED_FILES} == {200}
    stored = result.labels()
    as_csv = pd.read_csv(io.BytesIO(link(result.path, "labels.csv").content))
    as_parquet = pd.read_parquet(io.BytesIO(link(result.path, "labels.parquet").content))
    assert (list(as_csv["id"]), list(as_parquet["id"])) == (list("'" + stored["id"]), list(stored["id"]))
    assert list(as_csv["cluster"]) == list(as_parquet["cluster"]) == list(stored["cluster"])

    logins = (None, ("a", "wrong"), ("a", "é"))
    assert [link(result.path, "report.html", "a:é", auth=login).status_code for login in logins] == [
        401,
        401,
        200,
    ]
    assert link(result.path, "report.html", host="elsewhere.test").status_code == 403

    Path("report.html").write_text("private")
    (lookalike := Path("runs", result.manifest["run_id"]).absolute()).mkdir(parents=True)
    (lookalike / "report.html").write_text("private")
    Path(result.path, "clusters.csv").unlink()
    Path(result.path, "clusters.csv").symlink_to(Path("report.html").absolute())
    refused = [(result.path, name) for name in ("manifest.json", "..%2F..%2Fcurrent.json", "clusters.csv")]
    refused += [(folder, "report.html") for folder in (Path.cwd(), f"{result.path}/../../..", lookalike, "")]
    assert {link(*each).status_code for each in refused} == {404}


def test_artifacts_lead_with_a_failure_and_chart_the_good_runs(result):
    text = artifacts.summary(result.metrics, result.manifest, result.path, "Export <b> failed.", "/files")
    assert (text.split("\n\n")[1], text.count("**")) == ("**Export &#60;b&#62; failed.**", 2)
    (night,) = history(str(Path("out").absolute()))
    runs = [
        type(night)(
            **vars(night)
            | {"run_date": day, "status": status, "summary": night.summary | {"silhouette": score}}
        )
        for day, status, score in (
            ("2026-01-03", "current", 0.5),
            ("2026-01-03", "trial", 0.1),
            ("2026-01-02", "replaced", 0.7),
        )
    ]
    chart = artifacts.history_markdown(runs)
    assert ('x-axis ["01-02", "01-03"]' in chart, "line [0.700, 0.500]" in chart, "| trial |" in chart) == (
        True,
    ) * 3
