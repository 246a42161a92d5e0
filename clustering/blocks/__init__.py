"""Passes over row blocks: one function per block, combined in a fixed tree, on any Dask scheduler."""

from clustering.blocks.combine import add, concatenate
from clustering.blocks.graph import Blocks, parallel_map
from clustering.blocks.random import generator, stream, uniforms
from clustering.blocks.rows import Block, Geometry, Rows, default_block_rows, spans
from clustering.blocks.runtime import Runtime, runtime

__all__ = [
    "Block",
    "Blocks",
    "Geometry",
    "Rows",
    "Runtime",
    "add",
    "concatenate",
    "default_block_rows",
    "generator",
    "parallel_map",
    "runtime",
    "spans",
    "stream",
    "uniforms",
]
