"""A flow run's name: its job, its date and what was changed, unless someone chose one."""

import re
from collections.abc import Sequence
from datetime import date

from coolname.data import config as word_lists

from covey.job.secrets import without_secrets
from covey.report.words import printable

_LONGEST = 160
# Prefect doesn't record who named a run. Its form suggests one of these and a dish; its server, an animal.
_SUGGESTED = re.compile(
    "(Awesome|Rustic|Small|Gorgeous|Fantastic|Sleek|Intelligent|Unbranded|Refined|Licensed|Generic|Practical"
    r"|Ergonomic|Handcrafted|Tasty|Handmade|Incredible)-[^\Wa-z\d]\D{1,5}"
)


def run_name(present: str, job: str, day: date, changes: Sequence[str] = ()) -> str:
    if not _is_generated(present):
        return present
    name = printable(without_secrets(" ".join([job, day.isoformat(), *changes])))
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1]}…"


def _is_generated(name: str) -> bool:
    first, _, second = name.partition("-")
    return bool(_SUGGESTED.fullmatch(name)) or (_lists("adj_any", first) and _lists("subj", second))


def _lists(key: str, word: str) -> bool:
    entry: dict = word_lists[key]  # type: ignore[assignment]
    return word in entry.get("words", ()) or any(_lists(inner, word) for inner in entry.get("lists", ()))
