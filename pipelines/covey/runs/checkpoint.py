"""The last fit whose run did not finish. It is one file, so it is there whole or not at all."""

import json
from typing import Any

from covey.errors import InputError
from covey.runs.models import pack, unpack
from covey.stores.filesystem import read_bytes, remove, write_whole


class Checkpoint:
    """Its first line is the fingerprint of job and inputs, its second the JSON, and the rest the arrays."""

    def __init__(self, output: str, fingerprint: str) -> None:
        self.url, self.mark = f"{output}/unfinished.fit", f"{fingerprint}\n".encode()

    def save(self, value: Any, algorithm: str) -> None:
        header, archive = pack(value, algorithm)
        write_whole(self.url, self.mark + json.dumps(header).encode() + b"\n" + archive)

    def load(self) -> Any:
        """None unless this very job, on these very inputs, left it."""
        try:
            mark, header, archive = (read_bytes(self.url) or b"").split(b"\n", 2)
            return unpack(json.loads(header), archive, self.url) if mark + b"\n" == self.mark else None
        except (InputError, ValueError):
            return None

    def discard(self) -> None:
        remove(self.url)
