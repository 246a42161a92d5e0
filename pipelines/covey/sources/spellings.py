"""Matching column names as people vary them."""

from collections.abc import Iterable, Sequence


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).casefold()


def spelling_of(names: Iterable[str], own: Sequence[str]) -> dict[str, str]:
    """How a file spells each of `names` that it has: the same, or but for case, spaces and underscores."""
    names = list(names)
    exact = set(names) & set(own)
    loose = {_key(name): name for name in own if name not in exact}
    found = {name: name if name in exact else loose.pop(_key(name), None) for name in names}
    return {name: spelt for name, spelt in found.items() if spelt is not None}
