"""How many rounds the search needs, and how many rows it must look at in each."""

import math
from typing import NamedTuple

from ...backend import language as kl
from .. import tuning
from ..model import ModelSpec
from .evidence import credit
from .samplers import AUTO, RANKED_SHARE, UNIFORM, UNIFORM_SHARE

MOST_SCREENED = 1024


class Plan(NamedTuple):
    threshold: float  # in the data's units; 0 for none
    neg_log_miss: float  # minus the log of the chance of missing the model
    max_trials: int
    sampler: int
    seed: int
    inside: int  # whether to look for a thinner model inside the winner


@kl.routine
def share_to_beat(spec: ModelSpec, plan: Plan, state: kl.Record, best: kl.Record) -> float:
    """The least share of the rows that a better model would hold; 0 if anything is better."""
    count = state.count
    if plan.threshold > 0:
        return best.support / count
    if best.score < state.least_score:
        return 0.0
    if spec.matches != 0 and best.width <= tuning.THIN and state.is_retry == 0:
        return best.nearby / count  # Its own width holds only the core of its inliers.
    # A sharper model could match a dull one's evidence with fewer rows.
    rows = max(
        best.score / (2 * spec.residuals),
        best.support * math.sqrt(credit(best.width)) / 2,
    )
    return min(rows, best.support) / count


@kl.routine
def rounds_wanted(spec: ModelSpec, plan: Plan, state: kl.Record, best: kl.Record) -> float:
    if state.depth > 0:
        return 16.0 if spec.sample_size <= 3 else 6.0
    count = state.count
    rows = max(share_to_beat(spec, plan, state, best) * count, spec.sample_size + 1.0)
    clean = 1.0
    for k in range(spec.sample_size):
        clean *= (rows - k) / (count - k)
    rounds = plan.neg_log_miss / (kl.LANES * clean)
    if state.scored != 0 and best.clean > 0 and share_to_beat(spec, plan, state, best) > 0:
        rounds = min(rounds, plan.neg_log_miss / (kl.LANES * RANKED_SHARE * best.clean))
    if spec.columns > spec.width:  # Normals are rough, so most clean samples still miss.
        rounds *= 16
    if plan.sampler == AUTO:
        rounds /= UNIFORM_SHARE
    elif plan.sampler != UNIFORM:
        rounds = max(rounds, plan.neg_log_miss * count / rows)
    return max(rounds, float(tuning.LEAST_ROUNDS))


@kl.element
def rows_to_screen(
    spec: ModelSpec, plan: Plan, state: kl.Record, best: kl.Record, rounds: int
) -> int:
    """Enough to hold several inliers of any model that is worth finding and could be by now."""
    if state.depth > 0:
        rows = 1024 / spec.sample_size * state.count / best.support
        return int(min(rows, min(state.count, float(MOST_SCREENED))))
    reachable = math.exp(-math.log(kl.LANES * (rounds + 8.0)) / spec.sample_size)
    if plan.sampler != UNIFORM:  # Neighbours give away smaller models.
        reachable /= 2
    share = max(share_to_beat(spec, plan, state, best), reachable)
    rows = max(32 / (spec.residuals + 1) / share, 48.0)
    return int(min(rows, min(state.count, float(MOST_SCREENED))))
