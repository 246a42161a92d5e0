"""A sentence model's files, from a folder or from the Hugging Face hub. No code of the model's is run."""

import hashlib
import importlib.util
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from clustering.errors import InputError

WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")  # in the order of preference
_LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")
_ABSENT = (403, 404)


class Shelf(NamedTuple):
    model: str
    """A folder's absolute path, or a name on the hub."""
    revision: str | None

    def find(self, file: str) -> Path | None:
        if missing := [name for name in _LIBRARIES if not importlib.util.find_spec(name)]:
            raise InputError(
                f'A text column\'s model needs {missing[0]}. Install it: pip install "covey[text]"'
            )
        if os.path.isabs(self.model):
            return path if (path := Path(self.model, file)).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.model, file, revision=self.revision))
        except (OSError, ValueError, errors.EntryNotFoundError) as error:
            reply = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
            if type(error) is errors.EntryNotFoundError or getattr(reply, "status_code", None) in _ABSENT:
                return None
            raise InputError(
                f'The model "{self.model}" is no folder, and the hub refused it: {str(error).splitlines()[0]}'
            ) from error

    def require(self, *files: str) -> tuple[str, Path]:
        """The first of these that the model has."""
        for file in files:
            if path := self.find(file):
                return file, path
        raise InputError(
            f'The model "{self.model}" has no {" or ".join(files)}. Check its name: it is a folder, or one on '
            "the Hugging Face hub, such as sentence-transformers/all-MiniLM-L6-v2."
        )

    def settings(self, file: str) -> Any:
        try:
            return json.loads(path.read_bytes()) if (path := self.find(file)) else {}
        except json.JSONDecodeError as error:
            raise InputError(f'{file} of the model "{self.model}" is damaged: {error}.') from None

    def pinned(self, weights: str) -> "Shelf":
        """At its commit on the hub; for a folder, at the digest of its weights and tokenizer."""
        paths = [self.require(file)[1] for file in ("tokenizer.json", weights)]
        if not os.path.isabs(self.model):
            return self._replace(revision=paths[0].parent.name)
        digest = hashlib.sha256()
        for path in paths:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        if self.revision not in (None, digest.hexdigest()):
            raise InputError(
                f"The model in {self.model} is not revision {self.revision}, so its vectors would differ. "
                "Restore it, or fit again with the new one."
            )
        return self._replace(revision=digest.hexdigest())
