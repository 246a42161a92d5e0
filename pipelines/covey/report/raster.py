"""The map as a PNG, for places that show no SVG."""

import base64
import struct
import zlib

import numpy as np

from clustering.describe.projection import ClusterMap
from clustering.jit import Array
from covey.report.charts import Chart, map_dots
from covey.report.colours import colour

_WIDTH, _HEIGHT, _MARGIN = 720, 520, 6


def map_png(points: ClusterMap, ids: Array) -> str:
    """A data URI of the dots alone."""
    x, y, _, layers = map_dots(points, ids)
    left, top = Chart("", frame=points.frame).at(x, y)
    across, down = (
        (share * (side - 2 * _MARGIN) / 100).astype(int) + _MARGIN
        for share, side in ((left, _WIDTH), (top, _HEIGHT))
    )
    radius = 3 if len(x) < 600 else 2
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    disc = rows**2 + columns**2 <= radius * (radius + 0.5)
    image = np.full((_HEIGHT, _WIDTH, 3), 255, np.uint8)
    for id_, own in layers:
        image[down[own, None] + rows[disc], across[own, None] + columns[disc]] = [
            *bytes.fromhex(colour(id_)[1:])
        ]
    chunks = (
        b"IHDR" + struct.pack(">2I5B", _WIDTH, _HEIGHT, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(np.pad(image.reshape(_HEIGHT, -1), ((0, 0), (1, 0))).tobytes()),
        b"IEND",
    )
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode()
