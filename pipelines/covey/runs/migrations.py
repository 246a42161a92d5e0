"""The run format's versions, and the steps that bring an older model to the current one.

A step works on the stored JSON and arrays, before any class is built, so it never depends on today's code.
Stored files are never rewritten.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from covey.errors import InputError

Fields: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[Fields, dict[str, np.ndarray]], Fields]
"""From a record's stored fields to the next version's. It may add arrays."""

STEPS: list[Mapping[str, Step]] = []
"""Item i leads from version i + 1 to the next: a step for each tag whose fields changed."""


def format_version() -> int:
    """The version that this covey writes."""
    return len(STEPS) + 1


def require_format(stored: Mapping[str, Any], url: str) -> int:
    version, newest = stored.get("format_version"), format_version()
    if type(version) is not int or not 1 <= version <= newest:
        raise InputError(
            f"{url} has format version {version}, and this covey reads versions up to {newest}. Upgrade covey."
        )
    return version


def upgraded(state: Any, arrays: dict[str, np.ndarray], version: int) -> Any:
    for steps in STEPS[version - 1 :]:
        state = _stepped(state, arrays, steps)
    return state


def _stepped(form: Any, arrays: dict[str, np.ndarray], steps: Mapping[str, Step]) -> Any:
    """Inner records first."""
    match form:
        case list():
            return [_stepped(item, arrays, steps) for item in form]
        case {"tuple": items}:
            return {"tuple": _stepped(items, arrays, steps)}
        case {"dict": items}:
            return {"dict": {key: _stepped(item, arrays, steps) for key, item in items.items()}}
        case {"type": tag, "fields": fields}:
            fields = {name: _stepped(item, arrays, steps) for name, item in fields.items()}
            return {"type": tag, "fields": steps[tag](fields, arrays) if tag in steps else fields}
    return form
