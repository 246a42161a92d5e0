"""The flow's parameters, as Prefect's form shows them: one plain input each, and none required."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from covey.job.cluster import MODELS
from covey.job.secrets import SECRET


def _in_words(value: Any) -> Any:
    return ("yes" if value else "no") if isinstance(value, bool) else value


def without_secret(setting: str) -> str:
    return re.sub(r"(?s)[=:].*", "=***", setting) if re.search(_WITH_SECRET, setting) else setting


_WITH_SECRET = rf"(?i){SECRET.pattern}|database\W.*(password|pwd|secret|token|api_?key)\s*="
PUBLISH = {"if nothing is changed": None, "yes": True, "no": False}

Hidden = SkipJsonSchema[Any]
Unset = SkipJsonSchema[None]  # the form would draw `X | None` as two tabs
Algorithm: Any = Literal[*MODELS]
K = Annotated[int, Field(ge=1)]
# The server refuses a password before it can store one.
Setting = Annotated[str, WithJsonSchema({"type": "string", "not": {"pattern": _WITH_SECRET}})]
Publish: Any = Annotated[Literal[*PUBLISH], BeforeValidator(_in_words)]
