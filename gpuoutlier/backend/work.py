"""The kinds of work that jobs are made of, and what each is expected to cost.

These are estimates: the GPU's come from counts of its machine code, not from a card.
`gpuoutlier info --check` measures them for one machine, and `"auto"` then uses those.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Work:
    name: str
    kernel: str  # which shows whether its kernels have been compiled
    compiling: float  # seconds
    cpu_call: float  # seconds of the smallest call
    gpu_call: float  # and on a GPU: its launches, waits and serial steps
    core: float  # nanoseconds of a core, for each unit
    instructions: float  # of warps, for each unit
    doubles: float  # those of them that are float64
    returned: float = 0.1  # bytes of the result, for each of the input
    is_serial: bool = False  # whether it takes one core, or one block


type Job = Mapping[Work, float]  # how many units of each. The last sets the time of the call.

# A unit is a pixel of a grey pair, or such a pair.
PIXELS = Work("changes", "measure_cells", 4, 1.5e-3, 2.5e-3, 2.2, 5.5, 0)
PAIRS = Work("changes, batch", "fit_pair", 7, 1e-3, 4e-3, 1.8e6, 5.5e6, 4.3e5)
RERUN = Work("changes, Rerun", "solve_step", 4, 1.5e-3, 2e-3, 2.5, 8, 0.8)
ALIGNMENT = Work("changes, aligned", "match_tiles", 4, 6e-3, 8e-3, 2.5, 10, 0.5)
MORPHOLOGY = Work("opening", "unite", 1, 3e-5, 3e-4, 0.35, 0.6, 0, returned=1)
# A unit is an observation, times the square of the number of columns.
POLYFIT = Work("polyfit", "sum_products", 1, 2e-4, 4e-4, 0.1, 0.16, 0.043, returned=0)
# A unit is a row, or a problem with samples of four rows.
ROWS = Work("ransac", "judge_rows", 2, 3e-4, 1.5e-3, 4, 6, 0.8)
PROBLEMS = Work("ransac, batch", "refine", 10, 3e-4, 2.5e-3, 2e5, 4e5, 1.1e5)
SEGMENTS = Work("segment", "grow", 13, 2.5e-2, 5e-2, 60, 20, 2.5)
TERRAIN = Work("find_ground", "search", 12, 1e-2, 0.15, 5000, 5000, 1000, returned=0.7)
NORMALS = Work("estimate_normals", "fit_planes", 3, 1e-3, 6e-3, 3300, 5500, 550, returned=1)
STRAYS = Work("find_strays", "find_nearest", 2, 5e-4, 4e-3, 1500, 2500, 150, returned=0.4)
# A unit is a row times (columns + 3) squared; in a search, times each 250 starts as well.
TABLE_ROWS = Work("mcd", "measure_rows", 3, 1.5e-3, 3e-3, 2.5, 1.4, 0.4)
SHORT_TABLES = Work("mcd, short tables", "search_short", 2, 1.5e-3, 2.5e-3, 55, 95, 21)
TABLES = Work("mcd, long tables", "converge", 5, 3e-3, 8e-3, 170, 1700, 190)
# A unit is the cube of the columns.
WIDE_TABLES = Work("mcd, wide", "eliminate", 2, 2.5e-2, 4e-2, 25, 140, 17, is_serial=True)
