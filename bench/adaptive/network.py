"""Fits a network of one hidden layer so that each pair's kappa is high."""

from typing import NamedTuple

import numpy as np

_PAIRS_A_STEP, _ROWS_A_STEP = 48, 256
_SETTLED = 100  # log-odds


class Rows(NamedTuple):
    """Sampled places. The first two axes are the pair and the place."""

    features: np.ndarray
    changed: np.ndarray  # the share of its pair's area that a place stands for, if changed
    unchanged: np.ndarray
    apart: np.ndarray  # the part of `unchanged` that is not beside a change


class Settings(NamedTuple):
    hidden: int
    steps: int
    decay: float
    scene_decay: float  # stronger, since there are few scenes to learn from
    jitter: float  # of a real pair's features as a whole, so that no scene is learnt by heart


def kappas(flagged, rows):
    """For each pair; and the share that is flagged."""
    area = (rows.changed + rows.unchanged).sum(axis=1)
    truth, hits = rows.changed.sum(axis=1) / area, (flagged * rows.changed).sum(axis=1) / area
    found = hits + (flagged * rows.unchanged).sum(axis=1) / area
    return 2 * (hits - truth * found) / (truth + found - 2 * truth * found + 1e-12), found


def _slopes(odds, changed, unchanged, tolerance, caution):
    """Of one less a soft kappa, plus some cross-entropy, with respect to the log-odds."""
    area = (changed + unchanged).sum(axis=1, keepdims=True)
    changed, area = changed / area, (changed + unchanged) / area
    chance = 1 / (1 + np.exp(-np.clip(odds, -30, 30)))
    truth, found, hits = (
        x.sum(axis=1, keepdims=True) for x in (changed, chance * area, chance * changed)
    )
    above = 2 * (hits - truth * found) + tolerance
    below = truth + found - 2 * truth * found + tolerance
    kappa = (2 * (changed - truth * area) - above / below * (1 - 2 * truth) * area) / below
    entropy = (abs(odds) < _SETTLED / 2) * (chance * area - changed) / np.sqrt(truth + 0.01)
    return caution * entropy - kappa * chance * (1 - chance)


def train(rows, scenes, shares, tolerances, is_real, settings, settled=None):
    """Returns the network as `tuning.py` holds it.

    `shares` are the pairs' weights. An unchanged pair loses half of its merit when the share of it
    that is flagged reaches its tolerance. `settled` is 1 or -1 where the outcome is already known.
    """
    rng, count = np.random.default_rng(0), rows.features.shape[2]
    some = np.dstack([rows.features[:, :64], scenes[:, None].repeat(64, axis=1)])[shares > 0]
    mean, spread = some.mean(axis=(0, 1), dtype=float), some.std(axis=(0, 1), dtype=float) + 1e-6
    mean, spread = np.float32(mean), np.float32(spread)
    known = (scenes - mean[count:]) / spread[count:]
    weights = [
        rng.normal(0, 0.5 / count**0.5, (count, settings.hidden)),
        np.zeros((known.shape[1], settings.hidden)),
        np.full(settings.hidden, 0.3),
        np.resize([0.5, -0.5], settings.hidden),
        np.full(1, -2),
    ]
    weights = first, of_scene, bias, second, last = [np.float32(one) for one in weights]
    means, squares = ([np.zeros_like(one) for one in weights] for _ in range(2))
    draws = rng.choice(len(shares), (settings.steps, _PAIRS_A_STEP), p=shares / shares.sum())
    for step, pairs in enumerate(draws):
        start, left = rng.integers(rows.changed.shape[1] - _ROWS_A_STEP), 1 - step / settings.steps
        x, changed, unchanged = (one[pairs, start : start + _ROWS_A_STEP] for one in rows[:3])
        jitter = (
            rng.standard_normal((len(pairs), 1, count), np.float32) * is_real[pairs, None, None]
        )
        x = ((x - mean[:count]) / spread[:count] + settings.jitter * jitter).reshape(-1, count)
        hidden = (x @ first).reshape(*changed.shape, -1) + (known[pairs] @ of_scene + bias)[:, None]
        hidden = np.maximum(hidden, 0)
        odds = hidden @ second + last
        if settled is not None:
            odds += _SETTLED * settled[pairs, start : start + _ROWS_A_STEP]
        caution = 0.06 + 0.24 * left
        slopes = _slopes(odds, changed, unchanged, tolerances[pairs, None], caution)
        slopes /= len(pairs)
        inner = slopes[..., None] * second * (hidden > 0)
        by_pair = inner.sum(axis=1)
        gradients = [
            x.T @ inner.reshape(len(x), -1) + settings.decay * first,
            known[pairs].T @ by_pair + settings.scene_decay * of_scene,
            by_pair.sum(axis=0),
            slopes.ravel() @ hidden.reshape(len(x), -1) + settings.decay * second,
            slopes.sum(),
        ]
        rate = 0.03 * min(1, 2 * left, (step + 1) / 30)
        for one, moving, square, gradient in zip(weights, means, squares, gradients, strict=True):
            moving += 0.1 * (gradient - moving)  # Adam
            square += 0.01 * (gradient * gradient - square)
            one -= rate * moving / (np.sqrt(square / (1 - 0.99 ** (step + 1))) + 1e-8)
    inputs = np.vstack([first, of_scene]) / spread[:, None]
    units = np.column_stack([inputs.T, bias - mean @ inputs, second])
    units = units[abs(second) > 1e-3]  # The decay has switched the others off.
    return np.vstack([units, [*np.zeros(len(inputs)), last[0], 0]])
