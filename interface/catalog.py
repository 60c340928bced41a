"""The built-in models."""

import math
from fractions import Fraction
from numbers import Real

from replicakit.errors import InputError
from replicakit.formula import FIELD, Node
from replicakit.spec import STANDARD_NORMAL, Component, Model, Prior, Regime

_HALF = Fraction(1, 2)
_PRIORS = {
    "gaussian": STANDARD_NORMAL,
    "binary": Prior("binary", tuple(Component(_HALF, Fraction(x), Fraction(0)) for x in (-1, 1))),
}
_OUTPUTS = {"committee": Node("sign", (Node("sum", (Node("sign", (FIELD,)),)),))}


def model(
    name: str,
    *,
    K: int | float = 2,
    prior: str = "gaussian",
    noise: float = 0.0,
    regime: str | None = None,
) -> Model:
    """A built-in model.

    `K` is 2 or `math.inf`. At `math.inf` loads mean alpha/K, or plain alpha with
    `regime="small"`. `noise` is the variance of the output noise, and must be 0.

    >>> print(model("committee", prior="binary"))
    committee, K = 2, binary weights
    """
    if name not in _OUTPUTS:
        raise InputError(f"unknown model {name!r}: the built-in models are {', '.join(_OUTPUTS)}")
    if prior not in _PRIORS:
        raise InputError(f"unknown prior {prior!r}: choose {' or '.join(_PRIORS)}")
    if not isinstance(K, Real) or not (math.inf == K or (K >= 1 and K % 1 == 0)):
        raise InputError(f"K must be a positive whole number or inf, not {K!r}")
    if K not in (2, math.inf):
        raise InputError(f"K = {K} is not supported: choose 2 or inf")
    if noise != 0:
        raise InputError(f"noise {noise!r} is not supported: the channel is noiseless, use 0")
    if regime not in (None, "large", "small"):
        raise InputError(f"unknown regime {regime!r}: choose large or small")
    if K == 2:
        if regime is not None:
            raise InputError("a regime applies to K = inf only")
        return Model(name, 2, _PRIORS[prior], _OUTPUTS[name])
    if _PRIORS[prior].atoms:
        raise InputError(f"K = inf is not supported with the {prior} prior: use gaussian, or K = 2")
    scale: Regime = "small" if regime == "small" else "large"
    return Model(name, math.inf, _PRIORS[prior], _OUTPUTS[name], scale)


BUILT_IN = (
    model("committee"),
    model("committee", prior="binary"),
    model("committee", K=math.inf),
    model("committee", K=math.inf, regime="small"),
)
