"""Prefect's server and UI, with links to the runs' files, and patience with a busy database."""

import asyncio
import os
import signal
import threading
from typing import Any

from covey.notes import log
from covey.serving.process import origin, require_address, server_defaults
from covey.tracking import quiet_defaults

_WAITS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)  # seconds
_LAST_REQUESTS_SECONDS = 3


def run_server(host: str, port: int, until_stdin_closes: bool = False) -> None:
    require_address(host, port)
    quiet_defaults()
    for name, value in server_defaults(host, port).items():
        os.environ.setdefault(name, value)
    if until_stdin_closes:
        threading.Thread(target=_end_with_stdin, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    from covey.serving.files import file_routes

    settings, app = get_current_settings().server, create_app(final=True)
    password = settings.api.auth_string and settings.api.auth_string.get_secret_value()
    app.router.routes[:0] = file_routes(settings.api.base_path or "/api", password)

    if not until_stdin_closes:
        log.info("The UI will be at %s", origin(host, port))
    uvicorn.run(
        patient(app),
        host=host,
        port=port,
        log_level=settings.logging_level.lower(),
        timeout_keep_alive=settings.api.keepalive_timeout,
        timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
    )


def _end_with_stdin() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def patient(app: Any) -> Any:
    """Prefect answers 503 when it has undone a request that met another's write, and expects to be asked
    again. Its Python client does that, but its UI does not."""

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        received: list[Any] = []
        for wait in _WAITS:
            if await _attempt(app, scope, received, receive, send, may_refuse=False):
                return None
            await asyncio.sleep(wait)
        await _attempt(app, scope, received, receive, send, may_refuse=True)
        return None

    return answer


async def _attempt(
    app: Any, scope: Any, received: list[Any], receive: Any, send: Any, may_refuse: bool
) -> bool:
    """Whether an answer was sent. `received` holds what earlier attempts have read of the request."""
    unread, refused = list(received), False

    async def replay() -> Any:
        if unread:
            return unread.pop(0)
        received.append(message := await receive())
        return message

    async def unless_refused(message: Any) -> None:
        nonlocal refused
        refused |= message.get("status") == 503 and not may_refuse
        if not refused:
            await send(message)

    try:
        await app(dict(scope), replay, unless_refused)
    except Exception:
        if not refused:  # Starlette raises the error again once it has answered
            raise
    return not refused
