"""Text as features through a sentence model, which ONNX Runtime runs on the calling thread."""

import functools
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import spans
from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.text.bert import bert_graph
from clustering.features.text.encoder import TextEncoder
from clustering.features.text.hub import WEIGHTS, Shelf
from clustering.features.text.words import as_text
from clustering.jit import Array

_USUAL_TOKENS = 256  # of a text, where the model names no limit of its own
_BATCH_TOKENS = 1024
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "first"}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")
_LOADING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Sentences(TextEncoder):
    model: str
    revision: str
    weights: str
    pooling: str
    most_tokens: int
    size: int

    @property
    def width(self) -> int:
        return self.size

    @property
    def embedded(self) -> str:
        """The column in which a table may bring this one's vectors along. No file has this name."""
        return f"\0{self.name}\0{self.revision}"

    def write(self, block: pa.Table, start: int, out: Array) -> None:
        if self.embedded in block.schema.names:
            vectors = arrow.vectors(block[self.embedded], self.size)
        else:
            coded = pc.dictionary_encode(as_text(block[self.name]))
            vectors = self.embed(coded.dictionary)[coded.indices.to_numpy()]
        self.write_directions(vectors.astype(np.float32), out)

    def embed(self, texts: pa.Array) -> Array:
        """Unit vectors in float16. Texts of one length go together, so that no padding touches a result."""
        with _LOADING:
            encode, session = _load(Shelf(self.model, self.revision), self.weights, self.most_tokens)
        tokens: list[list[int]] = [encode(text).ids if text.strip() else [] for text in texts.to_pylist()]
        lengths, out = np.array(list(map(len, tokens)), int), np.zeros((len(tokens), self.size), np.float16)
        for length in np.unique(lengths[lengths > 0]):
            alike = np.flatnonzero(lengths == length)
            for lo, hi in spans(len(alike), max(_BATCH_TOKENS // length, 1)):
                vectors = _run(session, np.array([tokens[i] for i in alike[lo:hi]], np.int64), self.pooling)
                out[alike[lo:hi]] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return out


def fit_sentences(name: str, factor: float, model: str, revision: str | None) -> Sentences:
    """Nothing is learnt from the rows. The model is fetched, pinned and tried."""
    shelf = Shelf(model, revision)
    weights = shelf.require(*WEIGHTS)[0]
    shelf = shelf.pinned(weights)
    pooling = shelf.settings("1_Pooling/config.json")
    modes = [key for key, on in pooling.items() if key.startswith("pooling_mode_") and on] or list(_POOLINGS)[
        :1
    ]
    modules = [module["type"].rpartition(".")[2] for module in shelf.settings("modules.json")]
    if odd := [
        part for part in (*modes, *modules) if part not in (modes[0] in _POOLINGS and modes[0], *_PLAIN_MODULES)
    ]:
        raise InputError(f'The model "{model}" has a step that covey lacks ({odd[0]}). Use another model.')
    most = min(_USUAL_TOKENS, shelf.settings("config.json").get("max_position_embeddings", _USUAL_TOKENS))
    most = shelf.settings("sentence_bert_config.json").get("max_seq_length") or most
    found = Sentences(name, factor, model, str(shelf.revision), weights, _POOLINGS[modes[0]], most, 0)
    with _LOADING:
        encode, session = _load(shelf, weights, most)
    return replace(found, size=_run(session, np.array([encode("a").ids], np.int64), found.pooling).shape[1])


@functools.lru_cache(2)
def _load(shelf: Shelf, weights: str, most_tokens: int) -> tuple[Any, Any]:
    path = shelf.pinned(weights).require(weights)[1]
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Dask owns the threads
    try:
        tokenizer = Tokenizer.from_file(str(shelf.require("tokenizer.json")[1])).compile()
        graph = (
            str(path)
            if weights.endswith(".onnx")
            else bert_graph(path, shelf.settings("config.json"), shelf.model)
        )
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        raise InputError(f'The model "{shelf.model}" can\'t be loaded: {str(error)[:300]}') from None
    encode = functools.partial(tokenizer.encode, padding=None, truncation=Truncation(max_length=most_tokens))
    return encode, session


def _run(session: Any, ids: Array, pooling: str) -> Array:
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    outputs = [output.name for output in session.get_outputs()]
    wanted = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
    found = session.run([wanted], {each.name: given.get(each.name) for each in session.get_inputs()})[0]
    return found if found.ndim == 2 else found[:, 0] if pooling == "first" else found.mean(axis=1)
