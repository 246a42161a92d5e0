"""No "Unknown error" in the UI while SQLite is busy.

Prefect reads and then writes in one transaction. SQLite refuses the write if another came between, and
Prefect answers 503 and expects to be asked again. Its Python client does that, but its UI does not.
"""

from contextvars import ContextVar
from typing import Any

from sqlalchemy import Engine, event

_ATTEMPTS = 4
_IS_REPEATED = ContextVar("is_repeated", default=False)


def patient(app: Any) -> Any:
    """An ASGI application that repeats a refused request, this time waiting for the write lock first."""
    if not event.contains(Engine, "before_cursor_execute", _lock_first):
        event.listen(Engine, "before_cursor_execute", _lock_first, retval=True)

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        received: list[Any] = []
        for attempt in range(1, _ATTEMPTS + 1):
            token = _IS_REPEATED.set(attempt > 1)
            try:
                if await _attempt(app, scope, received, receive, send, is_last=attempt == _ATTEMPTS):
                    return
            finally:
                _IS_REPEATED.reset(token)

    return answer


def _lock_first(_connection: Any, _cursor: Any, statement: str, parameters: Any, *_: Any) -> tuple[str, Any]:
    return "BEGIN IMMEDIATE" if statement == "BEGIN DEFERRED" and _IS_REPEATED.get() else statement, parameters


async def _attempt(app: Any, scope: Any, received: list[Any], receive: Any, send: Any, is_last: bool) -> bool:
    """Whether an answer was sent. `received` holds what earlier attempts have read of the request."""
    unread, refused = list(received), False

    async def replay() -> Any:
        if unread:
            return unread.pop(0)
        received.append(message := await receive())
        return message

    async def unless_refused(message: Any) -> None:
        nonlocal refused
        refused |= message.get("status") == 503 and not is_last
        if not refused:
            await send(message)

    try:
        await app(dict(scope), replay, unless_refused)
    except Exception:
        if not refused:  # Starlette raises the error again once it has answered
            raise
    return not refused
