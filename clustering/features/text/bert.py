"""BERT's encoder (Devlin and others, 2019) as an ONNX graph, for a model that comes as safetensors alone.

A batch holds texts of one length, so the graph takes no attention mask.
"""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from clustering.errors import InputError


def bert_graph(weights: Path, config: Mapping[str, Any], model: str) -> bytes:
    import onnx
    from safetensors.numpy import load_file

    design = (
        config.get("model_type"),
        config.get("hidden_act"),
        config.get("position_embedding_type", "absolute"),
    )
    if design != ("bert", "gelu", "absolute"):
        raise InputError(f'The model "{model}" has no ONNX file, and is no plain BERT. Export it to ONNX.')
    stored = {name.removeprefix("bert."): array for name, array in load_file(weights).items()}
    heads, width, names = config["num_attention_heads"], config["hidden_size"], map(str, itertools.count())
    nodes, constants = [], []

    def constant(value: Any, dtype: Any = np.float32) -> str:
        constants.append(onnx.numpy_helper.from_array(np.asarray(value, dtype), next(names)))
        return constants[-1].name

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(onnx.helper.make_node(kind, inputs, [next(names)], **attributes))
        return nodes[-1].output[0]

    def dense(x: str, name: str) -> str:
        return op(
            "Add", op("MatMul", x, constant(stored[f"{name}.weight"].T)), constant(stored[f"{name}.bias"])
        )

    def normal(x: str, y: str, name: str) -> str:
        scale, shift = (constant(stored[f"{name}.LayerNorm.{part}"]) for part in ("weight", "bias"))
        return op("LayerNormalization", op("Add", x, y), scale, shift, epsilon=config["layer_norm_eps"])

    def by_head(x: str, name: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", dense(x, name), constant([0, 0, heads, -1], np.int64)), perm=order)

    words, places, kinds = (
        stored[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    shifts = op(
        "Slice", constant(places + kinds[0]), constant([0], np.int64), op("Shape", "input_ids", start=1)
    )
    x = normal(op("Gather", constant(words), "input_ids"), shifts, "embeddings")
    for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
        queries, values = (
            by_head(x, f"{layer}.attention.self.{name}", [0, 2, 1, 3]) for name in ("query", "value")
        )
        scores = op("MatMul", queries, by_head(x, f"{layer}.attention.self.key", [0, 2, 3, 1]))
        mixed = op("MatMul", op("Softmax", op("Mul", scores, constant((width / heads) ** -0.5))), values)
        mixed = op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), constant([0, 0, -1], np.int64))
        x = normal(x, dense(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        inner = op("Gelu", dense(x, f"{layer}.intermediate.dense"))
        x = normal(x, dense(inner, f"{layer}.output.dense"), f"{layer}.output")
    ids = onnx.helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["texts", "tokens"])
    out = onnx.helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["texts", "tokens", width])
    graph = onnx.helper.make_graph(nodes, "bert", [ids], [out], constants)
    return onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 20)]
    ).SerializeToString()
