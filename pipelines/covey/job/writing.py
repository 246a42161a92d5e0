"""A job as YAML, with the reason for each inferred choice beside it."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

_WIDTH = 100


class _Dumper(yaml.SafeDumper):
    """Quotes all text that starts like a number, such as 1e3, so that it comes back as text."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, '"' if text[:1] in "0123456789+-." or not text.isprintable() else None
    ),
)


def to_yaml(
    values: Mapping[str, Any], columns: Sequence[Mapping[str, Any]] = (), notes: Sequence[str] = ()
) -> str:
    """`columns` is the column plan: each entry's `name`, and its `reason` and `hint` as comments."""
    lines = [_comment(note) for note in notes]
    for key, value in values.items():
        if key == "columns":
            lines += ["columns:", *_column_lines(value, columns)]
        elif isinstance(value, dict) and len(_flow(value)) > _WIDTH:
            lines += [f"{key}:", *(f"  {_pair(name, item)}" for name, item in value.items())]
        elif key == "cluster" and isinstance(value, list):
            lines += [f"{key}:", *(f"  - {_flow(item)}" for item in value)]
        else:
            lines.append(_pair(key, value))
    return "\n".join(lines) + "\n"


def _column_lines(specs: Mapping[str, Any], plan: Sequence[Mapping[str, Any]]) -> list[str]:
    reasons = {entry["name"]: "; ".join(filter(None, (entry["reason"], entry["hint"]))) for entry in plan}
    used = {name: _pair(name, spec["type"] if len(spec) == 1 else spec) for name, spec in specs.items()}
    width = min(48, max(map(len, used.values())))
    lines = [f"  {text:{width}}  {_comment(reasons.get(name, ''))}".rstrip() for name, text in used.items()]
    return lines + [
        f"  {_comment(f'{name} is left out: {why}')}" for name, why in reasons.items() if name not in specs
    ]


def _pair(key: Any, value: Any) -> str:
    return f"{_flow([key])[1:-1]}: {_flow([value])[1:-1]}"


def _flow(value: Any) -> str:
    options = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True, "width": float("inf")}
    return yaml.dump(value, Dumper=_Dumper, **options).strip()  # type: ignore[call-overload]


def _comment(text: str) -> str:
    """On one line, whatever the data's names hold."""
    return "# " + "".join(c if c.isprintable() else " " for c in text) if text else ""
