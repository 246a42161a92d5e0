"""Disjoint sets over an int64 array of parents. A set's root is its least member."""

from clustering.jit import Array, jit


@jit(inline=True)
def find(parents: Array, item: int) -> int:
    """The root of `item`'s set. Halves the path on the way."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@jit(inline=True)
def union(parents: Array, a: int, b: int) -> bool:
    """Join two sets. False if they were one already."""
    a, b = find(parents, a), find(parents, b)
    parents[a if a > b else b] = b if a > b else a
    return a != b


@jit
def join(parents: Array, first: Array, second: Array, joined: Array) -> None:
    """Join each pair in turn, and note which were apart. Afterwards every parent is a root."""
    for e in range(len(first)):
        joined[e] = union(parents, first[e], second[e])
    for i in range(len(parents)):
        parents[i] = parents[parents[i]]  # a parent comes earlier, so it is settled
