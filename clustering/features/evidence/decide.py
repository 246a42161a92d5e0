"""Every decision about the columns of a job that names none."""

from typing import NamedTuple

import numpy as np

from clustering.errors import InputError
from clustering.features.encode.places import places_among
from clustering.features.encode.preparation import Preparation
from clustering.features.encode.resolve import CATEGORICAL_TYPES, check_column
from clustering.features.evidence import units
from clustering.features.evidence.categories import Tolerance, handed_back
from clustering.features.evidence.numbers import decide_numbers
from clustering.features.evidence.prose import decide_prose
from clustering.features.evidence.values import Survey
from clustering.features.profile.columns import ColumnProfile, Profile
from clustering.features.profile.infer import Decision, Role, infer_columns
from clustering.features.profile.spellings import merge_spellings
from clustering.features.specs import MEASURED_TYPES, PLACE_TYPES, ColumnSpec
from clustering.metrics.traits import DEGREES, METRICS

AS_BEFORE = "as in the previous run"


class Aim(NamedTuple):
    """What the job says that bears on its columns."""

    metric: str = "euclidean"
    tolerance: Tolerance = Tolerance.SOME
    reshape: bool = True
    """False where the job states its scale: no logarithms, places or shared units."""
    clip: bool = True
    """False where it means the data's own values, as with a radius or starting centres."""


class Previous(NamedTuple):
    preparation: Preparation
    profile: Profile
    keeps_categories: bool = True
    """False where the job has turned to an algorithm that can't bear them."""


def decide_columns(survey: Survey, aim: Aim, previous: Previous | None = None) -> list[Decision]:
    """In the order of the columns. Beyond the sample, one more pass looks at columns with far values."""
    profile, traits = survey.profile, METRICS[aim.metric]
    decisions = {decision.name: decision for decision in infer_columns(profile, aim.metric)}
    if not (traits.scaled or traits.mixed):
        return list(decisions.values())
    aim = aim._replace(reshape=aim.reshape and traits.scaled)
    if traits.scaled:
        decisions |= decide_prose(decisions, profile)
    kept = _kept(decisions, profile, aim, previous) if previous else {}
    decisions |= kept
    decisions |= _vector(decisions, profile, kept) if aim.reshape else {}
    specs = {name: d.spec for name, d in decisions.items() if d.spec and d.spec.type in MEASURED_TYPES}
    figures = {name: found for name in specs if (found := profile.columns[name].statistics)}
    vector = {name: found for name, found in figures.items() if _is_of_a_vector(specs[name])}
    measured = {name: decisions[name] for name in figures if name not in vector}
    measured |= {name: decisions[name] for name in units.with_far_values(vector)}
    before = {name: previous.profile.columns[name] for name in measured if previous and name in kept}
    decisions |= decide_numbers(survey, measured, before, aim.reshape, aim.clip)
    if traits.scaled:
        settled = kept if previous and previous.keeps_categories else {}
        reasons = _categories(survey, decisions, aim.tolerance)
        decisions |= {
            name: Decision(name, None, reason, "to cluster on it, list it under columns", "category")
            for name, reason in reasons.items()
            if name not in settled
        }
    return list(decisions.values())


def _kept(
    decisions: dict[str, Decision], profile: Profile, aim: Aim, previous: Previous
) -> dict[str, Decision]:
    """The previous run's decisions, but for those that tonight's rows or job reject."""
    preparation = previous.preparation
    if preparation.left_out is None or METRICS[preparation.metric].scaled != METRICS[aim.metric].scaled:
        return {}
    specs = {
        name: spec
        for name, spec in preparation.columns.items()
        if name in decisions
        and decisions[name].role != "blank"
        and _still_suits(spec, profile.columns[name], aim)
    }
    for pair in preparation.places:
        if not set(pair) <= set(specs):
            specs = {name: spec for name, spec in specs.items() if name not in pair}
    if not specs:
        return {}
    kept = {name: Decision(name, spec, AS_BEFORE) for name, spec in specs.items()}
    for name, reason in preparation.left_out.items():
        if name in decisions and (tonight := decisions[name].spec):
            role: Role = "category" if tonight.type in CATEGORICAL_TYPES else None
            kept[name] = Decision(name, None, reason, AS_BEFORE, role)
    return kept


def _still_suits(spec: ColumnSpec, column: ColumnProfile, aim: Aim) -> bool:
    try:
        check_column("", spec, column, aim.metric, "impute")
    except InputError:
        return False
    reshaped = spec.offset or spec.unit or spec.type in PLACE_TYPES or (spec.scale and spec.type != "vector")
    weighted = spec.weight != 1 and spec.type in MEASURED_TYPES
    if ((reshaped or weighted) and not aim.reshape) or ((spec.clip or weighted) and not aim.clip):
        return False
    found, counted = column.statistics, column.categories
    if spec.type in CATEGORICAL_TYPES:
        if counted is None or spec.type == "nominal":
            return counted is not None
        seen = (merge_spellings(counted)[0] if column.kind == "text" else counted).seen
        return len(seen) <= len(spec.order or seen) if spec.type == "ordinal" else len(seen) <= 2
    if spec.type in PLACE_TYPES and found:
        return bool(np.abs(found.quartiles).max() <= DEGREES[spec.type])
    return not (spec.type == "ratio" and not spec.offset and found and found.low < 0)


def _is_of_a_vector(spec: ColumnSpec) -> bool:
    return spec.scale == "none" or spec.unit == units.VECTOR


def _vector(decisions: dict[str, Decision], profile: Profile, kept: dict[str, Decision]) -> dict[str, Decision]:
    """Many like columns are taken as they are. One that was blank last night joins the others."""
    used = {name: decision.spec for name, decision in decisions.items() if decision.spec}
    numbers = {n: c.statistics for n in used if (c := profile.columns[n]).kind == "number" and c.statistics}
    if 2 * sum(used[name].type in CATEGORICAL_TYPES for name in numbers) > len(numbers):
        return {}
    groups = [group for group in units.families(list(numbers)).values() if len(group) >= units.MANY_COLUMNS]
    found: dict[str, Decision] = {}
    for group in groups or [list(numbers)]:
        members = units.vector_among({name: numbers[name] for name in group})
        alone = all(used[name].type in CATEGORICAL_TYPES for name in used.keys() - set(members))
        spec = (
            ColumnSpec(type="interval", scale="none")
            if alone
            else ColumnSpec(type="interval", unit=units.VECTOR)
        )
        reason = f"one of {len(members):,} columns that share a unit, and so one scale"
        earlier = [used[name] for name in members if name in kept]
        if not earlier or _is_of_a_vector(spec := earlier[0]):
            found |= {name: Decision(name, spec, reason) for name in members if name not in kept}
    return found


def _categories(survey: Survey, decisions: dict[str, Decision], tolerance: Tolerance) -> dict[str, str]:
    specs = {name: decision.spec for name, decision in decisions.items() if decision.spec}
    categories = [name for name, spec in specs.items() if spec.type in ("nominal", "binary")]
    measures = [name for name, spec in specs.items() if spec.type in MEASURED_TYPES]
    others = sum(1 if name in survey.sample.columns else 2 for name in specs if name not in categories)
    return handed_back(survey.sample, categories, measures, places_among(specs), others, tolerance)
