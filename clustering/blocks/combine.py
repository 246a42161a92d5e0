"""The usual ways to combine partial results. Both go through tuples field by field."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def _fieldwise(combine: Callable[[Sequence[Any]], Any], parts: Sequence[Any]) -> Any:
    first = parts[0]
    if first is None:
        return None
    if not isinstance(first, tuple):
        return combine(parts)
    fields = [_fieldwise(combine, field) for field in zip(*parts, strict=True)]
    return getattr(first, "_make", tuple)(fields)


def add(parts: Sequence[Any]) -> Any:
    """Sum numbers or arrays, or join lists, from left to right."""
    return _fieldwise(functools.partial(functools.reduce, operator.add), parts)


def concatenate(parts: Sequence[Any]) -> Any:
    """Join arrays along their rows."""
    return _fieldwise(np.concatenate, parts)
