"""Seeded pairs with known changes: photographs, drawings, scans, elevation, radar and fields."""

import cv2
import numpy as np


def _between(rng, low, high):
    """Even on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(rng, shape, grain):
    """Smooth noise of deviation 1, with blobs about `grain` pixels wide."""
    coarse = rng.standard_normal([int(side / grain) + 3 for side in shape], np.float32)
    size = [round(side * grain) for side in coarse.shape]
    field = cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]
    return (field - field.mean()) / (field.std() + 1e-9)


def _shape(rng, shape, share):
    """A box, an ellipse or a blob with about that share of the area."""
    side, stretch = (share * shape[0] * shape[1]) ** 0.5, _between(rng, 0.6, 1.7)
    stretch *= rng.choice([1, 4, 0.25], p=[0.9, 0.05, 0.05])
    size = np.clip([side * stretch, side / stretch], 3, shape).astype(int)
    corner = rng.integers(0, np.subtract(shape, size) + 1) * (rng.random(2) > 0.1)
    down, across = (2 * (np.arange(shape[k]) - corner[k] + 0.5) / size[k] - 1 for k in range(2))
    if rng.random() < 0.5:
        return np.maximum(abs(down)[:, None], abs(across)) < 1
    ragged = rng.choice([0, 0.2]) * smooth_field(rng, shape, max(side / 3, 2))
    return np.hypot(down[:, None], across) < 1.1 + ragged


def _track(rng, shape):
    """A road or a scratch."""
    ends, track = rng.integers(0, shape[::-1], (2, 2)).tolist(), np.zeros(shape, np.uint8)
    return cv2.line(track, *ends, 1, int(rng.integers(2, 4))) > 0


def _shapes(rng, shape):
    """Less than half of the scene in all."""
    if rng.random() < 0.25:
        return []
    shares = [_between(rng, 5e-4, 0.05) for _ in range(rng.integers(1, 4))]
    if rng.random() < 0.45:
        shares = [rng.uniform(0.05, 0.5), *shares[1:]]
    areas = [_shape(rng, shape, share) for share in shares]
    return areas if np.any(areas, axis=0).mean() < 0.47 else areas[1:]


def textured_field(rng, shape, kind):
    if kind == "smooth":
        return smooth_field(rng, shape, _between(rng, 3, 60))
    if kind == "rough":
        slope = rng.uniform(0.1, 0.8)
        layer = sum(grain**slope * smooth_field(rng, shape, grain) for grain in (1.5, 4, 12, 40))
        return layer / layer.std()
    if kind == "white":
        return rng.uniform(-1.7, 1.7, shape)
    side = rng.integers(8, 40)
    patches = rng.uniform(-1.7, 1.7, [n // side + 1 for n in shape])
    return patches.repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]]


def _scene(rng, shape, bands, kind=None):
    """From 0 to 255."""
    kinds = {"smooth": 0.3, "rough": 0.25, "white": 0.1, "patches": 0.2, "drawing": 0.15}
    kind = kind or rng.choice(list(kinds), p=list(kinds.values()))
    if kind == "drawing":
        scene = np.full((*shape, bands), rng.uniform(60, 245), np.float32)
        for _ in range(rng.choice([0, 1, 5, 25])):
            scene[_shape(rng, shape, _between(rng, 0.002, 0.05))] = rng.uniform(5, 230, bands)
        return scene
    common = rng.choice([0, 0.7, 0.95])
    layers = np.dstack([textured_field(rng, shape, kind) for _ in range(bands + 1)])
    scene = common * layers[..., :1] + (1 - common**2) ** 0.5 * layers[..., 1:]
    scene = rng.uniform(100, 140) + rng.uniform(15, 45) * scene
    if rng.random() < 0.2:
        scene[~_shape(rng, shape, rng.uniform(0.1, 0.6))] = rng.uniform(40, 220)
    return np.clip(scene, 3, 252).astype(np.float32)


def _moved(image, shift, stretch=(0, 0)):
    """`stretch` is the further shift at the far side."""
    size = image.shape[1::-1]
    move = np.column_stack([np.diag(1 + np.divide(stretch, size)), shift])
    moved = cv2.warpAffine(np.float32(image), move, size, borderMode=cv2.BORDER_REPLICATE)
    return moved.reshape(image.shape)


def _blurred(image, sigma):
    return cv2.GaussianBlur(np.float32(image), (0, 0), sigma).reshape(image.shape)


def _jpeg(image, quality):
    options = [cv2.IMWRITE_JPEG_QUALITY, int(quality)]
    coded = cv2.imencode(".jpg", image.astype(np.uint8), options)[1]
    return cv2.imdecode(coded, cv2.IMREAD_UNCHANGED).reshape(image.shape)


def _shot(rng, scene, noise):
    return np.clip(scene + rng.normal(0, noise, scene.shape), 0, 255).round()


def _with_objects(rng, scene, faintest):
    shape, bands = scene.shape[:2], scene.shape[2]
    after, truth = scene.astype(np.float32), np.zeros(shape, bool)
    for area in [_track(rng, shape)] if rng.random() < 0.05 else _shapes(rng, shape):
        if rng.random() < 0.6:
            signs = rng.choice([-1, 1], bands if rng.random() < 0.3 else 1)
            if rng.random() < 0.2:  # speckled, like rust or gravel
                signs = 2 * signs * (rng.random((*shape, 1)) < rng.uniform(0.55, 0.8))
            changed = scene + signs * _between(rng, faintest, max(70, 2 * faintest))
        else:
            pattern = rng.choice([0, 25]) * smooth_field(rng, shape, 4)[..., None]
            changed = rng.uniform(0, 255, bands) + pattern
        changed = np.clip(changed, 0, 255)
        if np.median(abs(changed - scene)[area].max(axis=1)) >= faintest:
            after[area], truth = changed[area], truth | area
    return after, truth


def _exposed(rng, scene):
    shape, bands = scene.shape[:2], scene.shape[2]
    if rng.random() < 0.4:
        scene = 255 * (scene / 255) ** _between(rng, 0.45, 2.2)
    if rng.random() < 0.7:
        gain = _between(rng, 0.5, 1.4) * rng.uniform(0.93, 1.07, bands)
        scene = gain * scene + rng.choice([0, rng.uniform(0, 25)])
    if rng.random() < 0.2:
        down, across = np.linspace(-1, 1, shape[0])[:, None], np.linspace(-1, 1, shape[1])
        a, b, c = rng.uniform(-0.18, 0.18, 3)
        scene = scene * (1 + a * down + b * across - abs(c) * (down**2 + across**2) / 2)[..., None]
    return scene


def photograph(rng, shape, scene=None):
    """Two exposures of a scene, synthetic unless given, with the faults of a fixed camera."""
    if scene is None:
        scene = _scene(rng, shape, rng.choice([1, 3, 6], p=[0.45, 0.45, 0.1]))
    bands, noise = scene.shape[2], _between(rng, 0.3, 5) * (rng.random() > 0.12)
    shaken, compressed = rng.random() < 0.2, rng.random() < 0.15 and bands <= 3
    after, truth = _with_objects(rng, scene, max(3 * noise, 4, 18 * (shaken or compressed)))
    after = _exposed(rng, _moved(after, shaken * rng.uniform(-0.8, 0.8, 2)))
    power = rng.choice([0, 0, 0.5, 1])
    pair = [x + noise * (x / 128) ** power * rng.standard_normal(x.shape) for x in (scene, after)]
    if rng.random() < 0.06:  # hot pixels
        pair[1][rng.random(truth.shape) < 0.002] = rng.choice([255, 1e4])
    if compressed or rng.random() < 0.75:
        pair = [np.clip(one, 0, 255).round() for one in pair]
    if compressed:
        pair[1] = _jpeg(pair[1], rng.uniform(40, 95))
    if bands == 3 and rng.random() < 0.08:
        pair[0] = pair[0] @ rng.dirichlet([3, 3, 3])[:, None]
    return *pair, truth


def drawing(rng, shape):
    """A graphic with no noise at all, against its JPEG."""
    scene = _scene(rng, shape, rng.choice([1, 3, 3]), "drawing").round()
    after, truth = _with_objects(rng, scene, 30)
    return scene, _jpeg(after, rng.uniform(40, 95)), truth


def upstaged(rng, shape):
    """Small faint marks beside a large and glaring object, which is itself not labelled."""
    scene, noise = _scene(rng, shape, rng.choice([1, 3, 3])), _between(rng, 0.7, 4)
    after, truth = scene.copy(), np.zeros(shape)
    for _ in range(rng.integers(1, 5)):
        mark = _shape(rng, shape, _between(rng, 50, 600) / truth.size) & (truth == 0)
        away_from_clipping = 1 if scene[mark].sum() < 128 * scene[mark].size else -1
        after[mark] += noise * _between(rng, 5, 15) * away_from_clipping
        truth[mark] = 1
    large = _shape(rng, shape, rng.uniform(0.05, 0.35))
    after[large], truth[large] = rng.choice([0, 20, 235, 255], scene.shape[2]), 128 / 255
    return _shot(rng, scene, noise), _shot(rng, after * rng.uniform(0.7, 1.1), noise), truth


def crowded(rng, shape):
    """Nearly half of the scene is brighter or darker, yet keeps its detail."""
    scene, noise = 40 + 0.6 * _scene(rng, shape, rng.choice([1, 3])), _between(rng, 0.5, 3)
    truth = _shape(rng, shape, rng.uniform(0.3, 0.48))
    while truth.mean() > 0.47:
        truth = _shape(rng, shape, 0.4)
    step = rng.choice([-0.6, 1]) * _between(rng, 6 * noise, 60) * truth[..., None]
    after = 200 * (scene / 200) ** rng.choice([1, _between(rng, 0.5, 2)]) * rng.uniform(0.6, 1)
    return _shot(rng, scene + step, noise), _shot(rng, after, noise), truth


def bracket(rng, shape, scene=None):
    """Several stops apart, so that one is nearly black in places and the other is clipped."""
    scene = _scene(rng, shape, 3) if scene is None else scene
    shape, contrast, pair = scene.shape[:2], rng.uniform(2.2, 4), []
    light = (scene / 255.0) ** contrast * 2 ** (contrast - 2.2)
    for stops in rng.uniform(0.5, 2.5, 2) * (-1, 1):
        exposed = light * 2**stops * rng.uniform(0.85, 1.15, scene.shape[2])
        exposed += rng.choice([0, 0.08]) * _blurred(exposed, 25)  # glare
        exposed = np.minimum(exposed, 1) ** (1 / rng.uniform(1.6, 2.6))
        exposed += rng.uniform(0, 0.12) * -np.sin(2 * np.pi * exposed)  # the camera's tone curve
        grey = exposed.mean(axis=2, keepdims=True)
        exposed = grey + rng.uniform(0.8, 1.3) * (exposed - grey)
        exposed = _moved(exposed, rng.choice([0, 0.4]) * rng.normal(size=2))
        pair.append(_jpeg(_shot(rng, 255 * exposed, rng.uniform(0.5, 2)), rng.uniform(70, 98)))
    return *pair, np.zeros(shape, bool)


def relit(rng, shape, scene):
    """Under a flash or another sun: patches of light and shade, which keep the detail."""
    shape, bands = scene.shape[:2], scene.shape[2]
    shade = smooth_field(rng, shape, _between(rng, 20, 80)) > rng.uniform(-1, 1)
    light = rng.uniform(0, 2) * _blurred(shade - shade.mean(), rng.uniform(1, 5))
    light += rng.uniform(0.3, 1) * smooth_field(rng, shape, _between(rng, 25, 120))
    light = rng.uniform(0.15, 0.5) * light[..., None] * rng.normal(1, 0.25, bands)
    after = 255 * (scene / 255) ** rng.uniform(0.7, 1.3) * np.exp(light)
    after = _moved(after * rng.uniform(0.8, 1.3, bands), rng.normal(0, 0.5, 2))
    return *(_shot(rng, one, rng.uniform(1, 4)) for one in (scene, after)), np.zeros(shape, bool)


def scan(rng, shape):
    """Two levels, with outlines that are a pixel or two off, and small defects."""
    drawing = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(3, 25)):
        start, step = rng.integers(0, shape[::-1]), rng.integers(-1, 2, 2) * rng.integers(30, 200)
        width = int(rng.integers(4, 16))
        aside = np.sign(step[::-1]) * (1, -1) * 2 * width
        for track in range(rng.choice([1, 1, 5])):
            ends = (start + track * aside).tolist(), (start + track * aside + step).tolist()
            cv2.line(drawing, *ends, 1, width)
        cv2.circle(drawing, start.tolist(), int(rng.integers(4, 22)), 1, -1)
    if rng.random() < 0.25:  # a map rather than a circuit
        drawing = np.uint8(smooth_field(rng, shape, _between(rng, 8, 40)) > rng.uniform(0, 1))
    spots, error = np.zeros(shape, bool), rng.choice([0, 0.5, 1, 1.3, 1.8])
    for _ in range(rng.integers(0, 3)):
        spots |= _shape(rng, shape, _between(rng, 25, 250) / drawing.size)
    # Most defects are bites, spurs and breaks, which lie on an outline.
    outline = np.argwhere(cv2.morphologyEx(drawing, cv2.MORPH_GRADIENT, None).T)
    for centre in rng.permutation(outline)[: rng.integers(0, 7)].tolist():
        spots |= cv2.circle(np.zeros_like(drawing), centre, int(rng.integers(4, 8)), 1, -1) > 0
    marked = np.where(
        spots, smooth_field(rng, shape, 60) > 0 if rng.random() < 0.7 else 1 - drawing, drawing
    )
    inverted, compressed, pair = rng.random() < 0.5, error and rng.random() < 0.7, []
    shift = error * rng.uniform(-1, 1, 2)
    stretch = rng.uniform(-7, 7, 2) * (error > 0 and rng.random() < 0.35)
    board, defects = (_moved(one, shift, stretch) for one in (marked, marked != drawing))
    for one in (drawing, board):
        level = 0.5 + error * (rng.uniform(-0.1, 0.1) + 0.04 * smooth_field(rng, shape, 3))
        pair.append((_blurred(one, 1.2) > level) ^ inverted)
    truth = (defects > 0.5) & (pair[0] != pair[1])
    pair = [255.0 * one[..., None] for one in pair]
    return *(_jpeg(one, 92) if compressed else one for one in pair), truth


def elevation(rng, shape):
    """Ground that moves by little beside its relief, often where it is highest or lowest."""
    land = smooth_field(rng, shape, _between(rng, 15, 90)) + rng.choice([0, 0.05]) * smooth_field(
        rng, shape, 5
    )
    noise, areas = _between(rng, 5e-4, 0.03), _shapes(rng, shape)
    if areas and rng.random() < 0.6:
        height = land * rng.choice([-1, 1])
        areas = [height > np.quantile(height, 1 - _between(rng, 0.01, 0.3))]
    after, truth = land + rng.choice([0, rng.normal(0, 0.1)]), np.zeros(shape, bool)
    for area in areas:
        after += (area & ~truth) * noise * rng.choice([-1, 1]) * _between(rng, 4, 60)
        truth |= area
    datum = rng.choice([0, rng.uniform(3, 20)])
    pair = (100 * (datum + one + rng.normal(0, noise, shape))[..., None] for one in (land, after))
    return *pair, truth


def radar(rng, shape):
    """Speckle of a few looks, as amplitude, power or decibels."""
    kind, looks = rng.choice(["smooth", "rough", "patches"]), rng.choice([1, 1, 2, 4, 10])
    ground = np.exp(rng.uniform(-3, 4) + rng.uniform(0.1, 1.1) * textured_field(rng, shape, kind))
    truth = np.zeros(shape, bool)
    season = rng.choice([0, rng.uniform(0.05, 0.3)])
    drift = season * textured_field(rng, shape, rng.choice(["rough", "patches"]))
    after = ground * _between(rng, 0.7, 1.4) * np.exp(drift)
    for area in _shapes(rng, shape):
        if area.sum() * looks > 400 and (area | truth).mean() < 0.35:
            after[area & ~truth] *= _between(rng, 3 + 8 * season, 15) ** rng.choice([-1, -1, 1])
            truth |= area
    scale = (np.sqrt, np.abs, lambda power: 10 * np.log10(power))[rng.integers(3)]
    pair = (scale(one * rng.gamma(looks, 1 / looks, shape))[..., None] for one in (ground, after))
    return *pair, truth


def _plots(rng, shape):
    """Each pixel's number."""
    ground = np.uint8(rng.random(shape) > _between(rng, 7e-4, 8e-3))
    ground[0, 0] = 0
    return cv2.distanceTransformWithLabels(ground, cv2.DIST_L1, 3)[1]


def flood(rng, shape):
    """Radar as it is delivered: land that varies with the season, lakes, and filtered speckle."""
    plots, height = _plots(rng, shape), smooth_field(rng, shape, _between(rng, 20, 80))
    height += rng.uniform(0, 0.4) * smooth_field(rng, shape, 7)
    if rng.random() < 0.5:
        height = 0.5 * height + smooth_field(rng, shape, _between(rng, 20, 80)) * rng.uniform(
            0, 0.3
        )
    lake = height < np.quantile(height, rng.choice([0, rng.uniform(0, 0.3)]))
    truth = ~lake & (height < np.quantile(height, lake.mean() + _between(rng, 0.02, 0.25)))
    relief = rng.uniform(1, 5) * textured_field(rng, shape, "rough")
    land = relief + rng.normal(0, rng.uniform(0.5, 3), plots.max() + 1)[plots]
    depth, season, looks = rng.uniform(7, 18), rng.uniform(0.3, 1.8), _between(rng, 1, 8)
    grain, wind, pair = rng.uniform(0.3, 1.2), rng.uniform(0, 2), []
    for wet in (lake, lake | truth):
        drift = rng.laplace(0, 0.5, plots.max() + 1)[plots] + 0.7 * smooth_field(rng, shape, 12)
        water = -depth + wind * (smooth_field(rng, shape, 30) + rng.normal())
        wetness = wet * np.where(truth, np.clip(1 + 0.2 * smooth_field(rng, shape, 10), 0.5, 1), 1)
        decibels = (1 - wetness) * (land + season * drift) + wetness * water + rng.normal(0, 0.7)
        pair.append(_blurred(10 ** (decibels / 10) * rng.gamma(looks, 1 / looks, shape), grain))
    form = rng.integers(3)
    if form == 1:
        pair = [np.clip(rng.uniform(0.9, 1.1) * 90 * np.sqrt(x), 0, 255).round() for x in pair]
    elif form == 2:
        pair = [np.clip(170 + 70 * np.log10(x), 0, 255).round() for x in pair]
    return *(one[..., None] for one in pair), truth


def fields(rng, shape):
    """Farmland in another season, or through another sensor, where something new has appeared."""
    plots = _plots(rng, shape)
    count, two_sensors, season = plots.max() + 1, rng.random() < 0.4, rng.uniform(0.15, 0.5)
    bands = rng.choice([1, 3], 2) if two_sensors else [rng.choice([1, 3, 3, 6])] * 2
    crops, colours = rng.integers(6, size=count), [rng.normal(0, 0.4, (6, n)) for n in bands]
    colours = [one + rng.normal(size=(6, 1)) for one in colours]
    colours[1] = colours[1] if two_sensors else colours[0] + 0.3 * colours[1]
    detail, shared, pair = textured_field(rng, shape, "rough"), rng.uniform(0, 0.8), []
    for colour, n in zip(colours, bands, strict=True):
        own = ((colour - colour.mean()) / colour.std())[crops]
        own += season * (rng.laplace(0, 0.7, (count, 1)) + rng.normal(0, 0.3, (count, n)))
        grain = (shared * detail + (1 - shared) * textured_field(rng, shape, "rough"))[..., None]
        pair.append(own[plots] + rng.uniform(0.2, 0.6) * grain + rng.normal(0, 0.1, (*shape, n)))
    areas = [_shape(rng, shape, _between(rng, 0.004, 0.08)) for _ in range(rng.integers(1, 5))]
    areas = [_track(rng, shape) for _ in range(rng.choice([0, 0, 3]))] + areas
    truth = np.any(areas[: rng.choice([3, 9])], axis=0)
    new = rng.choice([-1, 1]) * rng.uniform(2, 3.5) + rng.normal(0, 0.6, bands[1])
    new = new + rng.uniform(0.1, 0.6) * smooth_field(rng, shape, 3)[..., None]
    pair[1] = _moved(np.where(truth[..., None], new, pair[1]), rng.normal(0, 0.7, 2))
    return *(np.clip(120 + rng.uniform(25, 38) * _blurred(x, 0.7), 1, 254) for x in pair), truth
