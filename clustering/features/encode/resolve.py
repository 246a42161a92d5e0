"""A job's column settings, checked against the metric and the data, with every default filled in."""

from collections.abc import Mapping

from clustering.errors import InputError
from clustering.features.arrow import KIND_WORDS
from clustering.features.profile.columns import ColumnProfile, Profile
from clustering.features.profile.names import named_coordinates
from clustering.features.specs import PLACE_TYPES, ColumnSpec, PrepareSpec
from clustering.metrics.traits import METRICS

CATEGORICAL_TYPES = ("nominal", "ordinal", "binary", "asymmetric_binary")

_TYPES_OF_KIND = {
    "number": ("interval", "ratio", *CATEGORICAL_TYPES, "cyclic", *PLACE_TYPES),
    "bool": ("binary", "asymmetric_binary", "nominal", "ordinal", "interval"),
    "time": ("elapsed", "cyclic"),
    "text": (*CATEGORICAL_TYPES, "text"),
    "vector": ("vector",),
    "sparse": ("sparse",),
    "other": (),
}


def resolve(
    columns: Mapping[str, ColumnSpec], prepare: PrepareSpec, profile: Profile, metric: str
) -> tuple[dict[str, ColumnSpec], PrepareSpec]:
    if not columns:
        raise InputError("No column can be clustered on. List the columns to use, with their types.")
    if profile.n_rows == 0:
        raise InputError("The input has no rows.")
    if profile.total_weight == 0:
        raise InputError("Every row's weight is zero. At least one weight must be above zero.")
    _check_scale("prepare.scale", prepare.scale, metric)
    if METRICS[metric].keeps_codes and prepare.model_dump(exclude_defaults=True, exclude={"scale", "missing"}):
        raise InputError(
            f"{metric} compares categories as they are, and pools none. "
            "Remove prepare.max_categories and prepare.min_category_share."
        )
    missing = prepare.missing or (None if METRICS[metric].mixed else "impute")
    for name, spec in columns.items():
        check_column(name, spec, profile.columns[name], metric, missing)
    if METRICS[metric].geographic:
        columns = _coordinates(columns, profile)
    _check_places(columns, metric)
    scale, vectors = (
        prepare.scale,
        [name for name, spec in columns.items() if spec.type in ("vector", "text", "sparse")],
    )
    if scale is None:
        scale = "none" if not METRICS[metric].scaled or len(vectors) == len(columns) else "zscore"
        pinned = [
            name
            for name in vectors
            if scale != "none" and columns[name].scale is None and columns[name].type == "vector"
        ]
        columns = {**columns, **{name: columns[name].model_copy(update={"scale": "none"}) for name in pinned}}
    return dict(columns), prepare.model_copy(update={"scale": scale, "missing": missing})


def _check_places(columns: Mapping[str, ColumnSpec], metric: str) -> None:
    latitudes, longitudes = ([name for name in columns if columns[name].type == role] for role in PLACE_TYPES)
    if len(latitudes) != len(longitudes):
        raise InputError(
            f"A place is a latitude and a longitude, but there are {len(latitudes)} of one and "
            f'{len(longitudes)} of the other. List the partner of "{[*latitudes, *longitudes][-1]}" too.'
        )
    if latitudes and METRICS[metric].mixed:
        raise InputError(
            f'{metric} compares column by column, so it has no places. Make "{latitudes[0]}" interval.'
        )


def _check_scale(place: str, scale: str | None, metric: str) -> None:
    if not METRICS[metric].scaled and scale not in (
        None,
        "none",
        "minmax" if METRICS[metric].mixed else "none",
    ):
        why = "divides each column by its range" if METRICS[metric].mixed else "takes values as they are"
        raise InputError(f"{place} is {scale}, but {metric} {why}. Use none.")


def check_column(name: str, spec: ColumnSpec, column: ColumnProfile, metric: str, missing: str | None) -> None:
    _check_scale(f'The scale of column "{name}"', spec.scale, metric)
    if spec.unit and not METRICS[metric].scaled:
        raise InputError(
            f'Column "{name}" has a unit, which sets its scale, but {metric} takes none. Remove it.'
        )
    if spec.type in ("text", "sparse") and not METRICS[metric].scaled:
        raise InputError(
            f'Column "{name}" is {spec.type}, which {metric} can\'t compare. Use euclidean or cosine.'
        )
    if spec.type not in (allowed := METRICS[metric].column_types or (spec.type,)):
        raise InputError(f'Column "{name}" is {spec.type}, but {metric} takes only {", ".join(allowed)}.')
    if spec.type not in (allowed := _TYPES_OF_KIND.get(column.kind, (spec.type,))):
        advice = f"Make it {' or '.join(allowed)}." if allowed else "Leave it out."
        raise InputError(f'Column "{name}" is {spec.type}, but holds {KIND_WORDS[column.kind]}. {advice}')
    if column.weight == 0 and (missing is not None or spec.type == "vector"):
        raise InputError(f'Column "{name}" has no values. Leave it out.')
    if spec.period and column.kind != "empty" and isinstance(spec.period, str) != (column.kind == "time"):
        needed = "day, week or year" if column.kind == "time" else "a number, such as 24 for hours"
        raise InputError(
            f'Column "{name}" holds {KIND_WORDS[column.kind]}, so its period is {needed}, not {spec.period}.'
        )
    if column.kind == "vector" and column.statistics is None:
        found = column.categories
        sizes = zip(found.values[:4], found.rows, strict=False) if found else ()
        counts = "".join(f"; {size:,} numbers in {rows:,} rows" for size, rows in sizes)
        raise InputError(f'The lists of column "{name}" differ in length{counts}. A vector needs one length.')


def _coordinates(columns: Mapping[str, ColumnSpec], profile: Profile) -> Mapping[str, ColumnSpec]:
    found = [profile.columns[name] for name in columns]
    width = sum(c.categories.values[0] if c.kind == "vector" and c.categories else 1 for c in found)
    if width != 2:
        raise InputError(
            f"haversine takes latitude and longitude, but there are {width} features: "
            f"{', '.join(list(columns)[:10])}. List just those two under columns."
        )
    if any(spec.weight != 1 for spec in columns.values()):
        raise InputError("haversine measures along the Earth, so its columns take no weight. Remove it.")
    typed = [name for role in PLACE_TYPES for name in columns if columns[name].type == role]
    order = typed if len(typed) == 2 else named_coordinates(list(columns)) or columns
    return {name: columns[name] for name in order}
