"""`covey serve` and `covey deploy`. A mistake in the folder or address is reported before Prefect is loaded."""

import os
from contextlib import ExitStack, closing

from covey.errors import InputError
from covey.job.secrets import without_secrets
from covey.notes import log
from covey.serving.folder import Folder
from covey.serving.process import ServerProcess
from covey.tracking import configured_api, quiet_defaults, require_server


def serve(path: str, host: str, port: int, parallel: int) -> None:
    folder, server, api = Folder(path), None, configured_api()
    if not (contents := folder.read()).jobs:
        raise InputError("\n".join([*contents.faults.values(), f"{path} holds no usable job file (*.yaml)."]))
    if api and (host, port) != ("127.0.0.1", 4200):
        raise InputError("--host and --port are for a server of covey's own, but a Prefect API is configured.")
    quiet_defaults()
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # the runs import nothing of the working folder
    with ExitStack() as stack:
        if not api:
            server = stack.enter_context(closing(ServerProcess(host, port)))
            api = os.environ["PREFECT_API_URL"] = server.api
            if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
                os.environ["PREFECT_API_AUTH_STRING"] = password
        from prefect.client.orchestration import get_client

        from covey.serving.deployments import Deployments
        from covey.serving.recovery import watch_heartbeats
        from covey.serving.runner import Service

        if server:
            server.wait_until_ready()
        require_server(api)
        client = stack.enter_context(get_client(sync_client=True))
        if not server:
            watch_heartbeats(client)
        service = Service(Deployments(client, folder), server, parallel)
        log.info("Serving %s. The UI is at %s", folder.path, without_secrets(api.removesuffix("/api")))
        service.run()


def deploy(path: str, pool: str) -> None:
    folder = Folder(path)
    quiet_defaults()
    if (api := configured_api()) is None:
        raise InputError("covey deploy needs a Prefect server. Set PREFECT_API_URL, or use covey serve.")
    from prefect.client.orchestration import get_client
    from prefect.exceptions import ObjectNotFound

    from covey.serving.deployments import Deployments
    from covey.serving.recovery import watch_heartbeats

    require_server(api)
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            raise InputError(
                f'--pool: the server has no work pool "{pool}". Create it with `prefect work-pool create`.'
            ) from None
        contents = Deployments(client, folder, pool).sync()
        if not contents.jobs:
            raise InputError(f"{path} holds no usable job file (*.yaml).")
        watch_heartbeats(client)
    good, bad = len(contents.jobs), len(contents.faults)
    if bad:
        raise InputError(f"Deployed {good} of {good + bad} jobs. Correct the others and deploy again.")
    log.info("The pool %s is in step with %s.", pool, folder.path)
