"""Quantiles of Student's t distribution, for any positive degrees of freedom.

SciPy has this function, but would add two fifths to the installed size. The tests compare the two.
"""

import math
from statistics import NormalDist

_NEARLY_NORMAL_DEGREES = 1000  # from here on, the expansion is the more exact way


def quantile(probability: float, degrees: float) -> float:
    """The value that T is below with this probability. NaN without any degrees of freedom."""
    if not degrees > 0:
        return math.nan
    if probability < 0.5:
        return -quantile(1 - probability, degrees)
    normal = NormalDist().inv_cdf(probability)
    if degrees >= _NEARLY_NORMAL_DEGREES:
        return _cornish_fisher(normal, degrees)
    # Newton's method. The normal quantile is too low and the tail is convex, so every step is up.
    t = normal
    while True:
        step = (_upper_tail(t, degrees) - (1 - probability)) / _density(t, degrees)
        if step <= 1e-14 * t:
            return t
        t += step


def _cornish_fisher(z: float, degrees: float) -> float:
    """The quantile from the normal one, `z`, by formula 26.7.5 of Abramowitz and Stegun."""
    coefficients = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(value * (1 / degrees) ** power for power, value in enumerate(coefficients))


def _density(t: float, degrees: float) -> float:
    log_scale = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)
    log_shape = -(degrees + 1) / 2 * math.log1p(t * t / degrees)
    return math.exp(log_scale + log_shape) / math.sqrt(degrees * math.pi)


def _upper_tail(t: float, degrees: float) -> float:
    """The chance that T is above `t`, for t ≥ 0.

    This is an incomplete beta function. Of its two series, the one that converges faster is used.
    """
    factor = t * _density(t, degrees)
    top = (degrees + 1) / 2
    if t * t > degrees:
        x = degrees / (degrees + t * t)
        return factor / degrees * _hypergeometric(top, degrees / 2 + 1, x)
    return 0.5 - factor * _hypergeometric(top, 1.5, t * t / (degrees + t * t))


def _hypergeometric(a: float, c: float, x: float) -> float:
    """Gauss's series ₂F₁(a, 1; c; x), for 0 ≤ x ≤ 1/2."""
    total, term, n = 0.0, 1.0, 0
    while total + term != total:
        total += term
        term *= (a + n) / (c + n) * x
        n += 1
    return total
