"""Prefect's server and UI, with links to the runs' files, and patience with a busy database."""

import os
import signal
import threading

from covey.notes import log
from covey.serving.process import origin, require_address, server_defaults
from covey.tracking import quiet_defaults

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
    from covey.serving.patience import patient

    settings, app = get_current_settings().server, create_app(final=True)
    password = settings.api.auth_string.get_secret_value() if settings.api.auth_string else None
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
