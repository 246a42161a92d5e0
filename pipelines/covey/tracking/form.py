"""The flow's parameters, as Prefect's form shows them: one plain input each, and none required."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from covey.job.cluster import MODELS
from covey.job.secrets import _SECRET as SECRET


def _in_words(value: Any) -> Any:
    return ("yes" if value else "no") if isinstance(value, bool) else value


PUBLISH = {"if nothing is changed": None, "yes": True, "no": False}

Hidden = SkipJsonSchema[Any]
Unset = SkipJsonSchema[None]  # the form would draw `X | None` as two tabs
Algorithm: Any = Literal[*MODELS]
K = Annotated[int, Field(ge=1)]
# The server refuses a password before it can store one.
Setting = Annotated[str, WithJsonSchema({"type": "string", "not": {"pattern": f"(?i){SECRET.pattern}"}})]
Publish: Any = Annotated[Literal[*PUBLISH], BeforeValidator(_in_words)]
