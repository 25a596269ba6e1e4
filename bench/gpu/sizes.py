"""The sizes at which the bars stand, and tiny ones for a rehearsal."""

from typing import NamedTuple

from gpuoutlier.selfcheck import problems


class Sizes(NamedTuple):
    copied_bytes: int
    scenes: dict  # name -> shape, bands, dtype
    frames: tuple
    mask_side: int
    footprints: dict
    points: int
    homographies: tuple
    tables: dict


FULL = Sizes(
    copied_bytes=1 << 31,
    scenes={
        "8-bit grey": ((32_768, 32_768), 1, "uint8"),
        "4-band 16-bit": ((32_768, 32_768), 4, "uint16"),
    },
    frames=((256, 1080, 1920), 3),
    mask_side=16_384,
    footprints={"5 x 5": 5, "51 x 51": 51},
    points=100_000_000,
    homographies=(10_000, 1000),
    tables={"mcd_batch": (100_000, 30, 3), "mcd": (10_000_000, 10)},
)
# These keep to few band and column counts, since each is compiled anew.
TINY = Sizes(
    copied_bytes=1 << 12,
    scenes={"8-bit grey": ((64, 80), 1, "uint8"), "4-band 16-bit": ((64, 64), 3, "uint8")},
    frames=((2, 64, 64), 3),
    mask_side=70,
    footprints={"5 x 5": 5, "51 x 51": 7},
    points=400,
    homographies=(1, 80),
    tables={"mcd_batch": (2, 30, 3), "mcd": (40, 3)},
)


class Ladder(NamedTuple):
    unit: str
    make: object  # (xp, size) -> Problem
    rungs: tuple
    tiny: int


def _powers(first, last, base=4):
    return tuple(base**power for power in range(first, last + 1))


def _one_table(xp, rows):
    tiny = TINY.tables["mcd"]
    return problems.tables(xp, tiny if rows == tiny[0] else (rows, 10))


LADDERS = {
    "detect_changes, grey": Ladder(
        "pixels a side", lambda xp, side: problems.changes(xp, (side, side)), _powers(8, 14, 2), 64
    ),
    "detect_changes, RGB": Ladder(
        "pixels a side", lambda xp, n: problems.changes(xp, (n, n), 3), _powers(8, 14, 2), 64
    ),
    "opening 5 x 5": Ladder(
        "pixels a side", lambda xp, side: problems.opening(xp, side, 5), _powers(8, 14, 2), 40
    ),
    "polyfit": Ladder("points", problems.polynomial, _powers(6, 13), 200),
    "ransac, plane": Ladder("points", problems.plane, _powers(5, 13), 400),
    "ransac_batch, homography": Ladder(
        "problems of 1,000 matches", problems.homographies, _powers(0, 6), 1
    ),
    "segment, plane": Ladder("points", problems.segments, _powers(6, 10), 60),
    "mcd": Ladder("rows of 10 columns", _one_table, _powers(5, 11), TINY.tables["mcd"][0]),
    "mcd_batch": Ladder(
        "tables of 30 x 3", lambda xp, count: problems.tables(xp, (count, 30, 3)), _powers(2, 8), 2
    ),
    "estimate_normals": Ladder("points", problems.normals, _powers(5, 10), 40),
}
