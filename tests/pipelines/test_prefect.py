"""Real Prefect servers: the embedded one, and the topology of deploy/. test_serve.py has `covey serve`."""

import contextlib
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.pipelines.serving import PASSWORD, PREFECT, USER, Api
from tests.pipelines.support import (
    COVEY,
    ROOT,
    Relay,
    Stored,
    answers,
    blobs,
    free_port,
    running,
    wait_for,
    write_job,
)
from tests.pipelines.tables import postgres_server

pytestmark = pytest.mark.slow

OWN_FLOW = """
import covey
from covey import tasks
from prefect import flow

try:
    flow(lambda: tasks.ingest("absent.csv"), name="mine")()
except covey.InputError:
    print("raised")
"""


def test_the_embedded_server_tracks_a_run():
    blobs().to_csv("data.csv", index=False)
    done = subprocess.run(
        [*COVEY, "run", write_job(), "--prefect"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, "Prefect flow run" in done.stderr) == (0, True), done.stderr
    assert Stored.current().is_whole()


@pytest.fixture
def topology(s3_port, bucket, tmp_path, monkeypatch):
    """A Prefect server on PostgreSQL with a password, its pool's worker, a Dask scheduler and two workers."""
    api_port, dask_port, relay = free_port(), free_port(), Relay(s3_port)
    monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{api_port}/api")
    for name in ("PREFECT_API_AUTH_STRING", "PREFECT_SERVER_API_AUTH_STRING"):
        monkeypatch.setenv(name, f"{USER}:{PASSWORD}")
    dask = [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with contextlib.ExitStack() as stack:

        def start(name, command, **env):
            (home := tmp_path / name).mkdir()
            stack.enter_context(running(command, {"TMPDIR": str(home), **env}, cwd=home))

        if (database := stack.enter_context(postgres_server())) is None:
            pytest.skip("no PostgreSQL")
        start(
            "server",
            [*COVEY, "server", "--port", api_port],
            PREFECT_SERVER_DATABASE_CONNECTION_URL=database.replace("postgresql:", "postgresql+asyncpg:"),
            PREFECT_SERVER_UI_ENABLED="false",
            PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        )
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
        wait_for(answers(f"http://127.0.0.1:{api_port}/api/health"), 400)
        api = stack.enter_context(Api(api_port))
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
    frame[:30_000].to_csv(f"{bucket}/in/2026-01-05/1.csv", index=False)
    frame[30_000:].to_parquet(f"{bucket}/in/2026-01-05/2.parquet", index=False)
    source = {"path": f"{bucket}/in/{{run_date}}", "id": "id", "truth": "truth"}
    columns = {"c": "interval", "a": "interval", "b": "interval"}
    write_job(input=source, output=f"{bucket}/out", columns=columns, compute={"scheduler": scheduler})
    write_job("old", output="old", schedule={"cron": "0 3 29 2 *"})
    wide = {f"measurement_number_{i}": "interval" for i in range(20_000)}
    Path("wide.yaml").write_text(f"input: wide.csv\noutput: wide\ncolumns: {wide}")
    released = {  # as the first release registered it
        "name": "old",
        "flow_id": api.call("POST", "/flows/", {"name": "covey"})["id"],
        "entrypoint": "pipelines.flows.run_job",
        "parameters": {"job": {"input": "data.csv", "output": "old"}},
        "schedules": [{"schedule": {"cron": "0 4 29 2 *"}}],
    }
    api.call("POST", "/deployments/", released)
    deploy = [*COVEY, "deploy", ".", "--pool", "covey"]
    subprocess.run(deploy, check=True)
    old = api.deployment("old")
    assert (old["entrypoint"], old["parameters"]) == ("covey.flows.run_job", {})
    assert [entry["schedule"]["cron"] for entry in old["schedules"]] == ["0 3 29 2 *"]
    assert "19,988 more" in api.deployment("wide")["description"]

    started = api.start("job", parameters={"run_date": "2026-01-05"})
    for gone in ("old.yaml", "wide.yaml"):
        Path(gone).unlink()
    subprocess.run(deploy, check=True)
    old = api.deployment("old")
    assert (old["paused"], old["schedules"][0]["active"], "is gone" in old["description"]) == (
        True,
        False,
        True,
    )
    assert [each["trigger"]["posture"] for each in api.call("POST", "/automations/filter")] == ["Proactive"]

    state = api.ended(started)["state"]
    assert state["name"] == "Completed", state["message"]
    assert 0 < relay.returned < 100_000
    run = Stored.current(f"{bucket}/out")
    assert (run.is_whole(), run.metrics["external"]["ari"]) == (True, 1)
    assert [column["name"] for column in run.manifest["columns"]] == list(columns)
    np.testing.assert_array_equal(run.labels["id"], frame.id)
    linked = pd.read_parquet(io.BytesIO(api.get(f"/covey/files/{started}/labels.parquet").content))
    np.testing.assert_array_equal(linked["cluster"], run.clusters)

    subprocess.run(
        [*PREFECT, "--no-prompt", "deploy", "--all", "--prefect-file", ROOT / "deploy/prefect.yaml"], check=True
    )
    own = api.deployment("segments")
    assert own["parameter_openapi_schema"]["properties"] == old["parameter_openapi_schema"]["properties"]
    assert own["parameters"] == {"job": "/jobs/segments.yaml"}

    failed = subprocess.run(
        [*COVEY, "run", "job.yaml", "--run-date", "2026-01-06"], capture_output=True, text=True, check=False
    )
    assert (failed.returncode, "Traceback" in failed.stderr) == (2, False)
    tracked = api.ended(re.search(r"flow run ([\w-]+)", failed.stderr)[1])
    assert "no data file matches" in tracked["state"]["message"]
    assert subprocess.run([sys.executable, "-c", OWN_FLOW], capture_output=True, text=True).stdout == "raised\n"
