"""Fitted state as JSON and plain arrays. Loading builds only the listed records, and runs no code.

A record is a frozen dataclass that its package lists in `RECORDS`, under a tag. The tag and the field names
are part of the run format; the class's name and place are not. Fields may hold None, numbers, text, numeric
arrays, records, and lists, tuples and text-keyed dicts of those.
"""

import dataclasses
import functools
import math
from collections.abc import Mapping
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import numpy as np

from clustering.registry import ALGORITHMS

RECORDS = {
    "geometry": "clustering.blocks.rows.Geometry",
    "metric": "clustering.metrics.metric.Metric",
    "picture.curve": "clustering.pictures.Curve",
    "picture.reachability": "clustering.pictures.Reachability",
    "picture.boxes": "clustering.pictures.Boxes",
}


@functools.cache
def library_records() -> Mapping[str, str]:
    """Each tag, and the dotted path of its class."""
    packages = sorted({"features", *(entry.package for entry in ALGORITHMS.values())})
    listed = (getattr(import_module(f"clustering.{name}"), "RECORDS", {}) for name in packages)
    return RECORDS | {tag: path for own in listed for tag, path in own.items()}


def flatten(value: Any, arrays: dict[str, np.ndarray], records: Mapping[str, str] | None = None) -> Any:
    """The JSON form of `value`. Its arrays are added to `arrays`."""
    tags = {path: tag for tag, path in (records or library_records()).items()}

    def form(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"a{len(arrays)}"] = value
            return {"array": name}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [form(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": form(list(value))}
        if isinstance(value, dict):
            return {"dict": {key: form(item) for key, item in value.items()}}
        fields = {field.name: form(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": tags[f"{type(value).__module__}.{type(value).__name__}"], "fields": fields}

    return form(value)


def restore(form: Any, arrays: Mapping[str, np.ndarray], records: Mapping[str, str] | None = None) -> Any:
    """The inverse of `flatten`. A record's module is imported when its tag is met."""
    paths = records or library_records()
    class_of = functools.cache(lambda tag: resolve_name(":".join(paths[tag].rsplit(".", 1))))

    def value(form: Any) -> Any:
        match form:
            case list():
                return [value(item) for item in form]
            case {"array": name}:
                return arrays[name]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(value(items))
            case {"dict": items}:
                return {key: value(item) for key, item in items.items()}
            case {"type": tag, "fields": fields}:
                return class_of(tag)(**{name: value(item) for name, item in fields.items()})
        return form

    return value(form)
