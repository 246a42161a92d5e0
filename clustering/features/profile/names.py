"""What a column's name says about it. A name is only ever acted on where the values agree."""

import re
from collections.abc import Sequence

_KEY_WORDS = {"id", "key", "pk", "uid", "uuid", "guid"}
_ROW_NAMES = {"index", "idx", "row", "rowname", "rownames", "rownum", "rowid"}
_SERIAL_WORDS = {"index", "idx", "no", "nr", "num", "number", "code", "row", "serial"}
_NUMBERING_WORDS = {"no", "nr", "num", "number"}
_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "postalcode", "sku", "fips", "ean", "upc", "isbn", "naics"}
_LABEL_WORDS = {"type", "category"}
# Things that are numbered. Only alone or before "number" is such a word a code: sales_by_store is none.
_THINGS = {
    *("account", "branch", "card", "channel", "client", "country", "county", "customer", "department"),
    *("district", "employee", "flight", "invoice", "member", "order", "patient", "phone", "product", "region"),
    *("route", "school", "shop", "site", "state", "station", "store", "subject", "ticket", "user", "zone"),
}
# English words that end in "id", unlike geonameid and userid.
_NO_ID = re.compile(r"([aiou]|ac|al|av|b|br|gr|lip|hum|rap|sol|cov|kid|sk|m|hybr|pep|ar|ol)id$")
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_AXES = {"x", "y", "z"}


def name_words(name: str) -> list[str]:
    """The words of a name, in lower case: `orderID_2` gives order and id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]


def names_a_key(name: str) -> bool:
    words = name_words(name) or [""]
    joined = words[-1].endswith("id") and (words[-1][:-2] in _THINGS or not _NO_ID.search(words[-1]))
    return words[-1] in _KEY_WORDS or words[0] == "id" or (joined and len(words[-1]) > 4)


def names_the_rows(name: str) -> bool:
    """As pandas, R and Spark call an index that they have saved."""
    words = name_words(name)
    plain = "".join(words) in _ROW_NAMES and not re.search(r"[1-9]", name)
    return (
        plain
        or words[:2] == ["index", "level"]
        or name.strip() in ("", "#", "level_0")
        or name.startswith("Unnamed: 0")
    )


def names_a_serial(name: str) -> bool:
    """If its values are distinct: `price_index` and `room_number` may be measurements."""
    return (name_words(name) or [""])[-1] in _SERIAL_WORDS


def names_a_code(name: str) -> bool:
    *before, last = name_words(name) or [""]
    counted = {"of", "per", "by", "n", "num", "count"} & set(before)
    if last in _NUMBERING_WORDS:
        return bool(before) and before[-1] in _THINGS | _CODE_WORDS
    return last in _CODE_WORDS | _LABEL_WORDS and not counted


def names_a_thing(name: str) -> bool:
    return name.strip().lower() in _THINGS


def coordinates_among(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names that say latitude, and those that say longitude."""
    north, east = (
        [name for name in names if words & set(name_words(name))] for words in (_LATITUDE, _LONGITUDE)
    )
    return [name for name in north if name not in east], [name for name in east if name not in north]


def named_coordinates(names: Sequence[str]) -> list[str] | None:
    """[latitude, longitude], where exactly one name says each."""
    north, east = coordinates_among(names)
    return north + east if len(north) == len(east) == 1 else None


def rest_of_place_name(name: str) -> str:
    return " ".join(
        [*(w for w in name_words(name) if w not in _LATITUDE | _LONGITUDE), *re.findall(r"\d+", name)]
    )


def pair_places(latitudes: Sequence[str], longitudes: Sequence[str]) -> list[tuple[str, str]]:
    """By the rest of their names where that pairs them all, and otherwise in order."""
    by_name = [sorted(names, key=rest_of_place_name) for names in (latitudes, longitudes)]
    alike = list(map(rest_of_place_name, by_name[0])) == list(map(rest_of_place_name, by_name[1]))
    return list(zip(*(by_name if alike else (latitudes, longitudes)), strict=True))


def family_name(name: str) -> str | None:
    """What numbered columns or axes have in common: `pixel#` for pixel12, and `pos_#` for pos_x."""
    if re.search(r"\d", name):
        return re.sub(r"\d+", "#", name)
    parts = re.split(r"([\W_]+|(?<=[a-z])(?=[A-Z]))", name)
    return (
        "".join("#" if p.lower() in _AXES else p for p in parts) if _AXES & set(map(str.lower, parts)) else None
    )
