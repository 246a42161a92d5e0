"""Deployments for a folder of jobs, and the Prefect server that `covey serve` starts for them."""

import ipaddress
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from covey.errors import InputError, StorageError
from covey.job.loading import JOB_SUFFIXES, load_job
from covey.job.schema import Job
from covey.tracking import configured_api, quiet_defaults

log = logging.getLogger("covey")

_START_SECONDS, _STOP_SECONDS = 120, 15
_POLL_SECONDS = 3  # between looks for runs that are due


def load_jobs(folder: str) -> tuple[list[Job], int]:
    """The folder's jobs, and how many of its files are bad. Those are reported, and stop no other."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the job files.")
    jobs: dict[str, Job] = {}
    paths = sorted(
        p for p in Path(folder).iterdir() if p.suffix.lower() in JOB_SUFFIXES and not p.name.startswith(".")
    )
    for path in paths:
        try:
            job = load_job(str(path))
            for other in jobs.values():
                if job.name == other.name or job.output == other.output:
                    raise InputError(f'{path}: the job "{other.name}" has the same name or output. Change one.')
            jobs[job.name] = job
        except InputError as error:
            log.warning("Skipped %s", error)
    if not jobs:
        raise InputError(f"{folder} holds no usable job file (*.yaml).")
    return list(jobs.values()), len(paths) - len(jobs)


def serve(jobs: list[Job], host: str, port: int, parallel: int) -> None:
    quiet_defaults()
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # the server and the runs import nothing of the working folder
    with _server(host, port) as api:
        import prefect

        require_server(api)
        deployments = [_deployment(job) for job in jobs]
        log.info("Serving %s. The UI is at %s", ", ".join(job.name for job in jobs), api.removesuffix("/api"))
        prefect.serve(*deployments, limit=parallel, query_seconds=_POLL_SECONDS, print_starting_message=False)


def deploy(jobs: list[Job], pool: str) -> None:
    quiet_defaults()
    if (api := configured_api()) is None:
        raise InputError("covey deploy needs a Prefect server. Set PREFECT_API_URL, or use covey serve.")
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    require_server(api)
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            raise InputError(
                f'--pool: the server has no work pool "{pool}". Create it with `prefect work-pool create`.'
            ) from None
        for job in jobs:
            _deployment(job, {"env": {"DO_NOT_TRACK": os.environ["DO_NOT_TRACK"]}}).apply(work_pool_name=pool)
            log.info("Deployed %s.", job.name)


def require_server(api: str) -> None:
    """Check first that the server answers, and takes this client's password."""
    import httpx
    from prefect.client.orchestration import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPError as error:
        refused = isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403)
        fix = (
            "Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            if refused
            else "Start it, or correct PREFECT_API_URL."
        )
        place = httpx.URL(api).copy_with(userinfo=b"")
        raise InputError(
            f"The Prefect server at {place} {'refuses this client' if refused else 'does not answer'}. {fix}"
        ) from None


def _deployment(job: Job, job_variables: dict[str, Any] | None = None) -> Any:
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from covey.flows import run_job

    return run_job.to_deployment(
        job.name,
        parameters={"job": job.written()},
        schedules=[Cron(job.schedule.cron, timezone=job.schedule.timezone)] if job.schedule else [],
        concurrency_limit=1,
        tags=["covey"],
        job_variables=job_variables,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


@contextmanager
def _server(host: str, port: int) -> Iterator[str]:
    """The configured server's address, or that of one which runs until the block ends."""
    if api := configured_api():
        if (host, port) != ("127.0.0.1", 4200):
            raise InputError(
                "--host and --port are for a server of covey's own, but a Prefect API is configured."
            )
        yield api
        return
    password = os.environ.get("PREFECT_SERVER_API_AUTH_STRING", "")
    if not _is_loopback(host) and not password.partition(":")[2]:
        raise InputError(
            f"--host {host} opens the server to others. Set PREFECT_SERVER_API_AUTH_STRING to user:password."
        )
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise InputError(f"Can't listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
    api = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}/api"
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    defaults = {
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),  # site-packages may be read-only
        "PREFECT_SERVER_UI_API_URL": "/api",
        # Any web page could otherwise start runs through its visitor's browser.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": api.removesuffix("/api"),
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", host, "--port", str(port)]
    server = subprocess.Popen(
        command,
        env=defaults | dict(os.environ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.environ |= {"PREFECT_API_URL": api} | ({"PREFECT_API_AUTH_STRING": password} if password else {})
    try:
        _wait_for(server, api)
        yield api
    finally:
        server.terminate()
        try:
            server.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            server.kill()


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _wait_for(server: subprocess.Popen[bytes], api: str) -> None:
    import httpx

    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{api}/health", trust_env=False).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(0.25)
    raise StorageError("The Prefect server did not start. Run `prefect server start` to see why.")
