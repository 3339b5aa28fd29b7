"""Brannick, Hall & Liu's two worked examples. As in the paper, z has variance 1/N and an interval is ±2 SD."""

import math
from typing import Any

from rhosim.estimators.validity import empirical_bayes, raju


def worked_examples() -> dict[str, float]:
    z, z_variance = empirical_bayes(math.atanh(0.245), 1 / 150, 0.50, 0.10**2)
    corrected, variance = raju(r=0.15, n=75, ryy=0.75, sd_ratio=1 / 1.33)
    combined, combined_variance = empirical_bayes(corrected, variance, 0.50, 0.15**2)
    found: dict[str, Any] = {
        "in z: empirical Bayes estimate": z,
        "in z: its variance": z_variance,
        "in z: low end, as r": math.tanh(z - 2 * z_variance**0.5),
        "in z: high end, as r": math.tanh(z + 2 * z_variance**0.5),
        "in r: corrected validity": corrected,
        "in r: its sampling variance": variance,
        "in r: empirical Bayes estimate": combined,
        "in r: low end": combined - 2 * combined_variance**0.5,
        "in r: high end": combined + 2 * combined_variance**0.5,
    }
    return {name: float(value) for name, value in found.items()}
