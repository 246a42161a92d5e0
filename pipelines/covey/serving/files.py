"""A run's report and labels over HTTP. An address names a flow run and one of a few files, never a path."""

import base64
import hmac
import os
from collections.abc import Awaitable, Callable
from uuid import UUID

from prefect.server.database import provide_database_interface
from sqlalchemy import select
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from covey.errors import InputError, StorageError
from covey.job.loading import RUN_ID
from covey.serving.process import is_loopback
from covey.tracking import FILES_ROUTE, FOLDER_LABEL

_TYPES = {
    "report.html": "text/html",
    "labels.csv": "text/csv",
    "labels.parquet": "application/vnd.apache.parquet",
    "clusters.csv": "text/csv",
    "job.resolved.yaml": "text/plain",
}
_HEADERS = {
    # An origin of its own: the UI keeps its password where a script of the same origin could read it.
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads allow-modals",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-store",
}


async def _labelled_folder(flow_run: UUID) -> str:
    database = provide_database_interface()
    async with database.session_context() as session:
        labels = await session.scalar(select(database.FlowRun.labels).where(database.FlowRun.id == flow_run))
    return str((labels or {}).get(FOLDER_LABEL, ""))


def file_routes(
    api: str, password: str | None, folder_of: Callable[[UUID], Awaitable[str]] = _labelled_folder
) -> list[Route]:
    async def route(request: Request) -> Response:
        return _refusal(request, password) or JSONResponse(f"{api}{FILES_ROUTE}")

    async def file(request: Request) -> Response:
        if refusal := _refusal(request, password):
            return refusal
        folder = await folder_of(request.path_params["flow_run"])
        try:
            found = await run_in_threadpool(_file, folder, request.path_params["name"])
        except (InputError, StorageError) as error:
            return PlainTextResponse(str(error), 502, _HEADERS)
        return found or PlainTextResponse("There is no such file. keep_runs may have deleted its run.", 404)

    return [Route(f"{api}{FILES_ROUTE}", route), Route(f"{api}{FILES_ROUTE}/{{flow_run:uuid}}/{{name}}", file)]


def _refusal(request: Request, password: str | None) -> Response | None:
    if not password:  # then it listens on loopback, where another site's name may be made to point
        local = is_loopback(request.url.hostname or "")
        return None if local else PlainTextResponse("Use 127.0.0.1, or set a password on the server.", 403)
    wanted = b"Basic " + base64.b64encode(password.encode())
    if hmac.compare_digest(request.headers.get("Authorization", "").encode("latin-1"), wanted):
        return None
    challenge = {"WWW-Authenticate": 'Basic realm="covey", charset="UTF-8"'}
    return PlainTextResponse("Sign in with the UI's user and password.", 401, challenge)


def _file(folder: str, name: str) -> Response | None:
    # Late, as they load Arrow and numba.
    from covey.runs.exports.files import encoded
    from covey.runs.exports.table import Segments
    from covey.runs.labels import label_files
    from covey.runs.output import read_json
    from covey.stores.filesystem import is_local, read_bytes

    run_id = folder.rpartition("/runs/")[2]
    if name not in _TYPES or not RUN_ID.fullmatch(run_id):
        return None
    if (read_json(f"{folder}/manifest.json") or {}).get("run_id") != run_id:
        return None
    are_labels = name.startswith("labels.")
    urls = label_files(f"{folder}/labels") if are_labels else [f"{folder}/{name}"]
    inside = os.path.realpath(folder) + os.sep
    if not urls or (is_local(folder) and not all(os.path.realpath(url).startswith(inside) for url in urls)):
        return None
    headers = dict(_HEADERS)
    if name.endswith((".csv", ".parquet")):
        headers["Content-Disposition"] = f'attachment; filename="{run_id}-{name}"'
    if are_labels:
        chunks = encoded(Segments.of(folder, (), confirm=lambda: None), name.removeprefix("labels."))
        return StreamingResponse(chunks, 200, headers, _TYPES[name])
    data = read_bytes(urls[0])
    return None if data is None else Response(data, 200, headers, _TYPES[name])
