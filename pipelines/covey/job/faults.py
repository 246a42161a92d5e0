"""Pydantic's errors as sentences that give the key, the value and the fix."""

import difflib
import re
from collections.abc import Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from covey.job.cluster import MODELS
from covey.job.schema import Job

_MOST_FAULTS = 6


def explain(error: ValidationError, given: Any, where: str) -> str:
    by_key: dict[str, list[Any]] = {}
    for fault in error.errors(include_url=False):
        by_key.setdefault(_key(fault["loc"], given, fault["type"] == "missing"), []).append(fault)
    # A union reports once for each member. What lies deepest is what the user meant.
    keys = [key for key in by_key if not any(other.startswith(f"{key}.") for other in by_key)]
    return "\n".join(f"{where}: {_sentence(key, by_key[key])}" for key in keys[:_MOST_FAULTS])


def _key(location: Sequence[Any], given: Any, missing: bool) -> str:
    """The dotted key, without the names that pydantic adds for union members."""
    parts = []
    for step in location:
        if (isinstance(given, dict) and step in given) or (isinstance(given, list) and isinstance(step, int)):
            given = given[step]
        elif not (missing and step == location[-1]):
            continue
        parts.append(str(step))
    return ".".join(parts)


def _sentence(key: str, faults: list[Any]) -> str:
    fault = faults[0]
    if fault["type"] == "missing":
        return f"{key} is required."
    if fault["type"] in ("extra_forbidden", "invalid_key"):
        return f'unknown key "{key}". {_nearest(str(fault["loc"][-1]), _keys_at(fault["loc"][:-1]), "keys")}'
    if fault["type"] == "union_tag_invalid":
        name = fault["ctx"]["tag"]
        return f'{key}.algorithm is "{name}". {_nearest(name, list(MODELS), "choices")}'
    if fault["type"] == "value_error":
        text = fault["msg"].removeprefix("Value error, ")
        if isinstance(fault["input"], dict | list):
            return f"{key}: {text}." if key else f"{text}."
        return f"{key} is {fault['input']!r}: {text}."
    wanted = (
        re.sub(r"^Input should be (a valid )?| or instance of \w+|, unable .*", "", f["msg"]) for f in faults
    )
    choices = " or ".join(dict.fromkeys(wanted)).replace(
        "dictionary or object to extract fields from", "dictionary"
    )
    algorithm = next((step for step in fault["loc"] if step in MODELS), None)
    scope = f" for {algorithm}" if algorithm and key.endswith("metric") else ""
    choices = choices.replace("dictionary", "mapping").replace("greater than or equal to", "at least")
    return f"{key or 'the job'} is {repr(fault['input'])[:80]}. Expected{scope}: {choices}."


def _keys_at(location: Sequence[Any]) -> list[str]:
    model: type[BaseModel] = Job
    for step in location:
        if step in MODELS:
            model = MODELS[step]
        elif step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _nearest(word: str, known: list[str], what: str) -> str:
    near = difflib.get_close_matches(word.lower(), known, 1)
    near = near or (["n_clusters"] if word in ("k", "n_components") and "n_clusters" in known else [])
    return f'Did you mean "{near[0]}"?' if near else f"The {what} are {', '.join(known)}."
