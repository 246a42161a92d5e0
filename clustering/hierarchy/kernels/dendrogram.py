"""Reading a merge tree: its leaves from left to right, and its heights against the leaves' distances."""

from clustering.jit import Array, jit


@jit
def lay_out(children: Array, sizes: Array, positions: Array, seams: Array) -> None:
    """For merges (n - 1, 2) of nodes with `sizes` (2n - 1,) leaves, fill each node's leftmost position.

    seams[p] becomes the merge that joins positions p and p + 1.
    """
    n = len(children) + 1
    positions[2 * n - 2] = 0
    for merge in range(n - 2, -1, -1):
        left, right = children[merge, 0], children[merge, 1]
        positions[left] = positions[n + merge]
        positions[right] = positions[left] + sizes[left]
        seams[positions[right] - 1] = merge


@jit
def cophenetic_moments(
    distances: Array, seams: Array, heights: Array, w: Array
) -> tuple[float, float, float, float, float, float]:
    """Weighted sums of 1, d, h, dd, hh and dh over pairs of leaves in tree order, less the first pair's d, h.

    Two leaves meet at the latest of the seams between them.
    """
    total = sum_d = sum_h = sum_dd = sum_hh = sum_dh = 0.0
    first_d, first_h = distances[0, 1], heights[seams[0]]
    for i in range(len(w) - 1):
        latest = 0
        for j in range(i + 1, len(w)):
            latest = max(latest, seams[j - 1])
            weight, d, h = w[i] * w[j], distances[i, j] - first_d, heights[latest] - first_h
            total += weight
            sum_d += weight * d
            sum_h += weight * h
            sum_dd += weight * d * d
            sum_hh += weight * h * h
            sum_dh += weight * d * h
    return total, sum_d, sum_h, sum_dd, sum_hh, sum_dh
