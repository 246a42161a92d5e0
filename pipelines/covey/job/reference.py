"""What is generated from the job's schema: JSON Schema for editors, and the reference page.

`python -m covey.job.reference > docs/job-reference.md` rewrites the page.
"""

import json
from collections.abc import Iterator
from typing import Any

from covey.job.checks import FIGURES, BaseChecks, location
from covey.job.cluster import DEFAULT_ALGORITHM, MODELS, PLAIN_ALGORITHM, PLAIN_KEYS
from covey.job.schema import Job

_SECTIONS = {
    "Input": "input",
    "ColumnSpec": "columns.NAME",
    "PrepareSpec": "prepare",
    "SelectSpec": "features.select",
    "ExtractSpec": "features.extract",
    "Export": "export",
    "Compute": "compute",
    "Schedule": "schedule",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"string": "text", "object": "mapping", "boolean": "true or false"}


def editor_schema() -> dict[str, Any]:
    """The model's schema, with the short forms that a YAML file may use."""
    schema = Job.model_json_schema()
    schema["required"].append("output")
    definitions = schema["$defs"]
    for name, key in (("Input", "path"), ("Export", "path"), ("ColumnSpec", "type")):
        definitions[name] = {"anyOf": [definitions[name]["properties"][key], definitions[name]]}
    for name in MODELS.keys() - {DEFAULT_ALGORITHM, PLAIN_ALGORITHM}:
        definitions[name]["required"] = ["algorithm"]
    definitions[PLAIN_ALGORITHM]["anyOf"] = [{"required": [key]} for key in ("algorithm", *PLAIN_KEYS)]
    schema["properties"]["names"] = {"type": "object", "additionalProperties": {"type": "string"}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def reference_page() -> str:
    schema = Job.model_json_schema()
    definitions = schema["$defs"]
    lines = [
        "# Job reference",
        "",
        "Generated from the schema by `python -m covey.job.reference`. `covey schema` prints the",
        "same as JSON Schema. Relative paths start at the job file, and an unknown key is an error.",
        *_table("## The job", schema),
    ]
    for name, key in _SECTIONS.items():
        lines += _table(f"## `{key}`", definitions[name])
    lines += _table("## `checks`", BaseChecks.model_json_schema())
    lines += [
        "",
        "Any other key is `min_` or `max_`, and then one of these names.",
        "",
        "| Name | In `metrics.json` |",
        "|---|---|",
    ]
    for name in FIGURES:
        places = dict.fromkeys(location(f"{side}_{name}") for side in ("min", "max"))
        lines.append(f"| `{name}` | {', '.join(f'`{place}`' for place in places)} |")
    lines += [
        "",
        "## `cluster`",
        "",
        "`algorithm` names one of these, and the other keys are that algorithm's. If omitted, it is `auto`; or",
        "`kmeans`, where a key such as `n_init` is given that `auto` lacks.",
    ]
    for name in MODELS:
        lines += _table(f"### `{name}`", definitions[name])
    return "\n".join(lines) + "\n"


def _table(heading: str, model: dict[str, Any]) -> Iterator[str]:
    yield from ("", heading, "")
    if "description" in model:
        yield from (" ".join(model["description"].split()), "")
    yield from ("| Key | Value | Default | Meaning |", "|---|---|---|---|")
    for name, field in model["properties"].items():
        if name != "algorithm":
            default = field.get("default")
            shown = (
                ""
                if default in (None, [], {}) or isinstance(default, dict)
                else f"`{json.dumps(default).strip(chr(34))}`"
            )
            shown = "required" if name in model.get("required", ()) else shown
            meaning = " ".join(field.get("description", "").split())
            yield f"| `{name}` | {' or '.join(_values(field))} | {shown} | {meaning} |"


def _values(field: dict[str, Any]) -> list[str]:
    if members := field.get("anyOf") or field.get("oneOf"):
        return list(dict.fromkeys(value for member in members for value in _values(member)))
    if "enum" in field or "const" in field:
        return [", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])]
    if "$ref" in field:
        return ["`{min, max, by}`" if field["$ref"].endswith("KRange") else "mapping"]
    kind = field.get("type", "null")
    bounds = " and ".join(f"{sign} {field[key]:,.10g}" for key, sign in _BOUNDS.items() if key in field)
    return (
        [] if kind == "null" else [f"{'list' if kind == 'array' else _TYPES.get(kind, kind)} {bounds}".strip()]
    )


if __name__ == "__main__":
    print(reference_page(), end="")
