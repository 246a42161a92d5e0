"""`covey serve` as an operator meets it, in a browser. Servers start slowly, so one test has many steps."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import psutil
import pytest

from tests.pipelines.serving import PASSWORD, USER, Api, webhook
from tests.pipelines.support import (
    COVEY,
    ROOT,
    Stored,
    blobs,
    free_port,
    listening,
    running,
    wait_for,
    write_job,
)

pytestmark = pytest.mark.slow

STAGES = ["ingest", "prepare", "select", "extract", "cluster", "evaluate", "publish"]
ZONE = "Pacific/Kiritimati"  # fourteen hours ahead, so that its mornings are UTC's day before
MARKUP = "<img src=x> [a](b) **c**"
KMEANS = {"algorithm": "kmeans", "n_clusters": 3}


def hour_ago():
    """A daily schedule that won't fall due during the test."""
    moment = datetime.now(ZoneInfo(ZONE)) - timedelta(hours=1)
    return {"cron": f"{moment.minute} {moment.hour} * * MON-SUN", "timezone": ZONE}


def local_day(run):
    return datetime.fromisoformat(run["expected_start_time"]).astimezone(ZoneInfo(ZONE)).date()


@contextlib.contextmanager
def served(port):
    with open("serve.log", "w") as log, running([*COVEY, "serve", ".", "--port", port], stderr=log) as process:
        wait_for(lambda: "The UI is at" in Path("serve.log").read_text() or process.poll() is not None, 400)
        assert process.poll() is None, Path("serve.log").read_text()
        yield process


@pytest.fixture
def operator(page):
    """A page whose user knows the password, and that reaches no other host."""
    signed_in = page.context.browser.new_page(http_credentials={"username": USER, "password": PASSWORD})
    signed_in.set_default_timeout(180_000)
    signed_in.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    # Without a graphics card, the animated chart of a run's tasks takes a whole core.
    signed_in.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    return signed_in


def test_an_operators_week(operator, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_API_AUTH_STRING", f"{USER}:{PASSWORD}")
    blobs().rename(columns={"c": MARKUP}).to_csv("data.csv", index=False)
    write_job("segments", cluster=KMEANS, features={"extract": {"n_components": 0.9}})
    write_job("顧客", output="strict", cluster=KMEANS, checks={"min_rows": 1000}, schedule=hour_ago())
    write_job("nightly", output="nightly", cluster=KMEANS, schedule=hour_ago())
    write_job("friday", output="friday", schedule={"cron": "0 3 * * 5L"})
    Path("compose.yaml").write_text("services: {}")
    Path("pipelines").mkdir()
    for trap in ("pipelines/__init__.py", "clustering.py"):
        Path(trap).write_text(f"open({os.path.abspath('imported')!r}, 'w')")
    port = free_port()
    with Api(port) as api, webhook() as (hook, told), socket.create_server(("127.0.0.1", 0)) as silent:
        with served(port) as serve:
            assert listening(serve) == {"127.0.0.1"}
            assert re.search(r"Skipped .*friday.yaml: schedule.cron .*L5", Path("serve.log").read_text())
            env = {"PREFECT_API_URL": f"{api.origin}/api", "PREFECT_API_AUTH_STRING": f"{USER}:{PASSWORD}"}
            notify = [sys.executable, ROOT / "deploy/notify.py"]
            subprocess.run(notify, env=os.environ | env | {"WEBHOOK_URL": hook}, check=True)
            quick, custom = start_runs_each_way(api, operator)
            (failing,) = api.schedule_past("顧客", 1, 0)
            never_arrives = f"input.path=http://127.0.0.1:{silent.getsockname()[1]}/data.csv"
            hung = api.start("nightly", name="my-test", parameters={"overrides": [never_arrives]})
            submit_while_busy(api)
            check_runs(api, quick, custom)
            check_failure(api, failing)
            check_notification(api, told)
            read_results(api, operator, custom)
            add_a_schedule(api, operator)
            edit_jobs(api)
            assert "ingest: 0:" in wait_for(lambda: api.artifacts(hung).get("progress"))["description"]
            assert len(api.schedule_past("nightly", 6, 3)) == 3  # they wait, as one run goes at a time
            family = [serve, *serve.children(recursive=True)]
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            wait_for(lambda: not any(map(is_alive, family)))
        with served(port) as serve:
            check_recovery(api, hung)
            (server,) = (child for child in serve.children() if "server" in child.cmdline())
            serve.kill()
            wait_for(lambda: not is_alive(server))
    assert not Path("imported").exists()


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def submitted(page, click):
    with page.expect_response(re.compile("create_flow_run")) as created:
        click()
    assert created.value.status == 201
    return created.value.json()["id"]


def start_runs_each_way(api, page):
    page.goto(f"{api.origin}/v2/deployments/deployment/{api.deployment('segments')['id']}")
    page.locator("input[type=password]").fill(f"{USER}:{PASSWORD}")
    page.keyboard.press("Enter")
    run = page.get_by_role("button", name="Run", exact=True)
    run.click()
    quick = submitted(page, page.get_by_role("menuitem", name="Quick run").click)
    run.click()
    page.get_by_role("menuitem", name="Custom run").click()
    page.get_by_role("button", name="Select algorithm").click()
    page.get_by_role("option", name="gaussian_mixture").click()
    page.get_by_role("spinbutton").fill("2")
    page.get_by_role("button", name="Add item").click()
    page.get_by_role("tabpanel", name="Form").get_by_role("textbox").fill("columns.a=ordinal")
    page.get_by_role("button", name="run_date").click()
    page.get_by_placeholder("yyyy-MM-dd").fill("2026-03-04")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    width, height = page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]")
    assert (width <= page.viewport_size["width"], height < 1_500) == (True, True)
    return quick, submitted(page, page.get_by_role("button", name="Submit").click)


def submit_while_busy(api):
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": str(datetime.now(UTC) + timedelta(9))}}
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: api.start("segments", state=later), range(16)))) == 16
    secret = {"parameters": {"overrides": ["input.path=ftp://me:hunter2@127.0.0.1:9/data.csv"]}}
    path = f"/deployments/{api.deployment('segments')['id']}/create_flow_run"
    assert api.post(path, json=secret).status_code == 409


def check_runs(api, quick, custom):
    quick, custom = api.ended(quick), api.ended(custom)
    day = datetime.fromisoformat(quick["expected_start_time"]).astimezone().date()
    assert (quick["name"], quick["state_name"]) == (f"segments {day}", "Completed"), quick["state"]
    assert (custom["name"], custom["state_name"]) == (
        "segments 2026-03-04 gaussian_mixture k=2 columns.a=ordinal",
        "Trial",
    ), custom["state"]
    assert Stored.current().metrics["n_clusters"] == 3
    trial = Stored(custom["labels"]["covey.run"])
    assert (trial.metrics["algorithm"]["name"], trial.metrics["n_clusters"]) == ("gaussian_mixture", 2)
    types = {column["name"]: column["type"] for column in trial.manifest["columns"]}
    assert types == {"a": "ordinal", "b": "interval", MARKUP: "interval"}


def check_failure(api, scheduled):
    run = api.ended(scheduled["id"])
    assert run["name"].startswith(f"顧客 {local_day(scheduled)} · Check failed")
    assert (run["state_name"], run["state"]["message"][:12]) == ("Failed", "Check failed")

    def tasks():
        found = {task["name"]: task for task in api.of_run("task_runs", run["id"])}
        return sum(task["state_type"] in ("COMPLETED", "FAILED") for task in found.values()) == 7 and found

    found = wait_for(tasks)
    assert [found[name]["state_name"] for name in STAGES] == ["Completed"] * 6 + ["Failed"]
    assert found["publish"]["state"]["message"].startswith("Check failed")
    summary = api.artifacts(run["id"])["summary"]
    assert (summary["key"] != "summary", summary["data"].split("\n\n")[1][:14]) == (True, "**Check failed")


def check_notification(api, told):
    """Prefect holds back the events of a run that its scheduler made minutes before, so this is another."""
    run_id = api.start("segments", name="last-night", state={"type": "PENDING"})
    api.call("POST", f"/flow_runs/{run_id}/set_state", {"state": {"type": "FAILED", "message": "The reason"}})
    wait_for(lambda: any("Failed: last-night" in body and "The reason" in body for body in told))


def read_results(api, page, run_id):
    page.goto(f"{api.origin}/v2/runs/flow-run/{run_id}?tab=Artifacts")
    page.get_by_role("link", name="segments-summary").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Labels as CSV").click()
    labels = pd.read_csv(download.value.path())
    assert (list(labels["id"]), labels["cluster"].nunique()) == (list(blobs().id), 2)
    page.get_by_role("link", name="Open the report").click()
    page.wait_for_url("**/report.html")
    page.get_by_role("heading", name="segments").first.wait_for()
    assert page.evaluate("origin") == "null"  # it can't read the password that the UI keeps
    assert httpx.get(page.url, trust_env=False).status_code == 401
    artifacts = api.artifacts(run_id)
    shown = {
        "columns": page.get_by_role("cell", name=MARKUP),
        "history": page.get_by_role("cell", name="trial"),
        "map": page.get_by_alt_text("Map of a sample"),
    }
    for name, element in shown.items():
        page.goto(f"{api.origin}/v2/artifacts/artifact/{artifacts[name]['id']}")
        element.first.wait_for()
    assert shown["map"].evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    assert set(artifacts) >= {"clusters", "scores"}


def add_a_schedule(api, page):
    page.goto(f"{api.origin}/v2/deployments/deployment/{api.deployment('segments')['id']}")
    page.get_by_role("button", name="Schedule", exact=True).click()
    page.get_by_role("switch", name="Active").click()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("dialog").wait_for(state="hidden")
    page.goto("about:blank")
    assert len(api.deployment("segments")["schedules"]) == 1


def edit_jobs(api):
    write_job("segments", cluster=KMEANS | {"n_clusters": 5}, schedule=hour_ago())
    write_job("friday", output="friday", schedule=hour_ago())
    Path("顧客.yaml").write_text("input: data.csv\noutptu: strict")
    wait_for(lambda: "clusters 5" in api.deployment("segments")["description"])
    wait_for(lambda: api.get("/deployments/name/covey/friday").is_success)
    broken = wait_for(lambda: (found := api.deployment("顧客"))["paused"] and found)
    assert ('unknown key "outptu"' in broken["description"], broken["schedules"][0]["active"]) == (True, False)
    api.call("POST", f"/deployments/{api.deployment('friday')['id']}/pause_deployment")
    write_job("顧客", output="strict", schedule=hour_ago())
    mended = wait_for(lambda: not (found := api.deployment("顧客"))["paused"] and found)
    assert mended["schedules"][0]["active"]


def check_recovery(api, hung):
    assert (api.run(hung)["name"], api.run(hung)["state_name"]) == ("my-test", "Crashed")
    now = datetime.now(UTC)
    due = [run for run in api.runs("nightly") if datetime.fromisoformat(run["expected_start_time"]) < now]
    *missed, latest = (run for run in due if run["id"] != hung)
    days = [local_day(latest) - timedelta(i) for i in range(5, 0, -1)]
    assert [(run["name"], run["state_name"]) for run in missed] == [(f"nightly {d}", "Missed") for d in days]
    assert api.ended(latest["id"])["state_name"] == "Completed"
    assert date.fromisoformat(Stored.current("nightly").manifest["run_date"]) == local_day(latest)
    # What the operator set in the UI outlasts a restart.
    assert api.deployment("friday")["paused"]
    assert {entry["slug"] for entry in api.deployment("segments")["schedules"]} == {None, "job-file"}
    stored = api.post("/logs/filter").text + api.post("/artifacts/filter").text + str(api.runs("segments"))
    for word in ("Traceback", "unexpected exception", "hunter2", PASSWORD, os.environ["AWS_SECRET_ACCESS_KEY"]):
        assert word not in stored
