"""The subset of Python in which kernels are written once, for both devices. Import it as `kl`.

Values in an element function are of these kinds:

* scalars, always `int` (64 bits), `float` (64 bits) or `bool`;
* a `Pointer` to a contiguous array: `p[i]`, `p[i] = x` and `p + offset`;
* `Lanes`, 32 values side by side: SIMD registers on the CPU, one value a thread of a warp on the
  GPU. A scalar beside them takes their type; two `Lanes` must already have the same type;
* a `Record` in memory, whose fields are read and assigned by name;
* what a kernel is compiled for: `Fixed` integers, element functions and records' layouts;
* named tuples of these.

`syntax.py` checks a function, and `primitives.py` defines each primitive in NumPy.
docs/how-to/kernels.md is the reference.
"""

from .markers import (
    LANES,
    Fixed,
    Kernel,
    Lanes,
    Pointer,
    Record,
    Scope,
    element,
    kernel,
    routine,
    subroutine,
    tuned_for_cuda,
)
from .primitives import (
    add_pairs,
    add_products,
    append,
    as_lanes,
    as_leader,
    as_records,
    ballot,
    block_max,
    block_sum,
    block_sync,
    cast,
    float_bits,
    from_bits,
    from_first_lane,
    gather,
    lane_index,
    lane_max,
    lane_sum,
    lanes,
    leader,
    load,
    local,
    lookup,
    prefetch,
    scatter,
    spread,
    store,
    tally,
    unballot,
    where,
)
from .records import field_of, layout

__all__ = [
    "LANES", "Fixed", "Kernel", "Lanes", "Pointer", "Record", "Scope", "add_pairs", "add_products",
    "append", "as_lanes", "as_leader", "as_records", "ballot", "block_max", "block_sum",
    "block_sync", "cast", "element", "field_of", "float_bits", "from_bits", "from_first_lane",
    "gather", "kernel", "lane_index", "lane_max", "lane_sum", "lanes", "layout", "leader", "load",
    "local", "lookup", "prefetch", "routine", "scatter", "spread", "store", "subroutine", "tally",
    "tuned_for_cuda", "unballot", "where",
]  # fmt: skip
