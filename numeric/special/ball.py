"""The functions of the generated kernels on Arb's real and complex balls.

Arb's integrator sets `analytic` when it needs the integrand to be holomorphic on the whole ball.
A function with a cut must then return a ball that is not finite, unless the ball avoids the cut.
"""

from fractions import Fraction
from typing import Any

from flint import acb, arb, fmpq

Ball = Any  # an arb or an acb


def _ball(x: Ball | int) -> Ball:
    return x if isinstance(x, acb) else arb(x)


def ratio(numerator: int, denominator: int) -> arb:
    return arb(fmpq(numerator, denominator))


def exact(x: Fraction) -> arb:
    return ratio(x.numerator, x.denominator)


def pi() -> arb:
    return arb.pi()


def repeated(x: Ball, count: int) -> Ball:
    """x^count by products: `**` gives NaN for a real ball around 0."""
    half = x if count < 4 else repeated(x, count // 2)
    return x if count == 1 else half * half * x if count % 2 else half * half


def exp(x: Ball) -> Ball:
    return _ball(x).exp()


def erf(x: Ball) -> Ball:
    return _ball(x).erf()


def npdf(x: Ball) -> Ball:
    return (-x * x / 2).exp() / (2 * pi()).sqrt()


def ndtr(x: Ball) -> Ball:
    return (-x / arb(2).sqrt()).erfc() / 2  # 1 + erf would lose the lower tail


def sqrt(x: Ball, analytic: bool) -> Ball:
    return x.sqrt(analytic=analytic) if isinstance(x, acb) else arb(x).sqrt()


def log(x: Ball, analytic: bool) -> Ball:
    return x.log(analytic=analytic) if isinstance(x, acb) else arb(x).log()


def power(x: Ball, exponent: Ball, analytic: bool) -> Ball:
    return exp(exponent * log(x, analytic))


def _real(x: Ball) -> arb:
    """For the functions of parameters, which no integrand applies to its variable."""
    if isinstance(x, acb):
        raise TypeError("this function takes real balls only")
    return arb(x)


def log1p(x: Ball, analytic: bool) -> arb:
    return _real(x).log1p()


def asin(x: Ball, analytic: bool) -> arb:
    return _real(x).asin()


def loggamma(x: Ball, analytic: bool) -> arb:
    return _real(x).lgamma()


def larger(a: Ball, b: Ball, analytic: bool) -> arb:
    return _real(a).max(_real(b))
