"""What the tests of real Prefect servers share."""

import contextlib
import http.server
import sys
import threading
from datetime import UTC, datetime, timedelta

import httpx

from tests.pipelines.support import wait_for

PREFECT = [sys.executable, "-m", "prefect"]
USER, PASSWORD = "admin", "for-tests"


class Api(httpx.Client):
    """It never asks twice, and any answer but a success is an error."""

    def __init__(self, port):
        self.origin = f"http://127.0.0.1:{port}"
        super().__init__(base_url=f"{self.origin}/api", auth=(USER, PASSWORD), timeout=120, trust_env=False)

    def call(self, method, path, body=None):
        response = self.request(method, path, json=body)
        assert response.is_success, (path, response.status_code, response.text)
        return response.json() if response.content else None

    def deployment(self, name):
        return self.call("GET", f"/deployments/name/covey/{name}")

    def start(self, name, /, **body):
        return self.call("POST", f"/deployments/{self.deployment(name)['id']}/create_flow_run", body)["id"]

    def run(self, run_id):
        return self.call("GET", f"/flow_runs/{run_id}")

    def runs(self, name):
        body = {"deployments": {"name": {"any_": [name]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return self.call("POST", "/flow_runs/filter", body)

    def ended(self, run_id):
        final = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        return wait_for(lambda: (run := self.run(run_id))["state_type"] in final and run, 400)

    def of_run(self, what, run_id):
        """Its artifacts, logs or task_runs."""
        return self.call("POST", f"/{what}/filter", {what: {"flow_run_id": {"any_": [run_id]}}})

    def artifacts(self, run_id):
        return {each["key"].rpartition("-")[2]: each for each in self.of_run("artifacts", run_id)}

    def schedule_past(self, name, first, last):
        """Have the scheduler make the runs that it would have made between these numbers of days ago."""
        now = datetime.now(UTC)
        span = {"start_time": str(now - timedelta(first)), "end_time": str(now - timedelta(last))}
        self.call("POST", f"/deployments/{self.deployment(name)['id']}/schedule", span)
        scheduled = (run for run in self.runs(name) if run["auto_scheduled"])
        return [run for run in scheduled if datetime.fromisoformat(run["expected_start_time"]) < now]


@contextlib.contextmanager
def webhook():
    """Its address, and the bodies that are posted to it."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()
