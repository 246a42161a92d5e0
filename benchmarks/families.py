"""Generated tables with known clusters, on which the automatic choice is calibrated and measured.

A family takes a random generator and returns rows and labels. Label -1 is noise, which no score counts.
A family without clusters labels every row 0.
"""

import numpy as np

FAMILIES = {}
SHAPES = ("rings", "spirals", "stripes", "shapes", "noisy_shapes", "nested", "chained", "lines", "dotted")
_MIXED_UNITS = ("measurements", "customers", "purchases", "continuum", "specimens")  # always z-scored


def family(share):
    """Register a family, which gets `share` sets in each round."""

    def register(function):
        FAMILIES[function.__name__] = function, share
        return function

    return register


def suite(rounds, first=0):
    """(family, rows, labels) for each set of these rounds. Every other round is z-scored."""
    for turn in range(first, first + rounds):
        for number, (name, (function, share)) in enumerate(FAMILIES.items()):
            for copy in range(share):
                random = np.random.default_rng([turn, number, copy])
                x, labels = function(random)
                if name in SHAPES and random.random() < 0.45:
                    x, labels = uneven(random, x, labels)
                order = random.permutation(len(x))[:10_000]
                if turn % 2 or name in _MIXED_UNITS:
                    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-12)
                yield name, x[order], labels[order]


def between(random, low, high):
    """Evenly on a log scale."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def count(random, low, high):
    return int(between(random, low, high + 1))


def joined(parts):
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def turned(random, x):
    return x @ np.linalg.qr(random.normal(size=(x.shape[1],) * 2)).Q


def with_noise(random, x, labels, share):
    margin = 0.08 * np.ptp(x, axis=0)
    noise = random.uniform(x.min(axis=0) - margin, x.max(axis=0) + margin, (int(share * len(x)), x.shape[1]))
    return np.concatenate([x, noise]), np.append(labels, np.full(len(noise), -1))


def uneven(random, x, labels):
    """Bent a little, and thinned in places, as if drawn by hand."""
    scale, d = x.std(axis=0).mean(), x.shape[1]
    waves = np.sin(
        x / scale @ random.normal(size=(d, d + 3)) * between(random, 0.7, 3) + 7 * random.random(d + 3)
    )
    keep = between(random, 1.5, 5) ** (waves[:, d:].sum(axis=1) / 3)
    kept = random.random(len(x)) < keep / np.quantile(keep, 0.8)
    return (x + 0.08 * scale * waves[:, :d])[kept], labels[kept]


def ball(random, n, d, inner=0.0):
    x = random.normal(size=(n, d))
    return x / np.linalg.norm(x, axis=1)[:, None] * random.uniform(inner**d, 1, (n, 1)) ** (1 / d)


def packed(random, radii, d, slack):
    """Centres of balls, each placed against an earlier one, or up to `slack` times as far."""
    centres = np.zeros((len(radii), d))
    for j in range(1, len(radii)):
        beside = random.integers(j, size=400)
        reach = (radii[beside] + radii[j]) * random.uniform(1, slack, 400)
        tried = centres[beside] + ball(random, 400, d, 1) * reach[:, None]
        room = (np.linalg.norm(tried[:, None] - centres[:j], axis=2) / (radii[:j] + radii[j])).min(axis=1)
        centres[j] = tried[np.argmax(np.minimum(room, 0.999))]
    return centres


def cloud(random, k, d, apart, sizes=1.0, spreads=1.0, stretch=1.0, slack=1.5, tails=None, rows=(25, 400)):
    """Blobs whose neighbours are `apart` standard deviations away. The rest are ranges of ratios."""
    each = min(between(random, *rows) * (2 if k < 5 else 1), 7_000 / k)
    counts = np.maximum(each * sizes ** random.uniform(-0.5, 0.5, k), max(12, 100 / k)).astype(int)
    scales = spreads ** random.uniform(0, 1, k)
    parts = []
    for centre, n, scale in zip(packed(random, scales * apart / 2, d, slack), counts, scales, strict=True):
        x = random.standard_t(tails, (n, d)) if tails else random.normal(size=(n, d))
        axes = stretch ** random.uniform(-0.6, 0.4, d)
        parts.append(centre + turned(random, x * axes) * scale)
    return joined(parts)


def along(random, path, n, width, even=False, flat=False):
    """Rows about a curve, given as many points: at random or at even steps, in a flat or a Gaussian band."""
    steps = np.append(0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1)))
    at = (np.linspace(0, 1, n) if even else random.random(n)) * steps[-1]
    x = np.column_stack([np.interp(at, steps, column) for column in path.T])
    return x + width * (2 * ball(random, *x.shape) if flat else random.normal(size=x.shape))


def arc(start, stop, radius=1.0):
    angles = np.linspace(start, stop, 300)
    return np.column_stack([np.cos(angles), np.sin(angles)]) * np.reshape(radius, (-1, 1))


def bands(random, paths, gap, rows=(150, 7_000)):
    """A band along each path, where paths are `gap` apart, with enough rows to show it."""
    lengths = np.array([np.linalg.norm(np.diff(path, axis=0), axis=1).sum() for path in paths])
    even, flat = random.random() < 0.3, random.random() < 0.4
    width = gap * (between(random, 0.03, 0.17) if random.random() < 0.55 else between(random, 1e-4, 0.03))
    n = max(between(random, *rows), (2.5 if even else 11 + 20 * width / gap) * lengths.sum() / gap)
    shares = lengths ** random.choice([0.3, 1]) * random.uniform(0.7, 1.4, len(paths))
    sizes = np.maximum(n * shares / shares.sum(), 25).astype(int)
    return joined([along(random, path, m, width, even, flat) for path, m in zip(paths, sizes, strict=True)])


def strokes(random, paths, n, widths):
    """One evenly filled shape of straight strokes."""
    areas = np.array([np.linalg.norm(path[1] - path[0]) for path in paths]) * widths
    sizes = random.multinomial(n, areas / areas.sum())
    return np.concatenate(
        [along(random, *stroke, flat=True) for stroke in zip(paths, sizes, widths, strict=True)]
    )


def figure(random, n):
    """Rows of a shape of about unit radius."""
    kind, flat = random.integers(11), random.random() < 0.7
    if kind == 0:
        x = ball(random, n, 2) * [1, random.uniform(0.3, 1)]
    elif kind == 1:
        x = random.uniform(-1, 1, (n, 2)) * [1, random.uniform(0.1, 0.9)]
    elif kind == 2:
        x = random.normal(size=(n, 2)) * [0.4, random.uniform(0.1, 0.4)]
    elif kind == 3:
        x = along(random, arc(0, random.uniform(2, 6.3)), n, random.uniform(0.03, 0.13), flat=flat)
    elif kind == 4:
        x = along(random, random.uniform(-1.2, 1.2, (4, 2)), n, random.uniform(0.04, 0.12), flat=flat)
    elif kind == 5:
        t = np.linspace(-1.4, 1.4, 100)
        wave = np.column_stack([t, 0.4 * np.sin(random.uniform(1, 5) * t)])
        x = along(random, wave, n, random.uniform(0.03, 0.13), flat=flat)
    elif kind == 6:  # branches
        ends = random.uniform(-1.1, 1.1, (count(random, 3, 7), 2))
        paths = [ends[[j, random.integers(j)]] for j in range(1, len(ends))]
        x = strokes(random, paths, n, random.uniform(0.03, 0.07, len(paths)))
    elif kind == 7:  # lumps
        steps = np.cumsum(ball(random, count(random, 2, 8), 2, 1) * random.uniform(0.25, 0.5), axis=0)
        x = (steps - steps.mean(axis=0))[random.integers(len(steps), size=n)] + random.normal(
            size=(n, 2)
        ) * 0.16
    elif kind == 8:  # a wandering trail
        x = np.cumsum(random.normal(size=(n, 2)), axis=0)
        x = (x - x.mean(axis=0)) / x.std() / 1.8 + random.normal(size=x.shape) * between(random, 0.005, 0.08)
    elif kind == 9:
        x = (random.gamma(random.uniform(1, 3), size=(n, 2)) - 1.5) * [0.3, random.uniform(0.1, 0.3)]
    else:
        x = random.dirichlet(np.ones(3), n) @ (1.3 * arc(0, 4.2)[[0, 150, -1]])
    return turned(random, x)


def collage(random, k, each, room):
    """Shapes of many kinds, each pushed toward the others until it is `room` row spacings from them."""
    parts, spacing = [], 1.3 / np.sqrt(each)
    for _ in range(k):
        scale = between(random, 0.45, 1.4)
        x = figure(random, max(int(each * scale**2 * between(random, 0.6, 1.6)), 20)) * scale
        if parts:
            others, direction = np.concatenate([part[:250] for part in parts]), ball(random, 1, 2, 1)[0]
            for reach in np.arange(0, 20, 0.15):
                moved = x[:250] + reach * direction
                squares = (moved**2).sum(axis=1)[:, None] - 2 * moved @ others.T + (others**2).sum(axis=1)
                if squares.min() > (room * spacing) ** 2:
                    break
            x = x + reach * direction
        parts.append(x)
    return joined(parts)


@family(2)
def blobs(random):
    return cloud(random, count(random, 2, 50), count(random, 2, 4), between(random, 5, 12), slack=2)


@family(4)
def overlapping(random):
    k, stretch = count(random, 2, 40), random.choice([1, 1, 2])
    return cloud(random, k, count(random, 2, 3), random.uniform(3, 4.6), 1.5, 1.2, stretch, 1.4, rows=(60, 400))


@family(2)
def unequal(random):
    k, d = count(random, 2, 12), count(random, 2, 4)
    return cloud(random, k, d, between(random, 4, 9), between(random, 3, 30), between(random, 1, 6))


@family(2)
def stretched(random):
    k, d = count(random, 2, 20), count(random, 2, 6)
    return cloud(random, k, d, between(random, 4.5, 9), 3, 2, between(random, 2, 9))


@family(1)
def heavy_tailed(random):
    k, d = count(random, 2, 15), count(random, 2, 6)
    return cloud(random, k, d, between(random, 5.5, 12), 3, 1.5, 1.5, tails=random.uniform(2.5, 5))


@family(1)
def many_columns(random):
    k, d = count(random, 2, 30), count(random, 6, 64)
    return cloud(random, k, d, between(random, 5, 25), 3, 1.5, random.choice([1, 3]), rows=(30, 150))


@family(2)
def measurements(random):
    """Like a table of specimens: a few classes that overlap, in correlated and skewed columns."""
    k, d, hidden = count(random, 2, 7), count(random, 4, 32), count(random, 2, 6)
    x, labels = cloud(random, k, hidden, random.uniform(2.6, 4.5), 3, 1.7, 1.7, 1.6, 8, (40, 200))
    x = x @ random.normal(size=(hidden, d))
    x = x / x.std(axis=0) + random.normal(size=x.shape) * random.uniform(0.2, 0.9, d)
    return np.exp(x * random.uniform(0.01, random.uniform(0.05, 0.5), d)), labels


@family(1)
def grids(random):
    """Blobs, discs or squares in rows, which nearly touch."""
    shape, kind, n = (count(random, 1, 6), count(random, 2, 6)), random.integers(3), count(random, 40, 400)
    centres = np.indices(shape).reshape(2, -1).T
    n = min(n, 5_000 // len(centres))
    fill = [
        lambda: random.normal(size=(n, 2)) / apart,
        lambda: ball(random, n, 2) * (0.43 + 0.07 * (n > 150)),
        lambda: random.uniform(-1, 1, (n, 2)) * (0.5 - 0.9 / np.sqrt(n)),
    ][kind]
    apart = random.uniform(3.7, 7)
    return joined([centre + fill() for centre in centres])


@family(1)
def groups_of_groups(random):
    """Blobs that gather in larger groups. The blobs are the clusters."""
    tops = packed(random, np.full(count(random, 2, 5), between(random, 8, 25)), 2, 1.5)
    n, apart = count(random, 30, 200), random.uniform(2, 3.5)
    centres = np.concatenate(
        [top + packed(random, np.full(count(random, 1, 6), apart), 2, 1.3) for top in tops]
    )
    return joined([centre + random.normal(size=(n, 2)) for centre in centres])


@family(2)
def rings(random):
    k = count(random, 2, 5)
    if random.random() < 0.25:
        links = [
            np.insert(arc(0, 2 * np.pi), 1 + j % 2, 0, axis=1) + np.array([1.1 * j, 0, 0]) for j in range(2)
        ]
        return bands(random, links, 0.9)
    radii = np.arange(k) + random.choice([0.05, 0.6, 1.5])
    return bands(random, [arc(0, 2 * np.pi, radius) for radius in radii], 1)


@family(3)
def spirals(random):
    k, turns = count(random, 2, 3), random.uniform(0.7, 3)
    radii = np.linspace(0.8, 0.8 + turns * k, 300)
    starts = 2 * np.pi * np.arange(k) / k
    return bands(random, [arc(start, start + 2 * np.pi * turns, radii) for start in starts], 1, (150, 2_000))


@family(2)
def stripes(random):
    """Straight or waving stripes, or two interlocking arcs."""
    if random.random() < 0.35:
        return bands(random, [arc(0, np.pi), [1, random.uniform(0.1, 0.5)] - arc(0, np.pi)], 0.65, (150, 1_500))
    t = np.linspace(0, between(random, 3, 15), 200)
    wave = random.choice([0, 0.7]) * np.sin(t * random.uniform(0.5, 1.3))
    x, labels = bands(random, [np.column_stack([t, wave + j]) for j in range(count(random, 2, 6))], 0.85)
    return turned(random, x) if random.random() < 0.5 else x, labels


@family(4)
def shapes(random):
    return collage(random, count(random, 2, 9), count(random, 50, 1_500), between(random, 1.5, 9))


@family(2)
def noisy_shapes(random):
    x, labels = collage(random, count(random, 2, 9), count(random, 200, 1_100), random.uniform(2, 5))
    return with_noise(random, x, labels, between(random, 0.02, 0.25))


@family(1)
def noisy_blobs(random):
    x, labels = cloud(random, count(random, 2, 15), count(random, 2, 3), between(random, 5, 12), 3, 2, 2)
    return with_noise(random, x, labels, between(random, 0.01, 0.6))


@family(2)
def nested(random):
    """Dense groups inside a sparse shell or an open arc."""
    d, n, k = count(random, 2, 3), count(random, 60, 600), count(random, 1, 3)
    centres = packed(random, np.full(k, 2.8), d, 1.2)
    cores = [centre + random.normal(size=(n, d)) for centre in centres - centres.mean(axis=0)]
    radius, m = (2.8 * np.sqrt(k) + 1) * random.uniform(1.3, 2.5), int(n * between(random, 0.8, 3))
    if d == 2 and random.random() < 0.5:
        shell = along(random, arc(0, random.uniform(3, 6.3), radius), m, radius * random.uniform(0.02, 0.08))
    else:
        shell = ball(random, m, d, random.uniform(0.7, 0.95)) * radius * 1.3
    return joined([*cores, shell])


@family(2)
def chained(random):
    """Discs that touch, or that thin lines of rows join."""
    k, n, touch = count(random, 2, 8), count(random, 70, 500), random.random() < 0.5
    radii = between(random, 1, 2.2) ** random.random(k)
    centres = packed(random, radii * (1 if touch else 1.2), 2, 1.12 if touch else 1.4)
    sizes = (n * (radii / radii.mean()) ** 2).astype(int)
    x, labels = joined([c + ball(random, m, 2) * r for c, m, r in zip(centres, sizes, radii, strict=True)])
    for j in range(1, 1 if touch else k):
        path = centres[[j, np.linalg.norm(centres[:j] - centres[j], axis=1).argmin()]]
        x = np.concatenate([x, along(random, path, int(np.sqrt(n) * random.uniform(1, 3)), 0.03, True)])
    return x, np.append(labels, np.full(len(x) - len(labels), -1))


@family(2)
def evenly_filled(random):
    """Shapes whose rows are evenly spaced, as when they are drawn by hand or read from an image."""
    x, labels = collage(random, count(random, 2, 7), 900, random.uniform(4, 9))
    step = random.uniform(0.07, 0.15)
    cells, first = np.unique(np.round(x / step), axis=0, return_index=True)
    return cells + random.uniform(-1, 1, cells.shape) * random.choice([0, 0.3, 0.4]), labels[first]


@family(1)
def crossing(random):
    """Long Gaussians that cross or meet, with no valley between them."""
    k, n = count(random, 2, 4), count(random, 100, 800)
    angles = np.pi * (np.arange(k) + random.uniform(-0.2, 0.2, k)) / k
    parts = []
    for c, s in zip(np.cos(angles), np.sin(angles), strict=True):
        x = random.normal([random.uniform(0.8, 2.5), 0], [1, between(random, 0.07, 0.35)], (n, 2))
        parts.append(x @ [[c, s], [-s, c]])
    return joined(parts)


@family(1)
def ties(random):
    """Whole numbers, perhaps beside a flag that has nothing to do with the clusters."""
    x, labels = cloud(random, count(random, 2, 8), count(random, 2, 4), between(random, 5, 14), rows=(80, 900))
    x = np.round(x * between(random, 0.7, 3))
    if random.random() < 0.4:
        x = np.column_stack([x, random.random(len(x)) < 0.4])
    return x, labels


@family(2)
def one_blob(random):
    n, d, kind = count(random, 100, 4_000), count(random, 2, 20), random.integers(4)
    x = [random.normal(size=(n, d)), random.random((n, d)), ball(random, n, d), random.standard_t(4, (n, d))]
    return turned(random, x[kind] * random.uniform(0.4, 1, d)), np.zeros(n, int)


@family(3)
def customers(random):
    """No gaps: correlated amounts, counts, ratings and flags."""
    n, d = count(random, 150, 4_000), count(random, 2, 12)
    x = random.normal(size=(n, 2)) @ random.normal(size=(2, d)) * random.uniform(0, 1) + random.normal(
        size=(n, d)
    )
    forms = [
        lambda z: z,
        lambda z: np.exp(z * random.uniform(0.2, 1)),
        lambda z: np.log1p(np.floor(np.exp(z))),
        lambda z: np.floor(np.exp(0.7 * z + 0.5)),
        lambda z: np.clip(np.round(z), -2, 2),
        lambda z: np.tanh(0.7 * z),
        lambda z: z > random.uniform(0, 1),
    ]
    return np.column_stack([forms[random.integers(7)](z) for z in (x / x.std(axis=0)).T]) * 1.0, np.zeros(
        n, int
    )


@family(1)
def lines(random):
    """Thin curves that wind among each other, or combs whose teeth interlock."""
    if random.random() < 0.6:
        paths = [np.cumsum(ball(random, 4, 2, 1) + np.array([0.8, 0]), axis=0) * [1, 0.5]]
        return bands(
            random, [paths[0] + [random.uniform(-0.3, 0.3), 0.7 * j] for j in range(count(random, 2, 5))], 0.3
        )
    teeth, reach, n = count(random, 2, 5), between(random, 2, 6), count(random, 400, 3_000)
    paths = [
        np.array([[0, 0], [0, 2 * teeth - 1]]),
        *(np.array([[0, 2 * j], [reach, 2 * j]]) for j in range(teeth)),
    ]
    combs = [strokes(random, paths, n, random.uniform(0.06, 0.17, len(paths))) for _ in range(2)]
    return joined([combs[0], [reach + 1, 2 * teeth - 1] - combs[1]])


@family(3)
def touching(random):
    """Little or no gap: a blob cupped by an arc, dense discs in a sparse one, or boxes corner to corner."""
    kind, n = random.integers(4), count(random, 70, 500)
    if kind == 0:
        cup = along(random, arc(0, random.uniform(2, 3.5), random.uniform(1.45, 1.7)), n, 0.2, flat=True)
        return joined([ball(random, n, 2), cup])
    if kind == 1:
        blobs = [[side, 0] + 0.17 * random.normal(size=(n, 2)) for side in (-0.42, 0.42)[: count(random, 1, 2)]]
        return joined(
            [*blobs, along(random, arc(0.3, 6, random.uniform(1, 1.25)), n, 0.05, random.random() < 0.5)]
        )
    if kind == 2:
        sparse, radius = ball(random, n, 2), between(random, 0.12, 0.35)
        return joined([ball(random, 2 * n, 2) * radius, sparse[np.linalg.norm(sparse, axis=1) > 1.3 * radius]])
    boxes = [
        random.uniform(-1, 1, (2 * n, 2)) + j * random.uniform(1.8, 2.05) for j in range(count(random, 2, 3))
    ]
    return joined(boxes)


@family(1)
def small(random):
    """A hundred rows or so."""
    k, d = count(random, 2, 6), count(random, 2, 4)
    return cloud(random, k, d, between(random, 3.8, 9), 2, 1.7, 2, 2, rows=(8, 25))


@family(2)
def purchases(random):
    """No gaps: recency, frequency and spending from simulated orders, in which many buy only once."""
    n = count(random, 300, 5_000)
    joined_at, stays = random.random(n) * random.uniform(0.1, 1), random.exponential(between(random, 0.2, 2), n)
    active = np.minimum(stays, 1 - joined_at)
    orders = 1 + random.poisson(random.gamma(between(random, 0.4, 2), between(random, 2, 12), n) * active)
    last = joined_at + active * (orders > 1) * random.random(n) ** (1 / orders)
    money = orders * random.lognormal(3, random.uniform(0.4, 1), n)
    extras = [
        money * random.lognormal(size=n) * (random.random(n) < random.uniform(0.3, 0.9)) for _ in range(3)
    ]
    amounts = np.column_stack([orders, money, *extras[: random.integers(4)]])
    logged = random.random() < 0.75
    return np.column_stack([np.round(500 * (1 - last)), np.log1p(amounts) if logged else amounts]), np.zeros(
        n, int
    )


@family(1)
def trails(random):
    """Lumpy clouds with clear space between them, each left by something that wanders."""
    k, n, d = count(random, 2, 6), count(random, 150, 2_000), count(random, 2, 3)
    parts = [np.cumsum(random.normal(size=(n, d)), axis=0) / np.sqrt(n) for _ in range(k)]
    parts = [x - x.mean(axis=0) + random.normal(size=x.shape) * between(random, 0.003, 0.05) for x in parts]
    radii = np.array([np.linalg.norm(x, axis=1).max() for x in parts])
    return joined([centre + x for centre, x in zip(packed(random, radii, d, 1.5), parts, strict=True)])


@family(6)
def scattered(random):
    """Blobs of unlike sizes and spreads, at random places in several columns."""
    k, d, n = count(random, 2, 30), count(random, 3, 32), count(random, 400, 8_000)
    spreads = between(random, 1, 4) ** random.uniform(-0.5, 0.5, k)
    centres = random.normal(size=(k, d)) * between(random, 3.8, 9) * k ** (1 / d) / np.sqrt(2 * d)
    labels = random.choice(k, max(n, 50 * k), p=random.dirichlet(np.full(k, between(random, 1.5, 10))))
    x = centres[labels] + random.normal(size=(len(labels), d)) * spreads[labels, None]
    return x, np.unique(labels, return_inverse=True)[1]


def observed(random, hidden):
    """Columns that follow a few hidden quantities, as sizes, ratios, counts and flags do: in curves."""
    (n, h), d = hidden.shape, count(random, max(4, hidden.shape[1]), 60)
    hidden = (hidden - hidden.mean(axis=0)) / hidden.std(axis=0).mean()
    fading = between(random, 1, 4) ** -np.linspace(0, 1, h)[:, None]

    def mixed():
        weights = random.normal(size=(h, d)) * random.exponential(size=(h, d)) * fading
        return hidden @ weights / np.linalg.norm(weights, axis=0)

    first, second, bend = mixed(), mixed(), between(random, 0.1, 1) * random.random(d)
    bent = np.choose(random.integers(3, size=d), [first * second, abs(second), np.sin(1.5 * second)])
    noise = between(random, 0.05, 0.7) * 3 ** random.uniform(-1, 0.7, d)
    noise = noise * np.exp(random.uniform(0, 0.5) * mixed()[:, :1])  # the large vary more
    x = first + bend * bent + noise * random.standard_t(between(random, 4, 30), (n, d))
    forms = [
        lambda z: z,
        lambda z: np.exp(np.minimum(z, 4) * random.uniform(0.1, 0.6)),
        lambda z: np.tanh(z * random.uniform(0.4, 1)),
        lambda z: np.maximum(z, random.uniform(-1, 0.7)),
        lambda z: np.clip(np.round(z * random.uniform(0.7, 2)), -2, 4),
        lambda z: (z > random.uniform(0, 1)) * 1.0,
    ]
    kinds = random.choice(len(forms), d, p=random.dirichlet([2, 1.5, 0.4, 0.3, 0.3, 0.3]))
    return np.column_stack([forms[kind](z) for kind, z in zip(kinds, (x / x.std(axis=0)).T, strict=True)])


@family(8)
def continuum(random):
    """No gaps, and nothing Gaussian either."""
    n, h = count(random, 120, 4_000), count(random, 2, 8)
    hidden = [random.normal(size=(n, h)), random.random((n, h)), random.gamma(3, size=(n, h))]
    return observed(random, hidden[random.integers(3)]), np.zeros(n, int)


@family(10)
def specimens(random):
    """Kinds that differ in their hidden quantities, and mostly overlap."""
    k, h = count(random, 2, 10), count(random, 2, 8)
    x, labels = cloud(random, k, h, between(random, 2.8, 6.5), 4, 2, 2, 1.6, rows=(40, 330))
    return observed(random, x), labels


@family(2)
def strewn(random):
    """Narrow and wide Gaussians at random in a plane, some within others."""
    k, n = count(random, 3, 12), count(random, 80, 400)
    centres = packed(random, np.full(k, between(random, 0.7, 1.6)), 2, 2)
    spreads = between(random, 1.5, 3) ** random.uniform(-1.5, 0.3, (k, 1)) * random.uniform(0.3, 1, (k, 2))
    return joined(
        [c + turned(random, random.normal(size=(n, 2)) * s) for c, s in zip(centres, spreads, strict=True)]
    )


@family(1)
def graded(random):
    """Slabs side by side, each of which thins out from one end to the other."""
    k, n = count(random, 2, 4), count(random, 200, 900)
    length, gap = between(random, 0.7, 3), between(random, 2, 6) / np.sqrt(n)
    parts = []
    for j in range(k):
        x = random.random((n, 2)) ** random.uniform(1, 1.7, 2)
        x = np.where(random.random(2) < 0.5, x, 1 - x)
        parts.append((x + np.array([j * (1 + gap * np.sqrt(length)), 0])) * [1, length])
    return joined(parts)


@family(2)
def strokes_and_spots(random):
    """Thin straight strokes that meet and cross, and tight spots where some of them end."""
    ends, n = packed(random, np.ones(count(random, 3, 5)), 2, 2), count(random, 80, 400)
    pairs = random.permutation(np.transpose(np.triu_indices(len(ends), 1)))[: count(random, 2, 6)]
    width, spots = between(random, 0.008, 0.05), ends[random.random(len(ends)) < random.choice([0, 0.5, 1])]
    parts = [along(random, ends[pair], n, width, random.random() < 0.5) for pair in pairs]
    return joined(
        [*parts, *(spot + random.normal(size=(n, 2)) * width * between(random, 2, 6) for spot in spots)]
    )


@family(3)
def dotted(random):
    """Rings and spirals of so few rows that the gaps along a curve rival those between curves."""
    k, turns, share = count(random, 2, 3), random.uniform(1, 3.5), random.uniform(0.45, 0.9)
    radii = np.linspace(1.5, 1.5 + turns * k, 300)
    spirals = [arc(start, start + 2 * np.pi * turns, radii) for start in 2 * np.pi * np.arange(k) / k]
    x, labels = bands(
        random,
        spirals if random.random() < 0.7 else [arc(0, 2 * np.pi, 1 + j) for j in range(k + 1)],
        1,
        (100, 200),
    )
    kept = random.random(len(x)) < share
    return x[kept], labels[kept]


@family(2)
def tiles(random):
    """Evenly filled shapes made of squares. They may touch at a corner, but share no side."""
    board = np.full((count(random, 4, 9) + 2,) * 2, -1)
    for label in range(count(random, 3, 8)):
        place = random.integers(1, len(board) - 1, 2)
        for _ in range(count(random, 1, 30)):
            cells = board[*(place + np.array([[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0]])).T]
            if np.isin(cells, [-1, label]).all():
                board[*place], last = label, place
            elif label not in board:
                break
            place = np.clip(last + random.permutation([0, random.choice([-1, 1])]), 1, len(board) - 2)
    cells = np.repeat(np.argwhere(board >= 0), count(random, 50, 200), axis=0)
    return cells + random.random(cells.shape), np.unique(board[*cells.T], return_inverse=True)[1]


@family(3)
def relatives(random):
    """A few kinds in correlated columns, of which some overlap and the others are far off."""
    k, d = count(random, 3, 6), count(random, 2, 8)
    x, labels = cloud(random, k, d, random.uniform(3, 4.5), 2.5, 1.4, 1.5, 1.25, rows=(25, 250))
    apart = labels >= random.integers(2, k)
    x[apart] += ball(random, 1, d, 1) * between(random, 5, 14)
    return turned(random, x * between(random, 1, 2.5) ** random.uniform(-1, 1, d)), labels
