"""Prints the coefficients of src/kernels/math.h, highest power first, with each fit's error."""

import math
from collections.abc import Callable

import numpy as np

Function = Callable[[float], float]


def fit(
    name: str, span: tuple[float, float], degree: int, goal: Function, weight: Function
) -> None:
    """Minimises the largest weighted error, by Lawson's reweighted least squares."""
    low, high = span
    points = low + (high - low) * (1 - np.cos(np.pi * (np.arange(1000) + 0.5) / 1000)) / 2
    weights = np.array([weight(x) for x in points])
    wanted = np.array([goal(x) for x in points]) * weights
    powers = np.vander(points / high, degree + 1) * weights[:, None]
    emphasis = np.ones_like(points)
    for _ in range(300):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(powers * root[:, None], wanted * root, rcond=None)[0]
        error = np.abs(powers @ solution - wanted)
        emphasis *= error / (emphasis @ error)
    coefficients = solution / high ** np.arange(degree, -1, -1)
    print(f"{name} ({error.max():.1e}):", ", ".join(f"{np.float32(c)!s}F" for c in coefficients))


def tail(x: float) -> float:
    """The normal distribution's mass above x."""
    return math.erfc(x / math.sqrt(2)) / 2


def main() -> None:
    reduced = (-math.log(2) / 2, math.log(2) / 2)
    fit("exp", reduced, 4, lambda r: math.expm1(r) / r, lambda r: abs(r) / math.exp(r))
    fit("exp2", (-0.5, 0.5), 4, lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r)
    fit("expm1", reduced, 4, lambda r: (math.expm1(r) - r) / r**2, abs)
    fit("log", (0.5**0.5 - 1, 2**0.5 - 1), 7, lambda f: (math.log1p(f) - f) / f**2, abs)
    fit("erf, near", (0, 1), 6, lambda s: math.erf(s**0.5) / s**0.5 - 1, lambda s: 1)
    fit("erf, far", (1, 4), 6, lambda x: math.log2(math.erfc(x)), math.erfc)
    fit(
        "gelu",
        (0, 13.2),
        8,
        lambda x: (math.log2(tail(x)) + 1) / x,
        lambda x: x * (tail(x) ** 0.5 + 1e-7),
    )


if __name__ == "__main__":
    main()
