"""The normal distribution at a complex point, through the Faddeeva function. Takes arrays."""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx


def damped_ndtr(h: Any, w: Any) -> tuple[Any, Any, Any]:
    """ndtr(h + w), ndtr(-h - w) and npdf(h + w), each times exp(w^2/2).

    The factor keeps all three bounded as w grows along the imaginary axis.
    """
    positive = np.real(h + w) > 0
    density = np.exp(-h * (h / 2 + w)) / math.sqrt(math.tau)
    tail = density * math.sqrt(math.pi / 2) * erfcx(np.where(positive, 1, -1) * (h + w) / 2**0.5)
    rest = np.exp(w * w / 2) - tail
    return np.where(positive, rest, tail), np.where(positive, tail, rest), density
