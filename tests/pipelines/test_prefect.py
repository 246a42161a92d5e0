"""Real Prefect servers: the embedded one, `covey serve` with its UI, and the topology of deploy/."""

import contextlib
import os
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

from tests.pipelines.support import (
    COVEY,
    ROOT,
    Relay,
    Stored,
    answers,
    blobs,
    free_port,
    listening,
    running,
    wait_for,
    write_job,
)

STAGES = ["ingest", "prepare", "select", "extract", "cluster", "evaluate", "publish"]
PREFECT = [sys.executable, "-m", "prefect"]


class Patient(httpx.HTTPTransport):
    """The server answers 503 while SQLite is busy, and expects its clients to ask again."""

    def handle_request(self, request):
        def answer():
            response = httpx.HTTPTransport.handle_request(self, request)
            response.read()
            return response.status_code != 503 and response

        return wait_for(answer)


def client(port, **options):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}/api", transport=Patient(), timeout=60, **options)


def ended(api, run_id):
    def state():
        found = api.get(f"/flow_runs/{run_id}").json()["state"]
        return found if found["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None

    return wait_for(state)


def deployment(api, name):
    return wait_for(lambda: api.get(f"/deployments/name/covey/{name}").json().get("id"))


def test_the_embedded_server_tracks_a_run():
    blobs().to_csv("data.csv", index=False)
    done = subprocess.run(
        [*COVEY, "run", write_job(), "--prefect"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "Prefect flow run" in done.stderr) == (0, True), done.stderr
    assert Stored.current().is_whole()


def test_a_server_beyond_loopback_needs_a_password(covey):
    write_job()
    assert "PREFECT_SERVER_API_AUTH_STRING" in covey("serve", ".", "--host", "0.0.0.0", status=2).err


def test_serve_runs_schedules_and_a_user_starts_a_run_in_the_ui(page):
    blobs().to_csv("data.csv", index=False)
    write_job("segments")
    zone = "Pacific/Kiritimati"
    write_job("nightly", output="nightly", schedule={"cron": "* * * * *", "timezone": zone})
    Path("broken.yaml").write_text("inptu: x")
    port = free_port()
    with (
        open("serve.log", "w") as log,
        running([*COVEY, "serve", ".", "--port", port], stderr=log) as server,
        client(port) as api,
    ):
        page.set_default_timeout(120_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        page.goto(f"http://127.0.0.1:{port}/v2/deployments/deployment/{deployment(api, 'segments')}/run")
        page.get_by_role("tab", name="gaussian_mixture").click()
        form = page.get_by_role("tabpanel", name="gaussian_mixture")
        form.get_by_role("tab", name="int").first.click()
        form.get_by_role("spinbutton").first.fill("2")

        def submit():
            with page.expect_response(re.compile("create_flow_run")) as created:
                page.get_by_role("button", name="Submit").click()
            return created.value.status != 503 and created.value.json()["id"]

        run_id = wait_for(submit)
        assert ended(api, run_id)["type"] == "COMPLETED"
        metrics = Stored.current().metrics
        assert (metrics["algorithm"]["name"], metrics["n_clusters"]) == ("gaussian_mixture", 2)

        page.goto(f"http://127.0.0.1:{port}/v2/runs/flow-run/{run_id}")
        page.get_by_text("Read 600 rows from 1 file.").wait_for()
        page.get_by_role("tab", name="Task Runs").click()
        for stage in STAGES:
            page.get_by_role("link", name=stage, exact=True).first.wait_for()
        artifacts = api.post(
            "/artifacts/filter", json={"artifacts": {"flow_run_id": {"any_": [run_id]}}}
        ).json()
        shown = {
            "summary": page.get_by_text("What it is"),
            "scores": page.get_by_text("Silhouette", exact=True),
            "map": page.get_by_alt_text("Map of a sample"),
        }
        for name, element in shown.items():
            artifact = next(each for each in artifacts if each["key"] == f"segments-{name}")
            page.goto(f"http://127.0.0.1:{port}/v2/artifacts/artifact/{artifact['id']}")
            element.first.wait_for()
        assert shown["map"].evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in str(artifacts) + api.post("/logs/filter").text

        wait_for(Path("nightly/current.json").exists)
        scheduled = api.post(
            "/flow_runs/filter",
            json={"deployments": {"name": {"any_": ["nightly"]}}, "sort": "EXPECTED_START_TIME_ASC"},
        ).json()[0]
        local_day = datetime.fromisoformat(scheduled["expected_start_time"]).astimezone(ZoneInfo(zone)).date()
        assert (scheduled["auto_scheduled"], Stored.current("nightly").manifest["run_date"]) == (
            True,
            str(local_day),
        )
        assert api.get("/deployments/name/covey/nightly").json()["global_concurrency_limit"]["limit"] == 1
        assert listening(server) == {"127.0.0.1"}
        own_server = next(child for child in server.children() if "server" in child.cmdline())
        server.terminate()
        assert not psutil.wait_procs([server, own_server], 90)[1]
    assert "Skipped broken.yaml" in Path("serve.log").read_text()


@pytest.fixture
def topology(s3_port, bucket, tmp_path, monkeypatch):
    """A Prefect server with a password, its pool's worker, a Dask scheduler and two workers."""
    api_port, dask_port, relay = free_port(), free_port(), Relay(s3_port)
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{api_port}/api")
    for name in ("PREFECT_API_AUTH_STRING", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.setenv(name, "admin:for-tests")
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with contextlib.ExitStack() as stack:

        def start(name, command, **env):
            (home := tmp_path / name).mkdir()
            stack.enter_context(running(command, {"TMPDIR": str(home), **env}, cwd=home))

        start("server", [*PREFECT, "server", "start", "--no-ui", "--port", api_port])
        start("scheduler", [*dask, "scheduler", "--port", dask_port, *local])
        for name in ("first", "second"):
            start(
                name,
                [
                    *dask,
                    "worker",
                    f"tcp://127.0.0.1:{dask_port}",
                    "--nthreads",
                    1,
                    "--no-nanny",
                    "--death-timeout",
                    120,
                    *local,
                ],
            )
        wait_for(answers(f"http://127.0.0.1:{api_port}/api/health"))
        api = stack.enter_context(client(api_port, auth=("admin", "for-tests")))
        api.post("/work_pools/", json={"name": "covey", "type": "process"}).raise_for_status()
        # Only the driver reaches S3 through the relay, which counts what it is sent.
        start(
            "pool",
            [*PREFECT, "worker", "start", "--pool", "covey", "--type", "process"],
            AWS_ENDPOINT_URL=f"http://127.0.0.1:{relay.port}",
            PREFECT_WORKER_QUERY_SECONDS="1",
        )
        wait_for(lambda: api.get("/work_pools/covey").json()["base_job_template"])
        yield api, f"tcp://127.0.0.1:{dask_port}", relay
    relay.close()


def test_a_deployed_job_runs_on_a_cluster_and_the_table_avoids_the_driver(covey, bucket, topology):
    api, scheduler, relay = topology
    frame = blobs(60_000)
    frame[:30_000].to_csv(f"{bucket}/in/2027-01-05/1.csv", index=False)
    frame[30_000:].to_parquet(f"{bucket}/in/2027-01-05/2.parquet", index=False)
    source = {"path": f"{bucket}/in/{{run_date}}", "id": "id", "truth": "truth"}
    write_job(input=source, output=f"{bucket}/out", compute={"scheduler": scheduler})
    subprocess.run([*COVEY, "deploy", ".", "--pool", "covey"], check=True)
    started = api.post(
        f"/deployments/{deployment(api, 'job')}/create_flow_run",
        json={"parameters": {"run_date": "2027-01-05"}},
    )
    assert started.is_success, started.text
    state = ended(api, started.json()["id"])
    assert state["type"] == "COMPLETED", state["message"]
    assert 0 < relay.returned < 100_000
    run = Stored.current(f"{bucket}/out")
    assert (run.is_whole(), run.metrics["external"]["ari"]) == (True, 1)
    np.testing.assert_array_equal(run.labels["id"], frame.id)
    assert len(pd.read_csv(f"{run.url}/clusters.csv")) == 3

    subprocess.run(
        [*PREFECT, "--no-prompt", "deploy", "--all", "--prefect-file", ROOT / "deploy/prefect.yaml"], check=True
    )
    assert api.get("/deployments/name/covey/segments").json()["parameters"]["job"]["name"] == "segments"

    failed = subprocess.run(
        [*COVEY, "run", "job.yaml", "--run-date", "2027-01-06"], capture_output=True, text=True, check=False
    )
    assert (failed.returncode, "Traceback" in failed.stderr) == (2, False)
    assert "no data file matches" in ended(api, re.search(r"flow run ([\w-]+)", failed.stderr)[1])["message"]
