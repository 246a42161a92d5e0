"""A colour for each cluster id, the same in every run."""

import colorsys

# After the first ten, each is the farthest in Oklab from all before it.
_PALETTE = bytes.fromhex(
    "2f6fb2 e8802a 3a9a5c d1413f 8a63bf 1aa3b0 d668ae 96603f a8a518 33406e "
    "00d86c 004b00 69001e 5a00b4 a50078 87a5ff f0a5ff 00d2f0 000fa5 f0c369 "
    "5a0069 ff96a5 4b69ff 2d695a c369ff 5a3c0f 78c396 00b400 783c5a a5d200 "
    "a52dc3 a50000 007800 787800 ff3c78 c37878 b496c3 2d3cd2 0096f0 c3a578"
)
NOISE_COLOUR, INK, ACCENT = "#b4bac3", "#48515c", "#d1413f"
_GOLDEN = 0.381966  # of a turn: hues that many steps leave evenly spread


def colour(cluster: int) -> str:
    if cluster < 0:
        return NOISE_COLOUR
    if own := _PALETTE[3 * cluster : 3 * cluster + 3]:
        return f"#{own.hex()}"
    shades = colorsys.hls_to_rgb(cluster * _GOLDEN % 1, (0.3, 0.45, 0.62)[cluster % 3], 0.65)
    return f"#{bytes(round(255 * shade) for shade in shades).hex()}"


def shade(value: float, signed: bool = True) -> str:
    """A background for dark text: blue below zero, orange above, and green where there is no sign."""
    hue = "58,154,92" if not signed else "232,128,42" if value > 0 else "47,111,178"
    return f"rgba({hue},{0.62 * min(abs(value), 1):.2f})"
