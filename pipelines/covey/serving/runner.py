"""`covey serve`'s loop: Prefect's runner starts the runs, while the folder and the server are watched."""

import asyncio
import logging
import socket
from contextlib import suppress
from uuid import UUID

import httpx
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import PrefectException, TerminationSignal
from prefect.runner import Runner

from covey.notes import log
from covey.serving.deployments import Deployments
from covey.serving.process import ServerProcess
from covey.serving.recovery import active_runs, catch_up, end_dead_runs

_POLL_SECONDS = 2  # between looks for runs that are due, and for edits


class _Registered(RunnerDeployment):
    """A runner applies the deployment that it is given, which would undo an operator's pause and schedules."""

    id: UUID

    async def aapply(self, *_: object, **__: object) -> UUID:
        return self.id


class Service:
    def __init__(self, deployments: Deployments, server: ServerProcess | None, parallel: int) -> None:
        self.deployments, self.client, self.server = deployments, deployments.client, server
        # Pausing at exit would delete the scheduled runs, and with them the trace of what is missed.
        self.runner = Runner("covey", _POLL_SECONDS, limit=parallel, pause_on_shutdown=False)
        own, host = deployments.own(), socket.gethostname()
        local = [deployment.id for deployment, known in own if server or known.host == host]
        self.survivors = end_dead_runs(self.client, active_runs(self.client, local))
        for deployment, _ in own:
            catch_up(self.client, deployment)
        self.is_stale = True
        self.look()

    def run(self) -> None:
        logging.getLogger("prefect.runner").setLevel(logging.WARNING)  # it would report a queue at every look
        with suppress(KeyboardInterrupt, TerminationSignal):
            asyncio.run(self._run())

    def look(self) -> None:
        if self.server and self.server.has_ended:
            log.warning("The Prefect server has ended. Starting it again.")
            self.server.start()
            self.server.wait_until_ready()
        if self.survivors:
            self.survivors = end_dead_runs(self.client, self.survivors)
        self.is_stale |= self.deployments.folder.has_changed()
        if self.is_stale:
            self.deployments.sync()
            for (
                deployment,
                _,
            ) in self.deployments.own():  # a paused one's run fails with the reason
                self.runner.add_deployment(_Registered(id=deployment.id, name=deployment.name), _sync=True)  # type: ignore[call-arg]
            self.is_stale = False

    async def _run(self) -> None:
        running = asyncio.create_task(self.runner.start())
        while not (await asyncio.wait([running], timeout=_POLL_SECONDS))[0]:
            try:
                await asyncio.to_thread(self.look)
            except (httpx.HTTPError, PrefectException) as error:
                log.warning("The Prefect server did not answer, and will be asked again: %s", error)
        await running
