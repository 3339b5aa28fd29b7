"""Densities of one variable on grids, and mixtures of normals. The last axis holds the points or components."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtr

from rhosim.estimators.jit import Floats, Numbers

_NEGLIGIBLE = 20.0  # below the highest log density
_MOST_ZOOMS = 12


class Grid(NamedTuple):
    """The midpoints of equal cells, and the probability of each."""

    points: Floats
    masses: Floats

    def mean(self) -> Floats:
        return np.asarray((self.points * self.masses).sum(axis=-1))

    def sd(self) -> Floats:
        return np.asarray(np.sqrt(((self.points - self.mean()[..., None]) ** 2 * self.masses).sum(axis=-1)))

    def share_below(self, value: float) -> Floats:
        parts = np.clip((value - self.points) / self._width()[..., None] + 0.5, 0, 1)
        return np.asarray((parts * self.masses).sum(axis=-1))

    def quantile(self, share: float) -> Floats:
        reached = self.masses.cumsum(axis=-1)
        cell = np.argmax(reached >= share, axis=-1, keepdims=True)
        point, mass, total = (np.take_along_axis(one, cell, -1)[..., 0] for one in (self.points, self.masses, reached))
        return np.asarray(point + self._width() * (0.5 - (total - share) / mass))

    def _width(self) -> Floats:
        return np.asarray(self.points[..., 1] - self.points[..., 0])


def grid_over(log_density: Callable[[Floats], Floats], low: Floats, high: Floats, cells: int) -> Grid:
    """Each density's grid closes in on its own mass, so that none depends on the others."""
    for _ in range(_MOST_ZOOMS):
        width = (high - low) / cells
        points = low[..., None] + width[..., None] * (np.arange(cells) + 0.5)
        logs = log_density(points)
        logs -= logs.max(axis=-1, keepdims=True)
        counts = logs > -_NEGLIGIBLE
        first = np.maximum(counts.argmax(axis=-1) - 1, 0)
        stop = np.minimum(cells - counts[..., ::-1].argmax(axis=-1) + 1, cells)
        is_coarse = stop - first < 0.5 * cells
        if not is_coarse.any():
            break
        low, high = np.where(is_coarse, low + first * width, low), np.where(is_coarse, low + stop * width, high)
    masses = np.exp(logs)
    return Grid(points, masses / masses.sum(axis=-1, keepdims=True))


class Mixture(NamedTuple):
    """Of normal distributions."""

    weights: Floats
    means: Floats
    variances: Floats

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, the variance and the kurtosis."""
        mean = (self.weights * self.means).sum(axis=-1)
        squares = (self.means - mean[..., None]) ** 2
        variance = (self.weights * (self.variances + squares)).sum(axis=-1)
        fourth = (self.weights * (squares**2 + 6 * squares * self.variances + 3 * self.variances**2)).sum(axis=-1)
        return mean, variance, fourth / variance**2

    def share_below(self, value: Numbers) -> Floats:
        standard = (np.asarray(value)[..., None] - self.means) / np.sqrt(self.variances)
        return np.asarray((self.weights * ndtr(standard)).sum(axis=-1))

    def quantile(self, share: float) -> Floats:
        reach = 9 * np.sqrt(self.variances)
        low, high = (self.means - reach).min(axis=-1), (self.means + reach).max(axis=-1)
        for _ in range(36):
            middle = (low + high) / 2
            is_below = self.share_below(middle) < share
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.asarray((low + high) / 2)


def two_sided(share_below: Floats) -> Floats:
    """One less the level of the central interval that ends at a value."""
    return np.asarray(np.clip(2 * np.minimum(share_below, 1 - share_below), 0, 1))
