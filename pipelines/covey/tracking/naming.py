"""A flow run's name: its job, its date and what was changed, unless someone chose one."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from coolname.data import config as word_lists
from prefect.context import FlowRunContext

from covey.report.words import printable

_LONGEST = 120
_BEFORE_REASON = " · "
# Prefect doesn't record who named a run. Its form suggests one of these and a dish; its server, an animal.
_SUGGESTED = re.compile(
    "(Awesome|Rustic|Small|Gorgeous|Fantastic|Sleek|Intelligent|Unbranded|Refined|Licensed|Generic|Practical"
    r"|Ergonomic|Handcrafted|Tasty|Handmade|Incredible)-[^\Wa-z\d]\D{1,5}"
)


def run_name(present: str, job: str, day: date, changes: Sequence[str] = ()) -> str:
    name = _shortened(" ".join([job, day.isoformat(), *changes]))
    return name if _is_generated(present) or present.startswith(name + _BEFORE_REASON) else present


def name_failure(reason: str) -> None:
    """A run's page and the lists of runs show no state's message, so a name of covey's gets the reason."""
    context: Any = FlowRunContext.get()
    client, run = context.client, context.flow_run
    if (name := client.read_flow_run(run.id).name) != run.name:
        client.set_flow_run_name(run.id, name + _BEFORE_REASON + _shortened(reason.partition("\n")[0]))


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…")


def _is_generated(name: str) -> bool:
    first, _, second = name.partition("-")
    return bool(_SUGGESTED.fullmatch(name)) or (_lists("adj_any", first) and _lists("subj", second))


def _lists(key: str, word: str) -> bool:
    entry: dict = word_lists[key]  # type: ignore[assignment]
    return word in entry.get("words", ()) or any(_lists(inner, word) for inner in entry.get("lists", ()))
