"""Options that commands share, and the reading of their text."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from replicakit import catalog, inputs, spec
from replicakit.errors import InputError

Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Json = Annotated[Flag, Parameter(help="Print one JSON object and nothing else.")]
Text = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("Model", sort_key=0))
@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[str, Parameter(help="A built-in model: committee.")]
    _: KW_ONLY
    K: Annotated[Text, Parameter(name="-K", help="Hidden units: 2 or inf.")] = "2"
    prior: Annotated[str, Parameter(help="The weights' law: gaussian or binary.")] = "gaussian"
    noise: Annotated[float, Parameter(help="Variance of the output noise; only 0.")] = 0.0
    regime: Annotated[
        str | None,
        Parameter(help="At K = inf, loads are alpha/K (large, the default) or alpha (small)."),
    ] = None

    def build(self) -> spec.Model:
        units = number("K", self.K)
        K = int(units) if math.isfinite(units) and units.is_integer() and units < 1e9 else units
        return catalog.model(
            self.model, K=K, prior=self.prior, noise=self.noise, regime=self.regime
        )


def number(name: str, text: str) -> float:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-").replace("\N{INFINITY}", "inf"))
    except ValueError:
        raise InputError(f"{name} must be a number, not {text!r}") from None


def load(text: str) -> float:
    return inputs.require_load(number("the load alpha", text))


def load_range(text: str) -> list[float]:
    parts = text.split(":")
    if len(parts) != 3:
        raise InputError(f"--alpha must be START:STOP:COUNT, such as 0:5:200, not {text!r}")
    start, stop, size = load(parts[0]), load(parts[1]), number("COUNT", parts[2])
    count = inputs.require_count(
        "COUNT", int(size) if size.is_integer() else size, inputs.MAX_LOADS
    )
    if start > stop or (start == stop) != (count == 1):
        raise InputError(f"--alpha {text}: STOP must exceed START, or equal it with a COUNT of 1")
    # Rounding gives 0.3 where the arithmetic gives 0.30000000000000004.
    inner = (float(f"{start + (stop - start) * i / (count - 1):.15g}") for i in range(1, count - 1))
    return inputs.require_loads([start, *inner, stop][:count])


def start(text: str) -> inputs.Init:
    if "," not in text:
        return inputs.require_start(text)
    return inputs.require_start([number("each part of --init", part) for part in text.split(",")])
