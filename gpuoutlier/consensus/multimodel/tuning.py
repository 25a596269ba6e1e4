"""The numbers of `segment` that were chosen on data. `python -m bench.segment_tuning` refits them.

Lengths are in the frame, and prices in log-likelihood.
"""

from typing import NamedTuple

from ..model import Model


class Scale(NamedTuple):
    """How clutter is judged in neighbourhoods of one size."""

    # The width, in radii, over which it is taken to be flat. That is more than geometry says,
    # since a structure shrinks its own neighbourhoods.
    across: float
    widest: float  # radius. In sparser clutter, a poor fit would look as sharp as a true one.
    row_price: float  # for each row of a new structure that is thick for its neighbourhoods
    lopsided: float = 0.0  # how much a radius shrinks if the neighbours lie to one side
    toll: float = 0.0  # times freedom squared, on top of a structure's price once all are found
    slender: float = 0.0  # the least median step between neighbours in a structure, over its noise


class Flanks(NamedTuple):
    """How a curve in the plane must stand out from its sides."""

    contrast: float = 0.0  # its least density, in that of the denser side; 0 for no test
    evidence: float = 0.0  # for that, as a log-likelihood ratio


class Tuning(NamedTuple):
    narrow: Scale
    wide: Scale | None = None
    flanks: Flanks = Flanks()
    price: float = 0.8  # of a structure, times (freedom + 1) ln n
    merge_price: float = 0.7  # that each row of the smaller of two structures may lose
    finest: float = 0.002  # noise, in usual radii
    evened: float = 0.02  # the same, in the last steps
    seed_steps: int = 4  # of EM, on a model from one neighbourhood
    last_steps: int = 5  # on all the structures together
    revisit: float = 1.0  # the odds of a seed at an explained row; an unexplained one has 1 more


TUNINGS = {
    "points": Tuning(
        Scale(2.35, 0.2, 0.7, toll=1.5),
        Scale(2.2, 0.5, 0.3, lopsided=3.5, toll=1.0, slender=3.3),
        Flanks(1.5, 3.0),
        seed_steps=12,
    ),
    # Planes have more ways to cut a chance slice from clutter. A scanner's rows and steps of depth
    # are exact planes, which must not outshine true ones.
    "clouds": Tuning(
        Scale(1.5, 0.2, 0.7),
        merge_price=2.0,
        finest=0.02,
        seed_steps=12,
        last_steps=2,
        revisit=1e-9,
    ),
    "transforms": Tuning(Scale(2.7, 0.2, 0.7), merge_price=0.3, last_steps=15),
    "motions": Tuning(Scale(1.77, 0.2, 0.7), merge_price=0.3, last_steps=15),
}


def tuning_for(model: Model) -> Tuning:
    if model.matches:
        return TUNINGS["transforms" if model.residuals > 1 else "motions"]
    return TUNINGS["clouds" if model.dimension == 3 else "points"]
