"""The pairs that the decision is fitted to: real ones, variants of them, and synthetic ones."""

import functools
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tests.scenes import read_raster

from . import synthetic

FAMILIES = "aerial", "camera", "hetero", "inspection", "multispectral", "sar"
_PREFIXES = {"landsat": "multispectral", "sentinel2": "multispectral", "pcb": "inspection"}
# A source is a data set, a campaign or a place. All its pairs are left out together.
FOLDS = (
    ("szada", "pcb", "ottawa", "waving", "bracket kluki", "alaska"),
    (
        "beijing",
        "board caviar hall_monitor highway1 human",
        "gloucester toulouse",
        "francisco",
        "nochange_house",
    ),
    ("levir", "bottle", "france guyana", "campus", "memorial"),
    ("canoe lapse highway office", "sardinia mulargia", "sulzberger", "taizhou"),
    ("aguasclaras beihai cupertino nantes pisa rennes", "wenchuan", "flash"),
)
VARIANTS = 14
SYNTHETIC = {
    "photograph": 700,
    "crowded": 100,
    "drawing": 80,
    "upstaged": 120,
    "scan": 200,
    "radar": 200,
    "elevation": 80,
    "fields": 120,
    "flood": 120,
    "bracket": 20,
}
UPON_PHOTOGRAPHS = {"photograph": 4, "relit": 4, "bracket": 4}


class Pair(NamedTuple):
    kind: str  # a family of real pairs, "nochange", or a function of `synthetic`
    fold: int
    folder: Path | None
    seed: int  # 0 is a real pair as it was published
    source: str = ""

    @property
    def is_real(self):
        return self.kind in (*FAMILIES, "nochange")

    def images(self):
        """The two, as (height, width, bands), and 255 where changed, 0 where not, or 128."""
        rng = np.random.default_rng(
            [self.seed, *(self.kind + str(self.folder and self.folder.name)).encode()]
        )
        if self.is_real:
            published = _published(self.folder)
            return _variant(rng, self, *published) if self.seed else published
        shape, more = tuple(rng.integers(150 if self.kind == "scan" else 70, 300, 2)), []
        if self.folder:
            scene = _published(self.folder)[rng.integers(2)]
            more = [scene[_window(rng, scene.shape, rng.integers(150, 330, 2))]]
        *pair, truth = getattr(synthetic, self.kind)(rng, shape, *more)
        pair = pair[:: 1 if self.kind == "fields" else rng.choice([-1, 1])]
        return *map(np.float32, pair), np.uint8(np.round(255.0 * truth))


def all_pairs(data):
    pairs = []
    for folder in sorted([*data.glob("change/*/"), *data.glob("corpus/*/")], key=lambda f: f.name):
        prefix = folder.name.partition("_")[0]
        family = _PREFIXES.get(prefix, prefix)
        sources = [
            (fold, source) for fold, sources in enumerate(FOLDS) for source in sources
            if any(word in folder.name for word in source.split())
        ]  # fmt: skip
        if not sources:
            raise SystemExit(f"add the source of {folder.name} to FOLDS")
        fold, source = sources[0]
        pairs += [Pair(family, fold, folder, seed, source) for seed in range(VARIANTS)]
        if family in ("camera", "nochange"):
            for kind, count in UPON_PHOTOGRAPHS.items():
                pairs += [Pair(kind, fold, folder, seed) for seed in range(count)]
    for kind, count in SYNTHETIC.items():
        pairs += [Pair(kind, seed % len(FOLDS), None, seed) for seed in range(count)]
    return pairs


@functools.lru_cache(maxsize=2)
def _published(folder):
    reference, image, truth = (
        read_raster(next(folder.glob(f"{stem}.*"))).pixels.transpose(1, 2, 0)
        for stem in ("reference", "image", "truth")
    )
    return np.float32(reference), np.float32(image), truth[..., 0]


def _window(rng, shape, size):
    size = np.minimum(size, shape[:2]).astype(int)
    top, left = rng.integers(0, shape[:2] - size + 1)
    return np.s_[top : top + size[0], left : left + size[1]]


def resized(image, size):
    how = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR
    return np.dstack(
        [cv2.resize(band, size, interpolation=how) for band in np.moveaxis(image, 2, 0)]
    )


def _variant(rng, pair, u, v, truth):
    """A crop, perhaps at another scale, in fewer bands, with another response or more noise."""
    share, two_levels = np.mean(truth == 255), "pcb" in pair.folder.name
    for _ in range(20):
        crop = _window(rng, truth.shape, np.minimum(truth.shape, 520) * rng.uniform(0.55, 1, 2))
        if share == 0 or 0.4 * share < np.mean(truth[crop] == 255) < 0.4:
            break
    u, v, truth = u[crop], v[crop], truth[crop]
    if rng.random() < 0.35 and not two_levels:
        zoom = max(rng.choice([0.5, 0.7, 1.4]), 100 / min(truth.shape))
        size = int(zoom * truth.shape[1]), int(zoom * truth.shape[0])
        u, v = resized(u, size), resized(v, size)
        truth = cv2.resize(truth, size, interpolation=cv2.INTER_NEAREST_EXACT)
    if u.shape[2] > 3 and rng.random() < 0.5:
        usual = [[1, 2, 3], [1, 2, 3, 7], [1, 2, 3, 7, 11, 12]][rng.integers(3)]  # of Sentinel-2
        bands = usual if u.shape[2] == 13 else [0, 1, 2, 3]
        u, v = u[..., bands], v[..., bands]
    elif u.shape[2] == 3 and rng.random() < 0.15:
        u, v = u.mean(axis=2, keepdims=True), v.mean(axis=2, keepdims=True)
    if pair.kind in ("camera", "aerial", "hetero", "nochange") and rng.random() < 0.3:
        v = 255 * (v / 255) ** rng.uniform(0.75, 1.3) * rng.uniform(0.8, 1)
    elif pair.kind == "sar" and rng.random() < 0.2:
        power = rng.uniform(0.5, 2)
        u, v = u**power, v**power
    if rng.random() < 0.15 and not two_levels:
        noise = rng.uniform(0.02, 0.15)
        u, v = (x + noise * x.std(axis=(0, 1)) * rng.standard_normal(x.shape) for x in (u, v))
    # What is new is mostly in the image, but users also pass the two the other way round.
    return *map(np.float32, (v, u) if pair.seed % 6 == 0 else (u, v)), truth
