"""The records that RANSAC's kernels keep. Lengths are in the problem's frame unless noted."""

from typing import NamedTuple

import numpy as np

from ..backend import language as kl
from .limits import LIMIT_COUNT


class Layouts(NamedTuple):
    state: np.dtype  # of a problem
    report: np.dtype  # from a part of its search
    numbers: np.dtype  # a team's scratch
    structure: np.dtype  # one of several in a sample


def layouts_for(size: int, staged: int, free: int) -> Layouts:
    """What depends on the model comes last, so that most code is the same for every model.

    The scratch also serves the simpler model, so `staged` and `free` are the larger of the two.
    """
    candidate = kl.layout(
        score=float,
        width=float,  # at which it scores best
        support=float,  # the rows within that
        nearby=float,  # and within twice that
        clean=float,  # the chance that a ranked sample holds only a rival's inliers
        params=(float, size),
    )
    state = kl.layout(
        status=int,
        finite=int,  # usable rows seen; all of them, if the sample is complete
        complete=int,  # whether every distinct row is in the sample
        count=int,  # of the sample
        pitch=int,  # between its columns
        sample_at=int,
        scored=int,  # whether a column of ranks follows the others
        tied=int,  # whether any column has a step
        steps=(float, 3),  # between the levels of a column of tied values; 0 for none
        centre=(float, 6),  # of the frame, in the data's units
        scale=float,  # the frame's unit, in the data's
        source_scale=float,  # that of the source's columns; the same, unless they have their own
        precision=float,  # of the input
        limits=(float, LIMIT_COUNT),
        no_limits=(float, LIMIT_COUNT),
        least_score=float,  # that chance cannot explain
        depth=int,  # 0, or how many winners deep the search is looking for something thinner
        reach=float,  # over which clutter is spread
        crowd=float,  # its density there, as a share of the sample
        fair_share=float,  # of the winner's inliers, which something thinner must hold
        outline=float,  # the width of a winner that proved to be the whole scene; 0 if none
        rounds=int,  # done at this depth
        parts=int,  # that the search wants next; 0 when it is over
        record=float,  # the best score of a hypothesis before it was optimised
        solved=int,  # whether any sample gave a hypothesis
        trials=int,
        capped=int,
        threshold=float,  # in the data's units
        soft=float,  # the squared residual at which a row has half its weight in a refit
        sigma=float,  # in the data's units
        variance=float,  # by the MCD
        floors=(float, 6),  # least variances
        gate=kl.layout(centre=(float, 3), whitening=(float, 9)),  # makes a residual a distance
        doubt=int,
        is_retry=int,  # whether the search is for rows off a plane that the winner rests on
        best=candidate,
        simpler=(float, staged),  # the shape that it rests on
        outer=candidate,  # the winner that the search is inside of
    )
    numbers = kl.layout(
        staging=(float, kl.LANES * staged),
        variants=(float, kl.LANES * staged),
        current=candidate,
        trial=candidate,
        raw=(float, max(staged, 3)),
        sums=(float, (free + 1) * (free + 2) // 2),
        system=(float, (free + 1) * free),
    )
    structure = kl.layout(
        variance=float,
        size=float,
        gain=float,  # in log-likelihood, over the mixture as it stands
        worth=float,  # and over that mixture without the structures that this one replaces
        params=(float, size),
    )
    report = kl.layout(rounds=int, record=float, solved=int, best=candidate)
    return Layouts(state, report, numbers, structure)
