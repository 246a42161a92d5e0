"""Prose is clustered on where a table measures nothing. Its categories then describe the clusters."""

from clustering.features.encode.resolve import CATEGORICAL_TYPES
from clustering.features.profile.columns import ColumnProfile, Profile
from clustering.features.profile.infer import Decision
from clustering.features.specs import ColumnSpec
from clustering.features.text.words import MANY_TEXTS, PHRASE_WORDS, SENTENCE_WORDS, mean_words

_LOOKED_AT = 200  # of a column's values
_HINT = "to cluster on its words, list it as text"


def decide_prose(decisions: dict[str, Decision], profile: Profile) -> dict[str, Decision]:
    """The decisions that change."""
    types = {name: decision.spec.type for name, decision in decisions.items() if decision.spec}
    least = SENTENCE_WORDS if types else PHRASE_WORDS  # beside categories, names and addresses won't do
    prose = [
        name
        for name, decision in decisions.items()
        if not decision.role and _is_prose(profile.columns[name], least, name in types)
    ]
    if any(type_ not in CATEGORICAL_TYPES for type_ in types.values()):
        return {name: Decision(name, None, "prose", _HINT) for name in prose}
    found = {
        name: Decision(name, ColumnSpec(type="text"), "prose, and no column is a measurement") for name in prose
    }
    for name in types.keys() - found.keys() if found else ():
        found[name] = Decision(
            name, None, "a category beside prose", "to cluster on it, list it under columns", "category"
        )
    return found


def _is_prose(column: ColumnProfile, least_words: float, repeats: bool) -> bool:
    if column.kind != "text" or column.categories is None:
        return False
    values, complete = column.categories.values, column.categories.complete
    if repeats and complete and len(values) <= MANY_TEXTS:
        return False
    # Cells too long to be categories were not kept.
    return mean_words(values[:_LOOKED_AT]) >= least_words if values else not complete
