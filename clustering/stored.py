"""Fitted state as JSON and plain arrays. Loading builds only classes marked `@stored`, and runs no code."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Mark a dataclass as storable. The tag and the field names are part of the run format.

    Fields may hold None, numbers, text, numeric arrays, stored dataclasses, and lists, tuples
    and text-keyed dicts of those.
    """

    def register(cls: T) -> T:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON form of `value`. Its arrays are added to `arrays`."""
    if isinstance(value, np.ndarray):
        name = f"a{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [flatten(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": flatten(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": {key: flatten(item, arrays) for key, item in value.items()}}
    fields = {field.name: flatten(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
    return {"type": _TAGS[type(value)], "fields": fields}


def restore(form: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `flatten`. The modules that define the stored classes must be imported."""
    match form:
        case list():
            return [restore(item, arrays) for item in form]
        case {"array": name}:
            return arrays[name]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(restore(items, arrays))
        case {"dict": items}:
            return {key: restore(item, arrays) for key, item in items.items()}
        case {"type": tag, "fields": fields}:
            return _CLASSES[tag](**{name: restore(item, arrays) for name, item in fields.items()})
    return form
