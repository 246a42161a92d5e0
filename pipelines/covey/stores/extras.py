"""Libraries that only some jobs need."""

from collections.abc import Iterator
from contextlib import contextmanager

from covey.errors import InputError
from covey.startup import allow_pandas


@contextmanager
def needing(extra: str, what: str) -> Iterator[None]:
    """Around imports: where they fail, give the install command."""
    allow_pandas()
    try:
        yield
    except ImportError as error:
        raise InputError(f"{what} needs {error.name}: pip install 'covey[{extra}]'") from None
